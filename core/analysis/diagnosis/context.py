"""What one record cannot show: the owner's other runs, and what happened around the job."""

from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from ...jobs.clock import WEEK_S
from ...jobs.hostlist import parse_spans
from ...jobs.outcomes import reached_limit
from ...jobs.sbatch import slurm_memory
from ...jobs.units import known, say_count, say_duration, say_memory, slurm_duration
from .case import HOW_TO_BE_WARNED, WARN_BEFORE_THE_END, Case, Row, Verdict

DIED_TOGETHER_WITHIN_S = 120

_FEWEST_WAITS = 5
_UNDER_WAY_AFTER_S = 300
_OWN_FAULTS = {"program_error", "signal", "segfault"}
_STREAKS = {"TIMEOUT": "timeout", "OUT_OF_MEMORY": "time out of memory", "FAILED": "failure"}
_ORDINALS = dict(enumerate(("second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth"), 2))


def series_of(job: Row, own: pd.DataFrame) -> pd.DataFrame:
    """The owner's other ended jobs of this name and size, in order of submission. Array siblings are not."""
    same_name = own["name"] == job.name if known(job.name) else own["name"].isna()
    alike = same_name & (own["cpus"] == job.cpus) & (own["job_number"] != job.job_number)
    return own[alike & (own["started"] == 1) & (own["is_last"] == 1) & own["end_ts"].notna()].sort_values("submit_ts")


def died_with(job: Row, ended_then: pd.DataFrame) -> pd.DataFrame:
    """Of other users' jobs that died at that moment, those that shared a node with it."""
    spans = parse_spans(job.node_list) if known(job.node_list) else ()

    def shares_a_node(node_list: str) -> bool:
        return any(
            a.family == b.family and a.first <= b.last and b.first <= a.last
            for a in spans
            for b in parse_spans(node_list)
        )

    # Jobs fail in their first moments all the time. It takes a fault to end those that were under way.
    under_way = (ended_then["elapsed_s"] >= _UNDER_WAY_AFTER_S) | (ended_then["state"] == "NODE_FAIL")
    others = ended_then[under_way].dropna(subset="node_list")
    return others[np.array([shares_a_node(node_list) for node_list in others["node_list"]], bool)]


def in_context(verdict: Verdict, case: Case) -> Verdict:
    for add in (_streak, _rerun, _fills_any_limit, _neighbours, _usual_wait):
        verdict = add(verdict, case)
    return verdict


def _with_evidence(verdict: Verdict, line: str) -> Verdict:
    return replace(verdict, evidence=[*verdict.evidence, line])


def _earlier(case: Case) -> list[Row]:
    """The latest first."""
    return [row for row in reversed(case.series) if row.submit_ts < case.job.submit_ts]


def _streak(verdict: Verdict, case: Case) -> Verdict:
    state = case.job.state
    count = 1 + len(list(takewhile(lambda row: row.state == state, _earlier(case))))
    if state not in _STREAKS or count < 2:
        return verdict
    which = f"the {_ORDINALS[count]} {_STREAKS[state]}" if count in _ORDINALS else f"{_STREAKS[state]} number {count:,}"
    return _with_evidence(verdict, f"This is {which} in a row among your jobs of this name and size.")


def _rerun(verdict: Verdict, case: Case) -> Verdict:
    """A later run that asked for more, needed it and completed is the best advice there is."""
    job = case.job
    reruns = [r for r in case.series if 0 <= r.submit_ts - job.end_ts <= WEEK_S][:5]
    for rerun in (r for r in reruns if r.state == "COMPLETED" and r.partition == job.partition and verdict.options):
        needed_longer = job.limit_s < rerun.elapsed_s and known(rerun.limit_s) and not _at_limit(rerun)
        if verdict.cause == "timeout" and needed_longer:
            had, options = say_duration(rerun.limit_s), {"time": slurm_duration(min(rerun.limit_s, case.max_limit_s))}
        elif verdict.cause == "out_of_memory" and rerun.req_mem_mb > job.req_mem_mb:
            node_mb = rerun.req_mem_mb / max(1, rerun.nodes)
            had, options = say_memory(rerun.req_mem_mb), {"mem": slurm_memory(node_mb, case.max_mem_mb)}
        else:
            continue
        line = f"The rerun with {had}, job {rerun.job_id}, completed in {say_duration(rerun.elapsed_s)}."
        return replace(_with_evidence(verdict, line), advice=["Ask for what the rerun had."], options=options)
    return verdict


def _at_limit(row: Row) -> bool:
    return bool(reached_limit(np.array(row.elapsed_s), np.array(row.limit_s)))


def _fills_any_limit(verdict: Verdict, case: Case) -> Verdict:
    if verdict.cause != "timeout" or not verdict.options or not _at_limit(case.job):
        return verdict
    later = [row for row in case.series if row.submit_ts > case.job.submit_ts]
    before, after = (list(takewhile(_at_limit, rows)) for rows in (_earlier(case), later))
    run = [*before, case.job, *after]
    if len(run) < 3 or "rerun" in verdict.advice[0]:
        return verdict
    line = f"{len(run):,} of these jobs in a row ran to their limit."
    # With a single limit and no clean stop, the job may simply never have had enough.
    if len({row.limit_s for row in run}) == 1 and all(row.state == "TIMEOUT" for row in run):
        advice = "If each run goes on from a checkpoint, this is expected, and no limit needs to change."
        return replace(_with_evidence(verdict, line), advice=[advice, f"Otherwise: {verdict.advice[0]}"])
    advice = "This job fills whatever time it gets, so more will not help. Have it save and stop before the end."
    return replace(_with_evidence(verdict, line), advice=[advice, HOW_TO_BE_WARNED], options=WARN_BEFORE_THE_END)


def _neighbours(verdict: Verdict, case: Case) -> Verdict:
    if not case.died_with or verdict.cause not in {*_OWN_FAULTS, "node_failure"}:
        return verdict
    users = len({row.user for row in case.died_with})
    line = (
        f"{say_count(len(case.died_with), 'job')} of {say_count(users, 'other user')} died on its nodes at that moment."
    )
    verdict = _with_evidence(verdict, line)
    if verdict.cause == "node_failure" or users < 2:
        return verdict
    return replace(
        verdict,
        certainty="possible",
        alternatives=[*verdict.alternatives, "node_failure"],
        advice=["The node may be at fault: submit it again as it is, and tell staff.", *verdict.advice],
    )


def _usual_wait(verdict: Verdict, case: Case) -> Verdict:
    if verdict.cause != "pending" or len(case.similar_waits_s) < _FEWEST_WAITS:
        return verdict
    median, most = map(say_duration, np.percentile(case.similar_waits_s, [50, 90]))
    jobs = f"Of the last {len(case.similar_waits_s):,} jobs of about this size in its partition"
    return _with_evidence(verdict, f"{jobs}, half waited up to {median}, and nine in ten up to {most}.")
