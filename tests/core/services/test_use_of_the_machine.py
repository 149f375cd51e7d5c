"""Utilization, occupancy and gaps, on centres small enough to work out by hand."""

import numpy as np
import pytest

from jobfate.app.features.data.text import say_doubts
from jobfate.app.features.overview.text import worded_findings
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.analysis.occupancy.gaps import Gaps
from jobfate.core.analysis.occupancy.picture import DOWN, IDLE, Region, raster
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.periods import Period
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.usage import inventory, occupancy, overview
from jobfate.core.services.usage.timeline import plan_of
from jobfate.core.services.usage.timeline import timeline as timeline_of
from jobfate.core.services.usage.utilization import utilization
from tests.support import EVERYTHING, HOUR, T0, import_rows, import_text, job, jobs_in

ALPHA = JobFilter(cluster=("alpha",))
NODES = "PARTITION|CPUS|NODELIST\nbatch|8|cn[1-2],cn10\nlong|8|cn2\nbig|8|aa1\n"


@pytest.fixture
def small(centre):
    """Ten hours on four nodes of 8 CPUs: two jobs share cn1, and one takes two nodes."""
    import_rows(
        centre,
        [
            job(1, ran=10 * HOUR, NCPUS=2, NodeList="cn1"),
            job(2, ran=5 * HOUR, NCPUS=4, NodeList="cn1", User="bo", Account="biology"),
            job(3, wait=5 * HOUR, ran=5 * HOUR, NCPUS=16, NNodes=2, NodeList="cn[2,10]"),
        ],
    )
    import_text(centre, NODES)
    return centre


def test_utilization_counts_a_node_of_two_partitions_once(small):
    use = utilization(small, OPERATOR, EVERYTHING, "cpus")
    assert (use.share, use.capacity, use.source) == (pytest.approx(120 / 320), 32, "from the node list")
    assert utilization(small, OPERATOR, JobFilter(partition=("batch",)), "cpus").share == pytest.approx(120 / 240)


def test_a_shared_node_is_one_busy_node(small):
    assert utilization(small, OPERATOR, EVERYTHING, "nodes").share == pytest.approx((10 + 2 * 5) / 40)


def test_hours_are_cut_to_the_period_and_jobs_count_where_they_end(small):
    found = overview.summary(small, OPERATOR, EVERYTHING.during(Period(T0 + 4 * HOUR, T0 + 6 * HOUR)))
    assert (found.jobs, found.cpu_hours) == (1, pytest.approx(2 * 2 + 4 + 16))
    assert found.utilization.share == pytest.approx(24 / 64)


def test_more_than_the_configured_capacity_is_a_warning_and_is_not_clipped(small):
    (small.home / "settings.toml").write_text("[capacity.alpha]\ncpus = 6\n")
    reopened = Centre(small.home)
    assert utilization(reopened, OPERATOR, EVERYTHING, "cpus").share == pytest.approx(2)
    assert "200% of the capacity (configured)" in say_doubts(inventory.doubts(reopened, OPERATOR, "alpha"))[0]


def test_time_outside_the_coverage_is_left_out_of_utilization_but_not_of_totals(small):
    inventory.correct_coverage(small, OPERATOR, "alpha", Period(T0, T0 + 5 * HOUR), complete=False)
    found = overview.summary(small, OPERATOR, EVERYTHING)
    assert (found.utilization.share, found.cpu_hours) == pytest.approx((18 / 32, 120))
    inventory.reset_coverage(small, OPERATOR, "alpha")
    assert utilization(small, OPERATOR, EVERYTHING, "cpus").share == pytest.approx(120 / 320)


def test_nodes_are_grouped_by_partition_and_sorted_naturally(small):
    plan = plan_of(small, OPERATOR, "alpha")
    assert plan.placement.hosts == ["cn1", "cn10", "cn2", "aa1"]
    assert plan.groups == [("batch", 0, 2), ("batch, long", 2, 3), ("big", 3, 4)]


def test_the_raster_gives_each_job_the_area_of_its_cpu_time(small):
    region = Region(Period(T0, T0 + 10 * HOUR), 0, 4)
    pixels = raster(
        jobs_in(small), np.arange(3), plan_of(small, OPERATOR, "alpha").holding(small.data(OPERATOR).placement), region
    )
    assert np.bincount(pixels.ravel()) / pixels.size == pytest.approx(np.array([200, 20, 20, 80]) / 320)


def test_few_jobs_are_boxes_that_show_their_share_of_a_node(small):
    boxes = timeline_of(small, OPERATOR, ALPHA, "user", "cpus").boxes
    assert sorted(zip(boxes["job_id"], boxes["top"], boxes["bottom"], strict=True)) == [
        ("1", 0, 0.25),
        ("2", 0.25, 0.75),
        ("3", 1, 2),
        ("3", 2, 3),
    ]


