"""One version of a centre's data, as one viewer may see it. It holds no jobs: each method asks the store."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..access.privacy import NAMED_FIELDS, PRIVATE_FIELDS, SINGLE_JOB_FIELDS, Privacy, visible_sql
from ..access.viewer import OPERATOR, Viewer
from ..analysis.usage.coverage import coverage_from
from ..jobs.arrays import Bools, Ints, floats, quantiles, weighted_median
from ..jobs.classes import Classes, largest_classes
from ..jobs.columns import ARMS, JOB, NEITHER, STORED, TABLE_COLUMNS, TEXT_KINDS, Kind
from ..jobs.domains import DomainRule, domain_names
from ..jobs.filters import CLASS_FIELDS, JobFilter
from ..jobs.hostlist import natural_key
from ..jobs.machine import Machine
from ..jobs.outcomes import OUTCOMES
from ..jobs.periods import Period
from ..jobs.placement import Placement
from ..jobs.schema import UNASSIGNED
from ..store import catalog, schema
from ..store.attempts import attempts_with_ids, ids_numbered, killed_steps, steps_of, with_odd_steps
from ..store.database import Database
from ..store.engine import run
from ..store.gpus import in_whole_gpus
from ..store.machine import load_machine
from ..store.parts import placement_of
from ..store.query import JobQueries, Scope, Selection
from ..store.sql import all_of, code_of, literal, one_of

EVERY_JOB = JobFilter()

_LEAD_IN_SHARE = 0.04
_FEW_ATTEMPTS = 200
_MOST_LOOKED_UP = 200
_IDS_A_BLOCK = 10_000


class SharedFacts:
    """What is known about one version of the data apart from its jobs, with real names. Each is read once."""

    def __init__(self, queries: JobQueries, database: Database) -> None:
        self.queries, self.database = queries, database
        self.names_where, self.machine_of = cache(self._names_where), cache(self._machine_of)
        self.dtype_of = cache(lambda field: pd.CategoricalDtype(self.names_where(field, "true")))

    def _names_where(self, field: str, where: str) -> pd.Index:
        """The values of one of CLASS_FIELDS, in the order in which they are listed."""
        match field:
            case "cluster":
                names = list(dict.fromkeys(part.cluster for part in self.queries.parts))
            case "outcome":
                names = OUTCOMES
            case "domain":
                names = domain_names(self.queries.rules())
            case "arm":
                names = list(ARMS) if len(self.queries.arms()) else [NEITHER]
            case _:
                is_named = field in NAMED_FIELDS  # all viewers share one rollup of those
                cells = self._people if is_named else self.queries.rollup(Selection(EVERY_JOB), [field], [])
                seen = run(f'SELECT DISTINCT "{field}" FROM cells WHERE {where}', cells=cells)[field]
                names = sorted(seen.to_pylist(), key=lambda name: (natural_key(name), name))
        return pd.Index(names, dtype="str")

    @cached_property
    def _people(self) -> pa.Table:
        return self.queries.rollup(Selection(EVERY_JOB), NAMED_FIELDS, [])

    @cached_property
    def machine(self) -> Machine:
        with self.database.connect() as connection:
            return in_whole_gpus(load_machine(connection), self.queries.divided_nodes())

    def _machine_of(self, cluster: str) -> Machine:
        return self.machine if self.machine.empty else self.machine.of_cluster(cluster)

    @cached_property
    def coverage(self) -> dict[str, list[Period]]:
        with self.database.connect() as connection:
            recorded = catalog.load_coverage(connection)
        return {
            cluster: coverage_from(
                recorded[recorded["cluster"] == cluster],
                self.queries.extent(cluster, "arrived_ts").start_ts,
                lambda name=cluster: self._typical_runtimes_s[name],  # type: ignore[misc]
            )
            for cluster in self.names_where("cluster", "true")
        }

    @cached_property
    def _typical_runtimes_s(self) -> dict[str, float]:
        defining = {"runtime_s": "coalesce(used_s, 0)", "work_s": "runtime_s::DOUBLE * coalesce(cpus, 1)"}
        selection = Selection(EVERY_JOB, defining=defining)
        cells = self.queries.distribution(selection, "runtime_s", [0.5], ["cluster"], "work_s").to_pandas()
        return {
            str(cluster): weighted_median(floats(own["runtime_s"]), floats(own["work_s"]))
            for cluster, own in cells.groupby("cluster")
        }


class Dataset:
    """Every attempt counts, but names and ids may be hidden.

    A column is one of the job table's (jobs.columns.JOB) or a measure (store.measures.MEASURES), and `where`
    and `order` are SQL on those. Tables of attempts are indexed by attempt id, and in that order by default.
    """

    jobs_version: int  # the last import that changed a job

    def __init__(self, jobs_version: int, facts: SharedFacts, viewer: Viewer = OPERATOR, secret: str = "") -> None:
        self.jobs_version, self._facts, self._queries = jobs_version, facts, facts.queries
        self._viewer, self.visible_sql = viewer, visible_sql(viewer)
        self._privacy = None if viewer.sees_real_names else Privacy(viewer, secret, facts.names_where)

    def seen_by(self, viewer: Viewer, secret: str) -> "Dataset":
        return Dataset(self.jobs_version, self._facts, viewer, secret)

    def load(
        self,
        chosen: JobFilter,
        columns: Sequence[str],
        where: str = "",
        order: str = "attempt_id",
        most: int | None = None,
        scope: Scope = Scope.COUNTED,
    ) -> pd.DataFrame:
        """The attempts that count for the filter's period: see `JobFilter.counted`."""
        selection = self._selection(chosen, scope, where)
        if order == "attempt_id" and most is None:  # sorting is cheaper once names have become codes
            return self._shown(self._queries.select(selection, self._needed(columns))).sort_index(kind="stable")
        return self._shown(self._queries.select(selection, self._needed(columns), order, most))

    def load_present(
        self,
        chosen: JobFilter,
        columns: Sequence[str],
        where: str = "",
        order: str = "attempt_id",
        most: int | None = None,
    ) -> pd.DataFrame:
        """The attempts that were there at some time in the filter's period, for usage."""
        return self.load(chosen, columns, where, order, most, Scope.PRESENT)

    def load_last(
        self, chosen: JobFilter, columns: Sequence[str], most: int, where: str = "", scope: Scope = Scope.PRESENT
    ) -> pd.DataFrame:
        """So many attempts that were stored last. With an order and a limit, DuckDB would take gigabytes for that."""
        block = {"block": f"attempt_id // {_IDS_A_BLOCK}"}
        blocks = self.rollup(chosen, ["block"], where=where, scope=scope, defining=block).sort_values("block")
        later = blocks["attempts"].sum() - blocks["attempts"].cumsum()
        first_id = min(blocks["block"][later < most], default=0) * _IDS_A_BLOCK
        return self.load(chosen, columns, all_of(where, f"attempt_id >= {first_id}"), scope=scope).tail(most)

    def load_placed(
        self,
        chosen: JobFilter,
        columns: Sequence[str],
        where: str = "",
        scope: Scope = Scope.PRESENT,
        order: str = "attempt_id",
    ) -> tuple[pd.DataFrame, Placement]:
        """Attempts with the nodes that they held. Both count rows from 0, and `attempt_id` is a column."""
        selection = self._selection(chosen, scope, where)
        table = self._queries.select(selection, self._needed(["attempt_id", *columns, "spans"]), order)
        return self._shown(table.drop_columns("spans")).reset_index(drop=True), placement_of(table["spans"])

    def rows(self, ids: Ints, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The attempts with these ids, in the same order."""
        table = self._queries.rows(ids, self._needed(columns or TABLE_COLUMNS), {"is_visible": self.visible_sql})
        return self._shown(table).loc[np.asarray(ids, np.int64)]

    def stored_rows(self, ids: Ints) -> pd.DataFrame:
        """Likewise with every stored column. For a few scattered attempts, the database's index beats a scan."""
        if len(ids) > _MOST_LOOKED_UP:
            return self.rows(ids, list(STORED))
        with self._facts.database.connect() as connection:
            attempts = attempts_with_ids(connection, ids).set_index("attempt_id", drop=False).rename_axis(None).loc[ids]
        attempts = attempts.fillna(dict.fromkeys(NAMED_FIELDS, UNASSIGNED))
        return self._masked(attempts.assign(is_visible=self._viewer.may_see(attempts)))

    def records(
        self,
        chosen: JobFilter,
        where: str,
        order: str = "attempt_id",
        most: int | None = None,
        columns: Sequence[str] = (),
        ids: range | None = None,
    ) -> pd.DataFrame:
        """The attempts that the viewer may see, as the database has them: numbers are doubles, and text is `str`."""
        names = list(columns or schema.attempts.c.keys())
        selection = replace(self._selection(chosen, Scope.COUNTED, all_of(where, self.visible_sql)), ids=ids)
        table = self._queries.select(selection, [f"recorded_{name}" for name in names], order, most)
        types = {name: pa.string() if JOB[name].kind in TEXT_KINDS else pa.float64() for name in names}
        types |= {name: pa.int64() for name in names if JOB[name].kind == Kind.ID or name == "is_last"}
        typed = table.rename_columns(names).cast(pa.schema(types), safe=False)
        return self._masked(typed.to_pandas(use_threads=False).assign(is_visible=True))

    def numbered(self, chosen: JobFilter, number: int) -> pd.DataFrame:
        """The records with this job number or raw id. The database's index says where they are."""
        with self._facts.database.connect() as connection:
            ids = ids_numbered(connection, number)
        return self.records(chosen, one_of("attempt_id", ids), ids=range(min(ids, default=0), max(ids, default=0) + 1))

    def steps(self, records: pd.DataFrame) -> pd.DataFrame:
        """The steps of attempts that `records` gave."""
        with self._facts.database.connect() as connection:
            return self._masked(steps_of(connection, records["attempt_id"].to_numpy()).assign(is_visible=True))

    def with_odd_steps(self, ids: Ints) -> Ints:
        """Those of these attempts whose steps may tell of a failure."""
        with self._facts.database.connect() as connection:
            return with_odd_steps(connection, ids)

    def killed_steps(self, ids: Ints) -> pd.DataFrame:
        """The steps of those of these attempts in which one was killed."""
        with self._facts.database.connect() as connection:
            return self._masked(killed_steps(connection, ids).assign(is_visible=True))

    def rollup(
        self,
        chosen: JobFilter,
        by: Sequence[str],
        sums: Sequence[str] = (),
        where: str = "",
        scope: Scope = Scope.COUNTED,
        defining: Mapping[str, str] | None = None,
        coarser: Mapping[str, str] | None = None,
    ) -> pd.DataFrame:
        """Cells: a row for each combination of `by`, with its `attempts` and its totals (see `totals.totals_sql`)."""
        return self._shown(self._queries.rollup(self._selection(chosen, scope, where, defining), by, sums, coarser))

    def distribution(
        self, chosen: JobFilter, column: str, shares: Sequence[float], by: Sequence[str] = (), where: str = ""
    ) -> pd.DataFrame:
        """Cells that give a column's exact quantiles at these shares, for each combination of `by`."""
        return self._shown(self._queries.distribution(self._selection(chosen, where=where), column, shares, by))

    def count(self, chosen: JobFilter, where: str = "", scope: Scope = Scope.COUNTED) -> int:
        """How many attempts there are."""
        return sum(self._queries.rollup(self._selection(chosen, scope, where), [], [])["attempts"].to_pylist())

    def classes(self, chosen: JobFilter, field: str, where: str = "") -> Classes:
        """The classes with the most attempts. They have no `codes`: `class_sql` gives those to a query."""
        return replace(largest_classes(self.rollup(chosen, [field], where=where), field), codes=np.empty(0, int))

    def quantile(self, chosen: JobFilter, column: str, share: float, where: str = "") -> float:
        """NaN if the column is known for no attempt."""
        return quantiles(self.distribution(chosen, column, [share], where=where), column, [share])[0]

    def median(self, chosen: JobFilter, column: str, where: str = "") -> float:
        return self.quantile(chosen, column, 0.5, where)

    def attempts_at_most(self, chosen: JobFilter) -> int:
        """A bound on the attempts that a question must look at, which is known without a query."""
        return sum(part.rows for part in self._queries.parts_of(Selection(chosen, Scope.PRESENT)))

    def is_small(self, cluster: str) -> bool:
        """Whether loading its attempts is quicker than a query that no other cluster shares."""
        return self._queries.is_small(cluster)

    def stored(self, chosen: JobFilter, question: object, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
        """A result that depends only on `question` and the chosen attempts. It is stored, and never masked."""
        selection = self._selection(chosen, Scope.PRESENT)
        filtered = [field for field in (*CLASS_FIELDS, "node") if getattr(chosen, field)]
        table = self._queries.stored(
            self._queries.parts_of(selection),
            repr((question, filtered, [getattr(selection.chosen, field) for field in filtered], chosen.window)),
            lambda: pa.Table.from_pandas(compute(), preserve_index=False).replace_schema_metadata(),
        )
        return pd.DataFrame(table.to_pandas(use_threads=False))

    def class_sql(self, classes: Classes) -> str:
        """An attempt's class, as a code."""
        members = [
            getattr(self.real_filter(EVERY_JOB.narrowed(classes.field, m)), classes.field) for m in classes.members[:-1]
        ]
        return code_of(classes.field, members)

    def ready_sql(self, chosen: JobFilter) -> str:
        """The condition that an attempt was not held. Only clusters that record eligible times can tell."""
        return "was_ready" if self.count(JobFilter(chosen.cluster), "eligible_ts IS NOT NULL") else ""

    def name_sql(self, text: str) -> str:
        """The condition that a job's name, as the viewer sees it, contains this text in any case."""
        if not (self._privacy and self._privacy.hides_job_names):
            return f"contains(lower(name), lower({literal(text)}))"
        return self.named_sql(EVERY_JOB, lambda names: names.str.contains(text, case=False, regex=False))

    def named_sql(self, chosen: JobFilter, matches: Callable[[pd.Series], pd.Series]) -> str:
        """The condition that a chosen job's name, as the viewer sees it, is one of those that `matches` picks."""
        named = self._selection(chosen, Scope.PRESENT, "name IS NOT NULL")
        names = self._queries.rollup(named, ["name"], [])["name"].to_pandas()
        shown = self._privacy.job_names(names) if self._privacy and self._privacy.hides_job_names else names
        return one_of("name", names[matches(shown)])

    def _selection(
        self,
        chosen: JobFilter,
        scope: Scope = Scope.COUNTED,
        where: str = "",
        defining: Mapping[str, str] | None = None,
    ) -> Selection:
        return Selection(self.real_filter(chosen), scope, where, {"is_visible": self.visible_sql, **(defining or {})})

    def _needed(self, columns: Sequence[str]) -> list[str]:
        is_private = self._privacy and set(columns) & set(PRIVATE_FIELDS)
        return ["row_index", *columns, *(["is_visible"] if is_private else [])]

    def _shown(self, table: pa.Table) -> pd.DataFrame:
        columns = {name: self._column(name, table[name]) for name in table.column_names}
        index = pd.Index(columns.pop("row_index")) if "row_index" in columns else pd.RangeIndex(len(table))
        return self._masked(pd.DataFrame(columns, index, copy=False))

    def _column(self, name: str, cells: pa.ChunkedArray) -> Any:
        if name in CLASS_FIELDS:
            dtype = self._facts.dtype_of(name)
            codes = pc.index_in(cells, pa.array(dtype.categories.array, pa.string())).fill_null(-1)
            return pd.Categorical.from_codes(codes.to_numpy(), dtype=dtype, validate=False)
        if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
            return cells.to_numpy()
        if pa.types.is_boolean(cells.type):
            return cells.fill_null(False).to_numpy()
        is_category = name in JOB and JOB[name].kind == Kind.CATEGORY
        return (cells.dictionary_encode() if is_category else cells).to_pandas().values

    def _masked(self, table: pd.DataFrame) -> pd.DataFrame:
        shown = self._privacy.mask(table) if self._privacy else table
        return shown.drop(columns="is_visible") if "is_visible" in shown else shown

    def real_filter(self, chosen: JobFilter) -> JobFilter:
        """With real names for the pseudonyms in it."""
        return self._privacy.real_filter(chosen) if self._privacy else chosen

    def categories(self, field: str) -> list[str]:
        """Every value of one of CLASS_FIELDS, with pseudonyms for the names that the viewer may not see."""
        is_masked = self._privacy and field in NAMED_FIELDS
        return list(
            self._privacy.shown_names(field) if self._privacy and is_masked else self._facts.names_where(field, "true")
        )

    def values(self, field: str) -> list[str]:
        """What a filter can offer: names only from the jobs that may be seen."""
        if self._privacy and field in NAMED_FIELDS:
            visible = self._facts.names_where(field, self.visible_sql)
            return sorted(self._privacy.shown_names(field)[visible], key=natural_key)
        return self.categories(field)

    def clusters(self, chosen: JobFilter) -> list[str]:
        """The clusters that the filter allows."""
        return [name for name in self.categories("cluster") if name in (chosen.cluster or (name,))]

    @property
    def attempts(self) -> int:
        return self.attempts_at_most(EVERY_JOB)

    @property
    def machine(self) -> Machine:
        return self._facts.machine

    def machine_of(self, cluster: str) -> Machine:
        return self._facts.machine_of(cluster)

    @property
    def coverage(self) -> dict[str, list[Period]]:
        return self._facts.coverage

    @property
    def rules(self) -> tuple[DomainRule, ...]:
        return self._queries.rules()

    @cached_property
    def spans(self) -> dict[str, Period]:
        """For each cluster with times, from its first submission to just past its last record."""
        spans = {
            name: Period(self._queries.extent(name, "arrived_ts").start_ts, self._queries.latest_ts[name] + 1)
            for name in self.categories("cluster")
        }
        return {name: span for name, span in spans.items() if math.isfinite(span.start_ts)}

    @property
    def whole_span(self) -> Period:
        """Of all clusters together."""
        spans = self.spans.values() or [Period(0, 0)]
        return Period(min(spans).start_ts, max(span.end_ts for span in spans))

    def counted_period(self, chosen: JobFilter) -> Period | None:
        """The period that totals are of: the filter's, cut to where the data is. None if nothing is left."""
        spans = [self.spans[cluster] for cluster in self.clusters(chosen) if cluster in self.spans]
        if not spans:
            return None
        start_ts = max(chosen.since_ts, min(span.start_ts for span in spans))
        end_ts = min(chosen.until_ts, max(span.end_ts for span in spans))
        return Period(start_ts, end_ts) if start_ts < end_ts else None

    def window(self, chosen: JobFilter) -> Period | None:
        """The period to draw. Without a chosen start, it leaves out the days in which only a few long jobs ran."""
        period = self.counted_period(chosen)
        if not period or math.isfinite(chosen.since_ts):
            return period
        bulk_ts = min(self._bulk_begins_ts(cluster) for cluster in self.clusters(chosen) if cluster in self.spans)
        return Period(bulk_ts // 1, period.end_ts) if bulk_ts < period.end_ts else period

    def _bulk_begins_ts(self, cluster: str) -> float:
        """A few long jobs can begin weeks before an export does. Its bulk begins with the first end."""
        span, first_end_ts = self.spans[cluster], self._queries.extent(cluster, "end_ts").start_ts
        if math.isinf(first_end_ts) or self.attempts_at_most(JobFilter((cluster,))) < _FEW_ATTEMPTS:
            return span.start_ts
        return max(span.start_ts, first_end_ts - _LEAD_IN_SHARE * (span.end_ts - 1 - first_end_ts))

    def informative_class(self, cluster: tuple[str, ...] = ()) -> str:
        """Account, or where the data has none, the first field that does tell jobs apart."""
        fields = ("account", "group", "user", "partition")
        return next((field for field in fields if len(self.rollup(JobFilter(cluster), [field])) > 1), "account")

    # The rest loads every attempt. It is for programs that were written for the first release.

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """All attempts. Where anything is hidden, ids and job names come only from `load` and `rows`."""
        return self.load(
            EVERY_JOB, [name for name in TABLE_COLUMNS if not (self._privacy and name in SINGLE_JOB_FIELDS)]
        )

    @cached_property
    def placement(self) -> Placement:
        placement = self.load_placed(EVERY_JOB, [])[1]
        return replace(placement, hosts=list(placement.hosts))

    def visible(self) -> Bools:
        """Which attempts may be seen one by one."""
        return np.isin(np.arange(self.attempts), self.load(EVERY_JOB, [], self.visible_sql).index)
