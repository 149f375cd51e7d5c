"""What the record shows of a pool as a whole: when it stood still, and whom a cap held back."""

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats, floats
from ..jobs.clock import DAY_S, HOUR_S, MINUTE_S
from ..jobs.periods import Period, level_at, levels, periods_where, union, within

_STILL_BELOW_SHARE = 0.02
_FEWEST_WAITING = 3
_SHORTEST_STOP_S = HOUR_S
_NEAR_PEAK_SHARE = 0.9
_HELD_BACK_S = 10 * MINUTE_S
_FEWEST_HELD_BACK = 10
_FEWEST_DAYS = 3


def _timed(jobs: pd.DataFrame) -> tuple[Floats, Floats, Floats, Floats]:
    """When the jobs became ready, started and ended, and their CPUs."""
    ready_ts, start_ts, used_s, cpus = (floats(jobs[name]) for name in ("ready_ts", "start_ts", "used_s", "cpus"))
    known = ~np.isnan(start_ts)
    return ready_ts[known], start_ts[known], (start_ts + used_s)[known], cpus[known]


def standstills(jobs: pd.DataFrame, pool_cpus: float, covered: list[Period]) -> list[Period]:
    """Hours in which next to nothing ran although several jobs waited: maintenance that nobody recorded."""
    ready_ts, start_ts, end_ts, cpus = _timed(jobs)
    in_use, waiting = levels(start_ts, end_ts, cpus), levels(ready_ts, start_ts, np.ones(len(cpus)))
    from_ts = np.union1d(in_use[0], waiting[0])
    still = (level_at(in_use, from_ts) < _STILL_BELOW_SHARE * pool_cpus) & (
        level_at(waiting, from_ts) >= _FEWEST_WAITING
    )
    stops = [stop for stop in periods_where(from_ts, still) if stop.length_s >= _SHORTEST_STOP_S]
    return union(stop for period in covered for stop in within(stops, period))


def user_caps(jobs: pd.DataFrame, users: int, pool_cpus: float) -> Floats:
    """For each user, the most CPUs and jobs at once, if that looks like a cap; else infinity.

    It does if their jobs, after waiting, kept bringing them back to that peak, on several days.
    """
    caps, peaks = np.full((users, 2), np.inf), np.zeros((2, users))
    jobs = jobs.dropna(subset="start_ts")
    (ready_ts, start_ts, end_ts, cpus), user = _timed(jobs), jobs["user_code"].to_numpy()
    # Each user gets a stretch of time to themselves, so that one running sum serves all.
    apart_s = user * (end_ts.max() - start_ts.min() + 1) - start_ts.min()
    moments, at = np.unique(np.concatenate([start_ts + apart_s, end_ts + apart_s]), return_inverse=True)
    for kind, amount in enumerate((cpus, np.ones(len(cpus)))):
        level = np.bincount(at, np.concatenate([amount, -amount]), len(moments)).cumsum().round(6)[at[: len(user)]]
        peak = peaks[kind]
        np.maximum.at(peak, user, level)
        held = (level >= _NEAR_PEAK_SHARE * peak[user]) & (start_ts - ready_ts > _HELD_BACK_S)
        days = pd.Series(start_ts[held] // DAY_S).groupby(user[held]).agg(["size", "nunique"])
        capped = days.index[(days["size"] >= _FEWEST_HELD_BACK) & (days["nunique"] >= _FEWEST_DAYS)]
        caps[capped, kind] = peak[capped]
    caps[peaks[0] >= _NEAR_PEAK_SHARE * pool_cpus] = np.inf
    return caps
