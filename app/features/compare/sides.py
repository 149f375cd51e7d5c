"""The two sides of a comparison, from the options of a command or of the Python API."""

from ....core.errors import InputError
from ....core.jobs.clock import parse_moment
from ....core.jobs.periods import Period
from ....core.services.usage import compare as service
from ....core.services.whatif import saved
from ...question import Question


def chosen_sides(
    question: Question,
    change: str | None,
    weeks: int,
    periods: tuple[str | None, str | None],
    field: str | None,
    groups: tuple[list[str] | None, list[str] | None],
) -> service.Sides:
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
