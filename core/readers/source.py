"""Bytes in: decompression, character encodings, line ends, and the limits on size."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from ..errors import InputError

MAX_LINE_CHARS = 1 << 20
MAX_COMPRESSION_RATIO = 500
MAX_COMPRESSION_LAYERS = 3
BLOCK_BYTES = 24 << 20

_HEAD_BYTES = 256 << 10
_RATIO_APPLIES_FROM_BYTES = 64 << 20
_DAMAGED = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, zipfile.BadZipFile)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")
_CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    """Names may be in Latin-1 or Windows-1252 on one line and UTF-8 on the next."""
    if not isinstance(error, UnicodeDecodeError):
        raise error
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("jobfate-windows", _as_windows_text)


class _Metered(io.RawIOBase):
    """Passes a stream through, and reports how many bytes have passed."""

    def __init__(self, stream: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._stream, self._on_read, self._total_bytes = stream, on_read, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = self._stream.read(len(buffer))
        except _DAMAGED as error:
            raise InputError(f"The file is damaged or cut short ({error}). Copy or export it again.") from error
        self._total_bytes += len(data)
        self._on_read(self._total_bytes)
        buffer[: len(data)] = data
        return len(data)


class Source:
    """One input, decompressed. `kind` is "text", "excel" or "parquet"."""

    def __init__(self, raw: IO[bytes], size_bytes: int, max_bytes: float, stack: ExitStack) -> None:
        self._size_bytes, self._max_bytes, self._stack = size_bytes, max_bytes, stack
        self._raw_bytes_read = 0
        self._stream: IO[bytes] = io.BufferedReader(_Metered(raw, self._count_raw), _HEAD_BYTES)
        self.kind = self._unwrap()

    @property
    def fraction_read(self) -> float | None:
        """None for a pipe, whose length is not known."""
        return min(self._raw_bytes_read / self._size_bytes, 1) if self._size_bytes else None

    def check_size(self, unpacked_bytes: int) -> None:
        """Refuse what unpacks to more than the limits."""
        if unpacked_bytes > self._max_bytes:
            raise InputError(
                f"The file holds more than {self._max_bytes / 1e9:g} GB. Import it in parts, "
                "or raise max_import_gb in the settings."
            )
        allowed_bytes = max(_RATIO_APPLIES_FROM_BYTES, MAX_COMPRESSION_RATIO * self._raw_bytes_read)
        if unpacked_bytes > allowed_bytes:
            raise InputError(
                f"The file unpacks to over {MAX_COMPRESSION_RATIO} times its size, which "
                "accounting data does not. If it is genuine, unpack it first."
            )

    def seekable(self) -> IO[bytes]:
        """The whole content in a temporary file, for formats that are read from the end."""
        if not self._stream.seekable():
            copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._stream, copy)
            self._stream = copy
        self._stream.seek(0)
        return self._stream

    def text_blocks(self) -> Iterator[str]:
        """The text with plain line feeds. A small first block makes detection quick."""
        head = self._stream.read(_HEAD_BYTES)
        decoder = codecs.getincrementaldecoder(_encoding_of(head))("jobfate-windows")
        text = decoder.decode(head)
        # A return on its own ends a line only in a file that has no line feeds.
        lone_return = "\n" if "\n" not in text.rstrip("\n") else "\r"
        plain = partial(_plain, lone_return=lone_return, fenced=bool(_CODE_FENCE.match(text)))
        for data in iter(partial(self._stream.read, BLOCK_BYTES), b""):
            held = "\r" if text.endswith("\r") else ""
            yield plain(text.removesuffix(held))
            text = held + decoder.decode(data)
        yield plain(text + decoder.decode(b"", final=True)).removesuffix("\x1a")

    def _count_raw(self, total_bytes: int) -> None:
        self._raw_bytes_read = total_bytes
        self.check_size(total_bytes)

    def _unwrap(self) -> str:
        for _ in range(MAX_COMPRESSION_LAYERS + 1):
            head = cast("io.BufferedReader", self._stream).peek(512)
            if head.startswith(b"PAR1"):
                return "parquet"
            if head.startswith(b"\xd0\xcf\x11\xe0"):
                raise InputError("This is an old .xls workbook. Save it as .xlsx or as CSV.")
            if head[257:262] == b"ustar":
                raise InputError("This is a tar archive. Unpack it and import the files in it.")
            if head.startswith(b"PK\x03\x04"):
                unpacked = self._open_zip()
                if unpacked is None:
                    return "excel"
            elif (unpacked := _decompressed(self._stream, head)) is None:
                return "text"
            self._stream = io.BufferedReader(_Metered(unpacked, self.check_size), _HEAD_BYTES)
        raise InputError(f"The file is compressed more than {MAX_COMPRESSION_LAYERS} times. Unpack it first.")

    def _open_zip(self) -> IO[bytes] | None:
        """The archive's one file, or None for a workbook."""
        content = self.seekable()
        try:
            archive = self._stack.enter_context(zipfile.ZipFile(content))
            files = [f for f in archive.infolist() if not f.is_dir() and "__MACOSX" not in f.filename]
            self.check_size(sum(file.file_size for file in files))
            if "xl/workbook.xml" in archive.namelist():
                return None
            if len(files) != 1:
                raise InputError(
                    f"This archive holds {len(files)} files. Unpack it and import the exports "
                    "in it; save an OpenDocument sheet as .xlsx or as CSV."
                )
            return archive.open(files[0])
        except (zipfile.BadZipFile, RuntimeError, ValueError, OSError) as error:
            raise InputError(f"The archive cannot be opened ({error}). Unpack it first.") from error


