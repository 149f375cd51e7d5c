"""Jobs whose own programs ended them: exit codes and signals."""

import numpy as np

from ...jobs.outcomes import reached_limit
from ...jobs.units import known, say_duration
from .case import Case, Certainty, Verdict, recorded_step, say_step

# Numbers as on x86 and ARM Linux: what happened, and what to do.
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
}  # fmt: skip
_SEGFAULT, _SIGKILL, _SIGTERM = 11, 9, 15
_OUTPUT_UNWRITABLE = 53  # Slurm's error 4021, cut to seven bits
_ORDINARY_EXIT_CODES = (1, 2)
_EXIT_CODES = {
    124: "It is the code of the timeout command, so raise the limit that the script gives it.",
    125: "It is the code of a container or wrapper that could not launch its program.",
}
_LOG_ADVICE = (
    "Accounting cannot tell why. The last lines of the job's log can: look there for a full disk, "
    "GPU memory, a missing module or licence, or an MPI error."
)


def output_unwritable(case: Case) -> Verdict | None:
    if case.job.exit_signal != _OUTPUT_UNWRITABLE:
        return None
    return Verdict(
        "output_unwritable",
        "likely",
        "This job could not open its output file, so the script never ran and there is no log.",
        [case.recorded(), "53 is no real signal, but Slurm's code for that fault."],
        ["Check that the folder of --output and --error exists, is yours to write to, and is under its quota."],
    )


def could_not_run(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "FAILED" or job.exit_code not in {126, 127}:
        return None
    evidence, others = [case.recorded()], ["program_error"]
    if case.exit_may_lack_128:
        evidence.append(f"Before Slurm 25.11, sacct prints exit code {job.exit_code + 128:.0f} the same way.")
    if job.exit_code == 126:
        sentence = "This job failed because a file that it tried to run is not executable."
        advice = "The log names the file. Make it executable with chmod +x."
        return Verdict("not_executable", "likely", sentence, evidence, [advice], alternatives=others)
    sentence = "This job failed because a command or a library was not found."
    advice = "The log names it. Check its spelling, and load its module or environment in the script itself."
    return Verdict("command_not_found", "likely", sentence, evidence, [advice], alternatives=others)


def signalled(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "FAILED":
        return None
    evidence, others = [case.recorded()], []
    hit = {step.exit_signal: step for step in case.steps if step.exit_signal > 0 and step.step_id != "batch"}
    certainty: Certainty = "likely"
    if job.exit_signal > 0:
        signal, certainty = job.exit_signal, "certain"
    elif job.exit_code % 128 in hit and job.exit_code not in _ORDINARY_EXIT_CODES:
        signal, certainty = job.exit_code % 128, "certain"
    elif job.exit_code - 128 in _SIGNALS:
        signal, others = job.exit_code - 128, ["program_error"]
        evidence.append(f"A shell returns {job.exit_code:.0f} when signal {signal:.0f} ends a program.")
    elif case.exit_may_lack_128 and job.exit_code in _SIGNALS and job.exit_code not in _ORDINARY_EXIT_CODES:
        signal, others = job.exit_code, ["program_error"]
        certainty = "likely" if signal in {_SEGFAULT, _SIGKILL} else "possible"
        evidence.append(
            f"Before Slurm 25.11, {signal:.0f} may mean {signal:.0f} or {signal + 128:.0f}; the latter is "
            f"signal {signal:.0f}."
        )
    elif crashes := [number for number in hit if number != _SIGTERM]:
        signal, others = crashes[-1], ["program_error"]
    else:
        return None
    evidence += [recorded_step(hit[signal])] if signal in hit else []
    what, advice = _SIGNALS.get(signal, (f"was ended by signal {signal:.0f}", _LOG_ADVICE))
    others += ["out_of_memory"] if signal == _SIGKILL else []
    cause = "segfault" if signal == _SEGFAULT else "signal"
    return Verdict(
        cause, certainty, f"A program in this job {what}{case.after}.", evidence, [advice], alternatives=others
    )


def program_error(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "FAILED":
        return None
    log = [f"Its log is {job.stderr_path}."] if known(job.stderr_path) else []
    if not job.exit_code > 0:
        others = ["command_not_found", "not_executable", "segfault", "signal", "out_of_memory"]
        sentence = f"This job failed{case.after}, and the data has no exit code that would say why."
        return Verdict(
            "program_error", "possible", sentence, [case.recorded()], [_LOG_ADVICE, *log], alternatives=others
        )
    # Steps are where a memory kill shows, and Slurm 20.11 gives 1 for an unwritable output file.
    others = (["out_of_memory"] if not case.steps else []) + (
        ["output_unwritable"] if job.exit_code == 1 and job.elapsed_s <= 1 else []
    )
    evidence = [case.recorded(), *map(recorded_step, [s for s in case.steps_in("FAILED") if s.step_id != "batch"][:3])]
    return Verdict(
        "program_error",
        "likely" if others or case.exit_may_lack_128 else "certain",
        f"Slurm did not kill this job: its script stopped with error code {job.exit_code:.0f}{case.after}.",
        evidence + (["The data has no steps, which is where a memory kill would show."] if not case.steps else []),
        [_EXIT_CODES.get(job.exit_code, _LOG_ADVICE), *log],
        alternatives=others,
    )


def step_failed(case: Case) -> Verdict | None:
    job = case.job
    # Steps that still run when the script ends are cancelled, which is no failure.
    crashed = [s for s in case.steps_in("CANCELLED") if s.exit_signal > 0 and s.exit_signal not in {_SIGKILL, _SIGTERM}]
    failed = [step for step in (*case.steps_in("FAILED"), *crashed) if step.step_id != "extern"]
    if job.state != "COMPLETED" or not (failed or job.derived_exit_code > 0):
        return None
    evidence = [*map(recorded_step, failed[:3])] or [
        f"The highest exit code of its steps is {job.derived_exit_code:.0f}."
    ]
    return Verdict(
        "step_failed",
        "certain",
        f"This job counts as completed, but {say_step(failed[0]) if failed else 'one of its steps'} failed.",
        [case.recorded(), *evidence],
        ["Check its results. With set -e at its top, a script stops at the first failure."],
    )


def completed(case: Case) -> Verdict | None:
    job = case.job
    if job.state != "COMPLETED":
        return None
    evidence = [case.recorded()]
    if reached_limit(np.array(job.elapsed_s), np.array(job.limit_s)):
        evidence.append(
            f"It stopped just at its limit of {say_duration(job.limit_s)}, as programs that save "
            "checkpoints do. More time would be filled too."
        )
    return Verdict("completed", "certain", f"This job was not killed: it completed{case.after}.", evidence)
