"""Excel workbooks and Parquet files, whose typed cells are spelt out as sacct would."""

import csv
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...errors import InputError
from ...jobs.units import slurm_duration
from ..reading import Rows
from ..source import Source
from .fields import field_named

_ROWS_A_BATCH = 50_000
_HEADER_ROWS_SEARCHED = 30
_ROWS_SAMPLED = 50
# openpyxl has no error of its own for a damaged workbook.
_BAD_WORKBOOK = (
    *(LookupError, ValueError, TypeError, AttributeError, ArithmeticError, SyntaxError),
    *(OSError, EOFError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error),
)
_BAD_PARQUET = (pa.ArrowException, OSError, ValueError, OverflowError)


def workbook_text(source: Source) -> Iterator[str]:
    """The sheet that looks most like jobs, as CSV, so that it is read like any other table."""
    import openpyxl

    content = source.seekable()

    def known_names(sheet: Any) -> int:
        top = islice(sheet.iter_rows(values_only=True), _HEADER_ROWS_SEARCHED)
        return max((sum(bool(field_named(str(c))) for c in row if c) for row in top), default=0)

    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            workbook = openpyxl.load_workbook(content, read_only=True, data_only=True)
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
        rows = max(workbook.worksheets, key=known_names).iter_rows(values_only=True)
        width = 0
        while batch := list(islice(rows, _ROWS_A_BATCH)):
            width = width or max(map(len, batch))
            yield _as_csv(batch, width)
    except _BAD_WORKBOOK as error:
        raise InputError(f"The workbook is damaged ({error}). Save it again, or as CSV.") from error


def _as_csv(rows: list[tuple[object, ...]], width: int) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        cells = [_spell(cell) for cell in row] + [""] * (width - len(row))
        if width == 1:  # sacct's lines, pasted into one column
            text.write(cells[0] + "\n")
        else:
            writer.writerow(cells)
    return text.getvalue()


def _spell(cell: object) -> str:
    if isinstance(cell, datetime):
        return (cell + timedelta(seconds=0.5)).isoformat(timespec="seconds")
    if isinstance(cell, timedelta):
        return slurm_duration(round(cell.total_seconds()))
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}"
    return "" if cell is None else str(cell)


def open_parquet(source: Source) -> pq.ParquetFile:
    """The file, once its stated size has passed the limits."""
    content = source.seekable()
    try:
        file = pq.ParquetFile(content)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        size_bytes = sum(group.total_byte_size for group in groups)
        cells = file.metadata.num_rows * len(file.schema_arrow.names)
    except _BAD_PARQUET as error:
        raise _damaged(error) from error
    source.check_size(max(size_bytes, cells))  # repeated values take no room until they are read
    return file


def parquet_sample(file: pq.ParquetFile) -> dict[str, list[str]]:
    """The first cells of the columns about nodes, whose names do not say what they hold."""
    columns = [name for name in file.schema_arrow.names if name.lower().endswith("nodes")]
    try:
        first = next(file.iter_batches(_ROWS_SAMPLED, columns=columns), None)
        cells = {} if first is None else first.to_pydict()
    except _BAD_PARQUET as error:
        raise _damaged(error) from error
    return {column: list(map(str, values)) for column, values in cells.items()}


def _damaged(error: Exception) -> InputError:
    return InputError(f"The Parquet file is damaged ({error}). Copy it again.")


def parquet_rows(file: pq.ParquetFile, names: list[str | None]) -> Iterator[Rows]:
    """The file's records, numbered from 1."""
    wanted = {theirs: n for theirs, n in zip(file.schema_arrow.names, names, strict=True) if n}
    done = 0
    try:
        for batch in file.iter_batches(_ROWS_A_BATCH, columns=list(wanted) or None):
            cells = {ours: _spell_column(batch[theirs]) for theirs, ours in wanted.items()}
            yield Rows(cells, np.arange(batch.num_rows) + done + 1)
            done += batch.num_rows
    except (*_BAD_PARQUET, KeyError) as error:
        raise InputError(
            f"The Parquet file cannot be read after row {done:,} ({error}). Copy it again, or "
            "leave the column out with --map THEIRS=ignore."
        ) from error


def _spell_column(column: pa.Array) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("s", kind.tz), safe=False)
        column = column.cast(pa.int64()) if kind.tz else column
    elif pa.types.is_duration(kind):
        seconds = column.cast(pa.duration("s"), safe=False).cast(pa.int64()).to_pylist()
        column = pa.array([None if s is None else slurm_duration(s) for s in seconds], "str")
    elif pa.types.is_floating(kind):
        with suppress(pa.ArrowInvalid):  # large whole numbers would get an exponent
            column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
    elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), ",")
    text = column.cast(pa.string()).fill_null("")
    text.validate(full=True)  # the file's word that it is UTF-8 is not checked on reading
    return pc.replace_substring(text, "\0", "\ufffd")
