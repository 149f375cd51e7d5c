"""What users did after a timeout: the only direct evidence of what a longer limit would save."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats, Ints, codes_of, floats
from ..jobs.clock import DAY_S
from ..jobs.outcomes import ENDED, among, reached_limit

RERUN_COLUMNS = ("cluster", "user", "name", "cpus", "outcome", "submit_ts", "end_ts", "used_s", "limit_s", "started")
FEWEST_RERUNS = 20

_WITHIN_S = 3 * DAY_S


@dataclass(frozen=True)
class Reruns:
    timeouts: int
    chained: Ints  # the attempts that were followed by the same limit, which was reached again
    longer: int  # timeouts that were followed by a longer limit
    needed: Floats  # for those that then completed in the added time: the runtime over the old limit, sorted

    @property
    def tell(self) -> bool:
        return self.longer >= FEWEST_RERUNS

    def chance_saved(self, stretch: Floats) -> Floats:
        """The share of longer reruns that completed past the old limit and within this many times it."""
        return np.searchsorted(self.needed, stretch, side="right") / self.longer if self.tell else 0 * stretch


def find_reruns(jobs: pd.DataFrame) -> Reruns:
    """A rerun is the same user's next job of that name and size, within three days of the timeout."""
    jobs = jobs[jobs["started"] & among(jobs["outcome"], ENDED)].dropna(subset=["submit_ts", "end_ts", "limit_s"])
    kind = pd.DataFrame({name: codes_of(jobs[name]) for name in ("cluster", "user", "name")}, jobs.index)
    jobs = jobs.assign(kind=kind.assign(cpus=jobs["cpus"].fillna(0)).groupby([*kind, "cpus"], sort=False).ngroup())
    timeouts = jobs.loc[among(jobs["outcome"], ["timeout"]), ["kind", "end_ts", "limit_s"]]
    later = jobs.loc[jobs["kind"].isin(timeouts["kind"]), ["kind", "submit_ts", "limit_s", "used_s", "outcome"]]
    pairs = pd.merge_asof(
        timeouts.reset_index(names="attempt").sort_values("end_ts"),
        later.sort_values("submit_ts"),
        left_on="end_ts",
        right_on="submit_ts",
        by="kind",
        direction="forward",
        tolerance=_WITHIN_S,
        suffixes=("_before", ""),
    )
    before_s, limit_s, used_s = (floats(pairs[name]) for name in ("limit_s_before", "limit_s", "used_s"))
    longer = limit_s > before_s
    saved = longer & (pairs["outcome"] == "completed").to_numpy() & (used_s > before_s)
    chained = pairs["attempt"][(limit_s == before_s) & reached_limit(used_s, limit_s)].to_numpy()
    return Reruns(len(timeouts), chained, int(longer.sum()), np.sort(used_s[saved] / before_s[saved]))


def with_savings(replayed: pd.DataFrame, reruns: Reruns, assumed_share: float | None) -> pd.DataFrame:
    """Add `savable`, for a timeout that gets longer and is in no chain, and its chance of being `saved`."""
    stretch = floats(replayed["stretch"])
    savable = ~np.isnan(stretch) & replayed["is_last"].to_numpy()
    savable[savable] = ~replayed.index[savable].isin(reruns.chained)
    saved = np.zeros(len(replayed))
    saved[savable] = reruns.chance_saved(stretch[savable]) if assumed_share is None else assumed_share
    return replayed.assign(savable=savable, saved=saved)
