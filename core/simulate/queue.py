"""The waiting jobs, kept sorted by score."""

import numpy as np

from ..jobs.arrays import compiled_step
from .rescoring import current_score
from .state import Pool, move_up, start

STARVING = -1e300


@compiled_step
def _ahead(pool: Pool, one: int, other: int) -> bool:
    a, b = pool.jobs[one].score, pool.jobs[other].score
    return bool(a < b or (a == b and one < other))


@compiled_step
def _place_of(pool: Pool, index: int, stop: int) -> int:
    """Where a job belongs among the places before `stop`."""
    low, high = pool.now[0].front, stop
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
    place = _place_of(pool, index, pool.now[0].back)
    move_up(pool.queue, index, place, pool.now[0].back)
    pool.now[0].back += 1
    pool.now[0].held = min(pool.now[0].held, place - pool.now[0].front)
    return place


@compiled_step
def start_at(pool: Pool, place: int, backfilled: bool) -> None:
    """Start a waiting job. The jobs behind it keep their places."""
    index = pool.queue[place]
    move_up(pool.queue, index, pool.now[0].front, place)
    pool.now[0].front += 1
    pool.jobs[index].backfilled = backfilled
    start(pool, index)


@compiled_step
def promote(pool: Pool, index: int) -> bool:
    """Put a job that has waited too long ahead of all that have not. False if it has started."""
    if not np.isnan(pool.jobs[index].start_ts):
        return False
    place = _place_of(pool, index, pool.now[0].back)
    pool.jobs[index].score, pool.now[0].held = STARVING, 0
    move_up(pool.queue, index, _place_of(pool, index, place), place)
    return True


@compiled_step
def rescore(pool: Pool, kind: int) -> None:
    """Score all waiting jobs anew and sort them, with a Shell sort: they are nearly in order."""
    waiting = pool.queue[pool.now[0].front : pool.now[0].back]
    pool.now[0].held = 0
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
