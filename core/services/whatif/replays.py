"""The workload on its calibrated machine, and its replays. Each is worked out once."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.usage.capacity import PEAK_USE, down, nodes_in, sharing_nodes
from ...analysis.usage.intervals import HELD_COLUMNS, held
from ...errors import InputError
from ...jobs.arrays import floats, rows_of
from ...jobs.clock import WEEK_S, day_of, day_start_ts
from ...jobs.filters import JobFilter
from ...jobs.periods import Period
from ...predict.runtime.model import QUANTILE_COLUMNS
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset
from ...simulate.calibration.goodness import Fit, fit_of, fit_on_later_weeks
from ...simulate.calibration.shares import calibrated_pools, with_standstills
from ...simulate.machine import Supply, node_size, parted_by_peaks, resources_of
from ...simulate.run import run_scenario
from ...simulate.scenario.effects import FEWEST_WEEKS
from ...simulate.scenario.reruns import RERUN_COLUMNS, Reruns, find_reruns
from ...simulate.scenario.settings import Scenario
from ...simulate.slurm.schedule import Repeater
from ...simulate.textbook.orders import ORDERS
from ...simulate.workers import side_by_side
from ...simulate.workload import WORKLOAD_COLUMNS, NodePool, Resources, Workload, workload_of
from ...store.models import latest_learned
from ...store.query import Scope
from ..models import predictions, training
from ..usage.utilization import capacity
from .clusters import slurm_workload, unconfigured
from .power import with_power

RECENT_ATTEMPTS = 120_000

_RECENT_ATTEMPTS_FOR_SLURM = 25_000
_RERUNS_AMONG = 1_000_000
_MEMORY_SAMPLE = 200_000


@dataclass(frozen=True)
class ReplayScope:
    """What a replay runs on. All jobs of these clusters in this period compete."""

    cluster: tuple[str, ...]
    window: Period
    calibrate: bool
    engine: str = "textbook"

    @classmethod
    def of(cls, chosen: JobFilter, calibrate: bool = True) -> "ReplayScope":
        return cls(chosen.cluster, chosen.window, calibrate)

    @property
    def jobs(self) -> JobFilter:
        return JobFilter(self.cluster).during(self.window)


def baseline_of(centre: Centre) -> Scenario:
    """The centre's own policy, with the requested limits. The Slurm engine reads neither order nor backfill."""
    baseline = Scenario(order=centre.settings.queue_order, backfill=centre.settings.backfill)
    if baseline.needs_power:
        raise InputError(
            "queue_order is the order that made the recorded waits, and no Slurm orders by energy. Remove it from "
            f"the settings, and try that order with jobfate simulate --order {baseline.order}."
        )
    return with_weights(centre, baseline)


@cached
def recent_period(centre: Centre, viewer: Viewer, chosen: JobFilter) -> JobFilter:
    """Without a first date, whole days with about the last RECENT_ATTEMPTS, so that a replay answers at once.

    The Slurm engine is slower, so it gets fewer, as long as they span enough weeks for an interval.
    """
    if np.isfinite(chosen.since_ts):
        return chosen
    cells = centre.data(viewer).rollup(ReplayScope.of(chosen).jobs, ["arrived_quarter_ts"], scope=Scope.PRESENT)
    arrivals = cells.groupby("arrived_quarter_ts")["attempts"].sum()[::-1].cumsum()
    most = RECENT_ATTEMPTS
    if len(arrivals) and not unconfigured(centre, viewer, chosen):
        in_enough_weeks = arrivals[arrivals.index > arrivals.index[0] - (FEWEST_WEEKS + 1) * WEEK_S].iloc[-1]
        most = min(max(_RECENT_ATTEMPTS_FOR_SLURM, in_enough_weeks), most)
    if not (arrivals > most).any():
        return chosen
    from_ts, zone = float(arrivals.index[arrivals >= most][0]), centre.zone()
    return replace(chosen, since_ts=day_start_ts(day_of(from_ts, zone), zone))


