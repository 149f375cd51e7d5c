"""The attempts as Parquet files, which load twenty times faster than SQL and can be rebuilt.

A file holds a fixed range of attempt ids. Ids follow the order of arrival, so a new day
rewrites only the last file, and no correction ever moves a row to another.
"""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..jobs.hostlist import parse_spans
from ..jobs.placement import Placement
from ..jobs.table import AMOUNT_COLUMNS, CATEGORY_COLUMNS, FLAG_COLUMNS, TIME_COLUMNS
from .attempts import attempts_since
from .database import Database, Version
from .files import file_lock, replacing

ATTEMPTS_A_FILE = 250_000

# What reading or rewriting a missing or damaged file raises.
FILE_ERRORS = (OSError, pa.ArrowException)

_LAYOUT = 1
_COLUMNS = {
    **dict.fromkeys(("attempt_id", "job_key"), pa.int32()),
    "job_id": pa.string(),
    **dict.fromkeys(CATEGORY_COLUMNS, pa.string()),
    **dict.fromkeys(TIME_COLUMNS, pa.float64()),
    **dict.fromkeys(AMOUNT_COLUMNS, pa.float32()),
    **dict.fromkeys(FLAG_COLUMNS, pa.bool_()),
}
_SPANS = pa.list_(pa.struct({"family": pa.string(), "first": pa.int32(), "last": pa.int32()}))


class Loaded(NamedTuple):
    """Row `i` of the table, and of the placement, is attempt `i`."""

    version: int
    attempts: pd.DataFrame
    placement: Placement


class _BusyError(Exception):
    """Another process is writing the snapshot."""


