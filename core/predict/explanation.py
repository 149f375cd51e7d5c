"""One job's prediction, with the reasons for it by topic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats
from .folds import Fold, summarised
from .shapley import CurveExplainer
from .survlime import LocalCox, fit_local_cox, neighbours_of
from .targets import AREA_WEIGHTS, SHARES, mean_share
from .topics import TOPIC_LABELS, say_topic, topic_of


@dataclass(frozen=True)
class Explanation:
    """`topics` has for each topic its `label`, what the job's features `say`, the `shap_s` that
    it adds to the expected runtime, and its `hazard_ratio` against an average job in SurvLIME."""

    prediction: dict[str, float]
    times_s: Floats
    curve: Floats
    base_s: float  # the expected runtime of an average job with this limit
    base_curve: Floats
    topics: pd.DataFrame
    shap_curves: Floats  # what each topic adds to the curve, in the order of `topics`
    local: LocalCox
    trained_on_jobs: int
    trained_until_ts: float
    is_new_user: bool


def explain(fold: Fold, explainer: CurveExplainer, features: pd.Series, horizon_s: float, named: bool) -> Explanation:
    row = features.to_numpy(np.float32)
    topic, names = pd.factorize(features.index.map(lambda feature: topic_of(feature, named)))
    membership = np.eye(len(names))[topic].T
    curve = fold.forest.predict(row[None])
    base_curve, shap_values = explainer.explain(row)
    local = fit_local_cox(fold.forest.predict, neighbours_of(row, fold.background, topic), AREA_WEIGHTS)
    shap_curves = membership @ shap_values
    topics = pd.DataFrame(
        {
            "label": names.map(TOPIC_LABELS),
            "say": [say_topic(name, features, horizon_s) for name in names],
            "shap_s": shap_curves @ AREA_WEIGHTS * horizon_s,
            "hazard_ratio": np.exp(membership @ (local.coefficients * (row - fold.background.mean(axis=0)))),
        },
        names,
    )
    order = np.argsort(-topics["shap_s"].abs().to_numpy(), kind="stable")
    return Explanation(
        prediction=summarised(curve, np.array([horizon_s])).iloc[0].to_dict(),
        times_s=SHARES * horizon_s,
        curve=curve[0],
        base_s=float(mean_share(base_curve) * horizon_s),
        base_curve=base_curve,
        topics=topics.take(order),
        shap_curves=shap_curves[order],
        local=local,
        trained_on_jobs=fold.jobs,
        trained_until_ts=fold.from_ts,
        is_new_user=bool(features["user.count"] == 0),
    )
