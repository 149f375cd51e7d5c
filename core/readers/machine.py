"""The machine: `scontrol show node` or `partition`, `sinfo`, and `sacctmgr show event`."""

import re
from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from ..jobs.clock import zone_named
from ..jobs.hostlist import expand
from ..jobs.machine import Machine
from ..jobs.schema import as_attempts, as_steps
from .key_values import key_value_records
from .layout import split_cells
from .lines import line_blocks
from .reading import Batch, Problem, Reading, ReadOptions
from .times import NEVER, Clock
from .values import Tres, is_placeholder, parse_duration_s, parse_tres

MAX_LISTED_NODES = 1_000_000

_Record = tuple[int, dict[str, str]]

_SINFO_NAMES = {"avail", "timelimit", "cpus", "memory", "gres", "nodes", "state", "partition"}
_JOB_ID_NAMES = {"jobid", "jobidraw", "job_id", "id", "job", "submit", "start", "user"}


def table_kind(head: str) -> tuple[str, int] | None:
    """Whether the text is `sinfo` or `sacctmgr events`, and how many lines precede its header."""
    for number, line in enumerate(head.split("\n")[:20]):
        names = set(re.findall(r"\w+", line.lower()))
        if "sacctmgr" in names or "sinfo" in names or "sacct" in names:
            continue
        if all(name in _key(line) for name in ("nodename", "timestart", "timeend")):
            return "sacctmgr events", number
        if names & {"nodelist", "hostnames"} and names & _SINFO_NAMES and line.isupper():
            return None if names & _JOB_ID_NAMES else ("sinfo", number)
    return None


def read_scontrol(blocks: Iterable[str], options: ReadOptions, reading: Reading) -> None:
    """Fill in `reading` from `scontrol show node` and `scontrol show partition`."""
    records = list(key_value_records(blocks))
    nodes, problems = [], []
    for line, pairs in records:
        name = pairs.get("NodeName", "")
        if pairs.get("State", "").startswith("FUTURE"):
            reading.warnings.add("Nodes in the state FUTURE do not count yet: {rows}.")
        elif re.fullmatch(r"[\w.-]+", name) and name != "DEFAULT":
            nodes.append(_node(pairs) | {"start_ts": options.as_of_ts})
        elif "PartitionName" not in pairs:
            text = " ".join(map("=".join, reversed(pairs.items())))
            problems.append(Problem(line, True, "it is not one node of scontrol show node", text))
    limits = {p["PartitionName"]: p.get("MaxTime", "") for _, p in records if "PartitionName" in p}
    reading.machine = Machine(pd.DataFrame(nodes), _partitions(limits))
    _account_for(reading, len(records), problems)


def _node(pairs: dict[str, str]) -> dict[str, str | float | None]:
    return {
        "node": pairs["NodeName"],
        "partitions": ",".join(sorted(pairs.get("Partitions", "").split(","))) or None,
        "cpus": _number(pairs.get("CPUEfctv") or pairs.get("CPUTot")),
        "gpus": np.fmax(parse_tres(pairs.get("CfgTRES", "")).gpus, _gpus(pairs.get("Gres"))),
        "mem_mb": _number(pairs.get("RealMemory")),
    }


def read_sinfo(head: str, blocks: Iterable[str], above: int, options: ReadOptions, reading: Reading) -> None:
    """Fill in `reading` from `sinfo`, by partition or by node."""
    records, problems = _table(blocks, above)
    rows_read = len(records) + len(problems)
    as_of_ts = options.as_of_ts or _sinfo_time_ts(head, options)
    nodes, limits = [], {}
    for line, row in records:
        partition = row.get("partition", "").rstrip("*")
        if "timelimit" in row:
            limits[partition] = row["timelimit"]
        try:
            names = expand(row.get("nodelist") or row.get("hostnames", ""))
        except ValueError as error:
            problems.append(Problem(line, True, str(error), " ".join(row.values())))
            continue
        size = _number(row.get("cpus")), _gpus(row.get("gres")), _number(row.get("memory"))
        nodes += [(name, partition, *size) for name in names if name != "n/a"]
        if len(nodes) > MAX_LISTED_NODES:
            raise InputError(
                f"Up to line {line:,}, more than {MAX_LISTED_NODES:,} nodes are listed. "
                "Import the output of scontrol show node instead."
            )
    listed = pd.DataFrame(nodes, columns=["node", "partitions", "cpus", "gpus", "mem_mb"])
    if nodes and listed["cpus"].isna().all():
        reading.warnings.add(
            "This listing does not give the nodes' CPUs, which utilization needs. Import the "
            "output of scontrol show node, or of sinfo -N -l."
        )
    by_node = listed.groupby("node", as_index=False).agg(
        {"partitions": lambda names: ",".join(sorted({*names} - {""})) or None}
        | dict.fromkeys(("cpus", "gpus", "mem_mb"), "max")
    )
    reading.machine = Machine(by_node.assign(start_ts=as_of_ts), _partitions(limits))
    _account_for(reading, rows_read, problems)


