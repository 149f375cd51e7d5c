"""Tells from a file's content what it is, and hands it to the reader for that form."""

import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from itertools import chain

from ..errors import InputError
from ..jobs.export import EXPORT_COMMAND
from . import forms, swf
from .reading import Form, Reading, ReadOptions, Text
from .slurm import events, json_jobs, scontrol_jobs, scontrol_nodes, sinfo
from .source import NOT_TEXT, Source
from .table.delimited import delimited_rows
from .table.fields import IGNORED, field_named, map_columns
from .table.fixed_width import fixed_width_rows
from .table.layout import find_layout, split_cells
from .table.records import batches_of
from .table.typed_files import open_parquet, parquet_rows, parquet_sample, workbook_text

_HEAD_CHARS = 256 << 10
_NOT_PRINTED = re.compile("[\x80-\x9f\ufffd]")
_SACCT_NAMES = {"jobid", "jobidraw"}


def read(source: Source, options: ReadOptions) -> Reading:
    """Begin to read a source. Nothing beyond its head is read until batches are drawn."""
    reading = Reading(timezone=options.timezone, slurm_version=options.slurm_version)
    if source.kind == "parquet":
        file = open_parquet(source)
        names = _map(file.schema_arrow.names, parquet_sample(file), options, reading)
        reading.form = "Parquet table"
        reading.batches = batches_of(parquet_rows(file, names), options, reading)
    else:
        blocks = workbook_text(source) if source.kind == "excel" else source.text_blocks()
        read_text(blocks, options, reading)
        reading.form = "Excel table" if source.kind == "excel" else reading.form
    return reading


def read_text(blocks: Iterator[str], options: ReadOptions, reading: Reading) -> None:
    """Fill in `reading` from text in any form."""
    first_block = next(blocks, "")
    head = first_block[:_HEAD_CHARS]
    if not head.strip():
        raise InputError(f"The file is empty. This exports the last 90 days:\n{EXPORT_COMMAND}")
    if len(_NOT_PRINTED.findall(head)) > max(len(head) / 50, 3):
        raise InputError(NOT_TEXT)
    text = Text(head, chain([first_block], blocks))
    if form := next((form for form in _known_forms() if form.fits(head, options)), None):
        reading.form, reading.batches = form.name, form.read(text, options, reading)
    else:
        _read_table(text, options, reading)


def _known_forms() -> list[Form]:
    added = [import_module(module.name) for module in pkgutil.iter_modules(forms.__path__, f"{forms.__name__}.")]
    modules = [*added, events, json_jobs, scontrol_jobs, scontrol_nodes, sinfo, swf]
    return sorted((module.FORM for module in modules), key=lambda form: form.rank)


def _read_table(text: Text, options: ReadOptions, reading: Reading) -> None:
    head, blocks = text
    if re.search(r"NODELIST\(REASON\)|^Cluster Utilization", head[:2000], re.MULTILINE):
        raise InputError(
            "This is a listing from squeue or sreport, which holds no job history. "
            f"Export the accounting instead:\n{EXPORT_COMMAND}"
        )
    layout = find_layout(head, options)
    if layout.assumed_order:
        reading.warnings.add(
            f"The file has no header, and fits the order of {layout.assumed_order}. "
            "If that is wrong, name its fields with --columns."
        )
    below = head.split("\n")[layout.lines_above :][:50]
    cells = [split_cells(line, layout.delimiter) for line in below] if layout.delimiter else []
    whole = [row for row in cells if len(row) == len(layout.columns)]
    sample = {column: [row[i] for row in whole] for i, column in enumerate(layout.columns)}
    names = _map(layout.columns, sample, options, reading)
    reading.form = "sacct text" if reading.is_from_sacct else "plain table"
    if layout.edges:
        rows = fixed_width_rows(blocks, layout, names, reading.warnings)
    else:
        rows = delimited_rows(blocks, layout, names)
    reading.batches = batches_of(rows, options, reading)


def _field_by_content(column: str, cells: list[str]) -> str | None:
    """`nodes` and `req_nodes` are counts in some tables, and lists of nodes in others."""
    if column.lower() == "nodes" and any(re.search(r"(?i)\[|^(?!nan|none)[a-z]", c) for c in cells):
        return "NodeList"
    if column.lower() == "req_nodes" and not any(cell.strip()[:1].isdigit() for cell in cells):
        return IGNORED
    return None


def _map(columns: list[str], sample: dict[str, list[str]], options: ReadOptions, reading: Reading) -> list[str | None]:
    """Our field for each column. Notes in `reading` what the columns say about the table."""
    reading.is_from_sacct = any(column.lower() in _SACCT_NAMES for column in columns)
    corrected = {field_named(ours) for ours in options.mapping.values()}
    guesses = {
        column: field
        for column, cells in sample.items()
        if (field := _field_by_content(column, cells)) and (field == IGNORED or field not in corrected)
    }
    names = map_columns(columns, guesses | options.mapping)
    reading.mapping = {column: name for column, name in zip(columns, names, strict=True) if column}
    return names
