"""Delimited text: Arrow cuts the ordinary lines, and the odd ones are mended one by one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...jobs.arrays import Bools
from ..lines import Lines, line_blocks
from ..reading import Problem, Rows
from .align import Aligner
from .layout import Layout, split_cells
from .values import as_bools

MAX_LINES_A_RECORD = 200

# What a terminal adds to a pasted export: Slurm's own messages, and shell prompts.
NOISE = re.compile(r"(sacct|sacctmgr|sinfo): |(\(\S+\) )?\[?[\w.-]+@[\w.-]++.*[$#%>]( |$)|[$#]( |$)")


@dataclass
class _Record:
    first: int
    text: str
    cells: list[str]
    doubt: str | None = None


class _Mender:
    """Makes records of the lines of one block that do not have exactly one cell a column."""

    def __init__(self, lines: pa.Array, ordinary: Bools, layout: Layout) -> None:
        self._lines, self._layout, self.ordinary = lines, layout, ordinary
        self._aligner = Aligner(layout.columns, layout.delimiter)
        self.records: list[_Record] = []
        self.rejected: list[tuple[int, str, str]] = []

    def mend(self) -> None:
        done = -1
        open_record = -1  # the last line of the record that a next line could continue
        for at in np.flatnonzero(~self.ordinary).tolist():
            if at <= done:
                continue
            line = self._text(at)
            if at and self.ordinary[at - 1]:
                open_record = at - 1
            if not line.strip(self._layout.delimiter + ' \t"'):
                continue
            if (last := self._read_from(at)) is not None:
                done = open_record = last
            elif self._continues(open_record, at):
                open_record = at
            else:
                open_record = -1
                self.rejected.append((at, self._fault(line), line))

    def _text(self, at: int) -> str:
        return str(self._lines[at].as_py())

    def _record(self, first: int, text: str) -> _Record | None:
        delimiter, width = self._layout.delimiter, len(self._layout.columns)
        cells = split_cells(text, delimiter)
        if len(cells) == 1 and cells[0] != text:  # a spreadsheet quoted the whole line
            text = cells[0]
        elif len(cells) == width and '"' in text and cells != text.split(delimiter):
            return _Record(first, text, cells)
        if text.count(delimiter) == width - 1 and "\n" not in text and text.count('"') % 2 == 0:
            return _Record(first, text, text.split(delimiter))
        if aligned := self._aligner.align(text):
            doubt = "a delimiter in free text could belong to either of two fields"
            return _Record(first, text, aligned[0], doubt if aligned[1] else None)
        return None

    def _read_from(self, first: int) -> int | None:
        """Take the shortest record that begins at this line, and return its last line."""
        text = self._text(first)
        for at in range(first, min(first + MAX_LINES_A_RECORD, len(self._lines))):
            if at > first:
                if self._aligner.fits(self._text(at)):
                    break
                text += "\n" + self._text(at)
            open_quote = text.count('"') % 2 and f'{self._layout.delimiter}"' in text
            if not (open_quote and self._closes_quote(at + 1)) and (record := self._record(first, text)):
                self.records.append(record)
                self.ordinary[first : at + 1] = False
                return at
            if at == first and not open_quote and not self._aligner.begins_record(text):
                break
        return None

    def _closes_quote(self, start: int) -> bool:
        """Whether a quoted CSV cell goes on in the lines below."""
        for at in range(start, min(start + MAX_LINES_A_RECORD, len(self._lines))):
            if self._aligner.fits(self._text(at)):
                break
            if self._text(at).count('"') % 2:
                return True
        return False

    def _continues(self, previous: int, at: int) -> bool:
        """Add a line to the record above it, if it can be the rest of that record's free text."""
        line = self._text(at)
        if previous < 0 or NOISE.match(line) or self._aligner.begins_record(line):
            return False
        was_ordinary = self.ordinary[previous]
        first = previous if was_ordinary else self.records[-1].first
        above = self._text(previous) if was_ordinary else self.records[-1].text
        if at - first >= MAX_LINES_A_RECORD:
            return False
        record = self._record(first, above + "\n" * (at - previous) + line)
        if record is None:
            return False
        record.doubt = "the line below was taken for the rest of its free text"
        self.ordinary[previous] = False
        self.records[len(self.records) - (not was_ordinary) :] = [record]
        return True

    def _fault(self, line: str) -> str:
        if NOISE.match(line):
            return "it is a message or a shell prompt, not a record"
        found = len(split_cells(line, self._layout.delimiter))
        return f"it has {found} fields where there should be {len(self._layout.columns)}"


