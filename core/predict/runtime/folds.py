"""Rolling folds: every job is predicted by a model that knew only jobs that had ended before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from .model import FEWEST_JOBS, QUANTILE_COLUMNS, Model, fit_model
from .targets import horizon_s, is_trainable, level_reached, runtime_s

TESTED_SHARE = 0.3

_FOLDS_BEGIN_AT = (0.02, 0.1, 0.3, 0.5, 1 - TESTED_SHARE, 0.775, 0.85, 0.925)  # of the jobs, by submission
_CALIBRATION_JOBS = 40_000
_FEWEST_TO_CALIBRATE = 300
_DRIFT_MARGIN = 0.1  # of the jobs that a bound may miss


@dataclass(frozen=True)
class TrainingData:
    """Jobs with their features, and which of them can be learned from, in the order of their ends."""

    jobs: pd.DataFrame
    features: Floats
    feature_names: list[str]
    taught: Ints

    @classmethod
    def of(cls, jobs: pd.DataFrame, features: pd.DataFrame) -> "TrainingData":
        taught = np.flatnonzero(is_trainable(jobs))
        taught = taught[np.argsort(floats(jobs["end_ts"])[taught], kind="stable")]
        return cls(jobs, features.to_numpy(), list(features.columns), taught)

    def ended_before(self, moment_ts: float) -> Ints:
        return self.taught[: np.searchsorted(floats(self.jobs["end_ts"])[self.taught], moment_ts)]

    def fit(self, until_ts: float, levels: Floats | None = None) -> Model:
        known = self.ended_before(until_ts)
        return fit_model(self.jobs.take(known), self.features[known], levels)


def by_submission(jobs: pd.DataFrame) -> Ints:
    """The positions of the attempts that ran, in the order in which they were submitted."""
    ran = np.flatnonzero(jobs["started"] & jobs["submit_ts"].notna())
    return ran[np.argsort(floats(jobs["submit_ts"])[ran], kind="stable")]


def fold_starts_ts(past: TrainingData) -> list[float]:
    """The first fold knows no job, and the last knows all, for the jobs to come."""
    if not len(past.taught):
        return [0.0]
    end_ts, submit_ts = (
        floats(past.jobs["end_ts"])[past.taught],
        floats(past.jobs["submit_ts"])[by_submission(past.jobs)],
    )
    earliest_ts = end_ts[:FEWEST_JOBS][-1] + 1
    starts_ts = [max(submit_ts[int(share * len(submit_ts))], earliest_ts) for share in _FOLDS_BEGIN_AT]
    return sorted({0.0, *map(float, starts_ts), float(end_ts[-1] + 1)})


def fold_of(starts_ts: Sequence[float], jobs: pd.DataFrame) -> Ints:
    return np.maximum(np.searchsorted(starts_ts, floats(jobs["submit_ts"].fillna(0)), side="right") - 1, 0)


def fit_folds(past: TrainingData, starts_ts: Sequence[float]) -> Iterator[Model]:
    """Each model's bounds are set by how those of the earlier ones have held."""
    fold, reached = fold_of(starts_ts, past.jobs), np.full(len(past.jobs), np.nan)
    share = runtime_s(past.jobs) / horizon_s(past.jobs)
    for number, from_ts in enumerate(starts_ts):
        model = past.fit(from_ts, _calibrated_levels(reached[past.ended_before(from_ts)]))
        if model.jobs >= _FEWEST_TO_CALIBRATE:
            own = past.taught[fold[past.taught] == number]
            reached[own] = level_reached(model.runtime.predict(past.features[own]), share[own])
        yield model


def _calibrated_levels(reached: Floats) -> Floats | None:
    """Split conformal bounds, from predictions for jobs that their models had not seen."""
    reached = reached[~np.isnan(reached)][-_CALIBRATION_JOBS:]
    if len(reached) < _FEWEST_TO_CALIBRATE:
        return None
    median, *bounds = QUANTILE_COLUMNS
    levels = np.quantile(reached, [bound + _DRIFT_MARGIN * (1 - bound) for bound in bounds])
    # One odd batch of jobs must not move a bound far.
    missed = 1 - np.array(bounds)
    return np.append(median, np.clip(levels + 1e-6, 1 - 3 * missed, 1 - missed / 2))


def predict_in_folds(
    jobs: pd.DataFrame, features: Floats, starts_ts: Sequence[float], model_at: Callable[[int], Model]
) -> pd.DataFrame:
    """Each job's prediction from its own fold, with the number of jobs that this `knew`."""
    fold, parts = fold_of(starts_ts, jobs), []
    for number in np.unique(fold).tolist() or [0]:
        model, own = model_at(number), np.flatnonzero(fold == number)
        parts.append(model.predict(jobs.take(own), features[own]).assign(knew=model.jobs))
    return pd.concat(parts).sort_index().astype(np.float32)
