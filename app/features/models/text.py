"""A model's scores and explanations in words, for the page and the command alike."""

import numpy as np
import pandas as pd

from ....core.jobs.units import say_count, say_duration, say_memory, say_share
from ....core.predict.explain.explanation import Caveat, Explanation
from ....core.predict.rivals.evaluation import Evaluation
from ....core.predict.runtime.features import MISSING
from ....core.predict.runtime.model import FEWEST_JOBS

SERVED_LABELS = {
    "served": "The default, as it serves",
    "request": "The user's request",
    "last_two": "The user's last two jobs",
}

_CAVEATS = {
    Caveat.NO_MODEL: "Too few jobs in the data had ended when this one was submitted, so the prediction is "
    "its request.",
    Caveat.FEW_JOBS: "The model knows only {jobs}, so this is rough.",
    Caveat.NEW_USER: "None of this user's jobs had ended yet, so this rests on other people's.",
    Caveat.NEW_QUEUE: "No job with this partition and limit had ended yet, so this rests on others.",
    Caveat.NO_LIMIT: "The job has no recorded limit, so the prediction looks two weeks ahead.",
}
_USERS_GROUPS = {
    "same_request": " with this very request",
    "same_name": " of this name",
    "same_limit": " with this limit",
    "same_size": " of this size",
    "user": "",
}
_SHARED_GROUPS = {
    "account": "your account's jobs",
    "domain": "your domain's jobs",
    "queue": "jobs with this partition and limit",
}


def evaluation_headline(evaluation: Evaluation) -> str:
    served, request = evaluation.scores_of("served"), evaluation.scores_of("request")
    few = " So few jobs prove little." if evaluation.jobs < FEWEST_JOBS else ""
    return (
        f"On the last {say_count(evaluation.jobs, 'job')}, the prediction is off by {say_duration(served['mae_s'])} on "
        f"average, and the users' requests by {say_duration(request['mae_s'])}. It is the closer one for "
        f"{say_share(served['better_than_user_share'])} of the jobs.{few}"
    )


def say_caveats(caveats: list[Caveat], trained_on_jobs: int) -> list[str]:
    return [_CAVEATS[caveat].format(jobs=say_count(trained_on_jobs, "job")) for caveat in caveats]


def worded_topics(explanation: Explanation) -> pd.DataFrame:
    """An explanation's topics, with what the job's features `say` on each."""
    topics = explanation.topics
    return topics.assign(say=[say_topic(topic, explanation.features, explanation.limit_s) for topic in topics.index])


def say_topic(topic: str, features: pd.Series, horizon_s: float) -> str:
    """What one job's features say on a topic, such as `your last 5 jobs of this name ran about 2 h`."""
    if topic in _USERS_GROUPS:
        count, ratio = (min(round(np.expm1(features[f"{topic}.count"])), 5), features[f"{topic}.median"])
        if not count:
            return f"no job of yours{_USERS_GROUPS[topic]} had ended yet"
        jobs = "job" if count == 1 else f"{count} jobs"
        how_long = "longer than this limit" if ratio > 1 else f"about {say_duration(_rounded_s(ratio * horizon_s))}"
        return f"your last {jobs}{_USERS_GROUPS[topic]} ran {how_long}"
    if topic in _SHARED_GROUPS:
        share = features[f"{topic}.share"]
        if share == MISSING:
            return f"nothing is known of {_SHARED_GROUPS[topic]}"
        return f"{_SHARED_GROUPS[topic]} used {say_share(share)} of their limit"
    return _say_request(topic, features, horizon_s)


def _say_request(topic: str, features: pd.Series, horizon_s: float) -> str:
    match topic:
        case "limit":
            return f"it could run for up to {say_duration(horizon_s)}"
        case "size" if features["size.cpus"] != MISSING:
            gpus = f" and {say_count(features['size.gpus'], 'GPU')}" if features["size.gpus"] > 0 else ""
            return f"it asked for {say_count(round(np.expm1(features['size.cpus'])), 'CPU')}{gpus}"
        case "memory" if features["memory.log"] != MISSING:
            return f"it asked for {say_memory(np.expm1(features['memory.log']))} of memory"
        case "array":
            return "it is a task of an array" if features["array.task"] else "it is not part of an array"
        case "when":
            return "the hour and weekday of its submission"
    return f"its {topic} is not recorded"


def _rounded_s(seconds: float) -> float:
    step_s = 1 if seconds < 90 else 60 if seconds < 3600 else 600 if seconds < 6 * 3600 else 3600
    return round(seconds / step_s) * step_s