@cached
def recorded_workload(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Workload:
    return load_workload(centre, viewer, stage)


def load_workload(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Workload:
    """For a single use. It is large, so keeping it would push other answers out of the cache."""
    if stage.engine == "slurm":
        return slurm_workload(centre, viewer, stage.jobs)
    data = centre.data(viewer)
    pools = [pool for name in data.clusters(stage.jobs) for pool in pools_of(centre, viewer, name, stage.calibrate)]
    recorded = workload_of(data.load_present(stage.jobs, WORKLOAD_COLUMNS), pools, stage.window)
    return with_standstills(recorded) if stage.calibrate else recorded


@cached
def workload(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Workload:
    recorded = recorded_workload(centre, viewer, stage)
    if not stage.calibrate:
        return recorded
    return replace(recorded, pools=_calibrated(centre.data(viewer), stage, recorded, baseline_of(centre)))


def _calibrated(data: Dataset, stage: ReplayScope, recorded: Workload, baseline: Scenario) -> list[NodePool]:
    """A calibration is kept like a rollup, so only a change in these jobs, their machine or its policy renews it."""

    def fitted() -> pd.DataFrame:
        pools = [pool.resources for pool in calibrated_pools(recorded, baseline)]
        return pd.DataFrame([{"user_caps": pool.user_caps.ravel(), "usable": pool.usable.ravel()} for pool in pools])

    machine = joblib.hash([(pool.partitions, pool.resources, pool.covered) for pool in recorded.pools])
    fits = data.stored(stage.jobs, ("calibration", machine, baseline, len(recorded.jobs)), fitted)
    pools = []
    for pool, fit in zip(recorded.pools, rows_of(fits), strict=True):
        caps, usable = (np.array(numbers).reshape(-1, 2) for numbers in (fit.user_caps, fit.usable))
        pools.append(replace(pool, resources=replace(pool.resources, user_caps=caps, usable=usable)))
    return pools


def with_predictions(centre: Centre, viewer: Viewer, plain: Workload, scenario: Scenario) -> Workload:
    """With the columns that predicted rules read. Each job's are from a model that knew only its past."""
    if not scenario.needs_predictions:
        return plain
    jobs, known = plain.jobs, predictions.trusted(centre, viewer, plain.jobs.index)
    stated = centre.data(viewer).machine.partitions.set_index(["cluster", "partition"])["max_limit_s"].dropna()
    by_partition = jobs.groupby(["cluster", "partition"])["limit_s"]
    # Without a stated maximum, only what has run in a partition is known to be allowed.
    longest_s = np.array([stated.get(key, seen_s) for key, seen_s in by_partition.max().items()])
    columns: dict[str, Any] = {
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


def replayed(
    centre: Centre, viewer: Viewer, stage: ReplayScope, scenario: Scenario, repeater: Repeater | None = None
) -> pd.DataFrame:
    """Every job of the stage, as `run_scenario` leaves it. Where the repeats run does not change the result."""
    model = training.model_name(centre) if scenario.needs_predictions else None
    question = replayed, viewer.scope, stage, scenario.as_replayed, model

    def changed_columns(repeater: Repeater) -> pd.DataFrame:
        plain = workload(centre, viewer, stage)
        powered = with_power(centre, viewer, stage, plain) if scenario.needs_power else plain
        jobs = run_scenario(with_predictions(centre, viewer, powered, scenario), scenario, repeater)
        return jobs.drop(columns=[name for name, recorded in plain.jobs.items() if recorded.equals(jobs[name])])

    if repeater:  # it reports to this page, so it is no part of the answer that can be repeated
        centre.remember(question, partial(changed_columns, repeater))
    unwatched = partial(side_by_side, centre.settings.dask_scheduler, lambda _: None)
    changed = centre.remember(question, partial(changed_columns, unwatched), can_repeat=True)
    unchanged = workload(centre, viewer, stage).jobs.drop(columns=changed.columns, errors="ignore")
    return pd.concat([unchanged, changed], axis=1)


@cached
def fit(centre: Centre, viewer: Viewer, stage: ReplayScope, repeats: int | None = None) -> Fit:
    baseline = replace(baseline_of(centre), repeats=repeats)
    return fit_of(workload(centre, viewer, stage), replayed(centre, viewer, stage, baseline))


@cached
def later_fit(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Fit | None:
    """On weeks that a second calibration did not see."""
    if not stage.calibrate:
        return None
    calibrate = partial(_calibrated, centre.data(viewer), stage)
    return fit_on_later_weeks(recorded_workload(centre, viewer, stage), baseline_of(centre), calibrate)


@cached
def reruns(centre: Centre, viewer: Viewer, stage: ReplayScope) -> Reruns:
    """From the stage's period, and from before it, since reruns are rare."""
    most = max(_RERUNS_AMONG, 2 * len(recorded_workload(centre, viewer, stage).jobs))
    until_then = JobFilter(stage.cluster, until_ts=stage.window.end_ts)
    return find_reruns(centre.data(viewer).load_last(until_then, RERUN_COLUMNS, most))


@cached
def pools_of(centre: Centre, viewer: Viewer, cluster: str, infer: bool) -> list[NodePool]:
    """Partitions that share nodes are one pool. Without a node list the cluster is, unless `infer` can part it."""
    data = centre.data(viewer)

    def peak_of(partition: str) -> float:
        return float(capacity(centre, viewer, cluster, (partition,), "cpus").stays.amount.sum())

    every = tuple(data.categories("partition"))
    groups = sharing_nodes(data.machine_of(cluster).nodes)
    if len(groups) > 1:
        parts = {", ".join(group): (group, _resources(centre, viewer, cluster, group)) for group in groups}
    else:
        parts = {cluster: (every, _resources(centre, viewer, cluster, ()))}
        if infer and not groups:
            counts = data.rollup(JobFilter((cluster,)), ["partition"]).groupby("partition", observed=False)["attempts"]
            parts = parted_by_peaks(parts[cluster][1], counts.sum(), peak_of) or parts
    several = len(data.categories("cluster")) > 1 and len(parts) > 1
    return [
        NodePool(f"{cluster}: {label}" if several else label, cluster, partitions, resources, data.coverage[cluster])
        for label, (partitions, resources) in parts.items()
    ]


def _resources(centre: Centre, viewer: Viewer, cluster: str, partitions: tuple[str, ...]) -> Resources:
    data = centre.data(viewer)
    machine = data.machine_of(cluster)
    nodes = nodes_in(machine.nodes.drop_duplicates("node", keep="last"), partitions)
    chosen, size = JobFilter((cluster,), partitions), {"size": "cpus / nodes"}
    sizes = data.rollup(chosen, ["size"], defining=size).groupby("size")["attempts"].sum()
    node_cpus, whole_nodes = node_size(nodes["cpus"], sizes)
    cpus, gpus = (capacity(centre, viewer, cluster, partitions, resource) for resource in ("cpus", "gpus"))
    resources = resources_of(
        Supply(cpus.stays.levels(), down(machine, "cpus", partitions, node_cpus).levels()),
        Supply(gpus.stays.levels(), down(machine, "gpus", partitions, 0).levels()),
        has_gpus=gpus.source != PEAK_USE or gpus.stays.amount.size > 0,
        mem_mb=np.inf if whole_nodes else _enforced_memory_mb(data, chosen, nodes["mem_mb"].sum()),
        last_ts=data.spans[cluster].end_ts if cluster in data.spans else 0.0,
    )
    shares = np.array([nodes_in(nodes, (name,))["cpus"].sum() for name in data.categories("partition")])
    shares = np.where((shares > 0) & (shares < nodes["cpus"].sum()), shares, np.inf)
    return replace(resources, node_cpus=node_cpus if whole_nodes else 1, partition_cpus=shares)


def _enforced_memory_mb(data: Dataset, chosen: JobFilter, mem_mb: float) -> float:
    """A site whose jobs have held more memory than there is does not schedule by it."""
    recent = data.load_last(chosen, [*HELD_COLUMNS, "req_mem_mb"], _MEMORY_SAMPLE)
    return mem_mb if mem_mb and held(recent, floats(recent["req_mem_mb"])).peak() <= mem_mb else np.inf
