"""Two periods, or two groups of jobs, side by side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...jobs.arrays import Bools, Floats, Ints, codes_of, floats, joint_key
from ...jobs.classes import size_bands
from ...jobs.outcomes import ENDED, among, ran_and_ended
from .contrast import Contrast, Sample, contrast

COMPARED_COLUMNS = (
    *("cluster", "user", "partition", "outcome", "is_last", "started"),
    *("cpus", "end_ts", "used_s", "limit_s", "wait_s"),
)
CONFIDENCE = 0.95  # that all intervals of a table hold at once


class Measure(NamedTuple):
    label: str
    of: Callable[[pd.DataFrame], Floats]  # for each attempt; NaN where it does not count
    better: int  # the sign of a change for the better


def _ended_as(outcome: str) -> Callable[[pd.DataFrame], Floats]:
    return lambda jobs: np.where(ran_and_ended(jobs), among(jobs["outcome"], [outcome]), np.nan)


def _limit_use(jobs: pd.DataFrame) -> Floats:
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.minimum(floats(jobs["used_s"]) / floats(jobs["limit_s"]), 1)
    return np.where(jobs["started"] & among(jobs["outcome"], ENDED), share, np.nan)


MEASURES = {
    "success_rate": Measure("Success rate", _ended_as("completed"), 1),
    "timeout_rate": Measure("Timeouts", _ended_as("timeout"), -1),
    "mean_wait_s": Measure("Mean wait", lambda jobs: floats(jobs["wait_s"]), -1),
    "limit_use": Measure("Share of the limit used", _limit_use, 1),
}


def sample_of(jobs: pd.DataFrame, is_second: Bools, week: Ints, alike_in: Sequence[str]) -> Sample:
    """A stratum is the jobs of one band of sizes that are alike in these fields."""
    band = size_bands(np.nan_to_num(floats(jobs["cpus"])))[0]
    key = joint_key(band, *(week if field == "week" else codes_of(jobs[field]) for field in alike_in))
    return Sample(is_second, pd.factorize(key)[0], codes_of(jobs["user"]), week)


def confidence_of_each(intervals: int) -> float:
    """Bonferroni's rule: looking at many figures must not make chance look like change."""
    return 1 - (1 - CONFIDENCE) / intervals


def by_class(
    jobs: pd.DataFrame, sample: Sample, codes: Ints, classes: int, measures: Sequence[str]
) -> list[dict[str, Contrast]]:
    values = {name: MEASURES[name].of(jobs) for name in measures}
    confidence, found = confidence_of_each(classes * len(measures)), []
    for code in range(classes):
        rows = np.flatnonzero(codes == code)
        own = sample.take(rows)
        found.append({name: contrast(values[name][rows], own, confidence) for name in measures})
    return found
