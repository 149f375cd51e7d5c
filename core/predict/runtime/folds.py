"""Rolling folds: every job is predicted by a model that knew only jobs that had ended before it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from .features import Sample
from .model import FEWEST_JOBS, QUANTILE_COLUMNS, Draw, Model
from .targets import is_trainable, level_reached, memory_share

TESTED_SHARE = 0.3

_FOLDS_BEGIN_AT = (0.02, 0.1, 0.3, 0.5, 1 - TESTED_SHARE, 0.775, 0.85, 0.925)  # of the jobs, by submission
_CALIBRATION_JOBS = 40_000
_FEWEST_TO_CALIBRATE = 300
_DRIFT_MARGIN = 0.1  # of the jobs that a bound may miss


@dataclass
class TrainingData:
    """When and how each job ended, and a way to get the features of some. Those of all would fill the memory."""

    jobs: pd.DataFrame  # with TARGET_COLUMNS
    sample: Callable[[Ints], Sample]  # the jobs at these positions, with FEATURE_COLUMNS and their features

    @cached_property
    def taught(self) -> Ints:
        """The positions of the jobs that can be learned from, in the order of their ends."""
        trainable = np.flatnonzero(is_trainable(self.jobs))
        return trainable[np.argsort(floats(self.jobs["end_ts"])[trainable], kind="stable")]

    def ended_before(self, moment_ts: float) -> Ints:
        return self.taught[: np.searchsorted(floats(self.jobs["end_ts"])[self.taught], moment_ts)]

    def draw(self, until_ts: float) -> Draw:
        return Draw.among(self.ended_before(until_ts), ~np.isnan(memory_share(self.jobs)))

    def prefetch(self, *needed: Ints) -> Callable[[Ints], Sample]:
        """Like `sample` for any of these positions, with one pass over the history for all of them."""
        positions = np.unique(np.concatenate(needed))
        fetched = self.sample(positions)
        return lambda rows: fetched.take(np.searchsorted(positions, rows))

    def fit(self, until_ts: float, levels: Floats | None = None) -> Model:
        draw = self.draw(until_ts)
        return draw.fit(self.prefetch(draw.rows, draw.memory_rows), levels)


def by_submission(jobs: pd.DataFrame) -> Ints:
    """The positions of the attempts that ran, in the order in which they were submitted."""
    ran = np.flatnonzero(jobs["started"] & jobs["submit_ts"].notna())
    return ran[np.argsort(floats(jobs["submit_ts"])[ran], kind="stable")]


def fold_starts_ts(past: TrainingData) -> list[float]:
    """When each fold begins. The first knows no job, and the last knows all, for the jobs to come."""
    if not len(past.taught):
        return [0.0]
    end_ts = floats(past.jobs["end_ts"])[past.taught]
    submit_ts = floats(past.jobs["submit_ts"])[by_submission(past.jobs)]
    earliest_ts = end_ts[:FEWEST_JOBS][-1] + 1
    starts_ts = [max(submit_ts[int(share * len(submit_ts))], earliest_ts) for share in _FOLDS_BEGIN_AT]
    return sorted({0.0, *map(float, starts_ts), float(end_ts[-1] + 1)})


def fold_of(starts_ts: Sequence[float], jobs: pd.DataFrame) -> Ints:
    return np.maximum(np.searchsorted(starts_ts, floats(jobs["submit_ts"].fillna(0)), side="right") - 1, 0)


def fit_folds(past: TrainingData, starts_ts: Sequence[float]) -> Iterator[Model]:
    """Fit each fold's model. Its bounds are set by how those of the earlier ones have held."""
    fold, draws = fold_of(starts_ts, past.jobs), [past.draw(from_ts) for from_ts in starts_ts]
    can_calibrate = np.array([draw.jobs >= _FEWEST_TO_CALIBRATE for draw in draws])[fold]
    calibrating = []
    for number, ended in enumerate(map(past.ended_before, starts_ts)):
        calibrating.append(ended[np.flatnonzero((can_calibrate & (fold < number))[ended])[-_CALIBRATION_JOBS:]])
    sample_of = past.prefetch(*calibrating, *(draw.rows for draw in draws), *(draw.memory_rows for draw in draws))
    held_out, reached = np.unique(np.concatenate(calibrating)), np.full(len(past.jobs), np.nan)
    for number, draw in enumerate(draws):
        model = draw.fit(sample_of, _calibrated_levels(reached[calibrating[number]]))
        rows = held_out[fold[held_out] == number]
        unseen = sample_of(rows)
        reached[rows] = level_reached(model.runtime.predict(unseen.features.to_numpy()), unseen.share)
        yield model


def _calibrated_levels(reached: Floats) -> Floats | None:
    """Split conformal bounds, from predictions for jobs that their models had not seen."""
    reached = reached[~np.isnan(reached)]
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
        model, rows = model_at(number), np.flatnonzero(fold == number)
        parts.append(model.predict(jobs.take(rows), features[rows]).assign(knew=model.jobs))
    return pd.concat(parts).sort_index().astype(np.float32)
