"""This code and the first release, each run as a program on homes of its own.

BENCH_HOMES names a folder that keeps the homes and the unpacked release between runs. Nothing heavy is imported here,
since a process's peak memory counts that of the process that started it.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

RELEASE_COMMIT = "528c26b"
ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(sys.executable).with_name("jobfate")

_scratch = tempfile.TemporaryDirectory(prefix="jobfate-benchmark-")
HOMES = Path(os.environ.get("BENCH_HOMES") or _scratch.name).resolve()

_MAKE_HOME = """
import pathlib, sys
from tests.benchmarks.large_centre import large_centre
large_centre(pathlib.Path(sys.argv[1]), int(sys.argv[2])).database.close()
"""

_parser = argparse.ArgumentParser(allow_abbrev=False)
_parser.add_argument("--jobs", type=int, action="append", help="the size of the home; can be repeated")
_parser.add_argument("--side", choices=["new", "released"], help="measure only this code, or only the release")
_parser.add_argument("--view", action="append", help="pages: only addresses that begin so; can be repeated")
_parser.add_argument("--short", action="store_true", help="pages, importing and drafts: leave out the slowest parts")
_parser.add_argument("--quick", action="store_true", help="importing: a tenth of the rows")
_parser.add_argument("--every", type=float, action="append", help="crowd: seconds between a visitor's clicks")
_parser.add_argument("--model-url", help="drafts: a running OpenAI-compatible server, such as http://localhost:8080/v1")
_parser.add_argument("--gguf", type=Path, help="drafts: a model file, which llama-server is started with")
options = _parser.parse_args


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float
    output: str

    def __str__(self):
        return f"{self.wall_s:.1f} s, {self.cpu_s:.1f} s of CPU"


class Side(NamedTuple):
    name: str
    source: Path

    def environment(self):
        """Makes `jobfate` this side's code, with default settings and with cached bytecode."""
        if not self.source.exists():
            _unpack_release(self.source)
        dropped = ("JOBFATE_", "PYTHONDONTWRITEBYTECODE")
        kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
        return kept | {"PYTHONPATH": str(self.source / ".dev")}

    def run(self, *command):
        """Run a command to its end, and give its cost and output."""
        arguments, context = list(map(str, command)), {"env": self.environment(), "cwd": self.source}
        began_s = time.perf_counter()
        with (
            tempfile.TemporaryFile("w+") as notes,
            subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=notes, **context) as child,
        ):
            output = child.stdout.read().decode()
            _, status, usage = os.wait4(child.pid, 0)
            if status:
                notes.seek(0)
                sys.exit(f"{' '.join(arguments)} failed:\n{notes.read()}")
        return Cost(time.perf_counter() - began_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024e-9, output)

    def jobfate(self, home, *arguments):
        return self.run(PROGRAM, *arguments, "--home", home)

    @cache  # noqa: B019
    def home(self, jobs):
        """The large centre. The release makes it, and this code gets a copy, as after an upgrade."""
        home = HOMES / self.name / f"large-{jobs}"
        if not home.exists():
            unfinished = home.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            if self == RELEASED:
                self.run(sys.executable, "-c", _MAKE_HOME, unfinished, jobs)
            else:
                _copy(RELEASED.home(jobs), unfinished)
            unfinished.rename(home)
        # Derived files that are out of date are written again now, so that no measurement includes that.
        cost = self.jobfate(home, "why", 1)
        print(f"        (the {self.name} code opened its home of {jobs:,} jobs in {cost}, {cost.peak_gb:.1f} GB)")
        return home

    @cache  # noqa: B019
    def trained_home(self, jobs):
        """With its model, or a server would train one beside whatever is timed."""
        self.jobfate(self.home(jobs), "evaluate")  # which trains first, if need be
        return self.home(jobs)

    @contextmanager
    def copy_of_home(self, jobs, without=()):
        """For a benchmark that stores anything, so that the next run finds the kept home as this one did."""
        with tempfile.TemporaryDirectory(dir=self.home(jobs).parent) as folder:
            yield _copy(self.home(jobs), Path(folder, "home"), without)


NEW = Side("new", ROOT)
RELEASED = Side("released", HOMES / "released" / RELEASE_COMMIT)


def _copy(home, target, without=()):
    shutil.copytree(home, target, ignore=shutil.ignore_patterns("jobs.parquet", "backups", *without))
    os.sync()  # or the first commit would wait for the whole copy to reach the disk
    return target


def _unpack_release(folder):
    archive = subprocess.run(["git", "archive", RELEASE_COMMIT], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder.with_suffix(".unfinished"))
    folder.with_suffix(".unfinished").rename(folder)


def delete_rollups(home):
    """Leave no stored answer in the home. The release keeps its answers in memory only."""
    shutil.rmtree(home / "snapshot" / "rollups", ignore_errors=True)
