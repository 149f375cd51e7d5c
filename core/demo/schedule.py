"""Runs the synthetic jobs through the replay engine, and puts them on nodes."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from ..analysis.occupancy.packing import pack
from ..jobs.arrays import floats
from ..jobs.hostlist import compress
from ..simulate.textbook.engine import make_jobs, replay
from ..simulate.textbook.orders import Policy
from ..simulate.workload import Resources
from .fates import NEVER_RUN
from .site import BAD_NODE, BAD_NODE_PERIOD, BEGIN_TS, END_TS, MAINTENANCE, PARTITIONS

_ROUNDS = 7
_REQUEUE_DELAY_S = 120
_BAD_NODE_FAILURE_SHARE = 0.4
_FIRST_JOB_ID = 4_100_000


def scheduled(rng: np.random.Generator, jobs: pd.DataFrame) -> pd.DataFrame:
    """The jobs that an export of the six months would hold, with times, nodes and ids."""
    jobs = jobs.assign(eligible_ts=jobs["submit_ts"], start_ts=np.nan)
    child = jobs.index[jobs["parent"] >= 0]
    parent = jobs.loc[child, "parent"]
    jobs["end_ts"] = jobs["submit_ts"] + jobs["run_s"]
    # A follow-up's submission depends on its parent's end, so the schedule is found in rounds.
    for _ in range(_ROUNDS):
        due_ts = floats(jobs.loc[parent, "end_ts"]) + floats(jobs.loc[child, "pause_s"])
        jobs.loc[child, "submit_ts"] = due_ts
        jobs.loc[child, "eligible_ts"] = due_ts + _REQUEUE_DELAY_S * jobs.loc[child, "requeue"]
        jobs["start_ts"] = _starts(jobs)
        jobs["end_ts"] = (jobs["start_ts"] + jobs["run_s"]).fillna(jobs["submit_ts"] + 900)
    jobs = _on_bad_node(rng, _placed(_with_exact_requeues(jobs)))
    return _as_exported(_numbered(jobs))


def _starts(jobs: pd.DataFrame) -> pd.Series:
    start_ts = pd.Series(np.nan, jobs.index)
    wanted = ["eligible_ts", "run_s", "limit_s", "slots"]
    running = jobs.loc[~jobs["fate"].isin(NEVER_RUN), [*wanted, "partition"]]
    for number, partition in enumerate(PARTITIONS):
        its_jobs = running[running["partition"] == number].sort_values("eligible_ts", kind="stable")
        records = make_jobs(*(floats(its_jobs[column]) for column in wanted))
        # The margin is for the seconds that Slurm takes to stop a job.
        closed = MAINTENANCE._replace(start_ts=MAINTENANCE.start_ts - 30)
        replay(records, Resources(Resources.constant(partition.slots).capacity, [closed]), Policy())
        start_ts[its_jobs.index] = records["start_ts"]
    return start_ts


def _with_exact_requeues(jobs: pd.DataFrame) -> pd.DataFrame:
    """A requeued attempt begins when the last one ends. Where the rounds missed that, it is a new job."""
    parent_end_ts = floats(jobs["end_ts"])[jobs["parent"]]
    requeue = jobs["requeue"] & (parent_end_ts <= jobs["start_ts"].fillna(jobs["submit_ts"]))
    submit_ts = jobs["submit_ts"].mask(requeue, parent_end_ts)
    unfollowed = (jobs["fate"] == "requeued") & ~jobs.index.isin(jobs.loc[requeue, "parent"])
    return jobs.assign(
        requeue=requeue,
        task=jobs["task"].mask(jobs["requeue"] & ~requeue, -1),
        submit_ts=submit_ts,
        eligible_ts=np.maximum(jobs["eligible_ts"], submit_ts),
        fate=jobs["fate"].mask(unfollowed, "preempted"),
    )


def _placed(jobs: pd.DataFrame) -> pd.DataFrame:
    node_list = pd.Series("None assigned", jobs.index)
    for number, partition in enumerate(PARTITIONS):
        its_jobs = jobs[jobs["start_ts"].notna() & (jobs["partition"] == number)]
        times_ts = floats(its_jobs["start_ts"]), floats(its_jobs["end_ts"])
        offsets, first, last = (a.tolist() for a in pack(*times_ts, its_jobs["slots"].to_numpy(), partition.slots))
        node_list.loc[its_jobs.index] = np.array(
            [_node_list(number, tuple(first[a:b]), tuple(last[a:b])) for a, b in pairwise(offsets)], object
        )
    return jobs.assign(node_list=node_list)


@lru_cache(maxsize=4096)
def _node_list(number: int, firsts: tuple[int, ...], lasts: tuple[int, ...]) -> str:
    partition = PARTITIONS[number]
    slots = (slot for first, last in zip(firsts, lasts, strict=True) for slot in range(first, last + 1))
    return compress(partition.prefix, [slot // partition.slots_a_node + 1 for slot in slots], partition.digits)


def _on_bad_node(rng: np.random.Generator, jobs: pd.DataFrame) -> pd.DataFrame:
    """Faulty memory ends jobs early, which frees their slots and so overbooks nothing."""
    hit = (jobs["node_list"] == BAD_NODE) & jobs["start_ts"].between(*BAD_NODE_PERIOD)
    hit &= (jobs["fate"] == "completed") & (rng.random(len(jobs)) < _BAD_NODE_FAILURE_SHARE)
    run_s = jobs["run_s"].mask(hit, np.ceil(jobs["run_s"] * rng.uniform(0.3, 1, len(jobs))))
    end_ts = jobs["end_ts"].mask(hit, jobs["start_ts"] + run_s)
    return jobs.assign(fate=jobs["fate"].mask(hit, "bus_error"), run_s=run_s, end_ts=end_ts)


def _numbered(jobs: pd.DataFrame) -> pd.DataFrame:
    order = jobs.sort_values(["submit_ts", "project", "task"]).index
    raw_id = pd.Series(_FIRST_JOB_ID + np.arange(len(jobs)), order).sort_index()
    array_id = raw_id.groupby([jobs["project"], jobs["submit_ts"]]).transform("min")
    job_id = raw_id.astype("str").mask(jobs["task"] >= 0, array_id.astype("str") + "_" + jobs["task"].astype("str"))
    for child, parent in jobs.loc[jobs["requeue"], "parent"].items():
        raw_id[child], job_id[child] = raw_id[parent], job_id[parent]
    return jobs.assign(raw_id=raw_id, job_id=job_id).loc[order]


def _as_exported(jobs: pd.DataFrame) -> pd.DataFrame:
    jobs = jobs[(jobs["end_ts"] >= BEGIN_TS) & (jobs["submit_ts"] < END_TS)]
    unfinished, started = jobs["end_ts"] >= END_TS, jobs["start_ts"] < END_TS
    return jobs.assign(
        fate=jobs["fate"].mask(unfinished & started, "running").mask(unfinished & ~started, "pending"),
        run_s=(np.minimum(jobs["end_ts"], END_TS - 1) - jobs["start_ts"]).where(started, 0),
        start_ts=jobs["start_ts"].where(started),
        end_ts=jobs["end_ts"].mask(unfinished),
        node_list=jobs["node_list"].where(started, "None assigned"),
    )
