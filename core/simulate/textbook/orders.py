"""Queue orders. The lowest score goes first, and the earlier job among equals.

F1 to F4 are from Carastan-Santos and de Camargo (SC17); WFP3 and UNICEF from Tang et al. (2009).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...jobs.arrays import Floats

# A score holds as it is, or is multiplied by the job's wait so far. `rescoring` has the last two kinds.
FIXED, TIMES_WAIT, FAIR_SHARE, POLICY = range(4)
# The learned policy starts as smallest area first.
SMALLEST_AREA_WEIGHTS = (1.0, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)

_FACTORS = ("Age", "Assoc", "Fairshare", "JobSize", "Partition", "QOS")


def _multifactor(*lines: str, **weights: int) -> tuple[str, ...]:
    """Every weight is stated, since one that stayed as the centre has it would make another order."""
    stated = (f"PriorityWeight{factor}={weights.get(factor, 0)}" for factor in _FACTORS)
    return "PriorityType=priority/multifactor", *lines, *stated, "# and no PriorityWeightTRES"


class Order(NamedTuple):
    """`score` takes the planned runtime, the CPUs, the seconds since the workload began, and the weights."""

    label: str
    score: Callable[..., Floats] = lambda r, n, s, *_: s
    kind: int = FIXED
    weights: int = 0  # how many it has, if it is learned
    slurm_conf: tuple[str, ...] = ()  # if stock Slurm can do it


_SMALLEST_FIRST_CONF = _multifactor("PriorityFavorSmall=YES", JobSize=100_000)
_FAIR_SHARE_CONF = _multifactor(
    "PriorityFlags=NO_FAIR_TREE", "PriorityDecayHalfLife=7-0", "PriorityMaxAge=7-0", Age=10_000, Fairshare=10_000
)
ORDERS = {
    "fcfs": Order("First come, first served", slurm_conf=("PriorityType=priority/basic",)),
    "spt": Order("Shortest first", lambda r, n, s: r),
    "sqf": Order("Smallest first", lambda r, n, s: n, slurm_conf=_SMALLEST_FIRST_CONF),
    "saf": Order("Smallest area first", lambda r, n, s: r * n),
    "fairshare": Order("Fair share with age", kind=FAIR_SHARE, slurm_conf=_FAIR_SHARE_CONF),
    "wfp3": Order("WFP3", lambda r, n, s: -np.cbrt(n) / r, TIMES_WAIT),  # the cube root of -(w/r)^3 * n
    "unicef": Order("UNICEF", lambda r, n, s: -1 / (np.log2(np.maximum(n, 2)) * r), TIMES_WAIT),
    "f1": Order("F1", lambda r, n, s: np.log10(r) * n + 870 * np.log10(s)),
    "f2": Order("F2", lambda r, n, s: np.sqrt(r) * n + 25_600 * np.log10(s)),
    "f3": Order("F3", lambda r, n, s: r * n + 6_860_000 * np.log10(s)),
    "f4": Order("F4", lambda r, n, s: r * np.sqrt(n) + 530_000 * np.log10(s)),
    "formula": Order("Learned formula", lambda r, n, s, a, b, c: r**a * n**b + c * s, weights=3),
    "policy": Order("Learned policy", kind=POLICY, weights=len(SMALLEST_AREA_WEIGHTS)),
}
ORDER_ALIASES = {"spf": "spt", "sjf": "spt", "fair-share": "fairshare"}
