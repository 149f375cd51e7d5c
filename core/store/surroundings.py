"""The attempts around one job. Slurm numbers jobs in order, so their index finds them without the snapshot."""

import pandas as pd
import sqlalchemy as sa

from .attempts import current_versions
from .schema import attempts

JOB_NUMBERS_AROUND = 50_000

_MOST_ROWS = 5000
_COLUMNS = (
    *("job_id", "job_number", "user", "account", "name", "partition", "state", "started", "is_last"),
    *("node_list", "nodes", "cpus", "submit_ts", "eligible_ts", "start_ts", "end_ts"),
    *("elapsed_s", "limit_s", "req_mem_mb"),
)


def _around(connection: sa.Connection, cluster: str, number: int, *wanted: sa.ColumnElement[bool]) -> pd.DataFrame:
    near = attempts.c.job_number.between(number - JOB_NUMBERS_AROUND, number + JOB_NUMBERS_AROUND)
    query = sa.select(*(attempts.c[name] for name in ("attempt_id", "import_id", *_COLUMNS)))
    query = query.where(near, attempts.c.cluster == cluster, *wanted)
    return current_versions(connection, query.order_by(sa.func.abs(attempts.c.job_number - number)).limit(_MOST_ROWS))


def owner_of(connection: sa.Connection, attempt_id: int) -> str | None:
    query = sa.select(attempts.c.user).filter_by(attempt_id=attempt_id).order_by(attempts.c.import_id).limit(1)
    owner: str | None = connection.scalar(query)
    return owner


def of_user(connection: sa.Connection, cluster: str, number: int, user: str) -> pd.DataFrame:
    return _around(connection, cluster, number, attempts.c.user == user)


def died_between(connection: sa.Connection, cluster: str, number: int, from_ts: float, to_ts: float) -> pd.DataFrame:
    died = attempts.c.state.in_(["FAILED", "NODE_FAIL"])
    return _around(connection, cluster, number, died, attempts.c.end_ts.between(from_ts, to_ts))


def of_like_size(connection: sa.Connection, cluster: str, number: int, partition: str, cpus: float) -> pd.DataFrame:
    alike = attempts.c.partition == partition, attempts.c.cpus.between(cpus / 2, cpus * 2), attempts.c.started == 1
    return _around(connection, cluster, number, *alike)
