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
    caps = np.full((users, 2), np.inf)
    jobs = jobs[["user_code", "ready_ts", "start_ts", "used_s", "cpus"]].dropna()
    waited = (jobs["start_ts"] - jobs["ready_ts"] > _HELD_BACK_S).groupby(jobs["user_code"]).transform("sum")
    for user, own in jobs[waited >= _FEWEST_HELD_BACK].groupby("user_code"):
        ready_ts, start_ts, end_ts, cpus = _timed(own)
        held = [level_at(levels(start_ts, end_ts, amount), start_ts) for amount in (cpus, np.ones(len(cpus)))]
        if held[0].max() >= _NEAR_PEAK_SHARE * pool_cpus:
            continue
        for kind, level in enumerate(held):
            at_peak_ts = start_ts[(level >= _NEAR_PEAK_SHARE * level.max()) & (start_ts - ready_ts > _HELD_BACK_S)]
            if len(at_peak_ts) >= _FEWEST_HELD_BACK and len(np.unique(at_peak_ts // DAY_S)) >= _FEWEST_DAYS:
                caps[user, kind] = level.max()
    return caps
