"""What the listings of nodes, partitions and events have in common."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ...errors import InputError
from ..lines import line_blocks
from ..reading import Batch, Problem, Text, no_attempts, no_steps
from ..table.layout import split_cells
from ..table.values import parse_duration_s

SINFO, EVENTS = "sinfo", "sacctmgr events"

_Record = tuple[int, dict[str, str]]

_SINFO_NAMES = {"avail", "timelimit", "cpus", "memory", "gres", "nodes", "state", "partition"}
_JOB_ID_NAMES = {"jobid", "jobidraw", "job_id", "id", "job", "submit", "start", "user"}


class Header(NamedTuple):
    form: str | None = None  # SINFO, EVENTS, or neither
    lines_above: int = 0


def find_header(head: str) -> Header:
    for number, line in enumerate(head.split("\n")[:20]):
        names = set(re.findall(r"\w+", line.lower()))
        if "sacctmgr" in names or "sinfo" in names or "sacct" in names:
            continue
        if all(name in _key(line) for name in ("nodename", "timestart", "timeend")):
            return Header(EVENTS, number)
        if names & {"nodelist", "hostnames"} and names & _SINFO_NAMES and line.isupper():
            return Header() if names & _JOB_ID_NAMES else Header(SINFO, number)
    return Header()


def listed_rows(listing: Text) -> tuple[list[_Record], list[Problem]]:
    """The rows of a small table that is delimited, ruled or spaced."""
    lines = [
        (number, text)
        for block in line_blocks(listing.blocks, find_header(listing.head).lines_above)
        for number, text in enumerate(block.text.to_pylist(), block.first_number)
        if text.strip(" \t|,;")
    ]
    if not lines:
        raise InputError("The table has no header. Export it again.")
    header = lines[0][1]
    delimiter = next((d for d in "|\t;," if d in header), None)
    ruler = lines[1][1] if len(lines) > 1 and not lines[1][1].strip("- ") else ""

    def cells(text: str, most: int = -1) -> list[str]:
        if ruler:
            return [text[slice(*dashes.span())] for dashes in re.finditer("-+", ruler)]
        return split_cells(text, delimiter) if delimiter else text.split(None, most)

    names = [_key(name) for name in cells(header)]
    records, problems = [], []
    for number, text in lines[1 + bool(ruler) :]:
        stripped = [cell.strip() for cell in cells(text, len(names) - 1)]
        if list(map(_key, stripped)) == names or not text.strip("- "):  # joined listings
            continue
        if not delimiter and "reservation" in names and len(stripped) < len(names):
            stripped.insert(names.index("reservation"), "")  # sinfo -l leaves it blank
        if delimiter and "reason" in names and (spare := len(stripped) - len(names)) > 0:
            at = names.index("reason")
            stripped[at : at + spare + 1] = [delimiter.join(stripped[at : at + spare + 1])]
        if len(stripped) >= len(names) - (delimiter is None):  # an empty partition lists no nodes
            records.append((number, dict(zip(names, stripped, strict=False))))
        else:
            problems.append(Problem(number, True, "it does not fit the header", text))
    return records, problems


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name.lower())


def partitions_of(limits: dict[str, str]) -> pd.DataFrame:
    limits_s = parse_duration_s(pa.array(list(limits.values()), "str"))
    return pd.DataFrame({"partition": list(limits), "max_limit_s": limits_s})


def amount(text: str | None) -> float:
    """sinfo writes `32+` for nodes that have at least 32."""
    digits = re.fullmatch(r"(\d{1,15})\+?", text or "")
    return float(digits[1]) if digits else np.nan


def gpus_in(gres: str | None) -> float:
    if gres is None:
        return np.nan
    return sum(map(float, re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", gres)))


def without_jobs(problems: list[Problem], rows_read: int) -> Iterator[Batch]:
    """The one batch of a listing, which only accounts for its rows."""
    return iter([Batch(no_attempts(), no_steps(), problems, rows_read)])
