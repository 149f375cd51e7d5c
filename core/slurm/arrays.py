"""Array tasks that leave the accounting without a trace.

A task that is cancelled out of a pending range never gets a record: the range just stops naming
it. Stored as pending, it would seem to wait for ever.
"""

import numpy as np
import pandas as pd

from ..jobs.arrays import Floats
from ..jobs.outcomes import UNFINISHED_STATES


class EndedJobs:
    """Notes which job numbers an export shows with ended records only."""

    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._unfinished: set[int] = set()

    def note(self, attempts: pd.DataFrame) -> None:
        numbers = attempts["job_number"].astype(int)
        self._seen.update(numbers)
        self._unfinished.update(numbers[attempts["state"].isin(UNFINISHED_STATES)])

    def among(self, numbers: set[int]) -> Floats:
        return np.array(sorted((numbers & self._seen) - self._unfinished), float)


def dropped_tasks(stored: pd.DataFrame) -> pd.DataFrame:
    """Of the attempts of jobs that have ended: the tasks still pending, now as cancelled."""
    dropped = (stored["state"] == "PENDING") & stored["job_id"].str.contains("_")
    return stored[dropped & (stored["is_last"] == 1)].assign(state="CANCELLED", state_inferred=1.0)
