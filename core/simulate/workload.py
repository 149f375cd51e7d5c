"""The recorded attempts, as a replay needs them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import codes_of, floats
from ..jobs.clock import DAY_S
from ..jobs.periods import Period
from .engine import Resources

WORKLOAD_COLUMNS = (
    *("cluster", "job_id", "user", "name", "account", "group", "partition", "domain", "outcome"),
    *("is_last", "started", "submit_ts", "eligible_ts", "start_ts", "used_s", "limit_s"),
    *("cpus", "gpus", "nodes", "req_mem_mb", "peak_mem_mb"),
)
NO_LIMIT_S = 365.0 * DAY_S


@dataclass(frozen=True)
class NodePool:
    """Nodes that the jobs of some partitions compete for. No partitions means all."""

    cluster: str
    partitions: tuple[str, ...]
    resources: Resources
    capacity_source: str

    @property
    def label(self) -> str:
        return ", ".join(self.partitions) or self.cluster


@dataclass(frozen=True)
class Workload:
    """`jobs` is indexed by attempt id, and is in the order in which they reach the queue.

    Besides WORKLOAD_COLUMNS it has:
    pool       its position in `pools`
    ready_ts   when it became eligible, which its wait is counted from
    pinned     it was running when the window opened, so it only takes up room
    run_s      how long it runs in the replay: for a pinned job, what was left
    """

    jobs: pd.DataFrame
    pools: list[NodePool]
    opens_ts: float
    left_out: dict[str, list[str]]  # for each reason, the job ids


def workload_of(jobs: pd.DataFrame, pools: list[NodePool], window: Period) -> Workload:
    """Replay what was allocated, for the attempts that held nodes in or after the window."""
    start_ts, used_s = floats(jobs["start_ts"]), floats(jobs["used_s"])
    ready_ts = np.fmin(np.fmax(floats(jobs["submit_ts"]), floats(jobs["eligible_ts"])), start_ts)
    pool = np.full(len(jobs), -1)
    for number, own in enumerate(pools):
        in_partitions = jobs["partition"].isin(own.partitions) if own.partitions else True
        pool[(jobs["cluster"] == own.cluster) & in_partitions] = number
    largest = np.array([*(own.resources.capacity[:, 1].max() for own in pools), np.inf])
    faults = {
        "never started": ~jobs["started"].to_numpy(),
        "no submit time or runtime is recorded": jobs["submit_ts"].isna().to_numpy() | np.isnan(used_s),
        "no size is recorded": jobs["cpus"].isna().to_numpy(),
        "their partition is in no node list": pool < 0,
        "larger than the machine": floats(jobs["cpus"]) > largest[pool],
    }
    wanted = ~(start_ts + used_s < window.start_ts) & ~(ready_ts >= window.end_ts)
    left_out = {}
    for reason, faulty in faults.items():
        if (wanted & faulty).any():
            left_out[reason] = jobs["job_id"][wanted & faulty].tolist()
        wanted &= ~faulty
    pinned = start_ts < window.start_ts
    run_s = np.where(pinned, start_ts + used_s - window.start_ts, used_s)
    table = jobs.assign(pool=pool, ready_ts=ready_ts, pinned=pinned, run_s=run_s)[wanted]
    table["user_code"] = pd.factorize(codes_of(table["user"]))[0]
    order = np.lexsort((table["ready_ts"], ~table["pinned"]))
    return Workload(table.take(order), pools, window.start_ts, left_out)
