"""Did the change we made work?"""

import streamlit as st

from jobfate.app.charts.comparison import paired_outcomes
from jobfate.app.report.comparison import comparison_report
from jobfate.app.text import markdown
from jobfate.app.widgets.compare_tabs import TABS
from jobfate.app.widgets.frame import answer, begin_page, explaining_refusal, method, open_tab, report_button
from jobfate.app.widgets.links import link, plain_chart
from jobfate.app.widgets.sides_picker import pick_sides
from jobfate.app.widgets.tables import words_table
from jobfate.app.words import comparison as words
from jobfate.core.services import compare

visit = begin_page("Compare")
with explaining_refusal():
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sides, name = pick_sides(visit)
    result = compare.compare(visit.centre, visit.viewer, sides)
report_button("comparison", lambda: comparison_report(*visit.asking, sides, name))

answer(markdown(words.headline(result)))
words_table(words.measures_table(result), "comparison")
with st.container(horizontal=True, wrap=False, vertical_alignment="center"):
    st.caption(markdown(" ".join(words.notes(result, visit.zone))), width="stretch")
    link("what_if", "Try another policy", icon="alt_route")
if any(result.jobs):
    plain_chart(paired_outcomes(result.outcomes, sides.labels, visit.look), "Outcomes on both sides")
TABS[open_tab(list(TABS))](visit, result)
method(words.METHOD)
