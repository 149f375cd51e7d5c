"""Import, coverage and domains."""

import streamlit as st

from jobfate.app.session import current_visit
from jobfate.app.widgets.data_tabs import coverage, past_imports, people
from jobfate.app.widgets.domain_editor import domain_editor
from jobfate.app.widgets.frame import open_tab
from jobfate.app.widgets.importer import importer

visit = current_visit()
st.title("Data", anchor=False)
tabs = {
    "Import": importer,
    "Coverage": coverage,
    "Domains": domain_editor,
    "Past imports": past_imports,
    "People": people,
}
if not visit.inventory.attempts:
    del tabs["Coverage"], tabs["Domains"], tabs["People"]
tabs[open_tab(list(tabs), "show")](visit)
