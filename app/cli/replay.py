"""`simulate`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...core.jobs.units import say_count, say_duration
from ..text import csv_text
from .models import ensure_model
from .options import Json, Question, asks_about_jobs
from .output import note, say, say_json, say_table


@asks_about_jobs
def simulate(
    question: Question,
    limits: Annotated[str, typer.Option(help="requested, actual, predicted, scaled or capped.")] = "requested",
    hard: Annotated[bool, typer.Option("--hard", help="A predicted limit kills the job.")] = False,
    quantile: Annotated[float | None, typer.Option(help="Of the prediction: 0.5 (soft), 0.9 or 0.95 (hard).")] = None,
    factor: Annotated[float, typer.Option(help="For scaled limits.")] = 0.5,
    cap_hours: Annotated[float, typer.Option(help="For capped limits.")] = 24,
    order: Annotated[str, typer.Option(help="fcfs, spt, sqf, saf, fairshare, wfp3, unicef, or f1 to f4.")] = "fcfs",
    backfill: Annotated[str, typer.Option(help="none, easy, sjbf or conservative.")] = "easy",
    guard_hours: Annotated[float | None, typer.Option(help="A job that has waited this long goes first.")] = None,
    no_calibrate: Annotated[bool, typer.Option("--no-calibrate", help="Replay on the nominal machine.")] = False,
    schedule: Annotated[Path | None, typer.Option(metavar="FILE", help="Write each job's wait as CSV.")] = None,
    as_json: Json = False,
) -> None:
    """Replay the workload under other limits or policies, beside first-come EASY as requested."""
    from ...core.services import whatif
    from ...core.simulate.scenario import Scenario
    from ..replay_words import FIGURE_ROWS, headline

    scenario = Scenario(limits, hard, quantile, factor, cap_hours, order, backfill, guard_hours)
    question.note_unknown_names()
    if scenario.needs_predictions:
        ensure_model(question.centre)
    result = whatif.simulate(*question.asking, scenario, calibrate=not no_calibrate)
    for reason, job_ids in result.left_out.items():
        note(f"Not replayed, {reason}: {say_count(len(job_ids), 'job')}, such as {', '.join(job_ids[:3])}.")
    if schedule:
        schedule.write_text(csv_text(result.scenario_jobs[["job_id", "wait_s"]]), "utf-8")
    if as_json:
        say_json(
            {
                "baseline": asdict(result.baseline),
                "scenario": asdict(result.scenario),
                "settings": asdict(scenario),
                "recorded_mean_wait_s": result.recorded_mean_wait_s,
                "usable_shares": result.usable_shares,
                "not_replayed": {reason: len(job_ids) for reason, job_ids in result.left_out.items()},
            }
        )
        return
    say(headline(result) + "\n", "bold")
    rows = [(label, words(result.baseline), words(result.scenario)) for label, words in FIGURE_ROWS.items()]
    say_table(rows, ("Simulated", "Baseline", "Scenario"), numbers_from=1)
    say(f"\nThe recorded mean wait is {say_duration(result.recorded_mean_wait_s)}.")
