"""sbatch's options, as written on a command line. Nothing here is ever executed."""

import math
import re

from .clock import DAY_S, HOUR_S, MINUTE_S

_TIME_OPTION = re.compile(r"(?:^|\s)(?:-t\s*|--time[=\s]\s*)[\"']?([\d:-]+)")
_COMMAND_BEGINS = re.compile(r"\s--wrap\b")


def parse_time_s(text: str) -> float:
    """`M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, rounded up to minutes. NaN otherwise."""
    match = re.fullmatch(r"(?:(\d{1,5})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", text.strip())
    if not match:
        return math.nan
    days, *parts = (int(part or 0) for part in match.groups())
    units_s = (HOUR_S, MINUTE_S, 1) if match[1] or match[4] else (MINUTE_S, 1, 0)
    seconds = days * DAY_S + sum(part * unit_s for part, unit_s in zip(parts, units_s, strict=True))
    return math.ceil(seconds / MINUTE_S) * MINUTE_S


def requested_limit_s(submit_line: str) -> float:
    """The `--time` of a command line; NaN if it has none."""
    found = _TIME_OPTION.search(_COMMAND_BEGINS.split(submit_line)[0])
    return parse_time_s(found[1]) if found else math.nan
