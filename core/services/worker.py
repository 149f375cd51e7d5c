"""The process that does one background task: `python -m ...worker HOME TASK_ID`."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..access.viewer import OPERATOR
from ..errors import JobfateError
from ..jobs.units import say_count
from ..readers.reading import ReadOptions
from ..runtime.centre import Centre, Progress
from ..runtime.priority import NICENESS
from ..runtime.tasks import say_cut_short
from ..store import tasks
from .admin.erasure import forget
from .ingest.importing import import_file
from .models.evaluation import compare, evaluate_ahead
from .models.training import retrain_if_due, train
from .whatif import search


def _import(centre: Centre, arguments: dict[str, Any], progress: Progress) -> str:
    path, options = Path(arguments["path"]), ReadOptions(**arguments["options"])
    try:
        report = import_file(centre, OPERATOR, path, options, progress, arguments["name"])
    finally:
        path.unlink(missing_ok=True)
    return f"{report.source}: {report.counts}."


def _train(centre: Centre, _arguments: dict[str, Any], progress: Progress) -> str:
    facts = train(centre, OPERATOR, progress)
    evaluate_ahead(centre)
    return f"Trained on {say_count(facts.jobs, 'job')}."


def _retrain(centre: Centre, _arguments: dict[str, Any], progress: Progress) -> str:
    outcome = retrain_if_due(centre, OPERATOR, progress)
    evaluate_ahead(centre)
    return outcome


def _compare(centre: Centre, _arguments: dict[str, Any], progress: Progress) -> str:
    return f"Compared {len(compare(centre, OPERATOR, progress).scores)} models."


def _search(centre: Centre, arguments: dict[str, Any], progress: Progress) -> str:
    search.run(centre, OPERATOR, search.Search.from_json(arguments), progress)
    return "The search has finished."


_WORK: dict[str, Callable[[Centre, dict[str, Any], Progress], str]] = {
    "import": _import,
    "train": _train,
    "retrain": _retrain,
    "compare": _compare,
    "search": _search,
    "forget": lambda centre, arguments, progress: forget(centre, OPERATOR, arguments["digest"], progress),
}


def run_task(centre: Centre, task_id: int) -> None:
    update = partial(tasks.update_task, centre.database, task_id)
    task = tasks.latest_task(centre.database, id=task_id)
    assert task is not None
    try:
        message = _WORK[task.kind](centre, task.arguments, lambda done, text: update(fraction_done=done, message=text))
    except JobfateError as error:
        update(state="failed", message=str(error))
    except Exception:
        update(state="failed", message=say_cut_short(centre, task.kind, "It failed unexpectedly."))
        raise
    else:
        update(state="done", fraction_done=1.0, message=message)


if __name__ == "__main__":
    os.nice(NICENESS)
    run_task(Centre(Path(sys.argv[1])), int(sys.argv[2]))
