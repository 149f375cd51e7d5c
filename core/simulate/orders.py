"""Queue orders. The lowest score goes first, and the earlier job among equals.

F1 to F4 are from Carastan-Santos and de Camargo (SC17); WFP3 and UNICEF from Tang et al. (2009).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..jobs.arrays import Floats, compiled_step
from ..jobs.clock import DAY_S, HOUR_S, WEEK_S
from .state import Pool, Record

FIXED, WFP3, UNICEF, FAIR_SHARE, POLICY = range(5)
# The policy's weights, in the order of `_policy_score`. It starts as smallest area first.
SMALLEST_AREA_WEIGHTS = (1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

_FULL_AGE_S = WEEK_S


class Order(NamedTuple):
    """`score` takes the planned runtime, the CPUs, the seconds since the workload began, and the weights."""

    label: str
    score: Callable[..., Floats] = lambda r, n, s, *_: s
    kind: int = FIXED
    weights: int = 0  # how many it has, if it is learned


ORDERS = {
    "fcfs": Order("First come, first served"),
    "spt": Order("Shortest first", lambda r, n, s: r),
    "sqf": Order("Smallest first", lambda r, n, s: n),
    "saf": Order("Smallest area first", lambda r, n, s: r * n),
    "fairshare": Order("Fair share with age", kind=FAIR_SHARE),
    "wfp3": Order("WFP3", kind=WFP3),
    "unicef": Order("UNICEF", kind=UNICEF),
    "f1": Order("F1", lambda r, n, s: np.log10(r) * n + 870 * np.log10(s)),
    "f2": Order("F2", lambda r, n, s: np.sqrt(r) * n + 25_600 * np.log10(s)),
    "f3": Order("F3", lambda r, n, s: r * n + 6_860_000 * np.log10(s)),
    "f4": Order("F4", lambda r, n, s: r * np.sqrt(n) + 530_000 * np.log10(s)),
    "formula": Order("Learned formula", lambda r, n, s, a, b, c: r**a * n**b + c * s, weights=3),
    "policy": Order("Learned policy", kind=POLICY, weights=len(SMALLEST_AREA_WEIGHTS)),
}
ORDER_ALIASES = {"spf": "spt", "sjf": "spt", "fair-share": "fairshare"}


@compiled_step
def _policy_score(pool: Pool, job: Record, waited_s: float) -> float:
    now, weights, usable = pool.now[0], pool.weights, max(pool.capacity[pool.now[0].step, 1], 1.0)
    time, size = np.log(job.planned_s), np.log(max(job.cpus, 1.0))
    score = weights[0] * time + weights[1] * size
    score -= weights[2] * np.log1p(waited_s / HOUR_S) + weights[3] * waited_s / DAY_S
    score -= weights[4] * 2.0 * (job.cpus <= usable - now.cpus)
    score += weights[5] * 4.0 * pool.users[job.user].cpus / usable
    score += weights[6] * size * now.cpus / usable
    return float(score + weights[7] * time * np.log1p(now.back - now.front) / 4.0)


@compiled_step
def current_score(pool: Pool, job: Record, kind: int) -> float:
    """The score under an order that changes as jobs wait."""
    now = pool.now[0]
    waited_s = now.ts - job.ready_ts
    if kind == POLICY:
        return _policy_score(pool, job, waited_s)
    if kind == WFP3:
        return float(-((waited_s / job.planned_s) ** 3) * job.cpus)
    if kind == UNICEF:
        return float(-waited_s / (np.log2(max(job.cpus, 2.0)) * job.planned_s))
    # Slurm's classic factor with equal shares, plus age, at equal weights.
    used_share = pool.users[job.user].usage / max(now.usage, 1.0)
    return float(-(2.0 ** (-used_share * len(pool.users)) + min(waited_s / _FULL_AGE_S, 1.0)))
