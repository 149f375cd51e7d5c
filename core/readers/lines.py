"""Text as numbered lines, a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .source import MAX_LINE_CHARS


class Lines(NamedTuple):
    """Consecutive lines of a file."""

    text: pa.Array
    first_number: int
    is_last: bool


def line_blocks(blocks: Iterable[str], skip: int = 0) -> Iterator[Lines]:
    """Whole lines, without the first `skip`. A block may be empty."""
    unfinished, number = "", 1
    for block, following in pairwise(chain(blocks, [None])):
        lines = pc.split_pattern(pa.array([unfinished + (block or "")]), "\n").flatten()
        too_long = np.flatnonzero(pc.utf8_length(lines).to_numpy() > MAX_LINE_CHARS)
        if len(too_long):
            raise InputError(
                f"Line {number + too_long[0]:,} is longer than {MAX_LINE_CHARS:,} characters, "
                "which no accounting record is. Remove that line, or export the file again."
            )
        unfinished = lines[-1].as_py()
        if following is not None or not unfinished:
            lines = lines[:-1]
        skipped = min(max(skip + 1 - number, 0), len(lines))
        yield Lines(lines[skipped:], number + skipped, is_last=following is None)
        number += len(lines)
