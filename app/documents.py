"""The JSON documents that a command and its route share. In them, null means not known."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
from typing_extensions import TypedDict

from ..core.advise.script import Request
from ..core.services.jobs.lookup import Job, one_job, verdict
from .question import Question


class Summary(TypedDict):
    jobs: int
    attempts: int
    success_rate: float | None
    outcomes: dict[str, int]
    cpu_hours: float | None
    lost_cpu_hours: float | None
    median_wait_s: float | None
    utilization: float | None
    capacity_cpus: float | None
    capacity_source: str
    warnings: list[str]


class Array(TypedDict):
    sentence: str
    outcomes: dict[str, int]
    odd_tasks: list[dict[str, str | None]]


class Verdict(TypedDict):
    cluster: str
    job_id: str
    cause: str
    certainty: str
    sentence: str
    evidence: list[str]
    alternatives: list[str]
    advice: list[str]
    sbatch: list[str]
    array: Array | None


class Prediction(TypedDict):
    job_id: str
    prediction: dict[str, Any]
    shap: dict[str, Any]
    survlime: dict[str, Any]


class Advice(TypedDict):
    time: str | None
    mem: str | None
    options: dict[str, str]
    sentence: str | None
    limit_s: float | None
    timeout_probability: float | None
    wait_as_asked_s: float | None
    wait_as_advised_s: float | None
    notes: list[str]


def plain(value: object) -> Any:
    """With only JSON's own types."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def summary(question: Question) -> Summary:
    from ..core.services.usage import inventory, overview

    (centre, viewer, chosen), found = question.asking, overview.summary(*question.asking)
    use = found.utilization
    warnings = [w for name in centre.data(viewer).clusters(chosen) for w in inventory.quality(centre, viewer, name)]
    warnings = [*inventory.unknown_names(*question.asking), *warnings]
    capacity = {"utilization": use.share, "capacity_cpus": use.capacity, "capacity_source": use.source}
    document: Summary = plain(asdict(found) | capacity | {"warnings": warnings})
    return document


def why(question: Question, typed: str) -> Verdict:
    job, array = one_job(*question.asking, typed)
    found, whole = verdict(question.centre, question.viewer, job), None
    if array:
        odd = array.odd[["job_id", "state", "why"]].to_dict("records")
        whole = {"sentence": array.sentence, "outcomes": array.outcomes, "odd_tasks": odd}
    ids = {"cluster": job.last.cluster, "job_id": job.last.job_id}
    remedy = {"advice": found.advice + found.sbatch, "sbatch": found.sbatch}
    facts = {name: value for name, value in asdict(found).items() if name != "options"}
    document: Verdict = plain(ids | facts | remedy | {"array": whole})
    return document


def prediction(question: Question, job: Job) -> Prediction:
    from ..core.services.models.predictions import explain_job

    found = explain_job(question.centre, question.viewer, job)
    topics, figures, local = found.topics.reset_index(names="topic"), found.prediction, found.local
    curve = {"times_s": found.times_s, "survival": found.curve}
    shap = topics[["topic", "label", "say", "shap_s"]].to_dict("records")
    ratios = topics[["topic", "label", "hazard_ratio"]].to_dict("records")
    fit = {"r2": local.r2, "largest_gap": local.largest_gap, "fits_well": local.fits_well}
    return Prediction(
        job_id=job.last.job_id,
        prediction=plain(figures | curve | {"trained_on_jobs": found.trained_on_jobs, "caveats": found.caveats}),
        shap=plain({"base_s": found.base_s, "expected_s": figures["expected_s"], "contributions": shap}),
        survlime=plain(fit | {"survival": local.curve, "contributions": ratios}),
    )


def advice(question: Question, subject: Request | Job, risk: float) -> Advice:
    from ..core.services.jobs.advice import advise
    from .features.advice.text import advice_headline, advice_notes

    found = advise(question.centre, question.viewer, subject, risk)
    options = found.advice.options
    return Advice(
        time=options.get("time"),
        mem=options.get("mem"),
        options=options,
        sentence=advice_headline(found) if options else None,
        limit_s=plain(found.advice.limit_s),
        timeout_probability=plain(found.advice.timeout_chance),
        wait_as_asked_s=plain(found.wait_as_asked_s),
        wait_as_advised_s=plain(found.wait_as_advised_s),
        notes=advice_notes(found),
    )
