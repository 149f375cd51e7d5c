"""What the agent is doing, and did."""

from typing import Any

from ....core.jobs.units import known, say_duration
from ....core.services.agent.record import Health
from ....core.services.agent.safety import CHANGED_STATES


def say_health(health: Health) -> str:
    cycle = health.cycle
    if health.stopped:
        return f"The agent is stopped. {health.stopped}"
    if not cycle:
        return "The agent has not run yet."
    if not health.is_alive:
        return f"The agent is not running: its last cycle was {say_duration(health.age_s)} ago."
    doing = f"sets plans in “{cycle['mode']}” mode" if cycle["applying"] else "is in a dry run, and changes nothing"
    return f"The agent {doing}. Its last cycle was {say_duration(health.age_s)} ago."


def say_deed(action: Any) -> str:
    """In a few words."""
    if action.state in CHANGED_STATES:
        return "Planned with the prediction"
    if action.state == "released":
        return f"Let go: {action.note}"
    if action.arm == "none":
        return f"Left alone: {action.note}"
    return {"control": "Left alone as a control", "dry run": "Only predicted: a dry run"}.get(
        action.arm, "Not yet reached"
    )


def say_action(action: Any) -> str:
    """For the job's owner."""
    if action.state not in CHANGED_STATES:
        predicted = f" It predicted {say_duration(action.predicted_s)}." if known(action.predicted_s) else ""
        return f"The centre's limit agent left this job as it was asked for. {say_deed(action)}.{predicted}"
    return (
        f"The centre's limit agent let Slurm plan with {say_duration(action.predicted_s)} for this job, so that it "
        f"could start sooner. It did not lower the limit of {say_duration(action.requested_s)}."
    )
