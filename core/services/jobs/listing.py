"""Lists of jobs: those behind a chart, those that someone searches for, the full export, and one user's in sum."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...advise.work import stem_of
from ...analysis.diagnosis.case import Case
from ...analysis.diagnosis.rules import first_match
from ...analysis.outcomes.rates import FATE_KEYS, success_rate
from ...analysis.usage.totals import EPOCH_WEEKDAY
from ...errors import InputError
from ...jobs.arrays import Ints, rows_of
from ...jobs.clock import HOUR_S
from ...jobs.columns import JOB, TABLE_COLUMNS
from ...jobs.filters import JobFilter
from ...jobs.hostlist import span_of
from ...jobs.outcomes import ENDED
from ...runtime.cache import cached_per_viewer
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset
from ...store import catalog
from ...store.measures import on_nodes
from ...store.query import Scope
from ...store.sql import all_of, any_of, in_range, literal, one_of, wall_clock
from ..usage.nodes import bad_nodes
from ..usage.occupancy import hours_of_rhythm

_DETAILS = (
    *("priority", "constraints", "exclusive", "dependency", "array_throttle", "energy_j"),
    *("gpu_type", "gpu_devices", "gpu_shards", "gpu_mps", "gpu_util_pct", "gpu_mem_mb"),
)
EXPORT_COLUMNS = (
    *("cluster", "job_id", "user", "account", "partition", "domain", "name", "outcome"),
    *("submit", "start", "end", "elapsed_s", "limit_s", "nodes", "cpus", "gpus"),
    *("req_mem_mb", "peak_mem_mb", "node_list"),
    *("qos", "eligible", "wait_s", "exit_code", "exit_signal", "cause", "cpu_used_s", "billing", "is_last"),
    *_DETAILS,
)
MOMENTS = ("submit", "eligible", "start", "end")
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
    # Hours of the week, in those weeks that the weekly rhythm counts.
    "submitted_hour": "Submitted",
    "running_hour": "Running",
}


class Subset(NamedTuple):
    """The rows that a kind of figure counts, so that its list can hold just those."""

    label: str
    noun: str  # `job` if each job has one row, and `run` if a requeued job has a row for each time that it was queued
    where: str
    scope: Scope = Scope.COUNTED


SUBSETS = {
    "jobs": Subset("Only the last run of a restarted job", "job", "is_last"),
    "ended": Subset("Started and have ended", "job", "ran_and_ended"),
    "limited": Subset("Ended, and had a time limit", "job", "ran_and_ended AND used_s + limit_s IS NOT NULL"),
    "measured": Subset("Ended after a minute or more", "job", "is_sampled"),
    "observed": Subset("Started, with a known runtime", "job", "is_observed"),
    "waited": Subset("Started, with a known wait", "run", "wait_s IS NOT NULL"),
    "present": Subset("Waited or ran in these dates", "run", "true", Scope.PRESENT),
    "ran": Subset("Started, and were there in these dates", "run", "started", Scope.PRESENT),
    "hit": Subset("Failed during its run of failures", "run", "true"),  # needs a `node`
    "lost": Subset("Used CPU time and did not complete", "run", "is_lost AND cpus_used_s > 0", Scope.PRESENT),
}

_NEWEST_FIRST = "arrived_ts DESC NULLS FIRST, attempt_id DESC"
_LAST_ENDED_FIRST = "left_ts DESC, attempt_id DESC"
_LISTED = ("job_id", "user", "name", "outcome", "submit_ts", "elapsed_s", "limit_s")
_ROWS_A_PAGE = 200_000
JOBS_DIAGNOSED = 200


class JobSet(Protocol):
    """Jobs that another service picks, which no condition on their columns describes. It must be hashable."""

    def attempt_ids(self, centre: Centre, viewer: Viewer) -> Ints: ...


@dataclass(frozen=True)
class JobSearch:
    """A filter, and the finer criteria that a chart or a person can add."""

    chosen: JobFilter = field(default_factory=JobFilter)
    name: str = ""  # part of it, in any case
    node: str = ""
    ranges: tuple[tuple[str, float, float], ...] = ()
    only: str = ""  # one of SUBSETS
    work: str | None = None  # a job name with # for each number in it. Empty is a job without a name.
    among: JobSet | None = None

    @property
    def noun(self) -> str:
        """What a row of the list is: a `job`, or one `run` of a job that may have been requeued."""
        if self.among:
            return "job"
        return SUBSETS[self.only].noun if self.only else "run"


def _matching(centre: Centre, viewer: Viewer, search: JobSearch) -> tuple[str, Scope]:
    """The condition on the attempts that match and that the viewer may see."""
    data = centre.data(viewer)
    conditions = [data.visible_sql, *(_in_range(centre, data, search.chosen, *ends) for ends in search.ranges)]
    if search.name:
        conditions.append(data.name_sql(search.name))
    if search.node:
        is_host_list = "[" in search.node or "," in search.node
        conditions.append(
            on_nodes(JobFilter(node=(search.node,)).node_spans() if is_host_list else [span_of(search.node)])
        )
    if search.only == "hit":
        runs = [node.run for node in bad_nodes(centre, viewer, search.chosen) if node.name == search.node]
        conditions.append(one_of("attempt_id", [int(attempt_id) for run in runs for attempt_id in run.attempt_ids]))
    if search.work is not None:
        conditions.append(_of_work(data, search.chosen, search.work))
    if search.among:
        conditions.append(one_of("attempt_id", search.among.attempt_ids(centre, viewer).tolist()))
    subset = SUBSETS[search.only] if search.only else Subset("", "run", "")
    is_about_time = any(name in {"running_ts", "waiting_ts"} for name, *_ in search.ranges)
    return all_of(*conditions, subset.where), Scope.PRESENT if is_about_time else subset.scope


def _of_work(data: Dataset, chosen: JobFilter, work: str) -> str:
    return data.named_sql(chosen, lambda names: stem_of(names) == work) if work else "name IS NULL"


def _in_range(centre: Centre, data: Dataset, chosen: JobFilter, name: str, lowest: float, highest: float) -> str:
    low, high = literal(lowest), literal(highest)
    match name:
        case "running_ts":
            return f"start_ts < {high} AND released_ts >= {low}"
        case "waiting_ts":
            return all_of(f"dequeued_ts > greatest(ready_ts, {low}) AND ready_ts < {high}", data.ready_sql(chosen))
        case "submitted_hour" | "running_hour":
            condition = {
                "submitted_hour": "submit_ts >= {} AND submit_ts < {}",
                "running_hour": "released_ts > {} AND start_ts < {} AND used_s > 0",
            }[name]
            periods = hours_of_rhythm(data, chosen, centre.zone(), lowest, highest)
            return any_of(*(condition.format(*map(literal, period)) for period in periods))
        case "hour_of_week":
            hours = f"floor({wall_clock('submit_ts', centre.zone(), data.whole_span)} / {HOUR_S})"
            hour = f"({hours} + {EPOCH_WEEKDAY * 24}) % 168"
            return f"{hour} >= {low} AND {hour} < {high}"
    if name not in JOB | RANGES:
        raise InputError(f"Jobs cannot be searched by {name!r}. Choose from {', '.join(RANGES)}.")
    return in_range(name, lowest, highest)


def _ids(centre: Centre, viewer: Viewer, search: JobSearch, order: str, most: int | None, after: int = -1) -> Ints:
    where, scope = _matching(centre, viewer, search)
    return (
        centre.data(viewer)
        .load(search.chosen, [], f"{where} AND attempt_id > {after:d}", order, most, scope)
        .index.to_numpy()
    )


@cached_per_viewer
def _count(centre: Centre, viewer: Viewer, search: JobSearch) -> int:
    return centre.data(viewer).count(search.chosen, *_matching(centre, viewer, search))


def find(centre: Centre, viewer: Viewer, search: JobSearch) -> Ints:
    """The ids of the attempts that match and that the viewer may see, in order of submission."""
    return _ids(centre, viewer, search, "arrived_ts, attempt_id", None)


@cached_per_viewer
def latest(
    centre: Centre, viewer: Viewer, search: JobSearch, most: int, columns: tuple[str, ...] = TABLE_COLUMNS
) -> tuple[int, pd.DataFrame]:
    """How many attempts match, and the last of them, newest first."""
    ids = _ids(centre, viewer, search, _NEWEST_FIRST, most)
    return _count(centre, viewer, search), centre.data(viewer).rows(ids, columns)


class Listed(NamedTuple):
    total: int
    rows: pd.DataFrame  # the last of them, newest first


@cached_per_viewer
def by_stage(centre: Centre, viewer: Viewer, chosen: JobFilter, most: int, most_ended: int) -> dict[str, Listed]:
    """The jobs that are `waiting` and `running`, and those that `ended` last, whose total is only of those listed."""
    data = centre.data(viewer)
    where = all_of(data.visible_sql, "is_last")
    unfinished = data.load(chosen.narrowed("outcome", ("pending", "running")), _LISTED, where, _NEWEST_FIRST)
    ended = data.load(chosen.narrowed("outcome", tuple(ENDED)), _LISTED, where, _LAST_ENDED_FIRST, most_ended)
    is_waiting = unfinished["outcome"] == "pending"
    stages = {"waiting": unfinished[is_waiting], "running": unfinished[~is_waiting], "ended": ended}
    return {stage: Listed(len(rows), rows[:most]) for stage, rows in stages.items()}


def known_until_ts(centre: Centre, viewer: Viewer, chosen: JobFilter) -> float:
    """The time of the chosen clusters' last sync or newest record, or NaN if they have neither."""
    data = centre.data(viewer)
    with centre.database.connect() as connection:
        synced_ts = catalog.load_clusters(connection)["synced_until_ts"].dropna()
    spans, clusters = data.spans, data.clusters(chosen)
    moments_ts = (synced_ts.get(name, spans[name].end_ts - 1) for name in clusters if name in spans)
    return float(max(moments_ts, default=np.nan))


