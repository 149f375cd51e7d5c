"""What to ask for next time, at a risk that the user picks."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np
import pandas as pd

from ..analysis.diagnosis.case import Diagnosis, Row
from ..jobs.arrays import Floats
from ..jobs.clock import DAY_S, HOUR_S, MINUTE_S
from ..jobs.sbatch import parse_memory_mb, parse_time_s, slurm_memory
from ..jobs.units import known, slurm_duration
from ..predict.runtime.features import MISSING, appended, features_of
from ..predict.runtime.model import FEWEST_JOBS, FEWEST_OWN_JOBS, Model
from ..predict.runtime.targets import SHARES, quantile_share
from .script import Request

_MARGIN = 1.1
_MOST_DOUBLINGS = 2
_FILLING_SHARE = 0.5
_PEAKS_HEEDED = 8
_FEWEST_WAITS = 10
_WAITS_JUDGED = 1000
_OPTION_OF_CAUSE = {"timeout": "time", "out_of_memory": "mem"}


class NoteKind(Enum):
    TOO_LITTLE_HISTORY = auto()  # the user has `jobs`; if that is enough, the model has too few
    NEW_NAME = auto()
    STOPS_ITSELF = auto()
    PARTITION_MAXIMUM = auto()  # `limit_s` is still reached with this `chance`
    END_OF_HISTORY = auto()  # likewise
    MEMORY_NOT_MEASURED = auto()
    NODE_TOO_SMALL = auto()  # the largest has `mem_mb`
    VERDICT = auto()  # the `verdict` on `job_id` is followed
    MORE_THAN_VERDICT = auto()  # or outbid


@dataclass(frozen=True)
class Note:
    """Something to know about a piece of advice. Its kind says which of the fields it has."""

    kind: NoteKind
    jobs: int = 0
    limit_s: float = math.nan
    chance: float = math.nan
    mem_mb: float = math.nan
    job_id: str = ""
    verdict: Diagnosis | None = None


@dataclass(frozen=True)
class Bounds:
    """The most that the partition allows; NaN where that is not known."""

    limit_s: float
    node_mem_mb: float


@dataclass(frozen=True)
class Advice:
    """`options` has `time` and `mem` as sbatch takes them, as far as they can be advised."""

    options: dict[str, str]
    notes: list[Note]
    limit_s: float = math.nan
    timeout_chance: float = math.nan  # at that limit
    limits_s: Floats | None = None
    timeout_chances: Floats | None = None  # at each of those limits


@dataclass(frozen=True)
class Advised:
    request: Request  # with what was left open filled in
    advice: Advice
    wait_as_asked_s: float = math.nan  # the median, of jobs like that
    wait_as_advised_s: float = math.nan


def request_of(job: Row) -> Request:
    """What a past attempt asked for."""
    words = (job.cluster, job.name, job.account, job.partition, job.qos)
    sizes = (job.req_nodes, job.nodes, 1), (job.req_cpus, job.cpus, 1), (job.req_gpus, 0)
    cluster, name, account, partition, qos = (word if known(word) else None for word in words)
    nodes, cpus, gpus = (_first_known(*choices) for choices in sizes)
    amounts = job.limit_s, nodes, cpus, gpus, job.req_mem_mb
    return Request(str(job.user), cluster, name, account, partition, qos, *amounts, is_array="_" in job.job_id)


def _first_known(*amounts: float) -> float:
    return float(next(filter(known, amounts), math.nan))


def advise_with_waits(
    model: Model, jobs: pd.DataFrame, like: int, request: Request, stated: Bounds, risk: float
) -> Advised:
    """Fill in what a request leaves open from the job at position `like`, and advise on it."""
    example = jobs.iloc[like]
    request = replace(request, cluster=example["cluster"], partition=request.partition or example["partition"])
    # Without a stated maximum, only what has run there is known to be allowed.
    ran = jobs[["limit_s", "req_mem_mb", "nodes"]][jobs["started"] & (jobs["partition"] == request.partition)]
    bounds = Bounds(
        _first_known(stated.limit_s, ran["limit_s"].max()),
        _first_known(stated.node_mem_mb, (ran["req_mem_mb"] / ran["nodes"].fillna(1)).max()),
    )
    request = replace(
        request,
        limit_s=_first_known(request.limit_s, example["limit_s"], bounds.limit_s, DAY_S),
        mem_mb=_first_known(request.mem_mb, example["req_mem_mb"] / example["cpus"] * request.cpus),
    )
    advice = advise(model, jobs, like, request, bounds, risk)
    return Advised(request, advice, *(_usual_wait_s(jobs, request, s) for s in (request.limit_s, advice.limit_s)))


def _usual_wait_s(jobs: pd.DataFrame, request: Request, limit_s: float) -> float:
    """The median wait of the latest jobs in that partition with about that size and limit."""
    alike = (jobs["partition"] == request.partition) & (jobs["cluster"] == request.cluster)
    alike &= jobs["cpus"].between(request.cpus / 2, request.cpus * 2)
    wait_s = jobs["wait_s"][alike & jobs["limit_s"].between(limit_s / 1.5, limit_s * 1.5)].dropna().tail(_WAITS_JUDGED)
    return float(wait_s.median()) if len(wait_s) >= _FEWEST_WAITS else math.nan


def _with_request(jobs: pd.DataFrame, like: int, request: Request) -> pd.DataFrame:
    """The job table with the request as a last row, submitted after all the others ended."""
    row = jobs.iloc[[like]].set_axis([-1]).assign(
        job_id="0_0" if request.is_array else "0",
        submit_ts=jobs["end_ts"].max() + 1,
        started=False,
        **dict.fromkeys(("end_ts", "used_s", "peak_mem_mb", "tasks"), np.nan),
        limit_s=request.limit_s, cpus=request.cpus, req_cpus=request.cpus, req_mem_mb=request.mem_mb,
        **{column: value for column in ("name", "account", "partition", "qos") if (value := getattr(request, column))},
    )  # fmt: skip
    for column, amount in (("req_nodes", request.nodes), ("req_gpus", request.gpus)):
        row[column] = row[column].mask(row[column].notna(), amount)  # what the centre does not record stays missing
    return appended(jobs, row)


def advise(model: Model, jobs: pd.DataFrame, like: int, request: Request, bounds: Bounds, risk: float) -> Advice:
    """Advise on time and memory. The user's job at position `like` stands in for what the request leaves open."""

    def features_at(limit_s: float) -> pd.DataFrame:
        return features_of(_with_request(jobs, like, replace(request, limit_s=limit_s)), np.array([len(jobs)]))

    limit_s = float(np.fmin(request.limit_s, bounds.limit_s))
    features = features_at(limit_s)
    own_jobs = round(float(np.expm1(features["user.count"].iloc[0])))
    if own_jobs < FEWEST_OWN_JOBS or model.jobs < FEWEST_JOBS:
        return Advice({}, [Note(NoteKind.TOO_LITTLE_HISTORY, jobs=own_jobs)])
    memory, notes = _memory(model, features, request, bounds, risk, _recent_peak_mb(jobs, like, request))
    if request.name and not features["same_name.count"].iloc[0]:
        notes.append(Note(NoteKind.NEW_NAME))

    curve = model.runtime.predict(features.to_numpy())
    stops_itself = (features["same_name.reached_limit"] - features["same_name.timed_out"]).iloc[0] > _FILLING_SHARE
    # A curve ends at its limit, so a job that may need more is asked about again with twice as much.
    for _ in range(_MOST_DOUBLINGS):
        if stops_itself or curve[0, -1] <= risk or limit_s >= bounds.limit_s:
            break
        longer_s = float(np.fmin(2 * limit_s, bounds.limit_s))
        longer = model.runtime.predict(features_at(longer_s).to_numpy())
        # Up to the old limit the old curve holds; the new one says how the rest die out.
        beyond = longer[0] / max(np.interp(limit_s / longer_s, SHARES, longer[0]), 1e-9)
        curve = (np.interp(SHARES * longer_s / limit_s, SHARES, curve[0]) * np.minimum(beyond, 1))[None]
        limit_s = longer_s
    wanted_s = min(_rounded_up_s(quantile_share(curve, 1 - risk)[0] * limit_s * _MARGIN), limit_s)
    chance = float(np.interp(wanted_s / limit_s, SHARES, curve[0]))
    if stops_itself:
        notes.append(Note(NoteKind.STOPS_ITSELF))
    elif chance > risk:
        kind = NoteKind.PARTITION_MAXIMUM if wanted_s >= bounds.limit_s else NoteKind.END_OF_HISTORY
        notes.append(Note(kind, limit_s=wanted_s, chance=chance))
    return Advice({"time": slurm_duration(wanted_s)} | memory, notes, wanted_s, chance, SHARES * limit_s, curve[0])


