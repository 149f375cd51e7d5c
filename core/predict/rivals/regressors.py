"""Regressors from scikit-learn. They take a timeout's limit for its runtime, having no way to censor."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

from ..runtime.features import Sample
from ..runtime.targets import horizon_s, runtime_s
from .interface import Forecast, Rival

_JOBS = 30_000
_ACCOUNTS_TRIED = 40
_FEWEST_IN_AN_ACCOUNT = 20
_LEAST_R2 = 0.6


def on_features(estimator: Any) -> Rival:
    """Any regressor, on the default model's features, predicting the share of the limit."""

    def rival(train: Sample, test: Sample) -> Forecast:
        train = train.latest(_JOBS)
        model = make_pipeline(StandardScaler(), clone(estimator)).fit(train.features, train.share)
        return Forecast.of_runtimes(test, model.predict(test.features) * horizon_s(test.jobs))

    return rival


def _request_of(sample: Sample) -> pd.DataFrame:
    names = {column: sample.jobs[column].cat.codes for column in ("user", "account", "group", "partition")}
    return sample.features.filter(regex=r"^(limit|size|memory)\.").assign(**names)


def tree_on_request(train: Sample, test: Sample) -> Forecast:
    """A decision tree that knows the request and who made it, but no history."""
    model = DecisionTreeRegressor(min_samples_leaf=20, random_state=0).fit(_request_of(train), runtime_s(train.jobs))
    return Forecast.of_runtimes(test, model.predict(_request_of(test)))


def _account_of(sample: Sample) -> pd.Series:
    return sample.jobs["account"].astype("str") + "|" + sample.jobs["group"].astype("str")


def mixed_accounts(train: Sample, test: Sample) -> Forecast:
    """Add accounts, the best predicted first, while one tree still predicts them well. Abstain on the rest."""
    train = train.latest(_JOBS)
    account, request, true_s = _account_of(train), _request_of(train), runtime_s(train.jobs)
    # Each account's latest jobs judge a tree that is grown on its earlier ones.
    judging = (account.groupby(account).cumcount(ascending=False) < account.map(account.value_counts()) / 4).to_numpy()

    def fit_of(accounts: list[str]) -> float:
        is_member = account.isin(accounts).to_numpy()
        tree = DecisionTreeRegressor(min_samples_leaf=5, random_state=0).fit(
            request[is_member & ~judging], true_s[is_member & ~judging]
        )
        return float(r2_score(true_s[is_member & judging], tree.predict(request[is_member & judging])))

    large = account.value_counts().loc[lambda counts: counts >= _FEWEST_IN_AN_ACCOUNT].index[:_ACCOUNTS_TRIED]
    chosen: list[str] = []
    for name in sorted(large, key=lambda name: -fit_of([name])):
        if fit_of([*chosen, name]) >= _LEAST_R2:
            chosen.append(name)
    if not chosen:
        return Forecast.of_runtimes(test, np.full(len(test.jobs), np.nan))
    figures = tree_on_request(train.take(np.flatnonzero(account.isin(chosen))), test).figures
    return Forecast(figures.where(_account_of(test).isin(chosen)))
