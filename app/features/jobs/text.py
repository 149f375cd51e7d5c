"""A job's diagnosis, an array's summary and a log's messages, in words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any, NamedTuple

import pandas as pd

from ....core.analysis.diagnosis.arrays import ArraySummary
from ....core.analysis.diagnosis.case import Diagnosis, Fact, Row, Verdict, say_after, say_ending
from ....core.analysis.diagnosis.log_tail import messages_in
from ....core.jobs.outcomes import OUTCOME_LABELS
from ....core.jobs.units import known, say_count, say_duration, say_memory

HOW_TO_BE_WARNED = (
    "This line signals the script five minutes before the end, which kills a script that does not catch it. So "
    "first set a trap for USR1 that saves, run the program with & at the end of its line, and put wait after it."
)
_EARLY = "Slurm stopped this job well before its time limit, "
_NOT_MORE_TIME = "More --time will not help. "

# The words for each kind of fact. What follows a colon in braces is one of _FORMATS, or a number's format.
_FINDINGS = {
    "waiting": "This job is still waiting{obstacle:why_it_waits}.",
    "suspended": "This job is paused by staff or for a more urgent job. It has not been killed.",
    "runaway": "Accounting still lists this job as running, but that record is probably stale.",
    "running": "This job was still running{elapsed_s:after}, when it was last seen.",
    "requeued": "This job was put back in the queue, and its next attempt is not in the data.",
    "resizing": "This job changed its size and went on; the rest is not in the data.",
    "revoked": "This job was not killed: another cluster of the federation ran it.",
    "deadline": "Slurm removed this job because it could not finish by its deadline.",
    "dependency_failed": "This job never ran, because a job that it depended on did not end as required.",
    "node_fail": "A node under this job failed{elapsed_s:after}. That was not your doing.",
    "boot_fail": "A node under this job could not be started. That was not your doing.",
    "preempted": "A more urgent job took this job's nodes{elapsed_s:after}. Nothing was wrong with yours.",
    "cancelled": "This job was cancelled{job:when}; the data does not say by whom.",
    "cancelled_by_owner": "This job was cancelled from its owner's account{job:when}.",
    "cancelled_by_uid": "This job was cancelled{job:when} by the user with uid {uid}.",
    "cancelled_by_staff": "This job was cancelled{job:when} by staff, or one of the centre's tools.",
    "cancelled_by_other": "This job was cancelled{job:when} by someone other than its owner.",
    "out_of_memory": "This job ran out of memory{elapsed_s:after}.",
    "step_out_of_memory": "This job ran out of memory in {step:step}.",
    "step_out_of_memory_but_completed": "This job ran out of memory in {step:step}, although its script went on to "
    "the end. Check its results.",
    "step_out_of_memory_and_hung": "This job ran out of memory in {step:step}, and probably hung from then until its "
    "time limit.",
    "over_memory": "This job was killed{elapsed_s:after} for using more memory than it asked for.",
    "near_memory": "This job was killed{elapsed_s:after}, perhaps for running out of memory.",
    "timeout": "This job was stopped because it reached its time limit of {limit_s:duration}.",
    "timeout_of_unknown_limit": "This job was stopped because it reached its time limit.",
    "limit_lowered": "This job timed out because its limit was lowered from {asked_s:duration} to {limit_s:duration} "
    "after it was submitted.",
    "reservation_ended": _EARLY + "probably because its reservation, {reservation}, ended.",
    "client_lost": _EARLY + "perhaps because its srun or salloc stopped responding.",
    "budget_ran_out": _EARLY + "perhaps because a budget of its account or QOS ran out.",
    "step_timeout": "The job had time left, but {step:step} reached a time limit of its own.",
    "output_unwritable": "This job could not open its output file, so the script never ran and there is no log.",
    "not_executable": "This job failed because a file that it tried to run is not executable.",
    "command_not_found": "This job failed because a command or a library was not found.",
    "signal": "A program in this job {signal:what_it_did}{elapsed_s:after}.",
    "rare_signal": "A program in this job was ended by signal {signal:.0f}{elapsed_s:after}.",
    "no_exit_code": "This job failed{elapsed_s:after}, and the data has no exit code that would say why.",
    "exit_code": "Slurm did not kill this job: its script stopped with error code {code:.0f}{elapsed_s:after}.",
    "step_failed": "This job counts as completed, but {step:step} failed.",
    "some_step_failed": "This job counts as completed, but one of its steps failed.",
    "completed": "This job was not killed: it completed{elapsed_s:after}.",
    "unknown": "The data does not say how this job ended.",
}
_EVIDENCE = {
    "job_record": "Accounting has the job as {job:ending}.",
    "step_record": "Accounting has {step:step} as {step:ending}.",
    "reason": "The last reason that Slurm recorded is {reason}.",
    "no_reason": "Accounting has no reason, as is usual when other jobs are ahead.",
    "far_past_limit": "It shows {elapsed_s:duration}, against a limit of {limit_s:duration}.",
    "no_canceller": "Slurm cancelled it in the queue, and names nobody who asked for that.",
    "last_reason": "Its last reason for waiting was {reason}.",
    "never_eligible": "It never became eligible to run.",
    "node": "The node was {node}.",
    "place": "It ran in {job:place}.",
    "owner": "Its owner is {who}.",
    "owners_uid": "Its owner has the uid {who}.",
    "staffs_comment": "Staff noted: {comment}",
    "memory_asked": "It asked for {asked_mb:memory}.",
    "memory_asked_and_peak": "It asked for {asked_mb:memory}. The most that was measured is {peak_mb:memory}.",
    "state_inferred": "The data says only that it did not complete.",
    "runtime_and_limit": "It ran for {elapsed_s:duration}; its limit was {limit_s:duration}.",
    "was_longer": "The limit that it was submitted with is longer than its last one.",
    "no_real_signal": "53 is no real signal, but Slurm's code for that fault.",
    "printed_alike": "Before Slurm 25.11, sacct prints exit code {code:.0f} the same way.",
    "shells_code": "A shell returns {code:.0f} when signal {signal:.0f} ends a program.",
    "ambiguous_code": "Before Slurm 25.11, {signal:.0f} may mean {signal:.0f} or {code:.0f}; the latter is signal "
    "{signal:.0f}.",
    "no_steps": "The data has no steps, which is where a memory kill would show.",
    "highest_exit_code": "The highest exit code of its steps is {code:.0f}.",
    "stopped_at_limit": "It stopped just at its limit of {limit_s:duration}, as programs that save checkpoints do. "
    "More time would be filled too.",
    "earlier_attempts": "It had {count:,} earlier attempts.",
    "earlier_attempt": "Attempt {number} ended after {elapsed_s:duration}, when {state:interruption}.",
    "earlier_out_of_memory": "Before that, one of its steps ran out of memory.",
    "paused": "It was paused for {suspended_s:duration}, which its limit does not count.",
    "streak": "This is the {count:ordinal} {state:mishap} in a row among your jobs of this name and size.",
    "long_streak": "This is {state:mishap} number {count:,} in a row among your jobs of this name and size.",
    "rerun_with_time": "The rerun with {rerun.limit_s:duration}, job {rerun.job_id}, completed in "
    "{rerun.elapsed_s:duration}.",
    "rerun_with_memory": "The rerun with {rerun.req_mem_mb:memory}, job {rerun.job_id}, completed in "
    "{rerun.elapsed_s:duration}.",
    "run_to_limit": "{count:,} of these jobs in a row ran to their limit.",
    "died_together": "{jobs:jobs} of {users:other_users} died on its nodes at that moment.",
    "usual_wait": "Of the last {jobs:,} jobs of about this size in its partition, half waited up to "
    "{median_s:duration}, and nine in ten up to {p90_s:duration}.",
}
_REMEDIES = {
    "end_the_wait": "{obstacle:way_past}",
    "await_resuming": "It goes on when it is resumed.",
    "mend_record": "Staff can mend the record with sacctmgr show runawayjobs.",
    "later_deadline": "Give a later --deadline or a shorter --time: the whole limit must fit before the deadline.",
    "mend_dependency": "Look up the job in its --dependency, mend that, and submit both again.",
    "requeue": "Submit it again as it is. With this line, Slurm does that for you next time.",
    "avoid_preemption": "Choose a partition or QOS that is not preempted, or save checkpoints and let Slurm "
    "restart it.",
    "look_for_a_tool": "If that was not you, look for a tool that acts as you: a workflow manager, a portal or Ctrl-C.",
    "check_uid": "If the command id -u prints {uid}, that was you, or a tool acting as you.",
    "ask_staff_why": "Ask staff why before you submit it again. Accounting does not record the motive.",
    "some_more_memory": "Ask for more memory with --mem.",
    "more_nodes": "It had all of a node's memory. Spread it over more nodes, or use larger ones.",
    "more_memory": "Ask for more memory. The true need is not known, so this is a first try. It is for each node, and "
    "takes the place of any --mem-per-cpu.",
    "ask_who_lowered_it": "Asking for more time will not help. Ask staff who lowered it; --time-min lets Slurm do so.",
    "some_more_time": "Ask for more time with --time, or save checkpoints and restart from them.",
    "checkpoints": "That is the most that its partition allows. Save checkpoints and restart from them. "
    + HOW_TO_BE_WARNED,
    "more_time": "Ask for more time, or save checkpoints. How long it needs is not known, so this is a first try.",
    "start_earlier": _NOT_MORE_TIME + "Start it earlier in the reservation, or ask staff to extend that.",
    "use_sbatch": _NOT_MORE_TIME + "Submit long work with sbatch.",
    "see_controllers_log": _NOT_MORE_TIME + "Ask staff to look in the controller's log.",
    "more_time_for_step": "Raise or remove the --time of that srun. The job's own limit can stay.",
    "check_output_folder": "Check that the folder of --output and --error exists, is yours to write to, and is under "
    "its quota.",
    "make_executable": "The log names the file. Make it executable with chmod +x.",
    "load_module": "The log names it. Check its spelling, and load its module or environment in the script itself.",
    "prevent_signal": "{signal:how_to_prevent}",
    "raise_timeout_command": "It is the code of the timeout command, so raise the limit that the script gives it.",
    "check_wrapper": "It is the code of a container or wrapper that could not launch its program.",
    "read_log": "Accounting cannot tell why. The last lines of the job's log can: look there for a full disk, GPU "
    "memory, a missing module or licence, or an MPI error.",
    "log_path": "Its log is {path}.",
    "check_results": "Check its results. With set -e at its top, a script stops at the first failure.",
    "as_the_rerun": "Ask for what the rerun had.",
    "fine_with_checkpoints": "If each run goes on from a checkpoint, this is expected, and no limit needs to change.",
    "otherwise": "Otherwise: {remedy:fact}",
    "stop_in_time": "This job fills whatever time it gets, so more will not help. Have it save and stop before "
    "the end.",
    "be_warned": HOW_TO_BE_WARNED,
    "suspect_node": "The node may be at fault: submit it again as it is, and tell staff.",
}
WORDS = _FINDINGS | _EVIDENCE | _REMEDIES

# Why a job waits, and what to do.
_OBSTACLES = {
    "failed_dependency": (
        "a job that it depends on did not end as required, so it will never start",
        "Cancel it with scancel, mend the job that it depends on, and submit both again.",
    ),
    "dependency": ("it depends on another job", "Check that job: if it failed, this one never starts."),
    "owners_hold": ("it was put on hold by its owner", "Release it with scontrol release."),
    "staffs_hold": ("it is held by staff or by Slurm", "Ask staff to release it."),
    "begin_time": ("it may not start before a set time", "It starts by itself after that time."),
    "array_limit": ("its array may run only so many tasks at once", "It starts when another task ends."),
    "too_long": (
        "it asks for more time than is allowed, so it will not start",
        "Lower its limit with scontrol update, or choose another partition.",
    ),
    "too_large": (
        "it asks for more than any job may have there, so it will not start",
        "Submit it again with a smaller request, or to another partition.",
    ),
    "nodes_down": (
        "the nodes that it needs are down or reserved",
        "Before maintenance, a limit that ends in time lets it start.",
    ),
    "usage_limit": (
        "you or your account have reached a limit on use",
        "It starts when your other jobs end, or the budget is raised.",
    ),
    "licence": ("a licence that it needs is in use", "It starts when one is free."),
    "free_nodes": ("it is next in line, and waits for nodes to come free", ""),
    "priority": ("other jobs are ahead of it", "A shorter time limit helps it into gaps."),
    "not_eligible": (
        "it is probably held, or waits for another job, a start time or its array's turn",
        "squeue shows the current reason.",
    ),
    "unknown": ("", "squeue shows the current reason."),
}
# What the program did, and what to do.
_SIGNALS = {
    1: ("lost its terminal (SIGHUP)", "Submit long work with sbatch."),
    2: ("was interrupted, as by Ctrl-C (SIGINT)", "Submit long work with sbatch."),
    4: ("met an instruction that this node lacks (SIGILL)", "Build it on the kind of node that it runs on."),
    6: ("aborted itself (SIGABRT)", "The log should end with a failed assertion or an uncaught exception."),
    7: ("crashed with a bus error (SIGBUS)", "Look for full shared memory, or a mapped file that changed."),
    8: ("crashed on arithmetic (SIGFPE)", "Look for a division by zero."),
    9: ("was killed outright (SIGKILL)", "Search the log for 'oom' or 'Killed': a memory spike can go unmeasured."),
    10: ("got a warning signal that it does not handle (SIGUSR1)", "Handle the signal, or remove --signal."),
    11: ("crashed with a segmentation fault", "That is a bug or bad input. Try ulimit -s unlimited, or a debug build."),
    12: ("got a warning signal that it does not handle (SIGUSR2)", "Handle the signal, or remove --signal."),
    13: ("wrote to a pipe that had closed (SIGPIPE)", "Look for the earlier error of the command that it fed."),
    15: ("was told to stop (SIGTERM)", "Look for a kill, a timeout command or a launcher in the script."),
    24: ("passed a ulimit on CPU time (SIGXCPU)", "Raise ulimit -t; limits are copied from where you submit."),
    25: ("passed a ulimit on file size (SIGXFSZ)", "Raise ulimit -f; limits are copied from where you submit."),
}
# What a message in a log means, and what to do.
_LOG_MESSAGES = {
    "gpu_memory": (
        "The GPU ran out of memory.",
        "--mem does not help with that. Use a smaller batch or model, or a GPU with more memory.",
    ),
    "memory": ("The job ran out of memory.", "Ask for more with --mem."),
    "quota": ("Your disk quota is used up.", "Delete files, or write to scratch. The number of files counts too."),
    "disk": ("A disk is full.", "If it is /tmp, point TMPDIR at scratch. Otherwise make room, or tell staff."),
    "module": (
        "An environment module could not be loaded.",
        "Check its name with module spider, and begin the script with #!/bin/bash -l.",
    ),
    "package": ("A Python or R package is missing.", "Activate the environment that has it in the script itself."),
    "library": ("A shared library is missing.", "Load the modules that the program was built with."),
    "command": ("A command was not found.", "Check its spelling, and load its module."),
    "permission": ("A file may not be read, written or run.", "Check its rights; a program needs chmod +x."),
    "mpi": (
        "An MPI process gave up, which stopped all the others.",
        "The real error is usually a few lines further up.",
    ),
    "nccl": ("The GPUs could not reach each other.", "Look for one rank's earlier error, or run with NCCL_DEBUG=INFO."),
    "segfault": ("A program crashed with a segmentation fault.", "Try ulimit -s unlimited, or a debug build."),
    "instruction": ("The program was built for another CPU.", "Build it on the kind of node that it runs on."),
    "licence": ("A licence was not available.", "Ask for it with --licenses."),
    "time_limit": ("Slurm stopped it at a time limit.", "The verdict says whose limit that was."),
    "stopped": ("Slurm stopped it, through no fault of yours.", "Submit it again."),
}
_ODD_TASKS = {
    "unsuccessful": "it did not complete",
    "completed": "it completed, unlike most",
    "long": "it ran far longer than most",
    "short": "it ended far sooner than most",
    "large": "it used far more memory than most",
}
# For the causes whose names do not read well.
_CAUSE_LABELS = {
    "step_failed": "A step failed",
    "timeout": "Time limit",
    "step_timeout": "A step's time limit",
    "segfault": "Segmentation fault",
    "signal": "Ended by a signal",
    "output_unwritable": "Output not writable",
    "cancelled_by_owner": "Cancelled by its owner",
    "cancelled_by_other": "Cancelled by someone else",
    "requeued": "Went on elsewhere",
    "pending": "Waiting",
    "unknown": "Not known",
}
_INTERRUPTIONS = {"NODE_FAIL": "a node failed", "PREEMPTED": "it was preempted", "RESIZING": "it changed its size"}
_MISHAPS = {"TIMEOUT": "timeout", "OUT_OF_MEMORY": "time out of memory", "FAILED": "failure"}
_ORDINALS = dict(enumerate(("second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"), 2))


class LogFinding(NamedTuple):
    meaning: str
    advice: str
    line: str


@dataclass(frozen=True)
class WordedArray:
    sentence: str
    outcomes: dict[str, int]
    odd: pd.DataFrame  # the tasks that stand out, with `why`
    telling_job_key: int


def word_diagnosis(diagnosis: Diagnosis) -> Verdict:
    evidence, advice = ([*map(say_fact, facts)] for facts in (diagnosis.evidence, diagnosis.advice))
    words = say_fact(diagnosis.finding), evidence, advice
    return Verdict(diagnosis.cause, diagnosis.certainty, *words, diagnosis.options, list(diagnosis.alternatives))


def say_fact(fact: Fact | str) -> str:
    return fact if isinstance(fact, str) else _Wording().format(WORDS[fact.kind], **fact.values)


def cause_label(cause: str) -> str:
    return _CAUSE_LABELS.get(cause, cause.replace("_", " ").capitalize())


def say_alternatives(causes: Sequence[str]) -> list[str]:
    """A last line of evidence, if other causes fit too."""
    return [f"It could also be: {', '.join(map(cause_label, causes)).lower()}."] if causes else []


def say_step(step: Row) -> str:
    """Such as `step 0 (solve)`."""
    if step.step_id == "batch":
        return "the batch script"
    named = known(step.name) and step.name != step.step_id
    return f"step {step.step_id}" + (f" ({step.name})" if named else "")


def word_array(array: ArraySummary) -> WordedArray:
    noun = "parts" if array.is_heterogeneous else "tasks"
    counts = ", ".join(f"{count:,} {OUTCOME_LABELS[name].lower()}" for name, count in array.outcomes.items())
    usual = f" A completed one usually ran {say_duration(array.usual_s)}." if array.usual_s >= 0 else ""
    sentence = f"It has {sum(array.outcomes.values()):,} {noun}: {counts}.{usual}"
    odd = array.odd.assign(why=array.odd["why"].replace(_ODD_TASKS))
    return WordedArray(sentence, array.outcomes, odd, array.telling_job_key)


def recognise(log: str) -> list[LogFinding]:
    """Each kind of well-known message in a log's tail, with what it means and what to do."""
    return [LogFinding(*_LOG_MESSAGES[kind], line) for kind, line in messages_in(log).items()]


