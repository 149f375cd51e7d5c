"""Choosing a scenario: a named one with a click, or one's own."""

from dataclasses import replace

import streamlit as st

from ...core.services import saved
from ...core.services.replays import baseline_of
from ...core.services.saved import CUSTOM, IDEAL, THREE_COLUMNS
from ...core.simulate.scenario import Scenario
from ..session import Visit
from ..text import markdown
from .saving import delete_button, save_as
from .scenario_form import scenario_form

_ASSUMPTION = "saved_share"
_START = "from"  # the scenario that a custom one adjusts


def pick_scenario(visit: Visit, named: dict[str, Scenario]) -> tuple[str, Scenario]:
    names = [*(name for name in named if name != IDEAL), CUSTOM]
    picked = st.pills(
        "Scenario",
        names,
        default=names[0],
        required=True,
        format_func=markdown,
        key="scenario",
        bind="query-params",
        label_visibility="collapsed",
    )
    if picked == CUSTOM:
        return CUSTOM, scenario_form(visit, named.get(st.query_params.get(_START, ""), baseline_of(visit.centre)))
    st.query_params.pop(_START, None)
    return picked or names[0], named[picked or names[0]]


def others_beside(named: dict[str, Scenario], name: str) -> dict[str, Scenario]:
    """The scenarios that get a column of their own."""
    others = st.multiselect(
        "Compare with",
        [other for other in named if other != name],
        key="beside",
        bind="query-params",
        placeholder="Compare with…",
        label_visibility="collapsed",
        select_all=False,
        max_selections=4,
        width=260,
    )
    return {other: named[other] for other in [IDEAL] * (name == THREE_COLUMNS) + others}


def assumed(scenario: Scenario) -> Scenario:
    """With the reader's assumption about saved timeouts, if they have made one."""
    share = st.number_input(
        "Assume that this percentage of them is saved",
        0,
        100,
        None,
        5,
        key=_ASSUMPTION,
        bind="query-params",
        placeholder="As in the reruns" if scenario.saved_share is None else f"{scenario.saved_share * 100:.0f}",
        width=290,
    )
    return scenario if share is None else replace(scenario, saved_share=share / 100)


def adjust_button(name: str) -> None:
    def adjust() -> None:
        st.query_params[_START], st.session_state["scenario"] = name, CUSTOM

    st.button("Adjust", icon=":material/tune:", on_click=adjust)


def save_button(visit: Visit, name: str, scenario: Scenario) -> None:
    """Save a scenario of one's own, or delete a saved one."""
    if name == CUSTOM:
        save_as("scenario", lambda typed: saved.save_scenario(visit.centre, visit.viewer, typed, scenario), "scenario")
    elif name not in saved.built_in_scenarios(visit.centre):
        delete_button("scenario", lambda: saved.save_scenario(visit.centre, visit.viewer, name, None))
