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
_MOST_TRIES = 200_000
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
        self._tries_left = 0

    def fits(self, record: str) -> bool:
        """Whether the text can be a whole record."""
        return next(self._candidates(record), None) is not None

    def begins_record(self, line: str) -> bool:
        """Whether a line that does not fit is a damaged record, not the rest of a name."""
        pieces = line.split(self._delimiter)
        leading = zip(self._shapes, pieces[:3], strict=False)
        plausible = len(pieces) > 1 and all(shape.fullmatch(p) for (shape, _), p in leading)
        return plausible or len(pieces) > len(self._names) / 2

    def align(self, record: str) -> tuple[list[str], bool] | None:
        """The likeliest cells, and whether another choice is as likely. None if none fits."""
        candidates = islice(self._candidates(record), _MOST_CANDIDATES)
        scored = [(self._likelihood(cells), cells) for cells in candidates]
        if not scored:
            return None
        top = max(score for score, _ in scored)
        best = [cells for score, cells in scored if score == top]
        return best[0], len(best) > 1

    def _candidates(self, record: str) -> Iterator[list[str]]:
        pieces = record.split(self._delimiter)
        spare = len(pieces) - len(self._names)
        self._tries_left = _MOST_TRIES
        if 0 <= spare <= MAX_STRAY_DELIMITERS:
            yield from self._share_out(pieces, [], spare)

    def _share_out(self, pieces: list[str], cells: list[str], spare: int) -> Iterator[list[str]]:
        """Complete `cells` in every valid way; the later fields get the spare pieces first."""
        position = len(cells)
        if position == len(self._names):
            yield cells
            return
        shape, holds_delimiter = self._shapes[position]
        at = len(pieces) - spare - (len(self._names) - position)
        fewest = spare if position == len(self._names) - 1 else 0
        for taken in range(fewest, spare + 1 if holds_delimiter else 1):
            self._tries_left -= 1
            if self._tries_left < 0:
                return
            cell = self._delimiter.join(pieces[at : at + taken + 1])
            if shape.fullmatch(cell):
                if "TRES" in self._names[position] and not _is_one_tres_list(cell):
                    return
                yield from self._share_out(pieces, [*cells, cell], spare - taken)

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
