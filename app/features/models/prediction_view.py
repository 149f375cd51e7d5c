"""What was expected of a job, and why."""

import streamlit as st

from ....core.jobs.units import say_count, say_duration
from ....core.predict.explain.explanation import Explanation
from ....core.runtime.cache import TwoThreads
from ....core.services.jobs.lookup import Job
from ....core.services.models.predictions import NoPredictionError, explain_job
from ....core.services.models.similar import similar_jobs
from ....core.services.models.training import NotTrainedError
from ...ui.escaping import markdown
from ...ui.frame import answer, method, nothing, open_tab
from ...ui.phone import still_chart
from ...ui.progress import model_ready
from ...ui.session import PageContext
from ..jobs.search import ROW_COLUMNS, job_rows
from . import charts, text
from .text import say_caveats


def prediction_view(visit: PageContext, job: Job) -> None:
    st.header("How long was it expected to run?", anchor=False)
    # Explaining takes a core for a moment, which other visitors would wait out.
    if visit.centre.is_shared and not st.toggle("Show the prediction, and why", key="explain", bind="query-params"):
        return
    if not model_ready(visit):
        return
    try:
        with st.spinner("Explaining the prediction"), TwoThreads() as threads:
            seeking = threads.begin(similar_jobs, visit.centre, visit.viewer, job, ROW_COLUMNS)
            explanation = explain_job(visit.centre, visit.viewer, job, by_topic=False)
    except NoPredictionError as error:
        nothing(markdown(error))
        return
    except NotTrainedError:
        model_ready(visit)
        return
    if not explanation.trained_on_jobs:
        nothing(f"{say_caveats(explanation.caveats, 0)[0]} Importing an earlier period would give it a better one.")
        return
    _figures(explanation, job)
    ran_s = job.last.elapsed_s if job.last.started == 1 else float("nan")
    still_chart(
        charts.curve_chart(explanation, ran_s, visit.look), "The predicted chance that the job is still running"
    )
    if apart := text.say_two_estimates(explanation):
        st.caption(apart)
    _shap(visit, explanation)
    _survlime(visit, explanation)
    if len(similar := seeking.result()):
        st.subheader("Similar jobs that had ended by then", anchor=False)
        job_rows(visit, similar, "similar-jobs")
    method(
        f"The model learned from {say_count(explanation.trained_on_jobs, 'job')}, all of which had ended before this "
        "one was submitted. It knows only what the job asked for, how earlier jobs ran, and which of the user's jobs "
        "still waited or ran. It does not see the program or its input. Half of such jobs end sooner than the "
        "prediction, and half later.\n\n"
        "The model is a survival forest: many decision trees that each group similar jobs. **SHAP** is a method that "
        "shares the prediction out exactly among five reasons. **SurvLIME** is a cross-check, which imitates the model "
        "with a much simpler one (a Cox model) for jobs like this one. Both explain the prediction, and not why the "
        "job ended as it did."
    )


def _figures(explanation: Explanation, job: Job) -> None:
    predicted = say_duration(explanation.prediction["median_s"])
    answer(f"The prediction at submission was {predicted}, and {text.say_bound(explanation)}.")
    lines = filter(None, [*text.say_chances(explanation), text.say_in_fact(job.last)])
    st.markdown("\n".join(f"- {markdown(line)}" for line in lines))
    for caveat in say_caveats(explanation.caveats, explanation.trained_on_jobs):
        st.caption(f":material/info: {caveat}")


def _shap(visit: PageContext, explanation: Explanation) -> None:
    st.subheader("What moved the prediction (SHAP)", anchor=False)
    if open_tab(["In all", "Over time"], "reasons") == "In all":
        st.caption(text.HOW_TO_READ_THE_WATERFALL)
        still_chart(charts.waterfall_chart(explanation, visit.look), "What each reason adds to the prediction")
    else:
        st.caption(text.HOW_TO_READ_SHAP_OVER_TIME)
        still_chart(charts.shap_over_time_chart(explanation, visit.look), "What each reason adds to the curve")


def _survlime(visit: PageContext, explanation: Explanation) -> None:
    st.subheader("A cross-check with a simpler model (SurvLIME)", anchor=False)
    fit = (
        f"The simpler model explains {max(explanation.local.r2, 0):.0%} of how the predictions for similar jobs differ."
    )
    st.caption(f"{text.HOW_TO_READ_SURVLIME} {fit}")
    if not explanation.local.fits_well:
        st.warning("The simpler model fits this job poorly, so go by the reasons above.", icon=":material/warning:")
    ratios, curves = st.columns(2)
    with ratios:
        still_chart(charts.hazard_chart(explanation, visit.look), "How each reason changes the chance of ending")
    with curves:
        both = charts.curve_chart(explanation, 0, visit.look, with_local=True)
        still_chart(both, "The simpler model's curve beside the predicted one")
