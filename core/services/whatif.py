"""Replays the workload under another scenario, beside the centre's own policy."""

from dataclasses import asdict, dataclass, replace

import pandas as pd

from ..errors import InputError
from ..jobs.filters import JobFilter
from ..simulate.calibration import calibrated, recorded_mean_wait_s
from ..simulate.engine import Resources
from ..simulate.results import Figures, figures_of, run_scenario
from ..simulate.scenario import Scenario
from ..simulate.workload import WORKLOAD_COLUMNS, NodePool, Workload, workload_of
from ..store import catalog
from . import predictions
from .centre import Centre, remembered
from .utilization import capacity
from .viewer import Role, Viewer

BASELINE = Scenario()


@dataclass(frozen=True)
class WhatIf:
    """Both replays have the same jobs in the same order."""

    baseline: Figures
    scenario: Figures
    baseline_jobs: pd.DataFrame
    scenario_jobs: pd.DataFrame
    recorded_mean_wait_s: float
    usable_shares: dict[str, float]  # of each pool; empty without calibration
    left_out: dict[str, list[str]]
    without_prediction: int


def simulate(centre: Centre, viewer: Viewer, chosen: JobFilter, scenario: Scenario, calibrate: bool = True) -> WhatIf:
    """All jobs on the chosen clusters are replayed; the figures are for the chosen ones."""
    viewer.require(Role.MANAGER)
    machine = JobFilter(chosen.cluster).during(chosen.window)
    workload, shares = _workload(centre, viewer, machine, calibrate)
    counted = chosen.present(centre.data(viewer).jobs)
    before = _baseline(centre, viewer, machine, calibrate)
    before = before[counted[before.index]]
    if before.empty:
        raise InputError(
            "No chosen job can be replayed: that needs a submit time, a runtime and a size. "
            "Widen the filters, or import an export with those columns."
        )
    unpredicted = 0
    if scenario.needs_predictions:
        predicted_s = predictions.runtimes_s(centre, viewer, scenario.predicted_quantile)
        workload = replace(workload, jobs=workload.jobs.assign(predicted_s=predicted_s))
        unpredicted = int(workload.jobs.loc[before.index, "predicted_s"].isna().sum())
    after = run_scenario(workload, scenario)
    after = after[counted[after.index]]
    recorded_s = recorded_mean_wait_s(replace(workload, jobs=workload.jobs.loc[before.index]))
    return WhatIf(
        figures_of(before), figures_of(after), before, after, recorded_s, shares, workload.left_out, unpredicted
    )


@remembered
def _baseline(centre: Centre, viewer: Viewer, machine: JobFilter, calibrate: bool) -> pd.DataFrame:
    return run_scenario(_workload(centre, viewer, machine, calibrate)[0], BASELINE)


@remembered
def _workload(centre: Centre, viewer: Viewer, machine: JobFilter, calibrate: bool) -> tuple[Workload, dict[str, float]]:
    data = centre.data(viewer)
    pools = [pool for cluster in data.clusters(machine) for pool in _pools(centre, viewer, cluster)]
    workload = workload_of(data.load_present(machine, WORKLOAD_COLUMNS), pools, machine.window)
    if not calibrate:
        return workload, {}
    workload, shares = calibrated(workload, BASELINE)
    return workload, {pool.label: share for pool, share in zip(pools, shares, strict=True)}


def _pools(centre: Centre, viewer: Viewer, cluster: str) -> list[NodePool]:
    """Partitions that share nodes compete for them, so they are one pool."""
    data = centre.data(viewer)
    groups: list[set[str]] = []
    for listed in data.machine.of_cluster(cluster).nodes.dropna(subset=["partitions", "cpus"])["partitions"].unique():
        names = set(listed.split(","))
        groups = [g for g in groups if not g & names] + [names.union(*(g for g in groups if g & names))]
    pools = []
    for partitions in [tuple(sorted(group)) for group in groups] if len(groups) > 1 else [()]:
        cpus = capacity(centre, viewer, cluster, partitions, "cpus")
        resources = Resources.constant(cpus.stays.amount.max(initial=0))
        pools.append(NodePool(cluster, partitions, resources, cpus.source))
    return pools


def saved_scenarios(centre: Centre, viewer: Viewer) -> dict[str, Scenario]:
    viewer.require(Role.MANAGER)
    with centre.database.connect() as connection:
        return {name: Scenario(**settings) for name, settings in catalog.load_scenarios(connection).items()}


def save_scenario(centre: Centre, viewer: Viewer, name: str, scenario: Scenario | None) -> None:
    """Keep a scenario under a name, or delete it with None."""
    viewer.require(Role.MANAGER)
    if not name.strip():
        raise InputError("Give the scenario a name.")
    with centre.database.connect() as connection:
        catalog.save_scenario(connection, name.strip(), asdict(scenario) if scenario else None)
