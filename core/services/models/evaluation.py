"""How good the model is, and how the published methods do on the same jobs."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from ...access.privacy import NAMED_FIELDS
from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError
from ...predict.rivals import evaluation
from ...predict.rivals.evaluation import Evaluation
from ...predict.runtime.model import FEWEST_JOBS
from ...runtime.centre import Centre, Progress, no_progress
from ...runtime.dataset import EVERY_JOB
from ...store.files import file_lock
from ...store.models import DamagedModelError, ModelFiles
from .history import load_in_blocks, training_data
from .predictions import predicted
from .training import ServedModel, serving

_EVALUATION_TABLES = ("scores", "errors", "timeout_calibration", "importance")
_TOO_FEW = "Too few jobs had ended before the last 30% were submitted to judge a model. Import a longer period."


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    compared_ts: float


def evaluate(centre: Centre, viewer: Viewer) -> Evaluation:
    """Judge the model as of its training. That takes long on much data, so the result is kept with the model."""
    viewer.require(Role.MANAGER)
    with serving(centre) as served:
        return centre.remember(("evaluation", served.files.name, viewer.scope), lambda: _named(centre, viewer, served))


def _named(centre: Centre, viewer: Viewer, served: ServedModel) -> Evaluation:
    with file_lock(centre.home / "locks" / "evaluation"):
        result = _stored_evaluation(centre, served) or _new_evaluation(centre, served)
    # No name is stored: a class of people is known by one of its jobs.
    errors = result.errors.copy()
    for field, classes in errors[errors["field"].isin(NAMED_FIELDS)].groupby("field")["class"]:
        examples = centre.data(viewer).rows(classes.to_numpy(int), [str(field)])
        errors.loc[classes.index, "class"] = examples[field].tolist()
    return replace(result, errors=errors)


def evaluate_ahead(centre: Centre) -> None:
    """After a training, so that no page has to."""
    with suppress(InputError):
        evaluate(centre, OPERATOR)


def _stored_evaluation(centre: Centre, served: ServedModel) -> Evaluation | None:
    if not (stored := ModelFiles.current(centre.home / "evaluation", {"model": served.files.name})):
        return None
    try:
        tables: dict[str, Any] = {name: stored[0].load_table(name) for name in _EVALUATION_TABLES}
        return Evaluation(**stored[1], **tables)
    except DamagedModelError:
        return None


def _new_evaluation(centre: Centre, served: ServedModel) -> Evaluation:
    data = centre.data(OPERATOR)
    if (result := evaluation.evaluate(training_data(data), served.facts.folds_from_ts, served.model_at)) is None:
        raise InputError("None of the last 30% of the jobs has ended, so there is nothing to judge the model on.")
    for field in NAMED_FIELDS:
        examples, of_field = data.rollup(EVERY_JOB, [field], ["first_attempt_id"]), result.errors["field"] == field
        ids = dict(zip(examples[field], map(str, examples["first_attempt_id"]), strict=True))
        result.errors.loc[of_field, "class"] = result.errors["class"][of_field].map(ids)
    files = ModelFiles(centre.home / "evaluation")
    for name in _EVALUATION_TABLES:
        files.save_table(name, getattr(result, name))
    memory = {name: float(value) for name, value in result.memory.items()}
    files.publish({"model": served.files.name}, {"jobs": result.jobs, "from_ts": result.from_ts, "memory": memory})
    return result


def tested_predictions(centre: Centre, viewer: Viewer) -> pd.DataFrame:
    """The predictions for the last 30% by submit time of the jobs that ran."""
    viewer.require(Role.MANAGER)
    data = centre.data(viewer)
    jobs = load_in_blocks(data, ["started", "submit_ts"])
    ids = jobs.index[evaluation.tested(jobs)]
    figures = predicted(centre, viewer, ids)[["median_s", "p90_s", "timeout_probability"]].astype(float)
    rounded = figures.fillna({"timeout_probability": 0}).round({"median_s": 1, "p90_s": 1, "timeout_probability": 5})
    return data.rows(ids.to_numpy(), ["job_id"]).join(rounded)


def compare(centre: Centre, viewer: Viewer, progress: Progress = no_progress, names: Sequence[str] = ()) -> Comparison:
    """Train every rival, or the named ones, and judge it. The result of a full comparison is kept."""
    from ...predict.rivals.catalogue import RIVALS

    viewer.require(Role.ADMIN)
    if unknown := set(names) - set(RIVALS):
        raise InputError(f"There is no model {min(unknown)!r}. Choose from {', '.join(RIVALS)}.")
    progress(0, "Working out what was known at each submission")
    past = training_data(centre.data(OPERATOR))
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
    stored = ModelFiles.current(centre.home / "comparison", {"identity": centre.database.version().identity})
    try:
        return Comparison(stored[0].load_table("scores"), stored[1]["compared_ts"]) if stored else None
    except DamagedModelError:
        return None
