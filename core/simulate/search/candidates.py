"""The settings that a search tries, and what it would take to adopt one."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ...jobs.arrays import Bools, Floats
from ...jobs.clock import HOUR_S
from ..scenario.settings import Scenario
from ..textbook.orders import ORDERS
from .goal import Goal

_GUARD_SHARES = (0.1, 0.3, 0.6)  # of today's longest wait
_SOFT: list[dict[str, Any]] = [{}, {"limits": "predicted"}, {"limits": "predicted", "quantile": 0.9}]
_LONGER: list[dict[str, Any]] = [
    *({"limits": "grace", "grace_min": minutes} for minutes in (10.0, 30.0, 120.0)),
    *(
        {"limits": "predicted", "raise_timeouts": True, "raise_above": chance, "raise_factor": factor}
        for chance, factor in product((0.1, 0.25, 0.5), (1.25, 2.0))
    ),
]
_KILLING: list[dict[str, Any]] = [
    {"limits": "predicted", "hard": True, "quantile": quantile} for quantile in (0.9, 0.95)
]


def guards_h(longest_wait_s: float) -> list[float]:
    return sorted({min(max(float(round(share * longest_wait_s / HOUR_S)), 1.0), 10_000.0) for share in _GUARD_SHARES})


def candidates(today: Scenario, goal: Goal, longest_wait_s: float, learned: dict[str, list[float]]) -> list[Scenario]:
    """Today's first, and then the simplest, so that among equals the least change wins."""
    by_success = goal.aim == "success_rate"
    rules = (_SOFT[:2] + _LONGER if by_success else _SOFT) + _KILLING * goal.allow_kills
    unlearned = ["saf"] if by_success else [name for name, order in ORDERS.items() if not order.weights]
    orders = [today.order, *unlearned, *learned]
    scenarios = [replace(today, **rule) for rule in rules]
    scenarios += [replace(today, **rule, backfill="conservative") for rule in _SOFT[:2]]
    scenarios.append(replace(today, limits="predicted", stepwise=True))
    for guard_h, backfill, order, rule in product([None, *guards_h(longest_wait_s)], ("easy", "sjbf"), orders, rules):
        if rule or not (guard_h and order == "fcfs"):
            weights = tuple(learned.get(order, ()))
            scenarios.append(replace(today, **rule, order=order, weights=weights, backfill=backfill, guard_h=guard_h))
    return list(dict.fromkeys(scenarios))


def on_front(cost: Floats, longest_wait_s: Floats) -> Bools:
    """The candidates that no other beats in both."""
    order, front = np.lexsort((cost, longest_wait_s)), np.zeros(len(cost), bool)
    front[order] = cost[order] < np.append(np.inf, np.minimum.accumulate(cost[order])[:-1])
    return front


def adoption(scenario: Scenario, today: Scenario) -> tuple[list[str], list[str]]:
    """The lines that stock Slurm and the agent need, and what only a plugin could do."""
    lines, reordered = [], scenario.order != today.order
    is_soft = scenario.limits == "predicted" and not (scenario.hard or scenario.stepwise)
    if is_soft:
        lines += ["# settings.toml, for jobfate agent --apply", f"agent_quantile = {scenario.predicted_quantile}"]
    conf = list(ORDERS[scenario.order].slurm_conf) if reordered else []
    conf += [f"OverTimeLimit={scenario.grace_min:.0f}"] * (scenario.limits == "grace")
    if scenario.backfill == "conservative" != today.backfill:
        conf += ["# Slurm's backfill reserves for every job that it tests", "SchedulerType=sched/backfill"]
    lines += ["# slurm.conf", *conf] if conf else []
    plugins = {
        "This queue order needs a site_factor plugin.": reordered and not ORDERS[scenario.order].slurm_conf,
        "Letting a job go first after a set wait needs a site_factor plugin.": scenario.guard_h != today.guard_h,
        "This backfilling needs a scheduler plugin.": scenario.backfill not in {today.backfill, "conservative"},
        "Extending a running job's plan needs a scheduler plugin.": scenario.stepwise,
        "Changing limits by prediction needs a job_submit plugin.": scenario.hard or scenario.raise_timeouts,
    }
    return lines, [words for words, applies in plugins.items() if applies]
