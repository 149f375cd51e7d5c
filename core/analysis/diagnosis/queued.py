"""Jobs that have not ended, or that ended before they could start."""

import re

from ...jobs.table import RUNAWAY_AFTER_S
from ...jobs.units import known, say_duration
from .case import Case, Verdict

# For each pattern of Slurm's Reason: why the job waits, and what to do.
_WAITING = {
    "DependencyNeverSatisfied": (
        "a job that it depends on did not end as required, so it will never start",
        "Cancel it with scancel, mend the job that it depends on, and submit both again.",
    ),
    "Dependency": ("it depends on another job", "Check that job: if it failed, this one never starts."),
    "JobHeldUser": ("it was put on hold by its owner", "Release it with scontrol release."),
    "JobHeldAdmin|.*requeued.held|JobHoldMaxRequeue": ("it is held by staff or by Slurm", "Ask staff to release it."),
    "BeginTime": ("it may not start before a set time", "It starts by itself after that time."),
    "JobArrayTaskLimit": ("its array may run only so many tasks at once", "It starts when another task ends."),
    "PartitionTimeLimit|.*MaxWall.*": (
        "it asks for more time than is allowed, so it will not start",
        "Lower its limit with scontrol update, or choose another partition.",
    ),
    "Partition(NodeLimit|Config)|BadConstraints|.*PerJob.*": (
        "it asks for more than any job may have there, so it will not start",
        "Submit it again with a smaller request, or to another partition.",
    ),
    "Partition(Down|Inactive)|ReqNodeNotAvail.*|Reservation|Nodes required.*": (
        "the nodes that it needs are down or reserved",
        "Before maintenance, a limit that ends in time lets it start.",
    ),
    "(QOS|Assoc).*": (
        "you or your account have reached a limit on use",
        "It starts when your other jobs end, or the budget is raised.",
    ),
    "Licenses": ("a licence that it needs is in use", "It starts when one is free."),
    "Resources": ("it is next in line, and waits for nodes to come free", ""),
    "Priority": ("other jobs are ahead of it", "A shorter time limit helps it into gaps."),
}


def pending(case: Case) -> Verdict | None:
    if case.job.state != "PENDING":
        return None
    reason = case.job.reason if known(case.job.reason) else ""
    fitting = (words for pattern, words in _WAITING.items() if re.fullmatch(pattern, reason))
    why, advice = next(fitting, ("", "squeue shows the current reason."))
    if not why and not known(case.job.eligible_ts) and known(case.job.submit_ts):
        why = "it is probably held, or waits for another job, a start time or its array's turn"
    evidence = [f"The last reason that Slurm recorded is {reason}."] if reason else []
    evidence = evidence or ["Accounting has no reason, as is usual when other jobs are ahead."]
    sentence = f"This job is still waiting{f': {why}' if why else ''}."
    return Verdict("pending", "certain", sentence, evidence, [advice] if advice else [])


def unfinished(case: Case) -> Verdict | None:
    job, evidence = case.job, [case.recorded()]
    if job.state == "SUSPENDED":
        sentence = "This job is paused by staff or for a more urgent job. It has not been killed."
        return Verdict("suspended", "certain", sentence, evidence, ["It goes on when it is resumed."])
    if job.state not in {"RUNNING", "COMPLETING", "CONFIGURING"}:
        return None
    if job.elapsed_s > job.limit_s + RUNAWAY_AFTER_S:
        return Verdict(
            "running",
            "possible",
            "Accounting still lists this job as running, but that record is probably stale.",
            [f"It shows {say_duration(job.elapsed_s)}, against a limit of {say_duration(job.limit_s)}."],
            ["Staff can mend the record with sacctmgr show runawayjobs."],
            alternatives=["unknown"],
        )
    return Verdict("running", "certain", f"This job was still running{case.after}, when it was last seen.", evidence)


def moved_on(case: Case) -> Verdict | None:
    sentences = {
        "REQUEUED": "This job was put back in the queue, and its next attempt is not in the data.",
        "RESIZING": "This job changed its size and went on; the rest is not in the data.",
        "REVOKED": "This job was not killed: another cluster of the federation ran it.",
    }
    if case.job.state not in sentences:
        return None
    return Verdict("requeued", "certain", sentences[case.job.state], [case.recorded()])


def deadline(case: Case) -> Verdict | None:
    if case.job.state != "DEADLINE":
        return None
    sentence = "Slurm removed this job because it could not finish by its deadline."
    advice = ["Give a later --deadline or a shorter --time: the whole limit must fit before the deadline."]
    return Verdict("deadline", "certain", sentence, [case.recorded()], advice)


def dependency_failed(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "CANCELLED" or job.started == 1 or known(job.cancelled_by):
        return None
    if "Dependency" in str(job.reason):
        clue = f"Its last reason for waiting was {job.reason}."
    elif known(job.uid) and known(job.submit_ts) and not known(job.eligible_ts):
        clue = "It never became eligible to run."
    else:
        return None
    return Verdict(
        "dependency_failed",
        "likely",
        "This job never ran, because a job that it depended on did not end as required.",
        ["Slurm cancelled it in the queue, and names nobody who asked for that.", clue],
        ["Look up the job in its --dependency, mend that, and submit both again."],
        alternatives=["cancelled"],
    )
