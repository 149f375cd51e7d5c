"""What a rule looks at, and what it concludes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from ...jobs.sbatch import sbatch_lines
from ...jobs.schema import Imprecision
from ...jobs.units import known, say_duration

Certainty = Literal["certain", "likely", "possible"]
Row = Any  # a stored attempt or step, with its columns as attributes
WARN_BEFORE_THE_END = {"signal": "B:USR1@300"}
HOW_TO_BE_WARNED = (
    "This line signals the script five minutes before the end, which kills a script that does not catch it. So "
    "first set a trap for USR1 that saves, run the program with & at the end of its line, and put wait after it."
)


@dataclass(frozen=True)
class Verdict:
    cause: str
    certainty: Certainty
    sentence: str
    evidence: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)  # to put in the script
    alternatives: list[str] = field(default_factory=list)  # other causes that fit

    @property
    def sbatch(self) -> list[str]:
        return sbatch_lines(self.options)


@dataclass(frozen=True)
class Case:
    """One job: its attempts in order, and the steps of the last."""

    attempts: list[Row]
    steps: list[Row]
    max_limit_s: float = math.nan  # of its partition
    max_mem_mb: float = math.nan  # of a node in its partition
    series: Sequence[Row] = ()  # the owner's other jobs of this name and size
    died_with: Sequence[Row] = ()  # other users' jobs that died on its nodes when it did
    similar_waits_s: Sequence[float] = ()

    @classmethod
    def of(cls, attempts: pd.DataFrame, steps: pd.DataFrame, **facts: Any) -> "Case":
        own = steps[steps["attempt_id"] == attempts["attempt_id"].iloc[-1]]
        return cls(list(attempts.itertuples()), list(own.itertuples()), **facts)

    @property
    def job(self) -> Row:
        """The last attempt, which gives the outcome."""
        return self.attempts[-1]

    @property
    def exit_may_lack_128(self) -> bool:
        return bool(int(self.job.blur) & Imprecision.EXIT)

    @property
    def after(self) -> str:
        """Such as ` after 2 h`, or nothing where that is not known."""
        elapsed_s = self.job.elapsed_s
        return f" after {say_duration(elapsed_s)}" if elapsed_s > 0 else (" at once" if elapsed_s == 0 else "")

    def steps_in(self, *states: str) -> list[Row]:
        return [step for step in self.steps if step.state in states]

    def recorded(self) -> str:
        """The job's own row, as evidence."""
        return f"Accounting has the job as {_ending(self.job)}."


def say_step(step: Row) -> str:
    """Such as `step 0 (solve)`."""
    if step.step_id == "batch":
        return "the batch script"
    named = known(step.name) and step.name != step.step_id
    return f"step {step.step_id}" + (f" ({step.name})" if named else "")


def recorded_step(step: Row) -> str:
    """A step's row, as evidence."""
    return f"Accounting has {say_step(step)} as {_ending(step)}."


def _ending(row: Row) -> str:
    state = row.state if known(row.state) else "having no state"
    if known(row.cancelled_by):
        state += f" by {row.cancelled_by}"
    if known(row.exit_code) and (row.exit_code or row.exit_signal):
        state += f", with exit code {row.exit_code:.0f}:{row.exit_signal:.0f}"
    return str(state)
