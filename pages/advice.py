"""What should I request next time?"""

import streamlit as st

from jobfate.app.features.advice.text import advice_headline, advice_notes
from jobfate.app.features.advice.view import corrected_script, request_form
from jobfate.app.features.jobs.charts import risk_chart
from jobfate.app.ui.escaping import markdown
from jobfate.app.ui.frame import answer, choice, nothing
from jobfate.app.ui.links import plain_chart
from jobfate.app.ui.progress import model_ready
from jobfate.app.ui.session import page_context
from jobfate.core.jobs.sbatch import sbatch_lines
from jobfate.core.services.models.advice import DEFAULT_RISK, advise

RISKS = {0.01: "1 in 100", 0.02: "1 in 50", DEFAULT_RISK: "1 in 20", 0.1: "1 in 10", 0.2: "1 in 5"}

visit = page_context()
st.title("Advice", anchor=False)
subject, script = request_form(visit)
risk = choice("The risk of running out that you accept", RISKS, "risk", DEFAULT_RISK)
if subject is None:
    st.caption("Say whose job it is and what it asks for. The advice rests on how that user's earlier jobs ran.")
    st.stop()
if not model_ready(visit):
    st.stop()

advised = advise(visit.centre, visit.viewer, subject, risk)
if not advised.advice.options:
    nothing(markdown(advice_notes(advised)[0]))
    st.stop()
answer(advice_headline(advised))
st.code("\n".join(sbatch_lines(advised.advice.options)), language=None)
for note in advice_notes(advised):
    st.caption(f":material/info: {markdown(note)}")
corrected_script(script, advised.advice.options)
if advised.advice.limits_s is not None:
    plain_chart(
        risk_chart(advised.advice, advised.request.limit_s, visit.look), "The chance of reaching each time limit"
    )
