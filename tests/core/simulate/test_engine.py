import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobfate.core.jobs.periods import Period
from jobfate.core.simulate.textbook.engine import Policy, make_jobs, replay
from jobfate.core.simulate.textbook.orders import BACKFILLS, ORDERS
from jobfate.core.simulate.workload import Resources

TEN_CPUS = Resources.constant(10)


def starts(rows, resources=TEN_CPUS, **policy):
    """Rows of ready, run, limit and CPUs."""
    jobs = make_jobs(*np.array(rows, float).T)
    replay(jobs, resources, Policy(**policy))
    return jobs["start_ts"].tolist()


# The second job is blocked until 100. The third fits before that, and the fourth beside it.
BLOCKED = [(0, 100, 100, 6), (1, 50, 50, 8), (2, 20, 90, 2), (3, 500, 500, 2), (4, 10, 200, 2)]


def test_without_backfilling_nobody_overtakes():
    assert starts(BLOCKED, backfill="none") == [0, 100, 100, 120, 150]


def test_easy_fills_holes_without_delaying_the_first_in_line():
    assert starts(BLOCKED) == [0, 100, 2, 3, 150]


def test_conservative_backfilling_also_protects_the_second_in_line():
    rows = [(0, 100, 100, 6), (1, 50, 50, 7), (2, 50, 50, 10), (3, 400, 400, 3)]
    assert starts(rows) == [0, 100, 403, 3]
    assert starts(rows, backfill="conservative") == [0, 100, 150, 200]


def test_the_guard_ends_starvation_under_shortest_first():
    rows = [(0, 10, 10, 10), (1, 10, 99, 10), *((2 + n, 10, 10, 10) for n in range(9))]
    assert starts(rows, order="spt")[1] == 100
    assert starts(rows, order="spt", guard_s=25)[1] == 30


def test_the_guard_keeps_low_predictions_from_delaying_the_first_in_line():
    jobs = make_jobs(*np.array([(0, 100, 100, 6), (1, 10, 10, 10), (60, 500, 500, 4)], float).T)
    jobs["planned_s"][2] = 10
    for guard_s, start_ts in ((np.inf, 560), (50, 100)):
        replay(jobs, TEN_CPUS, Policy(guard_s=guard_s))
        assert jobs["start_ts"][1] == start_ts


def test_only_jobs_that_end_in_time_start_before_an_outage():
    resources = Resources(TEN_CPUS.capacity, [Period(100, 200)])
    assert starts([(0, 10, 150, 1), (1, 10, 50, 1)], resources) == [200, 1]


def test_a_job_held_by_its_users_cap_blocks_nobody():
    jobs = make_jobs(*np.array([(0, 100, 100, 4), (1, 100, 100, 4), (2, 500, 500, 6)], float).T)
    jobs["user"] = [0, 0, 1]
    replay(jobs, Resources(TEN_CPUS.capacity, user_caps=np.array([[5.0, 9], [10, 9]])), Policy(backfill="none"))
    assert jobs["start_ts"].tolist() == [0, 100, 2]


def test_a_cap_on_running_jobs_and_a_partitions_own_nodes_hold():
    jobs = make_jobs(*np.array([(0, 100, 100, 2)] * 4, float).T)
    jobs["user"], jobs["partition"] = [0, 0, 1, 2], [0, 0, 1, 1]
    capped = Resources(TEN_CPUS.capacity, user_caps=np.array([[np.inf, 1]]), partition_cpus=np.array([np.inf, 3]))
    replay(jobs, capped, Policy())
    assert jobs["start_ts"].tolist() == [0, 100, 0, 100]


def test_a_job_that_arrives_ahead_of_held_ones_is_not_taken_for_held():
    jobs = make_jobs(*np.array([(0, 100, 100, 4), (1, 100, 100, 4), (2, 50, 50, 6)], float).T)
    jobs["user"] = [0, 0, 1]
    replay(jobs, Resources(TEN_CPUS.capacity, user_caps=np.array([[np.inf, 1]])), Policy("spt", "none"))
    assert jobs["start_ts"].tolist() == [0, 100, 2]


def test_a_job_waits_for_nodes_that_are_down_and_blocks_nobody():
    resources = Resources(np.array([[-np.inf, 4, np.inf, np.inf], [500, 10, np.inf, np.inf]]))
    assert starts([(0, 10, 10, 8), (1, 900, 900, 2)], resources, backfill="none") == [500, 1]


