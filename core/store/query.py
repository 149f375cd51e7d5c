"""Asks DuckDB about one version of the snapshot. Everything here has real names."""

import glob
import hashlib
import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache, cached_property

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import JobfateError
from ..jobs.arrays import Ints
from ..jobs.columns import JOB, NEITHER, Kind
from ..jobs.domains import UNCERTAIN, DomainRule, first_matching_rule
from ..jobs.filters import CLASS_FIELDS, JobFilter
from ..jobs.periods import Period
from ..jobs.schema import UNASSIGNED
from . import audit, catalog
from . import snapshot as snapshots
from .batches import ClusterBatches
from .database import Database
from .engine import run
from .gpus import DividedNodes, load_divided_nodes, whole_gpus_sql
from .manifest import OPEN, Manifest, Part
from .measures import MEASURES, definitions_needed, on_nodes
from .parts import no_attempts
from .rollups import StoredRollup
from .sql import all_of, listed, literal, one_of
from .totals import merged, totals_of_nothing, totals_sql

ASSIGNED_FIELDS = ("user", "account", "group", "partition", "qos")  # a missing one reads as UNASSIGNED
FEWEST_ROWS_TO_STORE = 20_000  # a smaller month is scanned as quickly as its rollup is read

_ALWAYS = JobFilter().window
_MOST_THREADS = 8
_THREADS_FROM_ROWS = 500_000  # threads add numbers in any order, which can change a sum's last digit
_LUMPS_A_DOUBLING = 16


class Scope(Enum):
    """Which attempts belong to a period: the moment that is not before its start, and the one before its end."""

    PRESENT = "left_ts", "arrived_ts"  # queued or running at some time in it
    COUNTED = "left_ts", "counted_ts"  # ended in it, or unfinished and there during it
    ENDED = "end_ts", "end_ts"
    RAN = "released_ts", "start_ts"


@dataclass(frozen=True)
class Selection:
    """Some attempts. `where` may use the job table's columns, MEASURES, and what `defining` adds to those."""

    chosen: JobFilter
    scope: Scope = Scope.COUNTED
    where: str = ""
    defining: Mapping[str, str] = field(default_factory=dict)
    ids: range | None = None  # that they are known to lie in, which spares opening the other files

    def on(self, clusters: tuple[str, ...]) -> "Selection":
        return replace(self, chosen=self.chosen.narrowed("cluster", clusters))


