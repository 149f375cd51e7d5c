"""Advice in words, for the page and the command alike."""

from ....core.jobs.units import known, say_duration, say_share
from ....core.services.jobs.advice import Advised


def advice_headline(found: Advised) -> str:
    advice, options = found.advice, found.advice.options
    amounts = [say_duration(advice.limit_s)] if "time" in options else []
    amounts += [f"{options['mem']} of memory a node"] if "mem" in options else []
    if not amounts:
        return "Keep the request, and add this line."
    chance = f" The chance of reaching that limit is {say_share(advice.timeout_chance)}."
    return f"Ask for {' and '.join(amounts)}.{chance if known(advice.timeout_chance) else ''}"


def advice_notes(found: Advised) -> list[str]:
    waits = {found.advice.limit_s: found.wait_as_advised_s, found.request.limit_s: found.wait_as_asked_s}
    # Where shorter limits waited longer, that tells of who asked for them, and not of the limit.
    if (found.advice.limit_s - found.request.limit_s) * (found.wait_as_advised_s - found.wait_as_asked_s) < 0:
        del waits[found.request.limit_s]
    told = [
        f"{say_duration(wait_s)} with about {say_duration(limit_s)}"
        for limit_s, wait_s in waits.items()
        if known(wait_s)
    ]
    usual = [f"Jobs of this size in this partition typically waited {', and '.join(told)}."] if told else []
    return [*found.advice.notes, *usual]
