"""Every page and tab runs on rich, poor and odd data, and says why when it has nothing to show."""

import pytest
from streamlit.testing.v1 import AppTest

from jobfate.app import session
from jobfate.app.widgets import compare_tabs, occupancy_tabs, outcome_tabs, progress, what_if_tabs
from tests.support import SANDBOX, import_path, import_rows, import_text, job

VIEWS = [
    ("overview", {}),
    *(("occupancy", {"tab": tab}) for tab in occupancy_tabs.TABS),
    ("occupancy", {"resource": "Nodes", "colour": "Outcome"}),
    *(("outcomes", {"tab": tab}) for tab in outcome_tabs.TABS),
    *(("survival", {"tab": tab}) for tab in ("Curves", "Cumulative hazard", "Competing fates")),
    ("survival", {"question": "Time to success", "until": "1,000 s", "log": "false"}),
    ("survival", {"tab": "Hazard ratios", "cox": "true"}),
    ("jobs", {}),
    ("jobs", {"job": "1"}),
    ("jobs", {"range": ["waiting_ts:0:inf", "nonsense"], "not": "user:ada"}),
    ("jobs", {"job": "30"}),
    ("jobs", {"user": "user01"}),
    ("advice", {"source": "A form"}),
    *(("what_if", {"scenario": "Custom", "limits": "Scaled", "factor": "2", "tab": tab}) for tab in what_if_tabs.TABS),
    *(("compare", {"tab": tab}) for tab in compare_tabs.TABS),
    ("compare", {"what": "Two periods"}),
    ("compare", {"what": "Two groups", "tab": "By class"}),
    *(("data", {"show": tab}) for tab in ("Import", "Coverage", "Domains", "Past imports")),
]
TITLES = {"jobs": "Find a job", "what_if": "What if"}
HOMES = {
    "real Slurm": lambda centre: import_path(centre, SANDBOX / "22.05" / "sacct-by-job-id.txt"),
    "no times": lambda centre: import_path(centre, SANDBOX / "22.05" / "sacct-default.txt"),
    "one waiting job": lambda centre: import_rows(centre, [job(1, State="PENDING", ran=0, NodeList="")]),
    "two clusters": lambda centre: import_rows(centre, [job(1, ran=0), job(1, Cluster="beta", State="FAILED")]),
    "ids only": lambda centre: import_text(centre, "JobID|User\n1|ada\n"),
}


@pytest.fixture(autouse=True)
def _no_background_training(monkeypatch):
    monkeypatch.setattr(progress, "start_task", lambda *_: True)


def opened(centre, page, parameters=()):
    session.use_centre(centre)
    app = AppTest.from_file(session.ROOT / "app" / "main.py", default_timeout=120)
    if page == "what_if":  # its address is not its file's name, which AppTest learns from a run
        app.run()
    app.switch_page(str(session.ROOT / "pages" / f"{page}.py"))
    app.query_params.update(parameters)
    app.run()
    assert app.title[0].value in {TITLES.get(page, page.capitalize()), "Bring in your accounting data"}
    return app


def faults_in(centre):
    found = {f"{page} {parameters}": opened(centre, page, parameters) for page, parameters in VIEWS}
    return {
        view: [e.value for e in (*app.exception, *app.error)]
        for view, app in found.items()
        if app.exception or app.error
    }


def test_every_view_of_the_demo(demo):
    assert faults_in(demo) == {}


@pytest.mark.parametrize("home", HOMES)
def test_every_view_of_little_or_poor_data(centre, home):
    HOMES[home](centre)
    assert faults_in(centre) == {}


def test_an_empty_dashboard_shows_the_command_and_takes_an_upload(centre):
    app = opened(centre, "outcomes")
    assert "sacct --allusers" in app.code[0].value
    assert len(app.get("file_uploader")) == 1


def test_a_filter_that_matches_nothing_offers_a_way_out(demo):
    app = opened(demo, "survival", {"partition": "fpga", "domain": "Mechanics"})
    assert "No job matches" in app.info[0].value
    assert not app.button[0].click().run().info
