"""What lies behind a comparison's verdict."""

from collections.abc import Callable

import streamlit as st

from ...core.analysis.comparison import MEASURES
from ...core.jobs.units import say_duration
from ...core.services import compare
from ...core.services.compare import CLASS_MEASURES, Compared
from ..charts.comparison import paired_curves, paired_outcomes, pairs_chart, weekly_chart
from ..session import Visit
from ..text import markdown
from ..words import comparison as words
from .frame import choice, class_choice, nothing
from .links import plain_chart
from .tables import words_table


def _weeks(visit: Visit, result: Compared) -> None:
    clear = next((name for name in MEASURES if result.measures[name].is_clear), None)
    measure = choice("Show", {name: words.LABELS[name] for name in MEASURES}, "measure", clear)
    plain_chart(weekly_chart(result, measure, visit.look), f"{words.LABELS[measure]} by week, on both sides")


def _classes(visit: Visit, result: Compared) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = class_choice(visit, "Class", "by")
        measure = choice("Show", {name: words.LABELS[name] for name in CLASS_MEASURES}, "figure")
    classes, found = compare.by_class(visit.centre, visit.viewer, result.sides, field)
    first, second = ([getattr(own[measure], side) for own in found] for side in ("first", "second"))
    sides = list(zip(result.sides.labels, (first, second), strict=True))
    picture, figures = st.columns([1, 1.4], gap="medium")
    with picture:
        plain_chart(pairs_chart(classes.labels, sides, measure, visit.look), "Both sides, by class")
    with figures:
        words_table(words.classes_table(result.sides, classes, found, measure), "comparison-by-class")


def _survival(visit: Visit, result: Compared) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        field = class_choice(visit, "Class", "by")
        values = [] if field == result.sides.field else getattr(visit.chosen, field) or visit.inventory.values[field]
        value = st.selectbox(
            "Only", values, None, key=f"only_{field}", bind="query-params", placeholder="All", width=220
        )
    sides = compare.narrowed(result.sides, field, (value,)) if value else result.sides
    if not (found := compare.curves(visit.centre, visit.viewer, sides)):
        nothing("No such job ran on one of the sides. Choose another class.")
        return
    medians = (f"{label}: {say_duration(c.time_to(0.5))}" for label, c in zip(sides.labels, found.curves, strict=True))
    st.markdown(markdown(f"The median time on the machine. {'. '.join(medians)}."))
    if value:
        own = compare.outcomes(visit.centre, visit.viewer, sides)
        plain_chart(paired_outcomes(own, sides.labels, visit.look), "Outcomes of this class on both sides")
    plain_chart(paired_curves(found, sides.labels, visit.look), "The share of jobs still running, on both sides")
    st.caption("The bands treat jobs as independent, so they are no test of a change.")


TABS: dict[str, Callable[[Visit, Compared], None]] = {
    "Week by week": _weeks,
    "By class": _classes,
    "Survival": _survival,
}
