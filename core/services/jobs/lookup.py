"""One job: finding it by any spelling of its id, and why it ended."""

import math
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from ...access.viewer import Viewer
from ...analysis.diagnosis import context
from ...analysis.diagnosis.arrays import ArraySummary, summarise_array
from ...analysis.diagnosis.case import Case, Diagnosis, Row
from ...analysis.diagnosis.rules import diagnosis_of
from ...analysis.usage.capacity import nodes_in
from ...errors import InputError
from ...jobs.arrays import rows_of
from ...jobs.clock import say_moment
from ...jobs.filters import CLASS_FIELDS, JobFilter
from ...jobs.hostlist import natural_key
from ...jobs.units import known
from ...readers.table.job_ids import array_tasks
from ...runtime.centre import Centre
from ...store.database import Database, Version
from ...store.machine import load_machine
from ...store.sql import all_of, literal, one_of

_TYPED_ID = re.compile(r"(?P<number>\d{1,15})(?P<part>_\d{1,9}|\+\d{1,4}|_\[[\d,:%-]+\])?")
_OUTPUT_NAME = re.compile(r"(\d{1,15}(?:_\d{1,9})?)\.(?:out|err|log)$")
_WAITS_JUDGED = 200
_JOB_NUMBERS_AROUND = 50_000  # Slurm numbers jobs in order, so a job's surroundings lie in few files
_MOST_AROUND = 5000
_SERIES_COLUMNS = (
    *("attempt_id", "job_id", "job_number", "user", "account", "name", "partition", "state", "started", "is_last"),
    *("node_list", "nodes", "cpus", "submit_ts", "eligible_ts", "start_ts", "end_ts", "elapsed_s", "limit_s"),
    "req_mem_mb",
)
_CHOICES_SHOWN = 8


class NoSuchJobError(InputError):
    """It does not exist, or is someone else's."""


@dataclass(frozen=True)
class Job:
    """A chain of attempts as stored, in order, with the steps of all of them."""

    attempts: pd.DataFrame
    steps: pd.DataFrame

    @cached_property
    def last(self) -> Row:
        return next(rows_of(self.attempts.tail(1)))


def find_jobs(centre: Centre, viewer: Viewer, typed: str, cluster: tuple[str, ...] = ()) -> pd.DataFrame:
    """The attempts of the jobs that an id can mean. Another's job looks like a missing one.

    The id may be raw, an array task or range, a whole array, a part of a heterogeneous job, a
    step, or the name of an output file.
    """
    typed = typed.strip()[-300:]
    output = _OUTPUT_NAME.search(typed)
    match = _TYPED_ID.search(output[1] if output else typed)
    if not match:
        raise InputError(f"{typed[:60]!r} is not a job id. Type a number such as 4123456 or 4123456_7.")
    number, part = int(match["number"]), match["part"]
    candidates = centre.data(viewer).numbered(JobFilter(cluster), number)
    if part:
        candidates = candidates[candidates["job_id"].isin(_ids_meant(number, part))]
    candidates = candidates.sort_values(["is_last", "submit_ts", "start_ts", "attempt_id"])
    return candidates.sort_values("job_id", key=lambda ids: ids.map(natural_key), kind="stable")


def _ids_meant(number: int, part: str) -> list[str]:
    try:
        return (
            [f"{number}_{task}" for tasks in array_tasks(part) for task in tasks]
            if "[" in part
            else [f"{number}{part}"]
        )
    except ValueError as error:
        raise InputError(f"That is not an array's id: {error}. Type the array's number alone.") from error


def is_one_array(last_attempts: pd.DataFrame) -> bool:
    """Whether these are several tasks or parts of one job, and not different jobs with one id."""
    same = (last_attempts[["cluster", "job_number", "user"]].nunique(dropna=False) == 1).all()
    return bool(len(last_attempts) > 1 and same and last_attempts["job_id"].is_unique)


def job_of(centre: Centre, viewer: Viewer, candidates: pd.DataFrame, job_key: int) -> Job:
    """One of the jobs that `find_jobs` gave."""
    attempts = candidates[candidates["job_key"] == job_key]
    steps = centre.data(viewer).steps(attempts)
    steps = steps.sort_values("step_id", key=lambda ids: ids.map(lambda s: (s.isdigit(), natural_key(s))))
    return Job(attempts, steps)


