"""A burst of submissions, from the captured text of a job to stored predictions. Slurm's own time is not in it."""

import shutil
import tempfile
import time
from pathlib import Path

from jobfate.core.runtime.centre import Centre
from jobfate.core.services.agent.cycle import Agent
from tests.benchmarks.large_centre import trained_large_centre
from tests.benchmarks.targets import report
from tests.slurm.captured import CapturedSlurm, waiting


def measure(folder):
    centre = Centre(shutil.copytree(trained_large_centre(1_000_000).home, folder / "home"))
    slurm = CapturedSlurm(waiting(1))
    agent = Agent(centre, slurm, apply=False)
    agent.cycle()
    slurm.commands, slurm.listing = [], "".join(waiting(n, UserId=f"user{n % 500:04}(1)") for n in range(2, 10_002))
    began = time.perf_counter()
    predicted = agent.cycle().predicted
    took_s, queries = time.perf_counter() - began, sum(command[-1] == "job" for command in slurm.commands)
    yield (
        f"{predicted:,} new jobs in {took_s:.1f} s and {queries} queue query (target 5 s and 1)",
        took_s <= 5 and queries == 1,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(measure(Path(scratch)))
