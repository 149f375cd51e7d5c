"""Improves the small queue policy by reinforcement learning: the cross-entropy method (Szita and Lőrincz, 2006).

An episode is a run of weeks in the replay, and its reward is the aim less any breach of the guards.
"""

from dataclasses import replace

import numpy as np

from ..scenario.settings import Scenario
from ..textbook.orders import SMALLEST_AREA_WEIGHTS
from .goal import Goal, Judge, SearchData

ROUNDS = 20

_POPULATION, _ELITE = 24, 6
_EPISODE_JOBS = 20_000
_FIRST_SPREAD, _LEAST_SPREAD = 0.6, 0.08
_KEPT_SHARE = 0.3  # of the last round's belief

Belief = tuple[list[float], list[float]]  # the weights' means and spreads
FIRST_BELIEF: Belief = list(SMALLEST_AREA_WEIGHTS), [_FIRST_SPREAD] * len(SMALLEST_AREA_WEIGHTS)


def improved(
    belief: Belief, number: int, ground: SearchData, goal: Goal, pair: tuple[Scenario, Scenario], judge: Judge
) -> Belief:
    """One round, which depends only on its number and the belief. `pair` is today's settings and the learner's."""
    rng, (mean, spread) = np.random.default_rng(number), np.array(belief)
    week = ground.workload.jobs["week"].to_numpy()
    first = int(rng.integers(max(len(week) - _EPISODE_JOBS, 0) + 1))
    weeks = int(week[first]), int(week[min(first + _EPISODE_JOBS, len(week) - 1)]) + 1
    drawn = np.vstack([mean, mean + spread * rng.standard_normal((_POPULATION - 1, len(mean)))]).round(3)
    learners = [replace(pair[1], order="policy", weights=tuple(weights)) for weights in drawn.tolist()]
    today, *scores = judge([pair[0], *learners], weeks)
    costs = [goal.cost(score, today) + sum(goal.breaches(score, today).values()) for score in scores]
    elite = drawn[np.argsort(costs, kind="stable")[:_ELITE]]
    mean = _KEPT_SHARE * mean + (1 - _KEPT_SHARE) * elite.mean(axis=0)
    spread = _KEPT_SHARE * spread + (1 - _KEPT_SHARE) * np.maximum(elite.std(axis=0), _LEAST_SPREAD)
    return mean.round(3).tolist(), spread.round(3).tolist()
