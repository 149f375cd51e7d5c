"""Staff, a user and a manager each get their answer by following links alone."""

import pytest

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.units import say_count
from jobfate.core.services.usage import occupancy
from tests.browser.dashboard import Dashboard, served
from tests.support import EVERYTHING, HOUR, import_rows, job

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def visitor(browser, demo):
    with served(demo.home) as address:
        yield Dashboard(browser, address)


def test_staff_find_the_worst_gap_and_what_was_waiting(visitor, demo):
    (gaps,) = occupancy.idle_gaps(demo, OPERATOR, EVERYTHING).values()
    visitor.open("")
    visitor.page.get_by_test_id("stHorizontalBlock").filter(has_text="stood idle").last.get_by_role("link").click()
    visitor.sees("The worst gap began on 26 Jul 2026")
    visitor.sees("The machine was draining for downtime")
    assert "zoom=" in visitor.page.url
    visitor.page.get_by_role("link", name="The jobs that waited").click()
    visitor.sees(say_count(gaps.worst[0].jobs_waiting, "attempt"))


def test_a_manager_learns_that_timeouts_fell_and_goes_on_to_another_policy(visitor):
    visitor.open("compare")
    visitor.sees("Clearly better than before: timeouts")
    visitor.page.get_by_role("link", name="Try another policy").click()
    visitor.sees("Cap at 24 hours")


def test_the_filters_wait_behind_a_page_that_has_none(visitor):
    visitor.open("outcomes?partition=gpu&dates=2026-07-01&dates=2026-07-31")
    answer = visitor.page.locator("h5").first.inner_text()
    visitor.go_to("Advice")
    assert not visitor.page.get_by_role("combobox", name="Partition").count()
    visitor.go_to("Outcomes")
    visitor.sees(answer)


def test_a_user_learns_why_and_leaves_with_a_corrected_script(browser, centre):
    import_rows(centre, [job(8, ran=4 * HOUR, State="TIMEOUT")])
    with served(centre.home) as address:
        visitor = Dashboard(browser, address)
        visitor.go_to("Find a job")
        visitor.page.get_by_role("searchbox", name="Job id").fill("slurm-8.out")
        visitor.page.keyboard.press("Enter")
        visitor.sees("reached its time limit of 4 h")
        visitor.settle()
        visitor.page.get_by_text("Put that into my script").click()
        visitor.page.get_by_role("textbox", name="Paste the script").fill("#!/bin/sh\n#SBATCH -t 4:00:00\nsolve\n")
        visitor.page.keyboard.press("Control+Enter")
        with visitor.page.expect_download() as download:
            visitor.page.get_by_role("button", name="The corrected script").click()
        assert download.value.path().read_text() == "#!/bin/sh\n#SBATCH --time=08:00:00\nsolve\n"
