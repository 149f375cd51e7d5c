"""How a benchmark reports."""

import sys
from pathlib import Path

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def report(targets):
    """Print pairs of a figure and whether it meets its target, and fail if any does not."""
    missed = False
    for figure, met in targets:
        print(f"{'met   ' if met else 'MISSED'}  {figure}", flush=True)
        missed |= not met
    sys.exit(missed)
