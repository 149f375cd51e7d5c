"""How good the model is, and how the published methods do on the same jobs."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ..errors import InputError
from ..predict import evaluation
from ..predict.evaluation import Evaluation
from ..predict.model import FEWEST_JOBS
from ..store.files import file_lock
from ..store.models import DamagedModelError, ModelFiles
from .centre import Centre, Progress, no_progress
from .predictions import predicted
from .training import past_of, serving
from .viewer import Role, Viewer

_TOO_FEW = "Too few jobs had ended before the last 30% were submitted to judge a model. Import a longer period."


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    compared_ts: float


def evaluate(centre: Centre, viewer: Viewer) -> Evaluation:
    viewer.require(Role.MANAGER)
    with serving(centre) as found:

        def evaluated() -> Evaluation | None:
            return evaluation.evaluate(*past_of(centre), found.facts.folds_from_ts, found.model_at)

        result = centre.remember(("evaluation", found.files.name), evaluated)
    if result is None:
        raise InputError("None of the last 30% of the jobs has ended, so there is nothing to judge the model on.")
    return result


def tested_predictions(centre: Centre, viewer: Viewer) -> pd.DataFrame:
    """The predictions for the last 30% by submit time of the jobs that ran."""
    table, jobs = predicted(centre, viewer), centre.data(viewer).jobs
    rows = evaluation.tested(jobs)
    figures = table.loc[rows, ["median_s", "p90_s", "timeout_probability"]].astype(float)
    rounded = figures.fillna({"timeout_probability": 0}).round({"median_s": 1, "p90_s": 1, "timeout_probability": 5})
    return jobs[["job_id"]].take(rows).join(rounded)


def compare(centre: Centre, viewer: Viewer, progress: Progress = no_progress, names: Sequence[str] = ()) -> Comparison:
    """Train every rival, or the named ones, and judge it. The result of a full comparison is kept."""
    from ..predict.rivals.catalogue import RIVALS

    viewer.require(Role.ADMIN)
    if unknown := set(names) - set(RIVALS):
        raise InputError(f"There is no model {min(unknown)!r}. Choose from {', '.join(RIVALS)}.")
    progress(0, "Working out what was known at each submission")
    past, columns = past_of(centre)
    judged = past.jobs.take(evaluation.tested(past.jobs)).dropna(subset="end_ts")
    if judged.empty or len(past.ended_before(judged["submit_ts"].min())) < FEWEST_JOBS:
        raise InputError(_TOO_FEW)
    rows = []
    for row in evaluation.compare(past, columns, names):
        rows.append(row)
        progress(len(rows) / len(names or RIVALS), f"Judged: {row['label']}")
    result = Comparison(pd.DataFrame(rows), time.time())
    if not names:
        with file_lock(centre.home / "locks" / "comparison"):
            files = ModelFiles(centre.home / "comparison")
            files.save_table("scores", result.scores)
            files.publish({"identity": centre.database.version().identity}, {"compared_ts": result.compared_ts})
    return result


def last_comparison(centre: Centre, viewer: Viewer) -> Comparison | None:
    viewer.require(Role.MANAGER)
    found = ModelFiles.current(centre.home / "comparison", {"identity": centre.database.version().identity})
    try:
        return Comparison(found[0].load_table("scores"), found[1]["compared_ts"]) if found else None
    except DamagedModelError:
        return None
