"""What took a table of single attempts, and now takes the cells of a rollup."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jobfate.app.features.data.text import say_doubts
from jobfate.core.access.viewer import Viewer
from jobfate.core.analysis.occupancy import gaps, nodes
from jobfate.core.analysis.occupancy.floor_plan import FloorPlan, illustrative_plan, node_plan
from jobfate.core.analysis.outcomes import quality, rates, requests, suspects
from jobfate.core.analysis.usage import coverage, totals
from jobfate.core.analysis.usage.intervals import Grid, Intervals, held
from jobfate.core.jobs import table
from jobfate.core.jobs.arrays import Floats, Ints, floats, relabel, weighted_median
from jobfate.core.jobs.clock import HOUR_S
from jobfate.core.jobs.columns import ARMS, NEITHER
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.hostlist import natural_key
from jobfate.core.jobs.machine import Resource
from jobfate.core.jobs.outcomes import is_lost
from jobfate.core.jobs.periods import Period
from jobfate.core.jobs.placement import Placement
from jobfate.core.jobs.schema import UNASSIGNED
from jobfate.core.runtime.centre import Centre
from jobfate.core.runtime.dataset import EVERY_JOB, Dataset
from jobfate.core.services.usage import timeline as timelines
from jobfate.core.store.engine import run
from jobfate.core.store.measures import MEASURES as SQL
from jobfate.core.store.query import ASSIGNED_FIELDS, measured_sql

SURVIVAL_COLUMNS = (*rates.FATE_KEYS, "used_s")
FATE_COLUMNS, REQUEST_COLUMNS = (*SURVIVAL_COLUMNS, "cpus"), (*SURVIVAL_COLUMNS, "limit_s")
EFFICIENCY_COLUMNS = (*REQUEST_COLUMNS, "cpus", "cpu_used_s", "req_mem_mb", "peak_mem_mb")
STATUS_COLUMNS = (*REQUEST_COLUMNS, "state_inferred")
QUALITY_COLUMNS = (*EFFICIENCY_COLUMNS, "runaway", "suspended_s", "state_inferred", "limit_inferred", "arrived_ts")
USAGE_COLUMNS = ("start_ts", "released_ts", "arrived_ts", "used_s", "cpus", "gpus", "billing")
COMPARED_COLUMNS = ("cluster", "user", "partition", *FATE_COLUMNS, "end_ts", "limit_s", "wait_s")
_LATER_COLUMNS = ("gpus", "gpu_shards", "start_ts", "released_ts")  # that doubts have come to need


def _measured(jobs: pd.DataFrame, *names: str, window: Period = EVERY_JOB.window) -> pd.DataFrame:
    """Each attempt as a cell of its own, with these measures."""
    added = [name for name in names if name in SQL]
    query = measured_sql(", ".join(added), "true", window, window != EVERY_JOB.window, {})
    cells = run(query, jobs=pa.table(jobs.drop(columns=list(SQL), errors="ignore").reset_index(drop=True)))
    columns = {name: cells[name].fill_null(False) if cells[name].type == "bool" else cells[name] for name in added}
    return jobs.assign(attempts=1, **{name: column.to_numpy() for name, column in columns.items()})


def measure_of(name: str) -> Callable[[pd.DataFrame], Any]:
    return lambda jobs: (_measured(jobs, name) if name in SQL else jobs)[name].to_numpy()


cpu_efficiency, memory_efficiency, observed = map(measure_of, ("cpu_efficiency", "memory_efficiency", "is_observed"))


def filled_limit(jobs: pd.DataFrame) -> pd.Series:
    return _measured(jobs, "filled_limit")["filled_limit"]


def lost_cpu_hours(jobs: pd.DataFrame) -> Floats:
    return rates.weights_of(jobs, "cpu") * is_lost(jobs)


def seconds_used(jobs: pd.DataFrame, window: Period) -> Floats:
    return np.nan_to_num(floats(_measured(jobs, "used_inside_s", window=window)["used_inside_s"]))


def hours_used(jobs: pd.DataFrame, window: Period, resource: str) -> Floats:
    return seconds_used(jobs, window) * floats(jobs[resource]) / HOUR_S


def usage_by(jobs: pd.DataFrame, window: Period, field: str) -> pd.DataFrame:
    return totals.usage_by(_measured(jobs, *totals.USAGE_SUMS, window=window), field)


def status_warnings(jobs: pd.DataFrame) -> Iterator[str]:
    return iter(say_doubts(quality.status_doubts(_measured(jobs, *quality.STATUS_KEYS))))


def quality_warnings(jobs: pd.DataFrame) -> list[str]:
    whole = jobs.assign(**{name: np.nan for name in _LATER_COLUMNS if name not in jobs})
    return say_doubts(quality.quality_doubts(_measured(whole, *quality.QUALITY_KEYS)))


def limit_use(jobs: pd.DataFrame) -> requests.LimitUse:
    ended = _measured(jobs, "ran_and_ended", "limit_share").query("ran_and_ended and used_s.notna()")
    return requests.limit_use(ended, ended["limit_share"].median())


def efficiencies(jobs: pd.DataFrame, codes: Ints, classes: int) -> dict[str, requests.Efficiency]:
    cells = _measured(jobs, "is_sampled", *requests.EFFICIENCY_KEYS, *requests.EFFICIENCY_SUMS)
    return requests.efficiencies(cells[cells["is_sampled"]], codes[cells["is_sampled"]], classes)


def covered_periods(recorded: pd.DataFrame, jobs: pd.DataFrame) -> list[Period]:
    used_s, cpus = floats(jobs["used_s"].fillna(0)), floats(jobs["cpus"].fillna(1))
    first_ts = np.fmin.reduce(floats(jobs["arrived_ts"]), initial=np.inf)
    return coverage.coverage_from(recorded, first_ts, lambda: weighted_median(used_s, used_s * cpus))


def in_use(data: Dataset, jobs: pd.DataFrame, resource: Resource) -> Intervals:
    return nodes.busy_nodes(jobs, data.placement) if resource == "nodes" else held(jobs, floats(jobs[resource]))


def suspect_nodes(jobs: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    return suspects.suspects_among([suspects.visits_of(jobs, placement)])


def worst_gaps(
    grid: Grid, capacity: Floats, in_use: Floats, down: Floats, waiting: Intervals, jobs: pd.DataFrame, most: int
) -> list[gaps.Gap]:
    queue_in = partial(gaps.queue_among, jobs.astype({"partition": "category", "user": "category"}), waiting)
    return gaps.worst_gaps(grid, capacity, in_use, down, grid.mean(waiting), queue_in, most)


def floor_plan(jobs: pd.DataFrame, placement: Placement, listed: pd.DataFrame, cpus_stated: float) -> FloorPlan:
    placed, ran = np.diff(placement.offsets)[jobs.index] > 0, jobs["released_ts"] > jobs["start_ts"]
    if placed.sum() < max(ran.sum() / 2, 1):
        return illustrative_plan(jobs, len(placement.offsets) - 1, cpus_stated)
    sizes = pd.Series(nodes.inferred_node_cpus(jobs, placement), list(placement.hosts))
    return node_plan(jobs, placement, listed, lambda: sizes)


def plan_of(centre: Centre, viewer: Viewer, cluster: str) -> FloorPlan:
    plan = timelines.plan_of(centre, viewer, cluster)
    return plan if plan.illustrative else plan.holding(centre.data(viewer).placement)


@wraps(timelines.timeline)
def timeline(centre: Centre, viewer: Viewer, chosen: JobFilter, *args: Any, **kwargs: Any) -> object:
    drawn = timelines.timeline(centre, viewer, chosen, *args, **kwargs)
    return drawn and replace(drawn, plan=plan_of(centre, viewer, chosen.cluster[0]))


def derive(stored: pd.DataFrame, partitions: pd.DataFrame) -> pd.DataFrame:
    maxima_s = partitions.dropna(subset="max_limit_s").set_index(["cluster", "partition"])["max_limit_s"]
    jobs = stored.astype(dict.fromkeys(table.CATEGORY_COLUMNS, "category"))
    jobs = jobs.assign(**{name: jobs[name] == 1 for name in table.FLAG_COLUMNS})
    for name in ASSIGNED_FIELDS:
        names = jobs[name].astype("str").fillna(UNASSIGNED)
        jobs[name] = pd.Categorical(names, sorted(names.unique(), key=natural_key))
    jobs = jobs.assign(**table.derived_columns(jobs, dict(zip(maxima_s.index, maxima_s, strict=True))))
    latest_ts = jobs.groupby("cluster")["left_ts"].transform("max")
    return jobs.assign(left_ts=jobs["left_ts"].mask(jobs["outcome"] == "pending", latest_ts))


def arm_of(jobs: pd.DataFrame, assigned: pd.DataFrame) -> pd.Series:
    """`assigned` has `cluster`, `job_id`, `submit_ts` and `arm`. Without it, all jobs have one category."""
    arms = pd.Series(pd.Categorical.from_codes(np.zeros(len(jobs), np.int8), pd.Index([NEITHER])), jobs.index)
    if assigned.empty:
        return arms
    key, arms = ["cluster", "job_id"], relabel(arms, [NEITHER, None], list(ARMS))
    late = jobs.loc[jobs["submit_ts"] >= assigned["submit_ts"].min(), key].astype("str")
    matched = late.join(assigned.drop_duplicates(key, keep="last").set_index(key)["arm"], on=key)["arm"].dropna()
    arms[matched.index] = matched.to_numpy()
    return arms
