"""Judges models on the last 30% of the jobs by submission. Nothing is ever split at random."""

import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from ..runtime import scores
from ..runtime.features import TOPIC_LABELS, Sample, topic_of
from ..runtime.folds import TESTED_SHARE, TrainingData, by_submission, fold_of
from ..runtime.model import Model
from ..runtime.targets import SHARES, horizon_s, is_trainable, quantile_share, runtime_s
from . import baselines

CLASS_FIELDS = ("domain", "partition", "account", "group", "qos")

_MOST_JUDGED = 200_000
_IMPORTANCE_JOBS = 5000


@dataclass(frozen=True)
class Evaluation:
    """The serving folds on the tested jobs, beside the two baselines that need no training."""

    jobs: int
    from_ts: float
    scores: pd.DataFrame  # a row for each `model`
    errors: pd.DataFrame  # a row for each `class` of each `field`, of which one is "runtime"
    timeout_calibration: pd.DataFrame
    importance: pd.DataFrame
    memory: dict[str, float]

    def scores_of(self, model: str) -> pd.Series:
        return self.scores[self.scores["model"] == model].iloc[0]


def tested(jobs: pd.DataFrame) -> Ints:
    """The positions of the last 30% of the attempts that ran."""
    ran = by_submission(jobs)
    return ran[int((1 - TESTED_SHARE) * len(ran)) :]


def _judged(past: TrainingData) -> Ints:
    """The positions of the tested jobs whose runtime is known, thinned evenly if they are very many."""
    rows = tested(past.jobs)
    rows = rows[is_trainable(past.jobs)[rows]]
    return rows[:: len(rows) // _MOST_JUDGED + 1]


def evaluate(past: TrainingData, starts_ts: Sequence[float], model_at: Callable[[int], Model]) -> Evaluation | None:
    """Judge each fold on its tested jobs. None if no tested job has ended."""
    test = past.sample(_judged(past))
    if test.jobs.empty:
        return None
    jobs, features, fold = test.jobs, test.features.to_numpy(), fold_of(starts_ts, test.jobs)
    curves, parts = np.empty((len(jobs), len(SHARES))), []
    for number in np.unique(fold).tolist():
        model, in_fold = model_at(number), fold == number
        curves[in_fold] = model.runtime.predict(features[in_fold])
        parts.append(model.predict(jobs[in_fold], features[in_fold]))
    predicted = pd.concat(parts).loc[jobs.index]
    rows = {"served": scores.scores(jobs, predicted, curves)}
    rows |= {
        rival.__name__: scores.scores(jobs, rival(test, test).figures)
        for rival in (baselines.request, baselines.last_two)
    }
    classes = {"runtime": scores.runtime_bands(jobs)} | {field: jobs[field] for field in CLASS_FIELDS}
    errors = [
        scores.errors_by(jobs, predicted, values).astype({"class": "str"}).assign(field=f)
        for f, values in classes.items()
    ]
    return Evaluation(
        jobs=len(jobs),
        from_ts=float(jobs["submit_ts"].min()),
        scores=pd.DataFrame(rows).T.reset_index(names="model"),
        errors=pd.concat(errors, ignore_index=True),
        timeout_calibration=scores.timeout_calibration(jobs, predicted),
        importance=_importance(model_at(int(fold.min())), test),
        memory=scores.memory_scores(jobs, predicted),
    )


def _importance(model: Model, test: Sample) -> pd.DataFrame:
    """How much the mean error grows when a topic's features are shuffled among the jobs."""
    rng = np.random.default_rng(0)
    test = test.take(rng.permutation(len(test.jobs))[:_IMPORTANCE_JOBS])
    named = bool(test.jobs["name"].notna().any())
    features, topics = test.features.to_numpy(), test.features.columns.map(lambda feature: topic_of(feature, named))

    def error_s(rows: Floats) -> float:
        median_s = quantile_share(model.runtime.predict(rows), 0.5) * horizon_s(test.jobs)
        return float(np.abs(median_s - runtime_s(test.jobs)).mean())

    shuffled, usual_s = rng.permutation(features), error_s(features)
    added_s = {TOPIC_LABELS[t]: error_s(np.where(topics == t, shuffled, features)) - usual_s for t in topics.unique()}
    return pd.Series(added_s, name="added_error_s").sort_values(ascending=False).rename_axis("topic").reset_index()


def compare(past: TrainingData, names: Sequence[str] = ()) -> Iterator[dict[str, object]]:
    """Each rival's scores. All are trained once, on the jobs that had ended when the test begins."""
    from .catalogue import RIVALS

    judged = _judged(past)
    ended = past.ended_before(floats(past.jobs["submit_ts"])[judged].min())
    train, test = map(past.prefetch(ended, judged), (ended, judged))
    for name in names or RIVALS:
        label, rival = RIVALS[name]
        began_s = time.perf_counter()
        try:
            with warnings.catch_warnings(action="ignore"):  # about convergence, which the scores show
                forecast = rival(train, test)
        except (ValueError, np.linalg.LinAlgError) as error:
            yield {"model": name, "label": label, "fault": str(error).partition("\n")[0]}
            continue
        row = {"model": name, "label": label, "took_s": time.perf_counter() - began_s}
        yield row | scores.scores(test.jobs, forecast.figures, forecast.curves)
