"""What a scenario changes."""

from ...core.jobs.clock import HOUR_S, MINUTE_S
from ...core.jobs.units import say_duration
from ...core.simulate.backfill import BACKFILLS
from ...core.simulate.orders import ORDERS
from ...core.simulate.scenario import SCOPE_FIELDS, Scenario


def _limits(scenario: Scenario) -> list[str]:
    bound = "median" if scenario.predicted_quantile == 0.5 else f"{scenario.predicted_quantile:.0%} bound"
    then = "extend it step by step up to the request" if scenario.stepwise else "restore the request at the start"
    rules = {
        "predicted": f"kill jobs at the predicted {bound}"
        if scenario.hard
        else f"plan with the predicted {bound} and {then}",
        "scaled": f"give {scenario.factor:g} times the requested time",
        "capped": f"cap limits at {say_duration(scenario.cap_h * HOUR_S)}",
        "grace": f"let jobs overrun by {say_duration(scenario.grace_min * MINUTE_S)}",
        "actual": "plan with the actual runtimes, which nobody knows in advance",
    }
    raised = (
        f"give {scenario.raise_factor:g} times the time where a timeout is {scenario.raise_above:.0%} likely or more"
    )
    memory = {"used": "give only the memory that was used", "predicted": "give only the predicted memory"}
    found = (raised if scenario.raise_timeouts else None, rules.get(scenario.limits), memory.get(scenario.memory))
    return [rule for rule in found if rule]


def _formula(scenario: Scenario) -> str:
    if scenario.order != "formula" or not scenario.weights:
        return ""
    return " (lowest seconds^{:g} × CPUs^{:g} + {:g} × submit time first)".format(*scenario.weights)


def describe(scenario: Scenario, baseline: Scenario) -> str:
    """What the scenario changes."""
    parts = _limits(scenario)
    scope = [f"{f} {' or '.join(values)}" for f in SCOPE_FIELDS if (values := getattr(scenario, f"for_{f}"))]
    if parts and scope:
        parts[-1] += f", for {' and '.join(scope)}"
    changed = {
        "order": f"order the queue by “{ORDERS[scenario.order].label}”{_formula(scenario)}",
        "guard_h": f"let a job go first after {say_duration((scenario.guard_h or 0) * HOUR_S)} of waiting",
        "backfill": f"backfill by “{BACKFILLS[scenario.backfill]}”",
        "capacity": f"have {scenario.capacity:.0%} of the machine",
        "load": f"have {scenario.load:.0%} of the jobs",
    }
    parts += [words for name, words in changed.items() if getattr(scenario, name) != getattr(baseline, name)]
    sentence = "; ".join(parts) or "change nothing"
    return f"{sentence[0].upper()}{sentence[1:]}."
