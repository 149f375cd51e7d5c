"""The controls that make a scenario."""

from dataclasses import asdict
from typing import Any

import streamlit as st

from ...core.services import whatif
from ...core.simulate.backfill import BACKFILLS
from ...core.simulate.orders import ORDERS
from ...core.simulate.scenario import LIMIT_RULES, Scenario
from ..session import Visit
from ..text import markdown

_BOUND: dict[str, Any] = {"bind": "query-params"}


def scenario_form(visit: Visit) -> Scenario:
    """Each control's key is the scenario's field, so a scenario is a link."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        limits = st.selectbox(
            "Time limits", list(LIMIT_RULES), 1, LIMIT_RULES.__getitem__, key="limits", width=190, **_BOUND
        )
        settings: dict[str, Any] = {}
        if limits == "predicted":
            settings["hard"] = st.toggle(
                "Kill at the prediction",
                key="hard",
                help="Otherwise the scheduler only plans with it, and no job ends sooner.",
                **_BOUND,
            )
        elif limits == "scaled":
            settings["factor"] = st.number_input(
                "Times the request", 0.05, 10.0, 0.5, 0.25, key="factor", width=140, **_BOUND
            )
        elif limits == "capped":
            settings["cap_h"] = st.number_input(
                "At most (hours)", 0.25, 10_000.0, 24.0, 6.0, key="cap_h", width=140, **_BOUND
            )
        order = st.selectbox(
            "Queue order", list(ORDERS), 0, lambda name: ORDERS[name].label, key="order", width=190, **_BOUND
        )
        backfill = st.selectbox(
            "Backfilling", list(BACKFILLS), 1, BACKFILLS.__getitem__, key="backfill", width=170, **_BOUND
        )
        scenario = Scenario(limits, order=order, backfill=backfill, **settings)
        _saved(visit, scenario)
    return scenario


def _load(scenario: Scenario) -> None:
    st.session_state.update({name: value for name, value in asdict(scenario).items() if value is not None})


def _saved(visit: Visit, scenario: Scenario) -> None:
    with st.popover("Saved", icon=":material/bookmark:"):
        name = st.text_input("Save this scenario as", max_chars=60)
        if st.button("Save", disabled=not name.strip()):
            whatif.save_scenario(visit.centre, visit.viewer, name, scenario)
        for saved_name, saved in whatif.saved_scenarios(visit.centre, visit.viewer).items():
            with st.container(horizontal=True):
                st.button(markdown(saved_name), f"load-{saved_name}", on_click=_load, args=[saved], width="stretch")
                forget = [visit.centre, visit.viewer, saved_name, None]
                st.button("Delete", f"delete-{saved_name}", on_click=whatif.save_scenario, args=forget, type="tertiary")
