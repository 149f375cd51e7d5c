import pandas as pd
import pytest

from jobfate.core.errors import InputError
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.periods import Period
from jobfate.core.services import predictions, whatif
from jobfate.core.services.viewer import OPERATOR
from jobfate.core.simulate.scenario import Scenario
from tests.support import EVERYTHING, HOUR, T0, import_path, import_rows, import_text, job

SCENARIOS = (Scenario(), Scenario(limits="actual"), Scenario(limits="actual", backfill="sjbf"))


def replayed(centre, chosen=EVERYTHING, **settings):
    return whatif.simulate(centre, OPERATOR, chosen, Scenario(**settings), calibrate=False)


@pytest.mark.parametrize(
    ("log", "published", "tolerance"),
    [("KTH-SP2", (92.58, 71.72, 49.85), 0.01), ("CTC-SP2", (49.57, 37.17, 17.57), 0.04)],
)
def test_the_published_slowdowns_are_reproduced(centre, shared_data, log, published, tolerance):
    """Gaussier, Glesser, Reis and Trystram, "Improving backfilling by using machine learning" (SC15)."""
    import_path(centre, shared_data / "schedules" / f"{log}.easy.swf.gz")
    found = [whatif.simulate(centre, OPERATOR, EVERYTHING, s, calibrate=False).scenario for s in SCENARIOS]
    assert [figures.bounded_slowdown for figures in found] == pytest.approx(published, rel=tolerance)


@pytest.fixture
def queue(centre):
    """One node of 4 CPUs, with every limit 4 h."""
    import_rows(
        centre,
        [
            job(1, ran=3 * HOUR),
            job(2, wait=3 * HOUR, ran=4 * HOUR - 20),
            job(3, wait=7 * HOUR, ran=4 * HOUR, State="TIMEOUT"),
            job(4, wait=11 * HOUR, ran=HOUR, User="bo"),
            job(5, ran=0, State="CANCELLED", NodeList="None assigned"),
        ],
    )
    import_text(centre, "PARTITION|CPUS|NODELIST\nbatch|4|cn01\n")
    return centre


def test_as_requested_every_job_keeps_its_outcome(queue):
    result = replayed(queue)
    assert result.scenario == result.baseline
    assert (result.baseline.success_rate, result.baseline.max_wait_s) == (0.75, 11 * HOUR - 20)
    assert result.left_out == {"never started": ["5"]}


def test_a_cap_kills_jobs_but_only_cuts_short_those_that_fill_any_limit(queue):
    after = replayed(queue, limits="capped", cap_h=2).scenario
    assert (after.jobs_killed, after.jobs_cut_short, after.success_rate, after.max_wait_s) == (1, 1, 0.5, 6 * HOUR)


def test_a_longer_limit_gives_a_range_and_loads_the_machine(queue):
    after = replayed(queue, limits="scaled", factor=2).scenario
    assert (after.success_rate, after.success_rate_at_most, after.max_wait_s) == (0.75, 1, 15 * HOUR - 20)


def test_a_low_prediction_kills_only_under_hard_limits(queue, monkeypatch):
    monkeypatch.setattr(predictions, "runtimes_s", lambda *_: pd.Series([60.0, 60, 60]))
    soft, hard = replayed(queue, limits="predicted"), replayed(queue, limits="predicted", hard=True)
    assert (soft.scenario.outcomes, soft.without_prediction) == (soft.baseline.outcomes, 1)
    assert (soft.scenario.jobs_killed, hard.scenario.jobs_killed) == (0, 1)


def test_a_filter_chooses_whose_waits_count_and_not_who_competes(queue):
    before = replayed(queue, JobFilter(user=("bo",))).baseline
    assert (before.jobs, before.mean_wait_s) == (1, 11 * HOUR - 20)


def test_jobs_that_run_or_wait_when_the_period_opens_keep_their_place(queue):
    result = replayed(queue, EVERYTHING.during(Period(T0 + 4 * HOUR, T0 + 99 * HOUR)))
    assert result.baseline_jobs["wait_s"].tolist() == [7 * HOUR - 20, 11 * HOUR - 20]


def test_calibration_brings_the_replay_near_the_record(centre, shared_data):
    import_path(centre, shared_data / "traces" / "KTH-SP2.swf.gz")
    result = whatif.simulate(centre, OPERATOR, EVERYTHING, Scenario())
    assert result.baseline.mean_wait_s == pytest.approx(result.recorded_mean_wait_s, rel=0.25)
    assert replayed(centre).baseline.mean_wait_s < 0.6 * result.recorded_mean_wait_s


def test_scenarios_are_saved_and_deleted(centre):
    whatif.save_scenario(centre, OPERATOR, "Half", Scenario(limits="scaled"))
    assert whatif.saved_scenarios(centre, OPERATOR) == {"Half": Scenario(limits="scaled")}
    whatif.save_scenario(centre, OPERATOR, "Half", None)
    assert whatif.saved_scenarios(centre, OPERATOR) == {}


def test_an_unknown_order_names_the_known_ones():
    with pytest.raises(InputError, match="Choose from fcfs, spt"):
        Scenario(order="lifo")
