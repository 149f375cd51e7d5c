"""A replay's result in words, for the page and the command alike."""

from collections.abc import Callable

from ..core.jobs.units import say_count, say_duration, say_share
from ..core.services.whatif import WhatIf
from ..core.simulate.results import Figures


def _success(figures: Figures) -> str:
    upto = f" to {say_share(figures.success_rate_at_most, 1)}" if figures.timeouts_extended else ""
    return say_share(figures.success_rate, 1) + upto


FIGURE_ROWS: dict[str, Callable[[Figures], str]] = {
    "Mean wait": lambda f: say_duration(f.mean_wait_s),
    "Median wait": lambda f: say_duration(f.median_wait_s),
    "95th percentile of waits": lambda f: say_duration(f.p95_wait_s),
    "Longest wait": lambda f: say_duration(f.max_wait_s),
    "Bounded slowdown": lambda f: f"{f.bounded_slowdown:,.2f}",
    "Backfilled": lambda f: say_share(f.backfilled_share),
    "Success rate": _success,
    "Completed jobs now killed": lambda f: f"{f.jobs_killed:,}",
}


def headline(result: WhatIf) -> str:
    before, after = result.baseline, result.scenario
    change = after.mean_wait_s / before.mean_wait_s - 1 if before.mean_wait_s else float(after.mean_wait_s > 0)
    if abs(change) < 0.005:
        wait = f"The mean wait stays at {say_duration(before.mean_wait_s)}"
    else:
        by = f" by {abs(change):.0%}" if before.mean_wait_s else ""
        waits = f"from {say_duration(before.mean_wait_s)} to {say_duration(after.mean_wait_s)}"
        wait = f"The mean wait {'falls' if change < 0 else 'rises'}{by}, {waits}"
    if after.jobs_killed:
        return f"{wait}, but {say_count(after.jobs_killed, 'job')} that completed would be killed."
    if after.timeouts_extended:
        return f"{wait}, and up to {say_count(after.timeouts_extended, 'timeout')} could complete."
    return f"{wait}, and no job is killed."
