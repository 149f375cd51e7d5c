"""The agent's record: what it predicted and changed, and facts such as its stop switch."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import sqlalchemy as sa

from .database import Database
from .frames import insert_frame, read_frame
from .schema import agent_actions as actions
from .schema import agent_facts as facts


def _actions(database: Database, *wanted: sa.ColumnElement[bool]) -> pd.DataFrame:
    with database.connect() as connection:
        return read_frame(connection, sa.select(actions).where(*wanted).order_by(actions.c.id))


def open_actions(database: Database, cluster: str) -> pd.DataFrame:
    """For the jobs that have not ended."""
    return _actions(database, actions.c.is_open, actions.c.cluster == cluster)


def actions_since(database: Database, since_ts: float) -> pd.DataFrame:
    return _actions(database, actions.c.decided_ts >= since_ts)


def actions_on(database: Database, cluster: str, job_id: str) -> pd.DataFrame:
    return _actions(database, actions.c.job_id == job_id, actions.c.cluster == cluster)


def without_runtime(database: Database, cluster: str, since_ts: float) -> pd.DataFrame:
    ended = ~actions.c.is_open, actions.c.runtime_s.is_(None), actions.c.decided_ts >= since_ts
    return _actions(database, actions.c.cluster == cluster, *ended)


def trial_arms(connection: sa.Connection) -> pd.DataFrame:
    """The jobs that were given to the agent or to its control, whatever then became of them."""
    query = sa.select(actions.c.cluster, actions.c.job_id, actions.c.submit_ts, actions.c.arm)
    return read_frame(connection, query.where(actions.c.arm.in_(["agent", "control"])))


def changes_since(database: Database, cluster: str, since_ts: float) -> int:
    with database.connect() as connection:
        query = sa.select(sa.func.count()).where(actions.c.changed_ts > since_ts, actions.c.cluster == cluster)
        return int(connection.execute(query).scalar_one())


def add_actions(database: Database, rows: pd.DataFrame) -> None:
    with database.connect() as connection:
        insert_frame(connection, actions, rows)


def update_actions(database: Database, rows: Sequence[dict[str, Any]]) -> None:
    """Each row has an `id`, and the same other fields."""
    if rows:
        statement = actions.update().where(actions.c.id == sa.bindparam("own_id"))
        values = [
            {k: v if v == v else None for k, v in row.items() if k != "id"} | {"own_id": row["id"]} for row in rows
        ]
        with database.connect() as connection:
            connection.execute(statement, values)


def load_facts(database: Database) -> dict[str, dict[str, Any]]:
    """By cluster, and then by name."""
    by_cluster: dict[str, dict[str, Any]] = {}
    with database.connect() as connection:
        for row in connection.execute(sa.select(facts).order_by(facts.c.cluster)):
            by_cluster.setdefault(row.cluster, {})[row.name] = row.value
    return by_cluster


def fact(database: Database, cluster: str, name: str) -> Any:
    return load_facts(database).get(cluster, {}).get(name)


def set_fact(database: Database, cluster: str, name: str, value: object) -> None:
    """None removes it."""
    with database.connect() as connection:
        connection.execute(facts.delete().filter_by(cluster=cluster, name=name))
        if value is not None:
            connection.execute(facts.insert().values(cluster=cluster, name=name, value=value))
