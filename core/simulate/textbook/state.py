"""What the engine keeps while it replays one pool of nodes, and how jobs start and finish."""

from typing import Any, NamedTuple

import numpy as np

from ...jobs.arrays import Ints, compiled_step
from ...jobs.clock import MINUTE_S, WEEK_S
from ..workload import Records, doubles
from .orders import PolicyWeights

Record = Any  # one element of a structured array

JOB = np.dtype(
    [
        *doubles("cpus", "gpus", "mem_mb"),
        ("planned_s", "f8"),  # what the scheduler assumes while the job waits
        *doubles("ready_ts", "run_s"),
        ("planned_running_s", "f8"),  # what it assumes once the job has started
        ("limit_s", "f8"),  # how far that assumption can be extended
        ("own_score", "f8"),  # as its order gives it
        ("score", "f8"),  # as it stands now; the lowest goes first
        ("user", "i4"),
        ("partition", "i4"),
        ("pinned", "?"),  # already running when the replay begins
        ("backfilled", "?"),
        ("plan_number", "i4"),  # orders the jobs that are planned to end together
        *doubles("start_ts", "planned_end_ts"),
    ],
    align=True,
)
USER = np.dtype(doubles("cpus", "jobs", "cap_cpus", "cap_jobs", "usage"))
PARTITION = np.dtype(doubles("cpus", "cap_cpus"))
ENDING = np.dtype([("ts", "f8"), ("turn", "i4"), ("job", "i4")])  # `turn` orders the jobs that end together
NOW = np.dtype(
    [
        *doubles("ts", "origin_ts"),
        *doubles("cpus", "gpus", "mem_mb", "usage"),  # what is in use, and what all users have used
        *doubles("closes_ts", "opens_ts"),  # the next planned outage
        *doubles("horizon_ts", "lookahead_s"),  # see `look_further`
        *((name, "i8") for name in ("front", "back", "running", "planned", "plans_made", "step")),
        ("held", "i8"),  # how many jobs at the queue's front are known not to be allowed
        ("counts_usage", "?"),
    ],
    align=True,
)

FAIR_SHARE_HALF_LIFE_S = WEEK_S
_LEAST_EXTENSION_S = 15 * MINUTE_S
_OUTAGE_NOTICE_S = 2 * WEEK_S


class Amounts(NamedTuple):
    cpus: float
    gpus: float
    mem_mb: float


class Pool(NamedTuple):
    jobs: Records
    users: Records
    partitions: Records
    now: Record
    capacity: Records  # see `Resources.steps`; the one at `now.step` holds
    queue: Ints  # the waiting jobs, from `now.front` to `now.back`, by score
    by_plan: Ints  # the `now.planned` running jobs that are planned to end by the horizon, latest first
    by_end: Records  # a binary heap with the `ENDING` of each running job, earliest first
    weights: PolicyWeights


@compiled_step
def free(pool: Pool) -> Amounts:
    now, usable = pool.now, pool.capacity[pool.now.step]
    return Amounts(usable.cpus - now.cpus, usable.gpus - now.gpus, usable.mem_mb - now.mem_mb)


@compiled_step
def need(pool: Pool, job: Record) -> Amounts:
    """What must be free for a job to start. One that is larger than the usable machine needs all of that."""
    usable = pool.capacity[pool.now.step]
    return Amounts(min(job.cpus, usable.cpus), min(job.gpus, usable.gpus), min(job.mem_mb, usable.mem_mb))


@compiled_step
def fits(wanted: Amounts, room: Amounts) -> bool:
    # Less than nothing is free when capacity has fallen below what is running.
    return wanted.cpus <= room.cpus and wanted.gpus <= max(room.gpus, 0) and wanted.mem_mb <= max(room.mem_mb, 0)


@compiled_step
def plus(room: Amounts, job: Record, sign: float) -> Amounts:
    return Amounts(room.cpus + sign * job.cpus, room.gpus + sign * job.gpus, room.mem_mb + sign * job.mem_mb)


@compiled_step
def is_allowed(pool: Pool, job: Record) -> bool:
    """Whether the caps and the nodes in service let a job compete. No cap holds back a first job."""
    user, partition = pool.users[job.user], pool.partitions[job.partition]
    if (user.cpus + job.cpus > user.cap_cpus or user.jobs >= user.cap_jobs) and user.jobs:
        return False
    if partition.cpus + job.cpus > partition.cap_cpus and partition.cpus:
        return False
    return bool(job.cpus <= pool.capacity[pool.now.step].in_service_cpus)


@compiled_step
def meets_outage(pool: Pool, job: Record, start_ts: float) -> bool:
    """Whether a job could run into the next outage. Its limit counts, since it may outrun its plan."""
    return bool(start_ts < pool.now.opens_ts and start_ts + min(job.limit_s, _OUTAGE_NOTICE_S) > pool.now.closes_ts)


@compiled_step
def _hold(pool: Pool, job: Record, sign: float) -> None:
    pool.now.cpus, pool.now.gpus, pool.now.mem_mb = plus(pool.now, job, sign)
    pool.users[job.user].cpus += sign * job.cpus
    pool.users[job.user].jobs += sign
    pool.partitions[job.partition].cpus += sign * job.cpus


@compiled_step
def end_of(pool: Pool, index: int) -> float:
    return float(pool.jobs[index].start_ts + pool.jobs[index].run_s)


@compiled_step
def start(pool: Pool, index: int) -> None:
    now, job = pool.now, pool.jobs[index]
    job.start_ts = now.ts
    _hold(pool, job, 1.0)
    _plan(pool, index, now.ts + job.planned_running_s)
    # Jobs that end together go in the order of their starts, but the foreseen ones, whose turn is negative, first.
    turn = job.plan_number - 2**31 if job.run_s >= job.planned_running_s else job.plan_number
    _sift_up(pool.by_end, now.running, end_of(pool, index), turn, index)
    now.running += 1


