"""A scenario's replay, and the figures that sum it up."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import floats
from ..jobs.outcomes import ENDED, among, ran_and_ended, reached_limit
from ..jobs.units import ratio
from .engine import make_jobs, replay
from .limits import apply_limits
from .scenario import Scenario
from .workload import Workload

SLOWDOWN_FLOOR_S = 10


@dataclass(frozen=True)
class Figures:
    """All simulated. The fields are those of `simulate --json`."""

    jobs: int
    mean_wait_s: float
    median_wait_s: float
    p95_wait_s: float
    max_wait_s: float
    bounded_slowdown: float
    backfilled_share: float
    success_rate: float  # if no timeout is saved by a longer limit
    success_rate_at_most: float  # if all are
    outcomes: dict[str, int]
    jobs_killed: int  # had completed, and no longer do
    jobs_cut_short: int  # had filled their limit, so they would probably fill a shorter one
    timeouts_extended: int


def run_scenario(workload: Workload, scenario: Scenario) -> pd.DataFrame:
    """The workload's jobs with their simulated `start_ts`, `wait_s`, `run_s` and `outcome`."""
    jobs, limited = workload.jobs, apply_limits(workload.jobs, scenario)
    ready_ts = np.maximum(floats(jobs["ready_ts"]), workload.opens_ts)
    records = make_jobs(ready_ts, limited.run_s, limited.limit_s, floats(jobs["cpus"]))
    records["planned_s"] = records["planned_running_s"] = np.maximum(limited.planned_s, 1)
    records["gpus"], records["user"], records["pinned"] = (jobs["gpus"].fillna(0), jobs["user_code"], jobs["pinned"])
    for number, pool in enumerate(workload.pools):
        rows = np.flatnonzero(jobs["pool"] == number)
        own = records[rows]
        replay(own, pool.resources, scenario.policy)
        records[rows] = own
    completed = among(jobs["outcome"], ["completed"])
    filled = completed & reached_limit(floats(jobs["used_s"]), floats(jobs["limit_s"]))
    return jobs.assign(
        start_ts=records["start_ts"],
        wait_s=records["start_ts"] - floats(jobs["ready_ts"]),
        run_s=limited.run_s,
        backfilled=records["backfilled"],
        outcome=jobs["outcome"].mask(limited.cut & ~filled & among(jobs["outcome"], ENDED), "timeout"),
        killed=limited.cut & completed & ~filled,
        cut_short=limited.cut & filled,
        extended=limited.extended & jobs["is_last"],
    )[~jobs["pinned"]]


def figures_of(replayed: pd.DataFrame) -> Figures:
    wait_s, run_s = replayed["wait_s"], replayed["run_s"]
    outcomes = replayed["outcome"][ran_and_ended(replayed)].value_counts()
    slowdown = np.maximum((wait_s + run_s) / np.maximum(run_s, SLOWDOWN_FLOOR_S), 1)
    extended = int(replayed["extended"].sum())
    return Figures(
        jobs=len(replayed),
        mean_wait_s=float(wait_s.mean()),
        median_wait_s=float(wait_s.median()),
        p95_wait_s=float(wait_s.quantile(0.95)),
        max_wait_s=float(wait_s.max()),
        bounded_slowdown=float(slowdown.mean()),
        backfilled_share=float(replayed["backfilled"].mean()),
        success_rate=ratio(outcomes["completed"], outcomes.sum()),
        success_rate_at_most=ratio(outcomes["completed"] + extended, outcomes.sum()),
        outcomes={outcome: int(outcomes[outcome]) for outcome in ENDED},
        jobs_killed=int(replayed["killed"].sum()),
        jobs_cut_short=int(replayed["cut_short"].sum()),
        timeouts_extended=extended,
    )
