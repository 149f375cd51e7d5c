"""How jobs end, and what that costs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.occupancy import nodes
from ...analysis.outcomes import rates, requests
from ...analysis.outcomes.quality import STATUS_COLUMNS, status_warnings
from ...analysis.outcomes.rates import FATE_COLUMNS, WEIGHT_LABELS, Burst, Weight
from ...analysis.usage.totals import USAGE_COLUMNS, hours_used
from ...jobs.arrays import codes_of
from ...jobs.classes import Classes, largest_classes
from ...jobs.filters import JobFilter
from ...jobs.outcomes import ENDED, LOST, among
from ...jobs.periods import Period
from ...runtime.cache import cached
from ...runtime.centre import Centre


@dataclass(frozen=True)
class Breakdown:
    totals: pd.DataFrame  # of each outcome, in a row for each weight
    never_started: int
    unfinished: int
    filled_limit: int
    mean_user_rate: float  # every user counts the same, however many jobs they ran


@dataclass(frozen=True)
class Trend:
    unit: str
    periods: pd.DataFrame  # each outcome's weight, with `start_ts` and `end_ts`


@cached
def breakdown(centre: Centre, viewer: Viewer, chosen: JobFilter) -> Breakdown:
    jobs = centre.data(viewer).load(chosen, [*FATE_COLUMNS, "limit_s"])
    last = jobs["is_last"].to_numpy()
    return Breakdown(
        totals=pd.concat([rates.ended_tally(jobs, weight) for weight in WEIGHT_LABELS]).set_axis(list(WEIGHT_LABELS)),
        never_started=int((last & ~jobs["started"] & among(jobs["outcome"], ENDED)).sum()),
        unfinished=int((last & among(jobs["outcome"], ["running", "pending", "requeued"])).sum()),
        filled_limit=int(rates.filled_limit(jobs).sum()),
        mean_user_rate=float(rates.rates(by_class(centre, viewer, chosen, "user", "jobs")).mean()),
    )


@cached
def status_notes(centre: Centre, viewer: Viewer, chosen: JobFilter) -> list[str]:
    """Reasons not to take these outcomes at face value."""
    return list(status_warnings(centre.data(viewer).load(chosen, STATUS_COLUMNS)))


@cached
def by_class(centre: Centre, viewer: Viewer, chosen: JobFilter, field: str, weight: Weight) -> pd.DataFrame:
    """Each outcome's weight for each value of a field, heaviest first."""
    jobs = centre.data(viewer).load(chosen, [*FATE_COLUMNS, field])
    values = jobs[field].cat.categories
    return _heaviest_first(rates.ended_tally(jobs, weight, codes_of(jobs[field]), len(values)).set_axis(values))


@cached
def losses(centre: Centre, viewer: Viewer, chosen: JobFilter, field: str) -> pd.DataFrame:
    """CPU hours of the attempts that did not complete, by fate, for each value of a field."""
    jobs = centre.data(viewer).load_present(chosen, [*USAGE_COLUMNS, "outcome", field])
    values, hours = (jobs[field].cat.categories, np.nan_to_num(hours_used(jobs, chosen.window, "cpus")))
    return _heaviest_first(rates.tally(jobs, hours, codes_of(jobs[field]), len(values))[LOST].set_axis(values))


def _heaviest_first(table: pd.DataFrame) -> pd.DataFrame:
    total = table.sum(axis=1)
    return table.loc[total[total > 0].sort_values(ascending=False, kind="stable").index]


@cached
def trend(centre: Centre, viewer: Viewer, chosen: JobFilter, weight: Weight) -> Trend | None:
    """None if no chosen job has an end."""
    jobs = centre.data(viewer).load(chosen, [*FATE_COLUMNS, "end_ts"])
    if jobs["end_ts"].isna().all():
        return None
    window, zone = Period(jobs["end_ts"].min(), jobs["end_ts"].max() + 1), centre.zone()
    unit = rates.trend_unit(window)
    periods = rates.trend(jobs, weight, rates.calendar_edges_ts(window, zone, unit))
    return Trend(unit, periods)


@cached
def monthly_rates(centre: Centre, viewer: Viewer, chosen: JobFilter) -> pd.Series:
    """For a filter that has a trend."""
    jobs = centre.data(viewer).load(chosen, [*FATE_COLUMNS, "end_ts"])
    return rates.monthly_rates(jobs, Period(jobs["end_ts"].min(), jobs["end_ts"].max() + 1), centre.zone())


@cached
def bursts(centre: Centre, viewer: Viewer, chosen: JobFilter) -> list[Burst]:
    return rates.bursts(centre.data(viewer).load(chosen, [*FATE_COLUMNS, "user", "end_ts"]))


@cached
def limit_use(centre: Centre, viewer: Viewer, chosen: JobFilter) -> requests.LimitUse:
    return requests.limit_use(centre.data(viewer).load(chosen, requests.REQUEST_COLUMNS))


@cached
def efficiency(
    centre: Centre, viewer: Viewer, chosen: JobFilter, field: str
) -> tuple[Classes, dict[str, requests.Efficiency]]:
    jobs = centre.data(viewer).load(chosen, [*requests.EFFICIENCY_COLUMNS, field])
    classes = largest_classes(jobs, field)
    return replace(classes, codes=np.empty(0, int)), requests.efficiencies(jobs, classes.codes, len(classes.labels))


@cached
def suspect_nodes(centre: Centre, viewer: Viewer, chosen: JobFilter) -> pd.DataFrame:
    """The nodes of the chosen part of the machine, judged by everyone's jobs."""
    data = centre.data(viewer)
    tables = {
        cluster: nodes.suspect_nodes(
            data.load(chosen.machine_only().narrowed("cluster", (cluster,)), nodes.FAILURE_COLUMNS), data.placement
        )
        for cluster in data.clusters(chosen)
    }
    return pd.concat(tables, names=["cluster"]).reset_index(level=0) if tables else pd.DataFrame()
