"""Which arm of the agent's trial a job was in."""

import numpy as np
import pandas as pd

from .arrays import relabel

CONTROL, AGENT, NEITHER = ARMS = ("control", "agent", "neither")


def arm_of(jobs: pd.DataFrame, assigned: pd.DataFrame) -> pd.Series:
    """`assigned` has `cluster`, `job_id`, `submit_ts` and `arm`. Without it, all jobs have one category."""
    arms = pd.Series(pd.Categorical.from_codes(np.zeros(len(jobs), np.int8), pd.Index([NEITHER])), jobs.index)
    if assigned.empty:
        return arms
    key, arms = ["cluster", "job_id"], relabel(arms, [NEITHER, None], list(ARMS))
    late = jobs.loc[jobs["submit_ts"] >= assigned["submit_ts"].min(), key].astype("str")
    matched = late.join(assigned.drop_duplicates(key, keep="last").set_index(key)["arm"], on=key)["arm"].dropna()
    arms[matched.index] = matched.to_numpy()
    return arms
