"""The controls that make a scenario. Each one's key is the scenario's field, so a scenario is a link."""

from collections.abc import Mapping
from typing import Any

import streamlit as st

from ...core.simulate.backfill import BACKFILLS
from ...core.simulate.orders import ORDERS
from ...core.simulate.scenario import LIMIT_RULES, MEMORY_RULES, QUANTILES, RANGES, SCOPE_FIELDS, Scenario
from ..session import Visit

_BOUND: dict[str, Any] = {"bind": "query-params"}
_CHOICES: dict[str, Mapping[Any, str]] = {
    "limits": LIMIT_RULES,
    "quantile": {own: f"{own:.0%} end sooner" if own else "Automatic" for own in (None, *QUANTILES)},
    "order": {name: order.label for name, order in ORDERS.items()},
    "backfill": BACKFILLS,
    "memory": MEMORY_RULES,
}


def scenario_form(visit: Visit, start: Scenario) -> Scenario:
    """The address holds only what differs from `start`."""
    form = _Form(start)
    with st.container(border=True, gap="xsmall"):
        time_limits, queue, machine, whom = st.columns([1.2, 1, 1, 1], gap="medium")
        with time_limits:
            _time_limits(form)
        with queue:
            form.select("order", "Queue order")
            form.select("backfill", "Backfilling")
            form.number("guard_h", "Go first after (hours)", 12, "Guards against starvation.")
        with machine:
            form.select("memory", "Memory")
            form.number("capacity", "Machine size (times)", 0.1)
            form.number("load", "Load (times)", 0.1, "Repeats or leaves out evenly spread jobs.")
        for field in (field for field in SCOPE_FIELDS if len(visit.inventory.values[field]) > 1):
            label, values = f"Limit rules for {field}", visit.inventory.values[field]
            form.values[f"for_{field}"] = whom.multiselect(
                label,
                values,
                [v for v in getattr(start, f"for_{field}") if v in values],
                key=f"for_{field}",
                placeholder="All",
                select_all=False,
                **_BOUND,
            )
    return Scenario(**form.values, weights=start.weights if form.values["order"] == start.order else ())


class _Form:
    def __init__(self, defaults: Scenario) -> None:
        self._defaults = defaults
        self.values: dict[str, Any] = {}

    def select(self, field: str, label: str) -> Any:
        options = _CHOICES[field]
        default = list(options).index(getattr(self._defaults, field))
        self.values[field] = st.selectbox(label, options, default, options.__getitem__, key=field, **_BOUND)
        return self.values[field]

    def number(self, field: str, label: str, step: float, explanation: str | None = None) -> None:
        bounds_and_default: tuple[Any, ...] = *RANGES[field], getattr(self._defaults, field), float(step)
        self.values[field] = st.number_input(
            label,
            *bounds_and_default,
            format="%g",
            key=field,
            help=explanation,
            placeholder="Never",
            **_BOUND,
        )

    def toggle(self, field: str, label: str, explanation: str) -> bool:
        self.values[field] = st.toggle(label, getattr(self._defaults, field), key=field, help=explanation, **_BOUND)
        return bool(self.values[field])


def _time_limits(form: _Form) -> None:
    match form.select("limits", "Time limits"):
        case "predicted":
            form.select("quantile", "Prediction")
            if not form.toggle("hard", "Kill at it", "Otherwise the scheduler only plans with it."):
                form.toggle("stepwise", "Extend step by step", "Otherwise the request is restored at the start.")
        case "scaled":
            form.number("factor", "Times the request", 0.25)
        case "capped":
            form.number("cap_h", "At most (hours)", 6)
        case "grace":
            form.number("grace_min", "Grace (minutes)", 15)
    if form.toggle("raise_timeouts", "Raise likely timeouts", "Up to the partition's maximum."):
        chance, factor = st.columns(2, gap="xsmall")
        with chance:
            form.number("raise_above", "From a chance of", 0.05)
        with factor:
            form.number("raise_factor", "By a factor of", 0.25)
