"""How jobs end, what that costs, and how steady it is."""

from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...jobs.arrays import Bools, Floats, Ints, codes_of, counts_of, floats
from ...jobs.clock import DAY_S, HOUR_S
from ...jobs.outcomes import ENDED, OUTCOMES, UNSUCCESSFUL, among, ran_and_ended
from ...jobs.periods import Period
from ...jobs.units import ratio

Weight = Literal["jobs", "elapsed", "cpu"]
WEIGHT_LABELS: dict[Weight, str] = {"jobs": "Jobs", "elapsed": "Elapsed time", "cpu": "CPU time"}
FATE_KEYS = ("outcome", "is_last", "started")  # what the cells here are keyed by, at least
WEIGHT_SUMS = ("used_s", "cpu_s")

_BURST_GAP_S = HOUR_S
_FEWEST_IN_A_BURST = 20
_BURST_MOVES_RATE_BY = 0.01
_FEWEST_IN_A_MONTH = 30
_SHORTEST_MONTH_S = 10 * DAY_S


@dataclass(frozen=True)
class Burst:
    """Many jobs of one user that ended badly, each within an hour of the one before."""

    user: str
    period: Period
    jobs: int
    outcome: str
    share_of_unsuccessful: float
    rate_without: float


def weights_of(jobs: pd.DataFrame, weight: Weight) -> Floats:
    """Each row's attempts, hours or CPU hours."""
    if weight == "jobs":
        return counts_of(jobs)
    if weight == "cpu" and "cpu_s" not in jobs:
        jobs = jobs.assign(cpu_s=floats(jobs["used_s"]) * floats(jobs["cpus"]))
    return np.nan_to_num(floats(jobs["used_s" if weight == "elapsed" else "cpu_s"])) / HOUR_S


def tally(jobs: pd.DataFrame, weights: Floats, codes: Ints, classes: int) -> pd.DataFrame:
    """The weight of each outcome (columns) in each class (rows)."""
    cells = codes.astype(np.int64) * len(OUTCOMES) + codes_of(jobs["outcome"])
    sums = np.bincount(cells, weights, classes * len(OUTCOMES))
    return pd.DataFrame(sums.reshape(classes, len(OUTCOMES)), columns=OUTCOMES)


def ended_tally(jobs: pd.DataFrame, weight: Weight, codes: Ints | None = None, classes: int = 1) -> pd.DataFrame:
    """As `tally`, for the jobs that a success rate counts."""
    codes = np.zeros(len(jobs), np.int8) if codes is None else codes
    return tally(jobs, weights_of(jobs, weight) * ran_and_ended(jobs), codes, classes)[ENDED]


def rates(ended: pd.DataFrame) -> pd.Series:
    """The success rate in each row of a tally; NaN where nothing ended."""
    return ended["completed"] / ended.sum(axis=1).where(lambda total: total > 0)


def success_rate(jobs: pd.DataFrame) -> float:
    """Completed jobs over jobs that started and have ended."""
    return float(rates(ended_tally(jobs, "jobs")).iloc[0])


def calendar_edges_ts(window: Period, zone: ZoneInfo, unit: str) -> Floats:
    """The starts of the hours, days, weeks or months that cover a window, and its end."""
    first, last = (pd.Timestamp(ts, unit="s", tz=zone).tz_localize(None) for ts in window)
    code = {"hour": "h", "day": "D", "week": "W", "month": "M"}[unit]
    starts = pd.period_range(first, last, freq=code).to_timestamp()
    starts = starts.tz_localize(zone, ambiguous=np.ones(len(starts), bool), nonexistent="shift_forward")
    inner_ts = starts.as_unit("s").astype(np.int64).to_numpy()[1:]
    return np.unique(np.concatenate([window, inner_ts[inner_ts < window.end_ts]])).astype(float)


def trend_unit(window: Period) -> str:
    """The calendar unit that gives a readable number of bars."""
    days = window.length_s / DAY_S
    return "hour" if days <= 4 else "day" if days <= 75 else "week" if days <= 730 else "month"


def trend(jobs: pd.DataFrame, weight: Weight, edges_ts: Floats) -> pd.DataFrame:
    """An ended tally for each period between the edges, by the time that jobs ended."""
    periods = len(edges_ts) - 1
    at = np.searchsorted(edges_ts, floats(jobs["end_ts"]), side="right") - 1
    table = ended_tally(jobs, weight, np.where(at < 0, periods, at), periods + 1)[:periods]
    return table.assign(start_ts=edges_ts[:-1], end_ts=edges_ts[1:])


def monthly_rates(jobs: pd.DataFrame, window: Period, zone: ZoneInfo) -> pd.Series:
    """The success rate of each month that has enough jobs and days, by the month's first moment."""
    months = trend(jobs, "jobs", calendar_edges_ts(window, zone, "month")).set_index("start_ts")
    is_long = months["end_ts"] - months.index >= _SHORTEST_MONTH_S
    return rates(months[ENDED])[is_long & (months[ENDED].sum(axis=1) >= _FEWEST_IN_A_MONTH)]


def smallest_burst(ended_jobs: float) -> float:
    """No fewer failures could move the rate enough, even if all other jobs completed."""
    return max(_FEWEST_IN_A_BURST, ended_jobs * _BURST_MOVES_RATE_BY / (1 + _BURST_MOVES_RATE_BY) - 1)


def bursts(jobs: pd.DataFrame, most: int = 3, totals: pd.DataFrame | None = None) -> list[Burst]:
    """The bursts that move the success rate by a percentage point or more, largest first.

    If the single jobs are only those of some users, `totals` has the cells of all, with an `end_ts` or none.
    """
    totals = jobs if totals is None else totals
    ended = ended_tally(totals, "jobs").iloc[0]
    all_bad = float(counts_of(totals)[_ended_badly(totals)].sum())
    bad = jobs[_ended_badly(jobs)].sort_values(["user", "end_ts"])
    user, end_ts = codes_of(bad["user"]), floats(bad["end_ts"])
    firsts = np.flatnonzero(np.append(True, (np.diff(user) != 0) | (np.diff(end_ts) > _BURST_GAP_S)))
    sizes = np.diff(np.append(firsts, len(bad)))
    largest = []
    for run in np.argsort(-sizes, kind="stable")[:most]:
        first, size = firsts[run], int(sizes[run])
        rate_without = ratio(ended["completed"], ended.sum() - size)
        if size >= _FEWEST_IN_A_BURST and rate_without - success_rate(totals) >= _BURST_MOVES_RATE_BY:
            outcome = OUTCOMES[np.bincount(codes_of(bad["outcome"])[first : first + size]).argmax()]
            period = Period(end_ts[first], end_ts[first + size - 1] + 1)
            largest.append(Burst(bad["user"].iloc[first], period, size, outcome, size / all_bad, rate_without))
    return largest


def _ended_badly(jobs: pd.DataFrame) -> Bools:
    return np.asarray(ran_and_ended(jobs) & among(jobs["outcome"], UNSUCCESSFUL) & jobs["end_ts"].notna())
