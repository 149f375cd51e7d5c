"""The engine's speed, and the replay's fit and gains."""

import statistics
import tempfile
import timeit
from itertools import chain
from pathlib import Path

import numpy as np

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.services.whatif import replays, saved, simulation
from jobfate.core.simulate.pools import records_of
from jobfate.core.simulate.scenario.limits import apply_limits
from jobfate.core.simulate.scenario.settings import Scenario
from jobfate.core.simulate.textbook.engine import Policy, make_jobs, replay
from jobfate.core.simulate.workload import Resources
from tests.benchmarks.accasim_peer import accasim_seconds
from tests.benchmarks.pages import STOPWATCH, lap_s
from tests.benchmarks.targets import report
from tests.benchmarks.traces import TRACES, trained_centre
from tests.browser.dashboard import Dashboard, chromium, served
from tests.support import EVERYTHING


def _seconds(records, resources, policy):
    return min(timeit.repeat(lambda: replay(records, resources, policy), number=1, repeat=4))


def engine():
    for name, target in (("KTH-SP2", 1e6), ("CEA-Curie", 2e5)):
        workload = replays.workload(trained_centre(name), OPERATOR, replays.ReplayScope.of(EVERYTHING, calibrate=False))
        records, (pool,) = records_of(workload, apply_limits(workload.jobs, Scenario())), workload.pools
        ours_s = _seconds(records, pool.resources, Policy())
        yield (
            f"{name}: {len(records) / ours_s:,.0f} jobs a second (target {target:,.0f})",
            len(records) / ours_s >= target,
        )
        if name == "KTH-SP2":
            with tempfile.TemporaryDirectory() as scratch:
                peer_s = accasim_seconds(records, int(pool.resources.most_cpus), Path(scratch))
            times = peer_s / ours_s
            yield (
                f"AccaSim: {len(records) / peer_s:,.0f} a second, {times:,.0f} times slower (target 500)",
                times >= 500,
            )


def long_queues():
    def burst(count):
        rng = np.random.default_rng(0)
        run_s = rng.integers(60, 7200, count)
        return make_jobs(
            np.arange(count) / 100, run_s, run_s * rng.uniform(1, 4, count), 2 ** rng.integers(8, size=count)
        )

    for policy in (Policy(), Policy("saf", "sjbf"), Policy("fairshare"), Policy(backfill="conservative")):
        few_s, many_s = (_seconds(burst(count), Resources.constant(1000), policy) for count in (12_500, 50_000))
        growth = np.log(many_s / few_s) / np.log(4)
        words = f"50,000 queued, {policy.order} with {policy.backfill}: {many_s:.2f} s, growing as n^{growth:.2f}"
        yield f"{words} (quadratic is 2; target 1.5)", growth <= 1.5


def clicks():
    centre = trained_centre("demo")
    with served(centre.home) as address, chromium() as browser:
        visitor = Dashboard(browser, address, viewport={"width": 1280, "height": 900})
        visitor.open("what-if")
        visitor.page.wait_for_timeout(15_000)  # the server works out its first page after it starts
        visitor.page.evaluate(STOPWATCH)
        for name in map(saved.title_of, list(saved.built_in_scenarios(centre))[1:4]):
            took_s = lap_s(visitor.page, visitor.page.get_by_text(name, exact=True).click)
            yield f"“{name}” on the demo: {took_s:.2f} s from the click (target 2 s)", took_s <= 2


def fits_and_gains():
    left = {False: [], True: []}
    for name in TRACES:
        centre = trained_centre(name)
        for stepwise, shares in left.items():
            result = simulation.simulate(centre, OPERATOR, EVERYTHING, Scenario("predicted", stepwise=stepwise))
            shares.append(1 + result.changes.mean_wait.value)
            assert not result.scenario.jobs_killed
        fit, later = result.fit, replays.later_fit(centre, OPERATOR, result.stage)
        words = f"{name}: calibrated mean wait {fit.error:+.0%} (target 25%), weekly r {fit.weekly_correlation:.2f}"
        yield f"{words}; unseen weeks {later.error:+.0%}, r {later.weekly_correlation:.2f}", abs(fit.error) <= 0.25
    for stepwise, shares in left.items():
        mean, each = statistics.geometric_mean(shares) - 1, ", ".join(f"{share - 1:+.0%}" for share in shares)
        how = "extended in steps" if stepwise else "restored at the start"
        yield f"Soft limits, {how}: mean wait {mean:+.0%} ({each}; target -15%), no job killed", mean <= -0.15


if __name__ == "__main__":
    report(chain(engine(), long_queues(), clicks(), fits_and_gains()))