def one_job(centre: Centre, viewer: Viewer, chosen: JobFilter, typed: str) -> tuple[Job, ArraySummary | None]:
    """The job that an id and a filter name. Of an array, the task that says most, and a summary."""
    candidates = find_jobs(centre, viewer, typed, chosen.cluster)
    last = candidates[candidates["is_last"] == 1]
    if filtered := [field for field in CLASS_FIELDS if getattr(chosen, field)]:
        last = last[chosen.of_classes(centre.data(viewer).rows(last["attempt_id"].to_numpy(), filtered))]
    last = last[~(last["end_ts"] < chosen.since_ts) & ~(last["submit_ts"] >= chosen.until_ts)]
    if last.empty and len(candidates):
        raise NoSuchJobError(f"Job {typed} does not match the filters. Leave them out.")
    if last.empty:
        raise NoSuchJobError(f"There is no job {typed} in the data. Check the id, or import or sync its period.")
    if is_one_array(last):
        array = summarise_array(last)
        return job_of(centre, viewer, candidates, array.telling_job_key), array
    if len(last) > 1:
        raise InputError(f"{typed} can mean {len(last):,} jobs:\n{_choices(last, centre.zone())}")
    return job_of(centre, viewer, candidates, last["job_key"].iloc[0]), None


def _choices(last: pd.DataFrame, zone: ZoneInfo) -> str:
    lines = [
        f"  {job.job_id} on {job.cluster}, {job.state}, of {job.user}"
        + (f", submitted {say_moment(job.submit_ts, zone)}" if known(job.submit_ts) else "")
        for job in rows_of(last[:_CHOICES_SHOWN])
    ]
    return "\n".join([*lines, "Give the whole id, or choose with --cluster, --user, --since or --until."])


def partition_bounds(centre: Centre, cluster: str, partition: str) -> tuple[float, float]:
    """The longest limit in seconds, and the most memory of a node in MiB; NaN where not known."""
    return _bounds(centre.database, centre.database.version(), cluster, partition)


@lru_cache(maxsize=64)
def _bounds(database: Database, _version: Version, cluster: str, partition: str) -> tuple[float, float]:
    with database.connect() as connection:
        machine = load_machine(connection).of_cluster(cluster)
    nodes = nodes_in(machine.nodes[machine.nodes["end_ts"].isna()], (partition,))
    return machine.partitions.set_index("partition")["max_limit_s"].get(partition, math.nan), nodes["mem_mb"].max()


def diagnosis(centre: Centre, viewer: Viewer, job: Job) -> Diagnosis:
    """Everyone's jobs give the context, but the diagnosis names only the owner's."""
    max_limit_s, max_mem_mb = partition_bounds(centre, job.last.cluster, str(job.last.partition))
    facts = _surroundings(centre, viewer, job.last)
    return diagnosis_of(Case.of(job.attempts, job.steps, max_limit_s=max_limit_s, max_mem_mb=max_mem_mb, **facts))


def _surroundings(centre: Centre, viewer: Viewer, job: Row) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    data, cluster, number = centre.data(viewer), JobFilter((job.cluster,)), int(job.job_number)
    near = f"job_number BETWEEN {number - _JOB_NUMBERS_AROUND} AND {number + _JOB_NUMBERS_AROUND}"
    nearest = f"abs(job_number - {number}), attempt_id"
    if job.state in {"TIMEOUT", "OUT_OF_MEMORY", "FAILED"} and known(job.user):
        owners = data.records(cluster.narrowed("user", (job.user,)), near, nearest, _MOST_AROUND, _SERIES_COLUMNS)
        facts["series"] = list(rows_of(context.runs_like(job, owners.sort_values("attempt_id"))))
    if job.state in {"FAILED", "NODE_FAIL"} and known(job.end_ts):
        together = f"abs(end_ts - {literal(job.end_ts)}) <= {context.DIED_TOGETHER_WITHIN_S}"
        where = all_of(near, one_of("state", ["FAILED", "NODE_FAIL"]), together)
        died = data.load(cluster, ["user", "state", "elapsed_s", "node_list"], where, nearest, _MOST_AROUND)
        facts["died_with"] = list(rows_of(context.died_with(job, died[died["user"] != job.user])))
    if job.state == "PENDING" and known(job.partition) and known(job.cpus):
        where = all_of(near, f"started AND cpus BETWEEN {literal(job.cpus / 2)} AND {literal(job.cpus * 2)}")
        alike = data.load(
            cluster.narrowed("partition", (job.partition,)), ["start_ts", "wait_s"], where, nearest, _MOST_AROUND
        )
        facts["similar_waits_s"] = alike.sort_index().nlargest(_WAITS_JUDGED, "start_ts")["wait_s"].dropna().tolist()
    return facts
