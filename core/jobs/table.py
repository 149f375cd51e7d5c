"""The job table: stored attempts, with the columns that are derived from them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .arrays import floats
from .clock import DAY_S
from .columns import STORED, Kind, names_of
from .outcomes import among, outcome_of

CATEGORY_COLUMNS, TIME_COLUMNS, AMOUNT_COLUMNS, FLAG_COLUMNS = (
    names_of(STORED, kind) for kind in (Kind.CATEGORY, Kind.TIME, Kind.AMOUNT, Kind.FLAG)
)
DERIVED_FROM = (
    *("cluster", "partition", "state", "limit_kind", "is_last", "started"),
    *(*TIME_COLUMNS, "elapsed_s", "suspended_s", "limit_s"),
)

# OverTimeLimit and KillWait let a job outlive its limit, but not by this much.
RUNAWAY_AFTER_S = DAY_S


def derived_columns(stored: pd.DataFrame, max_limits_s: dict[tuple[str, str], float]) -> dict[str, Any]:
    """What follows from the columns DERIVED_FROM and the maximum limit of each cluster's partitions.

    outcome         from the state
    limit_s         with the partition's maximum for `Partition_Limit`, which sets `limit_inferred`
    runaway         still running long past its limit, so probably a stale record
    used_s          time on the nodes: without suspension, and cut at the limit for a runaway
    released_ts     when it gave its nodes back, or was last seen holding them
    arrived_ts, left_ts   its first and last recorded moment. Queries let a pending job stay to the data's end.
    wait_s          from becoming eligible to starting
    """
    outcome = outcome_of(stored["state"])
    # Without --duplicates, sacct never reports the end of an attempt that was requeued.
    outcome[(stored["is_last"] != 1) & among(outcome, ["running", "pending"])] = "requeued"
    inferred_s = _partition_limits_s(stored, max_limits_s)
    limit_s = np.where(np.isnan(inferred_s), floats(stored["limit_s"]), inferred_s)

    submit_ts, eligible_ts, start_ts, end_ts = (floats(stored[name]) for name in TIME_COLUMNS)
    elapsed_s = floats(stored["elapsed_s"])
    runaway = among(outcome, ["running"]) & (elapsed_s > limit_s + RUNAWAY_AFTER_S)
    used_s = np.where(stored["started"] == 1, np.where(runaway, limit_s, elapsed_s), 0)
    last_seen_ts = start_ts + used_s + np.nan_to_num(floats(stored["suspended_s"]))
    released_ts = np.where(np.isnan(end_ts + start_ts) | runaway, last_seen_ts, end_ts)
    arrived_ts = np.fmin(np.fmin(submit_ts, start_ts), end_ts)
    return {
        "outcome": outcome,
        "limit_s": limit_s.astype(np.float32),
        "limit_inferred": ~np.isnan(inferred_s),
        "runaway": runaway,
        "used_s": used_s.astype(np.float32),
        "released_ts": released_ts,
        "arrived_ts": arrived_ts,
        "left_ts": np.fmax(np.fmax(released_ts, end_ts), arrived_ts),
        "wait_s": np.maximum(start_ts - np.fmax(submit_ts, eligible_ts), 0).astype(np.float32),
    }


def _partition_limits_s(stored: pd.DataFrame, max_limits_s: dict[tuple[str, str], float]) -> NDArray[np.float64]:
    limits_s, rows = np.full(len(stored), np.nan), np.flatnonzero(stored["limit_kind"] == "partition")
    places = zip(stored["cluster"].iloc[rows], stored["partition"].iloc[rows], strict=True)
    limits_s[rows] = [max_limits_s.get(place, np.nan) for place in places]
    return limits_s
