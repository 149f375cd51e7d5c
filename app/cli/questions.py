"""`jobs`, `summary` and `why`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import pandas as pd
import typer

from ...core.analysis.diagnosis.log_tail import TAIL_CHARS, recognise
from ...core.analysis.job_arrays import ArraySummary, summarise_array
from ...core.errors import InputError
from ...core.jobs.clock import say_moment
from ...core.jobs.outcomes import OUTCOME_LABELS
from ...core.jobs.units import known, say_duration
from ...core.services.job import Job, find_jobs, is_one_array, job_of, verdict
from ..text import csv_text
from .options import Json, Question, asks_about_jobs
from .output import note, say, say_json, say_table

JobId = Annotated[str, typer.Argument(metavar="JOB", help="Such as 4123456, 4123456_7 or slurm-4123456.out.")]

_JOBS_SHOWN = 30
_CHOICES_SHOWN = 8


@asks_about_jobs
def jobs(
    question: Question, as_csv: Annotated[bool, typer.Option("--csv", help="Print every attempt as CSV.")] = False
) -> None:
    """List the latest attempts."""
    from ...core.services.job_list import JobSearch, export, latest

    question.note_unknown_names()
    centre, viewer, search = question.centre, question.viewer, JobSearch(question.chosen)
    if as_csv:
        for at, page in enumerate(export(centre, viewer, search)):
            sys.stdout.write(csv_text(page, header=not at))
        return
    count, rows = latest(centre, viewer, search, _JOBS_SHOWN)
    zone = centre.zone()
    say_table(
        (
            (
                *(job.job_id, job.user, job.name[:24] if known(job.name) else "", OUTCOME_LABELS[job.outcome]),
                say_moment(job.submit_ts, zone) if known(job.submit_ts) else "",
                *(say_duration(s) if known(s) else "" for s in (job.elapsed_s, job.limit_s)),
            )
            for job in rows[::-1].itertuples()
        ),
        ("Job", "User", "Name", "Outcome", "Submitted", "Ran", "Limit"),
        numbers_from=4,
    )
    if count > len(rows):
        note(f"These are the last {len(rows)} of {count:,}. --csv prints all.")


@asks_about_jobs
def summary(question: Question, as_json: Json = False) -> None:
    """Success rate, outcomes, CPU hours and utilization."""
    from ...core.services import inventory, overview
    from ..words.summary import summary_rows

    question.note_unknown_names()
    found, data = overview.summary(*question.asking), question.centre.data(question.viewer)
    use = found.utilization
    warnings = [
        w for c in data.clusters(question.chosen) for w in inventory.quality(question.centre, question.viewer, c)
    ]
    for warning in warnings:
        note(warning)
    if as_json:
        capacity = {"utilization": use.share, "capacity_cpus": use.capacity, "capacity_source": use.source}
        say_json(asdict(found) | capacity | {"warnings": warnings})
        return
    say_table(summary_rows(found))


def one_job(question: Question, typed: str) -> tuple[Job, ArraySummary | None]:
    """The job that an id and the filter options name. Of an array, the task that says most, and a summary."""
    chosen = question.chosen
    found = find_jobs(question.centre, question.viewer, typed, chosen.cluster)
    last = found[found["is_last"] == 1]
    for field in ("user", "account", "partition"):
        last = last[last[field].isin(getattr(chosen, field))] if getattr(chosen, field) else last
    if chosen.domain:
        domains = question.centre.data(question.viewer).jobs["domain"]
        last = last[domains.reindex(last["attempt_id"]).isin(chosen.domain).to_numpy()]
    last = last[~(last["end_ts"] < chosen.since_ts) & ~(last["submit_ts"] >= chosen.until_ts)]
    if last.empty:
        raise InputError(f"There is no job {typed} in the data. Check the id, or import or sync its period.")
    if is_one_array(last):
        array = summarise_array(last)
        return job_of(question.centre, found, array.telling_job_key), array
    if len(last) > 1:
        raise InputError(f"{typed} can mean {len(last):,} jobs:\n{_choices(question, last)}")
    return job_of(question.centre, found, last["job_key"].iloc[0]), None


def _choices(question: Question, last: pd.DataFrame) -> str:
    zone = question.centre.zone()
    lines = [
        f"  {job.job_id} on {job.cluster}, {job.state}, of {job.user}"
        + (f", submitted {say_moment(job.submit_ts, zone)}" if known(job.submit_ts) else "")
        for job in last[:_CHOICES_SHOWN].itertuples()
    ]
    return "\n".join([*lines, "Give the whole id, or choose with --cluster, --user, --since or --until."])


@asks_about_jobs
def why(
    question: Question,
    job_id: JobId,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="The job's log, to look for known messages.")] = None,
    as_json: Json = False,
) -> None:
    """Why a job ended as it did, and what to do next."""
    job, array = one_job(question, job_id)
    found, in_log = verdict(question.centre, job), recognise(_tail_of(log)) if log else []
    remedy, odd = found.advice + found.sbatch, array.odd[["job_id", "state", "why"]] if array else pd.DataFrame()
    if as_json:
        whole = {"outcomes": array.outcomes, "odd_tasks": odd.to_dict("records")} if array else None
        extra = {"advice": remedy, "array": whole, "log": [finding._asdict() for finding in in_log]}
        say_json({"cluster": job.last.cluster, "job_id": job.last.job_id, **asdict(found), **extra})
        return
    if array:
        say(f"Job {job.last.job_number}: {array.sentence}\n", "bold")
    say(f"Job {job.last.job_id}: {found.sentence} ({found.certainty})", "bold")
    others = [f"It could also be: {', '.join(found.alternatives).replace('_', ' ')}."] if found.alternatives else []
    sections = {
        "Evidence": found.evidence + others,
        "In the log": [f"{f.meaning} {f.advice}" for f in in_log] or (["No well-known message."] if log else []),
        "What to do": remedy,
        "Tasks that stand out": [f"{t.job_id} ({t.state}): {t.why}" for t in odd[:_CHOICES_SHOWN].itertuples()],
    }
    for title, lines in sections.items():
        if lines:
            say(f"\n{title}", "underline")
            say("\n".join(f"  {line}" for line in lines))


def _tail_of(log: Path) -> str:
    try:
        with log.open("rb") as file:
            if file.seekable():
                file.seek(max(0, log.stat().st_size - TAIL_CHARS))
            return file.read().decode(errors="replace")
    except OSError as error:
        raise InputError(f"{log} cannot be read: {error.strerror}. Check its name and your rights.") from error
