"""Options that several commands share."""

import inspect
import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ...core.errors import InputError
from ...core.jobs.clock import parse_moment
from ...core.jobs.filters import JobFilter
from ...core.services.centre import Centre
from ...core.services.viewer import OPERATOR, Viewer
from ...core.settings import default_home
from .output import note

Home = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where data lives. Default: JOBFATE_HOME, or your data folder.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Report = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the HTML report.")]

_FIELDS = ("cluster", "user", "account", "partition", "domain")
_FILTER_OPTIONS: dict[str, tuple[Any, str, str]] = {
    "since": (str | None, "DATE", "From this date or time, in the site's zone."),
    "until": (str | None, "DATE", "Up to this date or time, which is left out."),
    **{field: (list[str] | None, "NAME", f"Only this {field}. Can be repeated.") for field in _FIELDS},
}


@dataclass(frozen=True)
class Question:
    """What the home and filter options of a command come to."""

    centre: Centre
    viewer: Viewer
    chosen: JobFilter

    @property
    def asking(self) -> tuple[Centre, Viewer, JobFilter]:
        return self.centre, self.viewer, self.chosen

    def note_unknown_names(self) -> None:
        """A misspelt name would otherwise just give an empty answer."""
        jobs = self.centre.data(self.viewer).jobs
        if jobs.empty:
            note(f"There are no jobs in {self.centre.home} yet. Run jobfate import FILE, or jobfate sync.")
            return
        for field in _FIELDS:
            for name in set(getattr(self.chosen, field)) - set(jobs[field].cat.categories):
                note(f"No job has the {field} {name!r}.")


def use_home(home: Path | None) -> None:
    """`--home` may come before the command as well as after it."""
    if home:
        os.environ["JOBFATE_HOME"] = str(home)


def open_centre(home: Path | None) -> Centre:
    return Centre(home or default_home())


def asks_about_jobs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--home` and the filter options, as its first parameter, a `Question`."""
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter("home", keyword, default=None, annotation=Home)]
    for name, (kind, metavar, text) in _FILTER_OPTIONS.items():
        option = typer.Option(metavar=metavar, help=text, rich_help_panel="Filters")
        added.append(inspect.Parameter(name, keyword, default=None, annotation=Annotated[kind, option]))
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *added]

    @wraps(command)
    def with_question(home: Path | None, **options: Any) -> None:
        centre = open_centre(home)
        since, until = options.pop("since"), options.pop("until")
        chosen = JobFilter(
            **{field: tuple(options.pop(field) or ()) for field in _FIELDS},
            since_ts=parse_moment(since, centre.zone()) if since else -math.inf,
            until_ts=parse_moment(until, centre.zone()) if until else math.inf,
        )
        if chosen.window.length_s <= 0:
            raise InputError("--until must be later than --since. For one whole day, give the next day.")
        command(Question(centre, OPERATOR, chosen), **options)

    with_question.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_question.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_question
