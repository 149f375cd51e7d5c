"""The entry script: sign-in, navigation, the filter bar, and then the chosen page."""

import streamlit as st

from jobfate.app.ui import address
from jobfate.app.ui.account import account, as_switched, sign_in_page, signed_in_viewer
from jobfate.app.ui.escaping import markdown
from jobfate.app.ui.filter_bar import filter_bar
from jobfate.app.ui.frame import freshness, welcome
from jobfate.app.ui.links import is_filtered, navigation, no_navigation
from jobfate.app.ui.session import ROOT, PageContext, served, set_page_context
from jobfate.app.ui.turns import taking_a_turn
from jobfate.core.errors import JobfateError
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.runtime.audit import record_sign_in
from jobfate.core.services.usage.inventory import inventory

st.set_page_config(page_icon=ROOT / "assets" / "icon.svg", layout="wide", initial_sidebar_state=210)
st.logo(ROOT / "assets" / "logo.svg", icon_image=ROOT / "assets" / "icon.svg", size="large")
st.query_params.pop("token", None)  # it is in a cookie now, and must not travel with shared links

centre, door = served()
try:
    if not (viewer := signed_in_viewer(door, centre.settings)):
        no_navigation()
        sign_in_page()
        st.stop()
    record_sign_in(centre, viewer, f"dashboard, by {door.auth}")
    asked = address.first_address()
    viewer = as_switched(viewer, door)
    page = navigation(viewer)
    address.follow_renamed(page, asked)
    st.set_page_config(page_title=f"{page.title} · jobfate")
    with taking_a_turn(), centre.one_version(may_lag=page.url_path != "data"):
        known, zone = inventory(centre, viewer), centre.zone()
        chosen = filter_bar(known, zone) if known.attempts and is_filtered(page) else JobFilter()
        notice = address.Notice(asked, hides_values=viewer.pseudonyms)
        notice.check_filters(chosen)
        visit = PageContext(centre, viewer, chosen, known, zone)
        set_page_context(visit)
        freshness(visit)
        account(visit, door)
        if known.attempts or page.title == "Data":
            page.run()
            notice.check_unread(page.url_path)
        else:
            welcome(visit)
except JobfateError as error:
    st.error(markdown(error), icon=":material/error:")
