"""How long the jobs of each class run."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.survival import curves as survival
from ...analysis.survival.curves import SURVIVAL_COLUMNS, Question, Survival
from ...analysis.survival.hazard_ratios import HazardRatios, hazard_ratios
from ...jobs.classes import Classes, largest_classes
from ...jobs.filters import JobFilter
from ...runtime.cache import cached
from ...runtime.centre import Centre


def _observed(centre: Centre, viewer: Viewer, chosen: JobFilter, columns: list[str]) -> pd.DataFrame:
    jobs = centre.data(viewer).load(chosen, [*SURVIVAL_COLUMNS, *columns])
    return jobs[survival.observed(jobs)]


@cached
def curves(
    centre: Centre, viewer: Viewer, chosen: JobFilter, field: str, question: Question
) -> tuple[Classes, Survival] | None:
    """None if no chosen job has run."""
    jobs = _observed(centre, viewer, chosen, [field])
    if jobs.empty:
        return None
    classes = largest_classes(jobs, field)
    found = survival.survival_by_class(jobs, classes.codes, len(classes.labels), question)
    return replace(classes, codes=np.empty(0, int)), found


@cached
def cox_ratios(
    centre: Centre, viewer: Viewer, chosen: JobFilter, field: str, question: Question
) -> HazardRatios | None:
    jobs = _observed(centre, viewer, chosen, [field, "user", "cpus", "limit_s"])
    return hazard_ratios(jobs, largest_classes(jobs, field), question)
