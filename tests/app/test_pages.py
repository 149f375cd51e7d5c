"""Every page and tab runs on rich, poor and odd data, and says why when it has nothing to show."""

import pytest

from jobfate.core.services.models import training
from tests.app.views import VIEWS, opened
from tests.support import SANDBOX, import_path, import_rows, import_text, job

HOMES = {
    "real Slurm": lambda centre: import_path(centre, SANDBOX / "22.05" / "sacct-by-job-id.txt"),
    "no times": lambda centre: import_path(centre, SANDBOX / "22.05" / "sacct-default.txt"),
    "one waiting job": lambda centre: import_rows(centre, [job(1, State="PENDING", ran=0, NodeList="")]),
    "two clusters": lambda centre: import_rows(centre, [job(1, ran=0), job(1, Cluster="beta", State="FAILED")]),
    "ids only": lambda centre: import_text(centre, "JobID|User\n1|ada\n"),
}


@pytest.fixture(autouse=True)
def _no_background_training(monkeypatch):
    monkeypatch.setattr(training, "start_task", lambda *_: True)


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
