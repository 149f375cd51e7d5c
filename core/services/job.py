"""One job: finding it by any spelling of its id, and why it ended."""

import math
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..analysis.capacity import nodes_in
from ..analysis.diagnosis.case import Case, Row, Verdict
from ..analysis.diagnosis.rules import diagnose
from ..errors import InputError
from ..jobs.hostlist import natural_key
from ..store.attempts import attempts_numbered, steps_of
from ..store.machine import load_machine
from .centre import Centre
from .viewer import Viewer

_TYPED_ID = re.compile(r"(?P<number>\d{1,15})(?P<part>_\d{1,9}|\+\d{1,4})?")
_OUTPUT_NAME = re.compile(r"(?:.*/)?.*?(\d{1,15}(?:_\d{1,9})?)\.(?:out|err|log)")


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

    The id may be raw, an array task, a whole array, a part of a heterogeneous job, a step, or
    the name of an output file.
    """
    typed = typed.strip()
    output = _OUTPUT_NAME.fullmatch(typed)
    match = _TYPED_ID.search(output[1] if output else typed)
    if not match:
        raise InputError(f"{typed[:60]!r} is not a job id. Type a number such as 4123456 or 4123456_7.")
    number = int(match["number"])
    with centre.database.connect() as connection:
        found = attempts_numbered(connection, np.array([float(number)]))
    if match["part"]:
        found = found[found["job_id"] == f"{number}{match['part']}"]
    if cluster:
        found = found[found["cluster"].isin(cluster)]
    found = found[viewer.may_see(found)].sort_values(["is_last", "submit_ts", "start_ts", "attempt_id"])
    return found.sort_values("job_id", key=lambda ids: ids.map(natural_key), kind="stable")


def job_of(centre: Centre, found: pd.DataFrame, job_key: int) -> Job:
    """One of the jobs that `find_jobs` gave."""
    attempts = found[found["job_key"] == job_key]
    with centre.database.connect() as connection:
        steps = steps_of(connection, attempts["attempt_id"].to_numpy())
    steps = steps.sort_values("step_id", key=lambda ids: ids.map(lambda s: (s.isdigit(), natural_key(s))))
    return Job(attempts, steps)


def verdict(centre: Centre, job: Job) -> Verdict:
    with centre.database.connect() as connection:
        machine = load_machine(connection).of_cluster(job.last.cluster)
    limits_s = machine.partitions.set_index("partition")["max_limit_s"]
    nodes = nodes_in(machine.nodes[machine.nodes["end_ts"].isna()], (str(job.last.partition),))
    facts = {"max_limit_s": limits_s.get(job.last.partition, math.nan), "max_mem_mb": nodes["mem_mb"].max()}
    return diagnose(Case.of(job.attempts, job.steps, **facts))
