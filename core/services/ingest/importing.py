"""Imports a file: all of it or nothing, with every row stored or listed."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import sqlalchemy as sa

from ...access.erasure import Forgotten
from ...access.viewer import Role, Viewer
from ...analysis.usage.coverage import CoverageEstimate
from ...errors import InputError, JobfateError
from ...jobs.arrays import rows_of
from ...jobs.machine import Machine
from ...jobs.schema import UNNAMED_CLUSTER
from ...jobs.units import say_count
from ...readers.detect import read
from ...readers.reading import Batch, Problem, Reading, ReadOptions, no_attempts
from ...readers.source import Source, open_source
from ...runtime.centre import Centre, Progress, no_progress
from ...runtime.tiles import MOST_ATTEMPTS_LOADED
from ...store import catalog
from ...store.machine import save_machine
from ...store.staging import Staging, staging
from .cluster_names import ClusterNames

LEAST_ROWS_A_BATCH = 5000

_PREVIEW_ROWS = 200


@dataclass
class ImportReport:
    """What became of one file. Every row read is stored, or counted in `rows_rejected`."""

    source: str
    form: str = ""
    import_id: int = 0
    rows_read: int = 0
    attempts_added: int = 0
    attempts_updated: int = 0
    rows_rejected: int = 0
    rows_doubted: int = 0
    holds_jobs: bool = True  # and not only nodes or downtime
    clusters: list[str] = field(default_factory=list)
    mapping: dict[str, str | None] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def counts(self) -> str:
        stored = f"{say_count(self.attempts_added, 'attempt')} added, {self.attempts_updated:,} updated, "
        return f"{say_count(self.rows_read, 'row')} read, {stored * self.holds_jobs}{self.rows_rejected:,} rejected"


@dataclass
class Preview:
    """How the beginning of a file would be read. Nothing is stored."""

    form: str = ""
    mapping: dict[str, str | None] = field(default_factory=dict)
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    error: str | None = None


def import_file(
    centre: Centre,
    viewer: Viewer,
    path: Path,
    options: ReadOptions,
    progress: Progress = no_progress,
    name: str | None = None,
) -> ImportReport:
    """Import a file, or standard input for `-`. `name` is what reports call it."""
    viewer.require(Role.ADMIN)
    name = name or ("standard input" if str(path) == "-" else path.name)
    name = name.encode(errors="replace").decode()  # a file name need not be UTF-8
    with _opened(centre, path, name) as source:
        reading = read(source, _with_site_zone(centre, options))
        if reading.holds_whole_jobs and str(path) != "-":
            reading.suggested_cluster = name.partition(".swf")[0]
        report = store_reading(
            centre, reading, name, options.cluster, lambda text: progress(source.fraction_read, text)
        )
    if report.attempts_added + report.attempts_updated > MOST_ATTEMPTS_LOADED:
        from ..usage.overview import prepare

        progress(None, "Preparing the totals")
        prepare(centre)
    return report


def preview_file(centre: Centre, viewer: Viewer, path: Path, options: ReadOptions) -> Preview:
    """Read the first rows. An error is part of the preview, so that the mapping can be mended."""
    viewer.require(Role.ADMIN)
    reading, preview = Reading(), Preview()
    try:
        with open_source(path, centre.settings.max_import_gb * 1e9) as source:
            reading = read(source, _with_site_zone(centre, options))
            if batch := next(reading.batches, None):
                preview.rows, preview.problems = batch.attempts, batch.problems
    except InputError as error:
        preview.error = str(error)
    machine = [table for table in reading.machine.tables().values() if len(table)]
    rows = machine[0].dropna(axis=1, how="all") if preview.rows.empty and machine else preview.rows
    return replace(
        preview,
        form=reading.form,
        mapping=reading.mapping,
        rows=rows.head(_PREVIEW_ROWS),
        warnings=reading.warnings.messages(),
    )


def _with_site_zone(centre: Centre, options: ReadOptions) -> ReadOptions:
    """The options, with the configured zone where they name none."""
    return replace(options, timezone=options.timezone or centre.settings.timezone)


@contextmanager
def _opened(centre: Centre, path: Path, name: str) -> Iterator[Source]:
    try:
        with open_source(path, centre.settings.max_import_gb * 1e9) as source:
            yield source
    except InputError as error:
        raise InputError(f"Nothing was imported from {name}. {error}") from error
    except OSError as error:
        raise JobfateError(
            f"Nothing was imported from {name}: {error.strerror or error}. Check that "
            f"{centre.home} can be written to and that its disk has room, then import again."
        ) from error


def store_reading(
    centre: Centre,
    reading: Reading,
    name: str,
    cluster: str | None,
    say: Callable[[str], None],
    record_coverage: Callable[[sa.Connection], None] | None = None,
) -> ImportReport:
    """Stage and publish a reading. Coverage is inferred, unless the caller records it."""
    report = ImportReport(name)
    estimates: defaultdict[str, CoverageEstimate] = defaultdict(CoverageEstimate)
    with staging(centre.database, centre.snapshot, name, lambda: say("Waiting for another import")) as stage:
        names = ClusterNames(centre.database, stage, reading, cluster)
        forgotten = Forgotten(centre.database)
        problems = _ProblemList(stage, report, forgotten)
        orphans = []
        for batch in _read_ahead(_without_small(reading.batches)):
            report.rows_read += batch.rows_read
            problems.add(batch.problems)
            if len(batch.attempts) or len(batch.steps):
                attempts, steps = forgotten.applied_to(*names.applied_to(batch))
                orphans.append(stage.add(attempts, steps))
                for own_name, its_attempts in attempts.groupby("cluster"):
                    estimates[str(own_name)].add(its_attempts)
            say(f"{say_count(report.rows_read, 'row')} read")
        problems.add(_place_orphans(stage, orphans))
        problems.sum_up(reading)
        machine = Machine(**{n: names.applied_to_table(t) for n, t in reading.machine.tables().items()})

        def record(connection: sa.Connection) -> None:
            if names.renamed_to:
                catalog.rename_cluster(connection, UNNAMED_CLUSTER, names.renamed_to)
            for own_name in report.clusters:
                facts = {"timezone": reading.timezone, "slurm_version": reading.slurm_version}
                catalog.save_cluster(connection, own_name, **facts)
            if not machine.empty:
                save_machine(connection, machine)
            if record_coverage:
                record_coverage(connection)
                return
            for own_name, estimate in estimates.items():
                inferred = estimate.periods(holds_whole_jobs=reading.holds_whole_jobs)
                catalog.add_coverage(connection, own_name, *inferred)

        report.form, report.mapping = reading.form, reading.mapping
        report.import_id, report.holds_jobs = stage.import_id, bool(estimates)
        report.attempts_added = stage.attempts_added
        report.attempts_updated = stage.attempts_updated
        report.clusters = sorted({*estimates, *(c for t in machine.tables().values() for c in t["cluster"])})
        report.warnings = reading.warnings.messages()
        say("Publishing")
        stage.publish(asdict(report), record)
    return report


def _without_small(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Join a small batch to the next, since storing a few rows costs as much as thousands."""
    held: Batch | None = None
    for batch in batches:
        held = _joined(held, batch) if held else batch
        if held.rows_read >= LEAST_ROWS_A_BATCH or len(held.attempts) >= LEAST_ROWS_A_BATCH:
            yield held
            held = None
    if held:
        yield held


