"""How good the model is, and how the published methods do on the same jobs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pandas as pd

from ...access.privacy import NAMED_FIELDS
from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError
from ...jobs.filters import JobFilter
from ...predict.runtime import evaluation
from ...predict.runtime.evaluation import Evaluation
from ...predict.runtime.features import FEATURE_COLUMNS
from ...predict.runtime.model import FEWEST_JOBS
from ...runtime.centre import Centre, Progress, no_progress
from ...store.files import file_lock
from ...store.models import DamagedModelError, ModelFiles
from .predictions import predicted
from .training import ServedModel, past_of, serving

_EVALUATION_TABLES = ("scores", "errors", "timeout_calibration", "importance")
_TOO_FEW = "Too few jobs had ended before the last 30% were submitted to judge a model. Import a longer period."


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    compared_ts: float


def evaluate(centre: Centre, viewer: Viewer) -> Evaluation:
    """As of the training. That takes long on much data, so it is kept with the model."""
    viewer.require(Role.MANAGER)
    with serving(centre) as found, file_lock(centre.home / "locks" / "evaluation"):
        result = _stored_evaluation(centre, found) or _new_evaluation(centre, found)
    # No name is stored: a class of people is known by one of its jobs.
    errors, data = result.errors.copy(), centre.data(viewer)
    for field in NAMED_FIELDS:
        own = errors["field"] == field
        errors.loc[own, "class"] = data.rows(errors["class"][own].to_numpy(int), [field])[field].tolist()
    return replace(result, errors=errors)


def evaluate_ahead(centre: Centre) -> None:
    """After a training, so that no page has to."""
    with suppress(InputError):
        evaluate(centre, OPERATOR)


def _stored_evaluation(centre: Centre, found: ServedModel) -> Evaluation | None:
    if not (stored := ModelFiles.current(centre.home / "evaluation", {"model": found.files.name})):
        return None
    try:
        return Evaluation(**stored[1], **{name: stored[0].load_table(name) for name in _EVALUATION_TABLES})
    except DamagedModelError:
        return None


def _new_evaluation(centre: Centre, found: ServedModel) -> Evaluation:
    past = past_of(centre)
    if (result := evaluation.evaluate(past, found.facts.folds_from_ts, found.model_at)) is None:
        raise InputError("None of the last 30% of the jobs has ended, so there is nothing to judge the model on.")
    for field in NAMED_FIELDS:
        examples, own = past.jobs[field].drop_duplicates(), result.errors["field"] == field
        ids = dict(zip(examples, map(str, examples.index), strict=True))
        result.errors.loc[own, "class"] = result.errors["class"][own].map(ids)
    files = ModelFiles(centre.home / "evaluation")
    for name in _EVALUATION_TABLES:
        files.save_table(name, getattr(result, name))
    memory = {name: float(value) for name, value in result.memory.items()}
    files.publish({"model": found.files.name}, {"jobs": result.jobs, "from_ts": result.from_ts, "memory": memory})
    return result


def tested_predictions(centre: Centre, viewer: Viewer) -> pd.DataFrame:
    """The predictions for the last 30% by submit time of the jobs that ran."""
    table, jobs = predicted(centre, viewer), centre.data(viewer).load(JobFilter(), FEATURE_COLUMNS)
    rows = evaluation.tested(jobs)
    figures = table.loc[rows, ["median_s", "p90_s", "timeout_probability"]].astype(float)
    rounded = figures.fillna({"timeout_probability": 0}).round({"median_s": 1, "p90_s": 1, "timeout_probability": 5})
    return jobs[["job_id"]].take(rows).join(rounded)


def compare(centre: Centre, viewer: Viewer, progress: Progress = no_progress, names: Sequence[str] = ()) -> Comparison:
    """Train every rival, or the named ones, and judge it. The result of a full comparison is kept."""
    from ...predict.rivals.catalogue import RIVALS

    viewer.require(Role.ADMIN)
    if unknown := set(names) - set(RIVALS):
        raise InputError(f"There is no model {min(unknown)!r}. Choose from {', '.join(RIVALS)}.")
    progress(0, "Working out what was known at each submission")
    past = past_of(centre)
    judged = past.jobs.take(evaluation.tested(past.jobs)).dropna(subset="end_ts")
    if judged.empty or len(past.ended_before(judged["submit_ts"].min())) < FEWEST_JOBS:
        raise InputError(_TOO_FEW)
    rows = []
    for row in evaluation.compare(past, names):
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
