"""Learns a queue order as a formula, after Carastan-Santos and de Camargo (SC17).

Small sets of real jobs are run in many random orders. A job scores high if it does harm by going early,
and a formula of its planned time, size and submit time is fitted to the scores.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from ...jobs.arrays import Floats
from ...jobs.clock import HOUR_S
from ..scenario.results import bounded_slowdown
from ..textbook.engine import make_jobs, replay
from ..textbook.orders import Policy
from ..workload import Resources

_SETS, _TRIALS = 80, 400
_AHEAD, _ORDERED = 16, 32  # jobs that fill the machine first, and jobs whose order is tried
_CONTENTION = 6  # a set asks for this many times its machine
_SET_SPAN_S = 6 * HOUR_S


def trial_scores(jobs: NDArray[np.void], by_slowdown: bool, rng: np.random.Generator) -> Floats:
    """For all but the first _AHEAD of these jobs. All trials are one replay, far enough apart not to meet."""
    ready_s = (jobs["ready_ts"] - jobs["ready_ts"][0]) * min(_SET_SPAN_S / max(np.ptp(jobs["ready_ts"]), 1), 1)
    apart_s = _SET_SPAN_S + jobs["run_s"].sum() + 1
    ready_ts = (np.arange(_TRIALS)[:, None] * apart_s + ready_s).ravel()
    trials = make_jobs(ready_ts, *(np.tile(jobs[name], _TRIALS) for name in ("run_s", "limit_s", "cpus")))
    ranks = rng.permuted(np.tile(np.arange(len(jobs) - _AHEAD), (_TRIALS, 1)), axis=1)
    scores = np.pad(ranks, ((0, 0), (_AHEAD, 0)), constant_values=-1).ravel() * 1.0
    machine = Resources.constant(max(jobs["cpus"].max(), jobs["cpus"].sum() // _CONTENTION))
    replay(trials, machine, Policy(backfill="none"), scores)
    wait_s = trials["start_ts"] - ready_ts
    cost = (bounded_slowdown(wait_s, trials["run_s"]) if by_slowdown else wait_s).reshape(_TRIALS, -1).mean(axis=1)
    harm = -(cost - cost.mean()) @ (ranks - ranks.mean())
    return np.asarray(harm / (harm.std() or 1))


def fit_formula(planned_s: Floats, cpus: Floats, submit_s: Floats, scores: Floats) -> tuple[float, float, float]:
    """`a`, `b` and `c` of r^a * n^b + c * s."""
    r, n, s = planned_s / np.median(planned_s), cpus / np.median(cpus), submit_s / _SET_SPAN_S

    def errors(values: Floats) -> Floats:
        a, b, weight, ageing, offset = values
        return np.asarray(weight * r**a * n**b + ageing * s + offset - scores)

    bounds = [0.05, 0, 1e-6, 0, -np.inf], [2, 2, np.inf, np.inf, np.inf]
    a, b, weight, ageing, _ = least_squares(errors, [0.5, 0.5, 0.1, 0.1, 0], bounds=bounds, loss="soft_l1").x
    a, b = round(a, 2), round(b, 2)
    c = ageing / weight * np.median(planned_s) ** a * np.median(cpus) ** b / _SET_SPAN_S
    return float(a), float(b), float(f"{c:.2g}") if ageing > 1e-4 else 0.0


def learn_formula(records: NDArray[np.void], by_slowdown: bool) -> tuple[float, float, float]:
    """From one pool's jobs, of which there must be a set's worth."""
    rng, size, columns = np.random.default_rng(0), _AHEAD + _ORDERED, []
    for first in rng.integers(len(records) - size + 1, size=_SETS):
        running, ordered = records[first : first + size], records[first + _AHEAD : first + size]
        submit_s = (ordered["ready_ts"] - ordered["ready_ts"][0]) * min(
            _SET_SPAN_S / max(np.ptp(running["ready_ts"]), 1), 1
        )
        columns.append([ordered["planned_s"], ordered["cpus"], submit_s, trial_scores(running, by_slowdown, rng)])
    return fit_formula(*np.concatenate(columns, axis=1))
