"""How good are the predictions?"""

import streamlit as st

from jobfate.app.session import current_visit
from jobfate.app.text import markdown
from jobfate.app.widgets.frame import answer, nothing, open_tab
from jobfate.app.widgets.model_tabs import TABS
from jobfate.app.widgets.progress import model_ready
from jobfate.app.words.models import evaluation_headline
from jobfate.core.errors import InputError
from jobfate.core.jobs.clock import say_day
from jobfate.core.services.evaluation import evaluate

visit = current_visit()
st.title("Models", anchor=False)
if not model_ready(visit):
    st.stop()
try:
    with st.spinner("Judging the model"):
        found = evaluate(visit.centre, visit.viewer)
except InputError as error:
    nothing(markdown(error))
    st.stop()

answer(evaluation_headline(found))
st.caption(
    f"The test is all jobs submitted from {say_day(found.from_ts, visit.zone)}, the last 30%. "
    "Each is predicted from jobs that had ended before it. Runtimes are cut at the limit."
)
TABS[open_tab(list(TABS))](visit, found)
