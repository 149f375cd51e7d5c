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
    failures = [part.take(np.flatnonzero(part["failed"])) for part in visits]
    rate = (_summed(failures, "user", "bad_days") / _summed(visits, "user", "days")).fillna(0)

    def by_chance(part: pd.DataFrame) -> pd.DataFrame:
        rates = floats(rate.reindex(part["user"].cat.categories))
        return part.assign(bad_days=rates.take(codes_of(part["user"])) * part["days"].to_numpy())

    expected, observed = _summed(map(by_chance, visits), "node", "bad_days"), _summed(failures, "node", "bad_days")
    counts = {"jobs": _summed(visits, "node", "jobs"), "failed": _summed(failures, "node", "failed")}
    table = pd.DataFrame(counts).astype(int).assign(users_hit=0, times_expected=observed / expected.where(expected > 0))
    chance = pdtrc(np.maximum(observed - 1, 0), expected) * np.count_nonzero(table["jobs"])
    table = table.take(np.flatnonzero((table["times_expected"] >= _LEAST_EXCESS) & (chance < _FALSE_ALARM_CHANCE)))
    if len(table):
        hit = pd.concat(part[part["node"].isin(table.index)] for part in failures)
        table = table.assign(users_hit=hit.groupby("node")["user"].nunique())
    table = table[table["users_hit"] >= _FEWEST_USERS].reset_index(names="node")
    return table.sort_values("times_expected", ascending=False, ignore_index=True)


def _summed(parts: Iterable[pd.DataFrame], field: str, column: str) -> pd.Series:
    """A column's sum for each user or node. Each part numbers those in its own way, so they are joined by name."""
    sums, names = [], []
    for part in parts:
        names.append(part[field].cat.categories)
        sums.append(np.bincount(codes_of(part[field]), part[column].to_numpy(), len(names[-1])))
    codes, distinct = pd.factorize(names[0].append(names[1:]))
    return pd.Series(np.bincount(codes, np.concatenate(sums), len(distinct)), distinct, float)
