"""What should I request next time?"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ...access.privacy import pseudonyms
from ...access.viewer import Viewer
from ...advise.request import Advice, Advised, Bounds, Note, NoteKind, advise_with_waits, bears_on, heeding, request_of
from ...advise.script import Request
from ...analysis.diagnosis.case import Row
from ...errors import InputError
from ...jobs.arrays import rows_of, top_row
from ...jobs.filters import JobFilter
from ...predict.runtime.features import appended
from ...runtime.centre import Centre
from ..jobs.lookup import Job, diagnosis, find_jobs, job_of, partition_bounds
from . import history
from .training import serving

DEFAULT_RISK = 0.05

_OTHERS_CONSIDERED = 250_000


def own_name(centre: Centre, viewer: Viewer) -> str:
    """As the viewer sees it in the data."""
    return str(pseudonyms("user", [viewer.name], centre.database.secret())[0]) if viewer.pseudonyms else viewer.name


def advise(centre: Centre, viewer: Viewer, subject: Request | Job, risk: float = DEFAULT_RISK) -> Advised:
    """Advise on a request, or on running a past job again.

    For a request, it is heeded if the user's last job of that name ran out of time or memory.
    """
    if isinstance(subject, Job):
        advised, _ = _predicted(centre, viewer, request_of(subject.last), risk)
        return heeding(advised, subject.last.job_id, diagnosis(centre, viewer, subject))
    advised, like = _predicted(centre, viewer, subject, risk)
    if like is None or like.name != subject.name:
        return advised
    ending = diagnosis(centre, viewer, job_of(centre, viewer, find_jobs(centre, viewer, like.job_id), like.job_key))
    return heeding(advised, like.job_id, ending) if bears_on(ending, like, subject) else advised


def _predicted(centre: Centre, viewer: Viewer, request: Request, risk: float) -> tuple[Advised, Row | None]:
    """The model's advice, and the user's last such job, which stands in for what the request leaves open."""
    if not 0 < risk <= 0.5:
        raise InputError("The risk must be above 0 and at most 0.5, such as 0.05 for one job in twenty.")
    data, whose = centre.data(viewer), JobFilter(user=(request.user,))
    users = history.jobs_of_user(centre, data.real_filter(whose).user[0])
    users = users[viewer.may_see(users)]
    ran = users[users["started"] & (users["cluster"] == request.cluster if request.cluster else True)]
    if ran.empty:
        return Advised(request, Advice({}, [Note(NoteKind.TOO_LITTLE_HISTORY)])), None
    columns = ["partition", "name", "account", "submit_ts"]
    shown = data.rows(ran.index.to_numpy(), columns) if viewer.pseudonyms else ran[columns]
    real = _with_real_names(request, shown, ran, viewer)
    for column in ("partition", "name"):
        alike = shown[column] == getattr(request, column)
        shown = shown[alike] if alike.any() else shown
    like = top_row(ran.loc[shown.index].fillna({"submit_ts": 0}), "submit_ts")
    # Other people's jobs count only through the last few hundred of each kind.
    latest = centre.remember("latest jobs", lambda: history.latest_jobs(centre, _OTHERS_CONSIDERED))
    jobs = appended(latest[latest["user"] != like["user"]], users.assign(job_id="")).sort_index()
    stated = Bounds(*partition_bounds(centre, like["cluster"], request.partition or like["partition"]))
    with serving(centre) as served:
        advised = advise_with_waits(served.latest, jobs, int(np.argmax(jobs.index == like.name)), real, stated, risk)
    last = next(rows_of(data.rows(np.array([like.name]), ["job_id", "job_key", "name", "limit_s"])))
    return replace(advised, request=replace(advised.request, name=request.name, account=request.account)), last


def _with_real_names(request: Request, shown: pd.DataFrame, jobs: pd.DataFrame, viewer: Viewer) -> Request:
    """The model knows real names. An account that the viewer has not used must not change their answer."""
    real: dict[str, Any] = {} if viewer.sees_real_names else {"account": None}
    for column in ("name", "account"):
        if (same := shown[column] == getattr(request, column)).any():
            real[column] = jobs[column][same.idxmax()]
    return replace(request, **real)
