"""sbatch's options, as written in a script or on a command line. Nothing here is ever executed."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import InputError
from .clock import DAY_S, HOUR_S, MINUTE_S

MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")

_SHORT = {"t": "time", "N": "nodes", "n": "ntasks", "c": "cpus-per-task", "p": "partition", "A": "account"}
_SHORT |= {"q": "qos", "J": "job-name", "a": "array", "G": "gpus", "M": "clusters"}
_LONG = {*_SHORT.values(), *MEMORY_OPTIONS, "ntasks-per-node", "gres", "gpus-per-node", "gpus-per-task"}
_LONG |= {"signal", "wrap"}
_WORD = re.compile(r"""#.*|(?:"[^"]*"|'[^']*'|[^\s#])+""")
DIRECTIVE = "#SBATCH"


class Option(NamedTuple):
    name: str  # its long one
    value: str
    line: int  # from 0
    span: tuple[int, int]  # in that line


def parse_time_s(text: str) -> float:
    """`M`, `M:S`, `H:M:S`, `D-H`, `D-H:M` or `D-H:M:S`, rounded up to minutes. No limit is NaN."""
    if text.strip().lower() in {"unlimited", "infinite", "-1"}:
        return math.nan
    match = re.fullmatch(r"(?:(\d{1,5})-)?(\d{1,9})(?::(\d{1,9}))?(?::(\d{1,9}))?", text.strip())
    if not match:
        raise InputError(f"{text[:40]!r} is not a time. Write it as minutes, as 2:30:00 or as 1-12:00:00.")
    days, *parts = (int(part or 0) for part in match.groups())
    units_s = (HOUR_S, MINUTE_S, 1) if match[1] or match[4] else (MINUTE_S, 1, 0)
    seconds = days * DAY_S + sum(part * unit_s for part, unit_s in zip(parts, units_s, strict=True))
    return math.ceil(seconds / MINUTE_S) * MINUTE_S or math.nan


def parse_memory_mb(text: str) -> float:
    """`4000`, `500M` or `16G`. 0 asks for all that a node has, which is NaN."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)(?:([KMGT])B?)?", text.strip(), re.IGNORECASE)
    if not match:
        raise InputError(f"{text[:40]!r} is not an amount of memory. Write it as 500M or 16G.")
    return float(match[1]) * 1024.0 ** ("KMGT".index((match[2] or "M").upper()) - 1) or math.nan


def slurm_memory(size_mb: float, most_mb: float = math.nan) -> str:
    """A size as `--mem` takes it, rounded up unless that passes `most_mb`."""
    step_mb = 1024 if size_mb >= 2000 else 100
    rounded_mb = int(min(math.ceil(size_mb / step_mb) * step_mb, most_mb))
    return f"{rounded_mb}M" if rounded_mb % 1024 else f"{rounded_mb // 1024}G"


def options_in(text: str, line: int, begin: int = 0) -> Iterator[Option]:
    words = (word for word in _WORD.finditer(text, begin) if not word[0].startswith("#"))
    for word in words:
        if word[0].startswith("--"):
            written, _, value = word[0][2:].partition("=")
            # sbatch takes any abbreviation that can mean only one option.
            fitting = [name for name in _LONG if name == written] or [n for n in _LONG if n.startswith(written)]
            name = fitting[0] if len(fitting) == 1 and len(written) > 2 else None
        else:
            name, value = _SHORT.get(word[0][1:2]) if word[0].startswith("-") else None, word[0][2:]
        last = word if value or not name else next(words, word)
        if name:
            value = value if last is word else last[0]
            yield Option(name, re.sub(r"""(["'])(.*?)\1""", r"\2", value), line, (word.start(), last.end()))


def requested_limit_s(submit_line: str) -> float:
    """The `--time` of a command line; NaN if it has none. What follows --wrap is the job's own."""
    for option in options_in(submit_line, 0):
        if option.name == "wrap":
            break
        if option.name == "time" and re.fullmatch(r"(\d{1,5}-)?\d{1,9}(:\d{1,9}){0,2}", option.value):
            return parse_time_s(option.value)
    return math.nan


def sbatch_lines(options: dict[str, str]) -> list[str]:
    return [f"{DIRECTIVE} --{name}{value and '='}{value}" for name, value in options.items()]
