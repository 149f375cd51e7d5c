"""A hundred people on a million jobs, clicking over websockets while an upload is imported.

Ten are managers. One click in eight opens one of the user's last 20 jobs. The others are spread evenly over the
pages, the explanation of such a job, the advice for it and, for managers, What if. A quarter of the pages have a
partition or a domain chosen. Before that, each visitor makes a few clicks in turn, which stands for a server that
has been in use. The clicks go on until pages have shown the imported jobs for a minute.
"""

import json
import os
import random
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

import httpx
import pandas as pd
import psutil
from streamlit.proto.Alert_pb2 import Alert
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from jobfate.app.features.occupancy import view
from jobfate.app.features.outcomes import view as outcome_tabs
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.domains import DEFAULT_DOMAINS
from jobfate.core.readers.reading import ReadOptions
from jobfate.core.runtime.centre import Centre
from jobfate.core.runtime.tasks import latest_task
from jobfate.core.services.admin import tokens
from jobfate.core.services.ingest.uploads import import_upload
from jobfate.core.services.whatif import saved
from tests.benchmarks.large_centre import large_jobs, trained_large_centre
from tests.benchmarks.pages import peak_gb
from tests.benchmarks.sides import options
from tests.benchmarks.targets import report
from tests.browser.dashboard import served
from tests.support import jobs_in

VISITORS, MANAGERS, WARM_UP_CLICKS, BEFORE_IMPORT_S, AFTER_IMPORT_S = 100, 10, 4, 30, 60
# Between one visitor's clicks: people who read each page, and people who click as fast as they can take one in.
PACES_S = (30, 5)
TARGET_S = 1
SECRET = "only-the-benchmark-knows-this"
TABS = {"overview": [""], "occupancy": [*view.TABS], "outcomes": [*outcome_tabs.TABS], "survival": [""]}
TABS |= {"jobs": [""], "compare": [""]}


class Click(NamedTuple):
    due_s: float
    kind: str
    took_s: float
    errors: list[str]
    has_new_jobs: bool


def _click(rng, job_ids, scenarios):
    """Its kind, page and parameters. Only managers have `scenarios`."""
    job = {"job": rng.choice(job_ids[-20:])}
    if rng.random() < 1 / 8:
        return "job", "jobs", job
    match kind := rng.choice([*TABS, "explanation", "advice", *(["what-if"] if scenarios else [])]):
        case "explanation":
            return kind, "jobs", job | {"explain": "true"}
        case "advice":
            return kind, kind, job | {"source": "A past job"}
        case "what-if":
            return kind, kind, {"scenario": rng.choice(scenarios)}
    query = {"tab": tab} if (tab := rng.choice(TABS[kind])) else {}
    if rng.random() < 1 / 4:
        field, values = rng.choice([("partition", ["narrow", "wide"]), ("domain", list(DEFAULT_DOMAINS)[:10])])
        query[field] = rng.choice(values)
    return kind, kind, query


def _run_page(socket, page, query):
    """The page's errors, and whether it says that the imported jobs do not show yet."""
    request, errors, titles, is_lagging = BackMsg(), [], 0, False
    request.rerun_script.page_name, request.rerun_script.query_string = page, urlencode(query)
    socket.send(request.SerializeToString())
    while True:
        message = ForwardMsg.FromString(socket.recv(timeout=600))
        if message.WhichOneof("type") == "script_finished":
            if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return [f"{page} {query}: {error}" for error in errors + ["no title"] * (not titles)], is_lagging
            continue
        element = message.delta.new_element
        if element.HasField("exception") or element.alert.format == Alert.ERROR:
            errors.append(element.exception.message or element.alert.body)
        is_lagging |= element.alert.body.startswith("A large import is being counted")
        titles += element.heading.tag == "h1"


class Visitor:
    def __init__(self, origin, user, job_ids, scenarios, imported):
        self._stream, self._rng = f"{origin.replace('http', 'ws')}_stcore/stream", random.Random(user)
        self._headers = {"X-Remote-User": user, "X-Jobfate-Secret": SECRET}
        self._job_ids, self._scenarios, self._imported = job_ids, scenarios, imported

    def click(self, due_s=-1.0):
        """A browser's link keeps its session; here each click has its own."""
        (kind, page, query), clicked_s = _click(self._rng, self._job_ids, self._scenarios), time.monotonic()
        was_imported = self._imported.is_set()
        usual = {"subprotocols": ["streamlit"], "max_size": None, "proxy": None, "open_timeout": 600}
        with connect(self._stream, additional_headers=self._headers, ping_interval=None, **usual) as socket:
            errors, is_lagging = _run_page(socket, page, query)
            return Click(due_s, kind, time.monotonic() - clicked_s, errors, was_imported and not is_lagging)

    def keep_clicking(self, began_s, first_s, every_s, clicks, done):
        for due_s in count(first_s, every_s):
            if done.wait(max(began_s + due_s - time.monotonic(), 0)):
                return
            if time.monotonic() < began_s + due_s + every_s:  # or they were still waiting for the click before
                clicks.append(self.click(due_s))


