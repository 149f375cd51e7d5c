"""The waiting jobs, kept sorted by score."""

import numpy as np

from ...jobs.arrays import compiled_step
from ...jobs.clock import DAY_S, HOUR_S, WEEK_S
from .orders import Scoring
from .state import Pool, Record, move_up, start

STARVING = -1e300  # the score of a job that has waited too long

_FULL_AGE_S = WEEK_S


@compiled_step
def _policy_score(pool: Pool, job: Record, waited_s: float) -> float:
    now, weight, usable = pool.now, pool.weights, max(pool.capacity[pool.now.step].cpus, 1.0)
    time, size = np.log(job.planned_s), np.log(max(job.cpus, 1.0))
    score = weight.time * time + weight.size * size
    score -= weight.log_wait * np.log1p(waited_s / HOUR_S) + weight.wait * waited_s / DAY_S
    score -= weight.fits_now * 2.0 * (job.cpus <= usable - now.cpus)
    score += weight.user_share * 4.0 * pool.users[job.user].cpus / usable
    score += weight.size_when_full * size * now.cpus / usable
    return float(score + weight.time_when_queued * time * np.log1p(now.back - now.front) / 4.0)


@compiled_step
def current_score(pool: Pool, job: Record, kind: Scoring) -> float:
    """The score under an order that changes as jobs wait."""
    now = pool.now
    waited_s = now.ts - job.ready_ts
    if kind == Scoring.POLICY:
        return _policy_score(pool, job, waited_s)
    if kind == Scoring.TIMES_WAIT:
        return float(job.own_score * waited_s)
    # Slurm's classic factor with equal shares, plus age, at equal weights.
    used_share = pool.users[job.user].usage / max(now.usage, 1.0)
    return float(-(2.0 ** (-used_share * len(pool.users)) + min(waited_s / _FULL_AGE_S, 1.0)))


@compiled_step
def _ahead(pool: Pool, one: int, other: int) -> bool:
    a, b = pool.jobs[one].score, pool.jobs[other].score
    return bool(a < b or (a == b and one < other))


@compiled_step
def _place_of(pool: Pool, index: int, stop: int) -> int:
    """Where a job belongs among the places before `stop`."""
    low, high = pool.now.front, stop
    if low < high and _ahead(pool, pool.queue[high - 1], index):
        return int(high)
    while low < high:
        middle = (low + high) // 2
        if _ahead(pool, pool.queue[middle], index):
            low = middle + 1
        else:
            high = middle
    return int(low)


@compiled_step
def enqueue(pool: Pool, index: int) -> int:
    """Add a job, and return its place."""
    place = _place_of(pool, index, pool.now.back)
    move_up(pool.queue, index, place, pool.now.back)
    pool.now.back += 1
    pool.now.held = min(pool.now.held, place - pool.now.front)
    return place


@compiled_step
def start_at(pool: Pool, place: int, backfilled: bool) -> None:
    """Start a waiting job. The jobs behind it keep their places."""
    index = pool.queue[place]
    move_up(pool.queue, index, pool.now.front, place)
    pool.now.front += 1
    pool.jobs[index].backfilled = backfilled
    start(pool, index)


@compiled_step
def promote(pool: Pool, index: int) -> bool:
    """Put a job that has waited too long ahead of all that have not. False if it has started."""
    if not np.isnan(pool.jobs[index].start_ts):
        return False
    place = _place_of(pool, index, pool.now.back)
    pool.jobs[index].score, pool.now.held = STARVING, 0
    move_up(pool.queue, index, _place_of(pool, index, place), place)
    return True


@compiled_step
def rescore(pool: Pool, kind: Scoring) -> None:
    """Score all waiting jobs anew and sort them, with a Shell sort: they are nearly in order."""
    waiting = pool.queue[pool.now.front : pool.now.back]
    pool.now.held = 0
    for index in waiting:
        if pool.jobs[index].score > STARVING:
            pool.jobs[index].score = current_score(pool, pool.jobs[index], kind)
    gap = 1
    while gap < len(waiting) // 9:
        gap = 3 * gap + 1
    while gap:
        for place in range(gap, len(waiting)):
            index, at = waiting[place], place
            while at >= gap and _ahead(pool, index, waiting[at - gap]):
                waiting[at] = waiting[at - gap]
                at -= gap
            waiting[at] = index
        gap //= 3