@compiled_step
def finish_next(pool: Pool) -> None:
    now, index = pool.now, pool.by_end[0].job
    job, user = pool.jobs[index], pool.users[pool.jobs[index].user]
    now.running -= 1
    _drop_earliest(pool.by_end, now.running)
    _unplan(pool, job)
    _hold(pool, job, -1.0)
    if min(user.cap_cpus, user.cap_jobs, pool.partitions[job.partition].cap_cpus) < np.inf:
        now.held = 0
    if now.counts_usage:
        # Weighing new use up is the same as letting old use decay.
        usage = job.cpus * job.run_s * 2.0 ** min((now.ts - now.origin_ts) / FAIR_SHARE_HALF_LIFE_S, 900)
        user.usage += usage
        now.usage += usage


@compiled_step
def finish_foreseen(pool: Pool) -> bool:
    """Finish the jobs that end now as the scheduler expected. True if there were any."""
    now, running = pool.now, pool.now.running
    while now.running and pool.by_end[0].ts <= now.ts and pool.by_end[0].turn < 0:
        finish_next(pool)
    return bool(now.running < running)


@compiled_step
def _is_before(ts: float, turn: int, other: Record) -> bool:
    return bool((ts < other.ts) | ((ts == other.ts) & (turn < other.turn)))


@compiled_step
def _sift_up(heap: Records, gap: int, ts: float, turn: int, index: int) -> None:
    """Add an ending to the heap, whose one empty place is the leaf `gap`."""
    while gap > 0 and _is_before(ts, turn, heap[(gap - 1) >> 1]):
        heap[gap] = heap[(gap - 1) >> 1]
        gap = (gap - 1) >> 1
    heap[gap].ts, heap[gap].turn, heap[gap].job = ts, turn, index


@compiled_step
def _drop_earliest(heap: Records, last: int) -> None:
    """Move the gap at the top down to a leaf, and fill it with the `last` ending."""
    gap, child = 0, 1
    while child < last:
        child += _is_before(heap[child + 1].ts, heap[child + 1].turn, heap[child]) & (child + 1 < last)
        heap[gap] = heap[child]
        gap, child = child, 2 * child + 1
    _sift_up(heap, gap, heap[last].ts, heap[last].turn, heap[last].job)


@compiled_step
def extend_outrun_plans(pool: Pool) -> bool:
    """Double the plan of each job that has outrun it, up to its limit. True if any had."""
    extended, at = False, pool.now.planned - 1
    while at >= 0 and pool.jobs[pool.by_plan[at]].planned_end_ts <= pool.now.ts:
        index = pool.by_plan[at]
        job = pool.jobs[index]
        planned_s = job.planned_end_ts - job.start_ts
        if planned_s < job.limit_s - 1e-3 and end_of(pool, index) > job.planned_end_ts:
            _unplan(pool, job)
            _plan(pool, index, job.start_ts + min(planned_s + max(planned_s, _LEAST_EXTENSION_S), job.limit_s))
            extended = True
        else:
            at -= 1
    return extended


@compiled_step
def look_further(pool: Pool) -> None:
    """Move the horizon on, and add the jobs that it passes to `by_plan`.

    Most jobs end long before their plan comes near, so with a near horizon they never have to be sorted.
    """
    now, old_ts = pool.now, pool.now.horizon_ts
    now.horizon_ts = now.ts + max(2 * (old_ts - now.ts), now.lookahead_s)
    for at in range(now.running):
        job = pool.jobs[pool.by_end[at].job]
        if (old_ts < job.planned_end_ts) & (job.planned_end_ts <= now.horizon_ts):
            _list_plan(pool, pool.by_end[at].job)


@compiled_step
def _plan(pool: Pool, index: int, end_ts: float) -> None:
    pool.now.plans_made += 1
    pool.jobs[index].planned_end_ts, pool.jobs[index].plan_number = end_ts, pool.now.plans_made
    if end_ts <= pool.now.horizon_ts:
        _list_plan(pool, index)


@compiled_step
def _list_plan(pool: Pool, index: int) -> None:
    move_up(pool.by_plan, index, _place_in_plan(pool, pool.jobs[index]), pool.now.planned)
    pool.now.planned += 1


@compiled_step
def _unplan(pool: Pool, job: Record) -> None:
    if job.planned_end_ts <= pool.now.horizon_ts:
        sooner = pool.by_plan[_place_in_plan(pool, job) : pool.now.planned]
        for at in range(len(sooner) - 1):
            sooner[at] = sooner[at + 1]
        pool.now.planned -= 1


@compiled_step
def _place_in_plan(pool: Pool, job: Record) -> int:
    low, high = 0, pool.now.planned
    while low < high:
        middle = (low + high) >> 1
        other = pool.jobs[pool.by_plan[middle]]
        is_tied = other.planned_end_ts == job.planned_end_ts
        is_later = (other.planned_end_ts > job.planned_end_ts) | (is_tied & (other.plan_number < job.plan_number))
        low, high = (middle + 1, high) if is_later else (low, middle)
    return low


@compiled_step
def move_up(order: Ints, index: int, to_place: int, from_place: int) -> None:
    """Put a job at an earlier place. Those in between move back by one."""
    # Counting down from a slice's end lets the compiler move whole blocks.
    part = order[to_place : from_place + 1]
    for at in range(len(part) - 1, 0, -1):
        part[at] = part[at - 1]
    part[0] = index
