"""What did the agent do?"""

import time

import pandas as pd
import streamlit as st

from jobfate.app.features.agent.text import say_health
from jobfate.app.features.agent.view import TABS
from jobfate.app.ui.escaping import markdown
from jobfate.app.ui.frame import answer, method, nothing, open_tab
from jobfate.app.ui.links import link
from jobfate.app.ui.session import page_context
from jobfate.core.access.viewer import Role
from jobfate.core.jobs.units import ratio, say_duration, say_share
from jobfate.core.services.agent import record, safety
from jobfate.core.services.agent.readiness import PROLOG

WATCHDOG_SILENT_S = 120

visit = page_context()
st.title("Agent", anchor=False)
agents = {agent.cluster: agent for agent in record.health(visit.centre, visit.viewer)}
if not agents:
    nothing("The agent has not run here. It lets Slurm plan with predicted runtimes, and never shortens a job.")
    st.code("jobfate agent check    # what this site supports\njobfate agent          # a dry run", language="bash")
    st.stop()

health = agents[st.selectbox("Cluster", list(agents), width=200) if len(agents) > 1 else next(iter(agents))]
with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
    with st.container(width="stretch"):
        answer(markdown(say_health(health)))
    switching = visit.centre, visit.viewer, health.cluster
    if visit.viewer.role >= Role.ADMIN and health.stopped:
        st.button("Resume", icon=":material/play_arrow:", on_click=safety.resume, args=switching)
    elif visit.viewer.role >= Role.ADMIN:
        reason = "An admin stopped it on this page."
        st.button("Stop and undo", icon=":material/stop:", on_click=safety.stop, args=(*switching, reason))

actions = record.actions(*switching)
if health.stopped and (left := (actions["was_set"] & actions["is_open"]).sum()):
    st.warning(f"Jobs that still have a plan: {left:,}. The agent clears waiting ones; so does `jobfate agent undo`.")
if health.cycle.get("mode") == PROLOG and time.time() - (health.watchdog_ts or 0) > WATCHDOG_SILENT_S:
    st.warning("No watchdog is running behind the prolog. Start `jobfate agent watch`.", icon=":material/warning:")

judged = actions.dropna(subset=["runtime_s", "predicted_s"])
cards = {
    "Jobs predicted": f"{actions['predicted_s'].count():,}",
    "Plans set": f"{actions['was_set'].sum():,}",
    "Outran the prediction": say_share(ratio((judged["overrun_s"] > 0).sum(), len(judged))),
    "Delay to others, at most": say_duration(actions["delay_s"].sum()),
}
for column, (label, value) in zip(st.columns(len(cards)), cards.items(), strict=True):
    column.metric(label, value, border=True)
errors_s = pd.DataFrame({name: judged[name] - judged["runtime_s"] for name in ("predicted_s", "requested_s")}).abs()
off = "Predictions were off by {} on average, and requests by {}.".format(*map(say_duration, errors_s.mean()))
st.caption(f"The last {record.RECORD_DAYS} days. {off if len(judged) else ''}")
if "arm" in visit.inventory.varied and (actions["arm"] == "control").any():
    link("compare", "The true effect: compare with the control", "what=Agent and control")

TABS[open_tab(list(TABS))](visit, health, actions)
method(
    "About half of all jobs outrun a plan at the predicted median; they keep their full limit. An overrun "
    "can hold up a job that it was backfilled ahead of. The delay is the part of the overrun during which the "
    "longest-waiting such job had not started, for the 1,000 longest overruns that have been synced. That job may "
    "have been waiting for something else, so it is an upper bound."
)
