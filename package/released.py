"""Adapters that give the results of the first release under its names. Only `old_names.toml` points here."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import wraps
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from jobfate.app import documents
from jobfate.app.features.advice.text import say_note, say_waits
from jobfate.app.features.models.text import say_caveats, worded_topics
from jobfate.app.features.overview.text import WordedFinding, word_finding
from jobfate.app.question import Question
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.advise import request as advising
from jobfate.core.advise.script import Request
from jobfate.core.analysis.findings import rules
from jobfate.core.analysis.occupancy.gaps import Gaps
from jobfate.core.analysis.outcomes.rates import Burst
from jobfate.core.analysis.outcomes.requests import Efficiency, LimitUse
from jobfate.core.jobs import table
from jobfate.core.jobs.arrays import Floats, Ints
from jobfate.core.jobs.hostlist import natural_key
from jobfate.core.jobs.schema import UNASSIGNED
from jobfate.core.predict.explain import explanation
from jobfate.core.predict.runtime.features import Sample, features_of
from jobfate.core.predict.runtime.folds import TrainingData
from jobfate.core.predict.runtime.model import Model
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.jobs import advice
from jobfate.core.services.jobs.lookup import Job
from jobfate.core.services.models import history, predictions, training
from jobfate.core.simulate.textbook.orders import Backfill, Scoring
from jobfate.core.store.query import ASSIGNED_FIELDS

FIXED, TIMES_WAIT, FAIR_SHARE, POLICY = Scoring
NONE, EASY, SHORTEST_FIRST, CONSERVATIVE = Backfill

_UTC = ZoneInfo("UTC")


def _worded(findings: Iterator[rules.Finding], zone: ZoneInfo = _UTC) -> Iterator[WordedFinding]:
    return (word_finding(finding, zone) for finding in findings)


def of_losses(by_user: pd.DataFrame, cpu_hours: float) -> Iterator[WordedFinding]:
    return _worded(rules.lost_hours(by_user, cpu_hours))


def of_bursts(bursts: list[Burst], success_rate: float, zone: ZoneInfo) -> Iterator[WordedFinding]:
    return _worded(rules.largest_burst(bursts, success_rate), zone)


def of_gaps(gaps: dict[str, Gaps], cpu_hours: float, zone: ZoneInfo) -> Iterator[WordedFinding]:
    return _worded(rules.idle_gaps(gaps, cpu_hours), zone)


def of_limits(use: LimitUse) -> Iterator[WordedFinding]:
    return _worded(rules.loose_limits(use))


def of_nodes(suspects: pd.DataFrame) -> Iterator[WordedFinding]:
    return _worded(rules.worst_node(suspects))


def of_efficiency(efficiency: dict[str, Efficiency]) -> Iterator[WordedFinding]:
    return _worded(rules.low_efficiency(efficiency))


def of_overload(utilization: float, source: str) -> Iterator[WordedFinding]:
    return _worded(rules.overload(utilization, source))


def summary_document(question: Question) -> dict[str, Any]:
    return documents.Summary.of(question).model_dump()


def why_document(question: Question, typed: str) -> dict[str, Any]:
    return documents.Verdict.of(question, typed).model_dump()


def prediction_document(question: Question, job: Job) -> dict[str, Any]:
    return documents.Prediction.of(question, job).model_dump()


def advice_document(question: Question, subject: Request | Job, risk: float) -> dict[str, Any]:
    return documents.Advice.of(question, subject, risk).model_dump()


def derive(stored: pd.DataFrame, partitions: pd.DataFrame) -> pd.DataFrame:
    maxima_s = partitions.dropna(subset="max_limit_s").set_index(["cluster", "partition"])["max_limit_s"]
    jobs = stored.astype(dict.fromkeys(table.CATEGORY_COLUMNS, "category"))
    jobs = jobs.assign(**{name: jobs[name] == 1 for name in table.FLAG_COLUMNS})
    for name in ASSIGNED_FIELDS:
        names = jobs[name].astype("str").fillna(UNASSIGNED)
        jobs[name] = pd.Categorical(names, sorted(names.unique(), key=natural_key))
    jobs = jobs.assign(**table.derived_columns(jobs, dict(zip(maxima_s.index, maxima_s, strict=True))))
    latest_ts = jobs.groupby("cluster")["left_ts"].transform("max")
    return jobs.assign(left_ts=jobs["left_ts"].mask(jobs["outcome"] == "pending", latest_ts))


def _then(function: Callable[..., Any], convert: Callable[[Any], object]) -> Callable[..., Any]:
    return wraps(function)(lambda *args, **kwargs: convert(function(*args, **kwargs)))


def _worded_advice(given: Any) -> object:
    return replace(given, notes=list(map(say_note, given.notes)))


def _worded_explanation(given: Any) -> object:
    return replace(given, topics=worded_topics(given), caveats=say_caveats(given.caveats, given.trained_on_jobs))


advise_request = _then(advising.advise, _worded_advice)
advise = _then(advice.advise, lambda advised: replace(advised, advice=_worded_advice(advised.advice)))
explain = _then(explanation.explain, _worded_explanation)
explain_job = _then(predictions.explain_job, _worded_explanation)


def advice_notes(found: advising.Advised) -> list[object]:
    return [*found.advice.notes, *say_waits(found)]


def caveats_of(model: Model, job: pd.DataFrame, features: pd.Series) -> list[str]:
    return say_caveats(explanation.caveats_of(model, job, features), model.jobs)


def explain_row(found: training.ServedModel, jobs: pd.DataFrame, position: int) -> object:
    sample = Sample(jobs.iloc[[position]], features_of(jobs, np.array([position])))
    return _worded_explanation(predictions.explain_sample(found, sample))


class Past(TrainingData):
    """Training data with the features of all jobs."""

    features: Floats
    feature_names: list[str]

    def __init__(self, jobs: pd.DataFrame, features: Floats, feature_names: list[str], taught: Ints) -> None:
        super().__init__(jobs, Sample(jobs, pd.DataFrame(features, jobs.index, feature_names, copy=False)).take)
        self.features, self.feature_names, self.taught = features, feature_names, taught

    @classmethod
    def of(cls, jobs: pd.DataFrame, features: pd.DataFrame) -> "Past":
        return cls(jobs, features.to_numpy(), list(features), TrainingData(jobs, Sample(jobs, features).take).taught)


def past_of(centre: Centre) -> Past:
    past = history.training_data(centre.data(OPERATOR))
    everything = past.sample(np.arange(len(past.jobs)))
    return Past.of(everything.jobs, everything.features)
