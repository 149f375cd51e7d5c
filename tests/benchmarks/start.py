"""From `jobfate demo` to the first page in Chromium. The first time, nothing is compiled yet."""

import os
import tempfile
import time
from pathlib import Path

from tests.benchmarks.targets import report
from tests.browser.dashboard import chromium, served


def measure(scratch):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch / "compiled")}
    with chromium() as browser:
        for which, most_s in (("first", 30), ("second", 5)):
            page, began_s = browser.new_page(), time.perf_counter()
            with served(scratch, "demo", env=environment) as address:
                page.goto(address)
                page.get_by_text("CPU hours lost").wait_for(timeout=120_000)
                figures_s = time.perf_counter() - began_s
                page.wait_for_selector(".js-plotly-plot .bars")
                page.get_by_text("Evidence").first.wait_for()
                whole_s = time.perf_counter() - began_s
            page.close()
            for what, took_s in (("its figures", figures_s), ("its findings and chart", whole_s)):
                yield (
                    f"The {which} start, to the first page with {what}: {took_s:.1f} s (target {most_s} s)",
                    took_s <= most_s,
                )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report(measure(Path(folder)))
