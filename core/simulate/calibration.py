"""Fits the replayed machine to the recorded waits.

A textbook replay waits far less than real jobs do, since drains, reservations and caps keep part
of a machine from them. One number for each pool stands for all that: its usable share.
"""

from dataclasses import replace

import numpy as np

from ..jobs.arrays import floats
from .engine import Resources
from .results import run_scenario
from .scenario import Scenario
from .workload import Workload

LEAST_USABLE_SHARE = 0.5

_HALVINGS = 7


def calibrated(workload: Workload, baseline: Scenario) -> tuple[Workload, list[float]]:
    """The workload on the usable machine, and each pool's usable share."""
    pools, shares = [], []
    for number, pool in enumerate(workload.pools):
        jobs = workload.jobs[workload.jobs["pool"] == number].assign(pool=0)
        shares.append(_usable_share(replace(workload, jobs=jobs, pools=[pool]), baseline))
        pools.append(replace(pool, resources=_scaled(pool.resources, shares[-1])))
    return replace(workload, pools=pools), shares


def recorded_mean_wait_s(workload: Workload) -> float:
    jobs = workload.jobs[~workload.jobs["pinned"]]
    return float((jobs["start_ts"] - jobs["ready_ts"]).mean())


def _scaled(resources: Resources, share: float) -> Resources:
    capacity = resources.capacity.copy()
    capacity[:, 1] = np.ceil(capacity[:, 1] * share)
    return replace(resources, capacity=capacity)


def _usable_share(workload: Workload, baseline: Scenario) -> float:
    (pool,), recorded_s = workload.pools, recorded_mean_wait_s(workload)
    errors_s = {}

    def excess_s(share: float) -> float:
        trial = replace(workload, pools=[replace(pool, resources=_scaled(pool.resources, share))])
        errors_s[share] = float(floats(run_scenario(trial, baseline)["wait_s"]).mean() - recorded_s)
        return errors_s[share]

    if not recorded_s > 0 or excess_s(1.0) >= 0:
        return 1.0
    low, high = LEAST_USABLE_SHARE, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if excess_s(middle) > 0 else (low, middle)
    return min(errors_s, key=lambda share: abs(errors_s[share]))
