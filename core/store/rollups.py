"""Totals that are kept on disk, so that a question scans only the months that are new to it.

A rollup is named by a digest of its question and of the files that it was made from. Those never
change, so a rollup is never out of date: it only stops being asked for, and is then dropped.
"""

import hashlib
import os
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path

import pyarrow as pa

from .files import remove_drafts, replacing

ROLLUPS_FOLDER = "rollups"

_METHOD = 1  # raise this when a stored answer is worked out differently, and its question does not show it
_MOST_BYTES = 1 << 30
_LEAST_BYTES_EACH = _MOST_BYTES // 8000  # which bounds their number
_WRITES_BETWEEN_TRIMS = 50
_CHECKSUM_BYTES = 4
_writes = count()


class StoredRollup:
    """The answer to a question about these files of the snapshot in `folder`."""

    def __init__(self, folder: Path, sources: list[str], question: str, may_write: bool) -> None:
        digest = hashlib.sha256(repr((_METHOD, sources, question)).encode()).hexdigest()[:32]
        self._path, self._may_write = folder / ROLLUPS_FOLDER / digest, may_write
        self._folder, self._sources = folder, sources

    def read(self) -> pa.Table | None:
        """None if it is not there, or is damaged."""
        with suppress(OSError):
            content = memoryview(self._path.read_bytes())
            if len(content) > _CHECKSUM_BYTES and _checksum(content[:-_CHECKSUM_BYTES]) == content[-_CHECKSUM_BYTES:]:
                if self._may_write:
                    os.utime(self._path)
                return pa.ipc.open_stream(content[:-_CHECKSUM_BYTES]).read_all()
        return None

    def write(self, table: pa.Table) -> None:
        if self._may_write:
            with suppress(OSError):  # on a full disk the answer is as right, and only slower next time
                _write(self._path, table)
                if not all((self._folder / name).exists() for name in self._sources):  # a user was erased meanwhile
                    self._path.unlink()


def _checksum(content: memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _write(path: Path, table: pa.Table) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as stream:
        stream.write(table.combine_chunks())
    content = memoryview(sink.getvalue())
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([content, _checksum(content)])
    if next(_writes) % _WRITES_BETWEEN_TRIMS == 0:
        _trim(path.parent)


def _trim(folder: Path) -> None:
    """Drop those that were asked for longest ago."""
    remove_drafts(folder)  # at worst, another's rollup is not stored
    kept_bytes = 0
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime):
        kept_bytes += max(entry.stat().st_size, _LEAST_BYTES_EACH)
        if kept_bytes > _MOST_BYTES:
            Path(entry).unlink(missing_ok=True)
