"""Cox's model: how much sooner one kind of job ends than another, other things being equal."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Bools, Floats, Ints, codes_of, floats
from ...jobs.classes import Classes
from ...jobs.outcomes import among
from .curves import EVENTS, Question

COX_SAMPLE_JOBS = 20_000

_FEWEST_EVENTS = 10
_FEWEST_USERS_FOR_ROBUST = 30
_DOUBLINGS = {"cpus": "Twice the CPUs", "limit_s": "Twice the time limit"}


@dataclass(frozen=True)
class HazardRatios:
    table: pd.DataFrame  # term, ratio, lower, upper
    reference: str
    sampled: int
    jobs: int
    by_user: bool  # the intervals allow for one user's jobs being alike


def cox_sample(jobs: int) -> Ints:
    """The positions of the jobs that the model is fitted on."""
    return np.random.default_rng(0).permutation(jobs)[:COX_SAMPLE_JOBS]


def hazard_ratios(jobs: pd.DataFrame, classes: Classes, question: Question) -> HazardRatios | None:
    """Each class against the largest, with size and limit. None if there is too little to fit."""
    rows = cox_sample(len(jobs))
    event = among(jobs["outcome"], EVENTS[question])
    events = np.bincount(classes.codes[rows], event[rows], len(classes.labels))
    rows = rows[events[classes.codes[rows]] >= _FEWEST_EVENTS]
    if not len(rows):
        return None
    reference = int(np.bincount(classes.codes[rows]).argmax())
    terms = {
        label: (classes.codes[rows] == code).astype(float)
        for code, label in enumerate(classes.labels)
        if code != reference
    }
    for column, label in _DOUBLINGS.items():
        doublings = pd.Series(np.log2(floats(jobs[column])[rows]))
        terms[label] = floats(doublings.fillna(doublings.median()).fillna(0))
    terms = _independent(terms)
    if not terms:
        return None
    users = codes_of(jobs["user"])[rows]
    by_user = len(np.unique(users)) >= _FEWEST_USERS_FOR_ROBUST
    design, times_s = np.column_stack(list(terms.values())), floats(jobs["used_s"])[rows]
    coefficients, errors = cox(design, event[rows], times_s, users if by_user else None)
    bounds = {"lower": coefficients - 1.96 * errors, "upper": coefficients + 1.96 * errors}
    table = pd.DataFrame({"ratio": coefficients, **bounds}).clip(-20, 20).apply(np.exp)
    table.insert(0, "term", list(terms))
    return HazardRatios(table, classes.labels[reference], len(rows), len(jobs), by_user)


def _independent(terms: dict[str, Floats]) -> dict[str, Floats]:
    """Drop the terms that are constant, or that follow from the ones before them."""
    kept: dict[str, Floats] = {}
    for label, values in terms.items():
        design = np.column_stack([np.ones(len(values)), *kept.values(), values])
        if np.linalg.matrix_rank(design) == design.shape[1]:
            kept[label] = values
    return kept


def cox(design: Floats, event: Bools, times_s: Floats, groups: Ints | None) -> tuple[Floats, Floats]:
    """Coefficients and standard errors, with Breslow's ties.

    scikit-survival gives no errors. With groups they are Lin and Wei's sandwich estimate (1989).
    """
    from sksurv.linear_model import CoxPHSurvivalAnalysis
    from sksurv.util import Surv

    design = design - design.mean(axis=0)
    # The slight penalty keeps a class whose jobs all end first from diverging.
    with warnings.catch_warnings(action="ignore"):
        model = CoxPHSurvivalAnalysis(alpha=1e-4).fit(design, Surv.from_arrays(event, times_s))
    risk = np.exp(design @ model.coef_)
    at, _ = pd.factorize(times_s, sort=True)
    sums = pd.DataFrame(np.column_stack([risk, design * risk[:, None]])).groupby(at).sum().to_numpy()
    at_risk = np.cumsum(sums[::-1], axis=0)[::-1]
    mean, events = at_risk[:, 1:] / at_risk[:, :1], np.bincount(at, event)
    jump = events / at_risk[:, 0]
    expected = risk * np.cumsum(jump)[at]
    covariance = np.linalg.pinv((design.T * expected) @ design - (mean.T * events) @ mean)
    if groups is not None:
        score = event[:, None] * (design - mean[at]) - design * expected[:, None]
        score += risk[:, None] * np.cumsum(mean * jump[:, None], axis=0)[at]
        influence = pd.DataFrame(score).groupby(groups).sum().to_numpy() @ covariance
        covariance = influence.T @ influence
    return np.asarray(model.coef_), np.sqrt(np.abs(np.diag(covariance)))
