"""Every statistic is checked against scikit-survival or statsmodels."""

import numpy as np
import pandas as pd
import pytest
from sksurv.compare import compare_survival
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg
from statsmodels.duration.survfunc import CumIncidenceRight

from jobfate.core.analysis.survival import curves
from jobfate.core.analysis.survival.hazard_ratios import cox
from jobfate.core.jobs.outcomes import OUTCOMES

FATES = ["completed", "failed", "timeout", "cancelled", "running"]


def draw_jobs(count, longest_s):
    rng = np.random.default_rng(1)
    codes = rng.integers(3, size=count)
    used_s = np.minimum(np.ceil(rng.exponential(longest_s / 9 * (1 + codes / 3))), longest_s)
    outcome = pd.Categorical(rng.choice(FATES, count, p=[0.6, 0.15, 0.1, 0.1, 0.05]), OUTCOMES)
    return pd.DataFrame({"used_s": used_s, "outcome": outcome}), codes


@pytest.mark.parametrize("question", ["machine", "success"])
@pytest.mark.parametrize("count", [500, curves.EXACT_UP_TO_JOBS + 1])
def test_curves_and_test_agree_with_scikit_survival(question, count):
    jobs, codes = draw_jobs(count, longest_s=999)
    event = jobs["outcome"].isin(curves.EVENTS[question]).to_numpy()
    found = curves.survival_by_class(jobs, codes, 3, question)

    assert found.rounded == (count > 500)
    for code, curve in enumerate(found.curves):
        own = event[codes == code], jobs["used_s"][codes == code]
        times_s, expected, band = kaplan_meier_estimator(*own, conf_type="log-log")
        np.testing.assert_array_equal(curve.times_s, times_s)
        np.testing.assert_allclose([curve.survival, curve.lower, curve.upper], [expected, *band], atol=1e-9)
        np.testing.assert_allclose(curve.hazard, nelson_aalen_estimator(*own)[1])
    statistic, p_value = compare_survival(Surv.from_arrays(event, jobs["used_s"]), codes)
    assert (found.log_rank.statistic, found.log_rank.p_value) == pytest.approx((statistic, p_value))


def test_rounding_long_runtimes_moves_the_median_by_less_than_a_percent():
    jobs, codes = draw_jobs(40_000, longest_s=400_000)
    times_s, exact = kaplan_meier_estimator(jobs["outcome"].isin(curves.EVENTS["machine"]), jobs["used_s"])
    found = curves.survival_by_class(jobs, codes, 3, "machine")
    assert found.overall.time_to(0.5) == pytest.approx(times_s[np.argmax(exact <= 0.5)], rel=0.01)


def test_competing_fates_agree_with_statsmodels():
    jobs, codes = draw_jobs(800, longest_s=200)
    status = jobs["outcome"].astype(str).map({fate: (at + 1) % 5 for at, fate in enumerate(FATES)})
    expected = CumIncidenceRight(jobs["used_s"].to_numpy(), status.to_numpy())
    curve = curves.survival_by_class(jobs, codes, 3, "success").overall
    at = np.searchsorted(curve.times_s, expected.times)
    for fate, incidence in zip(FATES, expected.cinc, strict=False):
        np.testing.assert_allclose(curve.incidence[fate][at], incidence, atol=1e-9)


def test_a_timeout_is_censored_and_counts_as_at_risk_until_then():
    outcome = pd.Categorical(["completed", "timeout", "failed", "completed"], OUTCOMES)
    jobs = pd.DataFrame({"used_s": [10.0, 20, 30, 40], "outcome": outcome})
    curve = curves.survival_by_class(jobs, np.zeros(4, int), 1, "machine").overall
    assert curve.survival.tolist() == [0.75, 0.75, 0.375, 0]
    assert curve.at_risk_at(np.array([20, 21, 41])).tolist() == [3, 2, 0]
    assert curve.time_to(0.5) == 30


@pytest.fixture
def cox_sample():
    rng = np.random.default_rng(2)
    design = np.column_stack([rng.integers(2, size=1500), rng.normal(size=1500)])
    return design, rng.random(1500) < 0.8, np.ceil(rng.exponential(100 * np.exp(-design @ [0.7, -0.3])))


def test_cox_coefficients_and_errors_agree_with_statsmodels(cox_sample):
    design, event, times_s = cox_sample
    expected = PHReg(times_s, design, event, ties="breslow").fit()
    np.testing.assert_allclose(cox(design, event, times_s, None), [expected.params, expected.bse], rtol=1e-3)


def test_repeating_each_users_job_does_not_narrow_the_interval(cox_sample):
    _, once = cox(*cox_sample, None)
    repeated = [np.repeat(values, 9, axis=0) for values in cox_sample]
    _, by_user = cox(*repeated, np.repeat(np.arange(1500), 9))
    _, naive = cox(*repeated, None)
    np.testing.assert_allclose(by_user, once, rtol=0.1)
    np.testing.assert_allclose(naive, once / 3, rtol=0.01)
