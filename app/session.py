"""What every page starts from."""

from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import streamlit as st

from ..core.jobs.filters import JobFilter
from ..core.services.centre import Centre
from ..core.services.inventory import Inventory
from ..core.services.viewer import Viewer
from .charts.style import Look

ROOT = Path(__file__).resolve().parents[1]

_served: list[Centre] = []


@dataclass(frozen=True)
class Visit:
    """One run of a page."""

    centre: Centre
    viewer: Viewer
    inventory: Inventory
    zone: ZoneInfo
    chosen: JobFilter

    @property
    def asking(self) -> tuple[Centre, Viewer, JobFilter]:
        """The first arguments of most services."""
        return self.centre, self.viewer, self.chosen

    @property
    def look(self) -> Look:
        return Look(dark=st.context.theme.type == "dark", zone=self.zone)


def use_centre(centre: Centre) -> None:
    """Set the centre that this process serves."""
    _served[:] = [centre]


def served_centre() -> Centre:
    return _served[0]


def begin_visit(visit: Visit) -> None:
    st.session_state["_visit"] = visit


def current_visit() -> Visit:
    visit: Visit = st.session_state["_visit"]
    return visit
