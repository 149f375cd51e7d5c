"""The stop switch, undoing, and the watchdog behind the prolog."""

import time
from contextlib import suppress
from typing import Any

import pandas as pd

from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import JobfateError
from ...jobs.arrays import rows_of
from ...runtime.audit import record
from ...runtime.centre import Centre
from ...slurm import site, time_min
from ...slurm.client import Slurm, SlurmError
from ...slurm.queue import QueuedJob, read_queue
from ...store import audit
from .readiness import mode_of

CHANGED_STATES = ("setting", "set")
WAS_STOPPED = "the agent was stopped"  # the note on a plan that is set again once it resumes

_PROLOG_PATIENCE_S = 5


def stop(centre: Centre, viewer: Viewer, cluster: str, reason: str) -> None:
    """A running agent or watchdog then undoes all changes. It stays stopped over restarts."""
    viewer.require(Role.ADMIN)
    audit.set_fact(centre.database, cluster, "stopped", {"reason": reason, "ts": time.time()})
    record(centre, viewer, "agent", f"stopped on {cluster}")


def resume(centre: Centre, viewer: Viewer, cluster: str) -> None:
    viewer.require(Role.ADMIN)
    audit.set_fact(centre.database, cluster, "stopped", None)
    record(centre, viewer, "agent", f"resumed on {cluster}")


def why_stopped(centre: Centre, cluster: str) -> str | None:
    stopped = audit.fact(centre.database, cluster, "stopped")
    return str(stopped["reason"]) if stopped else None


def release(centre: Centre, slurm: Slurm, action: Any, job: QueuedJob, note: str) -> bool:
    """Take the agent's values off a waiting job. A TimeMin that its owner has set since stays.

    The listing may be older than the plan, and an action that is being set may still land.
    """
    is_owners = job.time_min_s > 0 and job.time_min_s != action.predicted_s
    cleared = time_min.clear_plan(slurm, job.job_id, also_time_min=not is_owners)
    if cleared and (action.state == "set" or job.time_min_s > 0):
        audit.update_actions(centre.database, [{"id": action.id, "state": "released", "note": note}])
    return cleared


def current_actions(centre: Centre, cluster: str, queue: dict[str, QueuedJob]) -> pd.DataFrame:
    """The open actions. A job that is requeued after its end still has its plan, so its action is reopened first."""
    for job in (job for job in queue.values() if job.is_pending and job.restarts and job.time_min_s > 0):
        for row in rows_of(audit.actions_on(centre.database, cluster, job.job_id).tail(1)):
            if not row.is_open and row.state == "set" and row.predicted_s == job.time_min_s:
                audit.update_actions(centre.database, [{"id": row.id, "is_open": True}])
    return audit.open_actions(centre.database, cluster)


def undo(centre: Centre, slurm: Slurm, actions: pd.DataFrame, queue: dict[str, QueuedJob]) -> int:
    """Returns how many waiting jobs were cleared. One failure does not keep the others from it."""
    cleared, failures = 0, []
    changed = {row.job_id: row for row in rows_of(actions[actions["state"].isin(CHANGED_STATES)])}
    for job in (job for job in queue.values() if job.is_pending):
        try:
            if row := changed.get(job.job_id):
                cleared += release(centre, slurm, row, job, WAS_STOPPED)
            elif time_min.mark_in(job.admin_comment):  # its record is lost, as after a restore
                cleared += time_min.clear_plan(slurm, job.job_id)
        except SlurmError as error:
            failures.append(error)
    if failures:
        raise SlurmError(f"{len(failures):,} jobs could not be cleared; run jobfate agent undo again. {failures[0]}")
    return cleared


def mend_missed_restores(centre: Centre, slurm: Slurm, cluster: str, queue: dict[str, QueuedJob]) -> list[str]:
    """Give cut jobs their time back, and at the first of them stop for good. Returns their ids."""
    missed = []
    for job in filter(time_min.lacks_its_time, queue.values()):
        try:
            if (job.is_pending or time.time() - job.start_ts >= _PROLOG_PATIENCE_S) and time_min.restore(slurm, job):
                missed.append(job)
        except SlurmError:  # it may still be cut, so this counts all the same
            missed.append(job)
    if not missed:
        return []
    # slurmctld lists an ended job for some minutes, during which staff may have mended the prolog.
    proof = audit.fact(centre.database, cluster, "proof")
    if proof is None and why_stopped(centre, cluster):
        return [job.job_id for job in missed if not job.has_ended]
    if missed := [job for job in missed if not job.has_ended or job.start_ts > (proof or {}).get("ts", 0)]:
        audit.set_fact(centre.database, cluster, "proof", None)
        stop(centre, OPERATOR, cluster, f"The prolog did not give job {missed[0].job_id} its time back.")
    return [job.job_id for job in missed]


def watch(centre: Centre, slurm: Slurm) -> tuple[list[str], int]:
    """One round of the watchdog. Returns the jobs whose restore was missed, and how many were cleared."""
    config, queue = site.read_config(slurm), read_queue(slurm)
    cluster = config.cluster
    missed = mend_missed_restores(centre, slurm, cluster, queue)
    with suppress(JobfateError):
        audit.set_fact(centre.database, cluster, "watchdog_ts", time.time())
    must_undo = why_stopped(centre, cluster) or not mode_of(centre, config)
    return missed, undo(centre, slurm, current_actions(centre, cluster, queue), queue) if must_undo else 0


def stop_and_undo(centre: Centre, viewer: Viewer, slurm: Slurm, cluster: str) -> tuple[int, int]:
    """Returns how many waiting jobs were cleared, and how many still run with a TimeMin."""
    stop(centre, viewer, cluster, "Staff ran jobfate agent undo.")
    queue = read_queue(slurm)
    mend_missed_restores(centre, slurm, cluster, queue)
    cleared = undo(centre, slurm, current_actions(centre, cluster, queue), queue)
    return cleared, sum(job.is_running and job.time_min_s > 0 for job in queue.values())
