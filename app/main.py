"""The entry script: navigation, the filter bar, and then the chosen page."""

import streamlit as st

from jobfate.app.session import ROOT, Visit, begin_visit, served_centre
from jobfate.app.text import markdown
from jobfate.app.widgets.filter_bar import filter_bar
from jobfate.app.widgets.frame import freshness, welcome
from jobfate.app.widgets.links import navigation
from jobfate.core.errors import JobfateError
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.services.inventory import inventory
from jobfate.core.services.viewer import OPERATOR

st.set_page_config(page_icon=ROOT / "assets" / "icon.svg", layout="wide", initial_sidebar_state=210)
st.logo(ROOT / "assets" / "logo.svg", icon_image=ROOT / "assets" / "icon.svg", size="large")
st.query_params.pop("token", None)  # it is in a cookie now, and must not travel with shared links

page = navigation()
st.set_page_config(page_title=f"{page.title} · jobfate")
try:
    centre = served_centre()
    known, zone = inventory(centre, OPERATOR), centre.zone()
    chosen = filter_bar(known, zone) if known.attempts else JobFilter()
    visit = Visit(centre, OPERATOR, known, zone, chosen)
    begin_visit(visit)
    freshness(visit)
    if known.attempts or page.title == "Data":
        page.run()
    else:
        welcome(visit)
except JobfateError as error:
    st.error(markdown(error), icon=":material/error:")
