"""The rules that decide what needs attention. Each yields the findings of one kind."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import pandas as pd

from ...jobs.arrays import rows_of
from ...jobs.periods import Period
from ..occupancy.gaps import Gaps
from ..outcomes.rates import Burst
from ..outcomes.requests import Efficiency, LimitUse

Kind = Literal["losses", "bursts", "gaps", "limits", "nodes", "efficiency", "data"]
KINDS: tuple[Kind, ...] = get_args(Kind)

_NOTABLE_LOSS_SHARE = 0.03
_FEWEST_TO_JUDGE = 30
_ENOUGH_USE = {"cpu": 0.5, "memory": 0.3}


@dataclass(frozen=True)
class Finding:
    """Something that staff should look at. The rule of each kind says what its subject and evidence are."""

    kind: Kind
    subject: str  # empty if it is about all the jobs
    weight: float  # roughly the share of the centre's work that it concerns, so that kinds can be ranked together
    numbers: dict[str, float]
    evidence: Burst | Gaps | str = ""
    period: Period | None = None  # None if it holds for the whole time that was asked about


def lost_hours(by_user: pd.DataFrame, cpu_hours: float) -> Iterator[Finding]:
    """The two outcomes that cost most. The evidence is the user who lost most to each.

    `by_user` has the CPU hours lost to each outcome, with a row for each user.
    """
    for outcome, lost in by_user.sum().nlargest(2).items():
        if lost > _NOTABLE_LOSS_SHARE * cpu_hours:
            of_users, share = by_user[outcome], lost / cpu_hours
            numbers = {"share": share, "cpu_hours": lost, "main_user_share": float(of_users.max() / lost)}
            yield Finding("losses", str(outcome), share, numbers, str(of_users.idxmax()))


def largest_burst(bursts: list[Burst], success_rate: float) -> Iterator[Finding]:
    """The user whose burst of failures lowers the success rate most."""
    for burst in bursts[:1]:
        numbers = {"success_rate": success_rate, "rate_without": burst.rate_without}
        yield Finding("bursts", burst.user, 2 * (burst.rate_without - success_rate), numbers, burst, burst.period)


def idle_gaps(gaps_by_cluster: dict[str, Gaps], cpu_hours: float) -> Iterator[Finding]:
    """Each cluster that stood idle while jobs waited. The period is that of its worst gap."""
    for cluster, gaps in gaps_by_cluster.items():
        for worst in gaps.worst[:1]:
            wanted = sum(gap.wanted_cpu_hours for gap in gaps.worst)
            numbers = {"wanted_cpu_hours": wanted, "clusters": len(gaps_by_cluster)}
            yield Finding("gaps", cluster, wanted / max(cpu_hours, worst.wanted_cpu_hours), numbers, gaps, worst.period)


def loose_limits(use: LimitUse) -> Iterator[Finding]:
    """The median job uses less than a third of its time limit."""
    if use.jobs >= _FEWEST_TO_JUDGE and use.median_share_used < 1 / 3:
        numbers = {"median_share_used": use.median_share_used, "share_under_a_tenth": use.share_under_a_tenth}
        yield Finding("limits", "", use.share_under_a_tenth / 5, numbers)


def worst_node(suspects: pd.DataFrame) -> Iterator[Finding]:
    """The node on which jobs fail most, against what their users' other jobs lead one to expect."""
    for node in rows_of(suspects.head(1)):
        numbers = {name: getattr(node, name) for name in ("failed", "users_hit", "times_expected")}
        # Few jobs are hit, but staff can mend it today, so the weight is fixed.
        yield Finding("nodes", node.node, 0.1, numbers | {"other_nodes": len(suspects) - 1})


def low_efficiency(by_resource: dict[str, Efficiency]) -> Iterator[Finding]:
    """Each resource, `cpu` or `memory`, of which jobs use far less than they hold."""
    for resource, enough in _ENOUGH_USE.items():
        use = by_resource[resource]
        if use.measured >= _FEWEST_TO_JUDGE and use.overall < enough:
            numbers = {"share_used": use.overall, "jobs": use.measured}
            yield Finding("efficiency", resource, (enough - use.overall) / 2, numbers)


def overload(utilization: float, capacity_source: str) -> Iterator[Finding]:
    """More CPUs were in use than there are. The evidence is where the capacity came from."""
    if utilization > 1.001:
        yield Finding("data", "", 1, {"utilization": utilization}, capacity_source)
