"""A year of 5,000 nodes and a million jobs, none of which overlap."""

import numpy as np
import pandas as pd

from jobfate.core.access.viewer import OPERATOR
from jobfate.core.jobs.domains import DEFAULT_DOMAINS, DomainRule
from jobfate.core.runtime.centre import Centre
from jobfate.core.services.admin import domains
from tests.benchmarks.sides import NEW
from tests.support import T0, import_path, import_text

NODES = 5000
YEAR_S = 365 * 86_400

_LANE_NODES = [1] * 1400 + [2] * 400 + [4] * 200 + [8] * 100 + [16] * 35 + [64] * 10
_STATES = {"COMPLETED": 0.76, "FAILED": 0.12, "TIMEOUT": 0.05, "CANCELLED": 0.05, "OUT_OF_MEMORY": 0.02}


def large_jobs(count):
    """Each lane of neighbouring nodes runs its jobs one after the other."""
    rng, widths = np.random.default_rng(0), np.array(_LANE_NODES)
    lane = np.sort(rng.integers(len(widths), size=count))
    user = np.minimum(rng.exponential(300, count), 1999).astype(int)
    slot = pd.Series(rng.lognormal(0, 1.3, count) * (1 + user % 7))
    slot_s = slot / slot.groupby(lane).transform("sum") * YEAR_S
    start_ts = (T0 + slot_s.groupby(lane).cumsum() - slot_s).astype(int)
    run_s, state = (
        (slot_s * rng.uniform(0.7, 1, count)).astype(int),
        rng.choice(list(_STATES), count, p=list(_STATES.values())),
    )
    nodes, first = widths[lane], (np.cumsum(widths) - widths)[lane] + 1
    roomy_s = 3600 * 2 ** np.ceil(np.log2(np.maximum(run_s / 3600, 1)) + rng.integers(3, size=count))
    table = pd.DataFrame(
        {
            "User": [f"user{n:04}" for n in user],
            "Account": [f"project{n:03}" for n in user % 200],
            "JobName": [f"run_{n}" for n in user * 10 + rng.integers(10, size=count)],
            "Partition": np.where(nodes > 2, "wide", "narrow"),
            "State": state,
            "ExitCode": np.where(state == "FAILED", "1:0", "0:0"),
            "Submit": start_ts - rng.lognormal(7, 1.5, count).astype(int),
            "Start": start_ts,
            "End": start_ts + run_s,
            "limit_s": np.where(state == "TIMEOUT", run_s, roomy_s).astype(int),
            "NNodes": nodes,
            "NCPUS": nodes * 64,
            "NodeList": [f"n[{a:04}-{a + n - 1:04}]" for a, n in zip(first, nodes, strict=True)],
            "TotalCPU": (run_s * nodes * 64 * rng.beta(5, 2, count)).astype(int),
            "req_mem_mb": nodes * 200_000,
            "peak_mem_mb": (nodes * 200_000 * rng.beta(2, 5, count)).astype(int),
        }
    )
    return table.sort_values("Submit").assign(JobID=np.arange(count) + 1)


def large_centre(home, jobs=1_000_000):
    centre = Centre(home)
    large_jobs(jobs).to_parquet(home / "jobs.parquet")
    import_path(centre, home / "jobs.parquet", cluster="large")
    import_text(centre, f"PARTITION|CPUS|NODELIST\nnarrow|64|n[0001-2200]\nwide|64|n[2201-{NODES}]\n")
    rules = [DomainRule("account", f"project??{digit}", name) for digit, name in enumerate(DEFAULT_DOMAINS)]
    domains.save_rules(centre, OPERATOR, rules)
    return centre


def trained_large_centre(jobs):
    return Centre(NEW.trained_home(jobs))
