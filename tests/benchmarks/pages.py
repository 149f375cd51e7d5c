"""Each page at a million jobs, in Chromium, from changing a filter to the charts being drawn.

Every measurement moves the last date to a day that no earlier one used, so no answer is cached
and nearly all jobs stay chosen. The figure is the median of three.
"""

import statistics
import tempfile
from datetime import date, timedelta
from itertools import count
from pathlib import Path

from jobfate.app.widgets import occupancy_tabs, outcome_tabs
from tests.benchmarks.large_centre import large_centre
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
]

# From the key press or click to the end of the script's run, or to the last chart's drawing if that is later.
STOPWATCH = """() => {
    const app = document.querySelector("[data-test-script-state]");
    window.lap = {};
    addEventListener("keydown", event => { if (event.key === "Escape") lap.began ??= performance.now(); }, true);
    addEventListener("click", () => { lap.began ??= performance.now(); }, true);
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


def measure(home):
    days = (date(2026, 12, 30) - timedelta(days) for days in count())
    with served(home) as address, chromium() as browser:
        visitor, frames = Dashboard(browser, address, viewport={"width": 1280, "height": 900}), []
        visitor.page.on("websocket", lambda socket: socket.on("framereceived", lambda data: frames.append(len(data))))
        for view in VIEWS:
            visitor.open(view)
            visitor.page.evaluate(STOPWATCH)
            took_s = statistics.median(_filtering_s(visitor.page, next(days)) for _ in range(3))
            yield f"/{view}: {took_s:.2f} s (target 1 s)", took_s <= 1
        yield f"The largest chart sends {max(frames) / 1e6:.2f} MB (target 2 MB)", max(frames) <= 2e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(measure(large_centre(Path(scratch)).home))
