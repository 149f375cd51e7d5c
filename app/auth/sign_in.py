"""Who is looking at a page."""

import time

import streamlit as st

from ...core.access.viewer import OPERATOR, Viewer
from ...core.errors import JobfateError
from ...core.jobs.clock import HOUR_S
from ...core.settings import Settings
from .config import AuthConfig

# Groups are read at sign-in, so a role that was taken away must not last as long as the cookie does.
_SIGN_IN_LASTS_S = 12 * HOUR_S


def signed_in_viewer(door: AuthConfig, settings: Settings) -> Viewer | None:
    """The gate has checked the token or the proxy's secret already."""
    if door.auth == "proxy":
        headers = st.context.headers
        groups = headers.get(settings.proxy_groups_header, "").split(",") if settings.proxy_groups_header else []
        user = headers[settings.proxy_user_header].strip()
        return Viewer.signed_in(settings, user, [group.strip() for group in groups if group.strip()])
    if door.auth != "oidc":
        return OPERATOR
    claims = st.user.to_dict()
    if not claims.get("is_logged_in") or time.time() - float(str(claims.get("iat", 0))) > _SIGN_IN_LASTS_S:
        return None
    if not isinstance(name := claims.get(settings.oidc_user_claim), str) or not name:
        st.button("Sign out", on_click=st.logout)
        raise JobfateError(f"The sign-in gave no {settings.oidc_user_claim}. Staff must check oidc_user_claim.")
    claimed: object = claims.get(settings.oidc_groups_claim) or []
    return Viewer.signed_in(settings, name, list(map(str, claimed if isinstance(claimed, list) else [claimed])))


def sign_in_page() -> None:
    st.title("Sign in", anchor=False)
    st.markdown("See how your jobs ended, why, and what to request next time.")
    st.button("Sign in with your centre's account", type="primary", on_click=st.login)
