"""What earlier jobs of the same kind did. A job enters the history when it ends."""

from functools import cached_property

import numpy as np
import pandas as pd

from ..jobs.arrays import Bools, Floats, Ints

_TIME_BITS = 34


class History:
    """For each asking job, the jobs with its key that had ended before it was submitted."""

    def __init__(self, key: Ints, end_ts: Floats, ended: Bools, asking: Ints, submit_ts: Floats) -> None:
        """`key`, `end_ts` and `ended` are for all jobs; `asking` are positions among them."""
        rows = np.flatnonzero(ended)
        stamps = (key[rows] << _TIME_BITS) + end_ts[rows].astype(np.int64)
        order = np.argsort(stamps, kind="stable")
        self._rows, stamps = rows[order], stamps[order]
        own = key[asking] << _TIME_BITS
        self._stop = np.searchsorted(stamps, own + np.nan_to_num(submit_ts).astype(np.int64))
        self.count = self._stop - np.searchsorted(stamps, own)

    @cached_property
    def _padded_rows(self) -> Ints:
        return np.append(self._rows, 0)

    def latest(self, values: Floats, back: int) -> Floats:
        """The values of the last `back` jobs in columns, latest first; NaN where there is none."""
        steps = np.arange(back)
        exists = steps < self.count[:, None]
        found = values[self._padded_rows[np.where(exists, self._stop[:, None] - 1 - steps, -1)]]
        return np.where(exists, found, np.nan)

    def mean(self, values: Floats, back: int) -> Floats:
        """The mean over the last `back` jobs, of the values that are known."""
        ordered = values[self._rows]
        first = self._stop - np.minimum(self.count, back)
        # Whole numbers sum exactly, so that no other key's jobs can touch even the last digit.
        sums = np.append(0, np.cumsum(np.round(np.nan_to_num(ordered) * 4096).astype(np.int64)))
        counts = np.append(0, np.cumsum(~np.isnan(ordered)))
        known = counts[self._stop] - counts[first]
        return np.asarray((sums[self._stop] - sums[first]) / 4096 / np.where(known > 0, known, np.nan))


def key_of(jobs: pd.DataFrame, columns: tuple[str, ...]) -> Ints:
    """A number that jobs share if they agree in these columns. Missing agrees with missing."""
    key = np.zeros(len(jobs), np.int64)
    for column in columns:
        codes, values = pd.factorize(jobs[column])
        key = pd.factorize(key * (len(values) + 1) + codes + 1)[0]
    return key
