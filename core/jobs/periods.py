"""Stretches of time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .arrays import Bools, Floats, Ints

DEFAULT_WEEKS = 12  # on each side of a change, in a comparison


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


def levels(start_ts: Floats, end_ts: Floats, amount: Floats) -> tuple[Floats, Floats]:
    """For amounts that come and go: each moment of change, and their sum from then on."""
    from_ts, at = np.unique(np.concatenate([start_ts, end_ts]), return_inverse=True)
    return from_ts, np.cumsum(np.bincount(at, np.concatenate([amount, -amount]), len(from_ts)), dtype=float).round(6)


def level_at(steps: tuple[Floats, Floats], moments_ts: Floats) -> Floats:
    """What `levels` found, at these moments."""
    return np.asarray(np.append(0, steps[1])[np.searchsorted(steps[0], moments_ts, side="right")])


def periods_where(from_ts: Floats | Ints, holds: Bools) -> list[Period]:
    """The stretches in which something holds that changes at these moments. An open last one is left out."""
    edges = np.flatnonzero(np.diff(holds, prepend=False))
    return list(map(Period, from_ts[edges[::2]].tolist(), from_ts[edges[1::2]].tolist()))


def lie_in(periods: list[Period], moments_ts: Floats) -> Bools:
    """Which moments lie in the periods, which must be a union."""
    return np.asarray(np.searchsorted(np.ravel(periods), moments_ts, side="right") % 2 == 1)
