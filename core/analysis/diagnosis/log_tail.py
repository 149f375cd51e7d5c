"""Well-known messages at the end of a job's log. The log is only looked at, never stored."""

import re

TAIL_CHARS = 200_000

_QUOTED_CHARS = 200
# The first pattern that a line matches gives its kind.
_MESSAGES = {
    "gpu_memory": r"(cuda|hip|gpu)\b.{0,40}out of memory|cudaErrorMemoryAllocation|CUBLAS_STATUS_ALLOC_FAILED|"
    r"RESOURCE_EXHAUSTED|OOM when allocating tensor",
    "memory": r"oom[-_ ]kill|out of memory|exceeded (\w+ )?memory limit|\bMemoryError\b|std::bad_alloc|"
    r"cannot allocate (memory|vector)|OutOfMemoryError",
    "quota": r"disk quota exceeded",
    "disk": r"no space left on device",
    "module": r"following module\(s\) are unknown|unable to locate a modulefile|module: command not found",
    "package": r"ModuleNotFoundError|No module named|there is no package called",
    "library": r"error while loading shared libraries|cannot open shared object file|GLIBC(XX)?_[\d.]+' not found",
    "command": r"command not found|: not found$|execve\(\).{0,200}No such file",
    "permission": r"permission denied",
    "mpi": r"MPI_ABORT|mpirun (noticed|detected)|BAD TERMINATION OF ONE OF YOUR|Fatal error in P?MPI_",
    "nccl": r"NCCL (error|timeout|WARN)",
    "segfault": r"segmentation fault|SIGSEGV",
    "instruction": r"illegal instruction",
    "licence": r"licen[sc]e.{0,40}(checkout failed|not available|expired|server)",
    "time_limit": r"DUE TO TIME LIMIT",
    "stopped": r"DUE TO (NODE FAILURE|PREEMPTION)",
}


def messages_in(log: str) -> dict[str, str]:
    """Each kind of message in the tail, with the first line that shows it, in order of appearance."""
    lines: dict[str, str] = {}
    for line in log[-TAIL_CHARS:].splitlines():
        for kind, pattern in _MESSAGES.items():
            if match := re.search(pattern, line, re.IGNORECASE):
                lines.setdefault(kind, line[max(0, match.start() - _QUOTED_CHARS // 2) :][:_QUOTED_CHARS].strip())
                break
    return lines
