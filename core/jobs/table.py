"""The job table: stored attempts, with the columns that are derived from them on loading."""

import numpy as np
import pandas as pd

from .arrays import Floats, floats, relabel
from .clock import DAY_S
from .hostlist import natural_key
from .outcomes import among, outcome_of
from .schema import UNASSIGNED

CATEGORY_COLUMNS = (
    "cluster",
    "user",
    "group",
    "account",
    "partition",
    "qos",
    "name",
    "state",
    "limit_kind",
    "node_list",
)
TIME_COLUMNS = ("submit_ts", "eligible_ts", "start_ts", "end_ts")
AMOUNT_COLUMNS = (
    "elapsed_s",
    "suspended_s",
    "limit_s",
    "nodes",
    "cpus",
    "gpus",
    "billing",
    "tasks",
    "req_nodes",
    "req_cpus",
    "req_gpus",
    "req_mem_mb",
    "peak_mem_mb",
    "cpu_used_s",
)
FLAG_COLUMNS = ("started", "is_last", "state_inferred", "peak_mem_is_bound")

# OverTimeLimit and KillWait let a job outlive its limit, but not by this much.
RUNAWAY_AFTER_S = DAY_S


def derive(stored: pd.DataFrame, partitions: pd.DataFrame) -> pd.DataFrame:
    """Add what follows from the stored columns and the partitions' maximum limits.

    outcome         from the state
    limit_inferred  `Partition_Limit` was replaced by the partition's maximum
    runaway         still running long past its limit, so probably a stale record
    used_s          time on the nodes: without suspension, and cut at the limit for a runaway
    released_ts     when it gave its nodes back, or was last seen holding them
    arrived_ts, left_ts   when it entered and left the system, as far as the data goes
    wait_s          from becoming eligible to starting
    """
    jobs = stored.assign(
        **{name: stored[name].astype("category") for name in CATEGORY_COLUMNS},
        **{name: stored[name] == 1 for name in FLAG_COLUMNS},
    )
    for name in ("user", "account", "group", "partition", "qos"):
        jobs[name] = _sorted_with_unassigned(jobs[name])
    jobs["outcome"] = outcome_of(jobs["state"])
    # Without --duplicates, sacct never reports the end of an attempt that was requeued.
    jobs.loc[~jobs["is_last"] & among(jobs["outcome"], ["running", "pending"]), "outcome"] = "requeued"
    _infer_limits(jobs, partitions)

    submit_ts, eligible_ts, start_ts, end_ts = (floats(jobs[name]) for name in TIME_COLUMNS)
    elapsed_s, limit_s = floats(jobs["elapsed_s"]), floats(jobs["limit_s"])
    running = among(jobs["outcome"], ["running"])
    runaway = running & (elapsed_s > limit_s + RUNAWAY_AFTER_S)
    used_s = np.where(jobs["started"], np.where(runaway, limit_s, elapsed_s), 0)
    last_seen_ts = start_ts + used_s + np.nan_to_num(floats(jobs["suspended_s"]))
    released_ts = np.where(np.isnan(end_ts + start_ts) | runaway, last_seen_ts, end_ts)
    arrived_ts = np.fmin(np.fmin(submit_ts, start_ts), end_ts)
    left_ts = np.fmax(np.fmax(released_ts, end_ts), arrived_ts)
    waiting = among(jobs["outcome"], ["pending"])
    left_ts[waiting] = _latest_by_cluster(jobs["cluster"], left_ts)[waiting]
    return jobs.assign(
        runaway=runaway,
        used_s=used_s.astype(np.float32),
        released_ts=released_ts,
        arrived_ts=arrived_ts,
        left_ts=left_ts,
        wait_s=np.maximum(start_ts - np.fmax(submit_ts, eligible_ts), 0).astype(np.float32),
    )


def _sorted_with_unassigned(column: pd.Series) -> pd.Series:
    names = list(column.cat.categories)
    order = sorted({*names, UNASSIGNED} if column.hasnans else names, key=natural_key)
    return relabel(column, [*names, UNASSIGNED if column.hasnans else None], order)


def _infer_limits(jobs: pd.DataFrame, partitions: pd.DataFrame) -> None:
    wanting = jobs.loc[jobs["limit_kind"] == "partition", ["cluster", "partition"]].astype("str")
    maximum_s = wanting.join(partitions.set_index(["cluster", "partition"]), on=list(wanting))
    found_s = maximum_s["max_limit_s"].dropna()
    jobs["limit_inferred"] = jobs.index.isin(found_s.index)
    jobs.loc[found_s.index, "limit_s"] = found_s.astype(jobs["limit_s"].dtype)


def _latest_by_cluster(cluster: pd.Series, moments_ts: Floats) -> Floats:
    return floats(pd.Series(moments_ts, cluster.index).groupby(cluster).transform("max"))
