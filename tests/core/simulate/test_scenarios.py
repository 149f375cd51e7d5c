import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.errors import InputError
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.outcomes import OUTCOMES
from jobfate.core.jobs.periods import Period
from jobfate.core.services.models import predictions
from jobfate.core.services.whatif import saved, simulation
from jobfate.core.simulate.scenario.limits import apply_limits
from jobfate.core.simulate.scenario.settings import Scenario
from tests.support import EVERYTHING, HOUR, T0, import_path, import_rows, import_text, job

SCENARIOS = (Scenario(), Scenario(limits="actual"), Scenario(limits="actual", backfill="sjbf"))


def replayed(centre, chosen=EVERYTHING, **settings):
    return simulation.simulate(centre, OPERATOR, chosen, Scenario(**settings), calibrate=False)


@pytest.mark.parametrize(
    ("log", "published", "tolerance"),
    [("KTH-SP2", (92.58, 71.72, 49.85), 0.01), ("CTC-SP2", (49.57, 37.17, 17.57), 0.04)],
)
def test_the_published_slowdowns_are_reproduced(centre, shared_data, log, published, tolerance):
    """Gaussier, Glesser, Reis and Trystram, "Improving backfilling by using machine learning" (SC15)."""
    import_path(centre, shared_data / "schedules" / f"{log}.easy.swf.gz")
    found = [simulation.simulate(centre, OPERATOR, EVERYTHING, s, calibrate=False).scenario for s in SCENARIOS]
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
    assert (after.success_rate_at_least, after.success_rate_at_most, after.max_wait_s) == (0.75, 1, 15 * HOUR - 20)
    assert (after.jobs_saved, after.lost_cpu_hours) == (0, 8 * 4)
    assumed = replayed(queue, limits="scaled", factor=2, saved_share=1).scenario
    assert (assumed.success_rate, assumed.outcomes["timeout"], assumed.lost_cpu_hours) == (1, 0, 0)


def test_the_other_figures_are_those_worked_out_by_hand(queue):
    before = replayed(queue).baseline
    assert (before.makespan_s, before.mean_turnaround_s) == (12 * HOUR - 20, (33 * HOUR - 60) / 4)
    assert list(before.wait_bands.values()) == [0.25, 0, 0, 0.25, 0.5, 0]
    assert (before.lost_cpu_hours, before.utilization) == (16, pytest.approx(1, abs=0.001))


def test_a_grace_period_lengthens_only_the_timeouts(queue):
    assert replayed(queue, limits="grace", grace_min=30).scenario.max_wait_s == 11.5 * HOUR - 20


def test_a_rule_for_one_account_leaves_the_others_alone(queue):
    import_rows(queue, [job(6, submit=HOUR, wait=11 * HOUR, ran=3 * HOUR, Account="biology")])
    after = replayed(queue, limits="capped", cap_h=2, for_account=("biology",)).scenario_jobs
    assert after["job_id"][after["killed"]].tolist() == ["6"]
    with pytest.raises(InputError, match="which no job has"):
        replayed(queue, for_account=("bilogy",))


def test_capacity_and_load_can_be_scaled(queue):
    assert replayed(queue, capacity=4).scenario.max_wait_s == 0
    assert replayed(queue, load=2).scenario_jobs["wait_s"].iloc[1] == 6 * HOUR
    halved = replayed(queue, load=0.5)
    assert (halved.baseline.jobs, len(halved.left_out["left out to lower the load"])) == (2, 2)


def predict(monkeypatch, **columns):
    table = {"median_s": 60.0, "p95_s": 60.0, "memory_bound_mb": np.nan, "timeout_probability": 0.0} | columns
    monkeypatch.setattr(predictions, "trusted", lambda _c, _v, ids: pd.DataFrame(table, range(3)).reindex(ids))


def test_a_likely_timeout_is_raised_up_to_the_partitions_maximum(queue, monkeypatch):
    import_text(queue, "PARTITION|TIMELIMIT|CPUS|NODELIST\nbatch|05:00:00|4|cn01\n")
    predict(monkeypatch, timeout_probability=[0, 0, 0.9])
    after = replayed(queue, limits="raised", raise_factor=3).scenario
    assert (after.max_wait_s, after.jobs_saved_at_most) == (12 * HOUR - 20, 1)


