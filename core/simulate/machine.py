"""Infers the machine that a replay runs on: what was in service, and which partitions have nodes of their own."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats
from ..jobs.periods import level_at, periods_where
from .workload import Resources

_OUTAGE_BELOW_SHARE = 0.05
_OWN_POOL_FROM_SHARE = 0.02  # of the jobs
_PEAKS_OVERLAP_SHARE = 0.02
_WHOLE_NODES_FROM_SHARE = 0.99


class Supply(NamedTuple):
    """One resource over time, as `periods.levels` gives it."""

    whole: tuple[Floats, Floats]
    down: tuple[Floats, Floats]

    def at(self, from_ts: Floats) -> tuple[Floats, Floats]:
        """What there was from each moment on, and what of that was in service. From the last on, all is."""
        nominal, most = level_at(self.whole, from_ts), self.whole[1].max(initial=0)
        nominal = np.where(nominal > 0, nominal, most)
        return nominal, np.append(np.maximum(nominal - level_at(self.down, from_ts), 0)[:-1], most)


def node_size(listed_cpus: pd.Series, jobs_by_size: pd.Series) -> tuple[float, bool]:
    """The CPUs of a node, and whether jobs take whole ones. Jobs are counted by their CPUs a node."""
    cpus = float(max(listed_cpus.dropna(), default=max(jobs_by_size.index, default=1)))
    return cpus, jobs_by_size.get(cpus, 0) >= _WHOLE_NODES_FROM_SHARE * jobs_by_size.sum() > 0


def resources_of(cpus: Supply, gpus: Supply, has_gpus: bool, mem_mb: float, last_ts: float) -> Resources:
    """After the record ends at `last_ts` the machine is whole, so that every job gets to run."""
    changes_ts = np.unique(np.concatenate([moments_ts for supply in (cpus, gpus) for moments_ts, _ in supply]))
    from_ts = np.r_[-np.inf, changes_ts[changes_ts < last_ts], last_ts]
    nominal, in_service = cpus.at(from_ts)
    gpu_counts = gpus.at(from_ts)[1] if has_gpus else np.full(len(from_ts), np.inf)
    memory_mb = mem_mb * (np.maximum(in_service, 1) / max(in_service.max(), 1))
    outages = periods_where(from_ts, in_service < _OUTAGE_BELOW_SHARE * nominal)
    return Resources(np.column_stack([from_ts, in_service, gpu_counts, memory_mb]), outages)


def parted_by_peaks(
    whole: Resources, jobs_by_partition: pd.Series, peak_of: Callable[[str], float]
) -> dict[str, tuple[tuple[str, ...], Resources]]:
    """Partitions whose peaks add up to no more than the machine have nodes of their own.

    The one with the highest peak takes the rest of the machine, and the partitions that few jobs use.
    """
    counts = jobs_by_partition.sort_values(ascending=False, kind="stable")
    busy = counts.index[counts >= _OWN_POOL_FROM_SHARE * counts.sum()]
    peaks = {name: peak_of(name) for name in busy} if len(busy) > 1 else {}
    if not peaks or sum(peaks.values()) > (1 + _PEAKS_OVERLAP_SHARE) * whole.most_cpus or not all(peaks.values()):
        return {}
    main = max(peaks, key=peaks.__getitem__)
    peaks[main] = max(peaks[main], whole.most_cpus - sum(peaks.values()) + peaks[main])
    members = {name: (name,) for name in peaks} | {main: (main, *counts.index.difference(busy))}
    shares = {name: whole.capacity * [1, peak / whole.most_cpus, 1, 1] for name, peak in peaks.items()}
    return {name: (members[name], replace(whole, capacity=shares[name].round(), node_cpus=1)) for name in peaks}
