"""The visitor's own corner of the sidebar."""

import streamlit as st

from ...core.access.viewer import Viewer
from ...core.services.admin import tokens
from ..auth.config import AuthConfig
from .escaping import markdown
from .session import PageContext

_SWITCH = "pseudonyms"


def as_switched(viewer: Viewer, door: AuthConfig) -> Viewer:
    """With pseudonyms, if the server or the visitor wants them. The switch is drawn last in the sidebar."""
    wanted = st.session_state.get(_SWITCH, st.query_params.get(_SWITCH) == "true")
    return viewer.with_pseudonyms() if door.pseudonyms or wanted else viewer


def account(visit: PageContext, door: AuthConfig) -> None:
    viewer = visit.viewer
    with st.sidebar:
        if not door.pseudonyms:
            explanation = "Replaces user, account, group and job names, for screenshots and talks."
            st.toggle("Pseudonyms", key=_SWITCH, bind="query-params", persist_state="session", help=explanation)
        if door.auth not in {"oidc", "proxy"} or viewer.pseudonyms:
            return
        with st.popover(markdown(viewer.name), icon=":material/person:", type="tertiary"):
            st.markdown(f"Your role is **{viewer.title}**.")
            if st.button("Make an API token", help="It takes the place of your last one."):
                st.caption(f"It lasts {tokens.DEFAULT_DAYS} days, and is shown only now.")
                st.caption("On a login node, run this command and paste the token.")
                server = visit.centre.settings.public_url or str(st.context.url).rpartition("/")[0]
                st.code(f"jobfate login {server}", language=None)
                st.code(tokens.issue(visit.centre, viewer, viewer.name), language=None)
            if door.auth == "oidc":
                st.button("Sign out", on_click=st.logout)
