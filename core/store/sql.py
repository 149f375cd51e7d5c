"""Pieces of DuckDB's SQL. A value enters a query only through `literal`."""

import math
from collections.abc import Iterable
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from ..jobs.clock import MINUTE_S, utc_offsets_s
from ..jobs.periods import Period


def literal(value: str | float) -> str:
    """A text or a number as a constant."""
    if not isinstance(value, str):
        is_whole = math.isfinite(value) and value == int(value)
        return f"({int(value)})" if is_whole else f"'{float(value)!r}'::DOUBLE"
    text = value.encode(errors="replace").decode().replace("'", "''")
    # The parser would stop at a NUL.
    return "('" + text.replace("\0", "' || chr(0) || '") + "')"


def listed(columns: Iterable[str]) -> str:
    """The columns by name, each once."""
    return ", ".join(f'"{name}"' for name in dict.fromkeys(columns))


def one_of(column: str, values: Iterable[str | float]) -> str:
    """The condition that a column has one of these values."""
    constants = ", ".join(map(literal, values))
    return f'"{column}" IN ({constants})' if constants else "false"


def in_range(column: str, lowest: float, highest: float) -> str:
    """The condition that a column is at least `lowest`, and below `highest`."""
    return f'"{column}" >= {literal(lowest)} AND "{column}" < {literal(highest)}'


def all_of(*conditions: str) -> str:
    """Empty conditions are left out."""
    return " AND ".join(f"({condition})" for condition in conditions if condition) or "true"


def any_of(*conditions: str) -> str:
    return " OR ".join(f"({condition})" for condition in conditions) or "false"


def code_of(column: str, groups: Iterable[Iterable[str]]) -> str:
    """The position of the group that holds a column's value; one past the last if none does."""
    cases = [f"WHEN {one_of(column, values)} THEN {code}" for code, values in enumerate(groups)]
    return f"CASE {' '.join(cases)} ELSE {len(cases)} END" if cases else "0"


@lru_cache(maxsize=8)
def wall_clock(column: str, zone: ZoneInfo, during: Period) -> str:
    """A column's moments on the zone's clock, in seconds since its 1970. It is right during that period."""
    step_s = 15 * MINUTE_S
    moments_ts = np.arange(during.start_ts // step_s * step_s, during.end_ts + step_s, step_s, dtype=float)
    offsets_s = utc_offsets_s(moments_ts, zone)
    cases = [f"WHEN {column} < {moments_ts[at + 1]} THEN {offsets_s[at]}" for at in np.flatnonzero(np.diff(offsets_s))]
    return f"({column} + CASE {' '.join(cases)} WHEN true THEN {offsets_s[-1]} END)"
