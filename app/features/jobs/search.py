"""Finds a job by its id, or in a list."""

from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

import pandas as pd
import streamlit as st

from ....core.analysis.diagnosis.arrays import summarise_array
from ....core.errors import InputError
from ....core.jobs.classes import class_label
from ....core.jobs.outcomes import OUTCOME_LABELS, outcome_of
from ....core.jobs.typed_ids import id_meant
from ....core.jobs.units import known, say_count, say_share
from ....core.services.jobs.listing import export, latest, user_summary
from ....core.services.jobs.lookup import Job, find_jobs, is_one_array, job_of, latest_run, why_one_id
from ....core.services.models.advice import own_name
from ....core.services.usage.inventory import matches
from ...ui import drill
from ...ui.escaping import markdown
from ...ui.frame import answer, no_match, nothing
from ...ui.links import link
from ...ui.phone import on_a_phone
from ...ui.session import PageContext
from ...ui.tables import download, show_rows, table
from .lines import job_lines
from .text import RERUN_CAUTION, cause_label, word_array

# What `job_rows` shows. Reading a few scattered attempts costs by the column.
ROW_COLUMNS = (
    *("cluster", "job_id", "job_key", "name", "user", "partition", "outcome"),
    *("submit_ts", "end_ts", "elapsed_s", "limit_s", "cpus"),
)

_JOBS_LISTED = 500
_LINES_ON_A_PHONE = 15
_TYPED_CHARS_KEPT = 60
_NOT_THE_LINKED_JOB = (
    "The job that this link named is not in the data. What follows has the same id, but may be another job."
)
_LABELS = {
    "job_id": "Job",
    "ended": "Outcome",
    "name": "Name",
    "submit_ts": "Submitted",
    "user": "User",
    "partition": "Partition",
    "elapsed_s": "Ran",
    "limit_s": "Time limit",
    "cpus": "CPUs",
    "why": "Stands out because",
}


def job_id_input(**look: Any) -> str:
    """The id in the address. It is not a bound widget, since links could then not change it.

    Of pasted text only the id is kept, so that no log ends up in an address.
    """
    shown = st.query_params.get("job", "")
    typed = str(
        st.text_input("Job id", shown, key=f"job-{shown}" + "+" * st.session_state.get("ids typed", 0), **look)
    ).strip()
    if typed != shown.strip():
        job_id = typed[:_TYPED_CHARS_KEPT]
        with suppress(InputError):  # which `chosen_job` shows
            job_id = id_meant(typed)
        for parameter in ("job", "on", "key"):
            st.query_params.pop(parameter, None)
        st.query_params.update({"job": job_id} if job_id else {})
        st.session_state["id read from text"] = job_id if job_id != typed else None
        st.session_state["ids typed"] = st.session_state.get("ids typed", 0) + (job_id != typed)
        st.rerun()
    return typed


def job_rows(visit: PageContext, attempts: pd.DataFrame, name: str, whole: bool = True) -> None:
    """A table of attempts, each of which opens its job. One that is not `whole` brings its own download."""
    outcome = attempts["outcome"] if "outcome" in attempts else outcome_of(attempts["state"])
    rows = attempts.assign(
        ended=outcome.map(OUTCOME_LABELS), elapsed_s=attempts["elapsed_s"].mask(outcome == "pending")
    )
    labels = {"cluster": "Cluster"} if len(visit.inventory.values["cluster"]) > 1 else {}
    labels |= {column: label for column, label in _LABELS.items() if column in rows and rows[column].notna().any()}
    if on_a_phone():
        job_lines(visit, rows.assign(outcome=outcome)[:_LINES_ON_A_PHONE])
        if len(rows) <= _LINES_ON_A_PHONE:
            return
    queries = list(map(drill.of_job, rows["cluster"], rows["job_id"], rows["job_key"]))
    with st.expander(f"All {len(rows):,} in a table") if on_a_phone() else nullcontext():
        (table if whole else show_rows)(rows, labels, name, visit.zone, queries)


def chosen_job(visit: PageContext, typed: str) -> Job | None:
    """The job that the id names. If it names several or none, this says so instead."""
    try:
        job_id = id_meant(typed)
        attempts = find_jobs(visit.centre, visit.viewer, job_id)
    except InputError as error:
        nothing(markdown(error))
        return None
    if job_id != typed or job_id == st.session_state.get("id read from text"):
        st.caption(f"That is read as job **{markdown(job_id)}**.")
    last = attempts[attempts["is_last"] == 1]
    for column, parameter in (("cluster", "on"), ("job_key", "key")):
        named = last[column].astype("str") == st.query_params.get(parameter)
        if parameter in st.query_params and len(last) and not named.any():
            st.warning(_NOT_THE_LINKED_JOB, icon=":material/link_off:")
            break
        last = last[named] if named.any() else last
    if len(last) == 1:
        return job_of(visit.centre, visit.viewer, attempts, last["job_key"].iloc[0])
    if last.empty:
        among = "in the data" if visit.viewer.sees_all else "among the jobs that you may see"
        nothing(
            f"There is no job {markdown(job_id)} {among}. Check the id. A new job shows only once jobfate has "
            "fetched the latest records from Slurm."
        )
    elif is_one_array(last):
        return _array(visit, attempts, last)
    elif len(latest := latest_run(last)) == 1:
        with st.expander(f"This job repeats. Its latest run is below; here are all {len(last):,}."):
            job_rows(visit, last[::-1], "runs")
        return job_of(visit.centre, visit.viewer, attempts, latest["job_key"].iloc[0])
    else:
        st.markdown(f"That id can mean {len(last):,} jobs. Click the one that you want.")
        st.caption(why_one_id(last))
        job_rows(visit, last, "jobs-with-this-id")
    return None


