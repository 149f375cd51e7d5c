"""`jobfate train` on ten million jobs. The release takes about 15 minutes and 12 GB."""

from itertools import chain

from tests.benchmarks.sides import options
from tests.benchmarks.targets import Figure, beside_release, report


def measure(side, jobs):
    cost = side.jobfate(side.home(jobs), "train")
    yield Figure(f"{jobs:,} jobs, training", cost.wall_s)
    yield Figure(f"{jobs:,} jobs, training, peak memory", cost.peak_gb, "GB", at_most=3)


if __name__ == "__main__":
    report(chain.from_iterable(beside_release(measure, jobs) for jobs in options().jobs or [10_000_000]))
