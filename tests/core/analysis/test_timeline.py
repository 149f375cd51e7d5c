import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.analysis.occupancy.packing import pack
from jobfate.core.analysis.usage.coverage import Basis, CoverageEstimate
from jobfate.core.analysis.usage.intervals import Grid, Intervals
from jobfate.core.jobs.periods import Period

DAY = 86_400
stays = st.lists(st.tuples(st.integers(-10, 70), st.integers(0, 40), st.integers(1, 6)), min_size=1, max_size=25)


def arrays(drawn):
    start, length, amount = np.array(drawn, float).T
    return start, start + length, amount


@given(stays)
def test_means_and_peak_match_a_count_of_every_second(drawn):
    start, end, amount = arrays(drawn)
    each_second = np.array([amount[(start <= t) & (t < end)].sum() for t in range(-10, 120)])
    found = Intervals.of(start, end, amount)
    assert Grid(0, 5, 12).mean(found) == pytest.approx(each_second[10:70].reshape(12, 5).mean(axis=1))
    assert found.peak() == each_second.max()
    assert found.seconds_in([Period(3, 9), Period(20, 41)]).sum() == pytest.approx(
        each_second[13:19].sum() + each_second[30:51].sum()
    )


@given(stays)
def test_packing_gives_each_job_its_units_and_no_unit_twice(drawn):
    start, end, amount = arrays(drawn)
    pool = max(int(Intervals.of(start, end, amount).peak()), 1)
    offsets, first, last = pack(start, end, amount.astype(int), pool)
    taken = np.zeros((pool, 130), int)
    for job in range(len(drawn)):
        units = [u for span in range(offsets[job], offsets[job + 1]) for u in range(first[span], last[span] + 1)]
        assert len(units) == (amount[job] if end[job] > start[job] else 0)
        taken[units, int(start[job]) + 10 : int(end[job]) + 10] += 1
    assert taken.max() <= 1


def estimate(end_ts, state="COMPLETED"):
    found = CoverageEstimate()
    times = {"submit_ts": end_ts - 2 * DAY, "start_ts": end_ts - 3600, "end_ts": end_ts}
    found.add(pd.DataFrame(times | {"elapsed_s": 3600.0, "state": state}))
    return found


def test_coverage_begins_at_the_first_end_and_not_the_first_submission():
    end_ts = np.linspace(10 * DAY, 20 * DAY, 500)
    assert estimate(end_ts).periods(holds_whole_jobs=False) == (Basis.ENDED_ONLY, [Period(10 * DAY, 20 * DAY)])
    assert estimate(end_ts).periods(holds_whole_jobs=True) == (Basis.INFERRED, [Period(10 * DAY, 18 * DAY)])


def test_a_missing_month_in_a_busy_file_is_a_gap():
    end_ts = np.r_[np.linspace(10 * DAY, 20 * DAY, 500), np.linspace(50 * DAY, 60 * DAY, 500)]
    _, (before, after) = estimate(end_ts).periods(holds_whole_jobs=False)
    assert before.end_ts == pytest.approx(20 * DAY, abs=3600)
    assert 48 * DAY <= after.start_ts <= 50 * DAY
