"""The machine that a replay runs on: which partitions compete for which nodes, and what was in service."""

from dataclasses import replace

import numpy as np

from ...access.viewer import Viewer
from ...analysis.usage.capacity import PEAK_USE, down, nodes_in, sharing_nodes
from ...analysis.usage.intervals import HELD_COLUMNS, held
from ...jobs.arrays import floats
from ...jobs.filters import JobFilter
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset
from ...simulate.machine import Supply, node_size, parted_by_peaks, resources_of
from ...simulate.workload import NodePool, Resources
from ..usage.utilization import capacity

_MEMORY_SAMPLE = 200_000


@cached
def pools_of(centre: Centre, viewer: Viewer, cluster: str, infer: bool) -> list[NodePool]:
    """Partitions that share nodes are one pool. Without a node list the cluster is, unless `infer` can part it."""
    data = centre.data(viewer)

    def peak_of(partition: str) -> float:
        return float(capacity(centre, viewer, cluster, (partition,), "cpus").stays.amount.sum())

    every = tuple(data.categories("partition"))
    groups = sharing_nodes(data.machine.of_cluster(cluster).nodes)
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
    machine = data.machine.of_cluster(cluster)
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
