"""The workload on its calibrated machine, and its replays. Each is worked out once."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...errors import InputError
from ...jobs.clock import day_of, day_start_ts
from ...jobs.filters import JobFilter
from ...jobs.periods import Period
from ...predict.runtime.model import QUANTILE_COLUMNS
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...simulate.calibration.goodness import Fit, fit_of, fit_on_later_weeks
from ...simulate.calibration.shares import calibrated_pools, with_standstills
from ...simulate.run import run_scenario
from ...simulate.scenario.reruns import RERUN_COLUMNS, Reruns, find_reruns
from ...simulate.scenario.settings import Scenario
from ...simulate.textbook.orders import ORDERS
from ...simulate.workload import WORKLOAD_COLUMNS, Workload, workload_of
from ...store.searches import latest_learned
from ..models import predictions, training
from .node_pools import pools_of

RECENT_ATTEMPTS = 120_000

_RERUNS_AMONG = 1_000_000


@dataclass(frozen=True)
class ReplayScope:
    """What a replay runs on. All jobs of these clusters in this period compete."""

    cluster: tuple[str, ...]
    window: Period
    calibrate: bool

    @classmethod
    def of(cls, chosen: JobFilter, calibrate: bool = True) -> "ReplayScope":
        return cls(chosen.cluster, chosen.window, calibrate)

    @property
    def jobs(self) -> JobFilter:
        return JobFilter(self.cluster).during(self.window)


def baseline_of(centre: Centre) -> Scenario:
    """The centre's own policy, with the requested limits."""
    return with_weights(centre, Scenario(order=centre.settings.queue_order, backfill=centre.settings.backfill))


@cached
def recent_period(centre: Centre, viewer: Viewer, chosen: JobFilter) -> JobFilter:
    """Without a first date, whole days with about the last RECENT_ATTEMPTS, so that a replay answers at once."""
    if np.isfinite(chosen.since_ts):
        return chosen
    jobs = centre.data(viewer).jobs
    arrived_ts = jobs["arrived_ts"].to_numpy()
    arrived_ts = arrived_ts[ReplayScope.of(chosen).jobs.present(jobs) & ~np.isnan(arrived_ts)]
    if len(arrived_ts) <= RECENT_ATTEMPTS:
        return chosen
    from_ts, zone = np.partition(arrived_ts, -RECENT_ATTEMPTS)[-RECENT_ATTEMPTS], centre.zone()
    return replace(chosen, since_ts=day_start_ts(day_of(from_ts, zone), zone))


@cached
def _recorded(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Workload:
    data = centre.data(viewer)
    pools = [pool for name in data.clusters(stage.jobs) for pool in pools_of(centre, viewer, name, stage.calibrate)]
    found = workload_of(data.load_present(stage.jobs, WORKLOAD_COLUMNS), pools, stage.window)
    return with_standstills(found) if stage.calibrate else found


@cached
def workload(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Workload:
    found = _recorded(centre, viewer, stage)
    return replace(found, pools=calibrated_pools(found, baseline_of(centre))) if stage.calibrate else found


def with_predictions(centre: Centre, viewer: Viewer, plain: Workload, scenario: Scenario) -> Workload:
    """With the columns that predicted rules read. Each job's are from a model that knew only its past."""
    if not scenario.needs_predictions:
        return plain
    jobs, known = plain.jobs, predictions.trusted(centre, viewer, plain.jobs.index)
    stated = centre.data(viewer).machine.partitions.set_index(["cluster", "partition"])["max_limit_s"].dropna()
    by_partition = jobs.groupby(["cluster", "partition"])["limit_s"]
    # Without a stated maximum, only what has run in a partition is known to be allowed.
    longest_s = np.array([stated.get(key, seen_s) for key, seen_s in by_partition.max().items()])
    columns = {
        "predicted_s": known[QUANTILE_COLUMNS[scenario.predicted_quantile]],
        "predicted_mem_mb": known["memory_bound_mb"],
        "timeout_probability": known["timeout_probability"],
        "max_limit_s": longest_s[by_partition.ngroup()],
    }
    return replace(plain, jobs=jobs.assign(**columns))


def with_weights(centre: Centre, scenario: Scenario) -> Scenario:
    """A learned order that brings no weights gets those of the last search."""
    if scenario.weights or not ORDERS[scenario.order].weights:
        return scenario
    if not (weights := latest_learned(centre.home / "searches").get(scenario.order)):
        raise InputError("That order has not been learned yet. Run a search: jobfate recommend, or Find the best.")
    return replace(scenario, weights=tuple(weights))


def replayed(centre: Centre, viewer: Viewer, stage: ReplayScope, scenario: Scenario) -> pd.DataFrame:
    """Every job of the stage, as `run_scenario` leaves it."""
    model = training.model_name(centre) if scenario.needs_predictions else None
    return _replayed(centre, viewer, stage, scenario.as_replayed, model)


@cached
def _replayed(
    centre: Centre, viewer: Viewer, stage: ReplayScope, scenario: Scenario, _model: str | None
) -> pd.DataFrame:
    return run_scenario(with_predictions(centre, viewer, workload(centre, viewer, stage), scenario), scenario)


@cached
def fit(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Fit:
    return fit_of(workload(centre, viewer, stage), replayed(centre, viewer, stage, baseline_of(centre)))


@cached
def later_fit(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Fit | None:
    """On weeks that a second calibration did not see."""
    return fit_on_later_weeks(_recorded(centre, viewer, stage), baseline_of(centre)) if stage.calibrate else None


@cached
def reruns(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Reruns:
    """From the stage's period, and from before it, since reruns are rare."""
    data = centre.data(viewer)
    ids = np.flatnonzero(JobFilter(stage.cluster, until_ts=stage.window.end_ts).present(data.jobs))
    most = max(_RERUNS_AMONG, 2 * len(workload(centre, viewer, stage).jobs))
    return find_reruns(data.rows(ids[-most:], RERUN_COLUMNS))
