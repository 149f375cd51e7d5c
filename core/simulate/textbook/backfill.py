"""One scheduling pass: start jobs in order, then let later ones fill the holes."""

import numpy as np

from ...jobs.arrays import compiled_step
from ..workload import Records
from .queue import STARVING, start_at
from .state import Amounts, Pool, Record, fits, free, is_allowed, look_further, meets_outage, need, plus

# Like Slurm's bf_max_job_test, these keep a pass cheap however long the queue grows.
JOBS_TESTED = 2000
JOBS_RESERVED = 100


@compiled_step
def start_in_order(pool: Pool) -> int:
    """Start jobs until one cannot, and return its place; -1 if there is none.

    A job that a cap or a node out of service holds back blocks nobody.
    """
    now = pool.now
    place = now.front + now.held
    while place < min(now.back, now.front + JOBS_TESTED):
        job = pool.jobs[pool.queue[place]]
        if is_allowed(pool, job):
            if not fits(need(pool, job), free(pool)) or meets_outage(pool, job, now.ts):
                return int(place)
            start_at(pool, place, False)
        else:
            now.held += 1
        place += 1
    return -1


@compiled_step
def _reservation(pool: Pool, head: Record) -> tuple[float, Amounts]:
    """When the blocked job is planned to start, and what it leaves free then."""
    now, wanted, room = pool.now, need(pool, head), free(pool)
    at_ts, ended = now.ts, 0
    while ended < now.running:
        if ended == now.planned:
            if now.horizon_ts == np.inf or (now.horizon_ts >= at_ts and fits(wanted, room)):
                break
            look_further(pool)
            continue
        running = pool.jobs[pool.by_plan[now.planned - 1 - ended]]
        if running.planned_end_ts > at_ts and fits(wanted, room):
            break
        at_ts, room, ended = max(at_ts, running.planned_end_ts), plus(room, running, 1.0), ended + 1
    return now.opens_ts if meets_outage(pool, head, at_ts) else at_ts, plus(room, head, -1.0)


@compiled_step
def _span_s(job: Record, by_limit: bool) -> float:
    return float(job.limit_s if by_limit else job.planned_s)


@compiled_step
def backfill_easy(pool: Pool, head: int, from_place: int, shortest_first: bool) -> None:
    """Start the jobs from `from_place` on that do not delay the job at `head` (Lifka, 1995).

    A job that outruns its plan does delay it, so once the guard applies, limits count and not plans.
    """
    now_ts, blocked = pool.now.ts, pool.jobs[pool.queue[head]]
    stop, by_limit = min(pool.now.back, head + JOBS_TESTED), blocked.score == STARVING
    reserved_ts, spare = np.nan, Amounts(np.inf, np.inf, np.inf)
    while True:
        room, chosen, shortest_s = free(pool), -1, np.inf
        for place in range(from_place, stop if room.cpus > 0 else 0):
            job = pool.jobs[np.uint32(pool.queue[np.uint32(place)])]  # unsigned, so no test for a negative index
            delays = (job.cpus > spare.cpus) & (now_ts + _span_s(job, by_limit) > reserved_ts)
            # One test without branches, since nearly every job of a long queue fails it.
            if (job.cpus > room.cpus) | (job.planned_s >= shortest_s) | delays:
                continue
            if not (fits(need(pool, job), room) and is_allowed(pool, job)) or meets_outage(pool, job, now_ts):
                continue
            if np.isnan(reserved_ts):
                reserved_ts, spare = _reservation(pool, blocked)
            if now_ts + _span_s(job, by_limit) <= reserved_ts or fits(need(pool, job), spare):
                chosen, shortest_s = place, job.planned_s
                if not shortest_first:
                    break
        if chosen < 0:
            return
        job = pool.jobs[pool.queue[chosen]]
        if now_ts + _span_s(job, by_limit) > reserved_ts:
            spare = plus(spare, job, -1.0)
        start_at(pool, chosen, True)
        from_place = from_place + 1 if shortest_first else chosen + 1


@compiled_step
def backfill_conservative(pool: Pool, head: int, profile: Records) -> None:
    """Reserve for each job in order, and start those whose reservation is now.

    A row of `profile` has what is free from its `from_ts` on.
    """
    now, room = pool.now, free(pool)
    stop = min(now.back, head + JOBS_RESERVED)
    while stop > head + 1 and pool.jobs[pool.queue[stop - 1]].cpus > room.cpus:
        stop -= 1
    if stop == head + 1:
        return
    _set(profile, 0, now.ts, room)
    rows = 1
    for at in range(now.planned - 1, -1, -1):
        running = pool.jobs[pool.by_plan[at]]
        ends_ts, room = max(running.planned_end_ts, now.ts + 1), plus(room, running, 1.0)
        if ends_ts > profile[rows - 1].from_ts:
            rows += 1
        _set(profile, rows - 1, ends_ts, room)
    if np.isfinite(now.opens_ts):
        rows = _split(profile, rows, now.opens_ts)
    for place in range(head, stop):
        job = pool.jobs[pool.queue[place]]
        if is_allowed(pool, job):
            first = _earliest(pool, job, profile, rows)
            rows = _reserve(job, profile, rows, first)
            if first == 0:
                start_at(pool, place, True)


@compiled_step
def _set(profile: Records, row: int, from_ts: float, room: Amounts) -> None:
    profile[row].from_ts = from_ts
    profile[row].cpus, profile[row].gpus, profile[row].mem_mb = room


@compiled_step
def _earliest(pool: Pool, job: Record, profile: Records, rows: int) -> int:
    wanted, first = need(pool, job), 0
    for row in range(rows - 1):
        from_ts = profile[first].from_ts
        if meets_outage(pool, job, from_ts) or not fits(wanted, profile[row]):
            first = row + 1
        elif profile[row + 1].from_ts >= from_ts + job.planned_s:
            break
    return first


@compiled_step
def _split(profile: Records, rows: int, at_ts: float) -> int:
    """Make sure that a row begins at this time, and return the number of rows."""
    row = rows
    while profile[row - 1].from_ts > at_ts:
        row -= 1
    if profile[row - 1].from_ts == at_ts:
        return rows
    for moved in range(rows, row - 1, -1):
        profile[moved] = profile[moved - 1]
    profile[row].from_ts = at_ts
    return rows + 1


@compiled_step
def _reserve(job: Record, profile: Records, rows: int, first: int) -> int:
    until_ts = profile[first].from_ts + job.planned_s
    rows = _split(profile, rows, until_ts)
    for row in range(first, rows):
        if profile[row].from_ts >= until_ts:
            break
        _set(profile, row, profile[row].from_ts, plus(profile[row], job, -1.0))
    return rows