def read_events(blocks: Iterable[str], above: int, options: ReadOptions, reading: Reading) -> None:
    """Fill in `reading` from `sacctmgr show event`: node downtime, and the cluster's size."""
    records, problems = _table(blocks, above)
    rows_read = len(records) + len(problems)
    columns = ["cluster", "nodename", "timestart", "timeend", "state", "reason", "tres"]
    events = pd.DataFrame([row for _, row in records], columns=columns, dtype="str").fillna("")
    clock = Clock(options, reading.warnings)
    times = [pa.array(events[name].tolist(), "str") for name in ("timestart", "timeend")]
    clock.settle_date_order(times)
    events["start_ts"], events["end_ts"] = (clock.read(text)[0] for text in times)
    unread = events["start_ts"].isna() | events["nodename"].str.endswith("+")
    unread |= events["end_ts"].isna() & ~is_placeholder(times[1]) & ~events["timeend"].isin(NEVER)
    for at in np.flatnonzero(unread):
        fault = "its node or a time is cut short or unreadable; export with --parsable2"
        problems.append(Problem(records[at][0], True, fault, "|".join(records[at][1].values())))
    cut_or_empty = events["cluster"].str.endswith("+") | (events["cluster"] == "")
    events = events.assign(cluster=events["cluster"].mask(cut_or_empty))[~unread]
    of_node = events["nodename"] != ""
    sizes = pd.DataFrame(map(parse_tres, events["tres"]), events.index, Tres._fields)
    capacity = events.join(sizes)[~of_node].dropna(subset="cpus").assign(source="Slurm's events")
    downtime = events[of_node].rename(columns={"nodename": "node"})
    reading.machine = Machine(capacity=capacity.replace({"gpus": {0: np.nan}}), downtime=downtime)
    _account_for(reading, rows_read, problems)


def _table(blocks: Iterable[str], above: int) -> tuple[list[_Record], list[Problem]]:
    """The rows of a small table that is delimited, ruled or spaced."""
    lines = [
        (number, text)
        for block in line_blocks(blocks, above)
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
        found = [cell.strip() for cell in cells(text, len(names) - 1)]
        if list(map(_key, found)) == names or not text.strip("- "):  # joined listings
            continue
        if not delimiter and "reservation" in names and len(found) < len(names):
            found.insert(names.index("reservation"), "")  # sinfo -l leaves it blank
        if delimiter and "reason" in names and (spare := len(found) - len(names)) > 0:
            at = names.index("reason")
            found[at : at + spare + 1] = [delimiter.join(found[at : at + spare + 1])]
        if len(found) >= len(names) - (delimiter is None):  # an empty partition lists no nodes
            records.append((number, dict(zip(names, found, strict=False))))
        else:
            problems.append(Problem(number, True, "it does not fit the header", text))
    return records, problems


def _key(name: str) -> str:
    return re.sub(r"[\s_]", "", name.lower())


def _sinfo_time_ts(head: str, options: ReadOptions) -> float | None:
    """`sinfo -l` begins with the time."""
    found = re.search(r"^\w{3} \w{3} +\d+ [\d:]{8} \d{4}", head[:1000], re.MULTILINE)
    try:
        moment = datetime.strptime(found[0] if found else "", "%a %b %d %H:%M:%S %Y")
    except ValueError:
        return None
    return moment.replace(tzinfo=zone_named(options.timezone or "UTC")).timestamp()


def _partitions(limits: dict[str, str]) -> pd.DataFrame:
    limits_s = parse_duration_s(pa.array(list(limits.values()), "str"))
    return pd.DataFrame({"partition": list(limits), "max_limit_s": limits_s})


def _number(text: str | None) -> float:
    """sinfo writes `32+` for nodes that have at least 32."""
    digits = re.fullmatch(r"(\d{1,15})\+?", text or "")
    return float(digits[1]) if digits else np.nan


def _gpus(gres: str | None) -> float:
    if gres is None:
        return np.nan
    return sum(map(float, re.findall(r"(?:^|,)gpu(?::[^:,(]+)?:(\d+)(?=[,(]|$)", gres)))


def _account_for(reading: Reading, rows_read: int, problems: list[Problem]) -> None:
    nothing = as_attempts(pd.DataFrame({"line": []}))
    reading.batches = iter([Batch(nothing, as_steps(nothing), problems, rows_read)])
