"""Survival models from scikit-survival, on the same scale and features as the default."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from ...jobs.arrays import Floats
from ..runtime.features import Sample
from ..runtime.targets import SHARES
from .baselines import class_of
from .interface import Forecast

# The log-rank rule is slow, so these learn from the latest jobs only.
_JOBS = 10_000
_CLUSTERS = 4
_SMALL_FORESTS = 4
_FEWEST_FOR_A_FOREST = 200


def _steps(train: Sample) -> Any:
    """Reaching the limit counts as an event after the last share, which changes no curve up to it."""
    return Surv.from_arrays(np.ones(len(train.jobs), bool), np.searchsorted(SHARES, train.share) + 1.0)


def _curves(model: Any, features: Any) -> Floats:
    survival = model.predict_survival_function(features, return_array=True)
    column = np.searchsorted(model.unique_times_, np.arange(len(SHARES)) + 1, side="right")
    return np.asarray(np.column_stack([np.ones(len(survival)), survival])[:, column])


def _forest_curves(train: Sample, test: Sample, trees: int) -> Floats:
    model = RandomSurvivalForest(trees, min_samples_leaf=10, n_jobs=-1, random_state=0)
    return _curves(model.fit(train.features, _steps(train)), test.features)


def cox(train: Sample, test: Sample) -> Forecast:
    train = train.latest(_JOBS)
    scaler = StandardScaler().fit(train.features)
    model = CoxPHSurvivalAnalysis(alpha=10).fit(scaler.transform(train.features), _steps(train))
    return Forecast.of_curves(test, _curves(model, scaler.transform(test.features).clip(-6, 6)))


def random_survival_forest(train: Sample, test: Sample) -> Forecast:
    """Ishwaran, Kogalur, Blackstone and Lauer (2008)."""
    return Forecast.of_curves(test, _forest_curves(train.latest(_JOBS), test, trees=30))


def clustered_forest(train: Sample, test: Sample) -> Forecast:
    """k-means on runtime and features, a forest for each cluster, and a classifier that routes a new job."""
    train = train.latest(_JOBS)
    log_runtime = np.log1p(train.jobs[["used_s"]].to_numpy())
    points = StandardScaler().fit_transform(np.column_stack([log_runtime, train.features]))
    points[:, 0] *= np.sqrt(2 * points.shape[1])  # runtime weighs twice as much as all features together
    cluster = KMeans(_CLUSTERS, n_init=3, random_state=0).fit_predict(points)
    router = RandomForestClassifier(40, min_samples_leaf=5, n_jobs=-1, random_state=0).fit(train.features, cluster)
    routed, curves = router.predict(test.features), np.empty((len(test.jobs), len(SHARES)))
    for number in np.unique(routed):
        members = np.flatnonzero(routed == number)
        curves[members] = _forest_curves(train.take(np.flatnonzero(cluster == number)), test.take(members), trees=20)
    return Forecast.of_curves(test, curves)


def forest_ensemble(train: Sample, test: Sample) -> Forecast:
    """For each class of jobs, the mean of small forests on different halves of it."""
    train, rng = train.latest(2 * _JOBS), np.random.default_rng(0)
    trained_class = class_of(train.jobs)
    large = trained_class.value_counts().loc[lambda counts: counts >= _FEWEST_FOR_A_FOREST].index
    tested_class = class_of(test.jobs).where(lambda names: names.isin(large), "")
    curves = np.zeros((len(test.jobs), len(SHARES)))
    for name in tested_class.unique():
        pool = np.flatnonzero(trained_class == name) if name else np.arange(len(train.jobs))[-_JOBS // 2 :]
        members = np.flatnonzero(tested_class == name)
        for _ in range(_SMALL_FORESTS):
            half = train.take(rng.permutation(pool)[: len(pool) // 2 + 1])
            curves[members] += _forest_curves(half, test.take(members), trees=5) / _SMALL_FORESTS
    return Forecast.of_curves(test, curves)