def _joined(first: Batch, second: Batch) -> Batch:
    return Batch(
        pd.concat([first.attempts, second.attempts], ignore_index=True),
        pd.concat([first.steps, second.steps], ignore_index=True),
        first.problems + second.problems,
        first.rows_read + second.rows_read,
    )


def _read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """Parse the next batch while this one is stored."""

    def next_batch() -> Batch | None:
        return next(batches, None)

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next_batch)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next_batch)
            yield batch


def _place_orphans(stage: Staging, orphans: list[pd.DataFrame]) -> list[Problem]:
    """In a sorted file, a step's job may come in a later batch."""
    return [
        Problem(
            step.line,
            True,
            "it is a step whose job is not in the data",
            f"{step.job_id}.{step.step_id}",
        )
        for steps in orphans
        if len(steps)
        for step in rows_of(stage.add(no_attempts(), steps))
    ]


class _ProblemList:
    """Stores the rows that were rejected or doubted, and sums them up for the report."""

    def __init__(self, stage: Staging, report: ImportReport, forgotten: Forgotten) -> None:
        self._stage, self._report, self._forgotten = stage, report, forgotten
        self._first: dict[bool, Problem] = {}

    def add(self, problems: list[Problem]) -> None:
        problems = [
            p._replace(reason=self._forgotten.text(p.reason), text=self._forgotten.row(p.text)) for p in problems
        ]
        if problems:
            self._stage.list_problems(pd.DataFrame(problems))
        for problem in sorted(problems):
            self._first.setdefault(problem.rejected, problem)
        self._report.rows_rejected += sum(problem.rejected for problem in problems)
        self._report.rows_doubted += len({p.line for p in problems if not p.rejected})

    def sum_up(self, reading: Reading) -> None:
        report = self._report
        if report.rows_read and report.rows_rejected == report.rows_read:
            first = self._first[True]
            raise InputError(f"No row can be read. On line {first.line:,}, {first.reason}.")
        if not report.rows_read:
            reading.warnings.add("The file holds no rows.")
        for rejected, first in self._first.items():
            count = report.rows_rejected if rejected else report.rows_doubted
            reading.warnings.add(
                f"{'Rejected' if rejected else 'Stored with a doubt'}: {say_count(count, 'row')}. "
                f"On line {first.line:,}, {first.reason}."
            )


_IMPORTS_LISTED = 200


def past_imports(centre: Centre, viewer: Viewer) -> list[dict[str, Any]]:
    """The latest import reports, newest first."""
    viewer.require(Role.ADMIN)
    with centre.database.connect() as connection:
        return catalog.load_imports(connection, _IMPORTS_LISTED)


def listed_rows(centre: Centre, viewer: Viewer, import_id: int, most: int | None = None) -> pd.DataFrame:
    """The rows of an import that were rejected or doubted: line, rejected, reason and text."""
    viewer.require(Role.ADMIN)
    with centre.database.connect() as connection:
        return catalog.load_problems(connection, import_id, most)