class JobQueries:
    """The job table of one manifest, with the domains of the current rules and the arms of the agent's trial."""

    def __init__(self, snapshot: snapshots.Snapshot, manifest: Manifest, database: Database) -> None:
        self._snapshot, self._manifest, self._folder, self._database = snapshot, manifest, snapshot.folder, database
        self.rules, self.arms, self.divided_nodes = cache(self._rules), cache(self._arms), cache(self._divided_nodes)
        self.latest_ts: defaultdict[str, float] = defaultdict(lambda: -math.inf)  # of each cluster's records
        for part in manifest.parts:
            self.latest_ts[part.cluster] = max(self.latest_ts[part.cluster], part.times["left_ts"].last_ts)
        is_large = _rows_in(manifest.parts) >= _THREADS_FROM_ROWS
        self._threads = min(os.cpu_count() or 1, _MOST_THREADS) if is_large else 1
        self.parts = [self._with_waiting(part) if part.month == OPEN else part for part in manifest.parts]
        self.rows_by_cluster: Counter[str] = Counter()
        for part in self.parts:
            self.rows_by_cluster[part.cluster] += part.rows
        self._batches = ClusterBatches({c: rows for c, rows in self.rows_by_cluster.items() if self.is_small(c)})

    def is_small(self, cluster: str) -> bool:
        """Whether a query about it costs more than its rows do."""
        return self.rows_by_cluster[cluster] < FEWEST_ROWS_TO_STORE

    def _rules(self) -> tuple[DomainRule, ...]:
        with self._database.connect() as connection:
            return catalog.load_rules(connection)

    def _arms(self) -> pd.DataFrame:
        with self._database.connect() as connection:
            arms = audit.trial_arms(connection)
        return arms.assign(trial_ts=arms["submit_ts"].min()).drop_duplicates(["cluster", "job_id"], keep="last")

    def _divided_nodes(self) -> DividedNodes:
        with self._database.connect() as connection:
            return load_divided_nodes(connection)

    @cached_property
    def _whole_gpus(self) -> str:
        return whole_gpus_sql(self.divided_nodes())

    def extent(self, cluster: str, column: str) -> Period:
        """The first and the last moment in one of a cluster's columns. Without any, the first is infinity."""
        ranges = [part.times[column] for part in self.parts if part.cluster == cluster]
        return Period(min(times.first_ts for times in ranges), max(times.last_ts for times in ranges))

    def _with_waiting(self, part: Part) -> Part:
        left = part.times["left_ts"]._replace(last_ts=self.latest_ts[part.cluster], has_gaps=True)
        return replace(part, times=part.times | {"left_ts": left})

    def select(
        self, selection: Selection, columns: Sequence[str], order: str = "", most: int | None = None
    ) -> pa.Table:
        """Columns of the job table or MEASURES, in no order unless one is given."""

        def of_batch(clusters: tuple[str, ...]) -> pa.Table:
            return self.select(selection.on(clusters), [*columns, "cluster"], order)

        question = repr((selection.on(()), columns, order))
        if most is None and (rows := self._batches.rows_for(selection.chosen.cluster, question, of_batch)) is not None:
            return rows.select(list(dict.fromkeys(columns)))
        tail = (f" ORDER BY {order}" if order else "") + ("" if most is None else f" LIMIT {int(most)}")
        # With the newest files first, DuckDB soon knows that the older ones hold none of the latest attempts.
        parts = self.parts_of(selection)[:: -1 if "DESC" in order else 1]
        return self._run(parts, self._sql(selection, listed(columns), None) + tail)

    def rows(self, ids: Ints, columns: Sequence[str], defining: Mapping[str, str]) -> pa.Table:
        """The attempts with these ids, in no order."""
        blocks = set(np.unique(ids // snapshots.ATTEMPTS_A_FILE).tolist())
        wanted = Selection(JobFilter(), where="attempt_id IN (FROM wanted)", defining=defining)
        parts = [part for part in self.parts if part.block in blocks]
        return self._run(parts, self._sql(wanted, listed(columns), None), wanted=pa.table({"id": ids.astype(np.int64)}))

    def rollup(
        self, selection: Selection, by: Sequence[str], sums: Sequence[str], coarser: Mapping[str, str] | None = None
    ) -> pa.Table:
        """The columns of `totals_sql`. Each large month's totals are stored, and so is their sum.

        `coarser` replaces keys only in that sum, so that stored days can serve any kind of week.
        """

        def of_batch(clusters: tuple[str, ...]) -> pa.Table:
            return self.rollup(selection.on(clusters), list(dict.fromkeys([*by, "cluster"])), sums, coarser)

        question = repr((selection.on(()), by, sums, coarser))
        if (cells := self._batches.rows_for(selection.chosen.cluster, question, of_batch)) is not None:
            cells = cells if "cluster" in by else cells.drop_columns("cluster")
            return cells if by or len(cells) else totals_of_nothing(cells.schema)
        columns, parts = totals_sql(by, sums), self.parts_of(selection)
        query = self._sql(selection, columns, None) + " GROUP BY ALL"

        def summed() -> pa.Table:
            large, small = self._grouped(selection, parts)
            tables = [
                table
                for period, groups in large.items()
                for table in self._totals_of_groups(selection, columns, period, groups)
                if len(table)
            ]
            if small or not tables:
                tables.append(self._run(small, query))
            return (
                merged(pa.concat_tables(tables), by, coarser or {}, self._threads)
                if coarser or len(tables) > 1
                else tables[0]
            )

        return self.stored(parts, f"{query} {coarser}", summed)

    def _totals_of_groups(
        self, selection: Selection, columns: str, period: Period, groups: list[list[Part]]
    ) -> list[pa.Table]:
        """Those that are not stored yet share one query, which takes half the time of one for each."""
        question = self._sql(selection, columns, period) + " GROUP BY ALL"
        rollups = [self._rollup_of(group, question) for group in groups]
        tables = [rollup.read() for rollup in rollups]
        if missing := [number for number, table in enumerate(tables) if table is None]:
            group_of_file = [number for number in missing for _ in groups[number]]
            query = self._sql(selection, f"{columns}, {group_of_file}[file_number] AS parts", period) + " GROUP BY ALL"
            cells = self._run([part for number in missing for part in groups[number]], query)
            for number in missing:
                tables[number] = cells.filter(pc.field("parts") == number).drop_columns("parts")
                rollups[number].write(tables[number])
        return tables

    def _grouped(self, selection: Selection, parts: list[Part]) -> tuple[dict[Period, list[list[Part]]], list[Part]]:
        """The groups of parts whose totals are stored, by their period, and the parts that are always scanned.

        A query costs as much as scanning tens of thousands of rows. So all but very large months are grouped by
        quarter, and are not stored if the dates cut them, since those totals are seldom asked for again. A quarter's
        blocks of ids are kept apart, so that the totals of its earlier jobs outlast an import of more.
        """
        months, small = defaultdict(list), []
        groups: defaultdict[tuple[Period, str, str], list[Part]] = defaultdict(list)
        for part in parts:
            months[part.cluster, part.month, self._period_of(selection, part)].append(part)
        for (cluster, month, period), members in months.items():
            if _rows_in(members) >= 10 * FEWEST_ROWS_TO_STORE:
                groups[period, cluster, month] += members
            elif period == _ALWAYS and month != OPEN:
                quarter = f"{month[:-3]} quarter {(int(month[-2:]) + 2) // 3}"
                for part in members:
                    groups[period, cluster, f"{quarter} block {part.block}"].append(part)
            else:
                small += members
        large = defaultdict(list)
        for (period, *_), members in groups.items():
            if _rows_in(members) >= FEWEST_ROWS_TO_STORE:
                large[period].append(members)
            else:
                small += members
        return large, small

    def distribution(
        self,
        selection: Selection,
        column: str,
        shares: Sequence[float],
        by: Sequence[str] = (),
        weight: str = "attempts",
    ) -> pa.Table:
        """Cells that give a column's exact quantiles, for each combination of `by`.

        Close values are lumped under the lowest of them. Only the lumps that hold a quantile are then told apart.
        """
        lump = f"floor(log2(greatest({column}, 1e-9)) * {_LUMPS_A_DOUBLING})"
        where, sums = all_of(selection.where, f"{column} IS NOT NULL"), sorted({weight} - {"attempts"})
        selection = replace(selection, where=where, defining={**selection.defining, "lump": lump})
        lumps = self.rollup(selection, [*by, "lump"], [*sums, f"first_{column}", f"last_{column}"])
        cells = lumps.to_pandas().sort_values("lump").assign(everything=0)
        weights = cells.groupby(list(by) or "everything", dropna=False)[weight]
        reached, total = weights.cumsum(), weights.transform("sum")
        is_near = [(reached >= share * total - 1) & (reached - cells[weight] <= share * total + 1) for share in shares]
        is_mixed = cells[f"first_{column}"] < cells[f"last_{column}"]
        wanted = sorted(set(cells["lump"][np.any(is_near, axis=0) & is_mixed]))
        names = [*by, column, "attempts", *sums]
        lumped = lumps.filter(~np.isin(lumps["lump"], wanted)).rename_columns({f"first_{column}": column}).select(names)
        if not wanted:
            return lumped
        exact = self.rollup(replace(selection, where=all_of(where, one_of("lump", wanted))), [*by, column], sums)
        return pa.concat_tables([lumped, exact.select(names)])

    def stored(self, parts: list[Part], question: str, compute: Callable[[], pa.Table]) -> pa.Table:
        """An answer that depends only on these parts, and on the domains, arms and GPUs if the question names them."""
        if _rows_in(parts) < FEWEST_ROWS_TO_STORE:
            return compute()
        rollup = self._rollup_of(parts, question)
        if (table := rollup.read()) is None:
            rollup.write(table := compute())
        return table

    def _rollup_of(self, parts: list[Part], question: str) -> StoredRollup:
        facts = (
            duckdb.__version__,
            self._rules_digest if "domain" in question else "",
            int(pd.util.hash_pandas_object(self.arms()).sum()) if "arm" in question else 0,
            self._whole_gpus if "gpus" in question else "",
            [self.latest_ts[part.cluster] for part in parts if part.month == OPEN],
        )
        names, may_write = [part.name for part in parts], not self._snapshot.read_only
        return StoredRollup(self._folder, names, repr((question, facts)), may_write)

    def parts_of(self, selection: Selection) -> list[Part]:
        """The files that can hold selected attempts."""
        (since_ts, until_ts), (late, early) = selection.chosen.window, selection.scope.value
        ids, per_block = selection.ids, snapshots.ATTEMPTS_A_FILE
        return [
            part
            for part in self.parts
            if part.cluster in (selection.chosen.cluster or [part.cluster])
            and (not ids or ids[0] // per_block <= part.block <= ids[-1] // per_block)
            and part.times[late].last_ts >= since_ts
            and (math.isinf(until_ts) or part.times[early].first_ts < until_ts)
        ]

    def _period_of(self, selection: Selection, part: Part) -> Period:
        """The period, without the ends that lie outside the part, so that other dates give the same query."""
        since_ts, until_ts = selection.chosen.window
        if any(part.times[name].has_gaps for name in selection.scope.value):
            return selection.chosen.window
        first_ts, last_ts = min(t.first_ts for t in part.times.values()), max(t.last_ts for t in part.times.values())
        return Period(-math.inf if since_ts <= first_ts else since_ts, math.inf if last_ts < until_ts else until_ts)

    def _sql(self, selection: Selection, columns: str, period: Period | None) -> str:
        """A query on `jobs`, which `_run` defines."""
        chosen, (late, early) = selection.chosen, selection.scope.value
        period = chosen.window if period is None else period
        conditions = [one_of(name, values) for name in CLASS_FIELDS[1:] if (values := getattr(chosen, name))]
        if chosen.node:
            conditions.append(on_nodes(chosen.node_spans()))
        if math.isfinite(period.start_ts):
            conditions.append(f"{late} >= {literal(period.start_ts)}")
        if math.isfinite(period.end_ts):
            conditions.append(f"{early} < {literal(period.end_ts)}")
        where = all_of(*conditions, selection.where)
        return measured_sql(columns, where, period, chosen.window != _ALWAYS, selection.defining)

    def _run(self, parts: list[Part], query: str, **tables: pa.Table) -> pa.Table:
        files = ", ".join(literal(glob.escape(str(self._folder / part.name))) for part in parts)
        source = f"read_parquet([{files}], hive_partitioning = false)" if parts else "nothing"
        gpus = {"gpus": self._whole_gpus} if "gpus" in query else {}
        columns = definitions_needed(query, self._table_columns(parts) | gpus)
        joins = definitions_needed(query, self._joins)
        for join in joins:
            tables |= self._domain_tables if join == "domain" else {"arms": pa.table(self.arms())}
        if not parts:
            tables["nothing"] = no_attempts()
        defined = ", ".join(f'{definition} AS "{name}"' for name, definition in columns.items()) or "1"
        try:
            return run(
                f"WITH jobs AS (SELECT {defined} FROM {source} r {' '.join(joins.values())}) {query}",
                self._threads,
                **tables,
            )
        except (duckdb.IOException, duckdb.InvalidInputException, duckdb.OutOfMemoryException) as error:
            self._snapshot.withdraw_if_damaged(self._manifest)
            raise JobfateError(
                f"The jobs in {self._folder} could not be read: {str(error).splitlines()[0]}. "
                "Nothing is lost, and damaged files are rebuilt. Try again."
            ) from error

    def _table_columns(self, parts: list[Part]) -> dict[str, str]:
        """The job table in terms of a stored row, `r`. A column as it was recorded is `recorded_NAME`."""
        forms = {Kind.FLAG: "coalesce(r.{}, false)", Kind.AMOUNT: "r.{}::FLOAT"}
        columns = {name: forms.get(column.kind, 'r."{}"').format(name) for name, column in JOB.items()}
        for name in {name for part in parts for name in part.with_gaps} & set(ASSIGNED_FIELDS):
            columns[name] = f'coalesce(r."{name}", {literal(UNASSIGNED)})'
        if clusters := {
            part.cluster for part in parts if part.month == OPEN and math.isfinite(self.latest_ts[part.cluster])
        }:
            ends = " ".join(f"WHEN {literal(name)} THEN {literal(self.latest_ts[name])}" for name in clusters)
            columns["left_ts"] = f"CASE WHEN r.outcome = 'pending' THEN CASE r.cluster {ends} END ELSE r.left_ts END"
        return (
            columns
            | {f"recorded_{name}": f'r."{name}"' for name in JOB}
            | {
                "limit_s": "r.applied_limit_s",
                "gpu_devices": "r.gpus::FLOAT",
                "counted_ts": "coalesce(r.end_ts, r.arrived_ts)",
                "row_index": "r.attempt_id",
                "file_number": "r.file_index::INT + 1",
                "spans": "r.spans",
                "domain": "domains.domain",
                "arm": f"coalesce(arms.arm, {literal(NEITHER)})",
            }
        )

    @cached_property
    def _rules_digest(self) -> str:
        return hashlib.sha256(repr(self.rules()).encode()).hexdigest()

    @cached_property
    def _joins(self) -> dict[str, str]:
        fields = sorted({rule.field for rule in self.rules()})
        by_field = [f'LEFT JOIN {f}_rules ON {f}_rules.value IS NOT DISTINCT FROM r."{f}"' for f in fields]
        first = ", ".join([*(f"{name}_rules.position" for name in fields), str(len(self.rules()))])
        return {
            "domain": f"{' '.join(by_field)} LEFT JOIN domains ON domains.position = least({first})",
            "arm": "LEFT JOIN arms "
            "ON (arms.cluster = r.cluster AND arms.job_id = r.job_id AND r.submit_ts >= arms.trial_ts)",
        }

    @cached_property
    def _domain_tables(self) -> dict[str, pa.Table]:
        """For each field that rules look at, the first rule that each of its values matches."""
        rules = self.rules()
        domains = [*(rule.domain for rule in rules), UNCERTAIN]
        tables = {"domains": pa.table({"position": range(len(domains)), "domain": domains})}
        for name in {rule.field for rule in rules}:
            values = self.rollup(Selection(JobFilter()), [f"recorded_{name}"], [])[f"recorded_{name}"]
            seen = values.fill_null(UNASSIGNED) if name in ASSIGNED_FIELDS else values
            position = first_matching_rule(pd.DataFrame({name: seen.to_pandas().astype("category")}), rules)
            tables[f"{name}_rules"] = pa.table({"value": values, "position": position})
        return tables


def measured_sql(columns: str, where: str, period: Period, has_dates: bool, defining: Mapping[str, str]) -> str:
    """A query on a table called `jobs`, with the measures that it names."""
    ends = {"since_ts": literal(period.start_ts), "until_ts": literal(period.end_ts), "has_dates": str(has_dates)}
    measures = definitions_needed(f"{columns} {where}", ends | MEASURES | dict(defining))
    added = "".join(f", {definition} AS {name}" for name, definition in measures.items())
    return f"SELECT {columns} FROM (SELECT *{added} FROM jobs) WHERE {where}"


def _rows_in(parts: list[Part]) -> int:
    return sum(part.rows for part in parts)
