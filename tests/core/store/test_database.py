import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from jobfate.core.errors import InputError, JobfateError
from jobfate.core.jobs.domains import DomainRule
from jobfate.core.runtime.centre import Centre
from jobfate.core.store import catalog, schema, tasks
from jobfate.core.store.database import Database
from tests.core.store.support import content, stored
from tests.support import import_path, import_rows, job, jobs_in, sacct_text

AWKWARD = ["it's", 'a "b"', "100% %s %(x)s :name ?", r"C:\new\table \N", "a,b\tc", "Ærø 模型 🧬", "\\."]


def test_the_migrations_make_the_schema(centre):
    with centre.database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION
        for table in schema.metadata.tables.values():  # Alembic does not compare keys
            key = sa.inspect(connection).get_pk_constraint(table.name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()


def test_a_database_from_a_newer_version_is_refused_untouched(centre):
    import_rows(centre, [job(1)])
    with centre.database.connect() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    before = centre.database.version(), content(centre)

    with pytest.raises(JobfateError, match=r"format 9999.*Upgrade jobfate"):
        Centre(centre.home)

    assert (centre.database.version(), content(centre)) == before
    with centre.database.connect() as connection:
        assert connection.scalar(sa.text("SELECT version_num FROM alembic_version")) == "9999"


def test_awkward_text_in_jobs_survives(centre):
    names = [*AWKWARD, "two\nlines"]
    import_rows(centre, [job(number + 1, JobName=name) for number, name in enumerate(names)])

    assert list(stored(centre)["name"]) == names
    assert list(jobs_in(centre)["name"]) == names


def test_awkward_text_in_rules_scenarios_and_tasks_survives(centre):
    texts = [*AWKWARD, "two\r\nlines\n\\.\n", ""]
    rules = tuple(DomainRule("account", text, text) for text in texts)
    with centre.database.change() as connection:
        catalog.replace_rules(connection, rules)
        for text in texts:
            catalog.save_scenario(connection, text, {"note": text})
    task_id = tasks.create_task(centre.database, "import", {"names": texts})

    with centre.database.connect() as connection:
        assert catalog.load_rules(connection) == rules
        assert catalog.load_scenarios(connection) == {text: {"note": text} for text in texts}
    assert tasks.latest_task(centre.database, id=task_id).arguments == {"names": texts}


def test_a_nul_in_text_loses_no_row(centre):
    rules = [DomainRule("name", "a\0b", "Physics")]
    with centre.database.change() as connection:
        catalog.replace_rules(connection, rules)
        assert catalog.load_rules(connection)[0].pattern in {"a\0b", "a\ufffdb"}


def test_a_file_whose_name_is_not_utf8_is_imported(centre, tmp_path):
    path = tmp_path / "m\udce4rz.txt"
    path.write_text(sacct_text([job(1)]))

    assert import_path(centre, path).source == "m?rz.txt"


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_several_may_open_a_new_database_at_once(backend, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if backend == "postgres" else None
    together = threading.Barrier(3)

    def identity(_):
        together.wait()
        database = Database(tmp_path, url)
        version = database.version()
        database.close()
        return version.identity

    with ThreadPoolExecutor(3) as pool:
        assert len(set(pool.map(identity, range(3)))) == 1


@pytest.mark.postgres
def test_homes_that_share_a_database_see_each_others_imports(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBFATE_DATABASE_URL", postgres_url)
    one, other = Centre(tmp_path / "one"), Centre(tmp_path / "other")
    import_rows(one, [job(1)])
    import_rows(other, [job(2)])

    assert list(jobs_in(one)["job_id"]) == list(jobs_in(other)["job_id"]) == ["1", "2"]
    one.database.close()
    other.database.close()


@pytest.mark.parametrize("form", ["ada:secret@127.0.0.1:{}/db", "127.0.0.1:{}/db?password=secret"])
def test_a_server_that_is_down_is_named_without_the_password(tmp_path, form):
    pytest.importorskip("psycopg")
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        with pytest.raises(JobfateError, match=r"127\.0\.0\.1.*can be reached") as error:
            Database(tmp_path, "postgresql://" + form.format(not_listening.getsockname()[1]))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("url", ["no url", "mysql:///jobfate"])
def test_a_url_that_is_not_for_postgresql_is_bad_input(tmp_path, url):
    with pytest.raises(InputError, match="postgresql://"):
        Database(tmp_path, url)


def test_a_file_that_is_no_database_is_reported_and_kept(tmp_path):
    (tmp_path / "jobfate.db").write_text("notes " * 1000)

    with pytest.raises(JobfateError, match="not a database"):
        Database(tmp_path)
    assert (tmp_path / "jobfate.db").read_text() == "notes " * 1000