def test_downtime_is_marked_and_is_not_an_idle_gap(small):
    (gap,) = occupancy.idle_gaps(small, OPERATOR, EVERYTHING)["alpha"].worst
    assert (gap.period.length_s, gap.wanted_cpu_hours) == pytest.approx((5 * HOUR, 5 * 16), rel=1e-3)
    assert (gap.jobs_waiting, gap.largest_cpus, gap.main_user) == (1, 16, "ada")
    (finding,) = [each for each in worded_findings(small, OPERATOR, EVERYTHING) if each.topic == "gaps"]
    assert "cannot tell why: it has no record of downtime" in finding.detail

    events = "".join(f"{node}|{T0}|{T0 + 5 * HOUR}|DOWN|repair\n" for node in ("cn2", "cn10", "aa1"))
    import_text(small, "NodeName|TimeStart|TimeEnd|State|Reason\n" + events)
    assert occupancy.idle_gaps(small, OPERATOR, EVERYTHING) == {"alpha": Gaps([], can_tell=True, has_downtime=True)}
    pixels = timeline_of(small, OPERATOR, ALPHA, "user", "cpus").pixels
    assert (pixels[-1, 0], pixels[-1, -1], pixels[0, 0]) == (DOWN, IDLE, IDLE)


def test_a_job_that_waits_for_one_partition_is_no_gap_in_another(centre):
    full = {"Partition": "gpu", "NodeList": "gn1", "NCPUS": 8, "ran": 4 * HOUR}
    import_rows(centre, [job(1, **full), job(2, wait=4 * HOUR, **full), job(3, wait=2 * HOUR, NCPUS=16)])
    import_text(centre, "PARTITION|CPUS|NODELIST\nbatch|16|cn01\ngpu|8|gn1\n")
    (gap,) = occupancy.idle_gaps(centre, OPERATOR, EVERYTHING)["alpha"].worst
    assert (gap.partitions, gap.jobs_waiting) == (("batch",), 1)
    assert (gap.period.length_s, gap.wanted_cpu_hours) == pytest.approx((2 * HOUR, 32), rel=1e-2)


@pytest.mark.parametrize("row", [job(1, ran=60), job(1, ran=5 * HOUR, Submit="")])
def test_a_minute_of_data_or_data_without_waits_cannot_tell_of_gaps(centre, row):
    import_rows(centre, [row])
    assert not occupancy.idle_gaps(centre, OPERATOR, EVERYTHING)["alpha"].can_tell


def test_cpu_gpu_and_billing_hours_are_kept_apart(centre):
    import_rows(centre, [job(1, ran=2 * HOUR, AllocTRES="billing=40,cpu=4,gres/gpu=1"), job(2, User="bo")])
    used = occupancy.usage_by(centre, OPERATOR, EVERYTHING, "user").set_index("user")
    assert used.loc["ada", ["cpu_hours", "gpu_hours", "billing_hours"]].tolist() == [8, 2, 80]
    assert used.loc["bo", ["gpu_hours", "billing_hours"]].isna().all()


def test_waits_are_banded_by_size(small):
    waits = occupancy.waits_by_size(small, OPERATOR, EVERYTHING)
    assert waits[["size", "jobs", "median_wait_s"]].to_numpy().tolist() == [["2–4", 2, 0], ["5–16", 1, 5 * HOUR]]


def test_the_weekly_rhythm_is_in_the_sites_zone(small):
    (small.home / "settings.toml").write_text('timezone = "Asia/Tokyo"\n')
    hours = occupancy.weekly_rhythm(Centre(small.home), OPERATOR, EVERYTHING).set_index(["weekday", "hour"])
    assert hours.loc[("Monday", 9)].tolist() == [3, 6]
    assert hours.loc[("Monday", 18)].tolist() == [0, 18]
    assert hours.loc[("Monday", 8)].isna().all()


def test_without_node_names_the_placement_is_illustrative(centre):
    import_text(
        centre,
        "; MaxProcs: 10\n; UnixStartTime: 1000000000\n1 0 0 100 4 -1 -1 4 200 -1 1 1 7 -1 -1 -1 -1 -1\n",
        cluster="a",
    )
    timeline = timeline_of(centre, OPERATOR, JobFilter(cluster=("a",)), "group", "cpus")
    assert (timeline.plan.illustrative, timeline.plan.rows, timeline.classes.labels) == (True, 10, ["group 7"])
    assert timeline.boxes[["top", "bottom"]].to_numpy().tolist() == [[0, 4]]
