"""What was expected of a job, and why."""

import streamlit as st

from ...core.jobs.clock import say_moment
from ...core.jobs.units import known, say_count, say_duration, say_share
from ...core.predict.explanation import Explanation
from ...core.services.job import Job
from ...core.services.predictions import NoPredictionError, NotTrainedError, explain_job
from ..charts import prediction as charts
from ..session import Visit
from ..text import markdown
from .frame import answer, nothing
from .links import plain_chart
from .progress import model_ready


def prediction_view(visit: Visit, job: Job) -> None:
    st.header("How long was it expected to run?", anchor=False)
    if not model_ready(visit):
        return
    try:
        with st.spinner("Explaining the prediction"):
            found = explain_job(visit.centre, visit.viewer, job)
    except NoPredictionError as error:
        nothing(markdown(error))
        return
    except NotTrainedError:
        model_ready(visit)
        return
    figures, last = found.prediction, job.last
    at_limit = (
        f" Its chance of reaching the limit was {say_share(figures['limit_probability'])}."
        if known(last.limit_s)
        else ""
    )
    answer(
        f"The prediction at submission was {say_duration(figures['median_s'])}, and nine times in ten "
        f"at most {say_duration(figures['p90_s'])}.{at_limit}"
    )
    if found.is_new_user:
        st.caption("None of this user's jobs had ended yet, so this rests on other people's jobs.")
    ran_s = last.elapsed_s if last.started == 1 else float("nan")
    plain_chart(charts.curve_chart(found, ran_s, visit.look), "The predicted chance that the job is still running")
    _explanations(visit, found)
    with st.expander("How this is worked out"):
        st.markdown(
            f"A survival forest learned from the {say_count(found.trained_on_jobs, 'job')} that had ended by "
            f"{say_moment(found.trained_until_ts, visit.zone)}, before this one was submitted. It knows only "
            "the request and how earlier jobs ran. The prediction is the median of its curve; the expected "
            "runtime is the mean, up to the limit.\n\n"
            "**SHAP** splits that mean exactly among the things that the model knew. **SurvLIME** fits a simple "
            "Cox model to the forest's answers for similar requests. Both explain the prediction, not how the "
            "job ended."
        )


def _explanations(visit: Visit, found: Explanation) -> None:
    st.subheader("What moved the prediction (SHAP)", anchor=False)
    plain_chart(charts.waterfall_chart(found, visit.look), "What each topic adds to the expected runtime")
    st.subheader("A simple model of it (SurvLIME)", anchor=False)
    fit = f"It accounts for {max(found.local.r2, 0):.0%} of how the forest's answers vary among similar requests."
    if found.local.fits_well:
        st.caption(fit)
    else:
        st.warning(f"The simple model fits this job poorly, so trust SHAP more. {fit}", icon=":material/warning:")
    ratios, curves = st.columns([1.3, 1])
    with ratios:
        plain_chart(charts.hazard_chart(found, visit.look), "Each topic's hazard ratio in the local model")
    with curves:
        plain_chart(
            charts.curve_chart(found, 0, visit.look, with_local=True), "The local model's curve over the forest's"
        )
