"""The default search on each trace, judged on its last 30% against first-come EASY with the requested limits."""

import shutil
import sys
import time

from jobfate.app.features.whatif.text import describe
from jobfate.core.access.viewer import OPERATOR
from jobfate.core.services.whatif import search
from jobfate.core.services.whatif.recommendation import BEST, recommendation
from jobfate.core.services.whatif.replays import ReplayScope
from jobfate.core.simulate.search.goal import Goal
from tests.benchmarks.targets import report
from tests.benchmarks.traces import TRACES, trained_centre
from tests.support import EVERYTHING


def _changes(result):
    longest = result.scenario.max_wait_s / result.baseline.max_wait_s - 1
    return result.changes.mean_wait.value, result.changes.bounded_slowdown.value, longest, result.scenario.jobs_killed


def measure():
    wanted, met = search.Search(Goal(), ReplayScope.of(EVERYTHING, "--no-calibrate" not in sys.argv)), 0
    for name in TRACES:
        centre = trained_centre(name)
        shutil.rmtree(centre.home / "searches", ignore_errors=True)
        began = time.perf_counter()
        search.run(centre, OPERATOR, wanted)
        found, took_s = recommendation(centre, OPERATOR, wanted), time.perf_counter() - began
        print(f"{name}, {took_s:.0f} s: {describe(found.later[BEST].settings, found.later[BEST].baseline_settings)}")
        for label, result in found.later.items():
            print(
                "    {:25} wait {:+.0%}, slowdown {:+.0%}, longest {:+.0%}, {} killed".format(label, *_changes(result))
            )
        wait, slowdown, longest, killed = _changes(found.later[BEST])
        met += wait <= -0.3 and slowdown <= -0.5 and longest <= 0.25 and not killed
        if name == "KTH-SP2":
            yield f"The search on {name} takes {took_s:.0f} s (target 120 s)", took_s <= 120
    yield f"Wait -30%, slowdown -50%, longest +25% and none killed: on {met} traces (target 2)", met >= 2


if __name__ == "__main__":
    report(measure())
