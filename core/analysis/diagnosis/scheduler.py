"""The rules for jobs that have not ended, and for those that Slurm, the machine or a person stopped."""

import math
import re

from ...jobs.clock import HOUR_S, MINUTE_S
from ...jobs.sbatch import requested_limit_s, slurm_memory
from ...jobs.table import RUNAWAY_AFTER_S
from ...jobs.units import known, slurm_duration
from .case import WARN_BEFORE_THE_END, Case, Certainty, Diagnosis, Fact, Row, step_records

NEAR_REQUEST_SHARE = 0.9

_SIGKILL = 9
_WELL_SHORT_SHARE = 0.9
_ORIGINAL_LIMIT = re.compile(r"\borig(?:_limit)?=(\d+)")
# What a job waits for, by the pattern of Slurm's Reason.
_OBSTACLES = {
    "failed_dependency": "DependencyNeverSatisfied",
    "dependency": "Dependency",
    "owners_hold": "JobHeldUser",
    "staffs_hold": "JobHeldAdmin|.*requeued.held|JobHoldMaxRequeue",
    "begin_time": "BeginTime",
    "array_limit": "JobArrayTaskLimit",
    "too_long": "PartitionTimeLimit|.*MaxWall.*",
    "too_large": "Partition(NodeLimit|Config)|BadConstraints|.*PerJob.*",
    "nodes_down": "Partition(Down|Inactive)|ReqNodeNotAvail.*|Reservation|Nodes required.*",
    "usage_limit": "(QOS|Assoc).*",
    "licence": "Licenses",
    "free_nodes": "Resources",
    "priority": "Priority",
}


def pending(case: Case) -> Diagnosis | None:
    job = case.job
    if job.state != "PENDING":
        return None
    reason = job.reason if known(job.reason) else ""
    otherwise = "not_eligible" if known(job.submit_ts) and not known(job.eligible_ts) else "unknown"
    obstacle = next((name for name, pattern in _OBSTACLES.items() if re.fullmatch(pattern, reason)), otherwise)
    evidence = [Fact("reason", reason=reason) if reason else Fact("no_reason")]
    advice = [] if obstacle == "free_nodes" else [Fact("end_the_wait", obstacle=obstacle)]
    return Diagnosis("pending", "certain", Fact("waiting", obstacle=obstacle), evidence, advice)


def unfinished(case: Case) -> Diagnosis | None:
    job = case.job
    if job.state == "SUSPENDED":
        return Diagnosis("suspended", "certain", Fact("suspended"), [case.record], [Fact("await_resuming")])
    if job.state not in {"RUNNING", "COMPLETING", "CONFIGURING"}:
        return None
    if job.elapsed_s > job.limit_s + RUNAWAY_AFTER_S:
        evidence = [Fact("far_past_limit", elapsed_s=job.elapsed_s, limit_s=job.limit_s)]
        return Diagnosis("running", "possible", Fact("runaway"), evidence, [Fact("mend_record")], {}, ["unknown"])
    return Diagnosis("running", "certain", Fact("running", elapsed_s=job.elapsed_s), [case.record])


def moved_on(case: Case) -> Diagnosis | None:
    if case.job.state not in {"REQUEUED", "RESIZING", "REVOKED"}:
        return None
    return Diagnosis("requeued", "certain", Fact(case.job.state.lower()), [case.record])


def deadline(case: Case) -> Diagnosis | None:
    if case.job.state != "DEADLINE":
        return None
    return Diagnosis("deadline", "certain", Fact("deadline"), [case.record], [Fact("later_deadline")])


def dependency_failed(case: Case) -> Diagnosis | None:
    job = case.job
    if job.state != "CANCELLED" or job.started == 1 or known(job.cancelled_by):
        return None
    if "Dependency" in str(job.reason):
        clue = Fact("last_reason", reason=job.reason)
    elif known(job.uid) and known(job.submit_ts) and not known(job.eligible_ts):
        clue = Fact("never_eligible")
    else:
        return None
    evidence, advice = [Fact("no_canceller"), clue], [Fact("mend_dependency")]
    return Diagnosis("dependency_failed", "likely", Fact("dependency_failed"), evidence, advice, {}, ["cancelled"])


