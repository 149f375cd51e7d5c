"""The analyses that programs could call with a table of jobs, by their released names."""

from functools import partial

import numpy as np
import pandas as pd

from jobfate.core.analysis import (
    comparison,
    coverage,
    fates,
    floor_plan,
    gaps,
    nodes,
    quality,
    requests,
    survival,
    usage,
)
from jobfate.core.analysis.diagnosis import case, context, exhausted, exited, queued, rules, stopped
from jobfate.core.analysis.timeline import Grid, held
from jobfate.core.analysis.timeline import queued as waiting
from jobfate.core.jobs.arrays import codes_of, floats
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.services import job, utilization
from jobfate.core.services.viewer import OPERATOR
from tests.contract.results import FILTERS

_RULES = {
    exhausted: "out_of_memory killed_for_memory timeout step_timeout",
    exited: "output_unwritable could_not_run signalled program_error step_failed completed",
    queued: "pending unfinished moved_on deadline dependency_failed",
    stopped: "node_failure preempted cancelled",
}


def of_tables(centre):
    data, window = centre.data(OPERATOR), FILTERS["period"].window
    jobs = data.jobs[data.jobs["cluster"] == "aurora"]
    codes, classes = codes_of(jobs["partition"]), len(jobs["partition"].cat.categories)
    ended, grid, cpus = jobs.dropna(subset="end_ts"), Grid.over(window, 2000), floats(jobs["cpus"])
    week = ((ended["end_ts"] - ended["end_ts"].min()) // 604_800).astype(int).to_numpy()
    sample = comparison.sample_of(ended, week > 12, week, ("user", "partition"))
    ran = jobs[survival.observed(jobs)]
    recorded = pd.DataFrame([{"basis": coverage.Basis.ENDED_ONLY, **window._asdict()}])
    load = np.full(grid.bins, 3000.0), grid.mean(held(jobs, cpus)), np.zeros(grid.bins), waiting(jobs, cpus * 50)
    calls = [
        *((check, jobs) for check in (fates.success_rate, fates.lost_cpu_hours, fates.bursts, fates.filled_limit)),
        *((check, jobs) for check in (quality.quality_warnings, quality.status_warnings, usage.waits_by_size)),
        *((check, jobs) for check in (requests.limit_use, requests.cpu_efficiency, requests.memory_efficiency)),
        (fates.ended_tally, jobs, "cpu", codes, classes),
        (requests.efficiencies, jobs, codes, classes),
        (usage.usage_by, jobs, window, "account"),
        (usage.hours_used, jobs, window, "cpus"),
        (usage.seconds_used, jobs, JobFilter().window),
        (coverage.covered_periods, recorded, jobs),
        (utilization.in_use, data, jobs, "nodes"),
        (nodes.suspect_nodes, jobs, data.placement),
        (floor_plan.floor_plan, jobs, data.placement, data.machine.nodes[:0], 0),
        (gaps.worst_gaps, grid, *load, jobs, 5),
        (survival.survival_by_class, ran, (ran["cpus"] > ran["cpus"].median()).to_numpy(int), 2, "success"),
        (
            comparison.by_class,
            ended,
            sample,
            (ended["cpus"] > ended["cpus"].median()).to_numpy(int),
            2,
            list(comparison.MEASURES),
        ),
    ]
    calls += [(measure.of, jobs) for measure in comparison.MEASURES.values()]
    return {f"call {number}": partial(*call) for number, call in enumerate(calls)}


def of_rules(centre):
    """Each rule of the diagnosis on each job of the real Slurm."""
    questions = {}
    for number in range(1, 60):
        attempts = job.find_jobs(centre, OPERATOR, str(number), ("sandbox",))
        for key in attempts["job_key"].unique()[:2]:
            whole = job.job_of(centre, OPERATOR, found=attempts, job_key=key)
            questions[f"job {number} {key}"] = partial(_verdicts, case.Case.of(whole.attempts, whole.steps))
    return questions


def _verdicts(its_case):
    verdict = rules.diagnose(its_case)
    by_rule = [getattr(module, name)(its_case) for module, names in _RULES.items() for name in names.split()]
    return [context.in_context(verdict, its_case), by_rule, list(map(case.recorded_step, its_case.steps))]
