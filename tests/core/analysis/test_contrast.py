import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as formulas

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.analysis.comparison.contrast import Sample, contrast
from jobfate.core.errors import InputError
from jobfate.core.jobs.clock import DAY_S, WEEK_S
from jobfate.core.services.usage import compare, overview
from jobfate.core.services.whatif import saved
from tests.support import EVERYTHING, import_path


def drawn(rng, effect=0.0, weeks=16):
    """Users differ in size and in how they respond, and weeks differ and follow one another."""
    user, week = np.minimum(rng.exponential(8, 4000), 29).astype(int), rng.integers(weeks, size=4000)
    second, weather = week >= weeks // 2, np.zeros(weeks)
    for at in range(weeks):
        weather[at] = 0.4 * weather[at - 1] + rng.normal(0, 0.3)
    own = rng.normal(0, 1, 30)[user] + second * rng.normal(effect, 0.3, 30)[user]
    return own + weather[week] + rng.normal(0, 1, 4000), Sample(second, user, user, week)


def test_like_for_like_is_the_coefficient_of_a_regression_with_a_term_for_each_stratum():
    values, sample = drawn(np.random.default_rng(0), effect=1)
    table = pd.DataFrame({"value": values, "second": sample.is_second * 1, "stratum": sample.stratum})
    expected = formulas.ols("value ~ second + C(stratum)", table).fit().params["second"]
    assert contrast(values, sample, 0.95).like_for_like == pytest.approx(expected)


def test_a_change_in_who_was_running_is_not_a_change():
    """The careful user always succeeds and the careless one never does; only their shares move."""
    week = np.repeat(np.arange(8), 10)
    careful = np.tile(np.arange(10), 8) < np.where(week < 4, 2, 8)
    found = contrast(careful * 1.0, Sample(week >= 4, careful * 1, careful * 1, week), 0.95)
    assert (found.difference, found.from_mix, found.like_for_like) == pytest.approx((0.6, 0.6, 0))
    assert not found.is_clear


def test_false_alarms_are_rare_and_a_large_change_is_found():
    rng = np.random.default_rng(1)
    alarms, finds = (np.mean([contrast(*drawn(rng, size), 0.95).is_clear for _ in range(300)]) for size in (0, 1.5))
    assert alarms <= 0.1
    assert finds >= 0.9


def test_too_few_weeks_give_no_verdict():
    found = contrast(*drawn(np.random.default_rng(0), effect=9, weeks=4), 0.95)
    assert np.isnan(found.lower)
    assert not found.is_clear


def test_the_demos_change_is_found_and_its_figures_are_those_of_the_summary(demo):
    (change_ts,) = saved.change_dates(demo).values()
    result = compare.compare(demo, OPERATOR, compare.around(demo, OPERATOR, EVERYTHING, change_ts))
    assert result.measures["timeout_rate"].upper < 0
    after = overview.summary(demo, OPERATOR, result.sides.filters[1])
    assert result.measures["success_rate"].second == pytest.approx(after.success_rate)
    assert (result.measures["utilization"].second, result.median_wait_s[1]) == (
        after.utilization.share,
        after.median_wait_s,
    )


def test_two_groups_differ_where_the_demo_makes_them(demo):
    sides = compare.groups(demo, OPERATOR, EVERYTHING, "domain", ("Uncertain",), ("Physics", "Biophysics"))
    assert compare.compare(demo, OPERATOR, sides).measures["success_rate"].like_for_like > 0.05
    with pytest.raises(InputError, match="no member in common"):
        compare.groups(demo, OPERATOR, EVERYTHING, "domain", ("IT",), ("IT",))


def test_placebo_dates_in_a_real_trace_seldom_raise_an_alarm(centre, shared_data):
    import_path(centre, shared_data / "traces" / "KTH-SP2.swf.gz")
    window = centre.data(OPERATOR).window(EVERYTHING)
    dates_ts = np.linspace(window.start_ts + 6 * WEEK_S, window.end_ts - 6 * WEEK_S, 20) // DAY_S * DAY_S
    found = [compare.compare(centre, OPERATOR, compare.around(centre, OPERATOR, EVERYTHING, ts, 6)) for ts in dates_ts]
    assert sum(any(measure.is_clear for measure in result.measures.values()) for result in found) <= 2
