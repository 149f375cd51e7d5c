"""Jobs like a given one, the domains that accounts resemble, and what a new user can learn from others' jobs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...access.viewer import OPERATOR, Role, Viewer
from ...advise.script import Request
from ...jobs.clock import WEEK_S
from ...jobs.filters import JobFilter
from ...jobs.schema import UNASSIGNED
from ...predict.runtime.targets import TARGET_COLUMNS, is_trainable
from ...predict.similar.neighbours import Metric, Peers, nearest, peers_of, suggest_domains
from ...predict.similar.requests import REQUEST_COLUMNS
from ...predict.similar.siamese import learn_siamese
from ...runtime.centre import Centre
from ...store.query import Scope
from ...store.sql import all_of, one_of
from ..jobs.lookup import Job
from . import history
from .predictions import last_attempt

JOBS_LEARNED = 50_000  # the latest
JOBS_A_PERSON = 100  # of those, among which a new user's peers are sought

_SIMILAR_JOBS = 8
_CANDIDATES = 3000
_RELEARNED_EVERY_S = 4 * WEEK_S
_COLUMNS = (*REQUEST_COLUMNS, *TARGET_COLUMNS, "cluster", "user", "account", "group", "domain")


def _ended_before(centre: Centre, moment_ts: float, clusters: tuple[str, ...] = ()) -> pd.DataFrame:
    """The latest first, with real names."""
    earlier, columns = JobFilter(clusters, until_ts=moment_ts), list(dict.fromkeys(_COLUMNS))
    return centre.data(OPERATOR).load_last(earlier, columns, JOBS_LEARNED, history.TRAINABLE, Scope.ENDED)[::-1]


def _distance(centre: Centre, until_ts: float) -> Metric | None:
    return centre.remember(
        ("distance", until_ts), lambda: learn_siamese(_ended_before(centre, until_ts)), can_repeat=True
    )


def _distance_known_at(centre: Centre, moment_ts: float) -> Metric | None:
    """The jobs of some weeks share one, which was learned before the first of them."""
    return _distance(centre, moment_ts - moment_ts % _RELEARNED_EVERY_S) or _distance(centre, moment_ts)


def similar_jobs(centre: Centre, viewer: Viewer, job: Job, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Jobs like this one that had ended before it was submitted, of those that the viewer may see."""
    attempt, data = last_attempt(centre, viewer, job), centre.data(viewer)
    if np.isnan(job.last.submit_ts) or (distance := _distance_known_at(centre, job.last.submit_ts)) is None:
        return data.rows(np.empty(0, int), columns)
    user, earlier = attempt["user"].iloc[0], JobFilter(until_ts=job.last.submit_ts)
    users = history.jobs_of_user(centre, user)
    users = users[is_trainable(users) & (users["end_ts"] < earlier.until_ts) & viewer.may_see(users)]
    # The user's own jobs come first, the latest first, so that they win among equals.
    candidates = [users[list(REQUEST_COLUMNS)][::-1][:_CANDIDATES]]
    if viewer.sees_all or viewer.leads:
        where = all_of(history.TRAINABLE, data.visible_sql, f"NOT {one_of('user', [user])}")
        real = centre.data(OPERATOR)
        candidates.append(real.load(earlier, REQUEST_COLUMNS, where, "attempt_id DESC", _CANDIDATES, Scope.ENDED))
    return data.rows(nearest(distance, attempt, pd.concat(candidates), _SIMILAR_JOBS).index.to_numpy(), columns)


def domain_suggestions(centre: Centre, viewer: Viewer) -> tuple[str, pd.DataFrame]:
    """The field that tells jobs apart, and a domain for each of its Uncertain values."""
    viewer.require(Role.ADMIN)
    data = centre.data(viewer)
    field = data.informative_class()
    if (distance := _distance(centre, math.inf)) is None:
        return field, pd.DataFrame()

    def suggested() -> pd.DataFrame:
        classes = history.load_in_blocks(data, ["domain", field])
        return suggest_domains(distance, classes, field, lambda jobs: data.rows(jobs.index.to_numpy(), REQUEST_COLUMNS))

    return field, centre.remember("domain suggestions", suggested)


def peers_for(centre: Centre, request: Request) -> Peers | None:
    """How other people's jobs with such a request ran. Names play no part, since anyone may ask."""
    if math.isnan(request.limit_s) or (distance := _distance(centre, math.inf)) is None:
        return None

    def latest_of_each() -> pd.DataFrame:
        jobs = _ended_before(centre, math.inf, (request.cluster,) if request.cluster else ()).dropna(subset="limit_s")
        return jobs[jobs.groupby(["user", "account"], observed=True).cumcount() < JOBS_A_PERSON].assign(name=None)

    if (candidates := centre.remember(("peers", request.cluster), latest_of_each)).empty:
        return None
    amounts = {"limit_s": request.limit_s, "req_cpus": request.cpus, "cpus": request.cpus, "req_nodes": request.nodes}
    amounts |= {"req_gpus": request.gpus, "req_mem_mb": request.mem_mb}
    # What the centre does not record stays missing, as it was in learning.
    recorded = {name: amount if candidates[name].notna().any() else np.nan for name, amount in amounts.items()}
    asked = pd.DataFrame([recorded]).assign(name=None, partition=request.partition or UNASSIGNED)
    return peers_of(distance, asked, candidates)[0]
