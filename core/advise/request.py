"""What to ask for next time, at a risk that the user picks."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats
from ..jobs.clock import HOUR_S, MINUTE_S
from ..jobs.sbatch import slurm_memory
from ..jobs.units import known, say_count, say_duration, say_memory, say_share, slurm_duration
from ..predict.runtime.features import MISSING, features_of
from ..predict.runtime.model import FEWEST_JOBS, FEWEST_OWN_JOBS, Model
from ..predict.runtime.targets import SHARES, quantile_share
from .script import Request

_MARGIN = 1.1
_MOST_DOUBLINGS = 2
_FILLING_SHARE = 0.5
_PEAKS_HEEDED = 8


@dataclass(frozen=True)
class Bounds:
    """The most that the partition allows; NaN where that is not known."""

    limit_s: float
    node_mem_mb: float


@dataclass(frozen=True)
class Advice:
    """`options` has `time` and `mem` as sbatch takes them, as far as they can be advised."""

    options: dict[str, str]
    notes: list[str]
    limit_s: float = math.nan
    timeout_chance: float = math.nan  # at that limit
    limits_s: Floats | None = None
    timeout_chances: Floats | None = None  # at each of those limits


def _with_request(jobs: pd.DataFrame, like: int, request: Request) -> pd.DataFrame:
    """The job table with the request as a last row, submitted after all the others ended."""
    row = jobs.iloc[[like]].set_axis([len(jobs)]).assign(
        job_id="0_0" if request.is_array else "0",
        submit_ts=jobs["end_ts"].max() + 1,
        started=False,
        **dict.fromkeys(("end_ts", "used_s", "peak_mem_mb", "tasks"), np.nan),
        limit_s=request.limit_s, cpus=request.cpus, req_cpus=request.cpus, req_mem_mb=request.mem_mb,
    )  # fmt: skip
    for column, value in (("req_nodes", request.nodes), ("req_gpus", request.gpus)):
        row[column] = row[column] * 0 + value  # what the centre does not record stays missing
    for column in ("name", "account", "partition", "qos"):
        if value := getattr(request, column):
            if value not in jobs[column].cat.categories:
                jobs = jobs.assign(**{column: jobs[column].cat.add_categories([value])})
            row[column] = pd.Categorical([value], dtype=jobs[column].dtype)
    return pd.concat([jobs, row.astype(jobs.dtypes)])


def advise(model: Model, jobs: pd.DataFrame, like: int, request: Request, bounds: Bounds, risk: float) -> Advice:
    """`like` is the position of the user's job that stands in for what the request leaves open."""

    def features_at(limit_s: float) -> pd.DataFrame:
        return features_of(_with_request(jobs, like, replace(request, limit_s=limit_s)), np.array([len(jobs)]))

    limit_s = float(np.fmin(request.limit_s, bounds.limit_s))
    features = features_at(limit_s)
    own_jobs = round(float(np.expm1(features["user.count"].iloc[0])))
    if own_jobs < FEWEST_OWN_JOBS or model.jobs < FEWEST_JOBS:
        return Advice({}, [too_little_history(own_jobs)])
    memory, notes = _memory(model, features, request, bounds, risk, _recent_peak_mb(jobs, like, request))
    if request.name and not features["same_name.count"].iloc[0]:
        notes.append("No job of yours has had this name, so this rests on your other jobs.")

    curve = model.runtime.predict(features.to_numpy())
    stops_itself = features["same_name.reached_limit"] - features["same_name.timed_out"] > _FILLING_SHARE
    # A curve ends at its limit, so a job that may need more is asked about again with twice as much.
    for _ in range(0 if stops_itself.iloc[0] else _MOST_DOUBLINGS):
        if curve[0, -1] <= risk or limit_s >= bounds.limit_s:
            break
        longer_s = float(np.fmin(2 * limit_s, bounds.limit_s))
        longer = model.runtime.predict(features_at(longer_s).to_numpy())
        # Up to the old limit the old curve holds; the new one says how the rest die out.
        beyond = longer[0] / max(np.interp(limit_s / longer_s, SHARES, longer[0]), 1e-9)
        curve = (np.interp(SHARES * longer_s / limit_s, SHARES, curve[0]) * np.minimum(beyond, 1))[None]
        limit_s = longer_s
    wanted_s = min(_rounded_up_s(quantile_share(curve, 1 - risk)[0] * limit_s * _MARGIN), limit_s)
    chance = float(np.interp(wanted_s / limit_s, SHARES, curve[0]))
    if stops_itself.iloc[0]:
        notes.append("Such jobs stop by themselves just before their limit, so they would fill more time too.")
    elif chance > risk:
        most = "is all that the partition allows" if wanted_s >= bounds.limit_s else "is as far as the history reaches"
        notes.append(
            f"{say_duration(wanted_s)} {most}, and {say_share(chance)} of such jobs use all of it. Save checkpoints."
        )
    return Advice({"time": slurm_duration(wanted_s)} | memory, notes, wanted_s, chance, SHARES * limit_s, curve[0])


def too_little_history(own_jobs: int) -> str:
    lack = (
        f"the data has {say_count(own_jobs, 'ended job')} of this user, and it takes {FEWEST_OWN_JOBS}"
        if own_jobs < FEWEST_OWN_JOBS
        else f"the model has learned from fewer than {FEWEST_JOBS} jobs"
    )
    return f"There is too little history to advise: {lack}. Keep your request until more have run."


def _rounded_up_s(seconds: float) -> float:
    step_s = 5 * MINUTE_S if seconds < HOUR_S else 15 * MINUTE_S if seconds < 6 * HOUR_S else HOUR_S
    return max(math.ceil(seconds / step_s), 1) * step_s


def _recent_peak_mb(jobs: pd.DataFrame, like: int, request: Request) -> float:
    """The most that the user's last jobs of this name were seen to use; 0 if that is not known."""
    named = jobs[
        (jobs["user"] == jobs["user"].iloc[like]) & (jobs["name"] == (request.name or jobs["name"].iloc[like]))
    ]
    return float(np.nan_to_num(named.nlargest(_PEAKS_HEEDED, "end_ts")["peak_mem_mb"].max()))


def _memory(
    model: Model, features: pd.DataFrame, request: Request, bounds: Bounds, risk: float, recent_peak_mb: float
) -> tuple[dict[str, str], list[str]]:
    most_used = features[["same_name.memory_most", "user.memory_most"]].iloc[0].replace(MISSING, np.nan).dropna()
    if most_used.empty or model.memory_jobs < FEWEST_JOBS or not known(request.mem_mb):
        return {}, ["The memory of your recent jobs was not measured, so there is no advice on --mem."]
    curve = model.memory.predict(features.to_numpy())
    share = max(float(quantile_share(curve, 1 - risk)[0]), recent_peak_mb / request.mem_mb)
    has_sufficed = most_used.iloc[0] < 1 and recent_peak_mb < request.mem_mb
    share = min(share * _MARGIN, 1) if has_sufficed else 1.5 * share
    wanted_mb, notes = share * request.mem_mb / request.nodes, []
    if wanted_mb > bounds.node_mem_mb:
        notes.append(f"A node has at most {say_memory(bounds.node_mem_mb)}, which such jobs may not find enough.")
    most_mb = np.fmin(bounds.node_mem_mb, math.ceil(request.mem_mb / request.nodes) if share <= 1 else np.nan)
    return {"mem": slurm_memory(wanted_mb, float(most_mb))}, notes
