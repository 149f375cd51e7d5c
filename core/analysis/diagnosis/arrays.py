"""An array, or a heterogeneous job, as a whole."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.outcomes import OUTCOME_LABELS, UNSUCCESSFUL, outcome_of
from ...jobs.units import say_duration

_ODD_FACTOR = 3
_ODD_BY_S = 60


@dataclass(frozen=True)
class ArraySummary:
    sentence: str
    outcomes: dict[str, int]
    odd: pd.DataFrame  # the tasks that stand out, with `why`
    telling_job_key: int  # the task whose verdict says most about the whole


def summarise_array(tasks: pd.DataFrame) -> ArraySummary:
    """From the last attempt of each task."""
    outcome = outcome_of(tasks["state"])
    counts = outcome.value_counts().loc[lambda count: count > 0]
    completed = outcome == "completed"
    usual_s, usual_mb = tasks.loc[completed, "elapsed_s"].median(), tasks.loc[completed, "peak_mem_mb"].median()
    far = (tasks["elapsed_s"] - usual_s).abs() > _ODD_BY_S
    unlike_most = outcome.isin([*UNSUCCESSFUL, "completed"]) & (outcome != counts.index[0])
    reasons = {
        "it did not complete": outcome.isin(UNSUCCESSFUL) & (completed.any() | unlike_most),
        "it completed, unlike most": completed & (counts.index[0] in UNSUCCESSFUL),
        "it ran far longer than most": completed & far & (tasks["elapsed_s"] > _ODD_FACTOR * usual_s),
        "it ended far sooner than most": completed & far & (tasks["elapsed_s"] < usual_s / _ODD_FACTOR),
        "it used far more memory than most": tasks["peak_mem_mb"] > _ODD_FACTOR * usual_mb,
    }
    why = np.select(list(reasons.values()), list(reasons), "")
    telling = next(
        (o for wanted in (UNSUCCESSFUL, ["running"], ["pending"]) for o in counts.index if o in wanted), counts.index[0]
    )
    noun = "parts" if "+" in tasks["job_id"].iloc[0] else "tasks"
    parts = ", ".join(f"{count:,} {OUTCOME_LABELS[name].lower()}" for name, count in counts.items())
    usual = f" A completed one usually ran {say_duration(usual_s)}." if usual_s >= 0 else ""
    return ArraySummary(
        sentence=f"It has {len(tasks):,} {noun}: {parts}.{usual}",
        outcomes={str(name): int(count) for name, count in counts.items()},
        odd=tasks.assign(why=why)[why != ""],
        telling_job_key=int(tasks.loc[outcome == telling, "job_key"].iloc[0]),
    )
