"""Twenty people on a million jobs, each clicking every 5 s over a websocket, while an upload is imported.

Two are managers. A click opens a page or a tab; one in four has a partition or a domain chosen, and one in eight
opens one of the user's last 20 jobs. The first minute, before the import, is not timed:
it stands for a server that has been in use.
"""

import os
import random
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np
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
from tests.benchmarks.large_centre import large_jobs, trained_large_centre
from tests.benchmarks.pages import peak_gb
from tests.benchmarks.targets import report
from tests.browser.dashboard import served
from tests.support import jobs_in

VISITORS, EVERY_S, UNTIMED_S, TIMED_S = 20, 5, 60, 90
SECRET = "only-the-benchmark-knows-this"
TABS = {"": [""], "occupancy": [*view.TABS], "outcomes": [*outcome_tabs.TABS], "survival": ["Curves"]}
TABS |= {"jobs": [""], "compare": [""]}


def _click(rng, job_ids):
    if rng.random() < 1 / 8:
        return "jobs", {"job": rng.choice(job_ids[-20:])}
    page, query = rng.choice(list(TABS)), {}
    if rng.random() < 1 / 4:
        field, values = rng.choice([("partition", ["narrow", "wide"]), ("domain", list(DEFAULT_DOMAINS)[:10])])
        query[field] = rng.choice(values)
    return page, query | {"tab": rng.choice(TABS[page])}


def _errors_in_run(socket, page, query):
    request, errors, titles = BackMsg(), 0, 0
    request.rerun_script.page_name, request.rerun_script.query_string = page, urlencode(query)
    socket.send(request.SerializeToString())
    while (message := ForwardMsg.FromString(socket.recv(timeout=120))).WhichOneof("type") != "script_finished":
        element = message.delta.new_element
        errors += element.HasField("exception") or element.alert.format == Alert.ERROR
        titles += element.heading.tag == "h1"
    return errors + (titles != 1)


def _visit(origin, number, job_ids, began_s):
    """Each click's time, page, seconds and errors. A browser's link keeps its session; here each click has its own."""
    rng, clicks = random.Random(number), []
    headers = {"X-Remote-User": f"user{number:04}", "X-Jobfate-Secret": SECRET}
    stream = f"{origin.replace('http', 'ws')}_stcore/stream"
    for due_s in np.arange(number / VISITORS * EVERY_S, UNTIMED_S + TIMED_S, EVERY_S):
        time.sleep(max(began_s + due_s - time.monotonic(), 0))
        if (clicked_s := time.monotonic()) > began_s + due_s + EVERY_S:  # still waiting for the click before
            continue
        page, query = _click(rng, job_ids)
        with connect(
            stream, subprotocols=["streamlit"], additional_headers=headers, max_size=None, proxy=None
        ) as socket:
            errors = _errors_in_run(socket, page, query)
        clicks.append((due_s, "job" if "job" in query else page, time.monotonic() - clicked_s, errors))
    return clicks


def measure(folder):
    centre, servers = Centre(shutil.copytree(trained_large_centre(1_000_000).home, folder / "home")), []
    job_ids = jobs_in(centre).groupby("user")["job_id"].agg(list)
    more = large_jobs(200_000)
    more.assign(JobID=more["JobID"] + 1_000_000).to_parquet(folder / "more.parquet")
    settings = {"JOBFATE_AUTH": "proxy", "JOBFATE_PROXY_SECRET": SECRET, "JOBFATE_MANAGERS": '["user0000", "user0010"]'}
    with (
        served(centre.home, env=os.environ | settings, started=servers.append) as origin,
        ThreadPoolExecutor(VISITORS) as pool,
    ):
        began_s = time.monotonic() + 15
        visits = [pool.submit(_visit, origin, n, job_ids[f"user{n:04}"], began_s) for n in range(VISITORS)]
        time.sleep(began_s + UNTIMED_S - time.monotonic())
        with (folder / "more.parquet").open("rb") as upload:
            import_upload(centre, OPERATOR, "more.parquet", upload, ReadOptions(cluster="large"))
        clicks = [click for visit in visits for click in visit.result()]
        used_gb = peak_gb(*servers)
        token = tokens.issue(centre, OPERATOR, "user0000")
        summary = httpx.get(
            f"{origin}api/v1/summary", headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=60
        )
        while latest_task(centre, "import").state == "running":
            time.sleep(1)
    timed = [(page, took_s) for due_s, page, took_s, _ in clicks if due_s >= UNTIMED_S]
    median_s, p95_s = np.percentile([took_s for _, took_s in timed], [50, 95])
    errors, pages = sum(click[3] for click in clicks), sorted({page for page, _ in timed})
    print(", ".join(f"/{page} {np.median([s for clicked, s in timed if clicked == page]):.2f} s" for page in pages))
    served_jobs = summary.json()["jobs"]
    yield (
        f"{errors} errors in {len(clicks)} clicks; by their end {served_jobs:,} jobs were served",
        not errors and served_jobs > 1e6,
    )
    yield f"{len(timed)} timed clicks: median {median_s:.2f} s, 95th percentile {p95_s:.2f} s (target 2 s)", p95_s <= 2
    yield f"The server's peak is {used_gb:.2f} GB (target 1.5 GB)", used_gb <= 1.5


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(measure(Path(scratch)))
