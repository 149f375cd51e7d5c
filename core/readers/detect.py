"""Tells from a file's content what it is, and hands it to the reader for that form."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from ..errors import InputError
from ..jobs.export import EXPORT_COMMAND
from .delimited import delimited_rows
from .fields import IGNORED, field_named, map_columns
from .fixed_width import fixed_width_rows
from .key_values import first_key, key_value_job_rows
from .layout import find_layout, split_cells
from .machine import read_events, read_scontrol, read_sinfo, table_kind
from .reading import Reading, ReadOptions
from .records import batches_of
from .slurm_json import json_rows
from .source import Source
from .swf import is_swf, read_swf
from .tables import open_parquet, parquet_rows, parquet_sample, workbook_text

_HEAD_CHARS = 256 << 10
_JSON_START = re.compile(r'^[ \t]*(\{\s*["}]|\[\s*[\[{\]])', re.MULTILINE)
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
    head, text = first_block[:_HEAD_CHARS], chain([first_block], blocks)
    if not head.strip():
        raise InputError(f"The file is empty. This exports the last 90 days:\n{EXPORT_COMMAND}")
    if head.count("\ufffd") > max(len(head) / 50, 3):
        raise InputError("The file is not text. Import sacct's output, SWF, CSV, Excel or Parquet.")
    if (start := _json_start(head)) is not None:
        document = chain(["\n" * head.count("\n", 0, start) + first_block[start:]], blocks)
        reading.form = "Slurm JSON"
        reading.batches = batches_of(json_rows(document, reading), options, reading)
    elif is_swf(head) and not options.columns:
        read_swf(head, text, reading)
    elif (key := first_key(head)) == "JobId":
        reading.form = "scontrol or jobcomp jobs"
        reading.batches = batches_of(key_value_job_rows(text), options, reading)
    elif key:
        reading.form = "scontrol nodes and partitions"
        read_scontrol(text, options, reading)
    elif kind := table_kind(head):
        reading.form, above_header = kind
        if reading.form == "sinfo":
            read_sinfo(head, text, above_header, options, reading)
        else:
            read_events(text, above_header, options, reading)
    else:
        _read_table(head, text, options, reading)


def _read_table(head: str, text: Iterable[str], options: ReadOptions, reading: Reading) -> None:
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
    from_sacct = _SACCT_NAMES & {column.lower() for column in layout.columns}
    reading.form = "sacct text" if from_sacct else "plain table"
    if layout.edges:
        rows = fixed_width_rows(text, layout, names, reading.warnings)
    else:
        rows = delimited_rows(text, layout, names)
    reading.batches = batches_of(rows, options, reading)


def _field_by_content(column: str, cells: list[str]) -> str | None:
    """`nodes` and `req_nodes` are counts in some tables, and lists of nodes in others."""
    if column.lower() == "nodes" and any(re.search(r"(?i)\[|^(?!nan|none)[a-z]", c) for c in cells):
        return "NodeList"
    if column.lower() == "req_nodes" and not any(cell.strip()[:1].isdigit() for cell in cells):
        return IGNORED
    return None


def _json_start(head: str) -> int | None:
    """Where JSON begins, if only a prompt or messages precede it. A job's comment may be JSON."""
    found = _JSON_START.search(head)
    above = head[: found.start()] if found else ""
    return len(above) if found and above.count("\n") < 10 and above.count("|") < 3 else None


def _map(columns: list[str], sample: dict[str, list[str]], options: ReadOptions, reading: Reading) -> list[str | None]:
    """Our field for each column."""
    corrected = {field_named(ours) for ours in options.mapping.values()}
    guesses = {
        column: field
        for column, cells in sample.items()
        if (field := _field_by_content(column, cells)) and (field == IGNORED or field not in corrected)
    }
    names = map_columns(columns, guesses | options.mapping)
    reading.mapping = {column: name for column, name in zip(columns, names, strict=True) if column}
    return names
