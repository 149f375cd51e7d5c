"""What a restore must not undo, since it has taken effect outside jobfate."""

import sqlalchemy as sa

from . import people, schema
from .database import Database


def carry_over(home: Database, backup: Database) -> int:
    """Change an unpacked backup so that revoked tokens stay revoked, and nobody gets mail twice or against their wish.

    Returns how many people were forgotten since. Another centre's backup, or one that is newer, is left as it is.
    """
    if home.secret() != backup.secret() or _last_used_ts(home) < _last_used_ts(backup):
        return 0
    with home.connect() as now, backup.connect() as then:
        valid = {token.digest for token in people.load_tokens(now)}
        for token in people.load_tokens(then):
            if token.digest not in valid:
                people.replace_token(then, token.user, None)
        for table in (schema.messages, schema.mail_choices, schema.campaigns):
            if rows := [row._asdict() for row in now.execute(sa.select(table))]:
                then.execute(table.insert().prefix_with("OR REPLACE"), rows)  # a backup is always SQLite
        return len(people.load_forgotten(now).keys() - people.load_forgotten(then).keys())


def _last_used_ts(database: Database) -> float:
    with database.connect() as connection:
        return connection.scalar(sa.select(sa.func.max(schema.audit_log.c.at_ts))) or 0.0
