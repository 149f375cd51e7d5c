"""What jobs asked for, against what they used."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from ...jobs.arrays import Floats, Ints, floats
from ...jobs.clock import DAY_S, HOUR_S, MINUTE_S
from ...jobs.outcomes import ran_and_ended
from ...jobs.steps import is_plausible_cpu_time
from ...jobs.units import ratio, say_duration

REQUEST_COLUMNS = ("outcome", "is_last", "started", "used_s", "limit_s")
EFFICIENCY_COLUMNS = (*REQUEST_COLUMNS, "cpus", "cpu_used_s", "req_mem_mb", "peak_mem_mb")
BAND_EDGES_S = (0, 10 * MINUTE_S, HOUR_S, 6 * HOUR_S, DAY_S, np.inf)
EFFICIENCY_STEP = 0.05

_CELLS_A_DECADE = 6
_DECADES = 8
_SHORTEST_MEASURED_S = MINUTE_S


@dataclass(frozen=True)
class LimitUse:
    """Runtimes against limits, for ended jobs that had one."""

    jobs: int
    without_limit: int
    median_share_used: float
    share_under_a_tenth: float
    edges_s: Floats
    density: Ints  # runtime down, limit across
    bands: pd.DataFrame  # for each band of runtime, the share that asked for more than each edge


@dataclass(frozen=True)
class Efficiency:
    """Use over allocation, for the ended jobs of a minute or more on which it was measured."""

    measured: int
    not_measured: int
    implausible: int
    overall: float  # weighted by what was allocated, and for how long
    histogram: Ints  # in steps of EFFICIENCY_STEP; the last bin takes all above
    by_class: Floats


def limit_use(jobs: pd.DataFrame) -> LimitUse:
    ended = ran_and_ended(jobs) & jobs["used_s"].notna().to_numpy()
    limited = ended & jobs["limit_s"].notna().to_numpy()
    used_s, limit_s = jobs["used_s"].to_numpy()[limited], jobs["limit_s"].to_numpy()[limited]
    cells = _CELLS_A_DECADE * _DECADES
    down, across = (
        np.minimum(np.log10(np.maximum(s, 1)) * _CELLS_A_DECADE, cells - 1).astype(int) for s in (used_s, limit_s)
    )
    share = used_s / limit_s
    return LimitUse(
        jobs=len(share),
        without_limit=int(ended.sum()) - len(share),
        median_share_used=float(np.median(share)) if len(share) else np.nan,
        share_under_a_tenth=ratio((share < 0.1).sum(), len(share)),
        edges_s=10 ** (np.arange(cells + 1) / _CELLS_A_DECADE),
        density=np.bincount(down * cells + across, minlength=cells**2).reshape(cells, cells),
        bands=_bands(used_s, limit_s),
    )


def _bands(used_s: Floats, limit_s: Floats) -> pd.DataFrame:
    rows = []
    for shortest_s, longest_s in pairwise(BAND_EDGES_S):
        own_s = limit_s.compress((used_s >= shortest_s) & (used_s < longest_s))
        if len(own_s):
            asked = {edge_s: np.mean(own_s > edge_s) for edge_s in BAND_EDGES_S[2:-1]}
            row = {"ran": _band_label(shortest_s, longest_s), "jobs": len(own_s)}
            row |= {"min_run_s": shortest_s, "max_run_s": longest_s, "median_limit_s": float(np.median(own_s))}
            rows.append(row | {f"asked_over_{s // HOUR_S}_h": share for s, share in asked.items()})
    return pd.DataFrame(rows)


def _band_label(shortest_s: float, longest_s: float) -> str:
    if not shortest_s:
        return f"under {say_duration(longest_s)}"
    if np.isinf(longest_s):
        return f"{say_duration(shortest_s)} or more"
    return f"{say_duration(shortest_s)} to {say_duration(longest_s)}"


def cpu_efficiency(jobs: pd.DataFrame) -> Floats:
    """Each attempt's CPU time over its allocated CPU time; NaN unless the counter is plausible."""
    used_s, cpus, cpu_s = (floats(jobs[name]) for name in ("used_s", "cpus", "cpu_used_s"))
    plausible = is_plausible_cpu_time(cpu_s, cpus, used_s) & (used_s > 0)
    return np.asarray(cpu_s / np.where(plausible, cpus * used_s, np.nan))


def memory_efficiency(jobs: pd.DataFrame) -> Floats:
    """Each attempt's peak memory over its request."""
    return floats(jobs["peak_mem_mb"]) / floats(jobs["req_mem_mb"])


def efficiencies(jobs: pd.DataFrame, codes: Ints, classes: int) -> dict[str, Efficiency]:
    """For "cpu" and for "memory". Shorter jobs end before Slurm has sampled them."""
    used_s = floats(jobs["used_s"])
    counted = ran_and_ended(jobs) & (used_s >= _SHORTEST_MEASURED_S)
    found = {}
    for name, share, size, reading in (
        ("cpu", cpu_efficiency(jobs), "cpus", "cpu_used_s"),
        ("memory", memory_efficiency(jobs), "req_mem_mb", None),
    ):
        own = np.flatnonzero(counted & ~np.isnan(share))
        allocated = floats(jobs[size])[own] * used_s[own]
        used, given = (np.bincount(codes[own], w, classes) for w in (allocated * share[own], allocated))
        absurd = int((counted & jobs[reading].notna()).sum()) - len(own) if reading else 0
        steps = round(1 / EFFICIENCY_STEP)
        found[name] = Efficiency(
            measured=len(own),
            not_measured=int(counted.sum()) - len(own) - absurd,
            implausible=absurd,
            overall=ratio(used.sum(), given.sum()),
            histogram=np.bincount(np.minimum(share[own] * steps, steps - 1).astype(int), minlength=steps),
            by_class=used / np.where(given > 0, given, np.nan),
        )
    return found
