"""The replay of one pool of nodes: events in order of time, with a scheduling pass after each.

Simultaneous events are taken as in the published schedules: all ends that the scheduler
foresaw at once, and then the others one at a time, arrivals first.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...jobs.arrays import Floats, compiled, compiled_step
from ..workload import Resources
from .backfill import (
    BACKFILLS,
    CONSERVATIVE,
    JOBS_RESERVED,
    NONE,
    SHORTEST_FIRST,
    backfill_conservative,
    backfill_easy,
    start_in_order,
)
from .orders import FIXED, ORDERS
from .queue import current_score, enqueue, promote, rescore
from .state import JOB, NOW, PARTITION, USER, Pool, end_of, extend_outrun_plans, finish_foreseen, finish_next, start

# A queue is scored anew once in every `length / this` events, so at each while it is short.
_RESCORED_ALWAYS_UP_TO = 64


@dataclass(frozen=True)
class Policy:
    """How the scheduler chooses. A job that has waited `guard_s` goes ahead of all others."""

    order: str = "fcfs"
    backfill: str = "easy"
    guard_s: float = np.inf
    weights: tuple[float, ...] = ()


def make_jobs(ready_ts: Floats, run_s: Floats, limit_s: Floats, cpus: Floats) -> NDArray[np.void]:
    """Jobs that are planned with their limits. Other fields of `JOB` can be set afterwards."""
    jobs = np.zeros(len(ready_ts), JOB)
    jobs["ready_ts"], jobs["run_s"], jobs["cpus"] = ready_ts, run_s, cpus
    jobs["planned_s"] = jobs["planned_running_s"] = jobs["limit_s"] = np.maximum(limit_s, 1)
    return jobs


def replay(jobs: NDArray[np.void], resources: Resources, policy: Policy, scores: Floats | None = None) -> None:
    """Fill in `start_ts` and `backfilled`. The jobs must be in order of `ready_ts`.

    A job that is larger than the machine is, from its arrival on, gets no start. `scores` replace the order's.
    """
    if not len(jobs):
        return
    order, origin_ts = ORDERS[policy.order], jobs["ready_ts"][0]
    since_s = np.maximum(jobs["ready_ts"] - origin_ts, 1)
    if scores is None:
        scores = order.score(jobs["planned_s"], jobs["cpus"], since_s, *policy.weights)
    jobs["score"] = jobs["own_score"] = scores
    jobs["start_ts"], jobs["backfilled"] = np.nan, False
    now = np.zeros(1, NOW)
    now["origin_ts"] = origin_ts
    queue, by_plan, by_end = (np.empty(len(jobs) + 1, np.int32) for _ in range(3))
    capacity = np.vstack([resources.steps(), [np.inf, 0, 0, 0, 0]])
    outages = np.array([*resources.outages, (np.inf, np.inf)], float)
    backfill = list(BACKFILLS).index(policy.backfill)
    profile = np.empty((len(jobs) + JOBS_RESERVED + 2 if backfill == CONSERVATIVE else 0, 4))
    pool = Pool(
        jobs, *_holders(jobs, resources), now, capacity, queue, by_plan, by_end, np.array(policy.weights, float)
    )
    _run(pool, outages, order.kind, backfill, float(policy.guard_s), profile)


def _holders(jobs: NDArray[np.void], resources: Resources) -> tuple[NDArray[np.void], NDArray[np.void]]:
    """The users and the partitions, with their caps."""
    caps, partition_cpus = resources.user_caps, resources.partition_cpus
    users = np.zeros(max(jobs["user"].max() + 1, len(caps)), USER)
    users["cap_cpus"] = users["cap_jobs"] = np.inf
    users["cap_cpus"][: len(caps)], users["cap_jobs"][: len(caps)] = caps.T
    partitions = np.zeros(max(jobs["partition"].max() + 1, len(partition_cpus)), PARTITION)
    partitions["cap_cpus"] = np.inf
    partitions["cap_cpus"][: len(partition_cpus)] = partition_cpus
    return users, partitions


@compiled
def _run(pool: Pool, outages: Floats, kind: int, backfill: int, guard_s: float, profile: Floats) -> None:
    now, jobs = pool.now[0], pool.jobs
    arrived = guarded = outage = stale_events = 0
    head = -1
    while arrived < len(jobs) or now.front < now.back:
        arrival_ts = jobs[arrived].ready_ts if arrived < len(jobs) else np.inf
        finish_ts = end_of(pool, pool.by_end[now.running - 1]) if now.running else np.inf
        resize_ts = pool.capacity[now.step + 1, 0]
        now.ts = min(arrival_ts, finish_ts, resize_ts, outages[outage, 1])
        if now.ts == np.inf:
            return
        newcomer, changed = -1, finish_foreseen(pool)
        if now.ts == resize_ts:
            now.step, now.held = now.step + 1, 0
        elif now.ts == outages[outage, 1]:
            outage += 1
        elif now.ts == arrival_ts:
            newcomer = _arrive(pool, arrived, kind)
            arrived += 1
        elif not changed:
            finish_next(pool)
        now.closes_ts, now.opens_ts = outages[outage, 0], outages[outage, 1]
        if now.front == now.back:
            continue

        changed |= extend_outrun_plans(pool)
        while guarded < arrived and now.ts - jobs[guarded].ready_ts >= guard_s:
            changed |= promote(pool, guarded)
            guarded += 1
        stale_events += 1
        if kind != FIXED and stale_events * _RESCORED_ALWAYS_UP_TO >= now.back - now.front:
            rescore(pool, kind)
            stale_events, changed = 0, True
        head = _schedule(pool, backfill, profile, -1 if changed or newcomer <= head else newcomer, head)


@compiled_step
def _arrive(pool: Pool, index: int, kind: int) -> int:
    job = pool.jobs[index]
    if job.pinned:
        start(pool, index)
        return -1
    if kind != FIXED:
        job.score = current_score(pool, job, kind)
    return enqueue(pool, index)


@compiled_step
def _schedule(pool: Pool, backfill: int, profile: Floats, only_place: int, last_head: int) -> int:
    """One pass. If all that happened is an arrival behind the head, only that job can start."""
    running = pool.now[0].running
    head = start_in_order(pool)
    if head < 0 or backfill == NONE:
        return head
    unchanged = head == last_head and running == pool.now[0].running and only_place > head
    running = pool.now[0].running
    if backfill == CONSERVATIVE:
        backfill_conservative(pool, head, profile)
    else:
        backfill_easy(pool, head, only_place if unchanged else head + 1, backfill == SHORTEST_FIRST)
    return head + int(pool.now[0].running - running)
