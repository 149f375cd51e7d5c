"""Trains the runtime model, and answers with it."""

import time
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError, JobfateError
from ..jobs.filters import JobFilter
from ..jobs.units import known
from ..predict import folds
from ..predict.explanation import Explanation, explain
from ..predict.features import FEATURE_COLUMNS, features_of
from ..predict.folds import FEWEST_JOBS, QUANTILE_COLUMNS, Fold
from ..predict.forest import Forest
from ..predict.shapley import CurveExplainer
from ..predict.targets import horizon_s, teaches
from ..store.files import file_lock
from ..store.models import DamagedModelError, ModelFiles
from .centre import Centre, Progress, no_progress, remembered
from .job import Job
from .viewer import OPERATOR, Role, Viewer

# Raise this when features or the files' content change, so that stored models are trained again.
_MODEL_LAYOUT = 1


class NotTrainedError(JobfateError):
    """There is no usable model yet."""


class NoPredictionError(InputError):
    """The data does not allow this prediction."""


@dataclass(frozen=True)
class Trained:
    """Facts about the model that serves."""

    jobs: int
    folds_from_ts: list[float]
    jobs_version: int
    trained_ts: float
    libraries: dict[str, str]


def _stamp(centre: Centre) -> dict[str, Any]:
    return {"layout": _MODEL_LAYOUT, "identity": centre.database.version().identity}


def _current(centre: Centre) -> tuple[ModelFiles, Trained] | None:
    found = ModelFiles.current(centre.home / "models", _stamp(centre))
    return found and (found[0], Trained(**found[1]))


def trained(centre: Centre) -> Trained | None:
    found = _current(centre)
    return found and found[1]


def usable(centre: Centre) -> bool:
    """Whether there is a model whose files can all be read. A damaged one is withdrawn."""
    with suppress(NotTrainedError), _serving(centre) as (files, _):
        files.verify()
        return True
    return False


@remembered
def can_train(centre: Centre, viewer: Viewer) -> bool:
    return bool(teaches(centre.data(viewer).jobs).sum() >= FEWEST_JOBS)


def train(centre: Centre, viewer: Viewer, progress: Progress = no_progress, if_needed: bool = False) -> Trained:
    """Fit the rolling folds. The old model serves until the new one is whole."""
    viewer.require(Role.ADMIN)
    with file_lock(centre.home / "locks" / "train", lambda: progress(None, "Waiting for another training")):
        data = centre.data(OPERATOR)
        if if_needed and (old := trained(centre)) and old.jobs_version == data.jobs_version:
            return old
        jobs = data.load(JobFilter(), FEATURE_COLUMNS)
        if not (starts_ts := folds.fold_starts_ts(jobs)):
            raise NoPredictionError(
                f"A model needs at least {FEWEST_JOBS} jobs that ran and ended, with their submit "
                f"and end times; there are {teaches(jobs).sum()}. Import a longer period."
            )
        progress(0, "Working out what was known at each submission")
        features, files = (features_of(jobs, np.arange(len(jobs))), ModelFiles(centre.home / "models"))
        for number, fold in enumerate(folds.fit_folds(jobs, features, starts_ts)):
            files.save_arrays(
                f"fold-{number}", vars(fold.forest) | {n: v for n, v in vars(fold).items() if n != "forest"}
            )
            progress((number + 1) / (len(starts_ts) + 1), f"Fitted {number + 1} of {len(starts_ts)} forests")
        files.save_table("predictions", folds.predict_all(jobs, features, starts_ts, lambda n: _load_fold(files, n)))
        libraries = {name: version(name) for name in ("scikit-learn", "scikit-survival", "numpy")}
        facts = Trained(int(teaches(jobs).sum()), starts_ts, data.jobs_version, time.time(), libraries)
        files.publish(_stamp(centre), asdict(facts))
        return facts


def _load_fold(files: ModelFiles, number: int) -> Fold:
    arrays = files.load_arrays(f"fold-{number}")
    from_ts, jobs, background = (arrays.pop(name) for name in ("from_ts", "jobs", "background"))
    return Fold(float(from_ts), int(jobs), Forest(**arrays), background)


@lru_cache(maxsize=2)
def _fold_with_explainer(folder: Path, name: str, number: int) -> tuple[Fold, CurveExplainer]:
    fold = _load_fold(ModelFiles(folder, name), number)
    return fold, CurveExplainer(fold.forest)


@contextmanager
def _serving(centre: Centre) -> Iterator[tuple[ModelFiles, Trained]]:
    if not (found := _current(centre)):
        raise NotTrainedError("There is no model yet. Run jobfate train.")
    try:
        yield found
    except DamagedModelError as error:
        if (latest := _current(centre)) and latest[0].name == found[0].name:
            found[0].withdraw()
        raise NotTrainedError("The stored model cannot be read. Run jobfate train.") from error


def explain_job(centre: Centre, viewer: Viewer, job: Job) -> Explanation:
    """What a model that knew only earlier jobs expected of the job's last attempt, and why."""
    if not viewer.may_see(job.attempts).all():
        raise NoPredictionError("There is no such job.")
    with _serving(centre) as (files, facts):
        submit_ts, attempt_id = job.last.submit_ts, job.last.attempt_id
        if np.isnan(submit_ts):
            raise NoPredictionError("This job has no submit time, so nothing can be said of what was known then.")
        if (number := bisect_right(facts.folds_from_ts, submit_ts) - 1) < 0:
            raise NoPredictionError(
                "Too few jobs in the data had ended when this one was submitted, and a prediction "
                "never draws on later ones. Importing an earlier period would give it one."
            )

        def explained() -> Explanation:
            jobs = centre.data(OPERATOR).load(JobFilter(), FEATURE_COLUMNS)
            if attempt_id >= len(jobs):
                raise NoPredictionError("This job is still being imported. Try again in a moment.")
            features = features_of(jobs, np.array([attempt_id])).iloc[0]
            fold, explainer = _fold_with_explainer(centre.home / "models", files.name, number)
            return explain(
                fold, explainer, features, float(horizon_s(jobs.iloc[[attempt_id]])[0]), known(job.last.name)
            )

        return centre.remember(("explanation", files.name, attempt_id), explained)


def runtimes_s(centre: Centre, viewer: Viewer, quantile: float) -> pd.Series:
    """That quantile of each attempt's predicted runtime, by attempt id, where there is one."""
    viewer.require(Role.MANAGER)
    with _serving(centre) as (files, _):
        table = centre.remember(("predictions", files.name), lambda: files.load_table("predictions"))
    return table[QUANTILE_COLUMNS[quantile]]
