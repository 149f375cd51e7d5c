"""The four headline figures."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import streamlit as st

from ...core.jobs.clock import say_day
from ...core.jobs.units import known, say_amount, say_duration, say_share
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


def headline_figures(visit: Visit, whole: Summary, comparison: Comparison | None) -> None:
    """The recent period against the one before; without one, the whole of the chosen period."""
    if comparison:
        length, since = say_duration(comparison.recent.length_s), say_day(comparison.recent.start_ts, visit.zone)
        st.markdown(f"**The {length} from {since}**, against the {length} before:")
    now = comparison.now if comparison else whole
    for column, card in zip(st.columns(len(_CARDS)), _CARDS, strict=True):
        value, change, was = card.value_of(now), None, None
        if comparison and known(difference := value - card.value_of(comparison.before)):
            size = f"{abs(difference) * 100:.1f} points" if card.say is _percent else card.say(abs(difference))
            change = f"{'-' if difference < 0 else '+'}{size}" if difference else "0"
            was = f"was {card.say(card.value_of(comparison.before))}"
        column.metric(
            card.label,
            card.say(value),
            change,
            card.rise,
            delta_description=was,
            help=card.explanation,
            border=True,
            height="stretch",
        )
    if not comparison:
        st.caption("The data does not cover the period before, so there is nothing to compare with.")
