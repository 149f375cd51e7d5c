"""A model's scores in words, for the page and the command alike."""

from ....core.jobs.units import say_count, say_duration, say_share
from ....core.predict.runtime.evaluation import Evaluation
from ....core.predict.runtime.model import FEWEST_JOBS

SERVED_LABELS = {
    "served": "The default, as it serves",
    "request": "The user's request",
    "last_two": "The user's last two jobs",
}


def evaluation_headline(found: Evaluation) -> str:
    served, request = (found.scores.set_index("model").loc[name] for name in ("served", "request"))
    few = " So few jobs prove little." if found.jobs < FEWEST_JOBS else ""
    return (
        f"On the last {say_count(found.jobs, 'job')}, the prediction is off by {say_duration(served['mae_s'])} on "
        f"average, and the users' requests by {say_duration(request['mae_s'])}. It is the closer one for "
        f"{say_share(served['better_than_user_share'])} of the jobs.{few}"
    )
