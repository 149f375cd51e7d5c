from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.jobs.classes import OTHERS, largest_classes
from jobfate.core.jobs.clock import utc_offsets_s
from jobfate.core.jobs.domains import DomainRule, assign_domains
from jobfate.core.jobs.periods import Period, outside, seconds_up_to, union, within
from jobfate.core.jobs.units import say_duration, say_share, slurm_duration

periods = st.lists(st.builds(Period, st.integers(0, 60), st.integers(0, 60)), max_size=6)


def seconds_of(stretches):
    return {second for start, end in stretches for second in range(start, end)}


@given(periods)
def test_periods_behave_as_sets_of_seconds(stretches):
    window, joined = Period(10, 50), union(stretches)
    assert seconds_of(joined) == seconds_of(stretches)
    assert seconds_of(within(joined, window)) == seconds_of(stretches) & seconds_of([window])
    assert seconds_of(outside(stretches, window)) == seconds_of([window]) - seconds_of(stretches)
    assert seconds_up_to(joined, np.array([30.0])) == len(seconds_of(stretches) & set(range(30)))


@pytest.mark.parametrize("name", ["Europe/Oslo", "Australia/Lord_Howe", "UTC"])
def test_offsets_follow_the_zone_through_a_year(name):
    zone, moments_ts = ZoneInfo(name), np.arange(1_767_225_600, 1_798_761_600, 1799.0)
    expected = [datetime.fromtimestamp(ts, zone).utcoffset().total_seconds() for ts in moments_ts]
    assert utc_offsets_s(moments_ts, zone).tolist() == expected


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(0, "0 s"), (59.6, "1 min"), (95, "1 min 35 s"), (3599, "1 h"), (9000, "2 h 30 min"), (273_600, "3 d 4 h")],
)
def test_durations_in_words(seconds, words):
    assert say_duration(seconds) == words


def test_a_share_is_never_rounded_to_none_or_all():
    assert [say_share(s) for s in (0, 0.001, 0.999, 1)] == ["0%", "under 1%", "over 99%", "100%"]


def test_slurm_durations_have_days_only_when_needed():
    assert [slurm_duration(s) for s in (90, 183_600)] == ["00:01:30", "2-03:00:00"]


def test_the_first_matching_rule_gives_the_domain():
    jobs = pd.DataFrame(
        {"account": ["Astro-1", "astro-2", "bio", "x"], "name": ["a", "fold[1]", None, "fold1"]}, dtype="category"
    )
    rules = [DomainRule("name", "fold[1]*", "Biophysics"), DomainRule("account", "astro-*", "Astrophysics")]
    assert assign_domains(jobs, rules).tolist() == ["Astrophysics", "Biophysics", "Uncertain", "Uncertain"]


def test_small_classes_are_folded_into_all_others():
    jobs = pd.DataFrame({"user": pd.Categorical(["7"] * 3 + ["bo"] * 2 + ["cy", "di"])})
    classes = largest_classes(jobs, "user", most=3)
    assert classes.labels == ["user 7", "bo", OTHERS]
    assert classes.members[-1] == ("cy", "di")
    assert classes.codes.tolist() == [0, 0, 0, 1, 1, 2, 2]
