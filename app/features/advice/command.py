"""`advise`."""

import getpass
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from ....core.advise.script import MAX_SCRIPT_CHARS, Request, request_in, script_diff, with_options
from ....core.errors import InputError
from ....core.jobs.sbatch import sbatch_lines
from ... import documents
from ...cli.options import Json, Source, asks_here_or_there
from ...cli.output import note, say, say_json, write_file
from ..models.command import ensure_model


@asks_here_or_there
def advise(
    source: Source,
    script: Annotated[
        Path | None, typer.Argument(metavar="[SCRIPT]", help="It is read, never run. - is standard input.")
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Go by this past job, and how it ended.")] = None,
    risk: Annotated[float, typer.Option(help="The chance of running out that you accept.")] = 0.05,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the corrected script.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Suggest --time and --mem for a job script. It is taken to be yours, unless --user or --job says whose."""
    if not script and (output or not job):
        raise InputError("Give a script to correct, a past job with --job ID, or both.")
    if str(output) == "-" and as_json:
        raise InputError("With --json, standard output holds only the JSON. Give --output a file.")
    text, name = (_read(script), None if str(script) == "-" else script.name) if script else ("", None)
    given = {field: values[0] for field, values in source.names.items() if values and field != "domain"}
    request = None if job else replace(request_in(text, "", name), **given)  # type: ignore[arg-type]
    advice = _advice(source, request, job, risk)
    diff = script_diff(text, advice.options, name or "script") if text else ""
    if output:
        write_file(output, with_options(text, advice.options))
    if as_json:
        say_json(advice.model_dump() | {"diff": diff})
    elif str(output) == "-":
        note(" ".join([advice.sentence or "", *advice.notes]).strip())
    else:
        if advice.sentence:
            say(advice.sentence, "bold")
            say("\n" + "\n".join(sbatch_lines(advice.options)) + "\n")
        say("\n".join(advice.notes) + (f"\n\n{diff}" if diff else ""))


def _advice(source: Source, request: Request | None, job: str | None, risk: float) -> documents.Advice:
    """A server gets what the script asks for, and never the script."""
    if source.server:
        asked = documents.plain(asdict(request) | {"user": request.user or None}) if request else source.filters
        return documents.Advice(**source.server.get("advice", asked | {"job": job, "risk": risk}))
    from ....core.services.jobs.lookup import one_job

    question = source.question()
    subject = (
        replace(request, user=request.user or getpass.getuser()) if request else one_job(*question.asking, str(job))[0]
    )
    if request and not request.user:
        note(f"The script is taken to be {getpass.getuser()}'s. For someone else's, add --user NAME.")
    ensure_model(question.centre)
    return documents.Advice.of(question, subject, risk)


def _read(path: Path) -> str:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_SCRIPT_CHARS + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its name and your rights.") from error
    return data.decode("utf-16" if data[:2] in {b"\xff\xfe", b"\xfe\xff"} else "utf-8-sig", errors="replace")
