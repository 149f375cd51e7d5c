"""Use of single nodes: how many were busy, how large they are, and where jobs fail."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from ..jobs.arrays import Floats, Ints, codes_of, compiled, floats
from ..jobs.clock import DAY_S
from ..jobs.hostlist import span_of
from ..jobs.outcomes import ENDED, among
from ..jobs.placement import Placement
from .timeline import Stays

FAILURE_COLUMNS = ("user", "outcome", "started", "nodes", "end_ts")
WIDEST_TELLING_JOB_NODES = 8

_NODE_FAULTS = ["failed", "node_failure"]
_FEWEST_USERS = 3
_LEAST_EXCESS = 2
_FALSE_ALARM_CHANCE = 0.01
_SIZE_SAMPLES = 400


def busy_nodes(jobs: pd.DataFrame, placement: Placement) -> Stays:
    """Nodes in use, each counted once however many jobs share it, for the job that came first."""
    start_ts, end_ts = floats(jobs["start_ts"]), floats(jobs["released_ts"])
    row = np.flatnonzero(end_ts > start_ts)
    row = row[np.argsort(start_ts[row], kind="stable")]
    ids = jobs.index.to_numpy()[row]
    nodes, from_ts = _nodes_kept_busy(
        ids, start_ts[row], end_ts[row], placement.offsets, placement.first, placement.last
    )
    unplaced = placement.offsets[ids] == placement.offsets[ids + 1]
    nodes[unplaced] = np.nan_to_num(floats(jobs["nodes"])[row][unplaced])
    stays = Stays.of(from_ts, end_ts[row], nodes)
    return Stays(row[stays.row], stays.start_ts, stays.end_ts, stays.amount)


@compiled
def _nodes_kept_busy(
    ids: Ints, start_ts: Floats, end_ts: Floats, offsets: Ints, first: Ints, last: Ints
) -> tuple[Floats, Floats]:
    """For jobs in order of start: how many nodes each keeps busy for longer, and from when."""
    busy_until_ts = np.zeros(last.max() + 1 if len(last) else 0)
    nodes, from_ts = np.zeros(len(ids)), start_ts.copy()
    for i in range(len(ids)):
        added_s = 0.0
        for span in range(offsets[ids[i]], offsets[ids[i] + 1]):
            for host in range(first[span], last[span] + 1):
                if end_ts[i] > busy_until_ts[host]:
                    added_s += end_ts[i] - max(start_ts[i], busy_until_ts[host])
                    nodes[i] += 1
                    busy_until_ts[host] = end_ts[i]
        if nodes[i]:
            from_ts[i] = end_ts[i] - added_s / nodes[i]
    return nodes, from_ts


def cpus_a_node(jobs: pd.DataFrame) -> Floats:
    """Accounting has only a job's total, so its CPUs are taken to be spread evenly."""
    return np.nan_to_num(floats(jobs["cpus"]) / np.fmax(floats(jobs["nodes"]), 1), nan=1)


def inferred_node_cpus(jobs: pd.DataFrame, placement: Placement) -> Floats:
    """For each host, the most CPUs seen in use on it, or its family's usual size if that is more."""
    start_ts, end_ts = floats(jobs["start_ts"]), floats(jobs["released_ts"])
    ran = np.flatnonzero(end_ts >= start_ts)
    if not len(ran):
        return np.zeros(len(placement.hosts))
    moments_ts = np.sort(start_ts[ran[:: len(ran) // _SIZE_SAMPLES + 1]])
    owner, first, last = placement.spans_of(jobs.index.to_numpy()[ran])
    columns = [np.searchsorted(moments_ts, ts[ran])[owner] for ts in (start_ts, end_ts)]
    cpus = cpus_a_node(jobs)[ran][owner]
    peak = _peak_by_host(first, last, columns[0], columns[1], cpus, len(placement.hosts))
    seen = pd.Series(np.where(peak > 0, peak, np.nan))
    usual = seen.groupby([span_of(host).family for host in placement.hosts]).transform("median")
    return np.where(peak > 0, np.fmax(peak, floats(usual)), 0)


@compiled
def _peak_by_host(first: Ints, last: Ints, from_column: Ints, to_column: Ints, cpus: Floats, hosts: int) -> Floats:
    in_use = np.zeros((hosts, _SIZE_SAMPLES + 1))
    peak = np.zeros(hosts)
    for span in range(len(first)):
        for host in range(first[span], last[span] + 1):
            peak[host] = max(peak[host], cpus[span])
            for column in range(from_column[span], to_column[span]):
                in_use[host, column] += cpus[span]
                peak[host] = max(peak[host], in_use[host, column])
    return peak


def suspect_nodes(jobs: pd.DataFrame, placement: Placement) -> pd.DataFrame:
    """Nodes on which the jobs of several users fail far more often than theirs do elsewhere.

    A user's day on a node counts once, so that one burst cannot accuse it. The expected number of
    bad days follows from each user's own rate; the excess is tested as a Poisson count, with
    Bonferroni's correction for the number of nodes.
    """
    telling = jobs["started"] & among(jobs["outcome"], ENDED) & jobs["end_ts"].notna()
    jobs = jobs[telling & (jobs["nodes"] <= WIDEST_TELLING_JOB_NODES)]
    row, host = placement.hosts_of(jobs.index.to_numpy())
    hosts, users = len(placement.hosts), len(jobs["user"].cat.categories)
    failed = among(jobs["outcome"], _NODE_FAULTS)[row]
    day = (floats(jobs["end_ts"]) // DAY_S).astype(np.int64)[row]
    visit, visits = pd.factorize((day * users + codes_of(jobs["user"])[row]) * hosts + host)
    visit_host, visit_user = visits % max(hosts, 1), visits // max(hosts, 1) % max(users, 1)
    bad = np.bincount(visit, failed, len(visits)) > 0
    usual_rate = np.bincount(visit_user, bad) / np.maximum(np.bincount(visit_user), 1)
    observed = np.bincount(visit_host, bad, hosts)
    expected = np.bincount(visit_host, usual_rate[visit_user], hosts)
    hit = pd.unique(visit_user[bad] * hosts + visit_host[bad]) % max(hosts, 1)
    table = pd.DataFrame(
        {
            "node": placement.hosts,
            "jobs": np.bincount(host, minlength=hosts),
            "failed": np.bincount(host, failed, hosts).astype(int),
            "users_hit": np.bincount(hit, minlength=hosts),
            "times_expected": observed / np.where(expected > 0, expected, np.nan),
        }
    )
    chance = pdtrc(np.maximum(observed - 1, 0), expected) * np.count_nonzero(table["jobs"])
    suspect = (table["users_hit"] >= _FEWEST_USERS) & (table["times_expected"] >= _LEAST_EXCESS)
    found = table[suspect & (chance < _FALSE_ALARM_CHANCE)]
    return found.sort_values("times_expected", ascending=False, ignore_index=True)
