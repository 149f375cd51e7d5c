"""Decides which rows are the same attempt, which attempt a step is of, and what a job is."""

import numpy as np
import pandas as pd

from ..jobs.arrays import Bools, Floats, Ints, floats
from ..jobs.clock import DAY_S, HOUR_S, MINUTE_S
from ..jobs.outcomes import UNFINISHED_STATES
from ..jobs.schema import Imprecision

JOB = ["cluster", "job_id"]

_NUMBERS = ["job_number", "raw_id"]
_COMPARED = ["user", "state", "submit_ts", "start_ts", "end_ts", "elapsed_s", "blur"]
_ZONE_STEP_S = 15 * MINUTE_S
_WIDEST_ZONE_GAP_S = 26 * HOUR_S
_GOES_ON_STATES = [
    "REQUEUED",
    "RESIZING",
    "NODE_FAIL",
    "BOOT_FAIL",
    "PREEMPTED",
    *UNFINISHED_STATES,
]
# Slurm resets the submit time on requeueing, so the next attempt follows at once. An ended job
# can be requeued by hand only while the controller remembers it.
_NEXT_ATTEMPT_WITHIN_S = {True: 30 * DAY_S, False: HOUR_S}


def same_attempts(stored: pd.DataFrame, incoming: pd.DataFrame) -> Ints:
    """For each incoming row, the position of its stored attempt, or -1."""
    position = np.full(len(incoming), -1)
    if stored.empty or incoming.empty:
        return position
    # Most rows of a new export share no number with a stored attempt, and need no closer look.
    numbers = stored[_NUMBERS].to_numpy().ravel()
    near = np.flatnonzero(np.isin(incoming[_NUMBERS].to_numpy(), numbers).any(axis=1))
    old, new = _comparable(stored), _comparable(incoming[[*JOB, "raw_id", *_COMPARED]].take(near))
    by_id = new.merge(old, on=JOB, suffixes=("", "_old"))
    # An export without JobID knows task 30_2 only as 38.
    by_raw_id = new.dropna(subset="raw_id").merge(old, on=["cluster", "raw_id"], suffixes=("", "_old"))
    pairs = pd.concat([by_id, by_raw_id[by_raw_id["bare"] != by_raw_id["bare_old"]]])
    if pairs.empty:
        return position
    pairs["doubt"] = _doubt(pairs)
    best = pairs.dropna(subset="doubt").sort_values("doubt", kind="stable")
    while len(best):
        taken = best.drop_duplicates("row").drop_duplicates("row_old")
        position[near[taken["row"]]] = taken["row_old"]
        best = best[~best["row"].isin(taken["row"]) & ~best["row_old"].isin(taken["row_old"])]
    return position


def is_bare(attempts: pd.DataFrame) -> Bools:
    """Which ids are plain numbers, not array tasks or parts of heterogeneous jobs."""
    return np.asarray(attempts["job_id"].str.isdigit())


def _comparable(attempts: pd.DataFrame) -> pd.DataFrame:
    table = attempts[[*JOB, "raw_id", *_COMPARED]].reset_index(drop=True)
    table = table.assign(row=table.index, bare=is_bare(table))
    in_order = table.sort_values("submit_ts", kind="stable")
    table["from_last"] = in_order.groupby(JOB, sort=False).cumcount(ascending=False)
    table["ended"] = ~table["state"].isin(UNFINISHED_STATES)
    table["timeless"] = table[["submit_ts", "start_ts", "end_ts"]].isna().all(axis=1)
    return table


