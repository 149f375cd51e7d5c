"""How long jobs last: Kaplan–Meier curves, competing fates and the log-rank test.

All of it follows from counts of each fate at each time, which is fast on any number of jobs.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ...jobs.arrays import Bools, Floats, Ints, codes_of, counts_of, floats
from ...jobs.outcomes import ENDED, OUTCOMES, OWN_END

Question = Literal["machine", "success"]
QUESTION_LABELS: dict[Question, str] = {"machine": "Time on the machine", "success": "Time to success"}
EVENTS: dict[Question, list[str]] = {"machine": OWN_END, "success": ["completed"]}
EXACT_UP_TO_JOBS = 30_000

_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Curve:
    """One class. Each array has a value for each of `times_s`, which holds until the next."""

    times_s: Floats
    at_risk: Floats  # just before that time
    survival: Floats
    lower: Floats  # 95% band, on the log-log scale
    upper: Floats
    hazard: Floats  # cumulative, after Nelson and Aalen
    incidence: dict[str, Floats]  # of each fate, after Aalen and Johansen
    events: int

    @property
    def jobs(self) -> int:
        return int(self.at_risk[0])

    def time_to(self, share: float, of: Floats | None = None) -> float:
        """When the curve first falls to this share; NaN if it never does."""
        reached = np.flatnonzero((self.survival if of is None else of) <= share + 1e-12)
        return float(self.times_s[reached[0]]) if len(reached) else np.nan

    def at_risk_at(self, times_s: Floats) -> Floats:
        return np.asarray(np.append(self.at_risk, 0)[np.searchsorted(self.times_s, times_s)])


@dataclass(frozen=True)
class LogRank:
    statistic: float
    degrees_of_freedom: int
    p_value: float


@dataclass(frozen=True)
class Survival:
    curves: list[Curve]
    overall: Curve
    log_rank: LogRank | None
    rounded: bool  # times were rounded up to three digits


def survival_by_class(jobs: pd.DataFrame, codes: Ints, classes: int, question: Question) -> Survival:
    """Curves for last attempts that started, ended or not. Every class must have some."""
    times_s, rounded = floats(jobs["used_s"]), bool(counts_of(jobs).sum() > EXACT_UP_TO_JOBS)
    at, grid_s = pd.factorize(_three_digits(times_s) if rounded else times_s, sort=True)
    cells = (codes.astype(np.int64) * len(OUTCOMES) + codes_of(jobs["outcome"])) * len(grid_s) + at
    shape = (classes, len(OUTCOMES), len(grid_s))
    counts, is_event = (
        np.bincount(cells, counts_of(jobs), math.prod(shape)).reshape(shape).astype(float),
        np.isin(OUTCOMES, EVENTS[question]),
    )
    return Survival(
        curves=[_curve(grid_s, of_class, is_event) for of_class in counts],
        overall=_curve(grid_s, counts.sum(axis=0), is_event),
        log_rank=log_rank(counts[:, is_event].sum(axis=1), _at_risk(counts.sum(axis=1))),
        rounded=rounded,
    )


def _three_digits(times_s: Floats) -> Floats:
    step_s = np.array([1, 10, 100, 1000, 10_000])[np.searchsorted([1e3, 1e4, 1e5, 1e6], times_s)]
    return np.asarray(np.ceil(times_s / step_s) * step_s)


def _at_risk(leaving: Floats) -> Floats:
    return np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1]


def _curve(grid_s: Floats, counts: Floats, is_event: Bools) -> Curve:
    seen = counts.any(axis=0)
    counts = counts[:, seen]
    at_risk, events = _at_risk(counts.sum(axis=0)), counts[is_event].sum(axis=0)
    survival, lower, upper = kaplan_meier(events, at_risk)
    fates = {outcome: counts[OUTCOMES.index(outcome)] / at_risk for outcome in ENDED}
    still_there = np.append(1, np.cumprod(1 - np.sum(list(fates.values()), axis=0))[:-1])
    incidence = {outcome: np.cumsum(still_there * hazard) for outcome, hazard in fates.items()}
    hazard = np.cumsum(events / at_risk)
    return Curve(grid_s[seen], at_risk, survival, lower, upper, hazard, incidence, int(events.sum()))


def kaplan_meier(events: Floats, at_risk: Floats) -> tuple[Floats, Floats, Floats]:
    """The product-limit estimate, with Greenwood's 95% band on the log-log scale."""
    survival = np.cumprod(1 - events / at_risk)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = np.sqrt(np.cumsum(events / (at_risk * (at_risk - events)))) / -np.log(survival)
    power = np.exp(_Z_95 * np.nan_to_num(spread, posinf=0))
    return survival, survival**power, survival ** (1 / power)


def log_rank(events: Floats, at_risk: Floats) -> LogRank | None:
    """Whether classes (rows) share one curve, from their events and numbers at risk at each time."""
    all_events, all_at_risk = events.sum(axis=0), at_risk.sum(axis=0)
    if len(events) < 2 or not all_events.any():
        return None
    share = at_risk / all_at_risk
    excess = (events - share * all_events).sum(axis=1)
    weight = all_events * (all_at_risk - all_events) / np.maximum(all_at_risk - 1, 1)
    covariance = np.diag(share @ weight) - (share * weight) @ share.T
    statistic = float(excess[:-1] @ np.linalg.pinv(covariance[:-1, :-1]) @ excess[:-1])
    return LogRank(statistic, len(events) - 1, float(chdtrc(len(events) - 1, statistic)))
