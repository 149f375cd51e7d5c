"""Jobs that ran out of time or memory."""

import math
import re

from ...jobs.clock import HOUR_S, MINUTE_S
from ...jobs.sbatch import requested_limit_s, slurm_memory
from ...jobs.units import known, say_duration, say_memory, slurm_duration
from .case import HOW_TO_BE_WARNED, WARN_BEFORE_THE_END, Case, Certainty, Verdict, recorded_step, say_step

_SIGKILL = 9
_WELL_SHORT_SHARE = 0.9
_NEAR_REQUEST_SHARE = 0.9
_ORIGINAL_LIMIT = re.compile(r"\borig(?:_limit)?=(\d+)")


def out_of_memory(case: Case) -> Verdict | None:
    job, steps = case.job, case.steps_in("OUT_OF_MEMORY")
    evidence = [case.recorded(), *map(recorded_step, steps[:3])]
    if job.state == "OUT_OF_MEMORY":
        return _memory_verdict(case, "certain", f"This job ran out of memory{case.after}.", evidence, [])
    if not steps or job.state == "CANCELLED":
        return None
    sentence = f"This job ran out of memory in {say_step(steps[-1])}"
    if job.state == "COMPLETED":
        sentence += ", although its script went on to the end. Check its results."
    elif job.state == "TIMEOUT":
        sentence += ", and probably hung from then until its time limit."
    else:
        sentence += "."
    others = {"TIMEOUT": ["timeout"], "COMPLETED": ["step_failed"]}.get(job.state, [])
    return _memory_verdict(case, "likely", sentence, evidence, others)


def killed_for_memory(case: Case) -> Verdict | None:
    """Without cgroups, Slurm polls the memory and kills the step itself."""
    job = case.job
    killed = [step for step in case.steps if step.exit_signal == _SIGKILL]
    by_slurm = [step for step in killed if step.cancelled_by in {"0", "root"}]
    by_signal = _SIGKILL in {job.exit_signal, job.exit_code - 128, job.exit_code * case.exit_may_lack_128}
    if job.state != "FAILED" or not (killed or by_signal):
        return None
    evidence = [case.recorded(), *map(recorded_step, killed[:3])]
    if job.peak_mem_mb > job.req_mem_mb and (by_slurm or job.peak_mem_is_bound != 1):
        sentence = f"This job was killed{case.after} for using more memory than it asked for."
        return _memory_verdict(case, "likely", sentence, evidence, ["signal"])
    if by_slurm or job.peak_mem_mb >= _NEAR_REQUEST_SHARE * job.req_mem_mb:
        sentence = f"This job was killed{case.after}, perhaps for running out of memory."
        return _memory_verdict(case, "possible", sentence, evidence, ["signal"])
    return None


def _memory_verdict(case: Case, certainty: Certainty, sentence: str, evidence: list[str], others: list[str]) -> Verdict:
    job = case.job
    if known(job.req_mem_mb):
        peak = f" The most that was measured is {say_memory(job.peak_mem_mb)}." if known(job.peak_mem_mb) else ""
        evidence = [*evidence, f"It asked for {say_memory(job.req_mem_mb)}.{peak}"]
    nodes = job.nodes if job.nodes >= 1 else 1
    had_mb = job.req_mem_mb / nodes
    wanted_mb = max(2 * had_mb, 1.25 * job.peak_mem_mb / nodes)
    options = {}
    if not known(had_mb):
        advice = "Ask for more memory with --mem."
    elif had_mb >= 0.93 * case.max_mem_mb:
        advice = "It had all of a node's memory. Spread it over more nodes, or use larger ones."
    else:
        advice = (
            "Ask for more memory. The true need is not known, so this is a first try. It is for each node, and "
            "takes the place of any --mem-per-cpu."
        )
        options["mem"] = slurm_memory(wanted_mb, case.max_mem_mb)
    return Verdict("out_of_memory", certainty, sentence, evidence, [advice], options, others)


def timeout(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "TIMEOUT":
        return None
    ran = f"It ran for {say_duration(job.elapsed_s)}; its limit was {say_duration(job.limit_s)}."
    inferred = job.state_inferred == 1
    source = "The data says only that it did not complete." if inferred else case.recorded()
    evidence = [source, *([ran] if known(job.elapsed_s + job.limit_s) else [])]
    if job.elapsed_s < min(_WELL_SHORT_SHARE * job.limit_s, job.limit_s - MINUTE_S):
        return _stopped_early(case, evidence)
    if (asked_s := _limit_asked_for_s(case)) > job.limit_s:
        return Verdict(
            "timeout",
            "certain",
            f"This job timed out because its limit was lowered from {say_duration(asked_s)} to "
            f"{say_duration(job.limit_s)} after it was submitted.",
            [*evidence, "The limit that it was submitted with is longer than its last one."],
            ["Asking for more time will not help. Ask staff who lowered it; --time-min lets Slurm do so."],
        )
    limit = f" of {say_duration(job.limit_s)}" if known(job.limit_s) else ""
    sentence = f"This job was stopped because it reached its time limit{limit}."
    advice, options = _more_time(case)
    return Verdict("timeout", "likely" if inferred else "certain", sentence, evidence, [advice], options)


def _limit_asked_for_s(case: Case) -> float:
    """Accounting keeps only the last limit, but the command line or a note may have the first."""
    if noted := _ORIGINAL_LIMIT.search(str(case.job.admin_comment)):
        return float(noted[1]) * MINUTE_S
    return requested_limit_s(case.job.submit_line) if known(case.job.submit_line) else math.nan


def _more_time(case: Case) -> tuple[str, dict[str, str]]:
    limit_s = case.job.limit_s
    if not known(limit_s):
        return "Ask for more time with --time, or save checkpoints and restart from them.", {}
    if limit_s >= case.max_limit_s:
        advice = "That is the most that its partition allows. Save checkpoints and restart from them."
        return f"{advice} {HOW_TO_BE_WARNED}", WARN_BEFORE_THE_END
    step_s = HOUR_S if limit_s >= HOUR_S else MINUTE_S
    wanted_s = min(math.ceil(2 * limit_s / step_s) * step_s, case.max_limit_s)
    advice = "Ask for more time, or save checkpoints. How long it needs is not known, so this is a first try."
    return advice, {"time": slurm_duration(wanted_s)}


def _stopped_early(case: Case, evidence: list[str]) -> Verdict:
    certainty: Certainty = "possible"
    if known(case.job.reservation):
        why, certainty = f"its reservation, {case.job.reservation}, ended", "likely"
        advice = "Start it earlier in the reservation, or ask staff to extend that."
    elif case.steps and not any(step.step_id == "batch" for step in case.steps):
        why, advice = "its srun or salloc stopped responding", "Submit long work with sbatch."
    else:
        why, advice = ("a budget of its account or QOS ran out", "Ask staff to look in the controller's log.")
    hedge = "probably" if certainty == "likely" else "perhaps"
    sentence = f"Slurm stopped this job well before its time limit, {hedge} because {why}."
    return Verdict("timeout", certainty, sentence, evidence, [f"More --time will not help. {advice}"])


def step_timeout(case: Case) -> Verdict | None:
    if not (steps := case.steps_in("TIMEOUT")) or case.job.state == "CANCELLED":
        return None
    return Verdict(
        "step_timeout",
        "certain",
        f"The job had time left, but {say_step(steps[-1])} reached a time limit of its own.",
        [case.recorded(), recorded_step(steps[-1])],
        ["Raise or remove the --time of that srun. The job's own limit can stay."],
        alternatives=(["step_failed"] if case.job.state == "COMPLETED" else []),
    )
