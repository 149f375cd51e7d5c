"""A home: its settings, its database, and the one copy of its data in this process."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

from ..access.viewer import Viewer
from ..analysis.usage.coverage import covered_periods
from ..errors import InputError, JobfateError
from ..jobs.clock import zone_named
from ..jobs.domains import assign_domains
from ..jobs.table import derive
from ..jobs.trial import arm_of
from ..memory import give_back_free_memory
from ..settings import load_settings
from ..store import audit, catalog
from ..store.database import Database, Version
from ..store.machine import load_machine
from ..store.snapshot import FILE_ERRORS, Loaded, Snapshot
from .answers import Answers
from .dataset import Dataset, JobTable

Progress = Callable[[float | None, str], None]
DEMO_MARKER = "synthetic"

_ANSWERS_PREPARED = 80
_Answer = TypeVar("_Answer")


def no_progress(_fraction_done: float | None, _message: str) -> None:
    """For callers that show none."""


class _Current(NamedTuple):
    version: Version  # with the `jobs` that are loaded, which can lag behind the database
    loaded: Loaded
    dataset: Dataset
    answers: Answers
    own_changes: int


_pinned: ContextVar[tuple["Centre", _Current] | None] = ContextVar("pinned", default=None)


class Centre:
    """What every service works on."""

    def __init__(self, home: Path) -> None:
        self.home = ensure_home(home)
        self.settings = load_settings(self.home)
        self.is_demo = (self.home / DEMO_MARKER).exists()
        self.database = Database(self.home, None if self.is_demo else self.settings.database_url)
        self.snapshot = Snapshot(self.home / "snapshot", self.database)
        self.is_shared = False  # served to a whole centre, so no visitor should wait for new data to load
        self._loading = threading.Lock()
        self._latest: _Current | None = None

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
        return current.answers.to(viewer.scope, lambda: current.dataset.seen_by(viewer, self.database.secret()))

    def remember(self, question: Hashable, answer: Callable[[], _Answer], can_repeat: bool = False) -> _Answer:
        """An answer, computed once for each version of the data."""
        return self._current().answers.to(question, answer, can_repeat)

    @contextmanager
    def one_version(self) -> Iterator[None]:
        """For a page or a request: an import that ends meanwhile does not change the data under it."""
        token = _pinned.set((self, self._current()))
        try:
            yield
        finally:
            _pinned.reset(token)

    def _current(self) -> _Current:
        """While a new version is being loaded, others get the one before."""
        if (pinned := _pinned.get()) and pinned[0] is self and pinned[1].own_changes == self.database.own_changes:
            return pinned[1]
        latest = self._latest
        if latest and latest.version == self.database.version():
            return latest
        if not self._loading.acquire(blocking=latest is None) and latest:
            return latest
        # Whoever has just changed something here must see that at once.
        if latest and self.is_shared and latest.own_changes == self.database.own_changes:
            threading.Thread(target=self._prepare, args=[latest], daemon=True).start()
            return latest
        try:
            self._latest = self._refreshed(self._latest)
            return self._latest
        finally:
            self._loading.release()

    def _prepare(self, old: _Current) -> None:
        """Answer the usual questions before anyone gets the new data, or each sync would stall every visitor."""
        try:
            new = self._refreshed(old)
            _pinned.set((self, new))
            for question, work_out in old.answers.popular(_ANSWERS_PREPARED) if new is not old else ():
                if new.own_changes != self.database.own_changes:
                    break
                began_s = time.monotonic()
                with suppress(JobfateError):
                    new.answers.to(question, work_out, can_repeat=True)
                time.sleep((time.monotonic() - began_s) / 2)  # visitors need the interpreter too
            self._latest = new
        finally:
            self._loading.release()

    def _refreshed(self, old: _Current | None) -> _Current:
        own_changes, version = self.database.own_changes, self.database.version()
        try:
            version = version._replace(jobs=self.snapshot.ready_version(version))
        except FILE_ERRORS:  # a damaged file, which loading rebuilds
            version = version._replace(jobs=-1)
        if old and old.version == version:
            return old
        same_jobs = old and (old.version.identity, old.version.jobs) == (version.identity, version.jobs)
        loaded = old.loaded if old and same_jobs else self.snapshot.load()
        dataset = self._assemble(loaded)
        give_back_free_memory()
        return _Current(version._replace(jobs=loaded.version), loaded, dataset, Answers(), own_changes)

    def _assemble(self, loaded: Loaded) -> Dataset:
        with self.database.connect() as connection:
            machine, rules = load_machine(connection), catalog.load_rules(connection)
            recorded, assigned = catalog.load_coverage(connection), audit.trial_arms(connection)
        jobs = derive(loaded.attempts, machine.partitions)
        jobs["domain"], jobs["arm"] = assign_domains(jobs, rules), arm_of(jobs, assigned)
        coverage = {
            cluster: covered_periods(recorded[recorded["cluster"] == cluster], own)
            for cluster, own in jobs[["used_s", "cpus", "arrived_ts"]].groupby(jobs["cluster"])
        }
        return Dataset(loaded.version, JobTable(jobs), loaded.placement, machine, coverage, rules)


def ensure_home(home: Path) -> Path:
    home = home.expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{home} cannot be the home: {error.strerror}. Choose another with --home.") from error
    return home
