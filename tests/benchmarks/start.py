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
                page.wait_for_selector(".js-plotly-plot .bars", timeout=120_000)
                page.get_by_text("Evidence").first.wait_for()
                took_s = time.perf_counter() - began_s
            page.close()
            yield f"The demo's first page, the {which} time: {took_s:.1f} s (target {most_s} s)", took_s <= most_s


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report(measure(Path(folder)))
