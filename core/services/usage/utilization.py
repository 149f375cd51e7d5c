"""Use against capacity, over the time that the data covers."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.occupancy.nodes import busy_nodes
from ...analysis.usage.capacity import PEAK_USE, Capacity, capacity_of
from ...analysis.usage.intervals import HELD_COLUMNS, Intervals, held
from ...jobs.arrays import floats
from ...jobs.filters import JobFilter
from ...jobs.machine import Resource
from ...jobs.periods import within
from ...jobs.units import ratio
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset


@dataclass(frozen=True)
class Utilization:
    share: float  # never clipped: over 1 means that something is wrong with the data
    capacity: float  # on average
    source: str


def in_use(data: Dataset, jobs: pd.DataFrame, resource: Resource) -> Intervals:
    """What the attempts held of a resource. They need HELD_COLUMNS and that resource."""
    if resource == "nodes":
        return busy_nodes(jobs, data.placement)
    return held(jobs, floats(jobs[resource]))


@cached
def capacity(centre: Centre, viewer: Viewer, cluster: str, partitions: tuple[str, ...], resource: Resource) -> Capacity:
    """The capacity of a cluster, or of some of its partitions."""
    data = centre.data(viewer)

    def peak_use() -> float:
        jobs = data.load_present(JobFilter((cluster,), partitions), [*HELD_COLUMNS, resource])
        return float(np.ceil(round(in_use(data, jobs, resource).peak(), 6)))

    configured = getattr(centre.settings.capacity.get(cluster), resource, None)
    return capacity_of(data.machine.of_cluster(cluster), resource, partitions, configured, peak_use)


@cached
def utilization(centre: Centre, viewer: Viewer, chosen: JobFilter, resource: Resource) -> Utilization:
    """The chosen jobs' share of their clusters' or partitions' capacity."""
    data = centre.data(viewer)
    used = offered = amount = 0.0
    sources = set()
    for cluster in data.clusters(chosen):
        covered = within(data.coverage[cluster], chosen.window)
        own = capacity(centre, viewer, cluster, chosen.partition, resource)
        jobs = data.load_present(chosen.narrowed("cluster", (cluster,)), [*HELD_COLUMNS, resource])
        if (own_offered := own.stays.seconds_in(covered).sum()) and (jobs.empty or jobs[resource].notna().any()):
            used += in_use(data, jobs, resource).seconds_in(covered).sum()
            offered += own_offered
            amount += own_offered / sum(period.length_s for period in covered)
            sources.add(own.source)
    return Utilization(ratio(used, offered), amount or math.nan, " and ".join(sorted(sources)) or PEAK_USE)
