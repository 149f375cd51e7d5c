"""The limit agent's audit table and its state."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "agent_actions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("job_id", sa.Text, nullable=False, index=True),
        sa.Column("is_open", sa.Boolean, nullable=False, index=True),
        *(sa.Column(name, sa.Text) for name in ("cluster", "model", "mode", "arm", "state", "note")),
        *(sa.Column(name, sa.Double) for name in ("submit_ts", "requested_s", "predicted_s", "start_ts", "runtime_s")),
        *(sa.Column(name, sa.Double, index=True) for name in ("decided_ts", "changed_ts")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "agent_facts",
        sa.Column("cluster", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("value", sa.JSON, nullable=False),
    )
