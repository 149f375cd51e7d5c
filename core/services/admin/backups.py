"""Backs a home up, and puts it back, while servers and syncs go on."""

import time
from pathlib import Path

from ...access.viewer import Role, Viewer
from ...errors import InputError, JobfateError
from ...runtime.centre import DEMO_MARKER, Centre, ensure_home
from ...settings import SETTINGS_FILE, load_settings
from ...store import backup
from ...store.attempts import next_attempt_id
from ...store.connection import SQLITE_FILE
from ...store.database import Database
from ...store.files import write_private

_SETTINGS_ASIDE = "settings.restored.toml"


def back_up(centre: Centre, viewer: Viewer, path: Path) -> None:
    viewer.require(Role.ADMIN)
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name, or remove it.")
    backup.write_backup(centre.database, centre.home, path)


def restore(home: Path, path: Path, replace: bool) -> list[str]:
    """Whoever can write the home may. The home need not open. Returns what the operator should know."""
    home = ensure_home(home)
    notes: list[str] = []
    with backup.unpacked(path, home) as folder:
        source = Database(folder)  # which refuses a newer format, and migrates an older one
        try:
            _restore_database(home, source, replace, notes)
        finally:
            source.close()
        _restore_files(home, folder, notes)
    return notes


def _restore_database(home: Path, source: Database, replace: bool, notes: list[str]) -> None:
    url = None if (home / DEMO_MARKER).exists() else load_settings(home).database_url
    try:
        target = Database(home, url)
        _keep_what_is_there(home, target, replace, notes)
    except InputError:
        raise
    except JobfateError as error:
        if url or not (replace and (home / SQLITE_FILE).exists() and backup.is_unusable(home / SQLITE_FILE)):
            raise JobfateError(f"{error} If it is damaged or too new, --replace sets it aside.") from error
        aside = f"set-aside-{int(time.time())}-"
        for part in home.glob(f"{SQLITE_FILE}*"):
            part.rename(home / (aside + part.name))
        notes.append(
            f"The database that was here cannot be opened, and is now {aside}{SQLITE_FILE}. Restart any server."
        )
        target = Database(home)
    try:
        with target.exclusive("import"):
            backup.copy_content(source, target, renew_identity=True)
    finally:
        target.close()


def _keep_what_is_there(home: Path, target: Database, replace: bool, notes: list[str]) -> None:
    with target.connect() as connection:
        if not (next_attempt_id(connection) or target.version().revision):
            return
    if not replace:
        raise InputError(f"{home} holds data. Add --replace, which backs that up first, or choose another --home.")
    notes.append(f"What was here is in {backup.write_safety_backup(target, home, 'restore')}.")


def _restore_files(home: Path, folder: Path, notes: list[str]) -> None:
    for name in backup.FILES:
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
    if not (folder / DEMO_MARKER).exists():
        (home / DEMO_MARKER).unlink(missing_ok=True)