def _say_place(job: Row) -> str:
    names = {"partition": job.partition, "QOS": job.qos}
    return " with ".join(f"{kind} {name}" for kind, name in names.items() if known(name))


_FORMATS: dict[str, Callable[[Any], str]] = {
    "duration": say_duration,
    "memory": say_memory,
    "after": say_after,
    "when": lambda job: say_after(job.elapsed_s) if job.started == 1 else " before it started",
    "ending": say_ending,
    "step": say_step,
    "place": _say_place,
    "fact": say_fact,
    "jobs": lambda count: say_count(count, "job"),
    "other_users": lambda count: say_count(count, "other user"),
    "ordinal": _ORDINALS.__getitem__,
    "mishap": _MISHAPS.__getitem__,
    "interruption": lambda state: _INTERRUPTIONS.get(state, "it was put back in the queue"),
    "why_it_waits": lambda obstacle: "" if obstacle == "unknown" else f": {_OBSTACLES[obstacle][0]}",
    "way_past": lambda obstacle: _OBSTACLES[obstacle][1],
    "what_it_did": lambda signal: _SIGNALS[signal][0],
    "how_to_prevent": lambda signal: _SIGNALS[signal][1],
}


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        return _FORMATS[format_spec](value) if format_spec in _FORMATS else format(value, format_spec)
