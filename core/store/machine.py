"""Stores what is known about clusters, and gives it back over time."""

import time

import numpy as np
import pandas as pd
import sqlalchemy as sa

from ..jobs.machine import Machine
from . import schema
from .frames import insert_frame, read_frame

_NODE_FACTS = ["partitions", "cpus", "gpus", "mem_mb"]
_KEYS = {
    "partitions": ["cluster", "partition"],
    "capacity": ["cluster", "source", "start_ts"],
    "downtime": ["cluster", "node", "start_ts"],
}


def load_machine(connection: sa.Connection) -> Machine:
    """Each node listing holds until the next; the first also stands for all earlier time."""
    stored = _stored(connection)
    nodes = stored.nodes.sort_values("start_ts", kind="stable")
    by_node = nodes.groupby(["cluster", "node"])
    nodes[_NODE_FACTS] = by_node[_NODE_FACTS].ffill().fillna(by_node[_NODE_FACTS].bfill())
    listings = nodes[["cluster", "start_ts"]].drop_duplicates()
    listings["end_ts"] = listings.groupby("cluster")["start_ts"].shift(-1)
    nodes = nodes.drop(columns="end_ts").merge(listings)
    is_first = nodes["start_ts"] == nodes.groupby("cluster")["start_ts"].transform("min")
    stored.nodes = nodes.assign(start_ts=nodes["start_ts"].mask(is_first))
    return stored


def save_machine(connection: sa.Connection, machine: Machine) -> None:
    """Add what is new. A fact that is missing now keeps its stored value."""
    stored = _stored(connection)
    for name, key in _KEYS.items():
        if len(incoming := machine.tables()[name]):
            both = pd.concat([stored.tables()[name], incoming])
            connection.execute(schema.machine_tables[name].delete())
            latest = both.groupby(key, as_index=False, dropna=False).last()
            insert_frame(connection, schema.machine_tables[name], latest)
    for cluster, listing in machine.nodes.groupby("cluster"):
        _save_listing(connection, listing, stored.of_cluster(str(cluster)).nodes)


def _stored(connection: sa.Connection) -> Machine:
    tables = schema.machine_tables.items()
    return Machine(**{name: read_frame(connection, sa.select(table)) for name, table in tables})


def _save_listing(connection: sa.Connection, listing: pd.DataFrame, stored: pd.DataFrame) -> None:
    table, cluster = schema.machine_tables["nodes"], listing["cluster"].iloc[0]
    as_of_ts = float(np.nan_to_num(listing["start_ts"].max(), nan=time.time()))
    earlier = stored[stored["start_ts"] <= as_of_ts]
    before = earlier[earlier["start_ts"] == earlier["start_ts"].max()].set_index("node")[_NODE_FACTS]
    given = listing.groupby("node")[_NODE_FACTS].last()
    # A few nodes are a look at part of the cluster, not news that the rest has gone.
    names = given.index.union(before.index) if len(given) < len(before) / 2 else given.index
    now = given.reindex(names).fillna(before).sort_index()
    if not now.equals(before.sort_index()):
        connection.execute(table.delete().where(table.c.cluster == cluster, table.c.start_ts == as_of_ts))
        insert_frame(connection, table, now.reset_index().assign(cluster=cluster, start_ts=as_of_ts))
