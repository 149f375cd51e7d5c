"""One version of a centre's data in memory, shared by all visitors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ..jobs.arrays import Bools, codes_of
from ..jobs.domains import DomainRule
from ..jobs.filters import JobFilter
from ..jobs.machine import Machine
from ..jobs.periods import Period
from ..jobs.placement import Placement
from .viewer import Viewer

_LEAD_IN_SHARE = 0.04
_FEW_ATTEMPTS = 200
_SELECTIONS_KEPT = 4
_Rule = Callable[[JobFilter, pd.DataFrame], Bools]


class _Selection:
    """Some rows of the job table. Copying only the columns that are asked for keeps memory flat."""

    def __init__(self, jobs: pd.DataFrame, wanted: Bools) -> None:
        self._jobs, self._wanted = jobs, None if wanted.all() else wanted
        self._ids = jobs.index if self._wanted is None else pd.Index(np.flatnonzero(wanted))
        self._columns: dict[str, pd.Series] = {}

    def table(self, columns: Sequence[str]) -> pd.DataFrame:
        if self._wanted is None:
            return self._jobs[list(dict.fromkeys(columns))]
        for name in set(columns) - set(self._columns):
            self._columns[name] = pd.Series(self._jobs[name].array[self._wanted], self._ids, copy=False)
        return pd.DataFrame({name: self._columns[name] for name in columns}, self._ids, copy=False)


@dataclass(frozen=True)
class Dataset:
    """`jobs` has a row for each attempt, indexed by attempt id. Nobody may change it."""

    jobs_version: int
    jobs: pd.DataFrame
    placement: Placement
    machine: Machine
    coverage: dict[str, list[Period]]
    rules: tuple[DomainRule, ...]

    def seen_by(self, viewer: Viewer) -> "Dataset":
        return self if viewer.scope is None else replace(self, jobs=viewer.conceal(self.jobs))

    def load(self, chosen: JobFilter, columns: Sequence[str]) -> pd.DataFrame:
        """The attempts that count for the filter's period: see `JobFilter.counted`."""
        return self._selection(chosen, JobFilter.counted).table(columns)

    def load_present(self, chosen: JobFilter, columns: Sequence[str]) -> pd.DataFrame:
        """The attempts that were there at some time in the filter's period, for usage."""
        return self._selection(chosen, JobFilter.present).table(columns)

    def _selection(self, chosen: JobFilter, rule: _Rule) -> _Selection:
        if set(chosen.cluster) >= set(self.jobs["cluster"].cat.categories):
            chosen = chosen.narrowed("cluster", ())
        return self._recent_selection(chosen, rule)

    @cached_property
    def _recent_selection(self) -> Callable[[JobFilter, _Rule], _Selection]:
        """A page asks many questions of the same rows, so the last few selections are kept."""
        jobs = self.jobs
        return lru_cache(_SELECTIONS_KEPT)(lambda chosen, rule: _Selection(jobs, rule(chosen, jobs)))

    def clusters(self, chosen: JobFilter) -> list[str]:
        """The clusters that the filter allows."""
        return [c for c in self.jobs["cluster"].cat.categories if c in (chosen.cluster or (c,))]

    @cached_property
    def spans(self) -> dict[str, Period]:
        """For each cluster with times, from its first submission to just past its last record."""
        by_cluster = self.jobs.groupby("cluster")
        first_ts, last_ts = by_cluster["arrived_ts"].min(), by_cluster["left_ts"].max()
        return {c: Period(first_ts[c], last_ts[c] + 1) for c in first_ts.dropna().index}

    @cached_property
    def _bulk_begins_ts(self) -> pd.Series:
        """A few long jobs can begin weeks before an export does. Its bulk begins with the first end."""
        by_cluster = self.jobs.groupby("cluster")
        first_end_ts, last_ts = by_cluster["end_ts"].min(), by_cluster["left_ts"].max()
        begins_ts = first_end_ts - _LEAD_IN_SHARE * (last_ts - first_end_ts)
        return np.fmax(begins_ts.where(by_cluster.size() >= _FEW_ATTEMPTS), by_cluster["arrived_ts"].min())

    def window(self, chosen: JobFilter) -> Period | None:
        """The period to draw: the filter's, cut to where the data is. None if nothing is left."""
        clusters = [cluster for cluster in self.clusters(chosen) if cluster in self.spans]
        if not clusters:
            return None
        start_ts = max(chosen.since_ts, min(self.spans[c].start_ts for c in clusters))
        end_ts = min(chosen.until_ts, max(self.spans[c].end_ts for c in clusters))
        if np.isinf(chosen.since_ts) and (bulk_ts := float(self._bulk_begins_ts[clusters].min())) < end_ts:
            start_ts = bulk_ts // 1
        return Period(start_ts, end_ts) if start_ts < end_ts else None

    def informative_class(self, cluster: tuple[str, ...] = ()) -> str:
        """Account, or where the data has none, the first field that does tell jobs apart."""
        fields = ("account", "group", "user", "partition")
        jobs = self.load_present(JobFilter(cluster), fields)
        return next((f for f in fields if len(jobs) and np.ptp(codes_of(jobs[f]))), "account")
