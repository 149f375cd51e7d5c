"""Each page at a million and at ten million jobs, in Chromium, from changing a filter to the charts being drawn.

Every measurement moves the last date to a day that no earlier one used, so no answer is cached
and nearly all jobs stay chosen. A job's pages get another job each time. The figure is the median of three.
"""

import re
import statistics
import sys
from datetime import date, timedelta
from itertools import chain, count
from pathlib import Path

import httpx

from jobfate.app.features.occupancy import view as occupancy_tabs
from jobfate.app.features.outcomes import view as outcome_tabs
from tests.benchmarks.large_centre import trained_large_centre
from tests.benchmarks.targets import report
from tests.browser.dashboard import Dashboard, chromium, served

VIEWS = [
    "",
    *(f"occupancy?tab={tab}" for tab in occupancy_tabs.TABS),
    "occupancy?resource=Nodes",
    *(f"outcomes?tab={tab}" for tab in outcome_tabs.TABS),
    *(f"survival?tab={tab}" for tab in ("Curves", "Cumulative hazard", "Competing fates")),
    "survival?question=Time to success",
    "jobs",
    "compare?weeks=52",
    "what-if",
]
JOB_VIEWS = ["jobs", "advice?source=A past job"]
UNFILTERED_VIEWS = {"data": "Coverage", "models": "Errors"}  # and the tab that is clicked
TARGETS = {1_000_000: (1, 1.5), 10_000_000: (3, 6)}  # seconds a page, and GB

# From the key press or click to the end of the script's run, or to the last chart's drawing if that is later.
STOPWATCH = """() => {
    const app = document.querySelector("[data-test-script-state]");
    window.lap = {};
    const begin = () => { lap.began ??= performance.now(); };
    addEventListener("keydown", event => ["Escape", "Enter"].includes(event.key) && begin(), true);
    addEventListener("click", begin, true);
    const done = () => requestAnimationFrame(() => { lap.ended = performance.now(); });
    new MutationObserver(() => { lap.ran = app.dataset.testScriptState === "notRunning"; done(); })
        .observe(app, {attributeFilter: ["data-test-script-state"]});
    new MutationObserver(changes => {
        if (changes.some(change => change.target.closest?.(".js-plotly-plot"))) done();
    }).observe(app, {childList: true, subtree: true});
}"""


def lap_s(page, act):
    page.evaluate("window.lap = {}")
    act()
    page.wait_for_function("lap.ran && performance.now() - lap.ended > 500")
    return page.evaluate("lap.ended - lap.began") / 1000


def _filtering_s(page, last_day):
    for part, number in (("year", last_day.year), ("month", last_day.month), ("day", last_day.day)):
        page.locator(f"[data-type={part}]").nth(1).press_sequentially(f"{number:02}")
    took_s = lap_s(page, lambda: page.keyboard.press("Escape"))
    assert last_day.isoformat() in page.url
    return took_s


def _typing_s(page, job_id):
    page.locator("input[aria-label='Job id']").fill(str(job_id))
    return lap_s(page, lambda: page.keyboard.press("Enter"))


def _verdict_s(address, job_id):
    origin, _, token = address.partition("/?token=")
    headers = {"Authorization": f"Bearer {token}"}
    response = httpx.get(f"{origin}/api/v1/jobs/{job_id}/verdict", headers=headers, trust_env=False, timeout=60)
    return response.raise_for_status().elapsed.total_seconds()


def peak_gb(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024 / 1e9


def measure(jobs):
    (target_s, target_gb), servers = TARGETS[jobs], []
    days, job_ids = (date(2026, 12, 30) - timedelta(days) for days in count()), count(jobs * 9 // 10, 7)
    with served(trained_large_centre(jobs).home, started=servers.append) as address, chromium() as browser:
        visitor, frames = Dashboard(browser, address, viewport={"width": 1280, "height": 900}), []
        visitor.page.on("websocket", lambda socket: socket.on("framereceived", lambda data: frames.append(len(data))))
        for view, of_job in [*((view, False) for view in VIEWS), *((view, True) for view in JOB_VIEWS)]:
            visitor.open(view)
            visitor.page.evaluate(STOPWATCH)
            act, subjects = (_typing_s, job_ids) if of_job else (_filtering_s, days)
            took_s = statistics.median(act(visitor.page, next(subjects)) for _ in range(3))
            words = f"{jobs:,} jobs, /{view}{' with a job' * of_job}: {took_s:.2f} s (target {target_s} s)"
            yield f"{words}; {peak_gb(*servers):.1f} GB so far", took_s <= target_s
        for view, tab in UNFILTERED_VIEWS.items():
            visitor.open(view)
            visitor.page.evaluate(STOPWATCH)
            took_s = lap_s(visitor.page, visitor.page.get_by_role("tab", name=tab).click)
            yield f"{jobs:,} jobs, /{view}, opening {tab}: {took_s:.2f} s (target {target_s} s)", took_s <= target_s
        yield f"The largest chart sends {max(frames) / 1e6:.2f} MB (target 2 MB)", max(frames) <= 2e6
        slowest_s = max([_verdict_s(address, next(job_ids)) for _ in range(41)][1:])
        yield f"The slowest of 40 verdicts takes {slowest_s:.2f} s (target 0.3 s)", slowest_s <= 0.3
        yield f"The server's peak is {peak_gb(*servers):.2f} GB (target {target_gb})", peak_gb(*servers) <= target_gb


if __name__ == "__main__":
    sizes = [jobs for jobs in TARGETS if f"--jobs={jobs}" in sys.argv] or TARGETS
    report(chain.from_iterable(map(measure, sizes)))
