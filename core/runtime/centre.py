"""A home: its settings, its database, and the current version of its data."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar
from zoneinfo import ZoneInfo

from ..access.viewer import Viewer
from ..errors import InputError, JobfateError
from ..jobs.clock import zone_named
from ..settings import load_settings
from ..store import catalog
from ..store.database import Database
from ..store.manifest import stamp_of
from ..store.query import JobQueries
from ..store.scratch import sweep
from ..store.snapshot import Snapshot
from .dataset import Dataset, SharedFacts
from .handover import DataVersion, Handover
from .lost_data import lost_data_warning, refuse_to_read_lost_data, signs_of_use

Progress = Callable[[float | None, str], None]
DEMO_MARKER = "synthetic"

_Answer = TypeVar("_Answer")


def no_progress(_fraction_done: float | None, _message: str) -> None:
    """For callers that show none."""


_pinned: ContextVar[tuple["Centre", DataVersion] | None] = ContextVar("pinned", default=None)
_is_part_of_an_answer = ContextVar("is part of an answer", default=False)


class Centre:
    """What every service works on. If it is read-only, nothing in the home is changed."""

    def __init__(self, home: Path, read_only: bool = False) -> None:
        self.home = home.expanduser().resolve() if read_only else ensure_home(home)
        self.settings = load_settings(self.home)
        self.is_demo = (self.home / DEMO_MARKER).exists()
        url, signs = None if self.is_demo else self.settings.database_url, signs_of_use(self.home)
        if read_only and not url:
            refuse_to_read_lost_data(self.home, signs)
        self.database = Database(self.home, url, read_only=read_only)
        self.warning = lost_data_warning(self.home, signs, self.database)  # for whoever opened it
        self.snapshot = Snapshot(self.home / "snapshot", self.database, read_only)
        self.read_only = read_only
        self.is_shared = False  # served to a whole centre
        self._refreshing = threading.Lock()
        self._latest: DataVersion | None = None
        self.handover = Handover(self._current, self._work_out)

    def __reduce__(self) -> tuple[type["Centre"], tuple[Path, bool]]:
        """Another process opens the home for itself."""
        return Centre, (self.home, self.read_only)

    def zone(self) -> ZoneInfo:
        """The zone that times are shown in: the setting, else the one that all clusters share."""
        if self.settings.timezone:
            return zone_named(self.settings.timezone)
        with self.database.connect() as connection:
            zones = catalog.cluster_zones(connection)
        return zone_named(zones.pop() if len(zones) == 1 else "UTC")

    def data(self, viewer: Viewer) -> Dataset:
        """The current data, as this viewer may see it."""
        current = self._current()
        return current.answers.get(viewer.scope, lambda: current.dataset.seen_by(viewer, self.database.secret()))

    def remember(self, question: Hashable, answer: Callable[[], _Answer], can_repeat: bool = False) -> _Answer:
        """An answer, computed once for each version of the data.

        If it `can_repeat`, `answer` holds no data, so a helper process may call it ahead of time for the next version.
        """
        current = self._current()
        if not (can_repeat and self.is_shared) or _is_part_of_an_answer.get():
            return current.answers.get(question, answer)
        current.asked.note(question, answer)
        token = _is_part_of_an_answer.set(True)
        try:
            return current.answers.get(question, answer)
        finally:
            _is_part_of_an_answer.reset(token)

    def _work_out(self, state: Hashable, answers: list[Callable[[], object]]) -> Iterator[tuple[int, object]]:
        with self.one_version():
            for number, answer in enumerate(answers if self._current().state == state else []):
                with suppress(JobfateError):  # whoever asks will be told
                    yield number, answer()

    @contextmanager
    def one_version(self, may_lag: bool = False) -> Iterator[None]:
        """For a page or a request: an import that ends meanwhile does not change the data under it.

        What `may_lag` is given the data from before a large import, as long as the `handover` lasts.
        """
        version = self.handover.version_to_show() if may_lag and self.is_shared else self._current()
        token = _pinned.set((self, version))
        try:
            yield
        finally:
            _pinned.reset(token)

    def _current(self) -> DataVersion:
        """The latest version. Only while an import is writing its files does the one before still serve."""
        if (pinned := _pinned.get()) and pinned[0] is self and pinned[1].own_changes == self.database.own_changes:
            return pinned[1]
        own_changes, version = self.database.own_changes, self.database.version()
        with self._refreshing:
            if not self._latest or self._latest.state != (version, stamp_of(self.snapshot.folder)):
                manifest, is_fresh = self.snapshot.current()
                held = self._latest and (self._latest.dataset.jobs_version, self._latest.own_changes)
                if self._latest and not is_fresh and held == (manifest.version, own_changes):
                    return self._latest
                facts = SharedFacts(JobQueries(self.snapshot, manifest, self.database), self.database)
                state = (version, stamp_of(self.snapshot.folder)) if is_fresh else None
                erasures = manifest.identity, manifest.forgotten_ts
                self._latest = DataVersion(state, Dataset(manifest.version, facts), own_changes, erasures)
            return self._latest


def ensure_home(home: Path) -> Path:
    """The home's full path. It is made if need be, and cleared of what killed commands have left."""
    home = home.expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{home} cannot be the home: {error.strerror}. Choose another with --home.") from error
    sweep(home)
    return home