def _array(visit: PageContext, attempts: pd.DataFrame, tasks: pd.DataFrame) -> Job:
    """Sum an array up, and go on with the task that says most about it."""
    array = word_array(summarise_array(tasks))
    st.header(f"Job {tasks['job_number'].iloc[0]} as a whole", anchor=False)
    answer(array.sentence)
    if array.to_rerun:
        st.markdown("To run again just the tasks that did not complete, give sbatch this:")
        st.code(f"--array={array.to_rerun}", language=None, wrap_lines=True)
        st.caption(RERUN_CAUTION)
    if len(array.odd):
        st.markdown("These tasks differ from the rest. Click one to see what happened to it.")
        job_rows(visit, array.odd, "odd-tasks")
    with st.expander(f"All {len(tasks):,} tasks"):
        job_rows(visit, tasks, "tasks")
    return job_of(visit.centre, visit.viewer, attempts, array.telling_job_key)


def _user(visit: PageContext) -> None:
    summary = user_summary(*visit.asking)
    if not summary.ended:
        return
    with st.container(border=True):
        name = visit.chosen.user[0]
        is_own = name == own_name(visit.centre, visit.viewer)
        whose = "your" if is_own else f"{markdown(class_label('user', name))}'s"
        answer(
            f"Of {whose} {say_count(summary.ended, 'job')} that started and ended, "
            f"{say_share(summary.success_rate)} completed."
        )
        if causes := ", ".join(f"{cause_label(cause).lower()} ({count})" for cause, count in summary.causes[:4]):
            judged = say_count(sum(dict(summary.causes).values()), "job")
            st.markdown(f"What most often happened to the last {judged} that did not complete: {causes}.")
        shares = {"time": summary.limit_share, "memory": summary.memory_share}
        if used := [f"**{say_share(share)}** of the {what}" for what, share in shares.items() if known(share)]:
            st.markdown(f"The typical job uses {' and '.join(used)} that it asks for.")


def job_list(visit: PageContext) -> None:
    if len(users := visit.chosen.user or tuple(visit.inventory.values["user"])) == 1:
        _user(replace(visit, chosen=visit.chosen.narrowed("user", users)))
    criteria = {key: st.query_params.get_all(key) for key in drill.KEYS}
    with st.container(horizontal=True):
        name = st.text_input("Name contains", key="name", bind="query-params", width=240)
        outcomes = st.multiselect(
            "Outcome",
            list(OUTCOME_LABELS),
            format_func=OUTCOME_LABELS.__getitem__,
            key="outcome",
            bind="query-params",
            placeholder="Any",
            width=380,
        )
    if words := drill.in_words(criteria, visit.zone):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(" ".join(f":blue-badge[{markdown(text)}]" for text in words), width="content")
            link("jobs", "Clear", icon="close")
    search = drill.search_of(criteria, visit.chosen.narrowed("outcome", tuple(outcomes)), visit.inventory.values)
    search = replace(search, name=name.strip())
    count, attempts = latest(visit.centre, visit.viewer, search, _JOBS_LISTED, ROW_COLUMNS)
    if not count and not (visit.viewer.sees_all or visit.inventory.values["user"]):
        nothing("None of your jobs is in the data yet. A job shows once jobfate has fetched its record from Slurm.")
        return
    if not count and not matches(*visit.asking):
        no_match()
        return
    if not count:
        whose = "No job matches" if visit.viewer.sees_all else "None of the jobs that you may see matches"
        nothing(f"{whose}. Widen the dates, or remove a filter.")
        return
    newest = f"; these are the newest {len(attempts)}" if count > len(attempts) else ""
    st.markdown(f"**{say_count(count, search.noun)}**{newest}. Click one to learn why it ended as it did.")
    if search.noun == "run":
        unfinished = "" if words or outcomes else " The list includes jobs that are running, or have not started."
        st.caption(f"Most jobs have one run. A job that Slurm restarted is listed once for each run.{unfinished}")
    job_rows(visit, attempts, "jobs", whole=False)
    download("jobs", lambda: export(visit.centre, visit.viewer, search), f"All {count:,} as CSV")
