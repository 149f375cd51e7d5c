"""`summary` and `findings`."""

from ... import documents
from ...cli.options import Json, asks_about_jobs, note_if_empty, note_unknown_names
from ...cli.output import note, say, say_json, say_table
from ...question import Question


@asks_about_jobs
def summary(question: Question, as_json: Json = False) -> None:
    """Success rate, outcomes, CPU hours and utilization."""
    from ....core.services.usage import overview
    from .text import summary_rows

    note_if_empty(question)
    found = documents.summary(question)
    for warning in found["warnings"]:
        note(warning)
    if as_json:
        say_json(found)
    else:
        say_table(summary_rows(overview.summary(*question.asking)))


@asks_about_jobs
def findings(question: Question, as_json: Json = False) -> None:
    """What needs attention, weightiest first: hours lost, idle gaps, bursts, loose limits and suspect nodes."""
    from ....core.services.usage import inventory, overview

    note_unknown_names(question)
    found = overview.attention(*question.asking) if inventory.matches(*question.asking) else []
    if as_json:
        say_json({"findings": [{"topic": own.topic, "headline": own.headline, "detail": own.detail} for own in found]})
        return
    for rank, finding in enumerate(found, 1):
        say(f"{rank}. {finding.headline}", "bold")
        say(f"   {finding.detail}")
    if not found:
        say("Nothing stands out in these jobs.")
