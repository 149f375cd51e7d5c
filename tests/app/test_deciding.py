"""`simulate`, `compare` and `report`."""

import pytest

from tests.support import HOUR, document, import_rows, job, run_jobfate


def test_a_scenario_is_saved_reused_and_changed(centre):
    import_rows(centre, [job(1, ran=3 * HOUR), job(2, wait=3 * HOUR)])
    home = "--home", centre.home
    assert document("simulate", "--limits=capped", "--cap-hours=2", "--save=Two", *home)["scenario"]["jobs_killed"] == 1
    again = document("simulate", "--scenario=Two", "--capacity=2", *home)
    assert (again["scenario"]["jobs_killed"], again["scenario"]["max_wait_s"]) == (1, 0)
    assert "Cap limits at 2 h." in run_jobfate("report", "--scenario=Two", "-o", "-", *home).stdout


def test_compare_takes_the_saved_change_two_periods_or_two_groups(demo):
    home = "--home", demo.home
    around = document("compare", *home)
    assert around["measures"]["timeout_rate"]["clear"]
    periods = document("compare", "--before=2026-06-09..2026-09-01", "--after=2026-09-01..2026-11-24", *home)
    assert periods == around
    groups = document("compare", "--groups=partition", "--first=gpu", *home)
    unlike = document("compare", "--groups=partition", "--first=gpu", "--second=cpu", *home)
    assert unlike["verdict"].startswith("This data cannot tell")
    assert (
        groups["first"]["outcomes"]["completed"]
        == document("summary", "--partition=gpu", *home)["outcomes"]["completed"]
    )


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["compare", "--change=2031-01-01"], "Choose a date from"),
        (["compare", "--change=upgrade"], "Advice on time limits"),
        (["compare", "--before=2026-06-01"], "--before and --after"),
        (["compare", "--before=2026-06-01", "--after=2026-07-01"], "2026-03-01..2026-04-01"),
        (["compare", "--groups=colour", "--first=red"], "Choose from domain"),
        (["report", "--scenario=Best"], "Cap at 24 hours"),
        (["report", "--user=nobody"], "remove a filter"),
        (["report", "-o", "/no/such/folder/report.html"], "Choose another place"),
        (["simulate", "--load=nan"], "from 0.1 to 3"),
        (["simulate", "--save=Custom"], "Choose another name"),
    ],
)
def test_bad_input_names_the_remedy(small_demo, arguments, remedy):
    done = run_jobfate(*arguments, "--home", small_demo.home)
    assert (done.returncode, done.stdout) == (2, "")
    assert remedy in done.stderr