def exported(centre: Centre, viewer: Viewer, rows: pd.DataFrame) -> pd.DataFrame:
    """Listed attempts with EXPORT_COLUMNS."""
    return _as_text(_exported(centre.data(viewer), rows.index.to_numpy()))


def export(centre: Centre, viewer: Viewer, search: JobSearch) -> Iterator[pd.DataFrame]:
    """Every match with EXPORT_COLUMNS, a page at a time. There is at least one page."""
    return map(_as_text, table(centre, viewer, search))


def table(centre: Centre, viewer: Viewer, search: JobSearch) -> Iterator[pd.DataFrame]:
    """Likewise, with moments as such and not as text."""
    ids, data = find(centre, viewer, search), centre.data(viewer)
    for first in range(0, len(ids) or 1, _ROWS_A_PAGE):
        yield _exported(data, ids[first : first + _ROWS_A_PAGE])


def page_after(centre: Centre, viewer: Viewer, search: JobSearch, after: int, most: int) -> tuple[int, pd.DataFrame]:
    """How many attempts match, and the first ones above an attempt id. An import cannot shift such pages."""
    ids = _ids(centre, viewer, search, "attempt_id", most, after)
    return _count(centre, viewer, search), _as_text(_exported(centre.data(viewer), ids))


def causes_of(data: Dataset, ids: Ints) -> pd.Series:
    """The cause that `why` gives for each of these attempts, which the viewer must be able to see."""
    attempts, steps = data.stored_rows(ids), defaultdict(list)
    for step in rows_of(data.steps(attempts)):
        steps[step.attempt_id].append(step)
    causes = [first_match(Case([row], steps[row.attempt_id])).cause for row in rows_of(attempts)]
    return pd.Series(causes, attempts.index, "str")


