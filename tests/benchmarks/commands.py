"""Whole commands, start-up included: `why` on a million jobs, and `summary` and `findings` on ten million."""

import re
import statistics
import sys
from itertools import chain

from tests.benchmarks.sides import NEW, delete_rollups, options
from tests.benchmarks.targets import Figure, beside_release, report

_PREPARE = """
import pathlib, sys
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.usage.overview import prepare
prepare(Centre(pathlib.Path(sys.argv[1])))
"""


def why(side, jobs):
    home = side.home(jobs)
    job_ids = re.findall(r"^\s*(\d+)\s", side.jobfate(home, "jobs", "--outcome=timeout").output, re.MULTILINE)
    side.jobfate(home, "why", job_ids[0])  # compiles the code
    delete_rollups(home)
    first_s, *later_s = (side.jobfate(home, "why", job_id).wall_s for job_id in job_ids[1:5])
    yield Figure(f"{jobs:,} jobs, why, with nothing stored", first_s, times_better=2)
    yield Figure(f"{jobs:,} jobs, why, median of three other jobs", statistics.median(later_s), times_better=2)


def totals(side, jobs):
    home = side.home(jobs)
    for command in ("summary", "findings"):
        side.jobfate(home, command, "--since=2026-02-01", "--until=2026-02-03")  # compiles the code
        delete_rollups(home)
        for state in ("with nothing stored", "as an import leaves it"):
            if side == NEW and state != "with nothing stored":
                delete_rollups(home)
                side.run(sys.executable, "-c", _PREPARE, home)
            cost = side.jobfate(home, command)
            yield Figure(f"{jobs:,} jobs, {command}, {state}", cost.wall_s, times_better=3)
            yield Figure(f"{jobs:,} jobs, {command}, {state}, peak memory", cost.peak_gb, "GB", times_better=3)


if __name__ == "__main__":
    runs = [(why, jobs) for jobs in options().jobs or [1_000_000]]
    runs += [(totals, jobs) for jobs in options().jobs or [10_000_000]]
    report(chain.from_iterable(beside_release(*run) for run in runs))
