"""What is known about the machine apart from its jobs."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from .schema import conform

Resource = Literal["cpus", "nodes", "gpus"]
RESOURCE_LABELS: dict[Resource, str] = {"cpus": "CPUs", "nodes": "Nodes", "gpus": "GPUs"}

# For each table, its text columns and its number columns. A missing start or end is open.
MACHINE_COLUMNS = {
    "nodes": (("cluster", "node", "partitions"), ("cpus", "gpus", "mem_mb", "start_ts", "end_ts")),
    "partitions": (("cluster", "partition"), ("max_limit_s",)),
    "capacity": (("cluster", "source"), ("cpus", "nodes", "gpus", "start_ts", "end_ts")),
    "downtime": (("cluster", "node", "state", "reason"), ("start_ts", "end_ts")),
}


@dataclass
class Machine:
    """Nodes, partitions, stated capacity and downtime, each over time."""

    nodes: pd.DataFrame = field(default_factory=pd.DataFrame)
    partitions: pd.DataFrame = field(default_factory=pd.DataFrame)
    capacity: pd.DataFrame = field(default_factory=pd.DataFrame)
    downtime: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        for name, (text, numbers) in MACHINE_COLUMNS.items():
            setattr(self, name, conform(getattr(self, name), text, numbers)[[*text, *numbers]])

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in MACHINE_COLUMNS}

    def of_cluster(self, cluster: str) -> "Machine":
        return Machine(**{n: t[t["cluster"] == cluster] for n, t in self.tables().items()})

    @property
    def empty(self) -> bool:
        return all(table.empty for table in self.tables().values())
