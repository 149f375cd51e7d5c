"""What a pool of nodes has to give, over time."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..jobs.arrays import Floats
from ..jobs.periods import Period


@dataclass(frozen=True)
class Resources:
    """Falling capacity stops no running job; jobs are planned around outages.

    In a table over time, a row holds from its first number on, and the first row from the beginning.
    """

    capacity: Floats  # rows of: from when, CPUs, GPUs, memory
    outages: list[Period] = field(default_factory=list)
    usable: Floats = field(default_factory=lambda: np.array([[-np.inf, 1.0]]))  # rows of: from when, share
    node_cpus: float = 1  # where jobs take whole nodes, capacity comes in these
    user_caps: Floats = field(default_factory=lambda: np.empty((0, 2)))  # for each user: CPUs, jobs
    partition_cpus: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def constant(cls, cpus: float, gpus: float = np.inf, mem_mb: float = np.inf) -> "Resources":
        return cls(np.array([[-np.inf, cpus, gpus, mem_mb]]))

    @property
    def most_cpus(self) -> float:
        return float(self.capacity[:, 1].max())

    def scaled(self, factor: float) -> "Resources":
        """A larger or smaller machine, with the same downtime."""
        capacity = self.capacity * [1, factor, factor, factor]
        capacity[:, 1], capacity[:, 2] = self._whole_nodes(capacity[:, 1]), np.ceil(capacity[:, 2])
        return replace(self, capacity=capacity, partition_cpus=self._whole_nodes(self.partition_cpus * factor))

    def steps(self) -> Floats:
        """Rows of: from when; the usable CPUs, GPUs and memory; the CPUs that are in service."""
        from_ts = np.union1d(self.capacity[:, 0], self.usable[:, 0])
        there = self.capacity[np.searchsorted(self.capacity[:, 0], from_ts, side="right") - 1, 1:]
        usable = np.ceil(there * self.usable[np.searchsorted(self.usable[:, 0], from_ts, side="right") - 1, 1:])
        usable_cpus = np.minimum(self._whole_nodes(usable[:, 0]), there[:, 0])
        return np.column_stack([from_ts, usable_cpus, usable[:, 1:], there[:, 0]])

    def _whole_nodes(self, cpus: Floats) -> Floats:
        return np.asarray(np.ceil(np.round(cpus / self.node_cpus, 6)) * self.node_cpus)