def _decompressed(stream: IO[bytes], head: bytes) -> IO[bytes] | None:
    if head.startswith(b"\x1f\x8b"):
        return cast("IO[bytes]", gzip.GzipFile(fileobj=stream, mode="rb"))
    if re.match(rb"BZh\d", head):
        return bz2.BZ2File(stream)
    if head.startswith(b"\xfd7zXZ\x00"):
        return lzma.LZMAFile(stream)
    if head.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        return cast("IO[bytes]", _Zstandard(stream))
    return None


class _Zstandard:
    """zstandard's own reader takes a file that was cut short for a whole one."""

    # One byte can unpack to 32 KiB, so small feeds keep the output bounded.
    _FEED_BYTES = 4096

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._unpacked = stream, io.BytesIO()
        self._frame = zstandard.ZstdDecompressor().decompressobj()

    def read(self, size: int) -> bytes:
        parts = [self._unpacked.read(size)]
        while (size := size - len(parts[-1])) and self._unpack_more():
            parts.append(self._unpacked.read(size))
        return b"".join(parts)

    def _unpack_more(self) -> bool:
        packed = self._frame.unused_data or self._stream.read(self._FEED_BYTES)
        if not packed and not self._frame.eof:
            raise EOFError("it ends in the middle of a frame")
        if packed:
            if self._frame.eof:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            self._unpacked = io.BytesIO(self._frame.decompress(packed))
        return bool(packed)


def _encoding_of(head: bytes) -> str:
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    even_zeros, odd_zeros = head[:400:2].count(0), head[1:400:2].count(0)
    if abs(even_zeros - odd_zeros) > len(head[:400]) / 4:
        return "utf-16-be" if even_zeros > odd_zeros else "utf-16-le"
    return "utf-8"


def _plain(text: str, lone_return: str, fenced: bool) -> str:
    """The text without what terminals, chats and other systems add to it."""
    if "\r" in text:
        text = re.sub(r"\r(?<!\r\r)\r*\n", "\n", text).replace("\r", lone_return)
    if "\x1b" in text:
        text = _COLOUR_CODE.sub("", text)
    if fenced:
        text = _CODE_FENCE.sub("", text)
    # PostgreSQL refuses NUL; concatenated files have byte-order marks in the middle.
    return text.replace("\0", "\ufffd").replace("\ufeff", "")


@contextmanager
def open_source(path: Path, max_bytes: float) -> Iterator[Source]:
    """Open a file, or standard input for `-`."""
    with ExitStack() as stack:
        if str(path) == "-":
            yield Source(sys.stdin.buffer, 0, max_bytes, stack)
            return
        try:
            raw = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"It cannot be opened: {error.strerror}. Check its name and your rights.") from error
        source = Source(raw, path.stat().st_size, max_bytes, stack)
        if path.stat().st_size > max_bytes:
            source.check_size(path.stat().st_size)
        yield source
