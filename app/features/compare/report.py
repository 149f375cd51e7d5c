"""Two periods, or two groups."""

from ....core.access.viewer import Viewer
from ....core.jobs.classes import CLASS_LABELS
from ....core.jobs.filters import JobFilter
from ....core.jobs.periods import Period
from ....core.runtime.centre import Centre
from ....core.services.usage import compare, inventory
from ....core.services.usage.compare import CLASS_MEASURES, Sides
from ...ui.report import Section, html
from ...ui.style import ChartStyle
from . import text as words
from .charts import paired_curves, paired_outcomes, weekly_chart


def comparison_report(centre: Centre, viewer: Viewer, chosen: JobFilter, sides: Sides, name: str = "") -> str:
    result, look = compare.compare(centre, viewer, sides), ChartStyle(False, centre.zone())
    clear = [measure for measure in result.weekly if measure in result.measures and result.measures[measure].is_clear]
    sections = [
        Section("", [words.measures_table(result), " ".join(words.notes(result, look.zone))]),
        Section("How jobs ended", [paired_outcomes(result.outcomes, sides.labels, look)]),
        Section("Week by week", [weekly_chart(result, m, look) for m in dict.fromkeys([*clear, *CLASS_MEASURES])]),
    ]
    if (field := inventory.default_class(centre, viewer, chosen.cluster)) != sides.field:
        classes_compared = compare.by_class(centre, viewer, sides, field)
        sections += [
            Section(
                f"{words.LABELS[m]} by {CLASS_LABELS[field].lower()}",
                [words.classes_table(sides, *classes_compared, m)],
            )
            for m in CLASS_MEASURES
        ]
    if curves := compare.curves(centre, viewer, sides):
        sections.append(Section("How long jobs ran", [paired_curves(curves, sides.labels, look)]))
    sections.append(Section("Method", [words.METHOD]))
    title = " against ".join(sides.labels[::-1]) if sides.field else f"Before and after{name and ': '}{name}"
    span = Period(sides.filters[0].since_ts, sides.filters[1].until_ts)
    return html(centre, viewer, chosen.during(span), title, words.headline(result), sections)
