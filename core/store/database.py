"""Opens SQLite or PostgreSQL, and brings its tables up to date."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..errors import InputError, JobfateError
from . import schema
from .files import file_lock

SQLITE_FILE = "jobfate.db"

_SQLITE_WAIT_S = 60
_POSTGRES_DEFAULTS = {"connect_timeout": "10", "client_encoding": "utf8"}
_MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK_KEYS = {"migration": 0x6A6F6201, "import": 0x6A6F6202, "agent": 0x6A6F6203}
_LAST_CHANGE = sa.select(sa.func.max(schema.imports.c.id)).where(schema.imports.c.changed_jobs).scalar_subquery()
_VERSION = sa.select(schema.store_state.c.identity, _LAST_CHANGE, schema.store_state.c.revision)


class Version(NamedTuple):
    """Which database this is, and how far its content has come."""

    identity: str
    jobs: int  # the last import that changed attempts or steps
    revision: int  # counts every change, also to rules, nodes and coverage


class Database:
    """The system of record."""

    def __init__(self, home: Path, url: str | None = None, revision: str | None = None) -> None:
        """`revision` asks for an older format than the current one."""
        self._home, wanted = home, revision or schema.REVISION
        self._engine = _engine(url or sa.URL.create("sqlite", database=str(home / SQLITE_FILE)))
        self.own_changes = 0
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        if self.stored_revision() != wanted:
            with self.exclusive("migration"):
                self._migrate(wanted)

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self, isolation: str | None = None) -> Iterator[sa.Connection]:
        """A transaction. SQLite takes its write lock only at the first change."""
        try:
            with self._engine.connect() as connection:
                if isolation:
                    connection.execution_options(isolation_level=isolation)
                with connection.begin():
                    yield connection
        except (DBAPIError, self._engine.dialect.loaded_dbapi.Error) as error:
            cause = str(getattr(error, "orig", error)).strip().splitlines()[0]
            # The address is shown without its password, which may also be in the query.
            url = self._engine.url
            where = url.database if self.is_sqlite else url.set(query={}).render_as_string()
            raise JobfateError(
                f"The database {where} failed: {cause}. Nothing was changed. "
                "Check that it can be reached and that its disk has room."
            ) from error

    def outside_transaction(self) -> AbstractContextManager[sa.Connection]:
        return self.connect("AUTOCOMMIT")

    @contextmanager
    def one_moment(self) -> Iterator[sa.Connection]:
        """For reading: all its queries see the same data."""
        with self.connect(None if self.is_sqlite else "REPEATABLE READ") as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def change(self) -> Iterator[sa.Connection]:
        """A transaction whose effect every process must notice."""
        with self.connect() as connection:
            revision = schema.store_state.c.revision
            connection.execute(schema.store_state.update().values(revision=revision + 1))
            yield connection
        self.own_changes += 1

    def version(self) -> Version:
        with self.connect() as connection:
            row = connection.execute(_VERSION).one()
        return Version(row[0], row[1] or 0, row[2])

    def secret(self) -> str:
        with self.connect() as connection:
            return str(connection.scalar(sa.select(schema.store_state.c.secret)))

    def wipe_deleted(self) -> None:
        """Rewrite the files, so that deleted rows are no longer in them."""
        statements = ["VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)"] if self.is_sqlite else ["VACUUM FULL"]
        with self.outside_transaction() as connection:
            for statement in statements:
                connection.exec_driver_sql(statement)

    @contextmanager
    def exclusive(self, work: str, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
        """Be the only process that does this kind of work on the database."""
        if self.is_sqlite:
            with file_lock(self._home / "locks" / work, on_wait):
                yield
            return
        key = _LOCK_KEYS[work]
        with self.connect() as connection:
            # This transaction only holds the lock, which a site's timeouts would take away.
            for timeout in ("idle_in_transaction_session", "statement", "lock"):
                connection.exec_driver_sql(f"SET LOCAL {timeout}_timeout = 0")
            if not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock(key))):
                if on_wait:
                    on_wait()
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
            yield

    def stored_revision(self) -> str | None:
        with self.connect() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return None
            revision = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if revision and revision > schema.REVISION:
            raise JobfateError(
                f"This database has format {revision}, from a newer jobfate; this one reads up "
                f"to {schema.REVISION}. It was left untouched. Upgrade jobfate."
            )
        return str(revision) if revision else None

    def _migrate(self, wanted: str) -> None:
        from alembic import command
        from alembic.config import Config

        from .backup import write_safety_backup

        if (stored := self.stored_revision()) and stored != wanted:
            write_safety_backup(self, self._home, f"format-{wanted}")
        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA page_size = 16384")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                # The driver would leave CREATE TABLE outside the transaction.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, wanted)


def _engine(url: str | sa.URL) -> sa.Engine:
    try:
        address = sa.make_url(url)
    except (ArgumentError, ValueError) as error:
        raise InputError("database_url is not a URL. Write it as postgresql://user@host/database.") from error
    if address.get_backend_name() == "sqlite":
        engine = sa.create_engine(address, connect_args={"timeout": _SQLITE_WAIT_S}, max_overflow=-1)
        sa.event.listen(engine, "connect", _tune_sqlite)
        return engine
    if address.get_backend_name() not in {"postgres", "postgresql"}:
        raise InputError("database_url must begin with postgresql://, or be unset for SQLite.")
    address = address.set(drivername="postgresql+psycopg", query=_POSTGRES_DEFAULTS | dict(address.query))
    try:
        return sa.create_engine(address, pool_pre_ping=True, max_overflow=30)
    except ImportError as error:
        raise JobfateError("PostgreSQL needs its driver. Install it with: pip install 'psycopg[binary]'") from error


def _tune_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA synchronous = NORMAL")  # safe with WAL
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA journal_size_limit = 268435456")
