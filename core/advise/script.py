"""Reads what a job script asks for, and corrects it. Nothing here is ever executed."""

import difflib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..errors import InputError
from ..jobs.sbatch import DIRECTIVE, MEMORY_OPTIONS, Option, options_in, parse_memory_mb, parse_time_s, sbatch_lines

MAX_SCRIPT_CHARS = 4 << 20  # as much as Slurm takes by default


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


def _directive_lines(script: str) -> Iterator[tuple[int, str]]:
    """Those that sbatch reads: above the first command, and of the first component."""
    if len(script) > MAX_SCRIPT_CHARS or "\0" in script:
        raise InputError(f"This is not a job script: it is not text, or longer than {MAX_SCRIPT_CHARS >> 20} MB.")
    for number, line in enumerate(script.split("\n")):
        if line.strip()[:1] not in {"", "#"} or re.match(rf"{DIRECTIVE}\s+(hetjob|packjob)", line):
            break
        if line.startswith(DIRECTIVE):
            yield number, line


def directives(script: str) -> list[Option]:
    return [option for at, line in _directive_lines(script) for option in options_in(line, at, len(DIRECTIVE))]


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


def script_diff(script: str, options: dict[str, str], name: str) -> str:
    before, after = script.splitlines(), with_options(script, options).splitlines()
    return "\n".join(difflib.unified_diff(before, after, name, name, lineterm=""))
