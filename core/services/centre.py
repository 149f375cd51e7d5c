"""A home: its settings, its database, and the one copy of its data in this process."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar, cast
from zoneinfo import ZoneInfo

from ..analysis.coverage import covered_periods
from ..errors import InputError
from ..jobs.clock import zone_named
from ..jobs.domains import assign_domains
from ..jobs.table import derive
from ..settings import load_settings
from ..store import catalog
from ..store.database import Database
from ..store.machine import load_machine
from ..store.snapshot import FILE_ERRORS, Loaded, Snapshot
from .dataset import Dataset
from .viewer import Viewer

Progress = Callable[[float | None, str], None]
DEMO_MARKER = "synthetic"

_ANSWERS_KEPT = 96
_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def no_progress(_fraction_done: float | None, _message: str) -> None:
    """For callers that show none."""


class Centre:
    """What every service works on."""

    def __init__(self, home: Path) -> None:
        self.home = home.expanduser().resolve()
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"{self.home} cannot be the home: {error.strerror}. Choose another with --home."
            ) from error
        self.settings = load_settings(self.home)
        self.is_demo = (self.home / DEMO_MARKER).exists()
        self.database = Database(self.home, None if self.is_demo else self.settings.database_url)
        self.snapshot = Snapshot(self.home / "snapshot", self.database)
        self._loading = threading.RLock()
        self._loaded: Loaded | None = None
        self._dataset: tuple[Hashable, Dataset] | None = None
        self._answers: OrderedDict[Hashable, object] = OrderedDict()
        self._answers_lock = threading.Lock()

    def zone(self) -> ZoneInfo:
        """The zone that times are shown in: the setting, else the one that all clusters share."""
        if self.settings.timezone:
            return zone_named(self.settings.timezone)
        with self.database.connect() as connection:
            zones = set(catalog.load_clusters(connection)["timezone"].fillna("UTC"))
        return zone_named(zones.pop() if len(zones) == 1 else "UTC")

    def data(self, viewer: Viewer) -> Dataset:
        """The current data, as this viewer may see it."""
        dataset = self._current()
        return self.remember(("data", viewer.scope), lambda: dataset.seen_by(viewer))

    def remember(self, question: Hashable, answer: Callable[[], _Answer]) -> _Answer:
        """An answer, computed once for each version of the data."""
        key = (id(self._current()), question)
        with self._answers_lock:
            if key in self._answers:
                self._answers.move_to_end(key)
                return cast("_Answer", self._answers[key])
        found = answer()
        with self._answers_lock:
            if self._dataset and id(self._dataset[1]) == key[0]:
                self._answers[key] = found
            while len(self._answers) > _ANSWERS_KEPT:
                self._answers.popitem(last=False)
        return found

    def _current(self) -> Dataset:
        version = self.database.version()
        with self._loading:
            try:
                jobs_version = self.snapshot.ready_version(version)
            except FILE_ERRORS:  # a damaged file, which loading rebuilds
                jobs_version = -1
            if self._loaded is None or self._loaded.version != jobs_version:
                self._loaded = self.snapshot.load()
            key = (self._loaded.version, version.revision)
            if self._dataset is None or self._dataset[0] != key:
                self._dataset = key, self._assemble(self._loaded)
                with self._answers_lock:
                    self._answers.clear()
            return self._dataset[1]

    def _assemble(self, loaded: Loaded) -> Dataset:
        with self.database.connect() as connection:
            machine, rules = load_machine(connection), catalog.load_rules(connection)
            recorded = catalog.load_coverage(connection)
        jobs = derive(loaded.attempts, machine.partitions)
        jobs["domain"] = assign_domains(jobs, rules)
        coverage = {
            cluster: covered_periods(recorded[recorded["cluster"] == cluster], own)
            for cluster, own in jobs[["used_s", "cpus"]].groupby(jobs["cluster"])
        }
        return Dataset(loaded.version, jobs, loaded.placement, machine, coverage, rules)


def remembered(
    service: Callable[Concatenate[Centre, Viewer, _Arguments], _Answer],
) -> Callable[Concatenate[Centre, Viewer, _Arguments], _Answer]:
    """Cache a service's answers by the viewer's scope, its arguments and the data's version."""

    @wraps(service)
    def cached(centre: Centre, viewer: Viewer, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        question = (service, viewer.scope, args, tuple(kwargs.items()))
        return centre.remember(question, lambda: service(centre, viewer, *args, **kwargs))

    return cached
