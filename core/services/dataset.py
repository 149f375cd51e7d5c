"""One version of a centre's data in memory, shared by all visitors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
        return self._rows(chosen.counted(self.jobs), columns)

    def load_present(self, chosen: JobFilter, columns: Sequence[str]) -> pd.DataFrame:
        """The attempts that were there at some time in the filter's period, for usage."""
        return self._rows(chosen.present(self.jobs), columns)

    def _rows(self, wanted: Bools, columns: Sequence[str]) -> pd.DataFrame:
        # Copying only the columns that a question needs keeps the server's memory flat.
        narrow = self.jobs[list(dict.fromkeys(columns))]
        return narrow if wanted.all() else narrow.take(np.flatnonzero(wanted))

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
