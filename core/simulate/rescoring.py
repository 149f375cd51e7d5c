"""The scores that change while a job waits."""

import numpy as np

from ..jobs.arrays import compiled_step
from ..jobs.clock import DAY_S, HOUR_S, WEEK_S
from .orders import POLICY, TIMES_WAIT
from .state import Pool, Record

_FULL_AGE_S = WEEK_S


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
    if kind == TIMES_WAIT:
        return float(job.own_score * waited_s)
    # Slurm's classic factor with equal shares, plus age, at equal weights.
    used_share = pool.users[job.user].usage / max(now.usage, 1.0)
    return float(-(2.0 ** (-used_share * len(pool.users)) + min(waited_s / _FULL_AGE_S, 1.0)))
