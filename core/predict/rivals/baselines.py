"""What needs no learning."""

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats
from ...jobs.outcomes import among
from ..runtime.features import MISSING, Sample
from ..runtime.targets import SHARES, horizon_s, runtime_s
from .interface import Forecast

_FEWEST_IN_A_CLASS = 20


def request(_train: Sample, test: Sample) -> Forecast:
    return Forecast.of_runtimes(test, horizon_s(test.jobs))


def last_two(_train: Sample, test: Sample) -> Forecast:
    """The mean of the user's last two runtimes (Tsafrir, Etsion and Feitelson, 2007)."""
    ratios = test.features[["user.last", "user.before_last"]].replace(MISSING, np.nan)
    return Forecast.of_runtimes(test, ratios.mean(axis=1).fillna(1).to_numpy() * horizon_s(test.jobs))


def class_of(jobs: pd.DataFrame) -> pd.Series:
    """A job's domain, partition and length of limit, in steps of four."""
    length = pd.Series(np.log2(horizon_s(jobs)) // 2, jobs.index).astype("str")
    return jobs["domain"].astype("str") + "|" + jobs["partition"].astype("str") + "|" + length


def kaplan_meier_by_class(train: Sample, test: Sample) -> Forecast:
    from sksurv.nonparametric import kaplan_meier_estimator

    def curves_from(jobs: pd.DataFrame, limit_s: Floats) -> Floats:
        times_s, survival = kaplan_meier_estimator(~among(jobs["outcome"], ["timeout"]), runtime_s(jobs))
        return np.asarray(np.append(1, survival)[np.searchsorted(times_s, np.outer(limit_s, SHARES), side="right")])

    limit_s, classes = horizon_s(test.jobs), class_of(test.jobs).to_numpy()
    curves = curves_from(train.jobs, limit_s)
    for name, members in train.jobs.groupby(class_of(train.jobs)):
        if len(members) >= _FEWEST_IN_A_CLASS:
            curves[classes == name] = curves_from(members, limit_s[classes == name])
    return Forecast.of_curves(test, curves)
