"""The rules in order. The first that applies gives the diagnosis."""

from collections.abc import Callable

from . import program, scheduler
from .case import Case, Diagnosis, Fact, Verdict
from .context import with_context, with_history

Rule = Callable[[Case], Diagnosis | Verdict | None]

RULES: tuple[Rule, ...] = (
    scheduler.pending,
    scheduler.unfinished,
    scheduler.moved_on,
    scheduler.deadline,
    scheduler.dependency_failed,
    scheduler.node_failure,
    scheduler.preempted,
    scheduler.out_of_memory,
    scheduler.timeout,
    scheduler.cancelled,
    scheduler.step_timeout,
    scheduler.killed_for_memory,
    program.output_unwritable,
    program.could_not_run,
    program.signalled,
    program.program_error,
    program.step_failed,
    program.completed,
)


def first_match(case: Case) -> Diagnosis:
    """What the first rule that applies says. That settles the cause."""
    for rule in RULES:
        if answer := rule(case):
            return answer.as_diagnosis() if isinstance(answer, Verdict) else answer
    return Diagnosis("unknown", "possible", Fact("unknown"), [case.record])


def diagnosis_of(case: Case) -> Diagnosis:
    """Why the job ended as it did, or why it has not."""
    return with_context(with_history(first_match(case), case), case)
