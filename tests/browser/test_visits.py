"""What only a browser can show: the token, the address, dragging, clicking and uploads."""

import csv
import re
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.domains import DomainRule
from jobfate.core.services.admin import domains
from tests.browser.dashboard import Dashboard, served
from tests.support import HOUR, import_rows, job, jobs_in

pytestmark = pytest.mark.browser

MARKUP = "<img src=/x> **b** [l](/y) ![i](/z) :red[r] $m$ <a href='/w'>a</a> %{x}"
MIDDLE_OF_A_LINE = """line => {
    const point = line.getPointAtLength(line.getTotalLength() / 2).matrixTransform(line.getScreenCTM());
    return [point.x, point.y];
}"""
OPENS_A_SOCKET = """address => new Promise(done => {
    const socket = new WebSocket(address, "streamlit");
    socket.onopen = () => done(true);
    socket.onerror = () => done(false);
})"""


@pytest.fixture(scope="module")
def address(demo):
    with served(demo.home) as printed:
        yield printed


@pytest.fixture
def visitor(browser, address):
    opened = Dashboard(browser, address)
    yield opened
    opened.page.context.close()


@pytest.mark.parametrize("path", ["", "occupancy", "?token=wrong", "media/x.csv", "_stcore/metrics"])
def test_nothing_is_served_without_the_token(address, path):
    assert address.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address.partition('?')[0]}{path}")


def test_the_socket_needs_the_token_too(browser, visitor):
    stream = f"{visitor.origin.replace('http', 'ws')}/_stcore/stream"
    stranger = browser.new_page()
    stranger.goto(visitor.origin)
    assert [page.evaluate(OPENS_A_SOCKET, stream) for page in (visitor.page, stranger)] == [True, False]


def test_filters_hold_across_pages_links_and_reloads_and_the_token_leaves_the_address(visitor, demo):
    visitor.choose("Partition", "gpu")
    visitor.go_to("Outcomes")
    visitor.page.get_by_role("link", name="List these jobs").click()
    attempts = f"{(jobs_in(demo)['partition'] == 'gpu').sum():,} attempts"
    visitor.sees(attempts)
    assert visitor.page.url == f"{visitor.origin}/jobs?partition=gpu"
    visitor.page.reload()
    visitor.sees(attempts)


def test_zooming_in_leads_to_single_jobs_and_a_click_to_the_job(visitor):
    visitor.go_to("Occupancy")
    visitor.drag(visitor.chart().locator(".nsewdrag").first, (0.5, 0.1), (0.52, 0.25))
    visitor.sees("Click a job to open it")
    visitor.settle()
    assert "zoom=" in visitor.page.url
    boxes = visitor.chart().locator(".bars .point path")
    areas = boxes.evaluate_all("marks => marks.map(mark => mark.getBBox().width * mark.getBBox().height)")
    visitor.point_at(boxes.nth(areas.index(max(areas))))
    job_id = re.search(r"Job (\d+)", visitor.page.locator(".hovertext").text_content())[1]
    visitor.click()
    expect(visitor.page.locator("h2").first).to_contain_text(f"Job {job_id}")


def test_a_bar_leads_to_its_jobs_which_download_as_csv(visitor, demo):
    visitor.open("outcomes?domain=Physics")
    visitor.point_at(visitor.chart().locator(".trace.bars").nth(1).locator(".point path").first)
    visitor.click()
    failed = jobs_in(demo).query("domain == 'Physics' and outcome == 'failed'")
    visitor.sees(f"{len(failed):,} attempts")
    with visitor.page.expect_download() as download:
        visitor.page.get_by_role("button", name="as CSV").last.click()
    with download.value.path().open(encoding="utf-8-sig") as file:
        assert {row["job_id"] for row in csv.DictReader(file)} == set(failed["job_id"])


@pytest.mark.parametrize(
    ("path", "mark", "criterion"),
    [
        ("outcomes?tab=Time+limits", ".scatterlayer .point", "range=used_s"),
        ("occupancy?tab=Weekly+rhythm", ".scatterlayer .point", "range=hour_of_week"),
    ],
)
def test_maps_lead_to_their_jobs(visitor, path, mark, criterion):
    visitor.open(path)
    visitor.point_at(visitor.chart(-1).locator(mark).nth(100))
    visitor.click()
    visitor.sees("Click one to learn why")
    assert criterion in visitor.page.url


def test_a_curve_leads_to_its_jobs(visitor):
    visitor.open("survival?domain=Physics")
    visitor.page.mouse.move(*visitor.chart().locator(".scatterlayer .js-line").last.evaluate(MIDDLE_OF_A_LINE), steps=3)
    expect(visitor.page.locator(".hovertext")).to_be_visible()
    visitor.click()
    visitor.sees("Click one to learn why")
    assert "is=domain" in visitor.page.url


