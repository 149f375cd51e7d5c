"""Rolling folds: every job is predicted by a model that knew only jobs that had ended before it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats, floats
from .forest import Forest, random_survival_forest
from .targets import horizon_s, mean_share, quantile_share, runtime_s, teaches

FEWEST_JOBS = 30
QUANTILE_COLUMNS = {0.5: "median_s", 0.9: "p90_s", 0.95: "p95_s"}

_FOLDS_BEGIN_AT = (0.03, 0.12, 0.3, 0.5, 0.7, 0.85)  # of the jobs, by submission
_BACKGROUND_JOBS = 2000


@dataclass(frozen=True)
class Fold:
    """The model for jobs submitted from `from_ts` until the next fold's."""

    from_ts: float
    jobs: int  # that had ended by then
    forest: Forest
    background: Floats  # features of some of them, as neighbours for SurvLIME


def fold_starts_ts(jobs: pd.DataFrame) -> list[float]:
    """The last is after all the data, for the jobs to come."""
    taught = jobs[teaches(jobs)]
    if len(taught) < FEWEST_JOBS:
        return []
    end_ts = np.sort(floats(taught["end_ts"]))
    starts_ts = np.quantile(taught["submit_ts"], _FOLDS_BEGIN_AT, method="higher")
    earliest_ts = end_ts[FEWEST_JOBS - 1] + 1
    return sorted({*np.maximum(starts_ts, earliest_ts).tolist(), float(end_ts[-1] + 1)})


def fit_folds(jobs: pd.DataFrame, features: pd.DataFrame, starts_ts: list[float]) -> Iterator[Fold]:
    taught = np.flatnonzero(teaches(jobs))
    taught = taught[np.argsort(floats(jobs["end_ts"])[taught], kind="stable")]
    end_ts, share = floats(jobs["end_ts"])[taught], (runtime_s(jobs) / horizon_s(jobs))[taught]
    rows = features.to_numpy()[taught]
    for from_ts in starts_ts:
        known = int(np.searchsorted(end_ts, from_ts))
        latest = np.arange(known)[-10 * _BACKGROUND_JOBS :]
        background = rows[np.random.default_rng(0).permutation(latest)[:_BACKGROUND_JOBS]]
        yield Fold(from_ts, known, random_survival_forest(rows[:known], share[:known]), background)


def summarised(curves: Floats, horizons_s: Floats) -> pd.DataFrame:
    """The figures of a prediction, for each curve."""
    bounds = {name: quantile_share(curves, q) * horizons_s for q, name in QUANTILE_COLUMNS.items()}
    return pd.DataFrame({**bounds, "expected_s": mean_share(curves) * horizons_s, "limit_probability": curves[:, -1]})


def predict_all(
    jobs: pd.DataFrame, features: pd.DataFrame, starts_ts: list[float], fold_at: Callable[[int], Fold]
) -> pd.DataFrame:
    """Each job's prediction from its own fold. Jobs before the first fold get none."""
    number = np.searchsorted(starts_ts, floats(jobs["submit_ts"].fillna(-np.inf)), side="right") - 1
    rows, horizons_s = features.to_numpy(), horizon_s(jobs)
    parts = [
        summarised(fold_at(n).forest.predict(rows[own]), horizons_s[own]).set_axis(jobs.index[own])
        for n in range(len(starts_ts))
        for own in [np.flatnonzero(number == n)]
    ]
    return pd.concat(parts).sort_index().astype(np.float32)