class Draft:
    """Changed attempts, set aside on disk until their import is published."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.parts: dict[int, list[Path]] = {}

    def add(self, attempts: pd.DataFrame) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        for number, table in _by_file(attempts):
            path = self._folder / uuid.uuid4().hex
            with pa.ipc.new_file(path, table.schema) as file:
                file.write(table)
            self.parts.setdefault(number, []).append(path)


class Snapshot:
    """The files in one folder, and a manifest that says which version they hold."""

    def __init__(self, folder: Path, database: Database) -> None:
        self._folder, self._database = folder, database
        self._lock = folder.parent / "locks" / "snapshot"

    def writing(self) -> AbstractContextManager[None]:
        return file_lock(self._lock)

    def draft(self) -> Draft:
        self.discard_draft()
        return Draft(self._folder / "draft")

    def discard_draft(self) -> None:
        shutil.rmtree(self._folder / "draft", ignore_errors=True)

    def advance(self, base: Version, version: Version, draft: Draft) -> None:
        """Apply the draft of the import that led from `base` to `version`. Needs `writing()`."""
        manifest = self._manifest(base.identity)
        if manifest["version"] != base.jobs:
            self._catch_up(version)
            return
        for number, paths in draft.parts.items():
            changes = [pa.ipc.open_file(pa.OSFile(str(path))).read_all() for path in paths]
            self._rewrite(manifest, number, changes)
        self._commit(manifest, version)

    def ready_version(self, version: Version) -> int:
        """Catch up with the database. While an import is doing that, the old files serve."""
        manifest = self._manifest(version.identity)

        def use_old_files() -> None:
            if manifest["files"]:
                raise _BusyError

        if manifest["version"] == version.jobs:
            return version.jobs
        try:
            with file_lock(self._lock, use_old_files):
                return self._catch_up(self._database.version())
        except _BusyError:
            return int(manifest["version"])

    def load(self) -> Loaded:
        """Read all attempts. Files that are missing or damaged are rebuilt."""
        version = self._database.version()
        try:
            self.ready_version(version)
            return self._read(self._manifest(version.identity))
        except FILE_ERRORS:
            with self.writing():
                try:  # an import may have replaced a file between the manifest and the reading
                    return self._read(self._manifest(version.identity))
                except FILE_ERRORS:
                    (self._folder / "manifest.json").unlink(missing_ok=True)
                    self._catch_up(self._database.version())
                    return self._read(self._manifest(version.identity))

    def _manifest(self, identity: str) -> dict[str, Any]:
        stamp = {"identity": identity, "layout": _LAYOUT}
        try:
            manifest = dict(json.loads((self._folder / "manifest.json").read_text()))
            is_whole = isinstance(manifest["version"], int) and isinstance(manifest["files"], dict)
            if manifest["stamp"] == stamp and is_whole:
                return manifest
        except (OSError, ValueError, KeyError, TypeError):
            pass
        return {"stamp": stamp, "version": 0, "files": {}}

    def _catch_up(self, version: Version) -> int:
        manifest = self._manifest(version.identity)
        if manifest["version"] > version.jobs:  # the database was put back to an earlier state
            manifest |= {"version": 0, "files": {}}
        if manifest["version"] < version.jobs or not manifest["files"]:
            for page in attempts_since(self._database, manifest["version"], list(_COLUMNS)):
                for number, changes in _by_file(page):
                    self._rewrite(manifest, number, [changes])
            self._commit(manifest, version)
        return version.jobs

    def _rewrite(self, manifest: dict[str, Any], number: int, changes: list[pa.Table]) -> None:
        if name := manifest["files"].get(str(number)):
            old = pq.read_table(self._folder / name, page_checksum_verification=True)
            changes = [old.cast(changes[0].schema), *changes]
        table = pa.concat_tables(changes)
        ids = table["attempt_id"].to_numpy()
        if (np.diff(ids) != 1).any():
            _, from_end = np.unique(ids[::-1], return_index=True)
            table = table.take(len(ids) - 1 - from_end)
        name = manifest["files"][str(number)] = f"{number:05}-{uuid.uuid4().hex[:8]}.parquet"
        with replacing(self._folder / name) as path:
            words = [*CATEGORY_COLUMNS, "spans.list.element.family"]
            pq.write_table(table, path, use_dictionary=words, write_page_checksum=True)

    def _commit(self, manifest: dict[str, Any], version: Version) -> None:
        with replacing(self._folder / "manifest.json") as path:
            path.write_text(json.dumps(manifest | {"version": version.jobs}))
        for path in [*self._folder.glob("*.parquet"), *self._folder.glob(".*.draft")]:
            if path.name not in manifest["files"].values():
                path.unlink()

    def _read(self, manifest: dict[str, Any]) -> Loaded:
        names = sorted(manifest["files"].values())
        tables = [
            pq.ParquetFile(
                self._folder / name,
                read_dictionary=CATEGORY_COLUMNS,
                page_checksum_verification=True,
            ).read()
            for name in names
        ]
        empty = pa.schema({**_COLUMNS, "spans": _SPANS}).empty_table()
        table = pa.concat_tables(tables or [empty])
        del tables
        placement = _placement(table["spans"].chunks or [pa.array([], _SPANS)])
        table = table.drop_columns("spans")
        return Loaded(manifest["version"], table.to_pandas(split_blocks=True, self_destruct=True), placement)


def _by_file(attempts: pd.DataFrame) -> Iterator[tuple[int, pa.Table]]:
    table = _as_arrow(attempts)
    file_numbers = attempts["attempt_id"].to_numpy() // ATTEMPTS_A_FILE
    for number in np.unique(file_numbers).tolist():
        yield number, table.filter(file_numbers == number)


def _as_arrow(attempts: pd.DataFrame) -> pa.Table:
    columns = {
        name: pa.array(attempts[name] == 1 if name in FLAG_COLUMNS else attempts[name]).cast(kind, safe=False)
        for name, kind in _COLUMNS.items()
    }
    codes, host_lists = pd.factorize(attempts["node_list"].fillna(""))
    spans = pa.array([parse_spans(host_list) for host_list in host_lists.tolist()], _SPANS)
    return pa.table(columns | {"spans": spans.take(codes)})


def _placement(chunks: Iterable[pa.ListArray]) -> Placement:
    spans = pa.chunked_array(chunks)
    lengths = pc.list_value_length(spans).to_numpy()
    family, first, last = pc.list_flatten(spans).flatten()
    return Placement.from_spans(
        np.concatenate([[0], np.cumsum(lengths)]),
        pc.dictionary_encode(family).to_pandas().array,
        first.to_numpy(),
        last.to_numpy(),
    )
