"""Every test here that takes `centre` runs on SQLite and on a real PostgreSQL."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest
import sqlalchemy as sa

from jobfate.core.runtime.centre import Centre
from tests.support import free_port


def _postgres_programs():
    on_path = shutil.which("initdb")
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), *filter(None, [on_path])]
    if not found:
        pytest.skip("PostgreSQL's server programs are not installed")
    return Path(found[0]).resolve().parent


@pytest.fixture(scope="session")
def postgres():
    """An administrator's engine on a throw-away server, which listens on loopback only."""
    pytest.importorskip("psycopg")
    programs, port, password = _postgres_programs(), free_port(), uuid.uuid4().hex
    # PostgreSQL refuses to run as root.
    account = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="jobfate-postgres-") as folder:

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **account)

        if account:
            shutil.chown(folder, **account)
        Path(folder, "password").write_text(password)
        Path(folder, "password").chmod(0o644)
        sign_in = ("--username=admin", "--pwfile=password", "--auth=scram-sha-256")
        run("initdb", *sign_in, "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k '' -F")
        url = f"postgresql+psycopg://admin:{password}@127.0.0.1:{port}/postgres"
        engine = sa.create_engine(url, isolation_level="AUTOCOMMIT")
        try:
            # jobfate needs no more than to own its database.
            with engine.connect() as connection:
                connection.exec_driver_sql(f"CREATE ROLE jobfate LOGIN PASSWORD '{password}'")
                connection.exec_driver_sql("CREATE DATABASE jobfate OWNER jobfate")
            yield engine
        finally:
            engine.dispose()
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def postgres_url(postgres):
    """Of an empty database."""
    url = postgres.url.set(username="jobfate", database="jobfate")
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql("DROP OWNED BY jobfate")  # far quicker than a new database
    return url.set(drivername="postgresql").render_as_string(hide_password=False)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def centre(request, tmp_path, monkeypatch):
    """An empty home. Commands that a test starts on it use the same database."""
    if request.param == "postgres":
        monkeypatch.setenv("JOBFATE_DATABASE_URL", request.getfixturevalue("postgres_url"))
    opened = Centre(tmp_path / "home")
    yield opened
    opened.database.close()
