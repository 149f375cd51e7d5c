"""What would other limits or policies have changed?"""

import pandas as pd
import streamlit as st

from jobfate.app.charts.outcomes import outcome_bars
from jobfate.app.charts.what_if import wait_bands_chart
from jobfate.app.replay_words import FIGURE_ROWS, headline
from jobfate.app.text import markdown
from jobfate.app.widgets.frame import answer, begin_page, nothing
from jobfate.app.widgets.links import plain_chart
from jobfate.app.widgets.progress import model_ready
from jobfate.app.widgets.scenario_form import scenario_form
from jobfate.app.widgets.tables import table
from jobfate.core.errors import InputError
from jobfate.core.jobs.units import known, say_count, say_duration, say_share
from jobfate.core.services import whatif

visit = begin_page("What if")
scenario = scenario_form(visit)
if scenario.needs_predictions and not model_ready(visit):
    st.caption("Scaled and capped limits need no model.")
    st.stop()
try:
    with st.spinner("Replaying the workload"):
        result = whatif.simulate(*visit.asking, scenario)
except InputError as error:
    nothing(markdown(error))
    st.stop()

answer(headline(result))
figures, charts = st.columns([1, 1.35], gap="medium")
with figures:
    rows = [(label, words(result.baseline), words(result.scenario)) for label, words in FIGURE_ROWS.items()]
    labels = {"figure": "Simulated", "baseline": "As requested", "scenario": "Scenario"}
    table(pd.DataFrame(rows, columns=list(labels)), labels, "what-if", visit.zone)
with charts:
    plain_chart(wait_bands_chart(result, visit.look), "The share of jobs in each band of waits")
if known(result.baseline.success_rate):
    tally = pd.DataFrame([result.baseline.outcomes, result.scenario.outcomes])
    plain_chart(outcome_bars(tally, ["As requested", "Scenario"], ["", ""], visit.look), "Outcomes in both replays")

shares = ", ".join(f"{say_share(share)} of {markdown(pool)}" for pool, share in result.usable_shares.items())
notes = [
    f"Both sides are replays of {say_count(result.baseline.jobs, 'attempt')}. The recorded mean wait is "
    f"{say_duration(result.recorded_mean_wait_s)}; to come near it, the replay uses {shares}.",
    *(f"Not replayed, {why}: {say_count(len(ids), 'job')}." for why, ids in result.left_out.items()),
]
if result.without_prediction:
    notes.append(
        f"With too few earlier jobs to predict from, {say_count(result.without_prediction, 'job')} keep their request."
    )
if result.scenario.jobs_cut_short:
    notes.append(
        f"{say_count(result.scenario.jobs_cut_short, 'job')} that fill any limit are cut short, and still "
        "count as completed."
    )
st.caption(" ".join(notes))
