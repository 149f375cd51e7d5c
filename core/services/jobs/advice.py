"""What should I request next time?"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...access.privacy import pseudonyms
from ...access.viewer import OPERATOR, Viewer
from ...advise import request as advice
from ...advise.request import Advice, Bounds
from ...advise.script import Request
from ...analysis.diagnosis.case import Row, Verdict
from ...errors import InputError
from ...jobs.clock import DAY_S
from ...jobs.filters import JobFilter
from ...jobs.sbatch import parse_memory_mb, parse_time_s
from ...jobs.units import known
from ...predict.runtime.features import FEATURE_COLUMNS
from ...runtime.centre import Centre
from ..models.training import serving
from .lookup import Job, find_jobs, job_of, partition_bounds, verdict

DEFAULT_RISK = 0.05

_OTHERS_CONSIDERED = 250_000
_FEWEST_WAITS = 10
_WAITS_JUDGED = 1000
_OPTION_OF_CAUSE = {"timeout": "time", "out_of_memory": "mem"}


@dataclass(frozen=True)
class Advised:
    request: Request  # with what was left open filled in
    advice: Advice
    wait_as_asked_s: float = math.nan  # the median, of jobs like that
    wait_as_advised_s: float = math.nan


def own_name(centre: Centre, viewer: Viewer) -> str:
    """As the viewer sees it in the data."""
    return str(pseudonyms("user", [viewer.name], centre.database.secret())[0]) if viewer.pseudonyms else viewer.name


def _request_of(job: Job) -> Request:
    """What a past job asked for."""
    last = job.last
    words = {name: getattr(last, name) for name in ("cluster", "name", "account", "partition", "qos")}
    sizes = {
        "nodes": (last.req_nodes, last.nodes, 1),
        "cpus": (last.req_cpus, last.cpus, 1),
        "gpus": (last.req_gpus, 0),
    }
    given: dict[str, Any] = {name: value for name, value in words.items() if known(value)}
    given |= {name: next(filter(known, choices)) for name, choices in sizes.items()}
    return Request(str(last.user), limit_s=last.limit_s, mem_mb=last.req_mem_mb, is_array="_" in last.job_id, **given)


def advise(centre: Centre, viewer: Viewer, subject: Request | Job, risk: float = DEFAULT_RISK) -> Advised:
    """For a request, or for running a past job again."""
    if isinstance(subject, Request):
        return _for_request(centre, viewer, subject, risk)
    found, _ = _predicted(centre, viewer, _request_of(subject), risk)
    return _after(found, subject.last.job_id, verdict(centre, viewer, subject))


def _for_request(centre: Centre, viewer: Viewer, request: Request, risk: float) -> Advised:
    """If the user's last job of this name ran out of time or memory, that is heeded."""
    found, like = _predicted(centre, viewer, request, risk)
    if like is None or like.name != request.name:
        return found
    ending = verdict(centre, viewer, job_of(centre, viewer, find_jobs(centre, viewer, like.job_id), like.job_key))
    # A script that asks for more time than could help still needs that lowered to what is allowed.
    is_futile = ending.cause == "timeout" and "time" not in ending.options and request.limit_s > like.limit_s
    return _after(found, like.job_id, ending) if ending.cause in _OPTION_OF_CAUSE and not is_futile else found


def _predicted(centre: Centre, viewer: Viewer, request: Request, risk: float) -> tuple[Advised, Row | None]:
    """The model's advice, and the user's last such job, which stands in for what the request leaves open."""
    if not 0 < risk <= 0.5:
        raise InputError("The risk must be above 0 and at most 0.5, such as 0.05 for one job in twenty.")
    data, whose = centre.data(viewer), JobFilter((request.cluster,) if request.cluster else (), user=(request.user,))
    own = data.load_present(whose, ["job_id", "started", "submit_ts", "partition", "name", "account"])
    if (own := own[own["started"] & own["job_id"].notna()]).empty:
        return Advised(request, Advice({}, [advice.too_little_history(0)])), None
    jobs, asked = centre.data(OPERATOR).jobs, request
    request = _with_real_names(request, own, jobs, viewer)
    for column in ("partition", "name"):
        alike = own[column] == getattr(asked, column)
        own = own[alike] if alike.any() else own
    like = int(own["submit_ts"].fillna(0).idxmax())
    last = next(data.rows(np.array([like]), ["job_id", "job_key", "name", "limit_s"]).itertuples())
    # Other people's jobs count only through the last few hundred of each kind.
    is_users = (jobs["user"] == jobs["user"][like]).to_numpy()
    rows = np.flatnonzero(np.where(is_users, data.visible(), jobs.index >= len(jobs) - _OTHERS_CONSIDERED))
    jobs, like = (
        jobs[[*FEATURE_COLUMNS, "nodes", "wait_s"]].take(rows).reset_index(drop=True),
        int(rows.searchsorted(like)),
    )
    request, bounds = _filled_in(centre, request, jobs.iloc[like], jobs)
    with serving(centre) as found:
        model = found.model_at(len(found.facts.folds_from_ts) - 1)
    advised = advice.advise(model, jobs[list(FEATURE_COLUMNS)], like, request, bounds, risk)
    waits_s = [_usual_wait_s(jobs, request, limit_s) for limit_s in (request.limit_s, advised.limit_s)]
    return Advised(replace(request, name=asked.name, account=asked.account), advised, *waits_s), last