def node_failure(case: Case) -> Diagnosis | None:
    job, evidence = case.job, [case.record]
    if job.state not in {"NODE_FAIL", "BOOT_FAIL"}:
        return None
    if known(job.failed_node):
        evidence.append(Fact("node", node=job.failed_node))
    elif job.nodes == 1 and known(job.node_list):
        evidence.append(Fact("node", node=job.node_list))
    finding = Fact(job.state.lower(), elapsed_s=job.elapsed_s)
    return Diagnosis("node_failure", "certain", finding, evidence, [Fact("requeue")], {"requeue": ""})


def preempted(case: Case) -> Diagnosis | None:
    job, evidence = case.job, [case.record]
    if job.state != "PREEMPTED":
        return None
    if known(job.partition) or known(job.qos):
        evidence.append(Fact("place", job=job))
    finding = Fact("preempted", elapsed_s=job.elapsed_s)
    return Diagnosis("preempted", "certain", finding, evidence, [Fact("avoid_preemption")], {"requeue": ""})


def cancelled(case: Case) -> Diagnosis | None:
    job, who, evidence = case.job, case.job.cancelled_by, [case.record]
    if job.state != "CANCELLED":
        return None
    either = ["cancelled_by_owner", "cancelled_by_other"]
    if not known(who):
        others = either if job.started == 1 else [*either, "dependency_failed"]
        return Diagnosis("cancelled", "certain", Fact("cancelled", job=job), evidence, alternatives=others)
    owner = f"{job.uid:.0f}" if who.isdigit() and known(job.uid) else job.user
    if who == owner:
        evidence.append(Fact("owner" if who == job.user else "owners_uid", who=who))
        finding = Fact("cancelled_by_owner", job=job)
        return Diagnosis("cancelled_by_owner", "certain", finding, evidence, [Fact("look_for_a_tool")])
    by_staff = who in {"0", "root"} and job.user != "root"
    if not by_staff and who.isdigit() and not known(job.uid):
        finding, advice = Fact("cancelled_by_uid", job=job, uid=who), [Fact("check_uid", uid=who)]
        return Diagnosis("cancelled", "certain", finding, evidence, advice, alternatives=either)
    if known(job.admin_comment):
        evidence.append(Fact("staffs_comment", comment=job.admin_comment))
    finding = Fact("cancelled_by_staff" if by_staff else "cancelled_by_other", job=job)
    certainty: Certainty = "certain" if by_staff or known(owner) else "likely"
    return Diagnosis("cancelled_by_other", certainty, finding, evidence, [Fact("ask_staff_why")])


def out_of_memory(case: Case) -> Diagnosis | None:
    job, steps = case.job, case.steps_in("OUT_OF_MEMORY")
    if job.state == "OUT_OF_MEMORY":
        return _short_of_memory(case, "certain", Fact("out_of_memory", elapsed_s=job.elapsed_s), steps, [])
    if not steps or job.state == "CANCELLED":
        return None
    kind, others = {
        "COMPLETED": ("step_out_of_memory_but_completed", ["step_failed"]),
        "TIMEOUT": ("step_out_of_memory_and_hung", ["timeout"]),
    }.get(job.state, ("step_out_of_memory", []))
    return _short_of_memory(case, "likely", Fact(kind, step=steps[-1]), steps, others)


def killed_for_memory(case: Case) -> Diagnosis | None:
    """Without cgroups, Slurm polls the memory and kills the step itself."""
    job = case.job
    killed = [step for step in case.steps if step.exit_signal == _SIGKILL]
    by_slurm = any(step.cancelled_by in {"0", "root"} for step in killed)
    by_signal = _SIGKILL in {job.exit_signal, job.exit_code - 128}
    by_signal |= case.exit_may_lack_128 and job.exit_code == _SIGKILL
    if job.state != "FAILED" or not (killed or by_signal):
        return None
    if job.peak_mem_mb > job.req_mem_mb and (by_slurm or job.peak_mem_is_bound != 1):
        return _short_of_memory(case, "likely", Fact("over_memory", elapsed_s=job.elapsed_s), killed, ["signal"])
    if by_slurm or job.peak_mem_mb >= NEAR_REQUEST_SHARE * job.req_mem_mb:
        return _short_of_memory(case, "possible", Fact("near_memory", elapsed_s=job.elapsed_s), killed, ["signal"])
    return None