def _exported(data: Dataset, ids: Ints) -> pd.DataFrame:
    page = data.rows(ids, [*TABLE_COLUMNS, "exit_code", "exit_signal", "derived_exit_code", *_DETAILS])
    # Diagnosing a job takes far longer than reading it, and most jobs leave no doubt.
    is_plain = (page["state"] == "COMPLETED") & ~(page["derived_exit_code"] > 0) & ~(page["exit_signal"] > 0)
    causes = causes_of(data, np.union1d(ids[~is_plain], data.with_odd_steps(ids)))
    page["cause"] = causes.reindex(page.index, fill_value="completed")
    times = {name: pd.to_datetime(page[f"{name}_ts"] // 1, unit="s", utc=True) for name in MOMENTS}
    sizes = {
        name: page[name].astype(float).round(2) for name in ("req_mem_mb", "peak_mem_mb", "cpu_used_s", "gpu_mem_mb")
    }
    return page.assign(**times, **sizes, gpus=page["gpus"].astype(float).round(6))[list(EXPORT_COLUMNS)]


def _as_text(page: pd.DataFrame) -> pd.DataFrame:
    for name in MOMENTS:
        text = np.datetime_as_string(page[name].to_numpy("datetime64[s]"), timezone="UTC")
        page[name] = pd.Series(text, page.index, "str").where(page[name].notna())
    return page


@dataclass(frozen=True)
class UserSummary:
    ended: int
    success_rate: float
    causes: list[tuple[str, int]]  # of the latest jobs that did not complete, commonest first
    limit_share: float  # what the typical job uses of its request
    memory_share: float


@cached_per_viewer
def user_summary(centre: Centre, viewer: Viewer, chosen: JobFilter) -> UserSummary:
    data = centre.data(viewer)
    columns = [*FATE_KEYS, "limit_share", "memory_efficiency"]
    ended = data.load(chosen, columns, all_of("ran_and_ended", data.visible_sql))
    latest = ended.index[ended["outcome"] != "completed"][-JOBS_DIAGNOSED:]
    return UserSummary(
        ended=len(ended),
        success_rate=success_rate(ended),
        causes=Counter(causes_of(data, latest.to_numpy())).most_common(),
        limit_share=ended["limit_share"].median(),
        memory_share=ended["memory_efficiency"].median(),
    )
