"""SurvLIME (Kovalev, Utkin and Kasimov, 2020): a Cox model that imitates a black box near one job.

It departs from the paper in two ways. Neighbours are made of real jobs' values, since Gaussian
noise gives impossible ones. And the baseline hazard is fitted with the coefficients, so that a
baseline of the wrong shape cannot bias them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...jobs.arrays import Floats, Ints

NEIGHBOURS = 1000

_SWAPPED_SHARE = 0.3
_RIDGE = 1e-3
_CERTAIN = 1e-3  # chances this close to 0 or 1 say nothing about a hazard
_MOST_STRAIGHTENING = 3.0
_GOOD_R2, _GOOD_GAP = 0.5, 0.2


@dataclass(frozen=True)
class LocalCox:
    coefficients: Floats  # of the log hazard, for each feature
    curve: Floats  # the local model's survival curve for this job
    r2: float  # of the neighbours' log cumulative hazards, beyond the baseline
    largest_gap: float  # between that curve and the black box's

    @property
    def fits_well(self) -> bool:
        return self.r2 >= _GOOD_R2 and self.largest_gap <= _GOOD_GAP


def neighbours_of(job: Floats, background: Floats, topic: Ints) -> Floats:
    """Copies of the job in which some topics are those of a real job; `topic` is each feature's.

    A topic is swapped whole, so that its features stay consistent with each other.
    """
    rng = np.random.default_rng(0)
    donors = background[
        rng.integers(len(background), size=(NEIGHBOURS, topic.max() + 1))[:, topic], np.arange(len(job))
    ]
    swapped = rng.random((NEIGHBOURS, topic.max() + 1)) < _SWAPPED_SHARE
    swapped[0] = False
    return np.where(swapped[:, topic], donors, job)


def fit_local_cox(black_box: Callable[[Floats], Floats], neighbours: Floats, spans: Floats) -> LocalCox:
    """The first neighbour is the job. `spans` is the time that each point of a curve stands for."""
    curves = black_box(neighbours)
    scale = neighbours.std(axis=0, dtype=float)
    scale[scale < 1e-6] = np.inf
    offsets = (neighbours - neighbours[0]) / scale
    distance = np.linalg.norm(offsets, axis=1)
    nearness = 1 - np.sqrt(distance / (distance.max() * 1.001 or 1))

    hazard = -np.log(np.clip(curves, _CERTAIN, 1 - _CERTAIN))
    log_hazard = np.log(hazard)
    # The paper's weights undo the logarithm's stretching. They are unbounded at a hazard of 1.
    straightening = np.minimum(hazard / np.maximum(np.abs(log_hazard), 1e-9), _MOST_STRAIGHTENING)
    informative = (curves > _CERTAIN) & (curves < 1 - _CERTAIN)
    weights = nearness[:, None] * straightening**2 * spans * np.where(informative, 1, 1e-9)
    weights /= weights.sum()

    # Weighted least squares, with each time's baseline solved for in closed form.
    by_time, by_neighbour = weights.sum(axis=0), weights.sum(axis=1)
    mean_offsets = weights.T @ offsets / by_time[:, None]
    mean_log_hazard = (weights * log_hazard).sum(axis=0) / by_time
    centred = log_hazard - mean_log_hazard
    gram = (offsets.T * by_neighbour) @ offsets - (mean_offsets.T * by_time) @ mean_offsets
    slopes = np.linalg.solve(gram + _RIDGE * np.eye(len(gram)), offsets.T @ (weights * centred).sum(axis=1))
    own_log_hazard = mean_log_hazard - mean_offsets @ slopes

    unexplained = (weights * (log_hazard - own_log_hazard - (offsets @ slopes)[:, None]) ** 2).sum()
    curve = np.minimum.accumulate(np.exp(-np.exp(own_log_hazard)))
    return LocalCox(
        coefficients=slopes / scale,
        curve=curve,
        r2=float(1 - unexplained / max((weights * centred**2).sum(), 1e-12)),
        largest_gap=float(np.abs(curve - curves[0]).max()),
    )
