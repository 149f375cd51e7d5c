"""Nodes on which the jobs of several users fail far more often than theirs do elsewhere.

A user's day on a node counts once, so that one burst cannot accuse it. The expected number of bad days follows from
each user's own rate; the excess is tested as a Poisson count, with Bonferroni's correction for the number of nodes.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from ...jobs.arrays import codes_of, floats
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


def visits_of(jobs: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    """For each user and node: the `jobs` that ended there and the `failed` ones, and the `days` and `bad_days`."""
    telling = jobs["started"] & among(jobs["outcome"], ENDED) & jobs["end_ts"].notna()
    rows, hosts = np.flatnonzero(telling & (jobs["nodes"] <= WIDEST_TELLING_JOB_NODES)), len(placement.hosts)
    owner, first, last = placement.spans_of(jobs.index.to_numpy()[rows])
    span, host = unroll(first, last + 1)
    row = rows[owner[span]]
    # One number holds user, host, day and whether the job failed, so that one sort puts a day's failures last.
    pair, day = codes_of(jobs["user"])[row].astype(np.int64) * hosts + host, floats(jobs["end_ts"])[row] // DAY_S
    key = np.sort((pair << _DAY_BITS | day.astype(np.uint16)) << 1 | among(jobs["outcome"], _NODE_FAULTS)[row])
    pair, failed, ends_day = key >> _DAY_BITS + 1, key & 1, np.diff(key >> 1, append=-1) != 0
    firsts = np.flatnonzero(np.diff(pair, prepend=-1))
    counted = {"jobs": np.ones_like(key), "failed": failed, "days": ends_day * 1, "bad_days": ends_day * failed}
    counts = {name: np.add.reduceat(values, firsts) for name, values in counted.items()}
    user, host = np.divmod(pair[firsts], max(hosts, 1))
    return pd.DataFrame(
        {
            "user": pd.Categorical.from_codes(user, jobs["user"].cat.categories),
            "node": pd.Categorical.from_codes(host, pd.Index(placement.hosts, dtype="str")),
            **{name: values.astype(np.min_scalar_type(values.max(initial=0))) for name, values in counts.items()},
        }
    )


def suspects_among(visits: list[pd.DataFrame]) -> pd.DataFrame:
    """The suspect nodes, worst first, from the visits of periods that have no day in common."""
    failures = [part[part["failed"] > 0] for part in visits]
    rate = (_summed(failures, "user", "bad_days") / _summed(visits, "user", "days")).fillna(0)
    rates = (floats(rate.reindex(part["user"].cat.categories))[codes_of(part["user"])] for part in visits)
    by_chance = (
        part[["node"]].assign(bad_days=part["days"] * usual) for part, usual in zip(visits, rates, strict=True)
    )
    expected, observed = _summed(by_chance, "node", "bad_days"), _summed(failures, "node", "bad_days")
    counts = {"jobs": _summed(visits, "node", "jobs"), "failed": _summed(failures, "node", "failed")}
    table = pd.DataFrame(counts).astype(int).assign(users_hit=0, times_expected=observed / expected[expected > 0])
    chance = pdtrc(np.maximum(observed - 1, 0), expected) * np.count_nonzero(table["jobs"])
    table = table[(table["times_expected"] >= _LEAST_EXCESS) & (chance < _FALSE_ALARM_CHANCE)]
    if len(table):
        hit = pd.concat(part[part["node"].isin(table.index)] for part in failures)
        table = table.assign(users_hit=hit.groupby("node")["user"].nunique())
    suspects: pd.DataFrame = table[table["users_hit"] >= _FEWEST_USERS].reset_index(names="node")
    return suspects.sort_values("times_expected", ascending=False, ignore_index=True)


def _summed(parts: Iterable[pd.DataFrame], field: str, column: str) -> pd.Series:
    """By name, since each part numbers its own users and nodes."""
    sums = (
        pd.Series(np.bincount(codes_of(part[field]), part[column], len(names)), names)
        for part in parts
        for names in [part[field].cat.categories]
    )
    return pd.Series(pd.concat(sums).groupby(level=0).sum())
