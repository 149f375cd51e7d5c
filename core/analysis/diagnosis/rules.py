"""The rules in order. The first that applies gives the verdict."""

from collections.abc import Callable
from dataclasses import replace

from ...jobs.units import say_count, say_duration
from . import exhausted, exited, queued, stopped
from .case import Case, Verdict
from .context import in_context

RULES: tuple[Callable[[Case], Verdict | None], ...] = (
    queued.pending,
    queued.unfinished,
    queued.moved_on,
    queued.deadline,
    queued.dependency_failed,
    stopped.node_failure,
    stopped.preempted,
    exhausted.out_of_memory,
    exhausted.timeout,
    stopped.cancelled,
    exhausted.step_timeout,
    exhausted.killed_for_memory,
    exited.output_unwritable,
    exited.could_not_run,
    exited.signalled,
    exited.program_error,
    exited.step_failed,
    exited.completed,
)

# For the causes whose names do not read well.
_LABELS = {
    "step_failed": "A step failed",
    "timeout": "Time limit",
    "step_timeout": "A step's time limit",
    "segfault": "Segmentation fault",
    "signal": "Ended by a signal",
    "output_unwritable": "Output not writable",
    "cancelled_by_owner": "Cancelled by its owner",
    "cancelled_by_other": "Cancelled by someone else",
    "requeued": "Went on elsewhere",
    "pending": "Waiting",
    "unknown": "Not known",
}
_EARLIER_ENDS = {"NODE_FAIL": "a node failed", "PREEMPTED": "it was preempted", "RESIZING": "it changed its size"}


def cause_label(cause: str) -> str:
    return _LABELS.get(cause, cause.replace("_", " ").capitalize())


def diagnose(case: Case) -> Verdict:
    """Why the job ended as it did, or why it has not."""
    unknown = Verdict("unknown", "possible", "The data does not say how this job ended.", [case.recorded()])
    verdict = next((found for rule in RULES if (found := rule(case))), unknown)
    return in_context(replace(verdict, evidence=[*verdict.evidence, *_other_findings(case, verdict)]), case)


def _other_findings(case: Case, verdict: Verdict) -> list[str]:
    earlier = case.attempts[:-1]
    findings = [
        f"Attempt {number} ended after {say_duration(attempt.elapsed_s)}, when "
        f"{_EARLIER_ENDS.get(attempt.state, 'it was put back in the queue')}."
        for number, attempt in list(enumerate(earlier, 1))[-3:]
    ]
    if len(earlier) > len(findings):
        findings.insert(0, f"It had {say_count(len(earlier), 'earlier attempt')}.")
    if verdict.cause != "out_of_memory" and case.steps_in("OUT_OF_MEMORY"):
        findings.append("Before that, one of its steps ran out of memory.")
    if case.job.suspended_s > 0:
        findings.append(f"It was paused for {say_duration(case.job.suspended_s)}, which its limit does not count.")
    return findings
