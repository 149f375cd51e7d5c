"""One job's prediction, with the reasons for it by topic."""

from dataclasses import dataclass, field
from enum import Enum, auto
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, records_in
from ..runtime.features import TOPIC_LABELS, topic_of
from ..runtime.forest import Forest
from ..runtime.model import FEWEST_JOBS, Model
from ..runtime.targets import AREA_WEIGHTS, SHARES, horizon_s, mean_share
from .survlime import LocalCox, fit_local_cox, neighbours_of


class CurveExplainer:
    """shap refuses a survival forest, but takes its trees with a curve in each leaf."""

    def __init__(self, forest: Forest) -> None:
        import shap

        trees = [_tree(forest, slice(a, b)) for a, b in pairwise(forest.roots)]
        self._explainer = shap.TreeExplainer({"trees": trees, "input_dtype": np.float32})

    def explain(self, features: Floats) -> tuple[Floats, Floats]:
        """The average curve, and what each feature (rows) adds to it for this job."""
        values = self._explainer.shap_values(features[None].astype(np.float32), check_additivity=False)
        return np.asarray(self._explainer.expected_value), np.asarray(values)[0]


def _tree(forest: Forest, nodes: slice) -> dict[str, Any]:
    return {
        "children_left": forest.left[nodes],
        "children_right": forest.right[nodes],
        "children_default": forest.left[nodes],
        "features": forest.feature[nodes],
        "thresholds": forest.threshold[nodes],
        "values": forest.values[forest.leaf[nodes]].astype(float) / (len(forest.roots) - 1),
        "node_sample_weight": forest.cover[nodes].copy(),
    }


class Caveat(Enum):
    NO_MODEL = auto()  # so the prediction is the request
    FEW_JOBS = auto()
    NEW_USER = auto()
    NEW_QUEUE = auto()  # no job with this partition and limit had ended
    NO_LIMIT = auto()


@dataclass(frozen=True)
class Explanation:
    """`topics` has for each topic its `label`, the `shap_s` that it adds to the expected runtime,
    and its `hazard_ratio` against an average job in SurvLIME."""

    prediction: dict[str, float]
    times_s: Floats
    curve: Floats
    base_s: float  # the expected runtime of an average job with this limit
    base_curve: Floats
    topics: pd.DataFrame
    shap_curves: Floats  # what each topic adds to the curve, in the order of `topics`
    local: LocalCox
    trained_on_jobs: int
    caveats: list[Caveat]
    features: pd.Series = field(default_factory=pd.Series)
    limit_s: float = np.nan


def caveats_of(model: Model, job: pd.DataFrame, features: pd.Series) -> list[Caveat]:
    """What the prediction had to fall back on."""
    applying = {
        Caveat.FEW_JOBS: model.jobs < 10 * FEWEST_JOBS,
        Caveat.NEW_USER: not features["user.count"],
        Caveat.NEW_QUEUE: not features["queue.count"],
        Caveat.NO_LIMIT: job["limit_s"].isna().all(),
    }
    return [caveat for caveat, applies in applying.items() if applies] if model.jobs else [Caveat.NO_MODEL]


def explain(model: Model, explainer: CurveExplainer, job: pd.DataFrame, features: pd.Series) -> Explanation:
    """Predict a job's runtime, with SHAP's and SurvLIME's reasons. `job` is a table of one row."""
    row, limit_s, named = features.to_numpy(np.float32), float(horizon_s(job)[0]), bool(job["name"].notna().all())
    topic, names = pd.factorize(features.index.map(lambda feature: topic_of(feature, named)))
    membership = np.eye(len(names))[topic].T
    base_curve, shap_values = explainer.explain(row)
    background = model.background if model.jobs else row[None]
    local = fit_local_cox(model.runtime.predict, neighbours_of(row, background, topic), AREA_WEIGHTS)
    shap_curves = membership @ shap_values
    topics = pd.DataFrame(
        {
            "label": names.map(TOPIC_LABELS),
            "shap_s": shap_curves @ AREA_WEIGHTS * limit_s,
            "hazard_ratio": np.exp(membership @ (local.coefficients * (row - background.mean(axis=0)))),
        },
        names,
    )
    order = np.argsort(-topics["shap_s"].abs().to_numpy(), kind="stable")
    return Explanation(
        prediction=records_in(model.predict(job, row[None]))[0],
        times_s=SHARES * limit_s,
        curve=model.runtime.predict(row[None])[0],
        base_s=float(mean_share(base_curve) * limit_s),
        base_curve=base_curve,
        topics=topics.take(order),
        shap_curves=shap_curves[order],
        local=local,
        trained_on_jobs=model.jobs,
        caveats=caveats_of(model, job, features),
        features=features,
        limit_s=limit_s,
    )
