"""The default model: forests whose leaves hold whole survival curves.

Within the limit nothing is censored, so a tree can part jobs by whether they passed each share of
it, as a regression. That grows a survival forest many times faster than the log-rank rule does.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from ...jobs.outcomes import among
from .forest import Forest
from .targets import SHARES, horizon_s, mean_share, memory_share, quantile_share, runtime_s

FEWEST_JOBS = 30
QUANTILE_COLUMNS = {0.5: "median_s", 0.9: "p90_s", 0.95: "p95_s"}
FAILURES = ["failed", "out_of_memory"]

_JOBS_SAMPLED = 40_000
_MEMORY_JOBS_SAMPLED = 12_000
_BACKGROUND_JOBS = 2000
_SPLIT_AT = np.searchsorted(
    SHARES, [5e-4, 6e-3, 0.035, 0.099, 0.199, 0.299, 0.399, 0.499, 0.599, 0.699, 0.799, 0.899, 0.99]
)
_SPLIT_WEIGHTS = np.r_[0.3, 0.4, 0.5, np.ones(len(_SPLIT_AT) - 3)]
_MEMORY_QUANTILE = 0.99
_MEMORY_MARGIN = 1.1


@dataclass(frozen=True)
class Model:
    runtime: Forest
    fates: Forest  # the chances of a timeout and of a failure
    memory: Forest  # a curve over the share of the requested memory
    levels: Floats  # for each of QUANTILE_COLUMNS, the quantile of a curve that has given it
    jobs: int  # that had ended when it was trained
    memory_jobs: int
    background: Floats  # features of some of them, as neighbours for SurvLIME

    def predict(self, jobs: pd.DataFrame, features: Floats) -> pd.DataFrame:
        """Every figure of a prediction, for each job."""
        curves, limit_s = self.runtime.predict(features), horizon_s(jobs)
        levels = zip(QUANTILE_COLUMNS.values(), self.levels, strict=True)
        timeout, failure = self.fates.predict(features).T
        memory = self.memory.predict(features)
        asked_mb = floats(jobs["req_mem_mb"]) * (1 if self.memory_jobs >= FEWEST_JOBS else np.nan)
        figures = {name: quantile_share(curves, level) * limit_s for name, level in levels} | {
            "expected_s": mean_share(curves) * limit_s,
            "limit_probability": curves[:, -1],
            "timeout_probability": np.where(jobs["limit_s"].isna(), 0, timeout),
            "failure_probability": failure,
            "memory_median_mb": quantile_share(memory, 0.5) * asked_mb,
            "memory_bound_mb": np.minimum(quantile_share(memory, _MEMORY_QUANTILE) * _MEMORY_MARGIN, 1) * asked_mb,
        }
        return pd.DataFrame(figures, jobs.index)

    def as_arrays(self) -> dict[str, Any]:
        forests = {name: value for name, value in vars(self).items() if isinstance(value, Forest)}
        parts = {f"{name}.{part}": array for name, forest in forests.items() for part, array in vars(forest).items()}
        return parts | {name: value for name, value in vars(self).items() if name not in forests}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Any]) -> "Model":
        forests = [
            Forest(*(arrays[f"{name}.{part.name}"] for part in fields(Forest)))
            for name in ("runtime", "fates", "memory")
        ]
        runtime, fates, memory = forests
        counts = int(arrays["jobs"]), int(arrays["memory_jobs"])
        return cls(runtime, fates, memory, arrays["levels"], *counts, arrays["background"])


def recent_sample(count: int, most: int) -> Ints:
    """Positions in a history, drawn so that the latest jobs are the likeliest."""
    weight = (1 + np.arange(count)[::-1] / most) ** -2.0
    # Drawing from the end keeps a job's luck the same however much older history there is.
    luck = np.random.default_rng(0).exponential(size=count)[::-1]
    return np.sort(np.argsort(luck / weight)[:most])


def survival_forest(features: Floats, share: Floats, trees: int = 36) -> Forest:
    """With no job to learn from, it takes the request at its word."""
    if not len(share):
        return Forest.constant(np.ones(len(SHARES)))
    passed = (share[:, None] > SHARES).astype(float)
    return Forest.grown(features, passed[:, _SPLIT_AT] * _SPLIT_WEIGHTS, passed, trees, leaf_jobs=7)


def fit_model(history: pd.DataFrame, features: Floats, levels: Floats | None = None) -> Model:
    """From ended jobs, in the order of their ends."""
    rows = recent_sample(len(history), _JOBS_SAMPLED)
    sample, memory = history.take(rows), memory_share(history)
    share = runtime_s(sample) / horizon_s(sample)
    measured = np.flatnonzero(~np.isnan(memory))
    memory_rows = measured[recent_sample(len(measured), _MEMORY_JOBS_SAMPLED)]
    fates = np.column_stack([among(sample["outcome"], ["timeout"]), among(sample["outcome"], FAILURES)]) * 1.0
    if len(rows):
        # Timeouts are rare, so jobs that came close to their limit help to find where they happen.
        split_by = np.column_stack([fates * [2, 1], share > 0.8, share > 0.5])
        fate_forest = Forest.grown(features[rows], split_by, fates, trees=48, leaf_jobs=10)
    else:
        fate_forest = Forest.constant(np.full(2, np.nan))
    return Model(
        runtime=survival_forest(features[rows], share),
        fates=fate_forest,
        memory=survival_forest(features[memory_rows], memory[memory_rows], trees=20),
        levels=np.array(list(QUANTILE_COLUMNS)) if levels is None else levels,
        jobs=len(history),
        memory_jobs=len(measured),
        background=features[np.random.default_rng(0).permutation(rows)[:_BACKGROUND_JOBS]],
    )


FEWEST_OWN_JOBS = 5
