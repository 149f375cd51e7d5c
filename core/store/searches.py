"""A search's progress and result, as one JSON file that is replaced whole. It names nobody, and can be made again."""

import json
from pathlib import Path
from typing import Any

from .files import replacing


def load_search(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_text()))
    except (OSError, ValueError, TypeError):
        return None


def save_search(path: Path, state: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(state))


def latest_learned(folder: Path) -> dict[str, list[float]]:
    """The weights of each learned order, from the last search that got so far."""
    states = map(load_search, sorted(folder.glob("*.json"), key=lambda path: -path.stat().st_mtime))
    return next((dict(state["learned"]) for state in states if state and "learned" in state), {})
