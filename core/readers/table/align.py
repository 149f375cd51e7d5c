"""Puts stray delimiters back into the fields that held them.

sacct escapes nothing, so `align|sort` in a job name adds a cell to its row. Each way of
sharing out the pieces is checked against the shapes of the fields, and the likeliest is taken.
"""

import re
from collections.abc import Iterator
from itertools import islice

from .fields import field_named, is_free_text, shape_of

MAX_STRAY_DELIMITERS = 2000

_MOST_CANDIDATES = 3000
_MOST_TRIES = 20_000
_SUBMIT_COMMAND = re.compile(r"(\S*/)?(sbatch|srun|salloc)\b")


class Aligner:
    """Aligns records with one list of columns."""

    def __init__(self, columns: list[str], delimiter: str) -> None:
        self._delimiter = delimiter
        self._names = [field_named(column) or column for column in columns]
        self._shapes = [shape_of(column, delimiter) for column in columns]
        self._free = [position for position, name in enumerate(columns) if is_free_text(name)]
        if columns[-1] == "":
            self._shapes[-1] = (re.compile(" *"), False)
        wide = [position for position, (_, holds) in enumerate(self._shapes) if holds]
        self._last_wide = max(wide, default=-1)
        self._tries_left = 0
        self._dead_ends: set[tuple[int, int]] = set()

    def fits(self, record: str) -> bool:
        """Whether the text can be a whole record."""
        return next(self._candidates(record), None) is not None

    def fits_cells(self, cells: list[str]) -> bool:
        """Whether these cells, as they are, can be a whole record."""
        return len(cells) == len(self._shapes) and all(
            shape.fullmatch(cell) for (shape, _), cell in zip(self._shapes, cells, strict=True)
        )

    def begins_record(self, line: str) -> bool:
        """Whether a line that does not fit is a damaged record, not the rest of a name."""
        pieces = line.split(self._delimiter)
        leading = zip(self._shapes, pieces[:3], strict=False)
        plausible = len(pieces) > 1 and all(shape.fullmatch(p) for (shape, _), p in leading)
        plausible &= bool(pieces[0].strip())
        return plausible or len(pieces) > len(self._names) / 2

    def align(self, record: str) -> tuple[list[str], bool] | None:
        """The likeliest cells, and whether another choice is as likely. None if none fits."""
        candidates = list(islice(self._candidates(record), _MOST_CANDIDATES))
        if len(candidates) < 2:
            return (candidates[0], False) if candidates else None
        scored = [(self._likelihood(cells), cells) for cells in candidates]
        top = max(score for score, _ in scored)
        best = [cells for score, cells in scored if score == top]
        return best[0], len(best) > 1

    def _candidates(self, record: str) -> Iterator[list[str]]:
        pieces = record.split(self._delimiter)
        spare = len(pieces) - len(self._names)
        self._tries_left = _MOST_TRIES
        self._dead_ends.clear()
        if 0 <= spare <= MAX_STRAY_DELIMITERS:
            yield from self._share_out(pieces, [], spare)

    def _share_out(self, pieces: list[str], cells: list[str], spare: int) -> Iterator[list[str]]:
        """Complete `cells` in every valid way; the later fields get the spare pieces first."""
        width = len(self._names)
        shift = len(pieces) - spare - width
        for position in range(len(cells), width):
            shape, holds_delimiter = self._shapes[position]
            if holds_delimiter and spare:
                yield from self._widen(pieces, cells, spare)
                return
            if not shape.fullmatch(pieces[position + shift]):
                return
            cells.append(pieces[position + shift])
        if not spare:
            yield cells

    def _widen(self, pieces: list[str], cells: list[str], spare: int) -> Iterator[list[str]]:
        """Give the next field each possible number of the spare pieces."""
        position, width = len(cells), len(self._names)
        if (position, spare) in self._dead_ends:
            return
        shape, at = self._shapes[position][0], len(pieces) - spare - (width - position)
        is_tres, fits_any = "TRES" in self._names[position], False
        for taken in range(spare if position == self._last_wide else 0, spare + 1):
            self._tries_left -= 1
            cell = self._delimiter.join(pieces[at : at + taken + 1])
            fits = shape.fullmatch(cell)
            if self._tries_left < 0 or (is_tres and not (fits and _is_one_tres_list(cell))):
                break
            if fits:
                for whole in self._share_out(pieces, [*cells, cell], spare - taken):
                    fits_any = True
                    yield whole
        if not fits_any:
            self._dead_ends.add((position, spare))

    def _likelihood(self, cells: list[str]) -> tuple[int, ...]:
        free = {self._names[position]: cells[position] for position in self._free}
        command, name = free.get("SubmitLine", ""), free.get("JobName", "")
        edge = self._delimiter
        return (
            -sum(text.startswith(edge) or text.endswith(edge) for text in free.values()),
            bool(_SUBMIT_COMMAND.match(command)) + free.get("WorkDir", "").startswith("/"),
            len(name) if name in command else 0,
            -sum(len(text) for text in free.values()),
        )


def _is_one_tres_list(cell: str) -> bool:
    """Two lists run together repeat a name."""
    names = [entry.partition("=")[0] for entry in cell.split(",")]
    return len(names) == len(set(names))
