"""A distance between requests, learned so that near jobs share a domain and a length of run.

It is neighbourhood components analysis (Goldberger et al., 2004) on the jobs of mapped domains.
"""

import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from ...jobs.domains import UNCERTAIN
from ..runtime.targets import horizon_s, is_trainable, runtime_s

REQUEST_COLUMNS = ("name", "partition", "limit_s", "req_cpus", "cpus", "req_nodes", "req_gpus", "req_mem_mb")

_EXAMPLES = 700
_WORD_BUCKETS = 48
_DIMENSIONS = 16
_VOTERS = 3000
_NEIGHBOURS = 7
_JOBS_A_VALUE = 40


@dataclass(frozen=True)
class Distance:
    """Maps requests to points, between which the ordinary distance is the learned one."""

    centre: Floats
    projection: Floats

    def points(self, jobs: pd.DataFrame) -> Floats:
        return np.asarray((_described(jobs) - self.centre) @ self.projection)


def _described(jobs: pd.DataFrame) -> Floats:
    cpus = jobs["req_cpus"].fillna(jobs["cpus"])
    amounts = cpus, jobs["req_nodes"], jobs["req_gpus"], jobs["req_mem_mb"]
    sizes = [horizon_s(jobs), *(floats(amount.fillna(0)) for amount in amounts)]
    partition = jobs["partition"].astype("str").str.replace(r"\W", "", regex=True)
    codes, texts = pd.factorize(jobs["name"].astype("str").fillna("") + " partition" + partition)
    words = np.zeros((len(texts), _WORD_BUCKETS))
    for code, text in enumerate(texts):
        # Run numbers tell nothing, but the words around them do.
        buckets = [zlib.crc32(word.encode()) % _WORD_BUCKETS for word in re.findall(r"[^\W\d_]{2,}\d?", text.lower())]
        words[code, buckets] = 1
    return np.column_stack([*map(np.log1p, sizes), words[codes]])


def _spread_over(classes: pd.Series, each: int) -> Ints:
    """Positions of up to `each` jobs of every class, drawn at random."""
    order = np.random.default_rng(0).permutation(len(classes))
    return np.asarray(order[pd.Series(order).groupby(classes.array.take(order)).cumcount() < each])


def learn_distance(jobs: pd.DataFrame) -> Distance | None:
    """Learn the distance. None if the jobs are too few or too alike to learn from."""
    from sklearn.neighbors import NeighborhoodComponentsAnalysis

    jobs = jobs[is_trainable(jobs)]
    mapped = jobs[jobs["domain"] != UNCERTAIN]
    jobs = mapped if mapped["domain"].nunique() > 1 else jobs
    examples = jobs.take(_spread_over(jobs["domain"], _EXAMPLES // max(jobs["domain"].nunique(), 1) + 1))
    length = np.log10(np.maximum(runtime_s(examples), 10)).astype(int)
    labels = examples["domain"].cat.codes.to_numpy(int) * 10 + length
    if len(examples) < 2 * _NEIGHBOURS or len(set(labels)) < 2:
        return None
    described = _described(examples)
    centre = described.mean(axis=0)
    scale = np.where(np.arange(len(centre)) < len(centre) - _WORD_BUCKETS, described.std(axis=0) + 0.1, 0.5)
    dimensions = min(_DIMENSIONS, len(examples) - 1)
    learner = NeighborhoodComponentsAnalysis(dimensions, init="pca", max_iter=12, random_state=0)
    learner.fit((described - centre) / scale, labels)
    return Distance(centre, learner.components_.T / scale[:, None])


def nearest(distance: Distance, job: pd.DataFrame, candidates: pd.DataFrame, most: int) -> pd.DataFrame:
    """The candidates most like one job. Among equals, the earlier rows win."""
    apart = np.linalg.norm(distance.points(candidates) - distance.points(job), axis=1)
    return candidates.take(np.argsort(apart.round(6), kind="stable")[:most])


def suggest_domains(
    distance: Distance,
    jobs: pd.DataFrame,
    field: str,
    requests_of: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame,
) -> pd.DataFrame:
    """For each value of a field that has Uncertain jobs, the domain that their nearest mapped jobs vote for.

    If the jobs lack REQUEST_COLUMNS, `requests_of` gives those for some of them.
    """
    from sklearn.neighbors import KNeighborsClassifier

    mapped, uncertain = jobs[jobs["domain"] != UNCERTAIN], jobs[jobs["domain"] == UNCERTAIN]
    if mapped["domain"].nunique() < 2 or uncertain.empty:
        return pd.DataFrame(columns=["value", "domain", "agreement_share", "jobs"])
    voters = mapped.take(_spread_over(mapped["domain"], _VOTERS // mapped["domain"].nunique() + 1))
    asking = uncertain.take(_spread_over(uncertain[field], _JOBS_A_VALUE))
    model = KNeighborsClassifier(min(_NEIGHBOURS, len(voters)))
    model.fit(distance.points(requests_of(voters)), voters["domain"].astype("str"))
    chances = model.predict_proba(distance.points(requests_of(asking)))
    votes = pd.DataFrame(chances, asking[field].astype("str"), model.classes_).groupby(level=0).mean()
    winners = pd.DataFrame({"domain": votes.idxmax(axis=1), "agreement_share": votes.max(axis=1)})
    winners["jobs"] = uncertain[field].value_counts()
    return winners.reset_index(names="value").sort_values("agreement_share", ascending=False, ignore_index=True)
