"""The views of the Survival page."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import streamlit as st

from ....core.analysis.survival.curves import Question, Survival
from ....core.analysis.survival.hazard_ratios import COX_SAMPLE_JOBS
from ....core.jobs.classes import CLASS_LABELS, OTHERS, Classes
from ....core.jobs.outcomes import OUTCOME_LABELS
from ....core.jobs.units import known, say_count, say_duration, say_share
from ....core.services.usage.survival import cox_ratios
from ...ui import drill
from ...ui.escaping import markdown
from ...ui.frame import answer, nothing
from ...ui.links import chart
from ...ui.session import PageContext
from ...ui.tables import table
from .charts import TimeAxis, curves_chart, forest_plot, incidence_chart

_FEWEST_TO_NAME = 20


@dataclass(frozen=True)
class SurvivalView:
    visit: PageContext
    question: Question
    classes: Classes
    found: Survival
    axis: TimeAxis

    @property
    def queries(self) -> list[str]:
        return [drill.of_class(self.classes, code) for code in range(len(self.classes.labels))]

    def headline(self) -> str:
        verb = "have ended" if self.question == "machine" else "would have completed, if none could fail,"
        if not known(median_s := self.found.overall.time_to(0.5)):
            return (
                f"More than half of the jobs are cut off first, so there is no time by which half {verb.rstrip(',')}."
            )
        medians = {
            markdown(label): curve.time_to(0.5)
            for label, curve in zip(self.classes.labels, self.found.curves, strict=True)
            if curve.jobs >= _FEWEST_TO_NAME and label != OTHERS and known(curve.time_to(0.5))
        }
        sentence = f"Half of the jobs {verb} within {say_duration(median_s)}"
        if len(medians) < 2:
            return sentence + "."
        first, last = (
            f"{say_duration(medians[c])} for {c}"
            for c in (min(medians, key=medians.__getitem__), max(medians, key=medians.__getitem__))
        )
        return f"{sentence}: from {first} to {last}."

    def curves(self) -> None:
        look = self.visit.look
        if self.question == "machine":
            st.caption(
                "A curve shows the share of jobs that would still be running if no limit or failed node stopped them."
            )
            figure = curves_chart(self.classes, self.found.curves, self.axis, look, "Still running")
            chart(figure, "Kaplan–Meier curves of the time on the machine", "curves")
        else:
            st.caption(
                "On the left, a world in which nothing fails. On the right, what really became of all these jobs."
            )
            ideal, real = st.columns(2)
            with ideal:
                figure = curves_chart(self.classes, self.found.curves, self.axis, look, "Not yet completed")
                chart(figure, "Kaplan–Meier curves of the time to success", "curves")
            with real:
                chart(
                    incidence_chart(self.found.overall, "", self.axis, look),
                    "The cumulative incidence of each fate",
                    "fates",
                )
        self._numbers()

    def _numbers(self) -> None:
        if test := self.found.log_rank:
            differ = "differ by more than chance" if test.p_value < 0.05 else "do not clearly differ"
            p_value = "p < 0.001" if test.p_value < 0.001 else f"p = {test.p_value:.3f}"
            st.caption(
                f"The curves {differ} (log-rank χ² = {test.statistic:,.1f} on {test.degrees_of_freedom} degrees of "
                f"freedom, {p_value})."
            )
        ticks_s = [tick for tick in self.axis.ticks_s if tick > 1][-5:]
        at_risk = {f"at_risk_{tick:.0f}": f"At risk: {say_duration(tick)}" for tick in ticks_s}
        rows = pd.DataFrame(
            [
                (
                    label,
                    c.jobs,
                    c.time_to(0.5),
                    c.time_to(0.5, c.lower),
                    c.time_to(0.5, c.upper),
                    *c.at_risk_at(np.array(ticks_s)),
                )
                for label, c in zip(self.classes.labels, self.found.curves, strict=True)
            ],
            columns=["class", "jobs", "median_s", "median_lower_s", "median_upper_s", *at_risk],
        )
        labels = {"class": CLASS_LABELS[self.classes.field], "jobs": "Jobs", "median_s": "Median"}
        labels |= {"median_lower_s": "95%: from", "median_upper_s": "to"}
        table(rows, labels | at_risk, "survival", self.visit.zone, self.queries)

    def hazard(self) -> None:
        st.caption("Where a line is steep, jobs that have come that far are likely to end soon.")
        figure = curves_chart(
            self.classes, self.found.curves, self.axis, self.visit.look, "Cumulative hazard", hazard=True
        )
        chart(figure, "Cumulative hazard by class", "hazard")

    def fates(self) -> None:
        labels, curves = (["All jobs", *self.classes.labels], [self.found.overall, *self.found.curves])
        at = st.selectbox("Of", range(len(labels)), format_func=labels.__getitem__, width=260)
        final = {outcome: shares[-1] for outcome, shares in curves[at].incidence.items() if shares[-1] > 0}
        if not final:
            nothing("None of these jobs has ended yet.")
            return
        leading = sorted(final, key=final.__getitem__, reverse=True)[:3]
        st.markdown(
            "In the end: " + ", ".join(f"{OUTCOME_LABELS[o].lower()} **{say_share(final[o])}**" for o in leading) + "."
        )
        figure = incidence_chart(curves[at], ["", *self.queries][at], self.axis, self.visit.look)
        chart(figure, "The cumulative incidence of each fate", "incidence")
        shares = [
            {f"{outcome}_share": incidence[-1] for outcome, incidence in curve.incidence.items()} for curve in curves
        ]
        columns = {
            f"{o}_share": OUTCOME_LABELS[o] for o, incidence in self.found.overall.incidence.items() if incidence[-1]
        }
        rows = pd.DataFrame(shares).assign(jobs_of=labels)
        table(rows, {"jobs_of": "Jobs", **columns}, "fates", self.visit.zone, ["", *self.queries])

    def hazard_ratios(self) -> None:
        if not st.toggle(
            f"Fit Cox's model, on a sample of up to {COX_SAMPLE_JOBS:,} jobs", key="cox", bind="query-params"
        ):
            st.caption("It compares the classes at the same size and time limit, and takes a second or two.")
            return
        with st.spinner("Fitting"):
            fitted = cox_ratios(*self.visit.asking, self.classes.field, self.question)
        if fitted is None:
            nothing("Too few of these jobs have ended, or they are too alike, to compare.")
            return
        strongest = fitted.table.loc[np.log(fitted.table["ratio"]).abs().idxmax()]
        answer(
            f"The largest effect is that of {markdown(strongest['term'])}: at any moment, such a job is "
            f"{strongest['ratio']:.2f} times as likely to {'end' if self.question == 'machine' else 'complete'}."
        )
        by_label = dict(zip(self.classes.labels, self.queries, strict=True))
        queries = [by_label.get(term, "") for term in fitted.table["term"]]
        chart(forest_plot(fitted.table, queries, self.visit.look), "Hazard ratios with their intervals", "forest")
        intervals = (
            "allow for one user's jobs being alike"
            if fitted.by_user
            else "take jobs as independent, as there are few users"
        )
        st.caption(
            f"Classes are set against {markdown(fitted.reference)}. Fitted on {fitted.sampled:,} of "
            f"{say_count(fitted.jobs, 'job')}, drawn at random. The 95% intervals {intervals}."
        )
        labels = {"term": "Term", "ratio": "Hazard ratio", "lower": "95%: from", "upper": "to"}
        table(fitted.table, labels, "hazard-ratios", self.visit.zone, queries)
