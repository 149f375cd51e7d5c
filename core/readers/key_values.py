"""Slurm's `Key=Value` output: `scontrol show job`, `node` and `partition`, and jobcomp logs."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from .lines import line_blocks
from .reading import Problem, Rows, rows_of_records
from .slurm_json import job_id_of

_RECORDS_A_BATCH = 50_000
_MAX_LINES_A_RECORD = 1000
_FIRST_KEYS = ("JobId=", "NodeName=", "PartitionName=")
_MULTILINE_KEYS = {"JobName", "Name", "AdminComment"}
_KEY = re.compile(r"(?:^|\s)([A-Z][\w/:]*)=")

# sacct's field, and its keys in scontrol and in jobcomp.
_JOB_KEYS = {
    "JobName": ("JobName", "Name"),
    "Cluster": ("Cluster",),
    "Account": ("Account",),
    "Partition": ("Partition",),
    "QOS": ("QOS",),
    "Reservation": ("Reservation", "ReservationName"),
    "State": ("JobState",),
    "ExitCode": ("ExitCode",),
    "DerivedExitCode": ("DerivedExitCode",),
    "Submit": ("SubmitTime",),
    "Eligible": ("EligibleTime",),
    "Start": ("StartTime",),
    "End": ("EndTime",),
    "Elapsed": ("RunTime",),
    "NNodes": ("NumNodes", "NodeCnt"),
    "NCPUS": ("NumCPUs", "ProcCnt"),
    "ReqTRES": ("ReqTRES",),
    "AllocTRES": ("AllocTRES", "TRES", "Tres"),
    "NodeList": ("NodeList",),
    "WorkDir": ("WorkDir",),
    "AdminComment": ("AdminComment",),
}


def first_key(head: str) -> str | None:
    """`JobId`, `NodeName` or `PartitionName`, if the text is made of such records."""
    found = re.search(r"^(JobId|NodeName|PartitionName)=\S", head[:4000], re.MULTILINE)
    return found[1] if found and len(_KEY.findall(head[:4000])) > 3 else None


def key_value_records(blocks: Iterable[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each record with its first line's number. A value runs up to the next key."""
    first, lines = 0, list[str]()
    for block in line_blocks(blocks):
        for number, line in enumerate(block.text.to_pylist(), block.first_number):
            if line.startswith(_FIRST_KEYS) or _is_another_job(line, lines):
                if lines:
                    yield first, _pairs(lines)
                first, lines = number, [line]
            elif 0 < len(lines) < _MAX_LINES_A_RECORD:
                lines.append(line)
    if lines:
        yield first, _pairs(lines)


def _is_another_job(line: str, record: list[str]) -> bool:
    """A jobcomp line that lost its beginning must not pass for the rest of the one above."""
    has_state = " JobState=" in line and not line[0].isspace()
    return has_state and any("JobState=" in above for above in record)


def _pairs(lines: list[str]) -> dict[str, str]:
    _, *parts = _KEY.split("\n".join(lines))
    # The first mention counts: a later one is part of some free text.
    return {
        key: (value if key in _MULTILINE_KEYS else value.partition("\n")[0]).strip()
        for key, value in reversed(list(zip(parts[::2], parts[1::2], strict=True)))
    }


def key_value_job_rows(blocks: Iterable[str]) -> Iterator[Rows]:
    """The jobs of `scontrol show job` or of a jobcomp log."""
    records = key_value_records(blocks)
    while batch := list(islice(records, _RECORDS_A_BATCH)):
        jobs = {line: _job(pairs) for line, pairs in batch if "JobId" in pairs}
        others = [Problem(n, True, "it is not a job", str(p)) for n, p in batch if n not in jobs]
        yield rows_of_records(list(jobs.values()), np.array(list(jobs), np.int64), others)


def _job(pairs: dict[str, str]) -> dict[str, str]:
    row = {field: pairs[key] for field, keys in _JOB_KEYS.items() for key in keys if key in pairs}
    id_parts = ("JobId", "ArrayJobId", "ArrayTaskId", "HetJobId", "HetJobOffset")
    row["JobID"], row["JobIDRaw"] = job_id_of(*map(pairs.get, id_parts)), pairs["JobId"]
    row["User"], _, uid = pairs.get("UserId", "").partition("(")
    row["UID"], row["Group"] = uid.rstrip(")"), pairs.get("GroupId", "").partition("(")[0]
    limit = pairs.get("TimeLimit", "")
    row["TimelimitRaw" if limit.isdigit() else "Timelimit"] = limit
    if row.get("State") == "PENDING":
        row["Reason"] = pairs.get("Reason", "")
        if "RunTime" not in pairs:  # jobcomp logs an attempt after it is back in the queue
            row["State"] = "REQUEUED"
    return row
