"""The first tables."""

import uuid
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _optional(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names.split()]


def _required(kind: Any, names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names.split()]


def _key(kind: Any, name: str) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def upgrade() -> None:
    state = op.create_table("store_state", _key(sa.Text, "identity"), *_required(sa.BigInteger, "revision"))
    op.bulk_insert(state, [{"identity": uuid.uuid4().hex, "revision": 0}])
    _create_job_tables()
    _create_machine_tables()
    op.create_table("domain_rules", _key(sa.Integer, "position"), *_required(sa.Text, "field pattern domain"))
    op.create_table("scenarios", _key(sa.Text, "name"), *_required(sa.JSON, "settings"))
    op.create_table(
        "tasks",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "kind state message"),
        *_required(sa.JSON, "arguments"),
        *_optional(sa.Double, "fraction_done"),
        *_required(sa.Double, "started_ts"),
        sqlite_autoincrement=True,
    )


def _create_job_tables() -> None:
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True),
        *_required(sa.Text, "source state"),
        *_required(sa.Double, "imported_ts"),
        *_required(sa.Boolean, "changed_jobs"),
        *_optional(sa.JSON, "report"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "import_problems",
        sa.Column("import_id", sa.Integer, nullable=False, index=True),
        *_required(sa.BigInteger, "line"),
        *_required(sa.Boolean, "rejected"),
        *_required(sa.Text, "reason text"),
    )
    op.create_table(
        "attempts",
        _key(sa.BigInteger, "attempt_id"),
        _key(sa.Integer, "import_id"),
        *_required(sa.BigInteger, "job_key"),
        *_required(sa.Integer, "is_last"),
        sa.Column("job_number", sa.BigInteger, nullable=False, index=True),
        *_optional(sa.BigInteger, "raw_id"),
        *_optional(
            sa.Text,
            "cluster job_id user group account partition qos reservation name state cancelled_by "
            "reason limit_kind node_list failed_node flags admin_comment comment work_dir "
            "submit_line stderr_path",
        ),
        *_optional(
            sa.Double,
            "uid started state_inferred exit_code exit_signal derived_exit_code derived_signal "
            "submit_ts eligible_ts start_ts end_ts elapsed_s suspended_s limit_s nodes cpus gpus "
            "billing mem_mb tasks req_nodes req_cpus req_gpus req_mem_mb cpu_used_s peak_mem_mb "
            "peak_mem_is_bound blur",
        ),
        sqlite_with_rowid=False,
    )
    for name, column, rows in (
        ("ix_attempts_raw_id", "raw_id", sa.text("raw_id != job_number")),
        ("ix_attempts_unfinished", "cluster", sa.text("end_ts IS NULL")),
    ):
        op.create_index(name, "attempts", [column], sqlite_where=rows, postgresql_where=rows)
    op.create_table(
        "steps",
        _key(sa.BigInteger, "attempt_id"),
        _key(sa.Text, "step_id"),
        _key(sa.Integer, "import_id"),
        *_optional(sa.Text, "name state cancelled_by node_list"),
        *_optional(
            sa.Double,
            "exit_code exit_signal start_ts end_ts elapsed_s suspended_s nodes cpus tasks "
            "cpu_used_s max_rss_mb total_rss_mb blur",
        ),
        sqlite_with_rowid=False,
    )


def _create_machine_tables() -> None:
    op.create_table(
        "clusters",
        _key(sa.Text, "cluster"),
        *_optional(sa.Text, "timezone slurm_version"),
        *_optional(sa.Double, "synced_until_ts"),
    )
    op.create_table("coverage", *_required(sa.Text, "cluster basis"), *_required(sa.Double, "start_ts end_ts"))
    for table, texts, numbers in (
        ("nodes", "cluster node partitions", "cpus gpus mem_mb start_ts end_ts"),
        ("partitions", "cluster partition", "max_limit_s"),
        ("capacity", "cluster source", "cpus nodes gpus start_ts end_ts"),
        ("downtime", "cluster node state reason", "start_ts end_ts"),
    ):
        op.create_table(table, *_optional(sa.Text, texts), *_optional(sa.Double, numbers))