def _rounded_up_s(seconds: float) -> float:
    step_s = 5 * MINUTE_S if seconds < HOUR_S else 15 * MINUTE_S if seconds < 6 * HOUR_S else HOUR_S
    return max(math.ceil(seconds / step_s), 1) * step_s


def _recent_peak_mb(jobs: pd.DataFrame, like: int, request: Request) -> float:
    """The most that the user's last jobs of this name were seen to use; 0 if that is not known."""
    named = (jobs["user"] == jobs["user"].iloc[like]) & (jobs["name"] == (request.name or jobs["name"].iloc[like]))
    return float(np.nan_to_num(jobs[named].nlargest(_PEAKS_HEEDED, "end_ts")["peak_mem_mb"].max()))


def _memory(
    model: Model, features: pd.DataFrame, request: Request, bounds: Bounds, risk: float, recent_peak_mb: float
) -> tuple[dict[str, str], list[Note]]:
    most_used = features[["same_name.memory_most", "user.memory_most"]].iloc[0].replace(MISSING, np.nan).dropna()
    if most_used.empty or model.memory_jobs < FEWEST_JOBS or not known(request.mem_mb):
        return {}, [Note(NoteKind.MEMORY_NOT_MEASURED)]
    curve = model.memory.predict(features.to_numpy())
    share = max(float(quantile_share(curve, 1 - risk)[0]), recent_peak_mb / request.mem_mb)
    has_sufficed = most_used.iloc[0] < 1 and recent_peak_mb < request.mem_mb
    share = min(share * _MARGIN, 1) if has_sufficed else 1.5 * share
    wanted_mb, notes = share * request.mem_mb / request.nodes, []
    if wanted_mb > bounds.node_mem_mb:
        notes.append(Note(NoteKind.NODE_TOO_SMALL, mem_mb=bounds.node_mem_mb))
    most_mb = np.fmin(bounds.node_mem_mb, math.ceil(request.mem_mb / request.nodes) if share <= 1 else np.nan)
    return {"mem": slurm_memory(wanted_mb, float(most_mb))}, notes


