"""Three ways to say what a job will ask for, and the job script that is handed back corrected."""

import math

import streamlit as st

from ....core.advise.script import Request, request_in, script_diff, with_options
from ....core.jobs.sbatch import parse_memory_mb, parse_time_s
from ....core.services.jobs.lookup import Job
from ...ui.frame import choice
from ...ui.session import PageContext
from ..jobs.search import chosen_job, job_id_input


def pasted_script(label: str, key: str) -> str:
    return st.text_area(
        f"{label}. It is read, but never run or stored.",
        height=150,
        key=key,
        placeholder="#!/bin/bash\n#SBATCH --job-name=align\n#SBATCH --time=24:00:00",
    )


def corrected_script(script: str, options: dict[str, str]) -> None:
    if not script.strip():
        return
    if not (diff := script_diff(script, options, "your script")):
        st.caption("Your script asks for this already.")
        return
    if "signal" in options and "trap" not in script:
        st.warning("Add the trap before you submit this, or the signal kills the job.", icon=":material/warning:")
    st.code(diff, language="diff")
    corrected = with_options(script, options)
    st.download_button("The corrected script", corrected, "job.sh", on_click="ignore", icon=":material/download:")


_SOURCES = {"script": "A script", "job": "A past job", "form": "A form"}


def request_form(visit: PageContext) -> tuple[Request | Job | None, str]:
    """What to advise on, once there is something, and the script to correct."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        source = choice("Advise on", _SOURCES, "source")
        if source == "job":
            typed = job_id_input(width=220)
        else:
            users = visit.inventory.values["user"]
            likely = (*st.session_state.get("user", ()), visit.viewer.name, *users[:1] * (len(users) == 1))
            default = next((users.index(user) for user in likely if user in users), None)
            user = st.selectbox("Whose job it is", users, default, key="owner", placeholder="Choose a user", width=220)
    if source == "job":
        job = chosen_job(visit, typed) if typed else None
        return job, pasted_script("Paste its script, to have it corrected", "script") if job else ""
    if source == "form":
        return _form(visit, user), ""
    script = pasted_script("Paste the script", "script")
    return (request_in(script, user) if user and script.strip() else None), script


def _form(visit: PageContext, user: str | None) -> Request | None:
    first, second = st.columns(4), st.columns(4)
    name = first[0].text_input("Job name")
    partition = first[1].selectbox(
        "In partition", visit.inventory.values["partition"], None, placeholder="Your usual one"
    )
    time = first[2].text_input("Time limit now", placeholder="Such as 12:00:00")
    memory = first[3].text_input("Memory a node now", placeholder="Such as 16G")
    nodes, cpus = (
        column.number_input(label, 1, 10**7) for column, label in zip(second, ("Nodes", "CPUs in all"), strict=False)
    )
    gpus = second[2].number_input("GPUs in all", 0, 10**6)
    if not user:
        return None
    return Request(
        user=user,
        name=name.strip() or None,
        partition=partition,
        limit_s=parse_time_s(time) if time.strip() else math.nan,
        nodes=nodes,
        cpus=cpus,
        gpus=gpus,
        mem_mb=parse_memory_mb(memory) * nodes if memory.strip() else math.nan,
    )
