"""What the data itself suggests is wrong with it."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from ...jobs.arrays import floats
from ...jobs.outcomes import among, ran_and_ended
from ...jobs.units import say_count, say_share
from .rates import filled_limit
from .requests import cpu_efficiency

QUALITY_COLUMNS = (
    *("outcome", "is_last", "started", "used_s", "limit_s", "cpus", "cpu_used_s", "runaway"),
    *("suspended_s", "state_inferred", "limit_inferred", "peak_mem_mb", "req_mem_mb", "arrived_ts"),
)
STATUS_COLUMNS = ("outcome", "is_last", "started", "used_s", "limit_s", "state_inferred")

_FEWEST_TO_JUDGE = 200


def status_warnings(jobs: pd.DataFrame) -> Iterator[str]:
    """Reasons not to take the outcomes at face value."""
    ended = ran_and_ended(jobs)
    unknown = (jobs["is_last"] & jobs["started"] & among(jobs["outcome"], ["unknown"])).sum()
    completed = (ended & among(jobs["outcome"], ["completed"])).sum()
    if unknown > (unknown + ended.sum()) / 20:
        yield f"No status is recorded for {say_count(unknown, 'job')}; the rate leaves them out."
    all_succeed = ended.sum() >= _FEWEST_TO_JUDGE and completed > 0.99 * ended.sum()
    if all_succeed and (at_limit := filled_limit(jobs).sum() / ended.sum()) > 0.02:
        yield (
            "This source's status says little: nearly every job counts as completed, though "
            f"{say_share(at_limit)} ran right up to their limit. The success rate is too high."
        )
    if inferred := (jobs["state_inferred"] & among(jobs["outcome"], ["timeout"])).sum():
        yield (
            f"{say_count(inferred, 'timeout')} inferred: SWF has no such status, so these are the "
            "jobs that did not complete and ran up to their limit."
        )


def _runaways(jobs: pd.DataFrame) -> Iterator[str]:
    if count := jobs["runaway"].sum():
        yield (
            f"Still running more than a day past the limit: {say_count(count, 'job')}. Such "
            "records are usually stale, so their use is cut at the limit. "
            "sacctmgr show runawayjobs lists and mends them."
        )


def _suspensions(jobs: pd.DataFrame) -> Iterator[str]:
    if count := (jobs["suspended_s"] > 0).sum():
        yield (
            f"Suspended for a time: {say_count(count, 'job')}. Accounting does not say when, so "
            "the timeline draws them unbroken, and their use is spread evenly."
        )


def _counters(jobs: pd.DataFrame) -> Iterator[str]:
    absurd = jobs["cpu_used_s"].notna() & (jobs["used_s"] > 0) & np.isnan(cpu_efficiency(jobs))
    if count := (absurd & jobs["cpus"].notna()).sum():
        yield f"CPU time is implausible for {say_count(count, 'job')}; efficiency leaves them out."
    completed = among(jobs["outcome"], ["completed"])
    share = (floats(jobs["peak_mem_mb"]) / floats(jobs["req_mem_mb"]))[completed]
    share = share[~np.isnan(share)]
    if len(share) >= _FEWEST_TO_JUDGE and (full := float(np.mean(share > 0.97))) > 0.1:
        yield (
            f"{say_share(full)} of completed jobs used all the memory they asked for. Slurm "
            "probably counts the page cache here, so a high peak does not prove a need."
        )


def _gaps_in_fields(jobs: pd.DataFrame) -> Iterator[str]:
    if count := jobs["arrived_ts"].isna().sum():
        yield f"No time is recorded for {say_count(count, 'job')}; a date filter leaves them out."
    if count := jobs["limit_inferred"].sum():
        yield f"The limit of {say_count(count, 'job')} is inferred from the partition's maximum."


_CHECKS: tuple[Callable[[pd.DataFrame], Iterator[str]], ...] = (
    status_warnings,
    _runaways,
    _suspensions,
    _counters,
    _gaps_in_fields,
)


def quality_warnings(jobs: pd.DataFrame) -> list[str]:
    """Every warning about one cluster's attempts."""
    return [warning for check in _CHECKS for warning in check(jobs)]
