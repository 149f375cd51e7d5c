"""Doubts about the data, in words."""

from collections.abc import Iterable

from ....core.analysis.outcomes.quality import Doubt
from ....core.jobs.units import say_count, say_share

_DOUBTS = {
    "no_status": "No status is recorded for {jobs}; the rate leaves them out.",
    "all_complete": "This source's status says little: nearly every job counts as completed, though {share} ran right "
    "up to their limit. The success rate is too high.",
    "timeout_inferred": "{timeouts} inferred: SWF has no such status, so these are the jobs that did not complete and "
    "ran up to their limit.",
    "runaway": "Still running more than a day past the limit: {jobs}. Such records are usually stale, so their use is "
    "cut at the limit. sacctmgr show runawayjobs lists and mends them.",
    "was_suspended": "Suspended for a time: {jobs}. Accounting does not say when, so the timeline draws them "
    "unbroken, and their use is spread evenly.",
    "has_implausible_cpu_time": "CPU time is implausible for {jobs}; efficiency leaves them out.",
    "filled_memory": "{share} of completed jobs used all the memory they asked for. Slurm probably counts the page "
    "cache here, so a high peak does not prove a need.",
    "is_timeless": "No time is recorded for {jobs}; a date filter leaves them out.",
    "limit_inferred": "The limit of {jobs} is inferred from the partition's maximum.",
    "overload": "Jobs hold {share} of the capacity ({source}). Import a current node list, or set the capacity in the "
    "settings.",
}


def say_doubts(doubts: Iterable[Doubt]) -> list[str]:
    return [
        _DOUBTS[kind].format(
            jobs=say_count(amount, "job"), timeouts=say_count(amount, "timeout"), share=say_share(amount), source=source
        )
        for kind, amount, source in doubts
    ]