def _short_of_memory(case: Case, certainty: Certainty, finding: Fact, steps: list[Row], others: list[str]) -> Diagnosis:
    job, evidence = case.job, [case.record, *step_records(steps)]
    if known(job.req_mem_mb):
        kind = "memory_asked_and_peak" if known(job.peak_mem_mb) else "memory_asked"
        evidence.append(Fact(kind, asked_mb=job.req_mem_mb, peak_mb=job.peak_mem_mb))
    nodes = job.nodes if job.nodes >= 1 else 1
    had_mb, options = job.req_mem_mb / nodes, {}
    if not known(had_mb):
        remedy = "some_more_memory"
    elif had_mb >= 0.93 * case.max_mem_mb:
        remedy = "more_nodes"
    else:
        remedy = "more_memory"
        options["mem"] = slurm_memory(max(2 * had_mb, 1.25 * job.peak_mem_mb / nodes), case.max_mem_mb)
    return Diagnosis("out_of_memory", certainty, finding, evidence, [Fact(remedy)], options, others)


def timeout(case: Case) -> Diagnosis | None:
    job = case.job
    if job.state != "TIMEOUT":
        return None
    inferred = job.state_inferred == 1
    evidence = [Fact("state_inferred") if inferred else case.record]
    if known(job.elapsed_s + job.limit_s):
        evidence.append(Fact("runtime_and_limit", elapsed_s=job.elapsed_s, limit_s=job.limit_s))
    if job.elapsed_s < min(_WELL_SHORT_SHARE * job.limit_s, job.limit_s - MINUTE_S):
        return _stopped_early(case, evidence)
    if (asked_s := _limit_asked_for_s(case)) > job.limit_s:
        finding, evidence = Fact("limit_lowered", asked_s=asked_s, limit_s=job.limit_s), [*evidence, Fact("was_longer")]
        return Diagnosis("timeout", "certain", finding, evidence, [Fact("ask_who_lowered_it")])
    finding = Fact("timeout" if known(job.limit_s) else "timeout_of_unknown_limit", limit_s=job.limit_s)
    remedy, options = _more_time(case)
    return Diagnosis("timeout", "likely" if inferred else "certain", finding, evidence, [Fact(remedy)], options)


def _limit_asked_for_s(case: Case) -> float:
    """Accounting keeps only the last limit, but the command line or a note may have the first."""
    if noted := _ORIGINAL_LIMIT.search(str(case.job.admin_comment)):
        return float(noted[1]) * MINUTE_S
    return requested_limit_s(case.job.submit_line) if known(case.job.submit_line) else math.nan


def _more_time(case: Case) -> tuple[str, dict[str, str]]:
    limit_s = case.job.limit_s
    if not known(limit_s):
        return "some_more_time", {}
    if limit_s >= case.max_limit_s:
        return "checkpoints", WARN_BEFORE_THE_END
    step_s = HOUR_S if limit_s >= HOUR_S else MINUTE_S
    return "more_time", {"time": slurm_duration(min(math.ceil(2 * limit_s / step_s) * step_s, case.max_limit_s))}


def _stopped_early(case: Case, evidence: list[Fact]) -> Diagnosis:
    if known(case.job.reservation):
        finding = Fact("reservation_ended", reservation=case.job.reservation)
        return Diagnosis("timeout", "likely", finding, evidence, [Fact("start_earlier")])
    if case.steps and not any(step.step_id == "batch" for step in case.steps):
        return Diagnosis("timeout", "possible", Fact("client_lost"), evidence, [Fact("use_sbatch")])
    return Diagnosis("timeout", "possible", Fact("budget_ran_out"), evidence, [Fact("see_controllers_log")])


def step_timeout(case: Case) -> Diagnosis | None:
    if not (steps := case.steps_in("TIMEOUT")) or case.job.state == "CANCELLED":
        return None
    finding, evidence = Fact("step_timeout", step=steps[-1]), [case.record, *step_records(steps[-1:])]
    others = ["step_failed"] if case.job.state == "COMPLETED" else []
    return Diagnosis("step_timeout", "certain", finding, evidence, [Fact("more_time_for_step")], {}, others)
