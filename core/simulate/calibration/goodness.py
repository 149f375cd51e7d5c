"""How closely a replay follows the record."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...jobs.units import ratio
from ..run import run_scenario
from ..scenario.effects import FEWEST_WEEKS
from ..scenario.settings import Scenario
from ..workload import NodePool, Workload
from .shares import calibrated_pools

SEEN_SHARE = 0.7

# For each grade, the largest error of the mean wait and the least weekly correlation.
_GRADES = {"good": (0.15, 0.7), "fair": (0.25, 0.4)}
_FEWEST_JOBS = 30


@dataclass(frozen=True)
class Fit:
    recorded_mean_wait_s: float
    replayed_mean_wait_s: float
    weeks: pd.DataFrame  # `start_ts`, `jobs`, `recorded_s` and `replayed_s`

    @property
    def error(self) -> float:
        """Of the mean wait, as a share of the recorded one."""
        if self.replayed_mean_wait_s == self.recorded_mean_wait_s:
            return 0.0
        return ratio(self.replayed_mean_wait_s, self.recorded_mean_wait_s) - 1

    @property
    def weekly_correlation(self) -> float:
        waits_s = self.weeks[["recorded_s", "replayed_s"]]
        return float(waits_s.corr().to_numpy()[0, 1]) if len(waits_s) >= FEWEST_WEEKS else math.nan

    @property
    def grade(self) -> str:
        """`good`, `fair`, `poor`, or `unknown`. Too few weeks for a correlation allow `fair` at best."""
        if self.weeks["jobs"].sum() < _FEWEST_JOBS:
            return "unknown"
        correlation = _GRADES["fair"][1] if math.isnan(self.weekly_correlation) else self.weekly_correlation
        met = (name for name, (most, least) in _GRADES.items() if abs(self.error) <= most and correlation >= least)
        return next(met, "poor")


def fit_of(workload: Workload, replayed: pd.DataFrame) -> Fit:
    waits = replayed[["week", "recorded_wait_s", "wait_s"]].dropna()
    weeks = waits.groupby("week").agg(
        jobs=("wait_s", "size"), recorded_s=("recorded_wait_s", "mean"), replayed_s=("wait_s", "mean")
    )
    weeks = weeks.assign(start_ts=workload.week_begins_ts(weeks.index.to_numpy()))
    return Fit(float(waits["recorded_wait_s"].mean()), float(waits["wait_s"].mean()), weeks)


def first_later_week(workload: Workload) -> int:
    """The week in which the last 30% of the jobs begin."""
    return int(np.quantile(workload.jobs["week"], SEEN_SHARE, method="lower"))


def fit_on_later_weeks(
    workload: Workload, baseline: Scenario, calibrate: Callable[[Workload, Scenario], list[NodePool]] = calibrated_pools
) -> Fit | None:
    """With caps and shares from the earlier weeks alone. Downtime is known throughout, like the jobs."""
    if (week := first_later_week(workload)) < FEWEST_WEEKS:
        return None
    unseeing = replace(workload, pools=calibrate(workload.before_week(week), baseline))
    replayed = run_scenario(unseeing, baseline)
    return fit_of(workload, replayed[replayed["week"] >= week])
