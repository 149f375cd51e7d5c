"""Makes both sides' large homes. Other parts do that too, so this only serves to get the waiting done beforehand."""

from tests.benchmarks.sides import NEW, RELEASED, options

if __name__ == "__main__":
    for jobs in options().jobs or [1_000_000, 10_000_000]:
        for side in (RELEASED, NEW):
            side.home(jobs)
