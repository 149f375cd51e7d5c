"""How long the jobs of each class run."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...access.viewer import Viewer
from ...analysis.survival.curves import EXACT_UP_TO_JOBS, Question, Survival, survival_by_class
from ...analysis.survival.hazard_ratios import HazardRatios, cox_sample, hazard_ratios
from ...jobs.classes import Classes, largest_classes
from ...jobs.filters import JobFilter
from ...runtime.cache import cached
from ...runtime.centre import Centre
from ...runtime.dataset import Dataset


def runtimes(data: Dataset, chosen: JobFilter, code_sql: str, jobs: int) -> pd.DataFrame:
    """The cells that curves of so many jobs in all are made from."""
    keys = {"code": code_sql, "time_s": "runtime_in_three_digits" if jobs > EXACT_UP_TO_JOBS else "used_s"}
    cells = data.rollup(chosen, ["outcome", *keys], where="is_observed", defining=keys)
    return cells.rename(columns={"time_s": "used_s"})


@cached
def curves(
    centre: Centre, viewer: Viewer, chosen: JobFilter, field: str, question: Question
) -> tuple[Classes, Survival] | None:
    """None if no chosen job has run."""
    data = centre.data(viewer)
    sizes = data.rollup(chosen, [field], where="is_observed")
    if sizes.empty:
        return None
    classes = replace(largest_classes(sizes, field), codes=np.empty(0, int))
    cells = runtimes(data, chosen, data.class_sql(classes), sizes["attempts"].sum())
    return classes, survival_by_class(cells, cells["code"].to_numpy(), len(classes.labels), question)


@cached
def cox_ratios(
    centre: Centre, viewer: Viewer, chosen: JobFilter, field: str, question: Question
) -> HazardRatios | None:
    data = centre.data(viewer)
    ids, classes = data.load(chosen, [], "is_observed").index.to_numpy(), data.classes(chosen, field, "is_observed")
    sample = data.rows(np.sort(ids[cox_sample(len(ids))]), ["outcome", "used_s", field, "user", "cpus", "limit_s"])
    ratios = hazard_ratios(sample, replace(classes, codes=classes.codes_in(sample)), question)
    return ratios and replace(ratios, jobs=len(ids))
