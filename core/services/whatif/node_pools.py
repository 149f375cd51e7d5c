"""The machine that a replay runs on: which partitions compete for which nodes, and what was in service."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.usage.capacity import PEAK_USE, down, nodes_in, sharing_nodes
from ...analysis.usage.intervals import HELD_COLUMNS, held
from ...jobs.arrays import Floats, floats
from ...jobs.filters import JobFilter
from ...jobs.machine import Resource
from ...jobs.periods import level_at, periods_where
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...simulate.workload import NodePool, Resources
from ..usage.utilization import capacity

_OUTAGE_BELOW_SHARE = 0.05
_OWN_POOL_FROM_SHARE = 0.02  # of the jobs
_PEAKS_OVERLAP_SHARE = 0.02
_WHOLE_NODES_FROM_SHARE = 0.99
_MEMORY_SAMPLE = 200_000


@cached
def pools_of(centre: Centre, viewer: Viewer, cluster: str, infer: bool) -> list[NodePool]:
    """Partitions that share nodes are one pool. Without a node list the cluster is, unless `infer` can part it."""
    data = centre.data(viewer)
    every = tuple(data.jobs["partition"].cat.categories)
    groups = sharing_nodes(data.machine.of_cluster(cluster).nodes)
    if len(groups) > 1:
        parts = {", ".join(group): (group, _resources(centre, viewer, cluster, group)) for group in groups}
    else:
        parts = {cluster: (every, _resources(centre, viewer, cluster, ()))}
        if infer and not groups:
            parts = _parted_by_peaks(centre, viewer, cluster, parts[cluster][1]) or parts
    several = len(data.jobs["cluster"].cat.categories) > 1 and len(parts) > 1
    return [
        NodePool(f"{cluster}: {label}" if several else label, cluster, partitions, resources, data.coverage[cluster])
        for label, (partitions, resources) in parts.items()
    ]


def _resources(centre: Centre, viewer: Viewer, cluster: str, partitions: tuple[str, ...]) -> Resources:
    data = centre.data(viewer)
    machine = data.machine.of_cluster(cluster)
    nodes = nodes_in(machine.nodes.drop_duplicates("node", keep="last"), partitions)
    jobs = data.load_present(JobFilter((cluster,), partitions), [*HELD_COLUMNS, "cpus", "nodes", "req_mem_mb"])
    sizes = (jobs["cpus"] / jobs["nodes"]).dropna()
    node_cpus = float(nodes["cpus"].max() if nodes["cpus"].notna().any() else sizes.max() if len(sizes) else 1)
    whole_nodes = bool(len(sizes)) and (sizes == node_cpus).mean() >= _WHOLE_NODES_FROM_SHARE

    counted: dict[Resource, float] = {"cpus": node_cpus, "gpus": 0}
    there = [capacity(centre, viewer, cluster, partitions, resource) for resource in counted]
    steps = [
        (whole.stays.levels(), down(machine, resource, partitions, size).levels())
        for whole, (resource, size) in zip(there, counted.items(), strict=True)
    ]
    # After the record ends the machine is whole, so that every job gets to run.
    last_ts = data.spans[cluster].end_ts if cluster in data.spans else 0.0
    changes_ts = np.unique(np.concatenate([part[0] for pair in steps for part in pair]))
    from_ts = np.r_[-np.inf, changes_ts[changes_ts < last_ts], last_ts]
    (nominal, cpus), (_, gpus) = (_in_service(*pair, from_ts) for pair in steps)
    outages = periods_where(from_ts, cpus < _OUTAGE_BELOW_SHARE * nominal)
    mem_mb = np.inf if whole_nodes else _enforced_memory_mb(nodes, jobs)
    no_gpus = there[1].source == PEAK_USE and not gpus.any()
    table = np.column_stack([from_ts, cpus, gpus + (np.inf if no_gpus else 0), np.full(len(cpus), mem_mb)])
    table[:, 3] *= np.maximum(cpus, 1) / max(cpus.max(), 1)
    own_cpus = [nodes_in(nodes, (name,))["cpus"].sum() for name in data.jobs["partition"].cat.categories]
    shares = np.array([own if 0 < own < nodes["cpus"].sum() else np.inf for own in own_cpus])
    return Resources(table, outages, node_cpus=node_cpus if whole_nodes else 1, partition_cpus=shares)


def _in_service(whole: tuple[Floats, Floats], out: tuple[Floats, Floats], from_ts: Floats) -> tuple[Floats, Floats]:
    """What there was from each moment on, and what of that was in service."""
    nominal, most = level_at(whole, from_ts), whole[1].max(initial=0)
    nominal = np.where(nominal > 0, nominal, most)
    return nominal, np.append(np.maximum(nominal - level_at(out, from_ts), 0)[:-1], most)


def _enforced_memory_mb(nodes: pd.DataFrame, jobs: pd.DataFrame) -> float:
    """A site whose jobs have held more memory than there is does not schedule by it."""
    mem_mb, recent = float(nodes["mem_mb"].sum()), jobs.tail(_MEMORY_SAMPLE)
    return mem_mb if mem_mb and held(recent, floats(recent["req_mem_mb"])).peak() <= mem_mb else np.inf


def _parted_by_peaks(
    centre: Centre, viewer: Viewer, cluster: str, whole: Resources
) -> dict[str, tuple[tuple[str, ...], Resources]]:
    """Partitions whose peaks add up to no more than the machine have nodes of their own.

    The one with the highest peak takes the rest of the machine, and the partitions that few jobs use.
    """
    counts = centre.data(viewer).load_present(JobFilter((cluster,)), ["partition"])["partition"].value_counts()
    busy = counts.index[counts >= _OWN_POOL_FROM_SHARE * counts.sum()]
    if len(busy) < 2:
        return {}
    peaks = {name: capacity(centre, viewer, cluster, (name,), "cpus").stays.amount.sum() for name in busy}
    if sum(peaks.values()) > (1 + _PEAKS_OVERLAP_SHARE) * whole.most_cpus or not all(peaks.values()):
        return {}
    main = max(peaks, key=peaks.__getitem__)
    peaks[main] = max(peaks[main], whole.most_cpus - sum(peaks.values()) + peaks[main])
    members = {name: (name,) for name in peaks} | {main: (main, *counts.index.difference(busy))}
    shares = {name: whole.capacity * [1, peak / whole.most_cpus, 1, 1] for name, peak in peaks.items()}
    return {name: (members[name], replace(whole, capacity=shares[name].round(), node_cpus=1)) for name in peaks}
