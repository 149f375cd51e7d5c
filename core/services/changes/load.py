"""How long a period's jobs would have waited if nothing but the load had changed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.usage.capacity import sharing_nodes
from ...jobs.filters import JobFilter
from ...jobs.periods import Period, level_at
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...simulate.run import run_scenario
from ...simulate.scenario.settings import Scenario
from ...simulate.workload import CAPACITY, NodePool, named
from ...store.query import Scope
from ..usage.utilization import capacity
from ..whatif.replays import ReplayScope, load_workload

MOST_ATTEMPTS = 600_000  # of a period

# A real machine is never all usable, and near its limit waits depend steeply on how much of it is.
_USABLE_SHARES = (1.0, 0.9, 0.8)
# It knows neither the requested limits nor the priorities, so a change in those cannot pass for one in the load.
_FIXED_POLICY = Scenario(limits="actual")


@cached
def replayed_waits(
    centre: Centre, viewer: Viewer, cluster: tuple[str, ...], window: Period, change_ts: float
) -> pd.DataFrame | None:
    """By attempt, its wait in each replay on the nodes from before the change. None if there are too many, or none."""
    if centre.data(viewer).count(JobFilter(cluster).during(window), scope=Scope.PRESENT) > MOST_ATTEMPTS:
        return None
    workload = load_workload(centre, viewer, ReplayScope(cluster, window, calibrate=True))
    if workload.jobs.empty:
        return None
    pools, waits_s = [_as_before(centre, viewer, pool, change_ts) for pool in workload.pools], {}
    for share in _USABLE_SHARES:
        usable = [replace(p, resources=replace(p.resources, usable=np.array([[-np.inf, share]]))) for p in pools]
        waits_s[f"at {share}"] = run_scenario(replace(workload, pools=usable), _FIXED_POLICY)["wait_s"]
    return pd.DataFrame(waits_s).dropna()


def _as_before(centre: Centre, viewer: Viewer, pool: NodePool, change_ts: float) -> NodePool:
    """With its downtime, but without the nodes that were added or removed later."""
    has_own_nodes = len(sharing_nodes(centre.data(viewer).machine_of(pool.cluster).nodes)) > 1
    listed = capacity(centre, viewer, pool.cluster, pool.partitions if has_own_nodes else (), "cpus").stays.levels()
    from_ts = named(pool.resources.capacity, CAPACITY)["from_ts"]
    # From the last moment on, and wherever none are listed, the pool has the most CPUs that it ever had.
    cpus = np.append(level_at(listed, np.append(change_ts - 1, from_ts[:-1])), 0)
    cpus = np.where(cpus > 0, cpus, listed[1].max(initial=1))
    factor = np.where(from_ts >= change_ts, cpus[0] / cpus[1:], 1)
    table = np.column_stack([from_ts, np.round(pool.resources.capacity[:, 1:] * factor[:, None])])
    return replace(pool, resources=replace(pool.resources, capacity=table))
