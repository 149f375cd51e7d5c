"""Answers that need single attempts, such as the timeline, over more attempts than can be loaded quickly.

Time is cut into slices. Each is loaded once, and what it comes to is stored like a rollup. The slices do not depend
on the period asked about, so other dates use them again, and an import renews only those that it touched.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from ..analysis.usage.intervals import ROUND_STEPS_S, Grid, Intervals
from ..jobs.arrays import floats
from ..jobs.clock import DAY_S
from ..jobs.filters import JobFilter
from ..jobs.periods import Period, within
from .cache import TwoThreads
from .dataset import EVERY_JOB, Dataset

MOST_ATTEMPTS_LOADED = 500_000

_SLICES_S = (16 * DAY_S, 32 * DAY_S, 64 * DAY_S)


def slices_of(data: Dataset, chosen: JobFilter) -> list[Period]:
    """The slices that the filter's period touches. There are none for a short period, or for few attempts."""
    periods = [period for period in within([data.whole_span], chosen.window) if period.length_s > 2 * _SLICES_S[0]]
    is_large = data.attempts > MOST_ATTEMPTS_LOADED and data.attempts_at_most(chosen) > MOST_ATTEMPTS_LOADED / 5
    if not (periods and is_large) or data.count(chosen.during(EVERY_JOB.window)) <= MOST_ATTEMPTS_LOADED:
        return []
    # Each slice costs a query and a file, so a centre with fewer jobs a day has longer ones.
    enough_s = data.whole_span.length_s * MOST_ATTEMPTS_LOADED / 4 / data.attempts
    slice_s = next((length_s for length_s in _SLICES_S if length_s >= enough_s), _SLICES_S[-1])
    starts_ts = np.arange(periods[0].start_ts // slice_s * slice_s, periods[0].end_ts, slice_s, dtype=float)
    return [Period(start_ts, start_ts + slice_s) for start_ts in starts_ts.tolist()]


def by_slice(
    data: Dataset, chosen: JobFilter, question: object, compute: Callable[[JobFilter], pd.DataFrame], cut: bool = True
) -> list[pd.DataFrame]:
    """What `compute` gives for each slice, or for the whole filter. Unless they are `cut`, slices may overshoot it.

    `question` must tell all else that the result depends on. Every viewer gets the same one.
    """
    if not (slices := slices_of(data, chosen)):
        return [compute(chosen)]

    def stored(period: Period) -> pd.DataFrame:
        return data.stored(chosen.during(period), question, lambda: compute(chosen.during(period)))

    with TwoThreads() as threads:
        return list(threads.map(stored, within(slices, chosen.window) if cut else slices))


def grid_over(data: Dataset, chosen: JobFilter, window: Period, most_bins: int) -> Grid:
    """With slices, bins begin at round times in UTC, and so the first and the last may overshoot the window."""
    grid = Grid.over(window, most_bins)
    if not slices_of(data, chosen):
        return grid
    step_s = min(ROUND_STEPS_S, key=lambda step_s: abs(step_s - grid.step_s))
    start_ts = window.start_ts // step_s * step_s
    return Grid(start_ts, step_s, math.ceil((window.end_ts - start_ts) / step_s))


def tiled(
    data: Dataset, chosen: JobFilter, step_s: float, question: object, stays_of: Callable[[JobFilter], Intervals]
) -> Intervals:
    """Amounts over time, for bins of `step_s`. The `row` of each stay, given and returned, is its class.

    With slices, each class has its mean in each tile. That is exact for bins that begin at round times.
    """
    if not slices_of(data, chosen):
        return stays_of(chosen)
    tile_s = int(min(step_s, DAY_S))

    def means(part: JobFilter) -> pd.DataFrame:
        stays, grid = stays_of(part), Grid(part.since_ts, tile_s, int(part.window.length_s) // tile_s)
        classes = np.arange(stays.row.max(initial=0) + 1)
        amounts = grid.mean_by_class(stays, classes, len(classes))
        code, tile = np.nonzero(amounts)
        return pd.DataFrame({"code": code, "start_ts": grid.edges_ts[tile], "amount": amounts[code, tile]})

    tiles = pd.concat(by_slice(data, chosen, (question, tile_s), means, cut=False))
    start_ts = floats(tiles["start_ts"])
    return Intervals(tiles["code"].to_numpy(), start_ts, start_ts + tile_s, floats(tiles["amount"]))
