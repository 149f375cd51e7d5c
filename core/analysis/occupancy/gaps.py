"""Times when much of the machine stood idle although jobs were waiting."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, codes_of
from ...jobs.clock import HOUR_S, MINUTE_S
from ...jobs.periods import Period, union
from ..usage.intervals import Grid, Intervals

GAP_SHARE = 0.1
SHORTEST_GAP_S = 30 * MINUTE_S


@dataclass(frozen=True)
class Gap:
    period: Period
    wanted_cpu_hours: float  # that were idle while a job waited for them
    idle_share: float
    jobs_waiting: int
    largest_cpus: float
    main_partition: str  # where most of the waiting CPUs were asked for
    main_user: str
    main_user_share: float
    before_downtime: bool
    partitions: tuple[str, ...] = ()  # whose nodes these are, if the cluster has others


@dataclass(frozen=True)
class Gaps:
    """One cluster's worst, and how far its data can tell of them."""

    worst: list[Gap]
    can_tell: bool  # it covers long enough, and records waits
    has_downtime: bool


def worst_gaps(
    grid: Grid, capacity: Floats, in_use: Floats, down: Floats, waiting: Intervals, jobs: pd.DataFrame, most: int
) -> list[Gap]:
    """Stretches in which a tenth of the capacity was both idle and asked for, costliest first.

    The arrays give CPUs in each bin of the grid, with no capacity where the data does not cover it.
    """
    idle = np.maximum(capacity - down - in_use, 0)
    lost = np.minimum(idle, grid.mean(waiting))
    bins = np.flatnonzero((lost >= GAP_SHARE * capacity) & (capacity > 0)).tolist()
    runs = [slice(int(a), int(b)) for a, b in union(Period(at, at + 1) for at in bins)]
    runs = [run for run in runs if (run.stop - run.start) * grid.step_s >= SHORTEST_GAP_S]
    gaps = []
    for run in sorted(runs, key=lambda run: -lost[run].sum())[:most]:
        period = Period(*grid.edges_ts[[run.start, run.stop]].tolist())
        own = np.flatnonzero((waiting.start_ts < period.end_ts) & (waiting.end_ts > period.start_ts))
        inside_s = np.minimum(waiting.end_ts[own], period.end_ts) - np.maximum(waiting.start_ts[own], period.start_ts)
        wanted = inside_s * waiting.amount[own]
        partition, _ = _largest(jobs["partition"].iloc[waiting.row[own]], wanted)
        user, user_share = _largest(jobs["user"].iloc[waiting.row[own]], wanted)
        after = slice(run.stop, run.stop + 2)
        gaps.append(
            Gap(
                period,
                wanted_cpu_hours=float(lost[run].sum() * grid.step_s / HOUR_S),
                idle_share=float(idle[run].sum() / capacity[run].sum()),
                jobs_waiting=len(own),
                largest_cpus=float(waiting.amount[own].max()),
                main_partition=partition,
                main_user=user,
                main_user_share=user_share,
                before_downtime=bool((down[after] > capacity[after] / 2).any()),
            )
        )
    return gaps


def _largest(column: pd.Series, weights: Floats) -> tuple[str, float]:
    totals = np.bincount(codes_of(column), weights)
    return str(column.cat.categories[totals.argmax()]), float(totals.max() / totals.sum())
