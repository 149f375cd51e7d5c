"""Stretches of time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Floats


class Period(NamedTuple):
    """From `start_ts` up to, but not including, `end_ts`."""

    start_ts: float
    end_ts: float

    @property
    def length_s(self) -> float:
        return self.end_ts - self.start_ts


def union(periods: Iterable[Period], bridge_s: float = 0) -> list[Period]:
    """Sorted periods that do not overlap; gaps of up to `bridge_s` are closed."""
    merged: list[Period] = []
    for period in sorted(periods):
        if merged and period.start_ts <= merged[-1].end_ts + bridge_s:
            merged[-1] = Period(merged[-1].start_ts, max(merged[-1].end_ts, period.end_ts))
        elif period.length_s > 0:
            merged.append(period)
    return merged


def within(periods: Iterable[Period], window: Period) -> list[Period]:
    """The parts of the periods that lie in the window."""
    cut = (Period(max(p.start_ts, window.start_ts), min(p.end_ts, window.end_ts)) for p in periods)
    return [period for period in cut if period.length_s > 0]


def outside(periods: Iterable[Period], window: Period) -> list[Period]:
    """The parts of the window that the periods leave free."""
    edges = [window.start_ts, *(ts for p in union(within(periods, window)) for ts in p)]
    return within(map(Period, edges[::2], [*edges[1::2], window.end_ts]), window)


def seconds_up_to(periods: list[Period], moments_ts: Floats) -> Floats:
    """How much of the periods, which must be a union, lies before each moment."""
    if not periods:
        return np.zeros_like(moments_ts)
    passed_s = np.cumsum([(0, period.length_s) for period in periods])
    return np.asarray(np.interp(moments_ts, np.ravel(periods), passed_s))
