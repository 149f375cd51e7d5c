"""One version of a centre's data in memory, shared by all visitors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ..access.privacy import NAMED_FIELDS, SINGLE_JOB_FIELDS, Lens
from ..access.viewer import Viewer
from ..jobs.arrays import Bools, Ints, codes_of
from ..jobs.domains import DomainRule
from ..jobs.filters import JobFilter
from ..jobs.hostlist import natural_key
from ..jobs.machine import Machine
from ..jobs.periods import Period
from ..jobs.placement import Placement

_LEAD_IN_SHARE = 0.04
_FEW_ATTEMPTS = 200
_SELECTIONS_KEPT = 2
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


class JobTable:
    """A row for each attempt, indexed by attempt id, with real names. Nobody may change it."""

    def __init__(self, jobs: pd.DataFrame) -> None:
        self.jobs = jobs
        # A page asks many questions of the same rows, so the last few selections are kept.
        self._recent = lru_cache(_SELECTIONS_KEPT)(lambda chosen, rule: _Selection(jobs, rule(chosen, jobs)))

    def load(self, chosen: JobFilter, rule: _Rule, columns: Sequence[str]) -> pd.DataFrame:
        if set(chosen.cluster) >= set(self.jobs["cluster"].cat.categories):
            chosen = chosen.narrowed("cluster", ())
        return self._recent(chosen, rule).table(columns)

    @cached_property
    def spans(self) -> dict[str, Period]:
        by_cluster = self.jobs.groupby("cluster")
        first_ts, last_ts = by_cluster["arrived_ts"].min(), by_cluster["left_ts"].max()
        return {c: Period(first_ts[c], last_ts[c] + 1) for c in first_ts.dropna().index}

    @cached_property
    def bulk_begins_ts(self) -> pd.Series:
        """A few long jobs can begin weeks before an export does. Its bulk begins with the first end."""
        by_cluster = self.jobs.groupby("cluster")
        first_end_ts, last_ts = by_cluster["end_ts"].min(), by_cluster["left_ts"].max()
        begins_ts = first_end_ts - _LEAD_IN_SHARE * (last_ts - first_end_ts)
        return np.fmax(begins_ts.where(by_cluster.size() >= _FEW_ATTEMPTS), by_cluster["arrived_ts"].min())


@dataclass(frozen=True, eq=False)
class Dataset:
    """The data as one viewer sees it: every attempt counts, but names and ids may be hidden."""

    jobs_version: int
    _table: JobTable
    placement: Placement
    machine: Machine
    coverage: dict[str, list[Period]]
    rules: tuple[DomainRule, ...]
    _lens: Lens | None = None

    def seen_by(self, viewer: Viewer, secret: str) -> "Dataset":
        return self if viewer.sees_real_names else replace(self, _lens=Lens(viewer, self._table.jobs, secret))

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """All attempts. Where anything is hidden, ids and job names come only from `load` and `rows`."""
        jobs = self._table.jobs
        return self._shown(jobs.drop(columns=list(SINGLE_JOB_FIELDS))) if self._lens else jobs

    def load(self, chosen: JobFilter, columns: Sequence[str]) -> pd.DataFrame:
        """The attempts that count for the filter's period: see `JobFilter.counted`."""
        return self._shown(self._table.load(self.real_filter(chosen), JobFilter.counted, columns))

    def load_present(self, chosen: JobFilter, columns: Sequence[str]) -> pd.DataFrame:
        """The attempts that were there at some time in the filter's period, for usage."""
        return self._shown(self._table.load(self.real_filter(chosen), JobFilter.present, columns))

    def rows(self, ids: Ints, columns: Sequence[str] | None = None) -> pd.DataFrame:
        jobs = self._table.jobs
        return self._shown((jobs[list(columns)] if columns else jobs).take(ids))

    def visible(self) -> Bools:
        """Which attempts may be seen one by one."""
        return self._lens.visible() if self._lens else np.ones(len(self.jobs), bool)

    def values(self, field: str) -> list[str]:
        """What a filter can offer: names only from the jobs that may be seen."""
        if self._lens and field in NAMED_FIELDS:
            return sorted(self._lens.known[field], key=natural_key)
        return list(self.jobs[field].cat.categories)

    def real_filter(self, chosen: JobFilter) -> JobFilter:
        return self._lens.real_filter(chosen) if self._lens else chosen

    def _shown(self, jobs: pd.DataFrame) -> pd.DataFrame:
        return self._lens.table(jobs) if self._lens else jobs

    def clusters(self, chosen: JobFilter) -> list[str]:
        """The clusters that the filter allows."""
        return [c for c in self.jobs["cluster"].cat.categories if c in (chosen.cluster or (c,))]

    @property
    def spans(self) -> dict[str, Period]:
        """For each cluster with times, from its first submission to just past its last record."""
        return self._table.spans

    def window(self, chosen: JobFilter) -> Period | None:
        """The period to draw: the filter's, cut to where the data is. None if nothing is left."""
        clusters = [cluster for cluster in self.clusters(chosen) if cluster in self.spans]
        if not clusters:
            return None
        start_ts = max(chosen.since_ts, min(self.spans[c].start_ts for c in clusters))
        end_ts = min(chosen.until_ts, max(self.spans[c].end_ts for c in clusters))
        if np.isinf(chosen.since_ts) and (bulk_ts := float(self._table.bulk_begins_ts[clusters].min())) < end_ts:
            start_ts = bulk_ts // 1
        return Period(start_ts, end_ts) if start_ts < end_ts else None

    def informative_class(self, cluster: tuple[str, ...] = ()) -> str:
        """Account, or where the data has none, the first field that does tell jobs apart."""
        fields = ("account", "group", "user", "partition")
        jobs = self.load_present(JobFilter(cluster), fields)
        return next((f for f in fields if len(jobs) and np.ptp(codes_of(jobs[f]))), "account")
