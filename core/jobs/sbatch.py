"""sbatch's options, as written in a script or on a command line. Nothing here is ever executed."""

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from .clock import DAY_S, HOUR_S, MINUTE_S

MAX_SCRIPT_CHARS = 4 << 20  # as much as Slurm takes by default
MEMORY_OPTIONS = ("mem", "mem-per-cpu", "mem-per-gpu")

_SHORT = {"t": "time", "N": "nodes", "n": "ntasks", "c": "cpus-per-task", "p": "partition", "A": "account"}
_SHORT |= {"q": "qos", "J": "job-name", "a": "array", "G": "gpus", "M": "clusters"}
_LONG = {*_SHORT.values(), *MEMORY_OPTIONS, "ntasks-per-node", "gres", "gpus-per-node", "gpus-per-task"}
_LONG |= {"signal", "wrap"}
_WORD = re.compile(r"""#.*|(?:"[^"]*"|'[^']*'|[^\s#])+""")
_DIRECTIVE = "#SBATCH"


class Option(NamedTuple):
    name: str  # its long one
    value: str
    line: int  # from 0
    span: tuple[int, int]  # in that line


@dataclass(frozen=True)
class Request:
    """What a job asks for. None and NaN leave it to Slurm."""

    user: str = ""
    cluster: str | None = None
    name: str | None = None
    account: str | None = None
    partition: str | None = None
    qos: str | None = None
    limit_s: float = math.nan
    nodes: float = 1
    cpus: float = 1
    gpus: float = 0
    mem_mb: float = math.nan  # of all nodes together
    is_array: bool = False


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


def _options_in(text: str, line: int, begin: int = 0) -> Iterator[Option]:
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
    for option in _options_in(submit_line, 0):
        if option.name == "wrap":
            break
        if option.name == "time" and re.fullmatch(r"(\d{1,5}-)?\d{1,9}(:\d{1,9}){0,2}", option.value):
            return parse_time_s(option.value)
    return math.nan


def _directive_lines(script: str) -> Iterator[tuple[int, str]]:
    """Those that sbatch reads: above the first command, and of the first component."""
    if len(script) > MAX_SCRIPT_CHARS or "\0" in script:
        raise InputError(f"This is not a job script: it is not text, or longer than {MAX_SCRIPT_CHARS >> 20} MB.")
    for number, line in enumerate(script.split("\n")):
        if line.strip()[:1] not in {"", "#"} or re.match(rf"{_DIRECTIVE}\s+(hetjob|packjob)", line):
            break
        if line.startswith(_DIRECTIVE):
            yield number, line


def directives(script: str) -> list[Option]:
    return [option for at, line in _directive_lines(script) for option in _options_in(line, at, len(_DIRECTIVE))]


def request_in(script: str, user: str, file_name: str | None = None) -> Request:
    """Of an option that is given twice, the last counts. A job is named after its file by default."""
    options = {option.name: option for option in directives(script)}

    def text(name: str) -> str | None:
        return options[name].value.partition(",")[0] if name in options else None

    def count(name: str) -> float:
        """0 if it is not given. GPUs may have their type in front, and nodes may be a range."""
        digits = re.fullmatch(r"(?:[\w.-]+:)?(\d{1,7})(?:-\d+)?", text(name) or "0")
        if not digits:
            raise InputError(f"On line {options[name].line + 1}, --{name} must be a whole number.")
        return float(digits[1])

    per_node = count("ntasks-per-node")
    nodes = count("nodes") or (math.ceil(count("ntasks") / per_node) if per_node else 0) or 1
    tasks = count("ntasks") or nodes * (per_node or 1)
    cpus = tasks * (count("cpus-per-task") or 1)
    gres = re.findall(r"(?:^|,)gpu(?::[A-Za-z][\w.-]*)?(?::(\d+))?", options["gres"].value if "gres" in options else "")
    gpus = (
        count("gpus")
        or tasks * count("gpus-per-task")
        or nodes * (count("gpus-per-node") or sum(int(n or 1) for n in gres))
    )
    times = dict(zip(MEMORY_OPTIONS, (nodes, cpus, gpus or math.nan), strict=True))
    return Request(
        user=user,
        cluster=text("clusters"),
        name=options["job-name"].value if "job-name" in options else file_name,
        account=text("account"),
        partition=text("partition"),
        qos=text("qos"),
        limit_s=parse_time_s(text("time") or "") if "time" in options else math.nan,
        nodes=nodes,
        cpus=cpus,
        gpus=gpus,
        mem_mb=next((parse_memory_mb(options[n].value) * times[n] for n in times if n in options), math.nan),
        is_array="array" in options,
    )


def with_options(script: str, values: dict[str, str]) -> str:
    """The script with these options, of which a flag has no value. Nothing else in it changes."""
    lines, header = script.split("\n"), dict(_directive_lines(script))
    present = {name for name, value in values.items() if not value and f"--{name}" in " ".join(header.values()).split()}
    for option in reversed(directives(script)):
        # Slurm refuses --mem beside the other ways to ask for memory.
        name = "mem" if option.name in MEMORY_OPTIONS else option.name
        if name in values:
            line, (begin, end) = lines[option.line], option.span
            lines[option.line] = f"{line[:begin]}--{name}={values[name]}{line[end:]}"
            present.add(name)
    below = max(header) + 1 if header else int(script.startswith("#!"))
    ending = "\r" if lines[0].endswith("\r") else ""
    missing = {name: value for name, value in values.items() if name not in present}
    lines[below:below] = [line + ending for line in sbatch_lines(missing)]
    return "\n".join(lines)


def sbatch_lines(options: dict[str, str]) -> list[str]:
    return [f"{_DIRECTIVE} --{name}{value and '='}{value}" for name, value in options.items()]


def script_diff(script: str, options: dict[str, str], name: str) -> str:
    before, after = script.splitlines(), with_options(script, options).splitlines()
    return "\n".join(difflib.unified_diff(before, after, name, name, lineterm=""))
