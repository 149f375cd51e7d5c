"""Each page at a million and at ten million jobs, in Chromium, from changing a filter to the charts being drawn.

Every measurement moves the last date to a day that no earlier one used, so no answer is cached
and nearly all jobs stay chosen. A job's pages get another job each time. The figure is the median of three.

That is the usual case. The server starts on a home with no stored answers, so each view's first opening (which includes
loading the page into the browser) and a change of partition show what a first-ever question costs, less whatever the
views before it have worked out. These have no target. With `--short`, a change that takes over 2 s is timed once, and
the partition is not changed.
"""

import re
import statistics
import time
from datetime import date, timedelta
from itertools import chain, count, islice
from pathlib import Path

import httpx

from jobfate.app.features.occupancy import view as occupancy_tabs
from jobfate.app.features.outcomes import view as outcome_tabs
from tests.benchmarks.sides import options
from tests.benchmarks.targets import Figure, beside_release, report
from tests.browser.dashboard import PATIENCE_MS, chromium, served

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

_LAPS = 3
_SLOW_S = 2
_LAST_DAY = date(2026, 12, 30)
_RELEASE_RESTS_S = 7

# From the key press or click to the end of the script's run, or to the last chart's drawing if that is later.
STOPWATCH = """() => {
    window.lap = {began: 0};
    const begin = () => { lap.began ??= performance.now(); };
    addEventListener("keydown", event => ["Escape", "Enter"].includes(event.key) && begin(), true);
    addEventListener("click", begin, true);
    const done = () => requestAnimationFrame(() => { lap.ended = performance.now(); });
    new MutationObserver(([change]) => { lap.ran = change.target.dataset.testScriptState === "notRunning"; done(); })
        .observe(document, {attributeFilter: ["data-test-script-state"], subtree: true});
    new MutationObserver(changes => {
        if (changes.some(change => change.target.closest?.(".js-plotly-plot"))) done();
    }).observe(document, {childList: true, subtree: true});
}"""
_IS_DRAWN = """lap.ran && performance.now() - lap.ended > 500 && !document.querySelector(
    "[data-testid=stSkeleton], [data-testid=stPlotlyChart]:not(:has(.main-svg))")"""


def _ended_s(page):
    page.wait_for_function(_IS_DRAWN, polling=100)
    assert page.get_by_test_id("stException").count() == 0
    return page.evaluate("lap.ended - lap.began") / 1000


def lap_s(page, act):
    page.evaluate("window.lap = {}")
    act()
    return _ended_s(page)


def _opening_s(page, address):
    page.goto(address)
    return _ended_s(page)


def _partition_s(page):
    page.get_by_role("combobox", name="Partition").first.fill("narrow")
    took_s = lap_s(page, page.get_by_role("option", name="narrow").first.click)
    assert "partition=narrow" in page.url
    return took_s


def _filtering_s(page, last_day):
    for part, number in (("year", last_day.year), ("month", last_day.month), ("day", last_day.day)):
        page.locator(f"[data-type={part}]").nth(1).press_sequentially(f"{number:02}")
    took_s = lap_s(page, lambda: page.keyboard.press("Escape"))
    assert last_day.isoformat() in page.url
    return took_s


def _typing_s(page, job_id):
    page.locator("input[aria-label='Job id']").fill(str(job_id))
    return lap_s(page, lambda: page.keyboard.press("Enter"))


def _median_s(act, page, subjects):
    laps_s = [act(page, subjects[0])]
    if laps_s[0] < _SLOW_S or not options().short:
        laps_s += [act(page, subject) for subject in subjects[1:]]
    return statistics.median(laps_s)


def api_client(address):
    origin, _, token = address.partition("/?token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=f"{origin}/api/v1/", headers=headers, trust_env=False, timeout=300)


def await_quiet(server):
    """The release loads libraries some seconds after its first answer, which would slow whatever is timed first."""

    def cpu_ticks():
        return sum(map(int, Path(f"/proc/{server.pid}/stat").read_text().split()[13:15]))

    time.sleep(_RELEASE_RESTS_S)
    while True:
        ticks_before = cpu_ticks()
        time.sleep(1)
        if cpu_ticks() - ticks_before < 10:
            return


def peak_gb(server):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1]) * 1024 / 1e9


def _is_wanted(view):
    return (view or "overview").startswith(tuple(options().view or [""]))


def _views(jobs, server, address, page):
    origin = address.partition("?")[0]
    target = {"at_most": 1, "times_better": 4} if jobs > 1_000_000 else {"at_most": 0.4, "times_better": 2}
    yield Figure(f"{jobs:,} jobs, /, first opening", _opening_s(page, address))
    await_quiet(server)
    for number, view in enumerate(VIEWS):
        if not _is_wanted(view):
            continue
        what, days = f"{jobs:,} jobs, /{view}", [_LAST_DAY - timedelta(_LAPS * number + lap) for lap in range(_LAPS)]
        if view:
            yield Figure(f"{what}, first opening", _opening_s(page, origin + view))
        yield Figure(what, _median_s(_filtering_s, page, days), **target)
        if not options().short:
            yield Figure(f"{what}, another partition", _partition_s(page))
    job_ids = count(jobs * 9 // 10, 7)
    for view in filter(_is_wanted, JOB_VIEWS):
        _opening_s(page, origin + view)
        yield Figure(f"{jobs:,} jobs, /{view}, a first job", _typing_s(page, next(job_ids)))
        took_s = _median_s(_typing_s, page, list(islice(job_ids, _LAPS)))
        yield Figure(f"{jobs:,} jobs, /{view} with a job", took_s, **target)
    for view in filter(_is_wanted, UNFILTERED_VIEWS):
        yield Figure(f"{jobs:,} jobs, /{view}, first opening", _opening_s(page, origin + view))
        took_s = lap_s(page, page.get_by_role("tab", name=UNFILTERED_VIEWS[view]).click)
        yield Figure(f"{jobs:,} jobs, /{view}, opening {UNFILTERED_VIEWS[view]}", took_s, **target)


def measure(side, jobs):
    servers, frames = [], []
    side.trained_home(jobs)
    with (
        side.copy_of_home(jobs, without=["rollups"]) as home,
        served(home, env=side.environment(), started=servers.append) as address,
        chromium() as browser,
    ):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(f"({STOPWATCH})()")
        page.on("websocket", lambda socket: socket.on("framereceived", lambda data: frames.append(len(data))))
        yield from _views(jobs, *servers, address, page)
        yield Figure(f"{jobs:,} jobs, the largest chart", max(frames) / 1e6, "MB", at_most=2)
        with api_client(address) as api:
            verdicts = [api.get(f"jobs/{jobs * 4 // 5 + 7 * n}/verdict").raise_for_status() for n in range(41)]
        slowest_s = max(verdict.elapsed.total_seconds() for verdict in verdicts[1:])
        yield Figure(f"{jobs:,} jobs, the slowest of 40 verdicts", slowest_s, at_most=0.3)
        most_gb = 2 if jobs > 1_000_000 else 1.5
        yield Figure(f"{jobs:,} jobs, the server's peak memory", peak_gb(*servers), "GB", at_most=most_gb)


if __name__ == "__main__":
    report(chain.from_iterable(beside_release(measure, jobs) for jobs in options().jobs or [1_000_000, 10_000_000]))
