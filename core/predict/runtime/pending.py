"""Predictions for jobs that wait in the queue, and are not yet in the data."""

import numpy as np
import pandas as pd

from ...jobs.schema import UNASSIGNED
from .features import FEATURE_COLUMNS, features_of
from .model import FEWEST_JOBS, FEWEST_OWN_JOBS, Model

HISTORY_JOBS = 200_000


def predict_pending(model: Model, history: pd.DataFrame, pending: pd.DataFrame) -> pd.DataFrame:
    """A row for each pending job, from the latest history. It is NaN where there is too little to go by."""
    history, columns = history.tail(HISTORY_JOBS), {}
    pending = pending.assign(started=False, outcome="pending").reindex(columns=list(FEATURE_COLUMNS))
    for name in FEATURE_COLUMNS:
        old, new = history[name], pending[name]
        # What the centre does not record stays missing, as it was in training.
        if not isinstance(old.dtype, pd.CategoricalDtype):
            columns[name] = pd.concat([old, (new if old.notna().any() else new * np.nan).astype(old.dtype)]).array
            continue
        if list(old.cat.categories) in ([], [UNASSIGNED]):
            new = pd.Series(old.cat.categories).reindex([0] * len(new))
        known = old.cat.categories.astype("str")
        both = old.cat.rename_categories(known).cat.add_categories(
            pd.Index(new.dropna().astype("str")).difference(known)
        )
        columns[name] = pd.concat([both, new.astype(both.dtype)]).array
    jobs, asking = pd.DataFrame(columns), np.arange(len(history), len(history) + len(pending))
    features = features_of(jobs, asking)
    enough = (np.expm1(features["user.count"]).round() >= FEWEST_OWN_JOBS) & (model.jobs >= FEWEST_JOBS)
    return model.predict(jobs.take(asking), features.to_numpy()).where(enough).set_axis(pending.index)
