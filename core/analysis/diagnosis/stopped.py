"""Jobs that the machine, the scheduler or a person stopped."""

from ...jobs.units import known
from .case import Case, Verdict


def node_failure(case: Case) -> Verdict | None:
    job = case.job
    if job.state not in {"NODE_FAIL", "BOOT_FAIL"}:
        return None
    what = "could not be started" if job.state == "BOOT_FAIL" else f"failed{case.after}"
    node = job.failed_node if known(job.failed_node) else job.node_list if job.nodes == 1 else None
    return Verdict(
        "node_failure",
        "certain",
        f"A node under this job {what}. That was not your doing.",
        [case.recorded(), *([f"The node was {node}."] if known(node) else [])],
        ["Submit it again as it is. With this line, Slurm does that for you next time."],
        {"requeue": ""},
    )


def preempted(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "PREEMPTED":
        return None
    places = [f"{kind} {name}" for kind, name in (("partition", job.partition), ("QOS", job.qos)) if known(name)]
    return Verdict(
        "preempted",
        "certain",
        f"A more urgent job took this job's nodes{case.after}. Nothing was wrong with yours.",
        [case.recorded(), *([f"It ran in {' with '.join(places)}."] if places else [])],
        ["Choose a partition or QOS that is not preempted, or save checkpoints and let Slurm restart it."],
        {"requeue": ""},
    )


def cancelled(case: Case) -> Verdict | None:
    job, who = case.job, case.job.cancelled_by
    if job.state != "CANCELLED":
        return None
    when = case.after if job.started == 1 else " before it started"
    evidence = [case.recorded()]
    if not known(who):
        others = ["cancelled_by_owner", "cancelled_by_other", *(["dependency_failed"] if job.started != 1 else [])]
        sentence = f"This job was cancelled{when}; the data does not say by whom."
        return Verdict("cancelled", "certain", sentence, evidence, alternatives=others)
    owner = f"{job.uid:.0f}" if who.isdigit() and known(job.uid) else job.user
    if who == owner:
        sentence = f"This job was cancelled from its owner's account{when}."
        advice = ["If that was not you, look for a tool that acts as you: a workflow manager, a portal or Ctrl-C."]
        return Verdict(
            "cancelled_by_owner",
            "certain",
            sentence,
            [*evidence, f"Its owner is {who}." if who == job.user else f"Its owner has the uid {who}."],
            advice,
        )
    if who in {"0", "root"} and job.user != "root":
        by, certain = "staff, or one of the centre's tools", True
    elif who.isdigit() and not known(job.uid):
        sentence = f"This job was cancelled{when} by the user with uid {who}."
        advice = [f"If the command id -u prints {who}, that was you, or a tool acting as you."]
        others = ["cancelled_by_owner", "cancelled_by_other"]
        return Verdict("cancelled", "certain", sentence, evidence, advice, alternatives=others)
    else:
        by, certain = "someone other than its owner", known(owner)
    if known(job.admin_comment):
        evidence.append(f"Staff noted: {job.admin_comment}")
    return Verdict(
        "cancelled_by_other",
        "certain" if certain else "likely",
        f"This job was cancelled{when} by {by}.",
        evidence,
        ["Ask staff why before you submit it again. Accounting does not record the motive."],
    )
