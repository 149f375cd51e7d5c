"""What a limit rule does to each job: what is planned, how long it runs, and how it ends."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import Bools, Floats, floats
from ..jobs.clock import HOUR_S, MINUTE_S
from ..jobs.outcomes import among
from .scenario import Scenario
from .workload import NO_LIMIT_S


@dataclass(frozen=True)
class Limited:
    """For each job of a workload."""

    planned_s: Floats
    limit_s: Floats
    run_s: Floats
    cut: Bools  # stopped by a limit shorter than it asked for
    extended: Bools  # timed out, and is now given longer


def apply_limits(jobs: pd.DataFrame, scenario: Scenario) -> Limited:
    """Predicted rules read `predicted_s`; a job without a prediction keeps its request."""
    asked_s, run_s = floats(jobs["limit_s"].fillna(NO_LIMIT_S)), floats(jobs["run_s"])
    pinned = jobs["pinned"].to_numpy()
    planned_s = limit_s = asked_s
    match scenario.limits:
        case "actual":
            planned_s = np.minimum(run_s, asked_s)
        case "predicted":
            planned_s = np.fmin(_whole_minutes(floats(jobs["predicted_s"])), asked_s)
            limit_s = planned_s if scenario.hard else asked_s
        case "scaled":
            scaled_s = np.fmin(_whole_minutes(floats(jobs["limit_s"]) * scenario.factor), NO_LIMIT_S)
            planned_s = limit_s = scaled_s if scenario.factor != 1 else asked_s
        case "capped":
            planned_s = limit_s = np.minimum(asked_s, scenario.cap_h * HOUR_S)
    cut = (limit_s < asked_s) & (run_s > limit_s) & ~pinned
    extended = (limit_s > asked_s) & among(jobs["outcome"], ["timeout"]) & ~pinned
    left_s = np.maximum(asked_s - (floats(jobs["used_s"]) - run_s), 1)
    return Limited(
        planned_s=np.where(pinned, left_s, planned_s),
        limit_s=np.where(pinned, left_s, limit_s),
        # How much longer a timeout needed is not known, so it takes all that it is given.
        run_s=np.select([cut, extended], [limit_s, np.maximum(limit_s, run_s)], run_s),
        cut=cut,
        extended=extended,
    )


def _whole_minutes(seconds: Floats) -> Floats:
    """Slurm rounds limits up to minutes."""
    return np.maximum(np.ceil(seconds / MINUTE_S), 1) * MINUTE_S
