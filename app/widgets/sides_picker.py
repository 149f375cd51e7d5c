"""Choosing what to compare."""

from datetime import date, timedelta
from typing import Any

import streamlit as st

from ...core.errors import InputError
from ...core.jobs.classes import CLASS_LABELS
from ...core.jobs.clock import day_end_ts, day_of, day_start_ts, say_day
from ...core.jobs.periods import DEFAULT_WEEKS, Period
from ...core.services import compare, saved
from ...core.services.compare import GROUP_FIELDS, Sides
from ...core.services.viewer import Role
from ..session import Visit
from .frame import choice
from .saving import delete_button, save_as

_BOUND: dict[str, Any] = {"bind": "query-params"}
_DATES: dict[str, Any] = {"min_value": date(1969, 1, 1), "max_value": date(2200, 1, 1), "format": "YYYY-MM-DD"}
_ANOTHER_DATE = "Another date"


def pick_sides(visit: Visit) -> tuple[Sides, str]:
    """The sides, and the name of the change between them if it has one."""
    if not (window := visit.centre.data(visit.viewer).window(visit.chosen)):
        raise InputError("These jobs have no times, so there is nothing to compare. An export with End has.")
    kinds = {"change": "Around a change", "periods": "Two periods", "groups": "Two groups"}
    kinds |= {"trial": "Agent and control"} if "arm" in visit.inventory.varied else {}
    match choice("Compare", kinds, "what"):
        case "trial":
            return compare.trial(*visit.asking), ""
        case "change":
            return _around_change(visit, window)
        case "periods":
            return _periods(visit, window), ""
        case _:
            return _groups(visit), ""


def _middle_day(visit: Visit, window: Period) -> date:
    return day_of((window.start_ts + window.end_ts) / 2, visit.zone)


def _around_change(visit: Visit, window: Period) -> tuple[Sides, str]:
    dates = saved.change_dates(visit.centre)
    labels = {name: f"{name} ({say_day(change_ts, visit.zone)})" for name, change_ts in dates.items()}
    name = _ANOTHER_DATE
    if dates:
        options = [*dates, _ANOTHER_DATE]
        name = st.selectbox(
            "Change", options, format_func=lambda n: labels.get(n, n), key="change", width=300, **_BOUND
        )
    if name in dates:
        change_ts = dates[name]
    else:
        day = st.date_input("Changed on", _middle_day(visit, window), key="on", width=150, **_DATES, **_BOUND)
        change_ts = day_start_ts(day, visit.zone)
    weeks = st.number_input("Weeks on each side", 1, 520, DEFAULT_WEEKS, key="weeks", width=150, **_BOUND)
    if visit.viewer.role >= Role.MANAGER:
        _keep_or_forget(visit, name if name in dates else None, change_ts)
    if name not in dates and day == _middle_day(visit, window):
        st.caption("That is just the middle of the data. Enter the day of your change.")
    return compare.around(*visit.asking, change_ts, weeks), name if name in dates else ""


def _keep_or_forget(visit: Visit, name: str | None, change_ts: float) -> None:
    if name:
        delete_button("date", lambda: saved.save_change_date(visit.centre, visit.viewer, name, None))
    else:
        save_as("date", lambda typed: saved.save_change_date(visit.centre, visit.viewer, typed, change_ts), "change")


def _periods(visit: Visit, window: Period) -> Sides:
    first, last = day_of(window.start_ts, visit.zone), day_of(window.end_ts - 1, visit.zone)
    middle, found = _middle_day(visit, window), []
    for label, days in (
        ("Before", (min(first, middle - timedelta(1)), middle - timedelta(1))),
        ("After", (middle, last)),
    ):
        picked = list(st.date_input(label, days, key=label.lower(), width=230, **_DATES, **_BOUND)) or list(days)
        found.append(Period(day_start_ts(picked[0], visit.zone), day_end_ts(picked[-1], visit.zone)))
    return compare.periods(visit.chosen, *found)


def _groups(visit: Visit) -> Sides:
    fields = [field for field in GROUP_FIELDS if len(visit.inventory.values[field]) > 1 and field != "arm"]
    if not fields:
        raise InputError("All jobs have the same user, account and partition, so there are no two groups.")
    field = st.selectbox("By", fields, 0, lambda f: CLASS_LABELS.get(f, "Cluster"), key="field", width=140, **_BOUND)
    values = visit.inventory.values[field]
    options: dict[str, Any] = {"select_all": False, "width": 185, **_BOUND}
    first = st.multiselect("Group A", values, values[:1], key=f"a_{field}", **options)
    second = st.multiselect("Group B", values, key=f"b_{field}", placeholder="All others", **options)
    return compare.groups(*visit.asking, field, tuple(first), tuple(second))
