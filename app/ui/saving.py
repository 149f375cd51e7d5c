"""Keeping a choice under a name, and dropping it."""

from collections.abc import Callable

import streamlit as st

from ...core.errors import InputError
from .escaping import markdown


def save_as(noun: str, keep: Callable[[str], None], picker_key: str) -> None:
    """A button that asks for a name. The widget with `picker_key` then shows that name."""

    def save() -> None:
        name = " ".join(st.session_state["_name_to_save"].split())
        try:
            keep(name)
            st.session_state[picker_key] = name
        except InputError as error:
            st.toast(markdown(error), icon=":material/error:")

    with st.popover("Save", icon=":material/bookmark:"), st.form("save", border=False):
        st.text_input("Name", max_chars=60, key="_name_to_save")
        st.form_submit_button(f"Save the {noun}", on_click=save)


def delete_button(noun: str, forget: Callable[[], None]) -> None:
    """It asks first, since what is saved is everyone's."""
    with st.popover("Delete", icon=":material/delete:", type="tertiary"):
        st.button(f"Delete this {noun} for everyone", on_click=forget)
