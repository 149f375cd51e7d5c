"""What the engine keeps while it replays one pool of nodes, and how jobs start and finish."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...jobs.arrays import Floats, Ints, compiled_step
from ...jobs.clock import MINUTE_S, WEEK_S

Record = Any  # one element of a structured array
Amounts = tuple[float, float, float]  # CPUs, GPUs and memory

JOB = np.dtype(
    [
        ("cpus", "f8"),
        ("gpus", "f8"),
        ("mem_mb", "f8"),
        ("planned_s", "f8"),  # what the scheduler assumes while the job waits
        ("ready_ts", "f8"),
        ("run_s", "f8"),
        ("planned_running_s", "f8"),  # what it assumes once the job has started
        ("limit_s", "f8"),  # how far that assumption can be extended
        ("own_score", "f8"),  # as its order gives it
        ("score", "f8"),  # as it stands now; the lowest goes first
        ("user", "i4"),
        ("partition", "i4"),
        ("pinned", "?"),  # already running when the replay begins
        ("backfilled", "?"),
        ("start_ts", "f8"),
        ("planned_end_ts", "f8"),
    ],
    align=True,
)
USER = np.dtype([(name, "f8") for name in ("cpus", "jobs", "cap_cpus", "cap_jobs", "usage")])
PARTITION = np.dtype([("cpus", "f8"), ("cap_cpus", "f8")])
NOW = np.dtype(
    [(name, "f8") for name in ("ts", "origin_ts", "cpus", "gpus", "mem_mb", "usage")]
    + [(name, "f8") for name in ("closes_ts", "opens_ts")]  # the next planned outage
    + [(name, "i8") for name in ("front", "back", "running", "step")]
    + [("held", "i8")]  # how many jobs at the queue's front are known not to be allowed
)

FAIR_SHARE_HALF_LIFE_S = WEEK_S
_LEAST_EXTENSION_S = 15 * MINUTE_S
_OUTAGE_NOTICE_S = 2 * WEEK_S


class Pool(NamedTuple):
    """`now[0]` has the time and what is in use."""

    jobs: NDArray[np.void]
    users: NDArray[np.void]
    partitions: NDArray[np.void]
    now: NDArray[np.void]
    capacity: Floats  # see `Resources.steps`
    queue: Ints  # from `front` to `back`, by score
    by_plan: Ints  # the running jobs by planned end, latest first
    by_end: Ints  # the running jobs by real end, latest first
    weights: Floats  # of a learned order


@compiled_step
def free(pool: Pool) -> Amounts:
    now = pool.now[0]
    usable = pool.capacity[now.step]
    return usable[1] - now.cpus, usable[2] - now.gpus, usable[3] - now.mem_mb


@compiled_step
def need(pool: Pool, job: Record) -> Amounts:
    """A job that is larger than the usable machine gets to run when it has that to itself."""
    usable = pool.capacity[pool.now[0].step]
    return min(job.cpus, usable[1]), min(job.gpus, usable[2]), min(job.mem_mb, usable[3])


@compiled_step
def fits(wanted: Amounts, room: Amounts) -> bool:
    # Less than nothing is free when capacity has fallen below what is running.
    return wanted[0] <= room[0] and wanted[1] <= max(room[1], 0) and wanted[2] <= max(room[2], 0)


@compiled_step
def plus(room: Amounts, job: Record, sign: float) -> Amounts:
    return room[0] + sign * job.cpus, room[1] + sign * job.gpus, room[2] + sign * job.mem_mb


@compiled_step
def is_allowed(pool: Pool, job: Record) -> bool:
    """Whether the caps and the nodes in service let a job compete. No cap holds back a first job."""
    user, partition = pool.users[job.user], pool.partitions[job.partition]
    if user.jobs and (user.cpus + job.cpus > user.cap_cpus or user.jobs >= user.cap_jobs):
        return False
    if partition.cpus and partition.cpus + job.cpus > partition.cap_cpus:
        return False
    return bool(job.cpus <= pool.capacity[pool.now[0].step, 4])


@compiled_step
def meets_outage(pool: Pool, job: Record, start_ts: float) -> bool:
    """By the limit, not the plan: an outage would kill a job that outran its plan."""
    now = pool.now[0]
    return bool(start_ts < now.opens_ts and start_ts + min(job.limit_s, _OUTAGE_NOTICE_S) > now.closes_ts)


@compiled_step
def _hold(pool: Pool, job: Record, sign: float) -> None:
    now = pool.now[0]
    now.cpus, now.gpus, now.mem_mb = plus((now.cpus, now.gpus, now.mem_mb), job, sign)
    pool.users[job.user].cpus += sign * job.cpus
    pool.users[job.user].jobs += sign
    pool.partitions[job.partition].cpus += sign * job.cpus


@compiled_step
def end_of(pool: Pool, index: int) -> float:
    return float(pool.jobs[index].start_ts + pool.jobs[index].run_s)


@compiled_step
def _ends_as_planned(job: Record) -> bool:
    return bool(job.run_s >= job.planned_running_s)


@compiled_step
def _ends_first(pool: Pool, one: int, other: int) -> bool:
    if end_of(pool, one) != end_of(pool, other):
        return end_of(pool, one) < end_of(pool, other)
    return _ends_as_planned(pool.jobs[one]) >= _ends_as_planned(pool.jobs[other])


@compiled_step
def start(pool: Pool, index: int) -> None:
    now, job = pool.now[0], pool.jobs[index]
    job.start_ts = now.ts
    job.planned_end_ts = now.ts + job.planned_running_s
    _hold(pool, job, 1.0)
    low, high = 0, now.running
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if _ends_first(pool, pool.by_end[middle], index) else (middle + 1, high)
    move_up(pool.by_end, index, low, now.running)
    _plan(pool, index, now.running)
    now.running += 1


@compiled_step
def finish_next(pool: Pool) -> None:
    now = pool.now[0]
    now.running -= 1
    index = pool.by_end[now.running]
    job = pool.jobs[index]
    _hold(pool, job, -1.0)
    user = pool.users[job.user]
    if min(user.cap_cpus, user.cap_jobs, pool.partitions[job.partition].cap_cpus) < np.inf:
        now.held = 0
    # Weighing new use up is the same as letting old use decay.
    usage = job.cpus * job.run_s * 2.0 ** min((now.ts - now.origin_ts) / FAIR_SHARE_HALF_LIFE_S, 900)
    user.usage += usage
    now.usage += usage
    at = _planned_from(pool, job.planned_end_ts, now.running + 1) - 1
    while pool.by_plan[at] != index:
        at -= 1
    later = pool.by_plan[at : now.running + 1]
    for place in range(len(later) - 1):
        later[place] = later[place + 1]


@compiled_step
def finish_foreseen(pool: Pool) -> bool:
    """Finish the jobs that end now as the scheduler expected. True if there were any."""
    now = pool.now[0]
    running = now.running
    while now.running and end_of(pool, pool.by_end[now.running - 1]) <= now.ts:
        if not _ends_as_planned(pool.jobs[pool.by_end[now.running - 1]]):
            break
        finish_next(pool)
    return bool(now.running < running)


@compiled_step
def extend_outrun_plans(pool: Pool) -> bool:
    """Double the plan of each job that has outrun it, up to its limit. True if any had."""
    now, extended = pool.now[0], False
    at = now.running - 1
    while at >= 0 and pool.jobs[pool.by_plan[at]].planned_end_ts <= now.ts:
        job = pool.jobs[pool.by_plan[at]]
        planned_s = job.planned_end_ts - job.start_ts
        if planned_s < job.limit_s - 1e-3 and end_of(pool, pool.by_plan[at]) > job.planned_end_ts:
            planned_s = min(planned_s + max(planned_s, _LEAST_EXTENSION_S), job.limit_s)
            job.planned_end_ts, extended = job.start_ts + planned_s, True
            _plan(pool, pool.by_plan[at], at)
        else:
            at -= 1
    return extended


@compiled_step
def _plan(pool: Pool, index: int, at: int) -> None:
    """Move a job from position `at` of `by_plan` up to where it belongs."""
    move_up(pool.by_plan, index, _planned_from(pool, pool.jobs[index].planned_end_ts, at), at)


@compiled_step
def _planned_from(pool: Pool, end_ts: float, stop: int) -> int:
    """How many of the first `stop` jobs of `by_plan` are planned to end then or later."""
    low, high = 0, stop
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if pool.jobs[pool.by_plan[middle]].planned_end_ts < end_ts else (middle + 1, high)
    return low


@compiled_step
def move_up(order: Ints, index: int, to_place: int, from_place: int) -> None:
    """Put a job at an earlier place. Those in between move back by one."""
    # Counting down from a slice's end lets the compiler move whole blocks.
    part = order[to_place : from_place + 1]
    for at in range(len(part) - 1, 0, -1):
        part[at] = part[at - 1]
    part[0] = index
