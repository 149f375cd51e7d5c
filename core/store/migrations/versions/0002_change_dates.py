"""The dates on which a centre changed something."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "change_dates", sa.Column("name", sa.Text, primary_key=True), sa.Column("change_ts", sa.Double, nullable=False)
    )
