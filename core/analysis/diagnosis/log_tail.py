"""Well-known messages at the end of a job's log. The log is only looked at, never stored."""

import re
from typing import NamedTuple

TAIL_CHARS = 200_000

_QUOTED_CHARS = 200


class LogFinding(NamedTuple):
    meaning: str
    advice: str
    line: str


# The first pattern that a line matches gives its meaning.
_MESSAGES = (
    (
        r"(cuda|hip|gpu)\b.{0,40}out of memory|cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED|"
        r"RESOURCE_EXHAUSTED|OOM when allocating tensor",
        "The GPU ran out of memory.",
        "--mem does not help with that. Use a smaller batch or model, or a GPU with more memory.",
    ),
    (
        r"oom[-_ ]kill|out of memory|exceeded (\w+ )?memory limit|\bMemoryError\b|std::bad_alloc|"
        r"cannot allocate (memory|vector)|OutOfMemoryError",
        "The job ran out of memory.",
        "Ask for more with --mem.",
    ),
    (
        r"disk quota exceeded",
        "Your disk quota is used up.",
        "Delete files, or write to scratch. The number of files counts too.",
    ),
    (
        r"no space left on device",
        "A disk is full.",
        "If it is /tmp, point TMPDIR at scratch. Otherwise make room, or tell staff.",
    ),
    (
        r"following module\(s\) are unknown|unable to locate a modulefile|module: command not found",
        "An environment module could not be loaded.",
        "Check its name with module spider, and begin the script with #!/bin/bash -l.",
    ),
    (
        r"ModuleNotFoundError|No module named|there is no package called",
        "A Python or R package is missing.",
        "Activate the environment that has it in the script itself.",
    ),
    (
        r"error while loading shared libraries|cannot open shared object file|GLIBC(XX)?_[\d.]+' not found",
        "A shared library is missing.",
        "Load the modules that the program was built with.",
    ),
    (
        r"command not found|: not found$|execve\(\).{0,200}No such file",
        "A command was not found.",
        "Check its spelling, and load its module.",
    ),
    (r"permission denied", "A file may not be read, written or run.", "Check its rights; a program needs chmod +x."),
    (
        r"MPI_ABORT|mpirun (noticed|detected)|BAD TERMINATION OF ONE OF YOUR|Fatal error in P?MPI_",
        "An MPI process gave up, which stopped all the others.",
        "The real error is usually a few lines further up.",
    ),
    (
        r"NCCL (error|timeout|WARN)",
        "The GPUs could not reach each other.",
        "Look for one rank's earlier error, or run with NCCL_DEBUG=INFO.",
    ),
    (
        r"segmentation fault|SIGSEGV",
        "A program crashed with a segmentation fault.",
        "Try ulimit -s unlimited, or a debug build.",
    ),
    (r"illegal instruction", "The program was built for another CPU.", "Build it on the kind of node that it runs on."),
    (
        r"licen[sc]e.{0,40}(checkout failed|not available|expired|server)",
        "A licence was not available.",
        "Ask for it with --licenses.",
    ),
    (r"DUE TO TIME LIMIT", "Slurm stopped it at a time limit.", "The verdict says whose limit that was."),
    (r"DUE TO (NODE FAILURE|PREEMPTION)", "Slurm stopped it, through no fault of yours.", "Submit it again."),
)


def recognise(log: str) -> list[LogFinding]:
    """Each kind of message once, in the order in which they first appear in the tail."""
    found: dict[str, LogFinding] = {}
    for line in log[-TAIL_CHARS:].splitlines():
        for pattern, meaning, advice in _MESSAGES:
            if match := re.search(pattern, line, re.IGNORECASE):
                quoted = line[max(0, match.start() - _QUOTED_CHARS // 2) :][:_QUOTED_CHARS].strip()
                found.setdefault(meaning, LogFinding(meaning, advice, quoted))
                break
    return list(found.values())
