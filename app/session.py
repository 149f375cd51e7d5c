"""What every page starts from."""

from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import streamlit as st

from ..core.services.centre import Centre
from ..core.services.inventory import Inventory
from .auth.door import Door
from .charts.style import Look
from .question import Question

ROOT = Path(__file__).resolve().parents[1]

_served: list[tuple[Centre, Door]] = []


@dataclass(frozen=True)
class Visit(Question):
    """One run of a page."""

    inventory: Inventory
    zone: ZoneInfo

    @property
    def look(self) -> Look:
        return Look(dark=st.context.theme.type == "dark", zone=self.zone)


def use_centre(centre: Centre, door: Door) -> None:
    """Set what this process serves."""
    _served[:] = [(centre, door)]


def served() -> tuple[Centre, Door]:
    return _served[0]


def begin_visit(visit: Visit) -> None:
    st.session_state["_visit"] = visit


def current_visit() -> Visit:
    visit: Visit = st.session_state["_visit"]
    return visit
