"""Backups, older formats, and forgetting a user: on SQLite and on PostgreSQL."""

import sqlite3
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.domains import DomainRule
from jobfate.core.jobs.site import Site
from jobfate.core.runtime.centre import Centre
from jobfate.core.runtime.tasks import latest_task, start_task
from jobfate.core.services.admin import backups, domains, tokens
from jobfate.core.services.whatif import saved
from jobfate.core.simulate.scenario.settings import Scenario
from jobfate.core.store import letters, messages, schema
from jobfate.core.store.database import Database
from jobfate.core.store.site import save_site
from tests.old_homes import HOMES, unpacked_home
from tests.support import HOUR, SANDBOX, T0, import_path, import_rows, import_text, job, jobs_in, run_jobfate, why


def everything(centre, but=("store_state", "audit_log")):
    with centre.database.connect() as connection:
        tables = (table for table in schema.metadata.tables.values() if table.name not in but)
        return {table.name: sorted(map(repr, connection.execute(sa.select(table)))) for table in tables}


def jobfate(centre, *arguments):
    done = run_jobfate(*arguments, "--home", centre.home)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_a_backup_restores_in_place_under_a_running_server_and_into_another_home(centre, tmp_path, monkeypatch):
    for name in ("sacct-recommended.txt", "scontrol-show-node.txt"):
        import_path(centre, SANDBOX / "25.11" / name)
    saved.save_scenario(centre, OPERATOR, "Half", Scenario("scaled"))
    token = tokens.issue(centre, OPERATOR, "ada")
    (centre.home / "settings.toml").write_text('timezone = "Europe/Oslo"\n')
    before, count = everything(centre), len(jobs_in(centre))
    jobfate(centre, "backup", tmp_path / "a.zip")
    import_rows(centre, [job(999)])
    assert len(jobs_in(centre)) == count + 1

    assert run_jobfate("restore", tmp_path / "a.zip", "--home", centre.home).returncode == 2
    assert "before-restore" in jobfate(centre, "restore", tmp_path / "a.zip", "--replace")
    assert (everything(centre), len(jobs_in(centre))) == (before, count)
    assert all(action in str(everything(centre, but=())["audit_log"]) for action in ("token", "restore"))
    assert import_rows(centre, [job(998)]).attempts_added == 1

    monkeypatch.delenv("JOBFATE_DATABASE_URL", raising=False)
    for path, home in ((tmp_path / "a.zip", "copy"), (next(centre.home.glob("backups/*")), "undone")):
        assert run_jobfate("restore", path, "--home", tmp_path / home).returncode == 0
    copy = Centre(tmp_path / "copy")
    assert (everything(copy), copy.settings.timezone, tokens.holder(copy, token).name) == (before, "Europe/Oslo", "ada")
    assert "999" in set(jobs_in(Centre(tmp_path / "undone"))["job_id"])


def test_a_restore_undoes_nothing_that_has_taken_effect_outside(centre, tmp_path):
    import_rows(centre, [job(1), job(2, User="bo")])
    kept, revoked, replaced = (tokens.issue(centre, OPERATOR, user) for user in ("ada", "cyrus", "dara"))
    with centre.database.connect() as connection:
        letters.save_choices(connection, "ada", letters.Choices(wants_letters=True))
    jobfate(centre, "backup", tmp_path / "a.zip")
    tokens.revoke(centre, OPERATOR, "cyrus")
    tokens.issue(centre, OPERATOR, "dara")
    jobfate(centre, "forget", "bo", "--yes")
    with centre.database.connect() as connection:
        letters.save_choices(connection, "ada", letters.Choices(wants_letters=False))
        letters.add_campaign(connection, letters.Campaign("spring", T0, 30, ["ada"], ["cyrus"]))
        messages.save_message(connection, messages.Sent("letter", "ada", "mail", T0, {"days": 30}))
    mail = {name: everything(centre)[name] for name in ("messages", "mail_choices", "campaigns")}

    assert "brings back the name of 1 user" in jobfate(centre, "restore", tmp_path / "a.zip", "--replace")
    assert [bool(tokens.holder(centre, token)) for token in (kept, revoked, replaced)] == [True, False, False]
    assert {name: everything(centre)[name] for name in mail} == mail


def test_a_centre_that_moves_back_into_its_old_home_keeps_its_newer_tokens(tmp_path, monkeypatch):
    monkeypatch.delenv("JOBFATE_DATABASE_URL", raising=False)
    import_rows(old := Centre(tmp_path / "old"), [job(1)])
    backups.back_up(old, OPERATOR, tmp_path / "there.zip")
    backups.restore(tmp_path / "new", tmp_path / "there.zip", replace=False)
    token = tokens.issue(new := Centre(tmp_path / "new"), OPERATOR, "ada")
    backups.back_up(new, OPERATOR, tmp_path / "back.zip")
    backups.restore(old.home, tmp_path / "back.zip", replace=True)
    assert tokens.holder(old, token).name == "ada"


def test_a_backup_during_imports_holds_whole_imports(centre, tmp_path, monkeypatch):
    def importing():
        for first in range(1, 2000, 200):
            import_rows(centre, [job(number) for number in range(first, first + 200)])

    import_rows(centre, [job(number) for number in range(2001, 2201)])  # so that an empty backup cannot pass
    paths = []
    with ThreadPoolExecutor(1) as pool:
        imports = pool.submit(importing)
        while not paths or (not imports.done() and len(paths) < 4):
            jobfate(centre, "backup", path := tmp_path / f"{len(paths)}.zip")
            paths.append(path)
    imports.result()
    monkeypatch.delenv("JOBFATE_DATABASE_URL", raising=False)
    for path in paths:
        assert run_jobfate("restore", path, "--home", path.with_suffix("")).returncode == 0
        assert len(jobs_in(Centre(path.with_suffix("")))) in range(200, 2201, 200)


