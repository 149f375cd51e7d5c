"""Advice in words, for the page and the command alike."""

from ....core.advise.request import Advised, Note, NoteKind
from ....core.jobs.units import known, say_count, say_duration, say_memory, say_share
from ....core.predict.runtime.model import FEWEST_JOBS, FEWEST_OWN_JOBS
from ..jobs.text import word_diagnosis

_PLAIN_NOTES = {
    NoteKind.NEW_NAME: "No job of yours has had this name, so this rests on your other jobs.",
    NoteKind.STOPS_ITSELF: "Such jobs stop by themselves just before their limit, so they would fill more time too.",
    NoteKind.MEMORY_NOT_MEASURED: "The memory of your recent jobs was not measured, so there is no advice on --mem.",
}
_LONGEST_LIMITS = {
    NoteKind.PARTITION_MAXIMUM: "is all that the partition allows",
    NoteKind.END_OF_HISTORY: "is as far as the history reaches",
}


def advice_headline(advised: Advised) -> str:
    advice, options = advised.advice, advised.advice.options
    amounts = [say_duration(advice.limit_s)] if "time" in options else []
    amounts += [f"{options['mem']} of memory a node"] if "mem" in options else []
    if not amounts:
        return "Keep the request, and add this line."
    chance = f" The chance of reaching that limit is {say_share(advice.timeout_chance)}."
    return f"Ask for {' and '.join(amounts)}.{chance if known(advice.timeout_chance) else ''}"


def advice_notes(advised: Advised) -> list[str]:
    return [*map(say_note, advised.advice.notes), *say_waits(advised)]


def say_note(note: Note) -> str:
    if note.verdict:
        verdict = word_diagnosis(note.verdict)
        outbid = ["At this risk, such jobs need more than its verdict's first try."]
        remedy = outbid if note.kind is NoteKind.MORE_THAN_VERDICT else verdict.advice
        return " ".join([f"Job {note.job_id}: {verdict.sentence}", *remedy])
    if note.kind is NoteKind.TOO_LITTLE_HISTORY:
        return too_little_history(note.jobs)
    if note.kind is NoteKind.NODE_TOO_SMALL:
        return f"A node has at most {say_memory(note.mem_mb)}, which such jobs may not find enough."
    if note.kind in _LONGEST_LIMITS:
        longest = f"{say_duration(note.limit_s)} {_LONGEST_LIMITS[note.kind]}"
        return f"{longest}, and {say_share(note.chance)} of such jobs use all of it. Save checkpoints."
    return _PLAIN_NOTES[note.kind]


def too_little_history(own_jobs: int) -> str:
    lack = f"the model has learned from fewer than {FEWEST_JOBS} jobs"
    if own_jobs < FEWEST_OWN_JOBS:
        lack = f"the data has {say_count(own_jobs, 'ended job')} of this user, and it takes {FEWEST_OWN_JOBS}"
    return f"There is too little history to advise: {lack}. Keep your request until more have run."


def say_waits(advised: Advised) -> list[str]:
    """A sentence on how long such jobs waited, or none."""
    waits = {advised.advice.limit_s: advised.wait_as_advised_s, advised.request.limit_s: advised.wait_as_asked_s}
    # Where shorter limits waited longer, that tells of who asked for them, and not of the limit.
    if (advised.advice.limit_s - advised.request.limit_s) * (advised.wait_as_advised_s - advised.wait_as_asked_s) < 0:
        del waits[advised.request.limit_s]
    told = [
        f"{say_duration(wait_s)} with about {say_duration(limit_s)}"
        for limit_s, wait_s in waits.items()
        if known(wait_s)
    ]
    return [f"Jobs of this size in this partition typically waited {', and '.join(told)}."] if told else []
