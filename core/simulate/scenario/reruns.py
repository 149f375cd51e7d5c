"""What users did after a timeout: the only direct evidence of what a longer limit would save."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, codes_of, floats, joint_key
from ...jobs.clock import DAY_S
from ...jobs.outcomes import ENDED, among, reached_limit

RERUN_COLUMNS = ("cluster", "user", "name", "cpus", "outcome", "submit_ts", "end_ts", "used_s", "limit_s", "started")
FEWEST_RERUNS = 20

_WITHIN_S = 3 * DAY_S


@dataclass(frozen=True)
class Reruns:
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
    submit_ts, end_ts, limit_s, used_s = (floats(jobs[name]) for name in ("submit_ts", "end_ts", "limit_s", "used_s"))
    ended = jobs["started"].to_numpy() & among(jobs["outcome"], ENDED) & ~np.isnan(submit_ts + end_ts + limit_s)
    timeouts, kind = np.flatnonzero(ended & among(jobs["outcome"], ["timeout"])), _kinds(jobs)

    def in_order(rows: Ints, at_ts: Floats, name: str) -> pd.DataFrame:
        rows = rows[np.argsort(at_ts[rows], kind="stable")]
        return pd.DataFrame({"ts": at_ts[rows], "kind": kind[rows], name: rows}, copy=False)

    sides = in_order(timeouts, end_ts, "timeout"), in_order(np.flatnonzero(ended), submit_ts, "rerun")
    pairs = pd.merge_asof(*sides, on="ts", by="kind", direction="forward", tolerance=_WITHIN_S).dropna()
    timeout, rerun = pairs["timeout"].to_numpy(int), pairs["rerun"].to_numpy(int)
    before_s, limit_s, used_s = limit_s[timeout], limit_s[rerun], used_s[rerun]
    longer = limit_s > before_s
    saved = longer & among(jobs["outcome"], ["completed"])[rerun] & (used_s > before_s)
    chained = jobs.index[timeout[(limit_s == before_s) & reached_limit(used_s, limit_s)]].to_numpy()
    return Reruns(chained, int(longer.sum()), np.sort(used_s[saved] / before_s[saved]))


def _kinds(jobs: pd.DataFrame) -> Ints:
    """A number that jobs of one cluster, user, name and size share."""
    size = pd.factorize(jobs["cpus"].to_numpy(), use_na_sentinel=False)[0]
    return joint_key(size, *(codes_of(jobs[name]) for name in ("cluster", "user", "name")))


def with_savings(replayed: pd.DataFrame, reruns: Reruns, assumed_share: float | None) -> pd.DataFrame:
    """Add `savable`, for a timeout that gets longer and is in no chain, and its chance of being `saved`."""
    stretch = floats(replayed["stretch"])
    savable = ~np.isnan(stretch) & replayed["is_last"].to_numpy()
    savable[savable] = ~replayed.index[savable].isin(reruns.chained)
    saved = np.zeros(len(replayed))
    saved[savable] = reruns.chance_saved(stretch[savable]) if assumed_share is None else assumed_share
    return replayed.assign(savable=savable, saved=saved)
