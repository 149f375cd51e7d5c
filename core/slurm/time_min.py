"""All that the agent writes to Slurm. Nothing here lowers a job's TimeLimit."""

import math
import os
import re
import shlex
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..jobs.clock import MINUTE_S
from .client import Slurm, SlurmError
from .queue import QueuedJob, duration_s

_MARK = re.compile(r" ?jobfate:orig=(\d+)(?:,restored=(\d+))?")


class Mark(NamedTuple):
    """What is kept in AdminComment for the prolog."""

    asked_s: float
    restored_at: int | None  # the number of restarts at which the prolog last ran


class Glance(NamedTuple):
    """One job just now, in fields that no user can forge."""

    is_pending: bool
    limit_s: float
    admin_comment: str


def mark_in(admin_comment: str) -> Mark | None:
    mark = _MARK.search(admin_comment)
    return Mark(int(mark[1]) * MINUTE_S, int(mark[2]) if mark[2] else None) if mark else None


def glance(slurm: Slurm, job_id: str) -> Glance:
    fields = "--Format=State:|,TimeLimit:|,admin_comment:"
    row = slurm.ask("squeue", "--noheader", "--states=all", f"--jobs={job_id}", fields).removesuffix("\n")
    state, limit, comment = [*row.split("|", 2), "", ""][:3]
    return Glance(state == "PENDING", duration_s(limit), "" if comment == "(null)" else comment)


def _minutes(seconds: float) -> int:
    return math.ceil(seconds / MINUTE_S)


def _update(slurm: Slurm, job_id: str, *fields: str) -> None:
    slurm.ask("scontrol", "update", f"JobId={job_id}", *fields)


def set_plan(slurm: Slurm, job: QueuedJob, planned_s: float, for_prolog: bool) -> bool:
    """False if the job is no longer as it was listed. The plan and the mark are set in one call, or not at all."""
    now = glance(slurm, job.job_id)
    if not now.is_pending or now.limit_s != job.limit_s or "\n" in now.admin_comment:
        return False
    comment = f"{_MARK.sub('', now.admin_comment)} jobfate:orig={_minutes(job.limit_s)}".lstrip()
    _update(slurm, job.job_id, f"TimeMin={_minutes(planned_s)}", *[f"AdminComment={comment}"] * for_prolog)
    return True


def clear_plan(slurm: Slurm, job_id: str, also_time_min: bool = True) -> bool:
    """False if the job has started. Its mark then stays, since the prolog may be about to read it."""
    if also_time_min:
        _update(slurm, job_id, "TimeMin=0")
    now = glance(slurm, job_id)
    if now.is_pending and mark_in(now.admin_comment):
        # TimeMin again, so that a plan which landed meanwhile is never left without its mark.
        _update(
            slurm, job_id, *["TimeMin=0"] * also_time_min, f"AdminComment={_MARK.sub('', now.admin_comment).lstrip()}"
        )
    return now.is_pending


def _last_run(job: QueuedJob) -> int | None:
    """The number of restarts at its latest start. A requeued job keeps the limit that it ran with."""
    if job.is_pending:
        return job.restarts - 1 if job.restarts else None
    return job.restarts if job.is_running or job.state == "TIMEOUT" else None


def lacks_its_time(job: QueuedJob) -> bool:
    """Whether a job started with a cut limit, and the prolog did not run."""
    mark = mark_in(job.admin_comment)
    return bool(mark and _last_run(job) not in {None, mark.restored_at} and job.limit_s < mark.asked_s)


def restore(slurm: Slurm, job: QueuedJob) -> bool:
    """Do the prolog's work. False if there was none after all."""
    now = glance(slurm, job.job_id)
    if not (mark := mark_in(now.admin_comment)) or mark.restored_at == _last_run(job) or not now.limit_s < mark.asked_s:
        return False
    if not job.has_ended:
        asked = _minutes(mark.asked_s)
        _update(slurm, job.job_id, f"TimeLimit={asked}")
        comment = _MARK.sub(f" jobfate:orig={asked},restored={_last_run(job)}", now.admin_comment).lstrip()
        with suppress(SlurmError):  # an Operator may raise the limit, but not this
            _update(slurm, job.job_id, f"AdminComment={comment}")
    return True


def prolog_script() -> str:
    """For this machine's Slurm. slurmctld gives its prolog no PATH."""
    folder, conf = Path(shutil.which("scontrol") or "/usr/bin/scontrol").parent, os.environ.get("SLURM_CONF")
    script = Path(__file__).with_name("prolog.sh").read_text().replace("@PATH@", shlex.quote(str(folder)))
    return script.replace("@SLURM_CONF@\n", f"export SLURM_CONF={shlex.quote(conf)}\n" if conf else "")


def probe_prolog(slurm: Slurm, sbatch_options: Sequence[str], patience_s: float) -> bool | None:
    """Run a job that looks as if it was cut. Whether it got its time back; None if it did not start in time."""
    usual = ("--parsable", "--hold", "--job-name=jobfate-probe", "--output=/dev/null", "--chdir=/", "--no-requeue")
    job_id = slurm.ask("sbatch", *usual, *sbatch_options, "--time=1", "--wrap=sleep 30").strip().partition(";")[0]
    try:
        _update(slurm, job_id, "AdminComment=jobfate:orig=2")
        slurm.ask("scontrol", "release", job_id)
        deadline_s, has_started = time.monotonic() + patience_s, False
        while time.monotonic() < deadline_s:
            now = glance(slurm, job_id)
            if now.limit_s == 2 * MINUTE_S and mark_in(now.admin_comment) == Mark(2 * MINUTE_S, 0):
                return True
            if not (now.is_pending or has_started):
                deadline_s, has_started = time.monotonic() + 10, True
            time.sleep(0.5)
        return False if has_started else None
    finally:
        with suppress(SlurmError):
            slurm.ask("scancel", "--quiet", job_id)
