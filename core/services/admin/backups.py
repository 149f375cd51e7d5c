"""Backs a home up, and puts it back, while servers and syncs go on."""

import shutil
import time
from contextlib import closing
from pathlib import Path

from ...access.viewer import OPERATOR, Role, Viewer
from ...errors import InputError, JobfateError
from ...jobs.units import say_count
from ...runtime import audit
from ...runtime.centre import DEMO_MARKER, Centre, ensure_home
from ...settings import SETTINGS_FILE, load_settings
from ...store import backup
from ...store.attempts import next_attempt_id
from ...store.connection import SQLITE_FILE
from ...store.database import Database
from ...store.files import write_private
from ...store.since_backup import carry_over
from .erasure import finish_forgetting

_SETTINGS_ASIDE = "settings.restored.toml"


def back_up(centre: Centre, viewer: Viewer, path: Path) -> bool:
    """Returns whether the backup holds any jobs."""
    viewer.require(Role.ADMIN)
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or remove it.")
    finish_forgetting(centre)
    has_jobs = bool(centre.database.version().jobs)
    backup.write_backup(centre.database, centre.home, path)
    audit.record(centre, viewer, "backup", str(path))
    return has_jobs


def restore(home: Path, path: Path, replace: bool) -> list[str]:
    """Whoever can write the home may. The home need not open. Returns what the operator should know."""
    home = ensure_home(home)
    notes: list[str] = []
    with backup.unpacked(path, home) as folder:
        # Opening the source refuses a newer format, and migrates an older one.
        with closing(Database(folder)) as source, closing(_ready_target(home, replace, notes)) as target:
            _restore_files(home, folder, notes)  # first, since a home that has its data refuses a second run
            with target.exclusive("import"):
                if forgotten := carry_over(target, source):
                    notes.append(
                        f"The backup brings back the name of {say_count(forgotten, 'user')} whom you have forgotten "
                        "since. Run jobfate forget again for each."
                    )
                backup.copy_content(source, target, renew_identity=True)
            audit.record_in(target, OPERATOR, "restore", str(path))
            if not source.version().jobs:  # no query would replace the snapshot, which would pass for lost data
                shutil.rmtree(home / "snapshot", ignore_errors=True)
        if (folder / DEMO_MARKER).exists():
            write_private(home / DEMO_MARKER, (folder / DEMO_MARKER).read_bytes())
        else:
            (home / DEMO_MARKER).unlink(missing_ok=True)
    return notes


def _ready_target(home: Path, replace: bool, notes: list[str]) -> Database:
    """The home's database, once what it holds is safe."""
    url = None if (home / DEMO_MARKER).exists() else load_settings(home).database_url
    try:
        target = Database(home, url)
        _keep_what_is_there(home, target, replace, notes)
    except InputError:
        raise
    except JobfateError as error:
        if url or not (replace and (home / SQLITE_FILE).exists() and backup.is_unusable(home / SQLITE_FILE)):
            raise JobfateError(f"{error} If it is damaged or too new, --replace sets it aside.") from error
        aside = home / "backups" / f"set-aside-{int(time.time())}-"
        aside.parent.mkdir(exist_ok=True)
        for part in sorted(home.glob(f"{SQLITE_FILE}*")):
            shutil.move(part, f"{aside}{part.name}")
        notes.append(
            f"The database that was here cannot be opened, and is now {aside}{SQLITE_FILE}. Restart any server."
        )
        target = Database(home)
    return target


def _keep_what_is_there(home: Path, target: Database, replace: bool, notes: list[str]) -> None:
    with target.connect() as connection:
        if not (next_attempt_id(connection) or target.version().revision):
            return
    if not replace:
        raise InputError(f"{home} holds data. Add --replace, which backs that up first, or choose another --home.")
    notes.append(f"What was here is in {backup.write_safety_backup(target, home, 'restore')}.")


def _restore_files(home: Path, folder: Path, notes: list[str]) -> None:
    for name in sorted(set(backup.FILES) - {DEMO_MARKER}):
        theirs, ours = folder / name, home / name
        if not theirs.exists() or (ours.exists() and ours.read_bytes() == theirs.read_bytes()):
            continue
        # Settings that name a database would turn this home away from what was just restored.
        if name == SETTINGS_FILE and (ours.exists() or b"database_url" in theirs.read_bytes()):
            ours = home / _SETTINGS_ASIDE
            notes.append(f"The backup's settings are in {ours}, and are not in use.")
        elif ours.exists():
            continue
        write_private(ours, theirs.read_bytes())
