"""The columns of attempts and steps, as readers make them and the store keeps them.

Numbers are doubles and text is `str`; in both, NaN means missing. `_ts` is Unix seconds.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

ATTEMPT_TEXT = (
    "cluster",
    "job_id",  # as users see it: 17, 30_2 or 39+1
    "user",
    "group",
    "account",
    "partition",
    "qos",
    "reservation",
    "name",
    "state",
    "cancelled_by",  # a uid in sacct text, a user name in JSON
    "reason",  # the last reason for waiting, not the cause of death
    "limit_kind",  # "unlimited" or "partition" where there is no limit_s
    "node_list",
    "failed_node",
    "flags",
    "admin_comment",
    "comment",
    "work_dir",
    "submit_line",
    "stderr_path",
)
FREE_TEXT = ("admin_comment", "comment", "work_dir", "submit_line", "stderr_path", "reservation")
ATTEMPT_NUMBERS = (
    "job_number",  # the number that job_id begins with
    "raw_id",
    "uid",
    "started",  # 1 if it was given nodes
    "state_inferred",
    "exit_code",
    "exit_signal",
    "derived_exit_code",
    "derived_signal",
    "submit_ts",
    "eligible_ts",
    "start_ts",
    "end_ts",
    "elapsed_s",
    "suspended_s",
    "limit_s",
    "nodes",
    "cpus",
    "gpus",
    "billing",
    "mem_mb",
    "tasks",
    "req_nodes",
    "req_cpus",
    "req_gpus",
    "req_mem_mb",
    "cpu_used_s",
    "peak_mem_mb",
    "peak_mem_is_bound",  # 1 if it is the largest task's peak times the number of tasks
    "blur",
)
STEP_TEXT = ("step_id", "name", "state", "cancelled_by", "node_list")
STEP_NUMBERS = (
    "exit_code",
    "exit_signal",
    "start_ts",
    "end_ts",
    "elapsed_s",
    "suspended_s",
    "nodes",
    "cpus",
    "tasks",
    "cpu_used_s",
    "max_rss_mb",  # of the largest task
    "total_rss_mb",  # of all tasks
    "blur",
)

UNASSIGNED = "unassigned"
UNNAMED_CLUSTER = "cluster"


class Imprecision(IntEnum):
    """Bits for what an export left inexact or left out, which never replaces an exact value."""

    ZONE = 1  # local times, in a zone that was only assumed
    SECONDS = 2  # times cut to the minute by a spreadsheet
    MEMORY = 4  # rounded by --units
    EXIT = 8  # sacct text before 25.11 takes 128 off exit codes of 128 and over
    TEXT = 16  # cut to a fixed width
    ELAPSED = 32  # worked out from start and end, so it may include suspension


def conform(table: pd.DataFrame, text: tuple[str, ...], numbers: tuple[str, ...]) -> pd.DataFrame:
    """Give a table all these columns, with their types. Other columns stay as they are."""
    absent_text = pd.Series(index=table.index, dtype="str")
    absent_number = pd.Series(np.nan, index=table.index)
    columns = dict(table.items())
    for names, absent in ((text, absent_text), (numbers, absent_number)):
        for name in names:
            column = columns.get(name, absent)
            columns[name] = column if column.dtype == absent.dtype else column.astype(absent.dtype)
    return pd.DataFrame(columns, copy=False)


def as_attempts(table: pd.DataFrame) -> pd.DataFrame:
    """A table with every column of an attempt."""
    return conform(table, ATTEMPT_TEXT, ATTEMPT_NUMBERS)


def as_steps(table: pd.DataFrame) -> pd.DataFrame:
    """A table with every column of a step."""
    return conform(table, STEP_TEXT, STEP_NUMBERS)
