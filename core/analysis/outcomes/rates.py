"""How jobs end, what that costs, and how steady it is."""

from dataclasses import dataclass
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, codes_of, floats
from ...jobs.clock import DAY_S, HOUR_S
from ...jobs.outcomes import ENDED, LOST, OUTCOMES, UNSUCCESSFUL, among, ran_and_ended, reached_limit
from ...jobs.periods import Period
from ...jobs.units import ratio

Weight = Literal["jobs", "elapsed", "cpu"]
WEIGHT_LABELS: dict[Weight, str] = {"jobs": "Jobs", "elapsed": "Elapsed time", "cpu": "CPU time"}
FATE_COLUMNS = ("outcome", "is_last", "started", "used_s", "cpus")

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
    """Each job's weight: 1, its hours, or its CPU hours."""
    if weight == "jobs":
        return np.ones(len(jobs))
    hours = floats(jobs["used_s"]) / HOUR_S
    return np.nan_to_num(hours if weight == "elapsed" else hours * floats(jobs["cpus"]))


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
    counted = ran_and_ended(jobs)
    return ratio((counted & among(jobs["outcome"], ["completed"])).sum(), counted.sum())


def lost_cpu_hours(jobs: pd.DataFrame) -> Floats:
    """Each attempt's CPU hours if it did not complete, else 0."""
    return weights_of(jobs, "cpu") * among(jobs["outcome"], LOST)


def calendar_edges_ts(window: Period, zone: ZoneInfo, unit: str) -> Floats:
    """The starts of the hours, days, weeks or months that cover a window, and its end."""
    first, last = (pd.Timestamp(ts, unit="s", tz=zone).tz_localize(None) for ts in window)
    code = {"hour": "h", "day": "D", "week": "W", "month": "M"}[unit]
    starts = pd.period_range(first, last, freq=code).to_timestamp()
    starts = starts.tz_localize(zone, ambiguous=np.ones(len(starts), bool), nonexistent="shift_forward")
    inner_ts = starts.as_unit("s").asi8[1:]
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


def bursts(jobs: pd.DataFrame, most: int = 3) -> list[Burst]:
    """The bursts that move the success rate by a percentage point or more, largest first."""
    counted = ran_and_ended(jobs)
    completed = (counted & among(jobs["outcome"], ["completed"])).sum()
    bad = np.flatnonzero(counted & among(jobs["outcome"], UNSUCCESSFUL) & jobs["end_ts"].notna())
    user, end_ts = codes_of(jobs["user"])[bad], floats(jobs["end_ts"])[bad]
    order = np.argsort(user * 2.0**34 + end_ts)
    bad, user, end_ts = bad[order], user[order], end_ts[order]
    firsts = np.flatnonzero(np.append(True, (np.diff(user) != 0) | (np.diff(end_ts) > _BURST_GAP_S)))
    sizes = np.diff(np.append(firsts, len(bad)))
    found = []
    for run in np.argsort(-sizes)[:most]:
        first, size = firsts[run], int(sizes[run])
        rate_without = ratio(completed, counted.sum() - size)
        if size >= _FEWEST_IN_A_BURST and rate_without - ratio(completed, counted.sum()) >= _BURST_MOVES_RATE_BY:
            outcomes = np.bincount(codes_of(jobs["outcome"])[bad[first : first + size]])
            period = Period(end_ts[first], end_ts[first + size - 1] + 1)
            name = str(jobs["user"].cat.categories[user[first]])
            found.append(Burst(name, period, size, OUTCOMES[outcomes.argmax()], size / len(bad), rate_without))
    return found


def filled_limit(jobs: pd.DataFrame) -> pd.Series:
    """Completed jobs that stopped just before their limit, so they probably checkpoint."""
    at_limit = reached_limit(floats(jobs["used_s"]), floats(jobs["limit_s"]))
    return pd.Series(at_limit & among(jobs["outcome"], ["completed"]), jobs.index)