def _doubt(pairs: pd.DataFrame) -> Floats:
    """0 for the same key, more for each looser way to be one attempt, NaN for two attempts."""

    def gap_s(column: str) -> pd.Series:
        return (pairs[column] - pairs[f"{column}_old"]).abs()

    def blurred(flag: Imprecision) -> pd.Series:
        new, old = ((pairs[name].astype(int) & flag > 0).astype(int) for name in ("blur", "blur_old"))
        return new + old

    both_ended = pairs["ended"] & pairs["ended_old"]
    ran_twice = both_ended & (gap_s("start_ts") > MINUTE_S)
    submit_gap_s = gap_s("submit_ts")
    follows = ((pairs["submit_ts"] - pairs["end_ts_old"]).abs() < MINUTE_S) | (
        (pairs["submit_ts_old"] - pairs["end_ts"]).abs() < MINUTE_S
    )
    alike = (pairs["state"] == pairs["state_old"]) & (gap_s("elapsed_s") == 0)
    in_another_zone = (
        (submit_gap_s % _ZONE_STEP_S == 0)
        & submit_gap_s.between(1, _WIDEST_ZONE_GAP_S)
        & (blurred(Imprecision.ZONE) < 2)
        & (alike | (~both_ended & (blurred(Imprecision.ZONE) == 1)))
        & ~(follows & (pairs["state"].isin(_GOES_ON_STATES) | ~alike))
    )
    ways = [
        (submit_gap_s == 0) & ~ran_twice,
        submit_gap_s.isna() & ((gap_s("start_ts") == 0) | (gap_s("end_ts") == 0)),
        (submit_gap_s < MINUTE_S) & (blurred(Imprecision.SECONDS) == 1) & ~ran_twice,
        in_another_zone & ~_differ(pairs["user"], pairs["user_old"]),
        (pairs["timeless"] | pairs["timeless_old"])
        & (pairs["from_last"] == pairs["from_last_old"])
        & ~_differ(pairs["user"], pairs["user_old"]),
    ]
    doubt = np.select(ways, range(len(ways)), np.nan) + 0.5 * ~alike
    return floats(doubt)


def _differ(one: pd.Series, other: pd.Series) -> pd.Series:
    return (one != other) & one.notna() & other.notna()


def attempt_of_steps(steps: pd.DataFrame, rows: pd.DataFrame, known: pd.DataFrame) -> Ints:
    """Each step's attempt id, or -1.

    sacct prints steps under their attempt: `rows` has the `line`, `job_id` and `attempt_id` of
    the job rows that came with them. Otherwise, as in a sorted file, the times decide.
    """
    attempt_id = np.full(len(steps), -1)
    if len(rows):
        above = np.searchsorted(rows["line"], steps["line"], side="right") - 1
        parent = rows[["attempt_id", "cluster", "job_id", "submit_ts", "end_ts"]].take(above)
        parent = parent.set_axis(steps.index)
        fits = (
            (parent["job_id"] == steps["job_id"])
            & (parent["cluster"] == steps["cluster"])
            & ~(steps["start_ts"] < parent["submit_ts"])
            & ~(steps["start_ts"] > parent["end_ts"])
        )
        attempt_id = np.where(fits, parent["attempt_id"], -1)
    strays = steps.loc[attempt_id < 0, [*JOB, "start_ts"]].reset_index()
    if len(strays):
        owners = known[[*JOB, "attempt_id", "submit_ts", "start_ts"]]
        owners = owners[owners["job_id"].isin(strays["job_id"])]
        pairs = strays.merge(owners, on=JOB, suffixes=("", "_attempt"))
        began_ts = pairs["start_ts_attempt"].fillna(pairs["submit_ts"])
        pairs = pairs.assign(began_ts=began_ts)[~(pairs["start_ts"] < began_ts - MINUTE_S)]
        pairs["in_time"] = ~(pairs["start_ts"] < pairs["began_ts"])
        latest = pairs.sort_values(["in_time", "began_ts"]).drop_duplicates("index", keep="last")
        attempt_id[steps.index.get_indexer(pd.Index(latest["index"]))] = latest["attempt_id"]
    return attempt_id


def chained(attempts: pd.DataFrame) -> pd.DataFrame:
    """Set `job_key` and `is_last`. The table must hold every attempt of its job ids."""
    attempts = attempts.assign(job_key=attempts["attempt_id"], is_last=1)
    repeated = attempts.loc[attempts.duplicated(JOB, keep=False), [*JOB, "attempt_id", *_COMPARED]]
    if repeated.empty:
        return attempts
    repeated["began_ts"] = repeated["submit_ts"].fillna(repeated["start_ts"])
    ordered = repeated.sort_values([*JOB, "began_ts", "start_ts", "attempt_id"])
    before = ordered.shift()
    allowed_s = before["state"].isin(_GOES_ON_STATES).map(_NEXT_ATTEMPT_WITHIN_S)
    goes_on = (
        (ordered[JOB] == before[JOB]).all(axis=1)
        & ~_differ(ordered["user"], before["user"])
        & ~(ordered["began_ts"] - before["end_ts"].fillna(before["began_ts"]) > allowed_s)
    )
    job_key = ordered["attempt_id"].groupby((~goes_on).cumsum()).transform("min")
    attempts.loc[ordered.index, "job_key"] = job_key
    attempts.loc[ordered.index, "is_last"] = (~goes_on.shift(-1, fill_value=False)).astype(int)
    return attempts
