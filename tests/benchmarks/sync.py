"""How soon a running server shows the jobs that another process has stored, on a copy of a home with ten million.

The clock starts when the import's last transaction is committed, so updating the derived files counts. It stops when
the API gives both a new job's verdict and a summary that counts the new jobs.
"""

import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain

from tests.benchmarks.large_centre import YEAR_S
from tests.benchmarks.pages import api_client, await_quiet
from tests.benchmarks.sides import options
from tests.benchmarks.targets import Figure, beside_release, report
from tests.browser.dashboard import served
from tests.support import job, sacct_text

BATCHES, JOBS_A_BATCH = 3, 200

_EVERY_S = 300
_PATIENCE_S = 300


def _export(batch, job_ids):
    """The jobs that ended in five more minutes."""
    ours = {"Cluster": "large", "User": "user0001", "Account": "project001", "Partition": "narrow", "NCPUS": 64}
    submit_s = YEAR_S + batch * _EVERY_S
    return sacct_text(
        [job(job_id, submit_s, ran=60 + at, NodeList=f"n{at + 1:04}", **ours) for at, job_id in enumerate(job_ids)]
    )


def _published(home):
    with closing(sqlite3.connect(home / "jobfate.db")) as database:
        return database.execute("SELECT max(id) FROM imports WHERE state = 'published'").fetchone()


def _moment_when(condition):
    began_s = time.perf_counter()
    while not condition():
        if time.perf_counter() - began_s > _PATIENCE_S:
            sys.exit("The new jobs never showed.")
        time.sleep(0.02)
    return time.perf_counter()


def _store_and_see(side, home, api, batch, job_ids):
    """The seconds that the import took, and those from its publishing until the verdict and the summary showed it."""
    (export := home.parent / "export.txt").write_text(_export(batch, job_ids))
    last_import, jobs_before = _published(home), api.get("summary").raise_for_status().json()["jobs"]
    with ThreadPoolExecutor(1) as thread:
        importing = thread.submit(side.jobfate, home, "import", "--timezone=UTC", export)
        published_s = _moment_when(lambda: _published(home) != last_import or (importing.done() and importing.result()))
        verdict_s = _moment_when(lambda: api.get(f"jobs/{job_ids[-1]}/verdict").is_success)
        summary_s = _moment_when(lambda: api.get("summary").json().get("jobs") == jobs_before + len(job_ids))
    return importing.result().wall_s, verdict_s - published_s, summary_s - published_s


def measure(side, jobs):
    environment = side.environment() | {"JOBFATE_API_REQUESTS_A_MINUTE": "10000"}
    servers = []
    with (
        side.copy_of_home(jobs) as home,
        served(home, env=environment, started=servers.append) as address,
        api_client(address) as api,
    ):
        for path in ("summary", "jobs/1/verdict"):
            api.get(path).raise_for_status()
        await_quiet(*servers)
        new_ids = [range(jobs + 1 + n * JOBS_A_BATCH, jobs + 1 + (n + 1) * JOBS_A_BATCH) for n in range(BATCHES)]
        laps = [_store_and_see(side, home, api, batch, job_ids) for batch, job_ids in enumerate(new_ids)]
    import_s, verdict_s, summary_s = map(max, zip(*laps, strict=True))
    what = f"{jobs:,} jobs and {JOBS_A_BATCH} more, slowest of {BATCHES}"
    yield Figure(f"{what}, the whole import command", import_s)
    yield Figure(f"{what}, from publishing to a verdict", verdict_s, at_most=2)
    yield Figure(f"{what}, from publishing to the summary", summary_s, at_most=2)


if __name__ == "__main__":
    report(chain.from_iterable(beside_release(measure, jobs) for jobs in options().jobs or [10_000_000]))
