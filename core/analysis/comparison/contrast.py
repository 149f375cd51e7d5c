"""The difference of a mean between two sides, like for like, with an honest interval.

Jobs are compared only within strata, which are weighed after Mantel and Haenszel, so a change in
who was running cannot pose as a change in how they fared. Neither one user's jobs nor one week's
are independent: the variance is the sum of a jackknife over users and one over weeks, and the
latter is widened where each week follows the one before.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from ...jobs.arrays import Bools, Floats, Ints, joint_key
from ...jobs.units import ratio

FEWEST_WEEKS = 3  # on each side

_MOST_PERSISTENCE = 0.7


@dataclass(frozen=True)
class Sample:
    """For each observation. Codes count from 0, and weeks are in order."""

    is_second: Bools
    stratum: Ints
    user: Ints
    week: Ints

    def take(self, rows: Ints) -> "Sample":
        return Sample(self.is_second[rows], self.stratum[rows], self.user[rows], self.week[rows])

    @cached_property
    def cells(self) -> tuple[Ints, "Sample"]:
        """Each observation's cell, and the cells: those that are alike in all four count only through their sum."""
        cell, member = _alike(self.is_second.astype(np.int8), self.stratum, self.user, self.week)
        return cell, self.take(member)

    @cached_property
    def _pairs(self) -> dict[str, tuple[Ints, Ints]]:
        return {name: _alike(getattr(self, name), self.stratum) for name in ("user", "week")}

    def without_each(self, name: str, parts: Floats, strata: Floats) -> Floats:
        """The estimate with each `user` or `week` left out in turn. It is NaN for one that it rests on alone."""
        pair, member = self._pairs[name]
        cluster, stratum, sums = getattr(self, name)[member], self.stratum[member], _summed(parts, pair)
        whole, left = np.array(_weighed(strata)), np.array(_weighed(strata[:, stratum] - sums))
        counts = np.bincount(cluster, sums[0] + sums[2])
        weight, difference = whole.sum(axis=1)[:, None] + _summed(left - whole[:, stratum], cluster)[:, counts > 0]
        return np.asarray(difference / np.where(weight > 1e-9, weight, np.nan))


def _alike(*columns: Ints) -> tuple[Ints, Ints]:
    """Each row's group of rows with the same codes, and one row of each group."""
    group, keys = pd.factorize(joint_key(*columns))
    member = np.empty(len(keys), np.int64)
    member[group] = np.arange(len(group))
    return group, member


@dataclass(frozen=True)
class Contrast:
    """NaN stands for what the data cannot tell."""

    first: float
    second: float
    like_for_like: float  # second less first, on the mix that both have
    lower: float
    upper: float
    matched_share: float  # of the observations, those whose stratum is on both sides

    @property
    def difference(self) -> float:
        return self.second - self.first

    @property
    def from_mix(self) -> float:
        """The part of the difference that comes from who was running."""
        return self.difference - self.like_for_like

    @property
    def is_clear(self) -> bool:
        return self.lower > 0 or self.upper < 0


def contrast(values: Floats, sample: Sample, confidence: float, counts: Floats | None = None) -> Contrast:
    """Missing values are left out. With `counts`, each value is the sum of that many."""
    known, second = ~np.isnan(values), sample.is_second
    count, total = known * (1.0 if counts is None else counts), np.where(known, values, 0)
    parts = np.array([~second * count, ~second * total, second * count, second * total])
    strata = _summed(parts, sample.stratum)
    counts_and_sums = strata.sum(axis=1).tolist()
    means = ratio(counts_and_sums[1], counts_and_sums[0]), ratio(counts_and_sums[3], counts_and_sums[2])
    weights, differences = _weighed(strata)
    estimate = ratio(differences.sum(), weights.sum())
    matched_share = ratio((strata[0] + strata[2])[weights > 0].sum(), count.sum())
    weeks_a_side = min(np.count_nonzero(np.bincount(sample.week, side)) for side in parts[::2])
    if math.isnan(estimate) or weeks_a_side < FEWEST_WEEKS:
        return Contrast(*means, estimate, math.nan, math.nan, matched_share)
    by_week = sample.without_each("week", parts, strata) - estimate
    by_user = sample.without_each("user", parts, strata) - estimate if np.ptp(sample.user[count > 0]) else np.zeros(2)
    margin = _margin(by_user, by_week, confidence)
    return Contrast(*means, estimate, estimate - margin, estimate + margin, matched_share)


def _summed(parts: Floats, codes: Ints) -> Floats:
    return np.array([np.bincount(codes, part) for part in parts])


def _weighed(strata: Floats) -> tuple[Floats, Floats]:
    """From each side's count and sum: each stratum's weight, and its difference times that."""
    first, first_sum, second, second_sum = strata
    both = np.maximum(first + second, 1)
    return first * second / both, (second_sum * first - first_sum * second) / both


def _margin(by_user: Floats, by_week: Floats, confidence: float) -> float:
    """Half the interval, from how far the estimate moves without each user and each week."""
    if not (by_week.any() or by_user.any()):
        return 0.0
    weeks = len(by_week)
    # The sample's autocorrelation falls short by about (1 + 3 rho) / n for each of the two means (Kendall, 1954).
    seen = float(by_week[1:] @ by_week[:-1] / (by_week @ by_week)) if by_week.any() else 0.0
    persistence = float(np.clip(seen + 2 * (1 + 3 * seen) / weeks, 0, _MOST_PERSISTENCE))
    user_variance = (len(by_user) - 1) / len(by_user) * (by_user @ by_user)
    week_variance = (weeks - 1) / weeks * (by_week @ by_week) * (1 + persistence) / (1 - persistence)
    variance = user_variance + week_variance
    # Satterthwaite's degrees of freedom. Uneven users and persistent weeks are worth fewer than their number.
    users = max(ratio((by_user**2).sum() ** 2, (by_user**4).sum()), 2) if by_user.any() else 2
    free_weeks = (weeks - 2) * (1 - persistence**2) / (1 + persistence**2)
    freedom = variance**2 / (user_variance**2 / users + week_variance**2 / free_weeks)
    return float(stdtrit(freedom, (1 + confidence) / 2) * math.sqrt(variance))
