"""The four headline figures."""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import streamlit as st

from ...core.jobs.clock import DAY_S
from ...core.jobs.units import known, say_amount, say_count, say_duration, say_share
from ...core.services.overview import Comparison, Summary
from ..session import Visit


class _Card(NamedTuple):
    label: str
    value_of: Callable[[Summary], float]
    say: Callable[[float], str]
    rise: Literal["normal", "inverse"]  # whether more is better
    explanation: str


def _percent(share: float) -> str:
    return say_share(share, 1)


_CARDS = (
    _Card("Success rate", lambda s: s.success_rate, _percent, "normal", "Of the jobs that started and have ended."),
    _Card("Utilization", lambda s: s.utilization.share, _percent, "normal", "Over the time that the data covers."),
    _Card("Median wait", lambda s: s.median_wait_s, say_duration, "inverse", "From becoming eligible to starting."),
    _Card("CPU hours lost", lambda s: s.lost_cpu_hours, say_amount, "inverse", "On attempts that did not complete."),
)


def _change(card: _Card, before: float, now: float) -> str:
    if now == before:
        return "0"
    size = f"{abs(now - before) * 100:.1f} points" if card.say is _percent else card.say(abs(now - before))
    return f"{'-' if now < before else '+'}{size}"


def headline_figures(visit: Visit, whole: Summary, comparison: Comparison | None) -> None:
    """The figures are those of the chosen period, as everywhere. Under each is how it has changed."""
    is_whole = math.isfinite(visit.chosen.since_ts)
    for column, card in zip(st.columns(len(_CARDS)), _CARDS, strict=True):
        change = other = None
        if comparison and known((before := card.value_of(comparison.before)) + (now := card.value_of(comparison.now))):
            change, other = _change(card, before, now), f"was {card.say(before)}" if is_whole else f"to {card.say(now)}"
        column.metric(
            card.label,
            card.say(card.value_of(whole)),
            change,
            card.rise,
            delta_description=other,
            help=card.explanation,
            border=True,
            height="stretch",
        )
    if not comparison:
        st.caption("The data does not cover the period before, so there is nothing to compare with.")
        return
    days = say_count(max(comparison.recent.length_s / DAY_S, 1), "day").removeprefix("1 ")
    st.caption(f"The arrows set {'these dates' if is_whole else f'the last {days}'} against the {days} before.")
