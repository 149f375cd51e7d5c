"""Runs a workload under a scenario."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..jobs.arrays import Floats, Ints, codes_of, evenly_spread, floats
from ..jobs.outcomes import ENDED, among, reached_limit
from .scenario.limits import Limited, apply_limits
from .scenario.settings import Scenario
from .textbook.engine import make_jobs, replay
from .textbook.orders import Policy
from .workload import Resources, Workload


def records_of(workload: Workload, limited: Limited) -> NDArray[np.void]:
    """The jobs as the engine takes them."""
    jobs = workload.jobs
    ready_ts = np.maximum(floats(jobs["ready_ts"]), workload.opens_ts)
    records = make_jobs(ready_ts, limited.run_s, limited.limit_s, floats(jobs["cpus"]))
    records["planned_s"] = np.maximum(limited.planned_s, 1)
    records["planned_running_s"] = np.maximum(limited.planned_running_s, 1)
    records["gpus"], records["mem_mb"], records["pinned"] = jobs["gpus"].fillna(0), limited.mem_mb, jobs["pinned"]
    records["user"], records["partition"] = jobs["user_code"], codes_of(jobs["partition"])
    return records


def run_scenario(workload: Workload, scenario: Scenario) -> pd.DataFrame:
    """The workload's jobs with their simulated `start_ts`, `wait_s`, `run_s` and `outcome`.

    copies      how often it ran: not at all under a lower load, or on a machine that is too small
    killed      it had completed, and no longer does
    cut_short   it had filled its limit, and gets a shorter one
    stretch     for a timeout that gets a longer limit, that limit over the old one; else NaN
    """
    jobs, limited = workload.jobs, apply_limits(workload.jobs, scenario)
    records = records_of(workload, limited)
    copies = np.where(jobs["pinned"], 1, _copies(len(jobs), scenario.load))
    start_ts, backfilled = np.full(len(jobs), np.nan), np.zeros(len(jobs), bool)
    for pool, rows in zip(workload.pools, workload.rows_of_pools, strict=True):
        resources = pool.resources.scaled(scenario.capacity) if scenario.capacity != 1 else pool.resources
        of_pool = _replayed(records[rows], copies[rows], resources, scenario.policy)
        start_ts[rows], backfilled[rows] = of_pool
    completed, ended = among(jobs["outcome"], ["completed"]), among(jobs["outcome"], ENDED)
    filled = completed & reached_limit(floats(jobs["used_s"]), floats(jobs["limit_s"]))
    timed_out, starved = limited.cut & ~filled & ended, limited.starved & completed
    return jobs.assign(
        start_ts=start_ts,
        wait_s=start_ts - floats(jobs["ready_ts"]),
        run_s=limited.run_s,
        backfilled=backfilled,
        copies=(copies * ~np.isnan(start_ts)).astype(np.int8),
        outcome=jobs["outcome"].mask(timed_out, "timeout").mask(starved, "out_of_memory"),
        killed=completed & (timed_out | starved),
        cut_short=limited.cut & filled & ~starved,
        stretch=np.where(limited.extended, limited.limit_s / floats(jobs["limit_s"]), np.nan).astype(np.float32),
    )


def _copies(jobs: int, load: float) -> Ints:
    """More load repeats evenly spread jobs, and less leaves some out, so days and weeks keep their rhythm."""
    return np.asarray(np.floor(load + evenly_spread(jobs)), np.int64)


def _replayed(records: NDArray[np.void], copies: Ints, resources: Resources, policy: Policy) -> tuple[Floats, Ints]:
    """The start of each job's first copy, and whether it was backfilled."""
    if (copies == 1).all():
        replay(records, resources, policy)
        return records["start_ts"], records["backfilled"]
    every = np.repeat(records, copies)
    first = np.cumsum(copies) - copies
    # A copy is someone else's job, so it does not count against its original's cap.
    is_copy = np.isin(np.arange(len(every)), first[copies > 0], invert=True)
    every["user"] += is_copy * max(len(resources.user_caps), int(records["user"].max()) + 1)
    replay(every, resources, policy)
    start_ts, backfilled = np.append(every["start_ts"], np.nan), np.append(every["backfilled"], False)
    first[copies == 0] = len(every)
    return start_ts[first], backfilled[first]
