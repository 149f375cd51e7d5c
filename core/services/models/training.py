"""Trains the model, and keeps track of the one that serves."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError, JobfateError
from ...jobs.clock import DAY_S
from ...jobs.filters import JobFilter
from ...jobs.units import say_count, say_duration
from ...predict.runtime import folds, retraining
from ...predict.runtime.features import FEATURE_COLUMNS, features_of
from ...predict.runtime.folds import TrainingData
from ...predict.runtime.model import FEWEST_JOBS, Model
from ...runtime.centre import Centre, Progress, no_progress
from ...runtime.tasks import latest_task, start_task
from ...store.attempts import next_attempt_id
from ...store.files import file_lock
from ...store.models import DamagedModelError, ModelFiles

# Raise this when features or the files' content change, so that stored models are trained again.
_MODEL_LAYOUT = 3
_MOST_FOLDS = 24
_SHORTEST_CHECK_INTERVAL_S = DAY_S


class NotTrainedError(JobfateError):
    """There is no usable model yet."""


@dataclass(frozen=True)
class Trained:
    """Facts about the model that serves."""

    jobs: int  # that it learned from
    attempts: int  # that were stored when all folds were fitted
    folds_from_ts: list[float]
    feature_names: list[str]
    jobs_version: int
    trained_ts: float
    libraries: dict[str, str]
    checked_ts: float = 0  # when retraining was last considered
    last_check: str = ""


@dataclass(frozen=True)
class ServedModel:
    files: ModelFiles
    facts: Trained

    def model_at(self, fold: int) -> Model:
        return _loaded(self.files.root, self.files.name, fold)


@lru_cache(maxsize=2)
def _loaded(root: Path, name: str, fold: int) -> Model:
    return Model.from_arrays(ModelFiles(root, name).load_arrays(f"fold-{fold}"))


def _stamp(centre: Centre) -> dict[str, Any]:
    return {"layout": _MODEL_LAYOUT, "identity": centre.database.version().identity}


def _current(centre: Centre) -> ServedModel | None:
    found = ModelFiles.current(centre.home / "models", _stamp(centre))
    return ServedModel(found[0], Trained(**found[1])) if found else None


@contextmanager
def serving(centre: Centre) -> Iterator[ServedModel]:
    """The model that serves. One that turns out to be damaged is withdrawn, to be trained again."""
    if not (found := _current(centre)):
        raise NotTrainedError("There is no model yet. Run jobfate train.")
    try:
        yield found
    except DamagedModelError as error:
        if (latest := _current(centre)) and latest.files.name == found.files.name:
            found.files.withdraw()
        raise NotTrainedError("The stored model cannot be read. Run jobfate train.") from error


def trained(centre: Centre) -> Trained | None:
    """The facts of the model that serves, if there is one whose files are whole."""
    with suppress(NotTrainedError), serving(centre) as found:
        found.files.verify()
        return found.facts
    return None


def model_name(centre: Centre) -> str | None:
    """What tells one training from the next, for caches."""
    return found.files.name if (found := _current(centre)) else None


def outgrown(centre: Centre, facts: Trained) -> bool:
    """Whether the data has more than doubled, as after a first trial import, or has grown at all from too little.

    The folds are then laid anew.
    """
    with centre.database.connect() as connection:
        has_doubled = next_attempt_id(connection) > 2 * facts.attempts
    return has_doubled or (facts.jobs < FEWEST_JOBS and facts.jobs_version != centre.database.version().jobs)


def keep_trained(centre: Centre) -> None:
    """A model is a derived file, so whoever needs one that is missing or outgrown sets off its training.

    After a failure, only an admin starts the next.
    """
    facts, last = trained(centre), latest_task(centre, "train")
    if (not facts or outgrown(centre, facts)) and not (last and last.state == "failed"):
        start_task(centre, OPERATOR, "train", {})


def past_of(centre: Centre) -> TrainingData:
    """All jobs with their features."""
    jobs = centre.data(OPERATOR).load(JobFilter(), FEATURE_COLUMNS)
    if jobs.empty:
        raise InputError("There are no jobs to learn from. Run jobfate import FILE, or jobfate sync.")
    return TrainingData.of(jobs, features_of(jobs, np.arange(len(jobs))))


@contextmanager
def _only_trainer(centre: Centre, viewer: Viewer, progress: Progress) -> Iterator[None]:
    viewer.require(Role.ADMIN)
    with file_lock(centre.home / "locks" / "train", lambda: progress(None, "Waiting for another training")):
        yield


def train(centre: Centre, viewer: Viewer, progress: Progress = no_progress, if_needed: bool = False) -> Trained:
    """Fit all folds anew. The old model serves until the new one is whole."""
    with _only_trainer(centre, viewer, progress):
        jobs_version = centre.data(OPERATOR).jobs_version
        if if_needed and (old := trained(centre)) and old.jobs_version == jobs_version:
            return old
        progress(0, "Working out what was known at each submission")
        past, files = past_of(centre), ModelFiles(centre.home / "models")
        starts_ts = folds.fold_starts_ts(past)
        for number, model in enumerate(folds.fit_folds(past, starts_ts)):
            files.save_arrays(f"fold-{number}", model.as_arrays())
            progress((number + 1) / (len(starts_ts) + 1), f"Fitted {number + 1} of {len(starts_ts)} folds")
        libraries = {name: version(name) for name in ("scikit-learn", "numpy")}
        counts = len(past.taught), len(past.jobs)
        facts = Trained(*counts, starts_ts, past.feature_names, jobs_version, time.time(), libraries)
        return _publish(centre, ServedModel(files, facts), past)


def _publish(centre: Centre, new: ServedModel, past: TrainingData) -> Trained:
    predicted = folds.predict_in_folds(past.jobs, past.features, new.facts.folds_from_ts, new.model_at)
    new.files.save_table("predictions", predicted)
    new.files.publish(_stamp(centre), asdict(new.facts))
    return new.facts


def check_is_due(centre: Centre) -> bool:
    """Whether there are new jobs, and a day has passed since retraining was last considered."""
    facts = trained(centre)
    if not facts or not centre.settings.retrain_days or facts.jobs_version == centre.database.version().jobs:
        return False
    return time.time() - max(facts.trained_ts, facts.checked_ts) >= _SHORTEST_CHECK_INTERVAL_S


def retrain_if_due(centre: Centre, viewer: Viewer, progress: Progress = no_progress) -> str:
    """On schedule or on drift, let a new model challenge the old. Returns what happened, in words."""
    with _only_trainer(centre, viewer, progress), serving(centre) as old:
        progress(None, "Judging the model on recent jobs")
        past = past_of(centre)
        outcome, won = _challenged(centre, old, past)
        facts = replace(old.facts, checked_ts=time.time(), last_check=outcome)
        if not won:
            old.files.publish(_stamp(centre), asdict(facts))
            return outcome
        earlier = [number for number, from_ts in enumerate(facts.folds_from_ts) if from_ts < won.from_ts]
        kept = earlier[:1] + earlier[1:][2 - _MOST_FOLDS :]
        files = ModelFiles(centre.home / "models")
        for number, model in enumerate([*map(old.model_at, kept), won.challenger]):
            files.save_arrays(f"fold-{number}", model.as_arrays())
        facts = replace(
            facts,
            jobs=won.challenger.jobs,
            folds_from_ts=[*(facts.folds_from_ts[number] for number in kept), won.from_ts],
            jobs_version=centre.data(OPERATOR).jobs_version,
            trained_ts=time.time(),
        )
        _publish(centre, ServedModel(files, facts), past)
        return outcome


def _challenged(centre: Centre, old: ServedModel, past: TrainingData) -> tuple[str, retraining.Challenge | None]:
    since_ts = old.facts.folds_from_ts[-1]
    model, recent = old.model_at(len(old.facts.folds_from_ts) - 1), retraining.recent_jobs(past, since_ts)
    if len(recent) < retraining.FEWEST_RECENT_JOBS:
        return f"The model stays: only {say_count(len(recent), 'new job')} to judge it on.", None
    age_s = past.jobs["end_ts"].max() - since_ts
    overdue = (
        f"its jobs end {say_duration(age_s)} before the newest"
        if age_s >= centre.settings.retrain_days * DAY_S
        else None
    )
    if not (reason := retraining.drift(past, model, recent) or overdue):
        return "The model stays: it is recent, and its bounds hold.", None
    trial = retraining.challenge(past, model, recent)
    return (
        f"The model was challenged, as {reason}. On the last {say_count(trial.jobs, 'job')} its mean error was "
        f"{say_duration(trial.old_error_s)}, and a new model's {say_duration(trial.new_error_s)}, so "
        f"{'the new one now serves' if trial.won else 'it stays'}.",
        trial if trial.won else None,
    )
