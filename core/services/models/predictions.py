"""Predictions and their explanations, from the model that serves."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError
from ...predict.explain.explanation import CurveExplainer, Explanation, explain
from ...predict.runtime import folds
from ...predict.runtime.features import FEATURE_COLUMNS, Sample
from ...predict.runtime.model import FEWEST_JOBS, Model
from ...runtime.centre import Centre
from ...runtime.dataset import EVERY_JOB, Dataset
from ...store.models import ModelFiles
from ..jobs.lookup import Job
from . import history
from .training import ServedModel, serving

_one_explainer = threading.Lock()


class NoPredictionError(InputError):
    """The data does not allow this prediction."""


@lru_cache(maxsize=1)  # one takes a quarter of a gigabyte
def _explainer(root: Path, name: str, fold: int) -> CurveExplainer:
    return CurveExplainer(Model.from_arrays(ModelFiles(root, name).load_arrays(f"fold-{fold}")).runtime)


def explain_sample(served: ServedModel, sample: Sample, by_topic: bool = True) -> Explanation:
    """Explain one job's prediction by the fold that knew only what had ended before it."""
    fold, features = int(folds.fold_of(served.facts.folds_from_ts, sample.jobs)[0]), sample.features.iloc[0]
    if not by_topic:
        return explain(served.model_at(fold), None, sample.jobs, features)
    with _one_explainer:
        explainer = _explainer(served.files.root, served.files.name, fold)
        return explain(served.model_at(fold), explainer, sample.jobs, features)


def last_attempt(centre: Centre, viewer: Viewer, job: Job) -> pd.DataFrame:
    """The job's last attempt as a table of one row, with real names."""
    data, attempt_id = centre.data(OPERATOR), int(job.last.attempt_id)
    if attempt_id >= data.attempts:
        raise NoPredictionError("This job is still being imported. Try again in a moment.")
    attempt = centre.remember(("attempt", attempt_id), lambda: data.rows(np.array([attempt_id]), FEATURE_COLUMNS))
    if not viewer.may_see(attempt).all():
        raise NoPredictionError("There is no such job.")
    return attempt


def explain_job(centre: Centre, viewer: Viewer, job: Job, by_topic: bool = True) -> Explanation:
    """What was expected of the job's last attempt when it was submitted, and why.

    The five reasons are quick. TreeSHAP `by_topic` holds the interpreter for a quarter of a second.
    """
    attempt = last_attempt(centre, viewer, job)
    if np.isnan(job.last.submit_ts):
        raise NoPredictionError("This job has no submit time, so nothing can be said of what was known then.")
    with serving(centre) as served:
        question = "explanation", served.files.name, attempt.index[0], by_topic
        return centre.remember(question, lambda: explain_sample(served, history.job_sample(centre, attempt), by_topic))


def predicted(centre: Centre, viewer: Viewer, ids: pd.Index | None = None) -> pd.DataFrame:
    """The predictions of the attempts with these ids, or of all, each from its own fold."""
    viewer.require(Role.MANAGER)
    data = centre.data(OPERATOR)
    ids = pd.RangeIndex(data.attempts) if ids is None else ids
    with serving(centre) as served:
        table, stored_rows = served.files.load_rows("predictions", ids.to_numpy())
        if stored_rows < data.attempts and (ids >= stored_rows).any():
            new = centre.remember(
                ("predictions", served.files.name), lambda: _since_training(data, served, stored_rows)
            )
            table = pd.concat([table, new])
    return table.reindex(ids)


def _since_training(data: Dataset, served: ServedModel, first_id: int) -> pd.DataFrame:
    """After a large import this takes many seconds, so it is stored for the server and for commands."""
    question = "predictions", served.files.name, data.rules
    table = data.stored(EVERY_JOB, question, lambda: served.predict(data, first_id))
    return table.set_axis(pd.RangeIndex(first_id, data.attempts))


def trusted(centre: Centre, viewer: Viewer, ids: pd.Index) -> pd.DataFrame:
    """These attempts' predictions; NaN where the model knew too few jobs to go by."""
    table = predicted(centre, viewer, ids)
    return table.where(table["knew"] >= FEWEST_JOBS)
