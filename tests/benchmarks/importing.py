"""How fast `jobfate import` is: `python -m tests.benchmarks.importing [--quick]`.

The comparison needs `pip install slurm2sql`. Every figure is of a whole command, start-up
included. Ratios are judged on CPU time as well, which a busy machine distorts less.
The full run takes about 15 minutes and 10 GB in the temporary folder.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.synthetic_sacct import JOBS_A_DAY, first_rows, one_day, write_sacct
from tests.support import JOBFATE

SLURM2SQL = JOBFATE.with_name("slurm2sql")

_LEAST_SPEED_UP = 10
_MOST_TIME_A_ROW = 1.25  # at ten times the rows, against the small import
_MOST_MEMORY_GB = 2
_MOST_DAY_S = 10


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float

    def __str__(self) -> str:
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU"


class Target(NamedTuple):
    figure: str
    met: bool


def measured(*command: object) -> tuple[Cost, str]:
    """Run a command, and give its cost and its output."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("JOBFATE_")}
    began_s = time.perf_counter()
    arguments = list(map(str, command))
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed.")
    cpu_s, peak_gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    return Cost(time.perf_counter() - began_s, cpu_s, peak_gb), output


def imported(home: Path, days: Iterator[pa.Table]) -> tuple[Cost, int]:
    """The cost of importing these days, and the number of jobs that they add."""
    export = home.with_suffix(".txt")
    rows = write_sacct(export, days)
    cost, output = measured(JOBFATE, "import", "--json", "--timezone=UTC", "--home", home, export)
    export.unlink()
    report = json.loads(output)
    if (report["rows_read"], report["rows_rejected"]) != (rows, 0):
        sys.exit(f"Not all {rows:,} rows were stored: {output}")
    return cost, report["attempts_added"]


def against_slurm2sql(scratch: Path, rows: int, ours: Cost) -> Target:
    if not SLURM2SQL.exists():
        return Target("Speed against slurm2sql: not measured, since it is not installed", False)
    write_sacct(scratch / "rows.csv", first_rows(rows), ",")
    theirs, _ = measured(SLURM2SQL, scratch / "theirs.db", "--csv-input", scratch / "rows.csv")
    by_wall, by_cpu = theirs.wall_s / ours.wall_s, theirs.cpu_s / ours.cpu_s
    return Target(
        f"{rows:,} rows at {rows / ours.wall_s:,.0f} a second ({ours}) against slurm2sql's "
        f"{rows / theirs.wall_s:,.0f} ({theirs}): {by_wall:.1f} times, {by_cpu:.1f} by CPU time; "
        f"target {_LEAST_SPEED_UP}",
        min(by_wall, by_cpu) >= _LEAST_SPEED_UP,
    )


def one_more_day(home: Path, jobs: int, wanted_jobs: int) -> Target:
    """Fill the home up with jobs, without their steps to save time, and then add a whole day."""
    days = range(jobs // JOBS_A_DAY, wanted_jobs // JOBS_A_DAY)
    jobs += imported(home, (one_day(day, with_steps=False) for day in days))[1]
    cost, added = imported(home, iter([one_day(days.stop)]))
    files = (home / "snapshot").glob("*.parquet")
    if sum(pq.read_metadata(path).num_rows for path in files) != jobs + added:
        sys.exit("The import left the snapshot behind.")
    return Target(
        f"A day of {added:,} jobs added to {jobs:,}, snapshot included: {cost}; target {_MOST_DAY_S} s",
        cost.wall_s <= _MOST_DAY_S,
    )


def targets(scratch: Path, rows: int) -> Iterator[Target]:
    small, _ = imported(scratch / "small", first_rows(rows))
    yield against_slurm2sql(scratch, rows, small)
    large, jobs = imported(scratch / "large", first_rows(10 * rows))
    growth = large.cpu_s / small.cpu_s / 10
    yield Target(
        f"{10 * rows:,} rows in {large}: {growth:.2f} times the CPU time a row of {rows:,}; target {_MOST_TIME_A_ROW}",
        growth <= _MOST_TIME_A_ROW,
    )
    yield Target(
        f"Peak memory for {10 * rows:,} rows: {large.peak_gb:.2f} GB; target {_MOST_MEMORY_GB} GB",
        large.peak_gb < _MOST_MEMORY_GB,
    )
    yield one_more_day(scratch / "large", jobs, 10 * rows)


def main() -> None:
    parser = argparse.ArgumentParser(description="How fast jobfate import is.")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows")
    quick = parser.parse_args().quick
    if quick:
        print("At a tenth of the rows start-up weighs more, so only a full run is a verdict.")
    missed = False
    with tempfile.TemporaryDirectory(prefix="jobfate-benchmark-") as scratch:
        for target in targets(Path(scratch), 100_000 if quick else 1_000_000):
            print(f"{target.figure}: {'met' if target.met else 'MISSED'}", flush=True)
            missed |= not target.met
    sys.exit(missed and not quick)


if __name__ == "__main__":
    main()