def _summary(clicks):
    took_s = clicks["took_s"]
    return (
        f"{len(clicks)} clicks, {(took_s <= TARGET_S).mean():.0%} within {TARGET_S} s (target 95%), "
        f"median {took_s.median():.2f} s, 95th percentile {took_s.quantile(0.95):.2f} s"
    )


def _peak_with_helpers_gb(server, done):
    """Of the server and the processes that it starts together, looked at every second."""
    process, peak_bytes = psutil.Process(server.pid), 0
    while not done.wait(1):
        with suppress(psutil.NoSuchProcess):
            peak_bytes = max(peak_bytes, sum(each.memory_info().rss for each in [process, *process.children()]))
    return peak_bytes / 1e9


def measure(folder, every_s):
    centre, servers = Centre(shutil.copytree(trained_large_centre(1_000_000).home, folder / "home")), []
    job_ids = jobs_in(centre).groupby("user")["job_id"].agg(list)
    more = large_jobs(200_000)
    more.assign(JobID=more["JobID"] + 1_000_000).to_parquet(folder / "more.parquet")
    managers = [f"user{n:04}" for n in range(0, VISITORS, VISITORS // MANAGERS)]
    scenarios = [name for name in saved.built_in_scenarios(centre) if name != saved.IDEAL]
    settings = {"JOBFATE_AUTH": "proxy", "JOBFATE_PROXY_SECRET": SECRET, "JOBFATE_MANAGERS": json.dumps(managers)}
    with (
        served(centre.home, env=os.environ | settings, started=servers.append) as origin,
        ThreadPoolExecutor(VISITORS + 1) as pool,
    ):
        users, imported, done = [f"user{n:04}" for n in range(VISITORS)], threading.Event(), threading.Event()
        visitors = [Visitor(origin, u, job_ids[u], scenarios if u in managers else [], imported) for u in users]
        with ThreadPoolExecutor(2) as in_turn:
            clicks = list(in_turn.map(Visitor.click, visitors * WARM_UP_CLICKS))
        began_s, together_gb = time.monotonic(), pool.submit(_peak_with_helpers_gb, *servers, done)
        visits = [
            pool.submit(visitor.keep_clicking, began_s, n / VISITORS * every_s, every_s, clicks, done)
            for n, visitor in enumerate(visitors)
        ]
        try:
            time.sleep(BEFORE_IMPORT_S)
            with (folder / "more.parquet").open("rb") as upload:
                import_upload(centre, OPERATOR, "more.parquet", upload, ReadOptions(cluster="large"))
            while latest_task(centre, "import").state == "running":
                time.sleep(1)
            imported.set()
            imported_s = time.monotonic()
            while not any(click.has_new_jobs for click in clicks[:]) and not all(visit.done() for visit in visits):
                time.sleep(1)
            shown_s = time.monotonic()
            time.sleep(AFTER_IMPORT_S)
        finally:
            done.set()
        for visit in visits:
            visit.result()
        used_gb = peak_gb(*servers)
        token = tokens.issue(centre, OPERATOR, managers[0])
        summary = httpx.get(
            f"{origin}api/v1/summary", headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=600
        )
    table = pd.DataFrame(clicks)
    before, during = table.query(f"0 <= due_s < {BEFORE_IMPORT_S}"), table.query(f"due_s >= {BEFORE_IMPORT_S}")
    print(f"With a click every {every_s:g} s from each visitor:")
    print(
        f"The import took {imported_s - began_s - BEFORE_IMPORT_S:.0f} s, and showed {shown_s - imported_s:.0f} s later"
    )
    parts = {"before": before, "meanwhile": during.query("not has_new_jobs"), "after": during.query("has_new_jobs")}
    print(*(f"{name}: {_summary(part)}" for name, part in parts.items()), sep="\n")
    medians_s = {name: part.groupby("kind")["took_s"].median() for name, part in parts.items()}
    print(pd.DataFrame(medians_s).round(2).rename_axis("Median, in seconds"))
    errors, served_jobs = [error for click in clicks for error in click.errors], summary.json()["jobs"]
    yield (
        f"{len(errors)} errors in {len(clicks)} clicks {errors[:3]}; afterwards {served_jobs:,} jobs were served",
        not errors and served_jobs > 1e6,
    )
    yield f"From the import's start: {_summary(during)}", during["took_s"].quantile(0.95) <= TARGET_S
    yield f"The server's peak is {used_gb:.2f} GB (target 1.5 GB)", used_gb <= 1.5
    yield f"With its helper processes, the peak is {together_gb.result():.2f} GB", None


def at_each_pace():
    for every_s in options().every or PACES_S:
        with tempfile.TemporaryDirectory() as scratch:
            yield from measure(Path(scratch), every_s)


if __name__ == "__main__":
    report(at_each_pace())
