"""Two periods, or two groups of jobs, side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...jobs.arrays import Bools, Ints, codes_of, floats, joint_key
from ...jobs.classes import size_bands
from .contrast import Contrast, Sample, contrast

CONFIDENCE = 0.95  # that all intervals of a table hold at once


class Measure(NamedTuple):
    label: str
    column: str  # whose mean it is. Cells have its sum, and its `count_`.
    better: int  # the sign of a change for the better

    def contrast(self, cells: pd.DataFrame, sample: Sample, confidence: float) -> Contrast:
        return contrast(floats(cells[self.column]), sample, confidence, floats(cells[f"count_{self.column}"]))


MEASURES = {
    "success_rate": Measure("Success rate", "success", 1),
    "timeout_rate": Measure("Timeouts", "timeout", -1),
    "mean_wait_s": Measure("Mean wait", "wait_s", -1),
    "limit_use": Measure("Share of the limit used", "limit_use", 1),
}
COMPARED_SUMS = [f"{prefix}{measure.column}" for measure in MEASURES.values() for prefix in ("", "count_")]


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
    confidence, contrasts = confidence_of_each(classes * len(measures)), []
    for code in range(classes):
        rows = np.flatnonzero(codes == code)
        members = jobs.take(rows), sample.take(rows)
        contrasts.append({name: MEASURES[name].contrast(*members, confidence) for name in measures})
    return contrasts


def weekly_means(cells: pd.DataFrame) -> pd.DataFrame:
    """Each of MEASURES, for each side and week."""
    sums = cells.groupby(["is_second", "week"])[COMPARED_SUMS].sum()
    means = {name: sums[measure.column] / sums[f"count_{measure.column}"] for name, measure in MEASURES.items()}
    return pd.DataFrame(means).reset_index()
