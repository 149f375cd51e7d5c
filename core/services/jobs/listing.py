"""Lists of jobs: those behind a chart, those that someone searches for, and the full export."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.outcomes.requests import cpu_efficiency, memory_efficiency
from ...analysis.usage.intervals import QUEUE_COLUMNS, queued
from ...analysis.usage.totals import hour_of_week
from ...jobs.arrays import Bools, Ints, codes_of, floats
from ...jobs.filters import JobFilter
from ...jobs.periods import Period
from ...runtime.cache import cached_per_viewer
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset

EXPORT_COLUMNS = (
    *("cluster", "job_id", "user", "account", "partition", "domain", "name", "outcome"),
    *("submit", "start", "end", "elapsed_s", "limit_s", "nodes", "cpus", "gpus"),
    *("req_mem_mb", "peak_mem_mb", "node_list"),
)
# Each range takes its lower end and leaves its upper end out.
RANGES = {
    "used_s": "Runtime",
    "limit_s": "Time limit",
    "cpus": "CPUs",
    "cpu_efficiency": "CPU efficiency",
    "memory_efficiency": "Memory efficiency",
    "hour_of_week": "Submitted",
    "end_ts": "Ended",
    "running_ts": "Running",
    "waiting_ts": "Waiting",
}

_ROWS_A_PAGE = 200_000


@dataclass(frozen=True)
class JobSearch:
    """A filter, and the finer criteria that a chart or a person can add."""

    chosen: JobFilter = field(default_factory=JobFilter)
    name: str = ""  # part of it, in any case
    node: str = ""
    ranges: tuple[tuple[str, float, float], ...] = ()


@cached_per_viewer
def find(centre: Centre, viewer: Viewer, search: JobSearch) -> Ints:
    """The ids of the attempts that match and that the viewer may see, in order of submission."""
    data = centre.data(viewer)
    about_time = any(name in {"running_ts", "waiting_ts"} for name, *_ in search.ranges)
    wanted = (search.chosen.present if about_time else search.chosen.counted)(data.jobs)
    wanted &= data.visible()
    if search.name:
        names = data.rows(np.flatnonzero(wanted), ["name"])["name"]
        found = names.cat.categories.astype("str").str.contains(search.name, case=False, regex=False)
        wanted[wanted] = np.append(found, False)[codes_of(names)]
    if search.node:
        wanted &= _ran_on(data, search.node)
    for name, lowest, highest in search.ranges:
        wanted &= _in_range(centre, data.jobs, name, Period(lowest, highest))
    ids = np.flatnonzero(wanted).astype(np.int32)
    return ids[np.argsort(data.jobs["arrived_ts"].to_numpy()[ids], kind="stable")]


def _ran_on(data: Dataset, node: str) -> Bools:
    placement, ran = data.placement, np.zeros(len(data.jobs), bool)
    if node in placement.hosts:
        host = placement.hosts.index(node)
        spans = np.flatnonzero((placement.first <= host) & (host <= placement.last))
        ran[np.searchsorted(placement.offsets, spans, side="right") - 1] = True
    return ran


def _in_range(centre: Centre, jobs: pd.DataFrame, name: str, bounds: Period) -> Bools:
    lowest, highest = bounds
    match name:
        case "running_ts":
            return np.asarray((jobs["start_ts"] < highest) & (jobs["released_ts"] >= lowest))
        case "waiting_ts":
            stays, waited = (queued(jobs[list(QUEUE_COLUMNS)], np.ones(len(jobs))), np.zeros(len(jobs), bool))
            waited[stays.row] = (stays.start_ts < highest) & (stays.end_ts > lowest)
            return waited
        case "cpu_efficiency":
            values = cpu_efficiency(jobs)
        case "memory_efficiency":
            values = memory_efficiency(jobs)
        case "hour_of_week":
            values = hour_of_week(floats(jobs["submit_ts"]), centre.zone())
        case _:
            values = floats(jobs[name])
    return (values >= lowest) & (values < highest)


def latest(centre: Centre, viewer: Viewer, search: JobSearch, most: int) -> tuple[int, pd.DataFrame]:
    """How many attempts match, and the last of them, newest first."""
    ids = find(centre, viewer, search)
    return len(ids), centre.data(viewer).rows(ids[: -most - 1 : -1])


def export(centre: Centre, viewer: Viewer, search: JobSearch) -> Iterator[pd.DataFrame]:
    """Every match with EXPORT_COLUMNS, a page at a time. There is at least one page."""
    ids, data = find(centre, viewer, search), centre.data(viewer)
    for first in range(0, len(ids) or 1, _ROWS_A_PAGE):
        yield _exported(data.rows(ids[first : first + _ROWS_A_PAGE]))


def page_after(centre: Centre, viewer: Viewer, search: JobSearch, after: int, most: int) -> tuple[int, pd.DataFrame]:
    """How many attempts match, and the first ones above an attempt id. An import cannot shift such pages."""
    ids = find(centre, viewer, search)
    later = ids[ids > after]
    first = np.sort(np.partition(later, most)[:most] if len(later) > most else later)
    return len(ids), _exported(centre.data(viewer).rows(first))


def _exported(page: pd.DataFrame) -> pd.DataFrame:
    times = {name: _iso(page[f"{name}_ts"]) for name in ("submit", "start", "end")}
    sizes = {name: page[name].astype(float).round(2) for name in ("req_mem_mb", "peak_mem_mb")}
    return page.assign(**times, **sizes)[list(EXPORT_COLUMNS)]


def _iso(moments_ts: pd.Series) -> pd.Series:
    seconds = moments_ts.fillna(0).to_numpy().astype(np.int64).astype("datetime64[s]")
    text = pd.Series(np.datetime_as_string(seconds, timezone="UTC"), moments_ts.index, dtype="str")
    return text.where(moments_ts.notna())
