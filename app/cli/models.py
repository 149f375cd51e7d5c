"""`train` and `explain`."""

from dataclasses import asdict

from ...core.jobs.clock import say_moment
from ...core.jobs.units import say_count, say_duration, say_share
from ...core.services.centre import Centre
from ...core.services.viewer import OPERATOR
from .options import Home, Json, Question, asks_about_jobs, open_centre
from .output import note, progress_bar, say, say_json, say_table
from .questions import JobId, one_job


def train(as_json: Json = False, home: Home = None) -> None:
    """Fit the runtime model, in folds that each know only earlier jobs."""
    from ...core.services import predictions

    with progress_bar() as progress:
        trained = predictions.train(open_centre(home), OPERATOR, progress)
    if as_json:
        say_json(asdict(trained))
    else:
        say(f"Trained {say_count(len(trained.folds_from_ts), 'fold')} on {say_count(trained.jobs, 'job')}.")


def ensure_model(centre: Centre) -> None:
    """A command that needs a model trains one rather than fail."""
    from ...core.services import predictions

    if not predictions.usable(centre):
        note("There is no usable model yet, so one is trained now.")
        with progress_bar() as progress:
            predictions.train(centre, OPERATOR, progress, if_needed=True)


@asks_about_jobs
def explain(question: Question, job_id: JobId, as_json: Json = False) -> None:
    """A job's predicted runtime, with SHAP's and SurvLIME's reasons for it."""
    from ...core.services.predictions import explain_job

    job = one_job(question, job_id)
    ensure_model(question.centre)
    found = explain_job(question.centre, question.viewer, job)
    topics, figures, local = found.topics.reset_index(names="topic"), found.prediction, found.local
    if as_json:
        curve = {"times_s": found.times_s, "survival": found.curve}
        shap = topics[["topic", "label", "say", "shap_s"]].to_dict("records")
        ratios = topics[["topic", "label", "hazard_ratio"]].to_dict("records")
        fit = {"r2": local.r2, "largest_gap": local.largest_gap, "fits_well": local.fits_well}
        say_json(
            {
                "job_id": job.last.job_id,
                "prediction": figures | curve | {"trained_on_jobs": found.trained_on_jobs},
                "shap": {"base_s": found.base_s, "expected_s": figures["expected_s"], "contributions": shap},
                "survlime": fit | {"survival": local.curve, "contributions": ratios},
            }
        )
        return
    say(
        f"Job {job.last.job_id} was predicted to run {say_duration(figures['median_s'])} (median), and nine times "
        f"in ten at most {say_duration(figures['p90_s'])}. Its chance of reaching the limit was "
        f"{say_share(figures['limit_probability'])}.",
        "bold",
    )
    until = say_moment(found.trained_until_ts, question.centre.zone())
    say(f"The model knew the {say_count(found.trained_on_jobs, 'job')} that had ended by {until}.\n")
    steps = (
        (t.say, f"{'+' if t.shap_s >= 0 else '-'}{say_duration(abs(t.shap_s))}", f"x{t.hazard_ratio:.2f}")
        for t in topics.itertuples()
        if t.shap_s
    )
    first, last = (("an average job with this limit", found.base_s), ("expected (mean) runtime", figures["expected_s"]))
    ends = [(label, say_duration(seconds), "") for label, seconds in (first, last)]
    say_table([ends[0], *steps, ends[1]], ("", "SHAP: runtime", "SurvLIME: hazard"), numbers_from=1)
    if not local.fits_well:
        note("SurvLIME's local model fits this job poorly, so trust SHAP's column more.")