def test_a_row_and_a_finding_lead_to_their_evidence(visitor):
    visitor.page.get_by_test_id("stHorizontalBlock").filter(has_text="on node").last.get_by_role("link").click()
    visitor.sees("times as often as expected")
    visitor.settle()
    visitor.page.get_by_test_id("stDataFrame").click(position={"x": 200, "y": 50})
    visitor.sees("On node sm07")


def test_the_list_leads_to_a_job_an_array_to_a_task_and_a_job_to_advice(browser, centre):
    import_rows(centre, [job("7_1"), job("7_2"), job("7_3", State="FAILED"), job(8, submit=HOUR, State="TIMEOUT")])
    with served(centre.home) as printed:
        visitor = Dashboard(browser, printed)
        visitor.go_to("Find a job")
        visitor.page.get_by_test_id("stDataFrame").click(position={"x": 200, "y": 50})
        visitor.sees("Job 8")
        visitor.page.get_by_role("link", name="What should I request next time?").click()
        visitor.sees("More --time will not help")
        visitor.open("jobs?job=7")
        visitor.sees("It has 3 tasks")
        visitor.page.get_by_test_id("stDataFrame").filter(visible=True).first.click(position={"x": 200, "y": 50})
        expect(visitor.page.locator("h2").first).to_have_text("Job 7_3")


def test_a_gap_is_shown_in_the_picture_and_the_zoom_undone(visitor):
    visitor.open("occupancy?partition=cpu")
    visitor.page.get_by_role("link", name="Show it in the picture").click()
    visitor.page.get_by_role("button", name="Show all").click()
    expect(visitor.page).to_have_url(f"{visitor.origin}/occupancy?partition=cpu")


def test_a_pasted_log_is_recognised_and_not_stored(browser, centre):
    import_rows(centre, [job(1, State="FAILED", ExitCode="1:0")])
    with served(centre.home) as printed:
        visitor = Dashboard(browser, printed)
        visitor.open("jobs?job=slurm-1.out")
        visitor.page.get_by_text("check the end of the job's log").click()
        visitor.page.get_by_role("textbox", name="Paste its last lines").fill("tell-tale: Disk quota exceeded")
        visitor.page.keyboard.press("Control+Enter")
        visitor.sees("Your disk quota is used up")
        assert "tell-tale" not in visitor.page.url
    assert not [path for path in centre.home.rglob("*") if path.is_file() and b"tell-tale" in path.read_bytes()]


def test_an_upload_is_previewed_mapped_and_imported(browser, centre, tmp_path):
    (tmp_path / "jobs.csv").write_text(
        "ticket,user,state,start_time,end_time\n7,ada,FAILED,2026-01-05 10:00,2026-01-05 11:00\n"
    )
    with served(centre.home) as printed:
        visitor = Dashboard(browser, printed)
        visitor.sees("sacct --allusers")
        visitor.page.locator("input[type=file]").set_input_files(tmp_path / "jobs.csv")
        visitor.sees("No column holds the job id")
        visitor.choose("ticket", "JobID")
        visitor.page.get_by_role("button", name="Import").click()
        visitor.sees("Of those that ran and ended, 0.0% completed")
    assert jobs_in(centre)[["job_id", "used_s"]].to_numpy().tolist() == [["7", HOUR]]


def test_a_new_domain_rule_is_previewed_and_then_colours_the_picture(browser, centre):
    import_rows(centre, [job(1), job(2, Account="biology")])
    with served(centre.home) as printed:
        visitor = Dashboard(browser, printed)
        visitor.go_to("Occupancy")
        visitor.page.get_by_role("link", name="Map accounts to domains").click()
        visitor.sees("Uncertain has 2 jobs")
        visitor.choose("is one of", "biology")
        visitor.choose("for the domain", "Bioinformatics")
        visitor.page.get_by_role("button", name="Add", exact=True).click()
        visitor.sees("With the unsaved rules, Uncertain has 1 job")
        visitor.page.get_by_role("button", name="Save the rules").click()
        visitor.sees("With these rules, Uncertain has 1 job")
        visitor.go_to("Occupancy")
        assert visitor.chart().locator(".legendtext").first.text_content() == "Bioinformatics"


def test_markup_in_names_stays_text(browser, centre):
    names = {"User": MARKUP, "Account": MARKUP, "AdminComment": MARKUP, "JobName": MARKUP}
    import_rows(centre, [job(1, State="CANCELLED by 0", **names), job(2)])
    domains.save_rules(centre, OPERATOR, [DomainRule("user", "<*", "<b>x</b> **y**")])
    with served(centre.home) as printed:
        visitor = Dashboard(browser, printed)
        for path in ("", "occupancy?tab=Usage", "outcomes?tab=Hours+lost", "survival", "jobs?job=1"):
            visitor.open(path)
            assert (
                visitor.page.locator("img[src='/x'], img[src='/z'], a[*|href='/y'], a[*|href='/w'], .katex").count()
                == 0
            )
        assert MARKUP in visitor.page.get_by_test_id("stMain").inner_text().replace("\u2060", "")
        visitor.go_to("Occupancy")
        assert visitor.chart().locator(".legendtext").first.text_content() == "<b>x</b> **y**"
