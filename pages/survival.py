"""How long do the jobs of each class run?"""

import streamlit as st

from jobfate.app.features.survival.charts import TimeAxis
from jobfate.app.features.survival.view import SurvivalView
from jobfate.app.ui.frame import answer, begin_page, choice, class_choice, method, nothing, open_tab
from jobfate.core.analysis.survival.curves import EXACT_UP_TO_JOBS, QUESTION_LABELS
from jobfate.core.services.usage import survival

ZOOMS_S = {0: "All", 1000: "1,000 s", 10_000: "10,000 s", 100_000: "100,000 s", 400_000: "400,000 s"}

visit = begin_page("Survival")
headline = st.empty()
with st.container(horizontal=True, vertical_alignment="bottom"):
    field = class_choice(visit, "By", "by")
    question = choice("Question", QUESTION_LABELS, "question")
    until_s = choice("Up to", ZOOMS_S, "until")
    logarithmic = st.toggle("Log", True, key="log", bind="query-params", help="A logarithmic time axis")

if not (curves := survival.curves(*visit.asking, field, question)):
    nothing("None of these jobs has started with a known runtime and status. Widen the filters.")
    st.stop()
classes, estimate = curves
view = SurvivalView(
    visit, question, classes, estimate, TimeAxis(until_s or max(estimate.overall.times_s[-1], 1), logarithmic)
)
with headline:
    answer(view.headline())
tabs = {
    "Curves": view.curves,
    "Cumulative hazard": view.hazard,
    "Competing fates": view.fates,
    "Hazard ratios": view.hazard_ratios,
}
tabs[open_tab(list(tabs))]()

method(
    "**Time on the machine** counts a job's own end as the event. A job that timed out, lost a node, was "
    "preempted or still runs is known only to have lasted that long. **Time to success** counts completion alone.\n\n"
    "The curves are Kaplan–Meier estimates with 95% bands. The bands and the log-rank test take jobs as independent, "
    "which one user's are not. Competing fates are Aalen–Johansen estimates, and add up to what really happened. "
    f"With more than {EXACT_UP_TO_JOBS:,} jobs, runtimes are rounded up to three digits."
)
