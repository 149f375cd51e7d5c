"""Use of single nodes: how many were busy, how large they are, and where jobs fail."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from ...jobs.arrays import Bools, Floats, Ints, codes_of, compiled, floats
from ...jobs.clock import DAY_S
from ...jobs.hostlist import span_of
from ...jobs.outcomes import ENDED, among
from ...jobs.placement import Placement
from ..usage.intervals import Intervals

FAILURE_COLUMNS = ("user", "outcome", "started", "nodes", "end_ts")
WIDEST_TELLING_JOB_NODES = 8

_NODE_FAULTS = ["failed", "node_failure"]
_FEWEST_USERS = 3
_LEAST_EXCESS = 2
_FALSE_ALARM_CHANCE = 0.01
_SIZE_SAMPLES = 400


def busy_nodes(jobs: pd.DataFrame, placement: Placement) -> Intervals:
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
    stays = Intervals.of(from_ts, end_ts[row], nodes)
    return Intervals(row[stays.row], stays.start_ts, stays.end_ts, stays.amount)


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
    rows = np.flatnonzero(telling & (jobs["nodes"] <= WIDEST_TELLING_JOB_NODES))
    user, day = codes_of(jobs["user"])[rows], (floats(jobs["end_ts"])[rows] / DAY_S).astype(np.uint16)
    order = np.lexsort((day, user))
    failed = among(jobs["outcome"], _NODE_FAULTS)[rows][order]
    visits = jobs.index.to_numpy()[rows][order], user[order].astype(np.int32), day[order], failed
    ran, failures, observed, users_hit, expected = _tally_by_host(
        *visits, placement.offsets, placement.first, placement.last, len(placement.hosts)
    )
    counts = {"jobs": ran.astype(int), "failed": failures.astype(int), "users_hit": users_hit.astype(int)}
    table = pd.DataFrame(
        {"node": placement.hosts, **counts, "times_expected": observed / np.where(expected > 0, expected, np.nan)}
    )
    chance = pdtrc(np.maximum(observed - 1, 0), expected) * np.count_nonzero(table["jobs"])
    suspect = (table["users_hit"] >= _FEWEST_USERS) & (table["times_expected"] >= _LEAST_EXCESS)
    found = table[suspect & (chance < _FALSE_ALARM_CHANCE)]
    return found.sort_values("times_expected", ascending=False, ignore_index=True)


@compiled
def _tally_by_host(
    ids: Ints, user: Ints, day: Ints, failed: Bools, offsets: Ints, first: Ints, last: Ints, hosts: int
) -> Floats:
    """Rows of jobs, failures, bad days, users hit and expected bad days, from jobs in order of user and day."""
    tally, own_days = np.zeros((5, hosts)), np.zeros(hosts)
    # For each host, the last user's day that was there, and that was bad; and the last user who was hit.
    seen, seen_bad, hit = np.full(hosts, -1), np.full(hosts, -1), np.full(hosts, -1)
    days = bad_days = 0
    for i in range(len(ids)):
        visit = (np.int64(user[i]) << 16) + day[i]
        for span in range(offsets[ids[i]], offsets[ids[i] + 1]):
            for host in range(first[span], last[span] + 1):
                tally[0, host] += 1
                if seen[host] != visit:
                    seen[host], own_days[host], days = visit, own_days[host] + 1, days + 1
                if failed[i]:
                    tally[1, host] += 1
                    tally[2, host] += seen_bad[host] != visit
                    tally[3, host] += hit[host] != user[i]
                    bad_days += seen_bad[host] != visit
                    seen_bad[host], hit[host] = visit, user[i]
        if i + 1 == len(ids) or user[i + 1] != user[i]:
            for host in range(hosts):
                tally[4, host] += own_days[host] * bad_days / max(days, 1)
                own_days[host] = 0
            days = bad_days = 0
    return tally
