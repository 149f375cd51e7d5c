"""`compare` and `report`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ....core.errors import InputError
from ....core.jobs.clock import parse_moment
from ....core.jobs.periods import DEFAULT_WEEKS, Period
from ...cli.options import Json, Report, asks_about_jobs, note_unknown_names
from ...cli.output import note, say, say_json, say_words, write_file
from ...question import Question
from ..whatif.command import replayed, report_of

if TYPE_CHECKING:
    from ....core.services.usage.compare import Sides

Change = Annotated[str | None, typer.Option(metavar="DATE", help="Compare around this date, or a saved change.")]
Weeks = Annotated[int, typer.Option(help="On each side of the change.")]
Before = Annotated[str | None, typer.Option(metavar="FROM..TO", help="The first period. TO is left out.")]
After = Annotated[str | None, typer.Option(metavar="FROM..TO", help="The second period.")]
Groups = Annotated[
    str | None, typer.Option(metavar="FIELD", help="domain, account, group, user, partition, qos, cluster or arm.")
]
First = Annotated[list[str] | None, typer.Option(metavar="NAME", help="The first group. Can be repeated.")]
Second = Annotated[list[str] | None, typer.Option(metavar="NAME", help="The second group. Default: all others.")]


@asks_about_jobs
def compare(
    question: Question,
    change: Change = None,
    weeks: Weeks = DEFAULT_WEEKS,
    before: Before = None,
    after: After = None,
    groups: Groups = None,
    first: First = None,
    second: Second = None,
    save: Annotated[str | None, typer.Option(metavar="NAME", help="Keep the change's date under this name.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Compare two periods or two groups, as recorded. Without options, around the latest saved change."""
    from ....core.services.usage import compare as service
    from ....core.services.whatif import saved
    from . import text as words
    from .report import comparison_report

    note_unknown_names(question)
    if not any((change, before, after, groups, first, second)):
        change = next(iter(saved.change_dates(question.centre)), None)
    sides = _sides(question, change, weeks, (before, after), groups, (first, second))
    result = service.compare(question.centre, question.viewer, sides)
    if save and not change:
        raise InputError("Only a change's date can be saved. Give it with --change.")
    if save:
        saved.save_change_date(question.centre, question.viewer, save, sides.origin_ts)
    if report:
        write_file(report, comparison_report(*question.asking, sides, save or change or ""))
    if not as_json:
        say(words.headline(result) + "\n", "bold")
        say_words(words.measures_table(result))
        say("\n" + "\n".join(words.notes(result, question.centre.zone())))
        return
    tallies = result.outcomes.astype(int).to_dict("records")
    own = zip(sides.labels, result.jobs, tallies, result.median_wait_s, strict=True)
    measures = {
        name: asdict(found) | {"from_mix": found.from_mix, "clear": found.is_clear}
        for name, found in result.measures.items()
    }
    listed = [dict(zip(("label", "jobs", "outcomes", "median_wait_s"), side, strict=True)) for side in own]
    say_json({"verdict": words.headline(result), "first": listed[0], "second": listed[1], "measures": measures})


@asks_about_jobs
def report(
    question: Question,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="- is standard output. Default: jobfate-KIND.html."),
    ] = None,
    scenario: Annotated[str | None, typer.Option(metavar="NAME", help="A built-in or saved scenario.")] = None,
    change: Change = None,
    weeks: Weeks = DEFAULT_WEEKS,
    before: Before = None,
    after: After = None,
    groups: Groups = None,
    first: First = None,
    second: Second = None,
) -> None:
    """Write one HTML file, fit to print: of the chosen period, or of a comparison or a scenario."""
    from ....core.services.whatif import saved
    from ..overview.report import period_report
    from .report import comparison_report

    compares = any((change, before, after, groups, first, second))
    if scenario and compares:
        raise InputError("A report is of a scenario or of a comparison. Leave out one of them.")
    if scenario:
        settings = saved.scenario_named(question.centre, question.viewer, scenario)
        html = report_of(question, scenario, replayed(question, settings))
    elif compares:
        sides = _sides(question, change, weeks, (before, after), groups, (first, second))
        html = comparison_report(*question.asking, sides, change or "")
    else:
        note_unknown_names(question)
        html = period_report(*question.asking)
    output = output or Path(f"jobfate-{'what-if' if scenario else 'comparison' if compares else 'period'}.html")
    write_file(output, html)
    if str(output) != "-":
        note(f"The report is in {output}.")


def _sides(
    question: Question,
    change: str | None,
    weeks: int,
    periods: tuple[str | None, str | None],
    field: str | None,
    groups: tuple[list[str] | None, list[str] | None],
) -> "Sides":
    from ....core.services.usage import compare as service
    from ....core.services.whatif import saved

    if sum(map(bool, (change, any(periods), field or any(groups)))) == 1:
        if change:
            dates = saved.change_dates(question.centre)
            if change not in dates and not change[:1].isdigit():
                raise InputError(
                    f"No change is saved as {change!r}. Give a date, or one of: {'; '.join(dates) or 'none'}."
                )
            change_ts = dates[change] if change in dates else parse_moment(change, question.centre.zone())
            return service.around(*question.asking, change_ts, weeks)
        if periods[0] and periods[1]:
            return service.periods(question.chosen, _period(question, periods[0]), _period(question, periods[1]))
        if field and groups[0]:
            return service.groups(*question.asking, field, tuple(groups[0]), tuple(groups[1] or ()))
    raise InputError("Say what to compare: --change DATE, or --before and --after, or --groups FIELD and --first NAME.")


def _period(question: Question, text: str) -> Period:
    since, dots, until = text.partition("..")
    if not dots:
        raise InputError(f"{text!r} is not a period. Write it as 2026-03-01..2026-04-01.")
    return Period(parse_moment(since, question.centre.zone()), parse_moment(until, question.centre.zone()))
