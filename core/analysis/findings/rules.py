"""What needs attention, in plain words.

A finding's weight is about the share of the centre's work that it concerns, so that findings of
different kinds can be ranked.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import pandas as pd

from ...jobs.classes import class_label
from ...jobs.clock import say_day, say_moment
from ...jobs.outcomes import OUTCOME_LABELS
from ...jobs.periods import Period
from ...jobs.units import say_amount, say_count, say_duration, say_share
from ..occupancy.gaps import Gap, Gaps
from ..outcomes.rates import Burst
from ..outcomes.requests import Efficiency, LimitUse

TOPICS = ("losses", "bursts", "gaps", "limits", "nodes", "efficiency", "data")

_NOTABLE_LOSS_SHARE = 0.03
_FEWEST_TO_JUDGE = 30
_FATE_WORDS = {
    "failed": "failed",
    "timeout": "ran into their time limit",
    "out_of_memory": "ran out of memory",
    "cancelled": "were cancelled",
    "node_failure": "lost a node",
    "preempted": "were preempted",
    "requeued": "were requeued",
}


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str
    weight: float
    topic: str  # one of TOPICS, which says where its evidence is
    place: tuple[str, Period] | None = None  # a cluster, and when


def of_losses(by_user: pd.DataFrame, cpu_hours: float) -> Iterator[Finding]:
    """`by_user` has the CPU hours lost to each fate, with a row for each user."""
    for fate, lost in by_user.sum().nlargest(2).items():
        if lost > _NOTABLE_LOSS_SHARE * cpu_hours:
            user = by_user[fate].idxmax()
            yield Finding(
                f"{_opening(lost / cpu_hours)} of CPU time went to jobs that {_FATE_WORDS[fate]}",
                f"That is {say_amount(lost)} CPU hours. The largest part, "
                f"{say_share(by_user.loc[user, fate] / lost)}, is from {class_label('user', user)}.",
                lost / cpu_hours,
                "losses",
            )


def of_bursts(bursts: list[Burst], success_rate: float, zone: ZoneInfo) -> Iterator[Finding]:
    for burst in bursts[:1]:
        yield Finding(
            f"One burst from {class_label('user', burst.user)} pulls the success rate down",
            say_burst(burst, success_rate, zone),
            2 * (burst.rate_without - success_rate),
            "bursts",
        )


def say_burst(burst: Burst, success_rate: float, zone: ZoneInfo) -> str:
    return (
        f"{say_count(burst.jobs, 'job')} of {class_label('user', burst.user)} ended badly (mostly "
        f"{OUTCOME_LABELS[burst.outcome].lower()}) within {say_duration(burst.period.length_s)}, from "
        f"{say_moment(burst.period.start_ts, zone)}. They are {say_share(burst.share_of_unsuccessful)} "
        f"of all that did not complete. Without them the success rate is "
        f"{say_share(burst.rate_without, 1)}, not {say_share(success_rate, 1)}."
    )


def of_gaps(gaps: dict[str, Gaps], cpu_hours: float, zone: ZoneInfo) -> Iterator[Finding]:
    for cluster, own in gaps.items():
        for gap in own.worst[:1]:
            where = f" of {cluster}" if len(gaps) > 1 else ""
            yield Finding(
                f"{_opening(gap.idle_share)} of {say_cpus(gap)}{where} stood idle for "
                f"{say_duration(gap.period.length_s)} while jobs waited",
                f"It is the worst such gap, from {say_day(gap.period.start_ts, zone)}. "
                f"{say_waiting(gap)} {say_gap_cause(gap, own)}",
                sum(each.wanted_cpu_hours for each in own.worst) / max(cpu_hours, gap.wanted_cpu_hours),
                "gaps",
                (cluster, gap.period),
            )


def say_cpus(gap: Gap) -> str:
    noun = "partitions" if len(gap.partitions) > 1 else "partition"
    return f"the CPUs in {noun} {', '.join(gap.partitions)}" if gap.partitions else "the CPUs"


def say_waiting(gap: Gap) -> str:
    return (
        f"{say_count(gap.jobs_waiting, 'job')} of up to {say_count(gap.largest_cpus, 'CPU')} waited, with "
        f"{say_share(gap.main_user_share)} of the demand from {class_label('user', gap.main_user)}."
    )


def say_gap_cause(gap: Gap, gaps: Gaps) -> str:
    if gap.before_downtime:
        return "The machine was draining for downtime."
    unknown = "" if gaps.has_downtime else ": it has no record of downtime, so the nodes may have been down"
    return f"This data cannot tell why{unknown}."


def _opening(share: float) -> str:
    """A share that opens a sentence may be a word, such as `Over 99%`."""
    return say_share(share).capitalize()


def of_limits(use: LimitUse) -> Iterator[Finding]:
    if use.jobs >= _FEWEST_TO_JUDGE and use.median_share_used < 1 / 3:
        yield Finding(
            f"The typical job uses {say_share(use.median_share_used)} of its time limit",
            f"{_opening(use.share_under_a_tenth)} of jobs use less than a tenth of it. The scheduler "
            "plans with the limits, so it leaves gaps unfilled that these jobs would fit.",
            use.share_under_a_tenth / 5,
            "limits",
        )


def of_nodes(suspects: pd.DataFrame) -> Iterator[Finding]:
    for node in suspects.head(1).itertuples():
        others = f" {say_count(len(suspects) - 1, 'other node')} stand out too." if len(suspects) > 1 else ""
        yield Finding(
            f"Jobs fail unusually often on node {node.node}",
            f"{say_count(node.failed, 'job')} of {node.users_hit} users failed there, "
            f"{node.times_expected:.1f} times as often as their jobs do elsewhere.{others}",
            0.1,  # few jobs are hit, but staff can mend it today
            "nodes",
        )


def of_efficiency(efficiency: dict[str, Efficiency]) -> Iterator[Finding]:
    for name, what, enough in (("cpu", "CPU time that they hold", 0.5), ("memory", "memory that they ask for", 0.3)):
        own = efficiency[name]
        if own.measured >= _FEWEST_TO_JUDGE and own.overall < enough:
            yield Finding(
                f"Jobs use {say_share(own.overall)} of the {what}",
                f"That is measured on {say_count(own.measured, 'job')}, and weighed by size and length.",
                (enough - own.overall) / 2,
                "efficiency",
            )


def of_overload(utilization: float, source: str) -> Iterator[Finding]:
    if utilization > 1.001:
        yield Finding(
            f"Utilization is {say_share(utilization)}, which cannot be right",
            f"The capacity ({source}) is too small, nodes are oversubscribed, or records are stale.",
            1,
            "data",
        )
