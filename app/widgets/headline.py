"""The four headline figures."""

import streamlit as st

from ...core.jobs.clock import say_day
from ...core.jobs.units import known, say_amount, say_duration, say_share
from ...core.services.overview import Comparison, Summary
from ..session import Visit


def headline_figures(visit: Visit, whole: Summary, comparison: Comparison | None) -> None:
    """The figures of the chosen period. Each change is for the comparison's two periods."""
    use = whole.utilization
    capacity = f"Of {say_amount(use.capacity)} CPUs ({use.source}), over the time that the data covers."
    cards = (
        ("Success rate", lambda s: s.success_rate, "normal", "Completed jobs, of those that started and have ended."),
        ("Utilization", lambda s: s.utilization.share, "normal", capacity),
        ("Median wait", lambda s: s.median_wait_s, "inverse", "From becoming eligible to starting."),
        ("CPU hours lost", lambda s: s.lost_cpu_hours, "inverse", "Spent on attempts that did not complete."),
    )
    words = (_percent, _percent, say_duration, say_amount)
    for column, (label, value_of, good, explanation), say in zip(st.columns(4), cards, words, strict=True):
        change = description = None
        if comparison and known(difference := value_of(comparison.now) - value_of(comparison.before)):
            size = f"{abs(difference) * 100:.1f} points" if say is _percent else say(abs(difference))
            change = f"{'-' if difference < 0 else '+'}{size}" if difference else "0"
            description = f"to {say(value_of(comparison.now))}" if comparison.now != whole else None
        column.metric(
            label,
            say(value_of(whole)),
            change,
            good,
            delta_description=description,
            help=explanation,
            border=True,
            height="stretch",  # type: ignore[arg-type]
        )
    if comparison:
        length, since = (say_duration(comparison.recent.length_s), say_day(comparison.recent.start_ts, visit.zone))
        st.caption(f"The changes are for the {length} from {since}, against the {length} before.")
    else:
        st.caption("The data does not cover the period before, so there is nothing to compare with.")


def _percent(share: float) -> str:
    return say_share(share, 1)
