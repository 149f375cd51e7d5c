"""`advise`."""

import getpass
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ...core.jobs.sbatch import MAX_SCRIPT_CHARS, request_in
from .models import ensure_model
from .options import Json, Question, asks_about_jobs
from .output import say, say_json
from .questions import one_job


@asks_about_jobs
def advise(
    question: Question,
    script: Annotated[
        Path | None, typer.Argument(metavar="[SCRIPT]", help="It is read, never run. - is standard input.")
    ] = None,
    job: Annotated[str | None, typer.Option(metavar="ID", help="Advise on a past job's request instead.")] = None,
    risk: Annotated[float, typer.Option(help="The chance of running out that you accept.")] = 0.05,
    as_json: Json = False,
) -> None:
    """Suggest --time and --mem for a job script. It is taken to be yours, unless --user says whose."""
    from ...core.services import advice
    from ..words.advice import advice_headline, advice_notes, sbatch_lines, script_diff

    if script and not job:
        text, name, chosen = _read(script), None if str(script) == "-" else script.name, question.chosen
        request = request_in(text, chosen.user[0] if chosen.user else getpass.getuser(), name)
        given = {
            field: values[0] for field in ("cluster", "account", "partition") if (values := getattr(chosen, field))
        }
        request = replace(request, **given)
    elif job and not script:
        text, name, request = "", None, advice.request_of(one_job(question, job)[0])
    else:
        raise InputError("Give either a script, or a past job with --job ID.")
    ensure_model(question.centre)
    found = advice.advise(question.centre, question.viewer, request, risk)
    options, notes = found.advice.options, advice_notes(found)
    diff = script_diff(text, found, name or "script") if text else ""
    if as_json:
        figures = {"limit_s": found.advice.limit_s, "timeout_probability": found.advice.timeout_chance}
        waits = {"wait_as_asked_s": found.wait_as_asked_s, "wait_as_advised_s": found.wait_as_advised_s}
        say_json(
            {"time": options.get("time"), "mem": options.get("mem"), **figures, **waits, "notes": notes, "diff": diff}
        )
        return
    if options:
        say(advice_headline(found), "bold")
        say("\n" + "\n".join(sbatch_lines(found)) + "\n")
    say("\n".join(notes) + (f"\n\n{diff}" if diff else ""))


def _read(path: Path) -> str:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            data = file.read(MAX_SCRIPT_CHARS + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check its name and your rights.") from error
    return data.decode("utf-16" if data[:2] in {b"\xff\xfe", b"\xfe\xff"} else "utf-8-sig", errors="replace")
