"""`simulate`."""

from tests.support import HOUR, document, import_rows, job, run_jobfate


def test_simulate_writes_its_schedule(home, tmp_path):
    path = tmp_path / "schedule.csv"
    found = document(
        "simulate", "--home", home, "--limits", "capped", "--cap-hours", "0.5", "--no-calibrate", "--schedule", path
    )
    assert [found[side]["success_rate"] for side in ("baseline", "scenario")] == [0.5, 0]
    assert {"mean_wait_s", "max_wait_s", "bounded_slowdown"} <= set(found["scenario"])
    assert path.read_text() == "job_id,wait_s\n1,0\n2,0\n"


def test_a_scenario_is_saved_reused_and_changed(centre):
    import_rows(centre, [job(1, ran=3 * HOUR), job(2, wait=3 * HOUR)])
    home = "--home", centre.home
    assert document("simulate", "--limits=capped", "--cap-hours=2", "--save=Two", *home)["scenario"]["jobs_killed"] == 1
    again = document("simulate", "--scenario=Two", "--capacity=2", *home)
    assert (again["scenario"]["jobs_killed"], again["scenario"]["max_wait_s"]) == (1, 0)
    assert "Cap limits at 2 h." in run_jobfate("report", "--scenario=Two", "-o", "-", *home).stdout
