"""`import`, `sync` and `domains`: getting data in."""

import re
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from ....core.errors import InputError, JobfateError
from ....core.jobs.arrays import rows_of
from ....core.jobs.clock import DAY_S, HOUR_S, MINUTE_S, parse_moment, zone_named
from ....core.jobs.units import say_count, say_duration, say_share
from ...cli.options import Home, Json, open_centre
from ...cli.output import complain, note, progress_bar, say, say_json, say_table
from ...ui.escaping import csv_text

if TYPE_CHECKING:
    from ....core.runtime.centre import Centre
    from ....core.services.ingest.importing import ImportReport
    from ....core.services.ingest.sync import SyncReport

_COUNTS = ("rows_read", "attempts_added", "attempts_updated", "rows_rejected")
_ROWS_NAMED = 5
_LONGEST_BACK_OFF_S = HOUR_S


def import_files(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="- is standard input.")],
    cluster: Annotated[str | None, typer.Option(help="The cluster's name, if the file lacks it.")] = None,
    timezone: Annotated[str | None, typer.Option(help="The zone of times without an offset.")] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The fields of a file without a header.")
    ] = None,
    mappings: Annotated[
        list[str] | None, typer.Option("--map", metavar="THEIRS=OURS", help="What a column holds. Can be repeated.")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates such as 03/04/2026.")] = None,
    slurm_version: Annotated[str | None, typer.Option(help="Of the sacct that made the file, such as 25.11.")] = None,
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="When a node list was true. Default: now.")] = None,
    rejected: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rejected and doubted rows as CSV.")
    ] = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Import accounting, node lists or downtime. Each file is imported whole or not at all."""
    from ....core.access.viewer import OPERATOR
    from ....core.readers.reading import ReadOptions
    from ....core.services.ingest.importing import import_file, listed_rows

    centre = open_centre(home)
    zone = zone_named(timezone) if timezone else centre.zone()
    options = ReadOptions(
        cluster=cluster,
        timezone=zone.key if timezone else None,
        columns=tuple(columns.split(",")) if columns else (),
        mapping=_mapping(mappings or []),
        date_order=date_order,
        slurm_version=slurm_version,
        as_of_ts=parse_moment(as_of, zone) if as_of else None,
    )
    reports = []
    for path in files:
        with progress_bar() as progress:
            reports.append(import_file(centre, OPERATOR, path, options, progress))
        _tell(centre, reports[-1], quietly=as_json)
    if rejected:
        listed = (listed_rows(centre, OPERATOR, r.import_id).assign(file=r.source) for r in reports)
        rejected.write_text("".join(csv_text(rows, header=not at) for at, rows in enumerate(listed)), "utf-8")
    if as_json:
        totals = {name: sum(getattr(report, name) for report in reports) for name in _COUNTS}
        warnings = [warning for report in reports for warning in report.warnings]
        say_json({**totals, "warnings": warnings, "files": list(map(asdict, reports))})


def _mapping(pairs: list[str]) -> dict[str, str]:
    split = [pair.rpartition("=") for text in pairs for pair in re.split(r",(?=[^,=]+=)", text)]
    if not all(theirs for theirs, _, _ in split):
        raise InputError("--map takes THEIRS=OURS, such as --map walltime=Timelimit.")
    return {theirs.strip(): ours.strip() for theirs, _, ours in split}


def _tell(centre: "Centre", report: "ImportReport", quietly: bool) -> None:
    from ....core.access.viewer import OPERATOR
    from ....core.services.ingest.importing import listed_rows

    if not quietly:
        say(f"{report.source} ({report.form}): {report.counts}.")
    if report.mapping and report.form != "sacct text":
        guesses = ", ".join(f"{theirs}={ours or 'ignore'}" for theirs, ours in report.mapping.items())
        note(f"The columns were read as {guesses}. Correct that with --map THEIRS=OURS.")
    for warning in report.warnings:
        note(warning)
    if report.rows_rejected > 1:
        rows = listed_rows(centre, OPERATOR, report.import_id, 100 * _ROWS_NAMED)
        for row in rows_of(rows[rows["rejected"]][1:_ROWS_NAMED]):
            note(f"On line {row.line:,}, {row.reason}.")
        note("The Data page lists every such row, and so does --rejected FILE.")


def sync(
    every: Annotated[str | None, typer.Option(metavar="TIME", help="Keep going, this often: 90s, 5m, 1h.")] = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="Fetch from here, not from the last sync.")] = None,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Pull new accounting, nodes and downtime from a live Slurm."""
    from ....core.access.viewer import OPERATOR
    from ....core.runtime.tasks import start_task
    from ....core.services.ingest.sync import sync
    from ....core.services.models.training import check_is_due

    centre, every_s = open_centre(home), _interval_s(every) if every else None
    since_ts = parse_moment(since, centre.zone()) if since else None
    failures = 0
    while True:
        try:
            with progress_bar() as progress:
                report = sync(centre, OPERATOR, since_ts, progress)
            since_ts = None
            _tell_sync(report, as_json)
            if every_s is None:
                return
            if check_is_due(centre):
                start_task(centre, OPERATOR, "retrain", {})
            failures, pause_s = 0, every_s
        except JobfateError as error:
            if every_s is None:
                raise
            failures += 1
            pause_s = max(every_s, min(every_s * 2 ** min(failures, 20), _LONGEST_BACK_OFF_S))
            complain(f"{error} Trying again in {say_duration(pause_s)}.")
        time.sleep(pause_s)


def _tell_sync(report: "SyncReport", as_json: bool) -> None:
    for warning in report.warnings:
        note(warning)
    if as_json:
        say_json(asdict(report))
    else:
        added = say_count(report.attempts_added, "attempt")
        say(f"{report.cluster} (Slurm {report.slurm_version}): {added} added, {report.attempts_updated:,} updated.")


def _interval_s(text: str) -> float:
    match = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?(s|m|min|h|d|)", text.strip())
    if not match or not float(match[1]):
        raise InputError(f"--every takes a time such as 90s, 5m or 1h, not {text!r}.")
    return float(match[1]) * {"m": MINUTE_S, "min": MINUTE_S, "h": HOUR_S, "d": DAY_S}.get(match[2], 1)


def domains(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="A CSV of rules, or XDMoD's two hierarchy files.")
    ] = None,
    level: Annotated[int, typer.Option(min=1, max=3, help="Of an XDMoD hierarchy; 1 is the top.")] = 1,
    home: Home = None,
) -> None:
    """Show the domain rules and what they match. Rules in the files go before the stored ones."""
    from ....core.access.viewer import OPERATOR
    from ....core.services.admin import domains

    centre = open_centre(home)
    if files:
        rules = domains.rules_in_files(centre, OPERATOR, files, level)
        domains.save_rules(centre, OPERATOR, list(dict.fromkeys([*rules, *domains.rules(centre, OPERATOR)])))
    matches = domains.preview(centre, OPERATOR, domains.rules(centre, OPERATOR))
    say_table(
        (
            (r.field, r.pattern or "all others", r.domain, f"{r.jobs:,}", say_share(r.cpu_share))
            for r in rows_of(matches)
        ),
        ("Field", "Pattern", "Domain", "Jobs", "CPU time"),
        numbers_from=3,
    )
