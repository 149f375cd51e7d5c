"""`agent` and its subcommands."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ....core.errors import InputError, JobfateError
from ....core.jobs.units import say_count
from ...cli.options import NO_CONTEXT, Home, Json, open_centre, use_home, was_typed
from ...cli.output import complain, note, say, say_json, say_table
from ..models.command import ensure_model

if TYPE_CHECKING:
    from ....core.slurm.client import Slurm

Once = Annotated[bool, typer.Option("--once", help="Look at the queue once, and then exit.")]

_WATCH_EVERY_S = 10
_TIMEOUT_S = 30
_SHARED_FLAGS = {"check": "as_json", "watch": "once"}

agent = typer.Typer(invoke_without_command=True)


def _slurm() -> "Slurm":
    from ....core.slurm.client import Slurm

    return Slurm(_TIMEOUT_S)


def _repeat(cycle: Callable[[], None], every_s: float, once: bool) -> None:
    """Through restarts of slurmctld and of the database."""
    from ....core.services.agent.cycle import UnsafeError

    while True:
        try:
            cycle()
        except JobfateError as error:
            if once or isinstance(error, UnsafeError):
                raise
            complain(f"{error} Trying again in {every_s:g} s.")
        if once:
            return
        time.sleep(every_s)


def _pass_on(context: typer.Context, subcommand: str, flags: dict[str, bool]) -> None:
    """A flag that comes before a subcommand counts as if it came after it."""
    own = _SHARED_FLAGS.get(subcommand)
    for name in filter(flags.get, flags):
        if name == own:
            context.default_map = {subcommand: {name: True}}
        else:
            note(f"--{name.removeprefix('as_')} has no effect on agent {subcommand}.")


@agent.callback()
def run(
    context: typer.Context,
    apply: Annotated[
        bool, typer.Option("--apply", help="Give Slurm the predictions. Otherwise only record them.")
    ] = False,
    once: Once = False,
    as_json: Json = False,
    home: Home = None,
) -> None:
    """Let Slurm plan with predicted runtimes, without shortening any job."""
    from ....core.access.viewer import OPERATOR

    use_home(home)
    if context.invoked_subcommand:
        _pass_on(context, context.invoked_subcommand, {"apply": apply, "once": once, "as_json": as_json})
        return
    from ....core.services.agent.cycle import only_agent
    from ....core.services.models.training import NotTrainedError, keep_trained

    centre = open_centre(home)
    with only_agent(centre, _slurm(), apply) as running:
        if once and centre.data(OPERATOR).attempts:
            ensure_model(centre)
        if not once:
            kind = "The agent" if apply else "The agent's dry run"
            note(f"{kind} has started. It reports here whenever it finds new jobs.")

        def cycle() -> None:
            is_model_coming = not once and keep_trained(centre)
            try:
                done = running.cycle()
            except NotTrainedError:
                if not is_model_coming:
                    raise
                note("New jobs get no plans yet, since the model is being trained.")
                return
            if as_json:
                say_json(asdict(done))
            elif once or done.predicted or done.changed or done.released:
                counts = f"{done.predicted:,} predicted, {done.changed:,} changed, {done.released:,} changed back"
                say(f"{done.cluster}{'' if apply else ' (dry run)'}: {done.pending:,} waiting, {counts}.")
            if done.stopped and (once or done.released):
                note(f"The agent is stopped. {done.stopped} Go on with jobfate agent resume.")

        _repeat(cycle, centre.settings.agent_every_s, once)


@agent.command()
def check(
    sbatch: Annotated[
        list[str] | None, typer.Option(metavar="OPTION", help="An sbatch option for the test job. Repeatable.")
    ] = None,
    wait: Annotated[float, typer.Option(metavar="SECONDS", help="How long to wait for the test job to start.")] = 300,
    as_json: Json = False,
    home: Home = None,
    context: typer.Context = NO_CONTEXT,
) -> None:
    """Say whether this Slurm can use the agent, and what is missing. A prolog is tested with a small job."""
    from ....core.services.agent import readiness

    if math.isnan(wait):
        raise InputError("--wait takes a number of seconds, such as 300.")
    checked, probe = readiness.check(open_centre(home), _slurm(), sbatch or [], wait)
    if not probe and (sbatch or was_typed(context, "wait")):
        note("--sbatch and --wait have no effect here, since no probe job was run.")
    if as_json:
        say_json(asdict(checked) | {"ready": checked.is_ready, "probe": probe or None})
    else:
        rights = f"{checked.rights_needed}; this user has {checked.rights_held}"
        say_table(
            [("Slurm", checked.slurm_version), ("Mode", checked.mode or "none is safe yet"), ("Rights needed", rights)]
        )
        say("\n".join(["", *filter(None, [probe]), *(checked.to_do or ["The agent can run with --apply."])]))
    raise typer.Exit(0 if checked.is_ready else 1)


@agent.command()
def prolog() -> None:
    """Print the script that gives a starting job its full time back. Slurm before 23.11 needs it."""
    from ....core.slurm.time_min import prolog_script

    sys.stdout.write(prolog_script())


@agent.command()
def watch(once: Once = False, home: Home = None) -> None:
    """Run the watchdog, which gives a job its full time if the prolog failed to, and cleans up after a stop."""
    from ....core.services.agent import safety

    centre = open_centre(home)
    if not once:
        note("The watchdog has started. It reports here only if it has to step in.")

    def cycle() -> None:
        missed, cleared = safety.watch(centre, _slurm())
        if missed:
            complain(
                f"The prolog did not give these jobs their full time back: {', '.join(missed)}. So the agent is "
                "stopped. Mend the prolog, and run jobfate agent check."
            )
        if cleared:
            say(f"Cleared {say_count(cleared, 'waiting job')}.")

    _repeat(cycle, _WATCH_EVERY_S, once)


def _cluster() -> str:
    from ....core.slurm.client import SlurmError
    from ....core.slurm.site import read_config

    try:
        return read_config(_slurm()).cluster
    except SlurmError as error:
        raise SlurmError(f"{error} Run this again when slurmctld answers, or use the Agent page's switch.") from error


@agent.command()
def undo(home: Home = None) -> None:
    """Stop the agent, and clear all that it has set on waiting jobs."""
    from ....core.access.viewer import OPERATOR
    from ....core.services.agent import safety

    cleared, running = safety.stop_and_undo(open_centre(home), OPERATOR, _slurm(), _cluster())
    say(f"Cleared {say_count(cleared, 'waiting job')}. The agent stays stopped until jobfate agent resume.")
    if running:
        note(
            f"{say_count(running, 'job')} already started with a prediction (TimeMin). Keep the watchdog running until "
            "all of those have ended."
        )


@agent.command()
def resume(home: Home = None) -> None:
    """Let a stopped agent go on."""
    from ....core.access.viewer import OPERATOR
    from ....core.services.agent import safety

    safety.resume(open_centre(home), OPERATOR, _cluster())
    say("The agent may go on.")
