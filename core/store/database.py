"""Opens SQLite or PostgreSQL, and brings its tables up to date."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import ArgumentError, DBAPIError

from ..errors import InputError, JobfateError
from . import schema
from .files import file_lock

_SQLITE_WAIT_S = 60
_POSTGRES_DEFAULTS = {"connect_timeout": "10", "client_encoding": "utf8"}
_MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK_KEYS = {"migration": 0x6A6F6201, "import": 0x6A6F6202}


class Version(NamedTuple):
    """Which database this is, and how far its content has come."""

    identity: str
    jobs: int  # the last import that changed attempts or steps
    revision: int  # counts every change, also to rules, nodes and coverage


class Database:
    """The system of record."""

    def __init__(self, home: Path, url: str | None = None) -> None:
        self._home = home
        self._engine = _engine(url or sa.URL.create("sqlite", database=str(home / "jobfate.db")))
        self.is_sqlite = self._engine.dialect.name == "sqlite"
        if self._stored_revision() != schema.REVISION:
            with self.exclusive("migration"):
                self._migrate()

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def connect(self) -> Iterator[sa.Connection]:
        """A transaction. SQLite takes its write lock only at the first change."""
        try:
            with self._engine.begin() as connection:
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

    @contextmanager
    def change(self) -> Iterator[sa.Connection]:
        """A transaction whose effect every process must notice."""
        with self.connect() as connection:
            revision = schema.store_state.c.revision
            connection.execute(schema.store_state.update().values(revision=revision + 1))
            yield connection

    def version(self) -> Version:
        imports = schema.imports.c
        latest = sa.select(sa.func.max(imports.id)).where(imports.changed_jobs).scalar_subquery()
        state = schema.store_state.c
        with self.connect() as connection:
            row = connection.execute(sa.select(state.identity, latest, state.revision)).one()
        return Version(row[0], row[1] or 0, row[2])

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

    def _stored_revision(self) -> str | None:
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

    def _migrate(self) -> None:
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA page_size = 16384")
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                # The driver would leave CREATE TABLE outside the transaction.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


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
        return sa.create_engine(address, pool_pre_ping=True)
    except ImportError as error:
        raise JobfateError("PostgreSQL needs its driver. Install it with: pip install 'psycopg[binary]'") from error


def _tune_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA synchronous = NORMAL")  # safe with WAL
    connection.execute("PRAGMA cache_size = -65536")
    connection.execute("PRAGMA journal_size_limit = 268435456")
