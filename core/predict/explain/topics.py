"""The features in a user's words. Explanations speak of topics, each of several features."""

import numpy as np
import pandas as pd

from ...jobs.units import say_count, say_duration, say_memory, say_share
from ..runtime.features import MISSING

TOPIC_LABELS = {
    "limit": "Time limit",
    "size": "Size",
    "memory": "Memory asked for",
    "array": "Job array",
    "when": "Time of submission",
    "same_request": "Your jobs with this very request",
    "same_name": "Your jobs of this name",
    "same_limit": "Your jobs with this limit",
    "same_size": "Your jobs of this size",
    "user": "Your recent jobs",
    "account": "Your account's jobs",
    "domain": "Your domain's jobs",
    "queue": "All jobs with this partition and limit",
}
_OWN_KIN = {
    "same_request": " with this very request",
    "same_name": " of this name",
    "same_limit": " with this limit",
    "same_size": " of this size",
    "user": "",
}
_OTHER_KIN = {
    "account": "your account's jobs",
    "domain": "your domain's jobs",
    "queue": "jobs with this partition and limit",
}


def topic_of(feature: str, named: bool) -> str:
    """Where jobs have no names, those "of this name" are simply the user's."""
    topic = feature.partition(".")[0]
    return "user" if topic == "same_name" and not named else topic


def say_topic(topic: str, features: pd.Series, horizon_s: float) -> str:
    """What one job's features say on a topic, such as `your last 5 jobs of this name ran about 2 h`."""
    if topic in _OWN_KIN:
        count, ratio = (min(round(np.expm1(features[f"{topic}.count"])), 5), features[f"{topic}.median"])
        if not count:
            return f"no job of yours{_OWN_KIN[topic]} had ended yet"
        jobs = "job" if count == 1 else f"{count} jobs"
        how_long = "longer than this limit" if ratio > 1 else f"about {say_duration(_rounded_s(ratio * horizon_s))}"
        return f"your last {jobs}{_OWN_KIN[topic]} ran {how_long}"
    if topic in _OTHER_KIN:
        share = features[f"{topic}.share"]
        if share == MISSING:
            return f"nothing is known of {_OTHER_KIN[topic]}"
        return f"{_OTHER_KIN[topic]} used {say_share(share)} of their limit"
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
