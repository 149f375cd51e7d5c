"""One job: finding it by any spelling of its id, and why it ended."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..analysis.capacity import nodes_in
from ..analysis.diagnosis import context
from ..analysis.diagnosis.case import Case, Row, Verdict
from ..analysis.diagnosis.rules import diagnose
from ..errors import InputError
from ..jobs.hostlist import natural_key
from ..jobs.units import known
from ..readers.job_ids import array_tasks
from ..store import surroundings
from ..store.attempts import attempts_numbered, steps_of
from ..store.machine import load_machine
from .centre import Centre
from .viewer import Viewer

_TYPED_ID = re.compile(r"(?P<number>\d{1,15})(?P<part>_\d{1,9}|\+\d{1,4}|_\[[\d,:%-]+\])?")
_OUTPUT_NAME = re.compile(r"(\d{1,15}(?:_\d{1,9})?)\.(?:out|err|log)$")
_WAITS_JUDGED = 200


@dataclass(frozen=True)
class Job:
    """A chain of attempts as stored, in order, with the steps of all of them."""

    attempts: pd.DataFrame
    steps: pd.DataFrame

    @property
    def last(self) -> Row:
        return next(self.attempts.tail(1).itertuples())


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
    with centre.database.connect() as connection:
        found = attempts_numbered(connection, np.array([float(number)]))
    if part:
        found = found[found["job_id"].isin(_ids_meant(number, part))]
    if cluster:
        found = found[found["cluster"].isin(cluster)]
    found = found[viewer.may_see(found)].sort_values(["is_last", "submit_ts", "start_ts", "attempt_id"])
    return found.sort_values("job_id", key=lambda ids: ids.map(natural_key), kind="stable")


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


def job_of(centre: Centre, found: pd.DataFrame, job_key: int) -> Job:
    """One of the jobs that `find_jobs` gave."""
    attempts = found[found["job_key"] == job_key]
    with centre.database.connect() as connection:
        steps = steps_of(connection, attempts["attempt_id"].to_numpy())
    steps = steps.sort_values("step_id", key=lambda ids: ids.map(lambda s: (s.isdigit(), natural_key(s))))
    return Job(attempts, steps)


def partition_bounds(centre: Centre, cluster: str, partition: str) -> tuple[float, float]:
    """The longest limit in seconds, and the most memory of a node in MiB; NaN where not known."""
    with centre.database.connect() as connection:
        machine = load_machine(connection).of_cluster(cluster)
    nodes = nodes_in(machine.nodes[machine.nodes["end_ts"].isna()], (partition,))
    return machine.partitions.set_index("partition")["max_limit_s"].get(partition, math.nan), nodes["mem_mb"].max()


def verdict(centre: Centre, job: Job) -> Verdict:
    """Everyone's jobs give the context, but the verdict names only the owner's."""
    max_limit_s, max_mem_mb = partition_bounds(centre, job.last.cluster, str(job.last.partition))
    facts = _surroundings(centre, job.last)
    return diagnose(Case.of(job.attempts, job.steps, max_limit_s=max_limit_s, max_mem_mb=max_mem_mb, **facts))


def _surroundings(centre: Centre, job: Row) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    with centre.database.connect() as connection:
        around = connection, job.cluster, int(job.job_number)
        if job.state in {"TIMEOUT", "OUT_OF_MEMORY", "FAILED"} and known(job.user):
            facts["series"] = list(context.series_of(job, surroundings.of_user(*around, job.user)).itertuples())
        if job.state in {"FAILED", "NODE_FAIL"} and known(job.end_ts):
            moment = job.end_ts - context.DIED_TOGETHER_WITHIN_S, job.end_ts + context.DIED_TOGETHER_WITHIN_S
            facts["died_with"] = list(context.died_with(job, surroundings.died_between(*around, *moment)).itertuples())
        if job.state == "PENDING" and known(job.partition) and known(job.cpus):
            alike = surroundings.of_like_size(*around, job.partition, job.cpus).nlargest(_WAITS_JUDGED, "start_ts")
            wait_s = alike["start_ts"] - np.fmax(alike["submit_ts"], alike["eligible_ts"])
            facts["similar_waits_s"] = wait_s.dropna().clip(lower=0).tolist()
    return facts
