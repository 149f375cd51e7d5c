"""API tokens, forgotten users, the secret behind pseudonyms, and which home runs a task."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("store_state", sa.Column("secret", sa.Text))
    op.execute(sa.table("store_state", sa.column("secret")).update().values(secret=secrets.token_hex(32)))
    op.add_column("tasks", sa.Column("home", sa.Text))
    op.create_table(
        "api_tokens",
        sa.Column("user", sa.Text, primary_key=True),
        sa.Column("digest", sa.Text, nullable=False, index=True),
        sa.Column("groups", sa.JSON, nullable=False),
        sa.Column("expires_ts", sa.Double, nullable=False),
    )
    op.create_table(
        "forgotten_users",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("forgotten_ts", sa.Double, nullable=False),
    )
