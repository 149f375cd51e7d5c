"""Answers with the model that serves."""

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError
from ...jobs.filters import JobFilter
from ...predict.explain import similarity
from ...predict.explain.explanation import CurveExplainer, Explanation, explain
from ...predict.runtime import folds
from ...predict.runtime.features import FEATURE_COLUMNS, features_of
from ...predict.runtime.model import FEWEST_JOBS, Model
from ...predict.runtime.targets import is_trainable
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...store.models import ModelFiles
from ..jobs.lookup import Job
from .training import ServedModel, serving

_SIMILAR_JOBS = 8
_CANDIDATES = 3000
_one_explainer = threading.Lock()


class NoPredictionError(InputError):
    """The data does not allow this prediction."""


@lru_cache(maxsize=1)  # one takes a quarter of a gigabyte
def _explainer(root: Path, name: str, fold: int) -> CurveExplainer:
    return CurveExplainer(Model.from_arrays(ModelFiles(root, name).load_arrays(f"fold-{fold}")).runtime)


def explain_row(found: ServedModel, jobs: pd.DataFrame, position: int) -> Explanation:
    """For one row of the job table, from the fold that knew only what had ended before it."""
    job, features = jobs.iloc[[position]], features_of(jobs, np.array([position])).iloc[0]
    fold = int(folds.fold_of(found.facts.folds_from_ts, job)[0])
    with _one_explainer:
        return explain(found.model_at(fold), _explainer(found.files.root, found.files.name, fold), job, features)


def _position_of(centre: Centre, viewer: Viewer, job: Job) -> int:
    if job.last.attempt_id >= len(centre.data(OPERATOR).jobs):
        raise NoPredictionError("This job is still being imported. Try again in a moment.")
    if not centre.data(viewer).visible()[int(job.last.attempt_id)]:
        raise NoPredictionError("There is no such job.")
    return int(job.last.attempt_id)


def explain_job(centre: Centre, viewer: Viewer, job: Job) -> Explanation:
    """What was expected of the job's last attempt when it was submitted, and why."""
    position = _position_of(centre, viewer, job)
    if np.isnan(job.last.submit_ts):
        raise NoPredictionError("This job has no submit time, so nothing can be said of what was known then.")
    with serving(centre) as found:
        jobs = centre.data(OPERATOR).jobs[list(FEATURE_COLUMNS)]
        return centre.remember(("explanation", found.files.name, position), lambda: explain_row(found, jobs, position))


def predicted(centre: Centre, viewer: Viewer) -> pd.DataFrame:
    """Every attempt's prediction from its own fold, by attempt id."""
    viewer.require(Role.MANAGER)
    with serving(centre) as found:

        def with_new_jobs() -> pd.DataFrame:
            stored, jobs = (
                found.files.load_table("predictions"),
                centre.data(OPERATOR).load(JobFilter(), FEATURE_COLUMNS),
            )
            if len(stored) >= len(jobs):
                return stored
            new = np.arange(len(stored), len(jobs))
            features = features_of(jobs, new).to_numpy()
            return pd.concat(
                [stored, folds.predict_in_folds(jobs.take(new), features, found.facts.folds_from_ts, found.model_at)]
            )

        return centre.remember(("predictions", found.files.name), with_new_jobs)


def trusted(centre: Centre, viewer: Viewer, ids: pd.Index) -> pd.DataFrame:
    """These attempts' predictions; NaN where the model knew too few jobs to go by."""
    table = predicted(centre, viewer).reindex(ids)
    return table.where(table["knew"] >= FEWEST_JOBS)


@cached
def _distance(centre: Centre, viewer: Viewer) -> similarity.Distance | None:
    return similarity.learn_distance(centre.data(viewer).load(JobFilter(), FEATURE_COLUMNS).tail(200_000))


def similar_jobs(centre: Centre, viewer: Viewer, job: Job) -> pd.DataFrame:
    """Jobs like this one that had ended before it was submitted, of those that the viewer may see."""
    position, jobs = _position_of(centre, viewer, job), centre.data(OPERATOR).jobs
    if (distance := _distance(centre, OPERATOR)) is None:
        return centre.data(viewer).rows(np.empty(0, int))
    earlier = is_trainable(jobs) & (jobs["end_ts"] < job.last.submit_ts).to_numpy() & centre.data(viewer).visible()
    own = (jobs["user"] == jobs["user"].iloc[position]).to_numpy()
    # The user's own jobs come first, the latest first, so that they win among equals.
    rows = np.concatenate([np.flatnonzero(earlier & whose)[: -_CANDIDATES - 1 : -1] for whose in (own, ~own)])
    nearest = similarity.nearest(distance, jobs.iloc[[position]], jobs.take(rows), _SIMILAR_JOBS)
    return centre.data(viewer).rows(nearest.index.to_numpy())


def domain_suggestions(centre: Centre, viewer: Viewer) -> tuple[str, pd.DataFrame]:
    """The field that tells jobs apart, and a domain for each of its Uncertain values."""
    viewer.require(Role.ADMIN)
    data, distance = centre.data(viewer), _distance(centre, viewer)
    field, jobs = data.informative_class(), data.load(JobFilter(), FEATURE_COLUMNS)
    if distance is None:
        return field, pd.DataFrame()
    return field, centre.remember("domain suggestions", lambda: similarity.suggest_domains(distance, jobs, field))