def delimited_rows(blocks: Iterable[str], layout: Layout, names: list[str | None]) -> Iterator[Rows]:
    """The table's records, with the columns that have a name in `names`."""
    held = pa.array([], "str")
    for block in line_blocks(blocks, layout.lines_above):
        lines = pc.utf8_rtrim(block.text, layout.padding) if layout.padding else block.text
        joined = Lines(pa.concat_arrays([held, lines]), block.first_number - len(held), block.is_last)
        rows, used = _cut(joined, layout, names)
        held = joined.text[used:]
        yield rows


def _without_plain_quotes(lines: pa.Array, delimiter: str) -> tuple[pa.Array, Bools]:
    """The lines without quotes that protect nothing, and which lines need a CSV parser.

    Only a quote that opens a cell counts: JSON in a comment has many that do not.
    """
    quoted = as_bools(pc.match_substring_regex(lines, '"'))
    if not quoted.any():
        return lines, quoted
    edge = "".join(f"\\x{{{ord(char):x}}}" for char in delimiter)
    quoted = as_bools(pc.match_substring_regex(lines, f'(^|{edge}) *"'))
    if not quoted.any():
        return lines, quoted
    cell = f'( *"[^"{edge}]*"|[^"{edge}]*)'
    plain = quoted & as_bools(pc.match_substring_regex(lines, f"^{cell}({edge}{cell})*$"))
    return pc.if_else(plain, pc.replace_substring(lines, '"', ""), lines), quoted & ~plain


def _cut(block: Lines, layout: Layout, names: list[str | None]) -> tuple[Rows, int]:
    """The block's rows, and how many of its lines they used."""
    unquoted, still_quoted = _without_plain_quotes(block.text, layout.delimiter)
    pieces = pc.split_pattern(unquoted, layout.delimiter)
    ordinary = np.diff(pieces.offsets.to_numpy()) == len(layout.columns)
    ordinary &= ~still_quoted
    ordinary &= pc.binary_length(block.text).to_numpy() >= len(layout.columns)
    mender = _Mender(block.text, ordinary, layout)
    mender.mend()

    # The last record may go on in the next block, so it waits for it.
    starts = np.concatenate([np.flatnonzero(ordinary), [r.first for r in mender.records]])
    starts = starts.astype(np.int64)
    used = len(block.text)
    if not block.is_last:
        used = max(int(starts.max(initial=0)), used - 2 * MAX_LINES_A_RECORD)
    order = np.argsort(starts)[: np.count_nonzero(starts < used)]
    first_cell = pieces.offsets.to_numpy()[:-1][ordinary]

    def in_file_order(plain: pa.Array, mended: list[str]) -> pa.Array:
        if not mended:
            return plain[: len(order)]
        return pa.concat_arrays([plain, pa.array(mended, "str")]).take(order)

    cells = {
        name: in_file_order(pieces.values.take(first_cell + i), [r.cells[i] for r in mender.records])
        for i, name in enumerate(names)
        if name
    }
    raw = in_file_order(block.text.filter(ordinary), [record.text for record in mender.records])
    problems = [Problem(at, True, reason, text) for at, reason, text in mender.rejected]
    problems += [Problem(r.first, False, r.doubt, r.text) for r in mender.records if r.doubt]
    listed = [p._replace(line=p.line + block.first_number) for p in problems if p.line < used]
    return Rows(cells, starts[order] + block.first_number, listed, raw), used
