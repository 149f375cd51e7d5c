"""Nodes on which the jobs of several users fail far more often than theirs do elsewhere.

A user's day on a node counts once, so that one burst cannot accuse it. The expected number of bad days follows from
each user's own rate; the excess is tested as a Poisson count, with Bonferroni's correction for the number of nodes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import pdtrc

from ...jobs.arrays import Floats, Ints, codes_of, floats
from ...jobs.clock import DAY_S
from ...jobs.outcomes import ENDED, among
from ...jobs.placement import Placement, unroll

FAILURE_COLUMNS = ("user", "outcome", "started", "nodes", "end_ts")
WIDEST_TELLING_JOB_NODES = 8

_NODE_FAULTS = ["failed", "node_failure"]
_FEWEST_USERS = 3
_LEAST_EXCESS = 2
_FALSE_ALARM_CHANCE = 0.01
_DAY_BITS = 16


class _Visits(NamedTuple):
    """The columns of `visits_of`, with the same code for a user or a node in every period."""

    user: Ints
    node: Ints
    jobs: Ints
    failed: Ints
    days: Ints
    bad_days: Ints

    @classmethod
    def of(cls, visits: pd.DataFrame, users: pd.Index, nodes: pd.Index) -> "_Visits":
        codes = [
            codes_of(column if column.cat.categories.equals(names) else column.cat.set_categories(names))
            for column, names in ((visits["user"], users), (visits["node"], nodes))
        ]
        return cls(*codes, *(visits[name].to_numpy() for name in cls._fields[2:]))


def visits_of(jobs: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    """For each user and node: the `jobs` that ended there and the `failed` ones, and the `days` and `bad_days`."""
    telling = jobs["started"] & among(jobs["outcome"], ENDED) & jobs["end_ts"].notna()
    rows, hosts = np.flatnonzero(telling & (jobs["nodes"] <= WIDEST_TELLING_JOB_NODES)), len(placement.hosts)
    owner, first, last = placement.spans_of(jobs.index.to_numpy()[rows])
    span, host = unroll(first, last + 1)
    # One number holds user, host, day and whether the job failed, so that one sort puts a day's failures last.
    user, day = codes_of(jobs["user"])[rows].astype(np.int64), (floats(jobs["end_ts"])[rows] / DAY_S).astype(np.uint16)
    of_job = (user * hosts << _DAY_BITS | day) << 1 | among(jobs["outcome"], _NODE_FAULTS)[rows]
    key = np.sort(of_job[owner][span] + (host.astype(np.int64) << _DAY_BITS + 1))
    pair, failed, ends_day = key >> _DAY_BITS + 1, key & 1, np.diff(key >> 1, append=-1) != 0
    lasts = np.flatnonzero(np.diff(pair, append=-1))
    counted = {"jobs": np.ones(len(key), bool), "failed": failed, "days": ends_day, "bad_days": ends_day & failed}
    counts = {name: np.diff(values.cumsum()[lasts], prepend=0) for name, values in counted.items()}
    user, host = np.divmod(pair[lasts], max(hosts, 1))
    return pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(user, jobs["user"].cat.categories),
            "node": pd.Categorical.from_codes(host, pd.Index(placement.hosts, dtype="str")),
            **{name: values.astype(np.min_scalar_type(values.max(initial=0))) for name, values in counts.items()},
        }
    )


def suspects_among(visits: list[pd.DataFrame]) -> pd.DataFrame:
    """The suspect nodes, worst first, from the visits of periods that have no day in common."""
    users, nodes = (pd.Index(_names_in(visits, field)) for field in ("user", "node"))
    parts = [_Visits.of(part, users, nodes) for part in visits]
    failures = [_Visits(*(column[part.failed > 0] for column in part)) for part in parts]

    def by_node(some: list[_Visits], weight: Callable[[_Visits], ArrayLike]) -> Floats:
        return np.asarray(sum(np.bincount(part.node, weight(part), len(nodes)) for part in some), float)

    days = np.sum([np.bincount(part.user, part.days, len(users)) for part in parts], axis=0)
    rate = np.sum([np.bincount(part.user, part.bad_days, len(users)) for part in failures], axis=0) / np.fmax(days, 1)
    expected, observed = by_node(parts, lambda v: v.days * rate[v.user]), by_node(failures, lambda v: v.bad_days)
    jobs, failed = by_node(parts, lambda v: v.jobs).astype(int), by_node(failures, lambda v: v.failed).astype(int)
    excess = observed / np.where(expected > 0, expected, np.nan)
    chance = pdtrc(np.maximum(observed - 1, 0), expected) * np.count_nonzero(jobs)
    is_odd = (excess >= _LEAST_EXCESS) & (chance < _FALSE_ALARM_CHANCE)
    pairs = np.concatenate([(v.node.astype(np.int64) * len(users) + v.user)[is_odd[v.node]] for v in failures])
    users_hit = np.bincount(np.unique(pairs) // max(len(users), 1), minlength=len(nodes))
    table = pd.DataFrame(
        {"node": nodes, "jobs": jobs, "failed": failed, "users_hit": users_hit, "times_expected": excess}
    )
    suspects = table.take(np.flatnonzero(is_odd & (users_hit >= _FEWEST_USERS)))
    return suspects.sort_values("times_expected", ascending=False, ignore_index=True)


def _names_in(visits: list[pd.DataFrame], field: str) -> pd.Series:
    return pd.concat([part[field].cat.categories.to_series() for part in visits], ignore_index=True).drop_duplicates()
