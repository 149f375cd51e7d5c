"""Amounts that come and go, such as CPUs in use or jobs waiting, summed over time."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...jobs.arrays import Bools, Floats, Ints, floats
from ...jobs.clock import DAY_S, HOUR_S, MINUTE_S, WEEK_S
from ...jobs.periods import Period, levels, seconds_up_to

ROUND_STEPS_S = [1, 5, 15, *(m * MINUTE_S for m in (1, 5, 15, 30))]
ROUND_STEPS_S += [*(h * HOUR_S for h in (1, 2, 3, 6, 12)), DAY_S, 2 * DAY_S, WEEK_S, 4 * WEEK_S]

HELD_COLUMNS = ("start_ts", "released_ts", "used_s")
QUEUE_COLUMNS = ("submit_ts", "eligible_ts", "start_ts", "left_ts", "started", "cpus")


@dataclass(frozen=True)
class Intervals:
    """Each `amount` is there from `start_ts` to `end_ts`; `row` is its position in a table."""

    row: Ints
    start_ts: Floats
    end_ts: Floats
    amount: Floats

    @classmethod
    def of(cls, start_ts: Floats, end_ts: Floats, amount: Floats) -> "Intervals":
        """Leaves out what is missing or empty."""
        kept = (end_ts > start_ts) & (amount > 0)
        return cls(np.flatnonzero(kept), start_ts[kept], end_ts[kept], amount[kept])

    def where(self, kept: Bools) -> "Intervals":
        return Intervals(self.row[kept], self.start_ts[kept], self.end_ts[kept], self.amount[kept])

    def in_classes(self, codes: Ints) -> "Intervals":
        """With each row's class in place of the row."""
        return replace(self, row=codes[self.row])

    def __add__(self, other: "Intervals") -> "Intervals":
        return Intervals(*map(np.append, vars(self).values(), vars(other).values()))

    def seconds_in(self, periods: list[Period]) -> Floats:
        """Each stay's amount times the time that it spent in the periods."""
        if len(periods) == 1:
            inside_s = np.clip(self.end_ts, *periods[0]) - np.clip(self.start_ts, *periods[0])
        else:
            inside_s = seconds_up_to(periods, self.end_ts) - seconds_up_to(periods, self.start_ts)
        return np.asarray(self.amount * inside_s)

    def levels(self) -> tuple[Floats, Floats]:
        return levels(self.start_ts, self.end_ts, self.amount)

    def peak(self) -> float:
        """The most that was there at once."""
        return float(self.levels()[1].max(initial=0))


@dataclass(frozen=True)
class Grid:
    """Equal bins that cover a window."""

    start_ts: float
    step_s: float
    bins: int

    @classmethod
    def over(cls, window: Period, most_bins: int) -> "Grid":
        """With bins of about a round length."""
        step_s = next((s for s in ROUND_STEPS_S if window.length_s / s <= most_bins), ROUND_STEPS_S[-1])
        bins = max(1, round(window.length_s / step_s))
        return cls(window.start_ts, window.length_s / bins, bins)

    @property
    def edges_ts(self) -> Floats:
        return self.start_ts + np.arange(self.bins + 1) * self.step_s

    def mean(self, stays: Intervals) -> Floats:
        """The average amount in each bin."""
        return np.asarray(self.mean_by_class(stays, None, 1)[0])

    def mean_by_class(self, stays: Intervals, codes: Ints | None, classes: int) -> Floats:
        """The average amount in each class and bin. `codes` has a class for each table row."""
        first = 0 if codes is None else codes[stays.row].astype(np.int64) * (self.bins + 1)
        means, cells = np.zeros((classes, self.bins + 1)), classes * (self.bins + 1)
        # A change counts from its bin on, less the part of that bin that came before it.
        for at_ts, change in ((stays.start_ts, stays.amount), (stays.end_ts, -stays.amount)):
            at = np.clip((at_ts - self.start_ts) / self.step_s, 0, self.bins)
            bins = at.astype(np.int64)
            means += np.bincount(first + bins, change, cells).reshape(means.shape).cumsum(axis=1)
            means -= np.bincount(first + bins, change * (at - bins), cells).reshape(means.shape)
        return np.asarray(np.maximum(means[:, :-1].round(6), 0))

    def share_in(self, periods: list[Period]) -> Floats:
        """How much of each bin lies in the periods."""
        return np.diff(seconds_up_to(periods, self.edges_ts)) / self.step_s


def held(jobs: pd.DataFrame, amount: Floats) -> Intervals:
    """What attempts held. Accounting does not say when one was suspended, so that is spread."""
    start_ts, released_ts = floats(jobs["start_ts"]), floats(jobs["released_ts"])
    with np.errstate(invalid="ignore", divide="ignore"):
        duty = np.minimum(floats(jobs["used_s"]) / (released_ts - start_ts), 1)
    return Intervals.of(start_ts, released_ts, amount * duty)


def queued(jobs: pd.DataFrame, amount: Floats) -> Intervals:
    """The time that attempts were ready to run and did not. Held jobs are not ready."""
    eligible_ts, started = floats(jobs["eligible_ts"]), jobs["started"].to_numpy()
    ready_ts = np.fmax(eligible_ts, floats(jobs["submit_ts"]))
    if not np.isnan(eligible_ts).all():
        ready_ts[np.isnan(eligible_ts) & ~started] = np.nan
    return Intervals.of(ready_ts, np.where(started, jobs["start_ts"], jobs["left_ts"]), amount)