def test_a_usable_share_comes_in_whole_nodes_and_lets_a_larger_job_run_alone():
    resources = Resources(TEN_CPUS.capacity, usable=np.array([[-np.inf, 0.5]]), node_cpus=2)
    assert starts([*[(0, 10, 10, 2)] * 4, (1, 10, 10, 10)], resources) == [0, 0, 0, 10, 20]


def test_a_short_plan_does_not_let_a_job_run_into_an_outage():
    jobs = make_jobs(*np.array([(0, 150, 150, 1)], float).T)
    jobs["planned_s"] = 10
    replay(jobs, Resources(TEN_CPUS.capacity, [Period(100, 200)]), Policy())
    assert jobs["start_ts"].tolist() == [200]


@pytest.mark.parametrize(
    ("order", "first"), [("fcfs", 1), ("spt", 2), ("sqf", 3), ("saf", 4), ("wfp3", 2), ("unicef", 4), ("fairshare", 2)]
)
def test_each_order_picks_the_job_that_its_score_favours(order, first):
    """Worked by hand: no two of the waiting jobs fit together, and job 1's user has used the machine."""
    rows = [(0, 1000, 1000, 100), (1, 900, 900, 90), (2, 100, 100, 100), (3, 800, 800, 51), (4, 110, 110, 52)]
    jobs = make_jobs(*np.array(rows, float).T)
    jobs["user"] = [0, 0, 1, 1, 1]
    replay(jobs, Resources.constant(100), Policy(order))
    assert jobs["start_ts"].tolist().index(1000) == first


drawn_jobs = st.lists(
    st.tuples(*(st.integers(low, high) for low, high in [(0, 3000), (0, 2000), (0, 900), (1, 10), (0, 2), (1, 900)])),
    min_size=1,
    max_size=40,
)


@settings(max_examples=400)
@given(drawn_jobs, st.sampled_from(list(ORDERS)), st.sampled_from(list(BACKFILLS)), st.sampled_from([np.inf, 600]))
def test_every_job_runs_after_its_submission_and_nothing_is_overbooked(drawn, order, backfill, guard_s):
    ready_ts, run_s, spare_s, cpus, gpus, planned_s = np.array(sorted(drawn), float).T
    jobs = make_jobs(ready_ts, run_s, run_s + spare_s, cpus)
    jobs["gpus"], jobs["user"], jobs["mem_mb"] = gpus, cpus % 3, spare_s
    jobs["planned_s"] = jobs["planned_running_s"] = np.minimum(planned_s, jobs["limit_s"])
    capacity = np.array([[-np.inf, 10, 3, 2000], [1500, 14, 3, 2000]])
    replay(
        jobs,
        Resources(capacity, [Period(4000, 4500)]),
        Policy(order, backfill, guard_s, (0.5,) * ORDERS[order].weights),
    )

    start_ts = jobs["start_ts"]
    assert (start_ts >= ready_ts).all()
    assert not ((start_ts >= 4000) & (start_ts < 4500)).any()
    for moment_ts in start_ts:
        running = (start_ts <= moment_ts) & (moment_ts < start_ts + run_s)
        assert cpus[running].sum() <= (10 if moment_ts < 1500 else 14)
        assert gpus[running].sum() <= 3
        assert spare_s[running].sum() <= 2000


@pytest.mark.parametrize("log", ["KTH-SP2.easy", "KTH-SP2.sjbf-clairvoyant", "CTC-SP2.easy-clairvoyant"])
def test_each_wait_is_that_of_the_published_schedule(shared_data, log):
    """The schedules of Gaussier, Glesser, Reis and Trystram (SC15), from another simulator."""
    swf = pd.read_csv(shared_data / "schedules" / f"{log}.swf.gz", sep=r"\s+", comment=";", header=None)
    swf = swf.sort_values([1, 0])
    rows = swf[[1, 3, 3 if "clairvoyant" in log else 8, 7]]
    resources = Resources.constant(100 if log.startswith("KTH") else 338)
    assert starts(rows, resources, backfill="sjbf" if "sjbf" in log else "easy") == (swf[1] + swf[2]).tolist()
