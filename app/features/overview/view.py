"""The four headline figures."""

import math
from collections.abc import Callable
from typing import NamedTuple

import streamlit as st

from ....core.jobs.clock import DAY_S
from ....core.jobs.units import known, say_amount, say_count, say_duration, say_share
from ....core.services.usage.overview import Comparison, Summary
from ...ui.session import PageContext


class _Card(NamedTuple):
    label: str
    value_of: Callable[[Summary], float]
    say: Callable[[float], str]
    better: int  # the sign of a change for the better
    explanation: str


def _percent(share: float) -> str:
    return say_share(share, 1)


_CARDS = (
    _Card("Success rate", lambda s: s.success_rate, _percent, 1, "Of the jobs that started and have ended."),
    _Card("Utilization", lambda s: s.utilization.share, _percent, 1, "Over the time that the data covers."),
    _Card("Median wait", lambda s: s.median_wait_s, say_duration, -1, "From becoming eligible to starting."),
    _Card("CPU hours lost", lambda s: s.lost_cpu_hours, say_amount, -1, "On attempts that did not complete."),
)


def _badge(card: _Card, change: float) -> str:
    if not change:
        return ":gray-badge[no change]"
    size = f"{abs(change) * 100:.1f} points" if card.say is _percent else card.say(abs(change))
    return f":{'green' if change * card.better > 0 else 'red'}-badge[{'↑' if change > 0 else '↓'} {size}]"


def headline_figures(visit: PageContext, whole: Summary, comparison: Comparison | None) -> None:
    """The figures are those of the chosen period, as everywhere. Under each is how it has changed."""
    days = say_count(max(comparison.recent.length_s / DAY_S, 1), "day").removeprefix("1 ") if comparison else ""
    for column, card in zip(st.columns(len(_CARDS), border=True), _CARDS, strict=True):
        column.metric(card.label, card.say(card.value_of(whole)), help=card.explanation)
        if comparison and known((now := card.value_of(comparison.now)) - (before := card.value_of(comparison.before))):
            has_dates = math.isfinite(visit.chosen.since_ts)
            lines = [] if has_dates else [f"Last {days}: **{card.say(now)}**"]
            lines += [f"{days.capitalize()} before: {card.say(before)}", _badge(card, now - before)]
            column.markdown("  \n".join(f":small[{line}]" for line in lines))
    if not comparison:
        st.caption("The data does not cover the period before, so there is nothing to compare with.")