def test_a_bad_backup_changes_nothing(centre, tmp_path):
    import_rows(centre, [job(1)])
    jobfate(centre, "backup", tmp_path / "a.zip")
    (tmp_path / "cut.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-300])
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        archive.extract("jobfate.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "jobfate.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as archive:
        archive.write(tmp_path / "jobfate.db", "jobfate.db")
    before = everything(centre, but=())
    for name, cause in (("cut", "not a whole"), ("newer", "Upgrade jobfate"), ("missing", "Check its name")):
        assert cause in run_jobfate("restore", tmp_path / f"{name}.zip", "--replace", "--home", centre.home).stderr
    assert "exists already" in run_jobfate("backup", tmp_path / "a.zip", "--home", centre.home).stderr
    assert everything(centre, but=()) == before


def test_a_damaged_database_is_set_aside_and_restored(tmp_path):
    centre = Centre(tmp_path / "home")
    import_rows(centre, [job(1)])
    jobfate(centre, "backup", tmp_path / "a.zip")
    (tmp_path / "jobfate.db").write_text("noise" * 5000)
    assert "--replace" in run_jobfate("restore", tmp_path / "a.zip", "--home", tmp_path).stderr
    assert "set-aside" in run_jobfate("restore", tmp_path / "a.zip", "--replace", "--home", tmp_path).stderr
    assert len(jobs_in(Centre(tmp_path))) == 1


@pytest.mark.parametrize("revision", sorted(path.name for path in HOMES.iterdir()))
def test_a_home_of_every_format_opens_whole(tmp_path, revision):
    centre = Centre(unpacked_home(revision, tmp_path))
    now, then = run_jobfate("jobs", "--csv", "--home", tmp_path).stdout, (HOMES / revision / "jobs.csv").read_text()
    for line, old_line in zip(now.splitlines(), then.splitlines(), strict=True):
        assert f"{line},".startswith(f"{old_line},")  # later columns are added at the end
    assert (why(centre, 2).cause, centre.zone().key) == ("timeout", "Europe/Oslo")
    assert saved.saved_scenarios(centre, OPERATOR)["Twelve hours"].cap_h == 12
    assert len(list(tmp_path.glob("backups/*"))) == (revision != schema.REVISION)


def test_the_current_format_has_its_home():
    assert (HOMES / schema.REVISION).is_dir(), "Run: python -m tests.old_homes"


@pytest.mark.parametrize("backend", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def test_a_migration_backs_up_first(backend, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if backend == "postgres" else None
    with closing(Database(tmp_path, url, revision="0001")) as old, old.connect() as connection:
        connection.execute(schema.clusters.insert().values(cluster="kept"))
    Database(tmp_path, url).close()
    with (
        zipfile.ZipFile(*tmp_path.glob("backups/*")) as archive,
        closing(sqlite3.connect(archive.extract("jobfate.db", tmp_path / "old"))) as backup,
    ):
        assert backup.execute("SELECT version_num, cluster FROM alembic_version, clusters").fetchall() == [
            ("0001", "kept")
        ]


@pytest.mark.postgres
def test_a_task_of_one_server_is_not_failed_by_another(postgres_url, tmp_path, monkeypatch):
    monkeypatch.setenv("JOBFATE_DATABASE_URL", postgres_url)
    one, other = Centre(tmp_path / "one"), Centre(tmp_path / "other")
    monkeypatch.setattr("subprocess.Popen", lambda *_, **__: threading.Event())
    start_task(one, OPERATOR, "train", {})
    assert latest_task(other, "train") is None
    with one.database.connect() as connection:
        assert connection.scalar(sa.select(schema.tasks.c.state)) == "running"
    assert one.database.secret() == other.database.secret()


def test_a_forgotten_user_leaves_no_trace_and_does_not_come_back(centre):
    own = {"User": "zzgone", "Group": "zzgone", "UID": 1234, "JobName": "zzgone-sim", "WorkDir": "/home/zzgone"}
    rows = [
        job(1, State="CANCELLED by 1234", **own),
        job("1.0", User="", JobName="zzgone-step"),
        job(2, State="CANCELLED by zzgone"),
        job("?", **own),
    ]
    import_rows(centre, rows)
    import_text(
        centre, f"Cluster|NodeName|TimeStart|TimeEnd|State|Reason\nalpha|cn01|{T0}|{T0 + 9}|DOWN|by zzgone@login-1\n"
    )
    domains.save_rules(centre, OPERATOR, [DomainRule("user", "zzgone", "Physics")])
    tokens.issue(centre, OPERATOR, "zzgone")
    with centre.database.change() as connection:
        save_site(connection, "alpha", Site(associations=[{"Account": "physics", "User": "zzgone"}]), T0)
    assert run_jobfate("forget", "zzgone", "--home", centre.home).returncode == 2
    assert "on 1 run" in jobfate(centre, "forget", "zzgone", "--yes")

    assert import_rows(centre, rows).attempts_updated == 0
    assert "zzgone" not in repr(everything(centre))
    assert not [path for path in Path(centre.home).rglob("*") if path.is_file() and b"zzgone" in path.read_bytes()]
    first = jobs_in(centre).iloc[0]
    assert (first["user"][:7], first["domain"], why(centre, 1).cause) == ("former-", "Physics", "cancelled_by_owner")

    import_rows(centre, [job(3, submit=100 * 365 * 24 * HOUR // 10, User="zzgone")])
    assert jobs_in(centre)["user"].iloc[-1] == "zzgone"
