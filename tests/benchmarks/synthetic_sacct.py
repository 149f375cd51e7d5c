"""Large sacct exports of an invented cluster, made a block at a time.

Times, node lists and memory values are mostly distinct, as in a real export: a parser that reads
each distinct value once would look too good on repeated rows.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from jobfate.core.jobs.clock import DAY_S
from jobfate.core.jobs.export import EXPORT_FIELDS

JOBS_A_DAY = 20_000
FIELDS = EXPORT_FIELDS.replace("ElapsedRaw", "Elapsed").split(",")

_FIRST_TS = 1_704_067_200  # 1 January 2024
_FIRST_ID = 1_000_000
_ARRAY_TASKS = 50
_NODES = 2000
_USERS = 600
_STATES = {"COMPLETED": 0.76, "FAILED": 0.1, "TIMEOUT": 0.05, "CANCELLED": 0.07, "OUT_OF_MEMORY": 0.02}
_EXITS = np.array(["0:0", "1:0", "0:0", "0:15", "0:125"])
# The share of jobs that have each step.
_STEPS = {"batch": 1, "extern": 0.6, "0": 0.3, "1": 0.1}


def write_sacct(path: Path, days: Iterator[pa.Table], delimiter: str = "|") -> int:
    """Write `sacct --parsable2` text, or with a comma real CSV. Returns the number of rows."""
    quoting = "needed" if delimiter == "," else "none"
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style=quoting)
    rows = 0
    with path.open("wb") as file:
        file.write(f"{delimiter.join(FIELDS)}\n".encode())
        for day in days:
            csv.write_csv(day, file, options)
            rows += len(day)
    return rows


def first_rows(count: int) -> Iterator[pa.Table]:
    """Whole days from the first on, and as much of one more as makes this many rows."""
    day = 0
    while count > 0:
        rows = one_day(day).slice(0, count)
        yield rows
        count, day = count - len(rows), day + 1


def one_day(day: int, with_steps: bool = True) -> pa.Table:
    """The jobs submitted on a day, each followed by its steps. A day is always the same."""
    jobs = _Jobs(day)
    parts = [jobs.job_rows()]
    if with_steps:
        parts += [jobs.step_rows(name, share) for name, share in _STEPS.items()]
    return pa.concat_tables(parts).sort_by("position").select(FIELDS)


class _Jobs:
    def __init__(self, day: int) -> None:
        self._random = random = np.random.default_rng(day)
        count = JOBS_A_DAY
        self._raw_id = _FIRST_ID + day * count + np.arange(count)
        task = self._raw_id % _ARRAY_TASKS
        in_array = np.repeat(random.random(count // _ARRAY_TASKS) < 0.3, _ARRAY_TASKS)
        self._job_id = pc.if_else(in_array, _text(self._raw_id - task, "_", task), _text(self._raw_id))
        self._user = random.zipf(1.3, count) % _USERS
        self._fate = random.choice(len(_STATES), count, p=list(_STATES.values()))
        self._submit_ts = _FIRST_TS + day * DAY_S + np.sort(random.integers(0, DAY_S, count))
        self._start_ts = self._submit_ts + random.lognormal(5, 2, count).clip(0, DAY_S).astype(int)
        self._limit_s = random.choice([1, 2, 4, 8, 24, 48], count) * 3600
        ran_s = np.minimum(random.lognormal(7, 2, count).astype(int) + 1, self._limit_s)
        self._ran_s = np.where(self._fate == list(_STATES).index("TIMEOUT"), self._limit_s, ran_s)
        self._nodes = random.choice([1, 2, 4, 8, 32], count, p=[0.8, 0.09, 0.06, 0.04, 0.01])
        self._cpus = self._nodes * np.where(self._nodes > 1, 64, random.choice([1, 4, 16, 64], count))
        self._mem_mb = self._cpus * random.choice([500, 1000, 2000, 3900], count)
        self._node_list = self._node_lists()
        self._tres = _text("cpu=", self._cpus, ",mem=", self._mem_mb, "M,node=", self._nodes)

    def _node_lists(self) -> pa.Array:
        """One node, a range, or a range and a node elsewhere."""
        first = self._random.integers(1, _NODES // 2, JOBS_A_DAY)
        apart = self._random.integers(_NODES // 2 + 40, _NODES, JOBS_A_DAY)
        start, last = _padded(first, 4), first + self._nodes - 1
        in_a_row = _text("cn[", start, "-", _padded(last, 4), "]")
        scattered = _text("cn[", start, "-", _padded(last - 1, 4), ",", _padded(apart, 4), "]")
        several = pc.if_else((self._nodes > 2) & (apart % 2 == 0), scattered, in_a_row)
        return pc.if_else(self._nodes == 1, _text("cn", start), several)

    def job_rows(self) -> pa.Table:
        tres = _text("billing=", self._cpus, ",", self._tres)
        return self._rows(
            JobID=self._job_id,
            JobIDRaw=self._raw_id,
            User=_text("user", self._user),
            UID=5000 + self._user,
            Group=_text("group", self._user % 40),
            Partition=np.where(self._nodes > 1, "parallel", "serial"),
            QOS="normal",
            Reason="None",
            DerivedExitCode="0:0",
            Submit=_moment(self._submit_ts),
            Eligible=_moment(self._submit_ts),
            Timelimit=_duration(self._limit_s),
            ReqMem=_text(self._mem_mb, "M"),
            ReqTRES=tres,
            AllocTRES=tres,
            TotalCPU=_duration(self._used(self._ran_s * self._cpus)),
            Flags="SchedBackfill",
            JobName=_text("run", self._user, "_", self._random.integers(0, 30, JOBS_A_DAY)),
        )

    def step_rows(self, name: str, share: float) -> pa.Table:
        rss_bytes = self._used(self._mem_mb // self._nodes * 256) * 4096
        cpu = _duration(self._used(self._ran_s * self._cpus // len(_STEPS)))
        read_bytes = self._random.integers(0, 1 << 36, JOBS_A_DAY)
        rows = self._rows(
            JobID=_text(self._job_id, ".", name),
            JobIDRaw=_text(self._raw_id, ".", name),
            Submit=_moment(self._start_ts),
            Eligible=_moment(self._start_ts),
            NTasks=self._nodes,
            AllocTRES=self._tres,
            MaxRSS=rss_bytes,
            TRESUsageInTot=_text(
                *("cpu=", cpu, ",energy=0,fs/disk=", read_bytes, ",mem=", rss_bytes * self._nodes),
                *(",pages=0,vmem=", 2 * rss_bytes * self._nodes),
            ),
            TotalCPU=cpu,
            JobName="solver" if name.isdigit() else name,
        )
        return rows.filter(self._random.random(JOBS_A_DAY) < share)

    def _used(self, available: np.ndarray) -> np.ndarray:
        return (available * self._random.random(JOBS_A_DAY)).astype(int)

    def _rows(self, **fields: object) -> pa.Table:
        cells = {
            "Cluster": "bench",
            "Account": _text("project", self._user % 90),
            "State": np.array(list(_STATES))[self._fate],
            "ExitCode": _EXITS[self._fate],
            "Start": _moment(self._start_ts),
            "End": _moment(self._start_ts + self._ran_s),
            "Elapsed": _duration(self._ran_s),
            "Suspended": "00:00:00",
            "NNodes": self._nodes,
            "NCPUS": self._cpus,
            "NodeList": self._node_list,
        } | fields
        blank = pa.repeat("", JOBS_A_DAY)
        columns = {name: _text(blank, cells.get(name, "")) for name in FIELDS}
        return pa.table(columns | {"position": self._raw_id})


def _text(*parts: object) -> pa.Array:
    """The parts joined row by row. A `str` is the same in every row."""
    cells = (part if isinstance(part, str) else pa.array(part).cast(pa.string()) for part in parts)
    return pc.binary_join_element_wise(*cells, "")


def _padded(numbers: np.ndarray, width: int = 2) -> pa.Array:
    return pc.utf8_lpad(_text(numbers), width, "0")


def _moment(moments_ts: np.ndarray) -> pa.Array:
    return pc.replace_substring(_text(moments_ts.astype("datetime64[s]")), " ", "T")


def _duration(lengths_s: np.ndarray) -> pa.Array:
    days, rest_s = np.divmod(lengths_s, DAY_S)
    clock = _text(_padded(rest_s // 3600), ":", _padded(rest_s // 60 % 60), ":", _padded(rest_s % 60))
    return pc.if_else(days > 0, _text(days, "-", clock), clock)