def test_less_memory_lets_jobs_share_a_node_and_too_little_kills(centre, monkeypatch):
    sizes = {"NCPUS": 1, "ReqMem": "8000M", "MaxRSS": "2000M"}
    import_rows(centre, [job(n + 1, wait=n * HOUR, **sizes) for n in range(3)])
    import_text(centre, "PARTITION|CPUS|MEMORY|NODELIST\nbatch|4|8000|cn01\n")
    as_used = replayed(centre, memory="used")
    assert (as_used.baseline.max_wait_s, as_used.scenario.max_wait_s, as_used.scenario.jobs_killed) == (2 * HOUR, 0, 0)
    predict(monkeypatch, memory_bound_mb=[3000, 3000, 1000])
    assert replayed(centre, memory="predicted").scenario.outcomes["out_of_memory"] == 1


def test_jobs_wait_for_gpus_and_for_recorded_downtime(centre):
    gpu = {"NCPUS": 1, "AllocTRES": "cpu=1,gres/gpu=1,node=1", "Timelimit": "01:00:00"}
    import_rows(centre, [job(n + 1, wait=wait_h * HOUR, **gpu) for n, wait_h in enumerate((0, 5))])
    import_text(centre, "PARTITION|CPUS|GRES|NODELIST\nbatch|4|gpu:1|cn01\n")
    assert replayed(centre).baseline.max_wait_s == HOUR
    import_text(
        centre, f"Cluster|NodeName|TimeStart|TimeEnd|State|Reason\nalpha|cn01|{T0 + 5400}|{T0 + 5 * HOUR}|DOWN|x\n"
    )
    assert replayed(centre).baseline.max_wait_s == 5 * HOUR


def test_the_baseline_is_the_centres_own_policy(queue, monkeypatch):
    monkeypatch.setattr(queue.settings, "queue_order", "spt")
    assert saved.built_in_scenarios(queue)["Cap at 24 hours"].order == "spt"
    assert replayed(queue).baseline_settings.order == "spt"


@given(st.lists(st.tuples(*[st.floats(1, 1e5)] * 3, st.floats(0, 1)), min_size=1), st.booleans(), st.booleans())
def test_soft_limits_kill_nothing_whatever_is_predicted(drawn, stepwise, raise_timeouts):
    jobs = pd.DataFrame(drawn, columns=["run_s", "limit_s", "predicted_s", "timeout_probability"])
    outcome = pd.Categorical(np.where(jobs["run_s"] > jobs["limit_s"], "timeout", "completed"), OUTCOMES)
    others = {"pinned": False, "req_mem_mb": 1.0, "peak_mem_mb": 2.0, "max_limit_s": 5e4}
    jobs = jobs.assign(used_s=jobs["run_s"], outcome=outcome, **others)
    limited = apply_limits(jobs, Scenario("predicted", stepwise=stepwise, raise_timeouts=raise_timeouts))
    assert not (limited.cut | limited.starved).any()
    assert (limited.run_s >= jobs["run_s"]).all()
    assert (limited.limit_s >= jobs["limit_s"]).all()


def test_a_low_prediction_kills_only_under_hard_limits(queue, monkeypatch):
    predict(monkeypatch)
    soft, hard = replayed(queue, limits="predicted"), replayed(queue, limits="predicted", hard=True)
    assert (soft.scenario.outcomes, soft.without_prediction) == (soft.baseline.outcomes, 1)
    assert (soft.scenario.jobs_killed, hard.scenario.jobs_killed) == (0, 1)


def test_a_filter_chooses_whose_waits_count_and_not_who_competes(queue):
    before = replayed(queue, JobFilter(user=("bo",))).baseline
    assert (before.jobs, before.mean_wait_s) == (1, 11 * HOUR - 20)


def test_jobs_that_run_or_wait_when_the_period_opens_keep_their_place(queue):
    result = replayed(queue, EVERYTHING.during(Period(T0 + 4 * HOUR, T0 + 99 * HOUR)))
    assert result.baseline_jobs["wait_s"].tolist() == [7 * HOUR - 20, 11 * HOUR - 20]


def test_scenarios_are_saved_and_deleted(centre):
    saved.save_scenario(centre, OPERATOR, "Half", Scenario(limits="scaled", for_domain=("IT",)))
    assert saved.saved_scenarios(centre, OPERATOR) == {"Half": Scenario(limits="scaled", for_domain=("IT",))}
    saved.save_scenario(centre, OPERATOR, "Half", None)
    assert saved.saved_scenarios(centre, OPERATOR) == {}


def test_an_unknown_order_names_the_known_ones():
    with pytest.raises(InputError, match="Choose from fcfs, spt"):
        Scenario(order="lifo")
