"""How a benchmark reports."""

import sys
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.sides import NEW, RELEASED, options

SHARED_DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


class Figure(NamedTuple):
    """A cost. Its target is met by either bound; with neither, it has no target."""

    what: str
    value: float
    unit: str = "s"
    at_most: float | None = None
    times_better: float | None = None  # than the release


def beside_release(measure, *arguments):
    """Lines for `report`, from the figures that `measure(side, *arguments)` yields for each side."""
    only, released = options().side, {}
    if only != NEW.name:
        print(f"        (measuring the release, {RELEASED.source.name})", flush=True)
        for figure in measure(RELEASED, *arguments):
            released[figure.what] = figure.value
            if only:
                yield f"{figure.what}: the release {figure.value:.2f} {figure.unit}", None
    if only != RELEASED.name:
        for figure in measure(NEW, *arguments):
            yield _judged(figure, released.get(figure.what))


def _judged(ours, released):
    line, bounds, verdicts = f"{ours.what}: {ours.value:.2f} {ours.unit}", [], []
    if released is not None:
        line += f"; the release {released:.2f} {ours.unit}, {released / ours.value:.1f} times ours"
    if ours.times_better:
        bounds.append("no worse" if ours.times_better == 1 else f"{ours.times_better} times")
        verdicts.append(None if released is None else ours.value * ours.times_better <= released)
    if ours.at_most:
        bounds.append(f"{ours.at_most} {ours.unit}")
        verdicts.append(ours.value <= ours.at_most)
    if not bounds:
        return line, None
    is_open = None in verdicts and not any(verdicts)  # only the release's figure could settle it
    return f"{line} (target {', or '.join(bounds)})", None if is_open else any(verdicts)


def report(targets):
    """Print pairs of a figure and whether it meets its target, and fail if any does not. None is not judged."""
    missed = False
    for figure, met in targets:
        word = "" if met is None else "met" if met else "MISSED"
        print(f"{word:6}  {figure}", flush=True)
        missed |= word == "MISSED"
    sys.exit(missed)