def _after(found: Advised, job_id: str, ending: Verdict) -> Advised:
    """The model knows how such jobs tend to run, and not what became of this one."""
    heeding = _heeding(found.advice, replace(ending, sentence=f"Job {job_id}: {ending.sentence}"))
    same_limit = heeding.limit_s == found.advice.limit_s
    return replace(found, advice=heeding, wait_as_advised_s=found.wait_as_advised_s if same_limit else math.nan)


def _heeding(advised: Advice, found: Verdict) -> Advice:
    """Never less than the verdict's remedy, and none of what it says would not help."""
    short_of = _OPTION_OF_CAUSE.get(found.cause)
    if not (short_of or found.options):
        return advised
    options = advised.options | found.options
    if short_of and short_of not in found.options:
        options.pop(short_of, None)
    notes = [" ".join([found.sentence, *found.advice]), *(advised.notes if advised.options else ())]
    if short_of in found.options and short_of in advised.options:
        amount_in = parse_time_s if short_of == "time" else parse_memory_mb
        if amount_in(advised.options[short_of]) > amount_in(found.options[short_of]):
            options[short_of] = advised.options[short_of]
            notes[0] = f"{found.sentence} At this risk, such jobs need more than its verdict's first try."
    if options.get("time") == advised.options.get("time"):
        return replace(advised, options=options, notes=notes)
    limit_s, chance = parse_time_s(options["time"]) if "time" in options else math.nan, math.nan
    if advised.limits_s is not None and advised.timeout_chances is not None:
        chance = float(np.interp(limit_s, advised.limits_s, advised.timeout_chances, right=math.nan))
    return replace(advised, options=options, notes=notes, limit_s=limit_s, timeout_chance=chance)


def _with_real_names(request: Request, own: pd.DataFrame, jobs: pd.DataFrame, viewer: Viewer) -> Request:
    """The model knows real names. An account that the viewer has not used must not change their answer."""
    real: dict[str, Any] = {} if viewer.sees_real_names else {"account": None}
    for column in ("name", "account"):
        if (same := own[column] == getattr(request, column)).any():
            real[column] = jobs[column][same.idxmax()]
    return replace(request, **real)


def _filled_in(centre: Centre, request: Request, like: pd.Series, jobs: pd.DataFrame) -> tuple[Request, Bounds]:
    request = replace(request, cluster=like["cluster"], partition=request.partition or like["partition"])
    limit_s, node_mem_mb = partition_bounds(centre, like["cluster"], str(request.partition))
    # Without a stated maximum, only what has run there is known to be allowed.
    ran = jobs[["limit_s", "req_mem_mb", "nodes"]][jobs["started"] & (jobs["partition"] == request.partition)]
    bounds = Bounds(
        limit_s if known(limit_s) else float(ran["limit_s"].max()),
        node_mem_mb if known(node_mem_mb) else float((ran["req_mem_mb"] / ran["nodes"].fillna(1)).max()),
    )
    asked_s = next(filter(known, (request.limit_s, like["limit_s"], bounds.limit_s, DAY_S)))
    asked_mb = next(filter(known, (request.mem_mb, like["req_mem_mb"] / like["cpus"] * request.cpus)), math.nan)
    return replace(request, limit_s=float(asked_s), mem_mb=float(asked_mb)), bounds


def _usual_wait_s(jobs: pd.DataFrame, request: Request, limit_s: float) -> float:
    """Of the latest jobs in that partition with about that size and limit."""
    alike = (jobs["partition"] == request.partition) & (jobs["cluster"] == request.cluster)
    alike &= jobs["cpus"].between(request.cpus / 2, request.cpus * 2) & jobs["limit_s"].between(
        limit_s / 1.5, limit_s * 1.5
    )
    wait_s = jobs["wait_s"][alike].dropna().tail(_WAITS_JUDGED)
    return float(wait_s.median()) if len(wait_s) >= _FEWEST_WAITS else math.nan
