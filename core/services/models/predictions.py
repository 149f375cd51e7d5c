"""Predictions, explanations and similar jobs, from the model that serves."""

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
from ...predict.runtime.features import FEATURE_COLUMNS, Sample
from ...predict.runtime.model import FEWEST_JOBS, Model
from ...predict.runtime.targets import is_trainable
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...store.models import ModelFiles
from ...store.query import Scope
from ...store.sql import all_of, one_of
from ..jobs.lookup import Job
from . import history
from .training import ServedModel, serving

_SIMILAR_JOBS = 8
_CANDIDATES = 3000
_DISTANCE_JOBS = 200_000
_one_explainer = threading.Lock()


class NoPredictionError(InputError):
    """The data does not allow this prediction."""


@lru_cache(maxsize=1)  # one takes a quarter of a gigabyte
def _explainer(root: Path, name: str, fold: int) -> CurveExplainer:
    return CurveExplainer(Model.from_arrays(ModelFiles(root, name).load_arrays(f"fold-{fold}")).runtime)


def explain_sample(served: ServedModel, sample: Sample) -> Explanation:
    """Explain one job's prediction by the fold that knew only what had ended before it."""
    fold = int(folds.fold_of(served.facts.folds_from_ts, sample.jobs)[0])
    with _one_explainer:
        explainer = _explainer(served.files.root, served.files.name, fold)
        return explain(served.model_at(fold), explainer, sample.jobs, sample.features.iloc[0])


def _last_attempt(centre: Centre, viewer: Viewer, job: Job) -> pd.DataFrame:
    """The job's last attempt as a table of one row, with real names."""
    data, attempt_id = centre.data(OPERATOR), int(job.last.attempt_id)
    if attempt_id >= data.attempts:
        raise NoPredictionError("This job is still being imported. Try again in a moment.")
    attempt = centre.remember(("attempt", attempt_id), lambda: data.rows(np.array([attempt_id]), FEATURE_COLUMNS))
    if not viewer.may_see(attempt).all():
        raise NoPredictionError("There is no such job.")
    return attempt


def explain_job(centre: Centre, viewer: Viewer, job: Job) -> Explanation:
    """What was expected of the job's last attempt when it was submitted, and why."""
    attempt = _last_attempt(centre, viewer, job)
    if np.isnan(job.last.submit_ts):
        raise NoPredictionError("This job has no submit time, so nothing can be said of what was known then.")
    with serving(centre) as served:
        question = "explanation", served.files.name, attempt.index[0]
        return centre.remember(question, lambda: explain_sample(served, history.job_sample(centre, attempt)))


def predicted(centre: Centre, viewer: Viewer, ids: pd.Index | None = None) -> pd.DataFrame:
    """The predictions of the attempts with these ids, or of all, each from its own fold."""
    viewer.require(Role.MANAGER)
    data = centre.data(OPERATOR)
    ids = pd.RangeIndex(data.attempts) if ids is None else ids
    with serving(centre) as served:
        table, stored_rows = served.files.load_rows("predictions", ids.to_numpy())
        if stored_rows < data.attempts and (ids >= stored_rows).any():
            new = centre.remember(("predictions", served.files.name), lambda: served.predict(data, stored_rows))
            table = pd.concat([table, new])
    return table.reindex(ids)


def trusted(centre: Centre, viewer: Viewer, ids: pd.Index) -> pd.DataFrame:
    """These attempts' predictions; NaN where the model knew too few jobs to go by."""
    table = predicted(centre, viewer, ids)
    return table.where(table["knew"] >= FEWEST_JOBS)


@cached
def _distance(centre: Centre, _viewer: Viewer) -> similarity.Distance | None:
    return similarity.learn_distance(history.latest_jobs(centre, _DISTANCE_JOBS))


def similar_jobs(centre: Centre, viewer: Viewer, job: Job) -> pd.DataFrame:
    """Jobs like this one that had ended before it was submitted, of those that the viewer may see."""
    attempt, data = _last_attempt(centre, viewer, job), centre.data(viewer)
    if (distance := _distance(centre, OPERATOR)) is None or np.isnan(job.last.submit_ts):
        return data.rows(np.empty(0, int))
    user, earlier = attempt["user"].iloc[0], JobFilter(until_ts=job.last.submit_ts)
    users = history.jobs_of_user(centre, user)
    users = users[is_trainable(users) & (users["end_ts"] < earlier.until_ts) & viewer.may_see(users)]
    where = all_of(history.TRAINABLE, data.visible_sql, f"NOT {one_of('user', [user])}")
    columns = similarity.REQUEST_COLUMNS
    others = centre.data(OPERATOR).load(earlier, columns, where, "attempt_id DESC", _CANDIDATES, Scope.ENDED)
    # The user's own jobs come first, the latest first, so that they win among equals.
    candidates = pd.concat([users[list(columns)][::-1][:_CANDIDATES], others])
    return data.rows(similarity.nearest(distance, attempt, candidates, _SIMILAR_JOBS).index.to_numpy())


def domain_suggestions(centre: Centre, viewer: Viewer) -> tuple[str, pd.DataFrame]:
    """The field that tells jobs apart, and a domain for each of its Uncertain values."""
    viewer.require(Role.ADMIN)
    data = centre.data(viewer)
    field = data.informative_class()
    if (distance := _distance(centre, OPERATOR)) is None:
        return field, pd.DataFrame()

    def suggested() -> pd.DataFrame:
        classes = history.load_in_blocks(data, ["domain", field])
        return similarity.suggest_domains(
            distance, classes, field, lambda jobs: data.rows(jobs.index.to_numpy(), similarity.REQUEST_COLUMNS)
        )

    return field, centre.remember("domain suggestions", suggested)
