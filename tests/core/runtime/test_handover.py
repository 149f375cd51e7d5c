"""A shared server goes on answering through a large import, and never passes old data off as new."""

import os
import shutil
import time

import psutil
import pytest

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.domains import DomainRule
from jobfate.core.runtime import background, handover
from jobfate.core.runtime.cache import cached
from jobfate.core.runtime.centre import Centre
from jobfate.core.runtime.helper import from_helper
from jobfate.core.services.admin import domains
from tests.app.views import opened
from tests.slurm.sandbox import wait_until
from tests.support import import_rows, job, run_jobfate


class Gate:
    """Holds up work in any process until it is opened."""

    def __init__(self, path):
        self.path, self.open = path, path.touch

    def waiter(self):
        path = self.path

        def wait():
            while not path.exists():
                time.sleep(0.05)

        return wait


class Server:
    """Its questions take as long as the test wants. Imports come from another process, as they do in use."""

    def __init__(self, centre, gate):
        import_rows(centre, [job(1), job(2, User="bo")])
        self.importer, self.centre, self.gate, wait = centre, Centre(centre.home), gate, gate.waiter()
        self.centre.is_shared = True

        def count(centre, viewer, topic):
            attempts = centre.data(viewer).attempts
            if attempts > 2:
                wait()
            if attempts > 2 and topic == "fatal" and os.getpid() != server_pid:
                os._exit(1)
            return attempts, os.getpid()

        self.question, server_pid = cached(count), os.getpid()
        assert self.page() == (2, "server")

    def page(self, topic="usual"):
        """The jobs that it shows, and who counted them."""
        with self.centre.one_version(may_lag=True):
            jobs, pid = self.question(self.centre, OPERATOR, topic)
        return jobs, "server" if pid == os.getpid() else "helper"

    def await_handover(self):
        wait_until(lambda: not self.centre.handover.is_under_way, "the handover's end")

    def jobs_shown(self, may_lag=True):
        with self.centre.one_version(may_lag):
            return self.centre.data(OPERATOR).attempts

    def add(self, jobs):
        import_rows(self.importer, [job(10 + number) for number in range(jobs)])


@pytest.fixture
def gate(tmp_path):
    yield (made := Gate(tmp_path / "gate"))
    made.open()


@pytest.fixture(autouse=True)
def _five_jobs_are_many(monkeypatch):
    monkeypatch.setattr(handover, "FEWEST_NEW_ATTEMPTS", 5)


@pytest.fixture
def server(centre, gate):
    return Server(centre, gate)


def test_pages_say_that_they_lag_until_the_usual_answers_are_ready(server):
    server.add(5)
    assert (server.page(), server.jobs_shown(may_lag=False)) == ((2, "server"), 7)
    assert "A large import is being counted" in opened(server.centre, "jobs").sidebar.info[0].value
    assert server.page("first asked meanwhile") == (2, "server")
    server.gate.open()
    server.await_handover()
    assert server.page() == server.page("first asked meanwhile") == (7, "helper")
    assert server.page("never asked") == (7, "server")
    assert not opened(server.centre, "jobs").sidebar.info


def test_pages_answer_for_themselves_if_the_helper_dies(server):
    server.page("fatal")
    server.add(5)
    server.gate.open()
    assert server.jobs_shown() == 2
    server.await_handover()
    assert server.page("fatal") == (7, "server")


def shown_on(page):
    assert not page.exception
    charts = [chart.proto.spec for chart in page.get("plotly_chart")]
    return [part.value for part in (*page.markdown, *page.caption, *page.metric, *page.error)], charts


def test_what_the_helper_hands_over_is_what_the_pages_would_have_worked_out(small_demo, tmp_path):
    home = shutil.copytree(small_demo.home, tmp_path / "copy")
    views = [(page, {}) for page in ("overview", "occupancy", "outcomes", "survival", "compare")]
    views += [("what_if", {"scenario": "Cap at 24 hours"})]
    centre = Centre(home)
    centre.is_shared = True
    before = [shown_on(opened(centre, *view)) for view in views]
    asked = dict(centre.handover.version_to_show().asked.most_asked_first())
    import_rows(Centre(home), [job(9_000_000 + number, State="FAILED") for number in range(500)])
    centre.handover.version_to_show()
    wait_until(lambda: not centre.handover.is_under_way, "the handover's end")
    handed_over = centre.handover.version_to_show().asked
    assert len(asked) > 20
    assert [question for question in asked if question not in handed_over] == []
    after = [shown_on(opened(centre, *view)) for view in views]
    assert before != after == [shown_on(opened(Centre(home), *view)) for view in views]


def test_pages_lag_no_longer_than_promised_even_if_an_answer_hangs(server, monkeypatch):
    monkeypatch.setattr(handover, "LONGEST_HANDOVER_S", 0)
    server.add(5)
    assert [server.jobs_shown(), server.jobs_shown()] == [2, 7]


def test_a_small_import_shows_at_once(server):
    server.add(4)
    assert server.jobs_shown() == 6


@pytest.mark.parametrize("has_begun", [False, True])
@pytest.mark.parametrize("change", ["forget", "rules"])
def test_any_other_change_shows_at_once(server, change, has_begun):
    with server.centre.one_version(may_lag=True):
        assert not server.centre.data(OPERATOR).rules
    server.add(5)
    if has_begun:
        assert server.jobs_shown() == 2
    if change == "forget":
        assert run_jobfate("forget", "bo", "--yes", "--home", server.centre.home).returncode == 0
    else:
        domains.save_rules(server.importer, OPERATOR, [DomainRule("account", "*", "Physics")])
    assert server.jobs_shown() == 7


def test_an_outgrown_model_serves_a_centre_until_a_helper_has_stored_its_successor(centre, gate):
    centre.is_shared, stored, wait = True, centre.home / "model", gate.waiter()

    def current():
        if not stored.exists():
            wait()
            stored.write_text(f"fitted by {os.getpid()}")
        return stored.read_text()

    def model():
        return background.renewed(centre, "model", current, lambda: None if stored.exists() else "old")

    assert [model(), model()] == ["old", "old"]
    gate.open()
    wait_until(lambda: stored.exists() and stored.read_text(), "the new model")
    assert model() not in {"old", f"fitted by {os.getpid()}"}


def test_a_helper_that_is_no_longer_needed_is_ended():
    def work():
        yield os.getpid()
        time.sleep(600)

    results = from_helper(work)
    pid = next(results)
    assert psutil.Process(pid).nice() == min(os.nice(0) + 10, 19)
    results.close()
    assert not psutil.pid_exists(pid)
