"""How closely a replay follows the record."""

import numpy as np
import pandas as pd

from ...core.jobs.units import known, say_duration
from ...core.services.whatif import WhatIf, usable_share
from ...core.simulate.trust import Fit
from .cells import say_signed

POOL_COLUMNS = {
    "label": "Pool",
    "cpus": "CPUs",
    "nodes": "Nodes are",
    "usable_share": "Usable",
    "outages": "Outages",
    "capped": "Users with a cap",
}


def _errors(fit: Fit) -> str:
    means = f"{say_duration(fit.replayed_mean_wait_s)} against {say_duration(fit.recorded_mean_wait_s)} recorded"
    error = f" ({say_signed(fit.error, f'{abs(fit.error):.0%}')})" if known(fit.error) else ""
    weekly = f", and the weekly correlation is {fit.weekly_correlation:.2f}" if known(fit.weekly_correlation) else ""
    return f"the replayed mean wait is {means}{error}{weekly}"


def trust(fit: Fit) -> str:
    if fit.grade == "unknown":
        return "Too few waits are recorded to check the replay against."
    caution = " Take the direction of a change as a hint, and do not quote its size." if fit.grade == "poor" else ""
    few = "" if known(fit.weekly_correlation) else " There are too few weeks for a better grade than fair."
    return f"The replay's fit to the record is {fit.grade}: for the whole machine, {_errors(fit)}.{few}{caution}"


def later_trust(fit: Fit | None) -> str:
    if fit is None or fit.grade == "unknown":
        return "There are too few weeks to test the calibration on some that it has not seen."
    return f"Calibrated on the earlier weeks alone, on the last {len(fit.weeks)} {_errors(fit)}."


def pools_table(result: WhatIf) -> pd.DataFrame:
    rows = [
        (
            pool.label,
            pool.resources.most_cpus,
            "taken whole" if pool.resources.node_cpus > 1 else "shared",
            usable_share(pool),
            len(pool.resources.outages),
            int(np.isfinite(pool.resources.user_caps).any(axis=1).sum()),
        )
        for pool in result.pools
    ]
    return pd.DataFrame(rows, columns=list(POOL_COLUMNS))
