"""Who used how much, when jobs come, and how long they wait."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, codes_of, floats
from ...jobs.classes import size_bands, size_label
from ...jobs.clock import DAY_S, HOUR_S, utc_offsets_s
from ...jobs.periods import Period
from .intervals import Grid, Intervals

USAGE_COLUMNS = ("start_ts", "released_ts", "arrived_ts", "used_s", "cpus", "gpus", "billing")
HOURS_OF = {"cpus": "cpu_hours", "gpus": "gpu_hours", "billing": "billing_hours"}
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")

_EPOCH_WEEKDAY = 3


def seconds_used(jobs: pd.DataFrame, window: Period) -> Floats:
    """Each attempt's time on its nodes inside the window. Unknown times count as none."""
    used_s = np.nan_to_num(floats(jobs["used_s"]))
    if not np.isfinite(window).any():
        return used_s
    start_ts, released_ts = floats(jobs["start_ts"]), floats(jobs["released_ts"])
    inside_s = np.clip(released_ts, *window) - np.clip(start_ts, *window)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.nan_to_num(used_s * (inside_s / (released_ts - start_ts)))


def hours_used(jobs: pd.DataFrame, window: Period, resource: str) -> Floats:
    """Each attempt's CPU, GPU or billing hours inside the window; NaN where it is not recorded."""
    return seconds_used(jobs, window) * floats(jobs[resource]) / HOUR_S


def usage_by(jobs: pd.DataFrame, window: Period, field: str) -> pd.DataFrame:
    """Attempts and hours for each value of a field, most CPU hours first."""
    codes, values = codes_of(jobs[field]), jobs[field].cat.categories
    used_h = seconds_used(jobs, window) / HOUR_S
    table = pd.DataFrame({field: values, "attempts": np.bincount(codes, minlength=len(values))})
    for resource, column in HOURS_OF.items():
        amount = floats(jobs[resource])
        hours = np.bincount(codes, np.nan_to_num(amount) * used_h, len(values))
        recorded = np.bincount(codes, ~np.isnan(amount), len(values)) > 0
        table[column] = np.where(recorded, hours, np.nan)
    return table[table["attempts"] > 0].sort_values("cpu_hours", ascending=False, ignore_index=True)


def waits_by_size(jobs: pd.DataFrame) -> pd.DataFrame:
    """The median and 90th percentile of the wait, for bands of CPUs that grow fourfold."""
    wait_s, cpus = floats(jobs["wait_s"]), floats(jobs["cpus"])
    known = ~np.isnan(wait_s + cpus)
    wait_s, (band, ends) = wait_s[known], size_bands(cpus[known])
    rows = []
    for number in np.flatnonzero(np.bincount(band)):
        own_s = wait_s[band == number]
        rows.append((size_label(*ends[number]), *ends[number], len(own_s), *np.percentile(own_s, [50, 90])))
    columns = ["size", "min_cpus", "max_cpus", "jobs", "median_wait_s", "p90_wait_s"]
    return pd.DataFrame(rows, columns=columns)


def hour_of_week(moments_ts: Floats, zone: ZoneInfo) -> Floats:
    """0 is Monday's first hour in the zone; NaN stays NaN."""
    local_s = moments_ts + utc_offsets_s(moments_ts, zone) + _EPOCH_WEEKDAY * DAY_S
    hours = np.floor(local_s / HOUR_S)
    return np.asarray(hours - 168 * np.floor(hours / 168))


def weekly_rhythm(
    submit_ts: Floats, busy: Intervals, covered: list[Period], window: Period, zone: ZoneInfo
) -> pd.DataFrame:
    """For each hour of the week, the average of submissions and of CPUs in use."""
    first_ts = window.start_ts - (window.start_ts + utc_offsets_s(np.array(window[:1]), zone)[0]) % HOUR_S
    grid = Grid(first_ts, HOUR_S, int(np.ceil((window.end_ts - first_ts) / HOUR_S)))
    counted = grid.share_in(covered) > 0.999
    submitted, _ = np.histogram(submit_ts[~np.isnan(submit_ts)], grid.bins, (first_ts, grid.edges_ts[-1]))
    hourly = pd.DataFrame({"submitted": submitted, "cpus_in_use": grid.mean(busy)})[counted]
    hour = hour_of_week(grid.edges_ts[:-1][counted], zone).astype(int)
    rhythm = hourly.groupby(hour).mean().reindex(range(168))
    return rhythm.assign(weekday=np.repeat(WEEKDAYS, 24), hour=np.tile(range(24), 7))