def bears_on(verdict: Diagnosis, job: Row, request: Request) -> bool:
    """Whether the verdict on the user's last job of this name should change the advice on a request."""
    # A script that asks for more time than could help still needs that lowered to what is allowed.
    is_futile = verdict.cause == "timeout" and "time" not in verdict.options and request.limit_s > job.limit_s
    return verdict.cause in _OPTION_OF_CAUSE and not is_futile


def heeding(advised: Advised, job_id: str, verdict: Diagnosis) -> Advised:
    """Advise no less than a verdict's remedy, and nothing that it says would not help.

    The model knows how such jobs tend to run, and not what became of this one.
    """
    advice, short_of = advised.advice, _OPTION_OF_CAUSE.get(verdict.cause)
    if not (short_of or verdict.options):
        return advised
    options, kind = advice.options | verdict.options, NoteKind.VERDICT
    if short_of and short_of not in verdict.options:
        options.pop(short_of, None)
    elif short_of in advice.options:
        amount_in = parse_time_s if short_of == "time" else parse_memory_mb
        if amount_in(advice.options[short_of]) > amount_in(verdict.options[short_of]):
            options[short_of], kind = advice.options[short_of], NoteKind.MORE_THAN_VERDICT
    notes = [Note(kind, job_id=job_id, verdict=verdict), *(advice.notes if advice.options else ())]
    heeded = replace(advice, options=options, notes=notes)
    if options.get("time") != advice.options.get("time"):
        limit_s, chance = parse_time_s(options["time"]) if "time" in options else math.nan, math.nan
        if advice.limits_s is not None and advice.timeout_chances is not None:
            chance = float(np.interp(limit_s, advice.limits_s, advice.timeout_chances, right=math.nan))
        heeded = replace(heeded, limit_s=limit_s, timeout_chance=chance)
    wait_s = advised.wait_as_advised_s if heeded.limit_s == advice.limit_s else math.nan
    return replace(advised, advice=heeded, wait_as_advised_s=wait_s)
