"""One cycle of the agent: read the queue once, follow up on known jobs, predict new ones, and set plans."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...access.viewer import OPERATOR
from ...errors import JobfateError
from ...jobs.arrays import records_in, rows_of
from ...jobs.clock import MINUTE_S, WEEK_S
from ...jobs.domains import assign_domains
from ...predict.runtime.model import HISTORY_JOBS, QUANTILE_COLUMNS, predict_pending
from ...runtime.centre import Centre
from ...slurm import site, time_min
from ...slurm.client import Slurm, SlurmError
from ...slurm.queue import TASKS_AN_ARRAY, QueuedJob, read_queue
from ...store import audit
from ...store.attempts import attempts_numbered
from ..models import history, training
from . import safety
from .readiness import PROLOG, mode_of, readiness
from .safety import CHANGED_STATES
from .scope import Scope, is_control

_ALLOWANCES_LAST_S = MINUTE_S
_FAILURES_IN_A_CYCLE = 5


class UnsafeError(JobfateError):
    """The site's configuration would let a change kill jobs."""


@dataclass
class Cycle:
    cluster: str
    applying: bool
    mode: str | None = None
    stopped: str | None = None
    pending: int = 0
    predicted: int = 0
    changed: int = 0
    released: int = 0
    skipped: dict[str, int] = field(default_factory=dict)


@contextmanager
def only_agent(centre: Centre, slurm: Slurm, apply: bool) -> Iterator["Agent"]:
    def refuse() -> None:
        raise JobfateError("Another agent is running on this data. Stop that one first.")

    with centre.database.exclusive("agent", refuse):
        yield Agent(centre, slurm, apply)


class Agent:
    """All that it must remember is in the audit table, so it can be killed at any moment."""

    def __init__(self, centre: Centre, slurm: Slurm, apply: bool) -> None:
        self._centre, self._database, self._slurm, self._apply = centre, centre.database, slurm, apply
        self._allowances: tuple[float, site.Allowances] | None = None
        self._is_checked = False

    def cycle(self) -> Cycle:
        config = site.read_config(self._slurm)
        queue, cycle = read_queue(self._slurm), Cycle(config.cluster, self._apply)
        if self._apply:
            safety.mend_missed_restores(self._centre, self._slurm, config.cluster, queue)
        cycle.mode, cycle.stopped = mode_of(self._centre, config), safety.why_stopped(self._centre, config.cluster)
        cycle.pending = sum(job.is_pending for job in queue.values())
        actions = self._close_ended(safety.current_actions(self._centre, config.cluster, queue), queue)
        self._add_runtimes(config.cluster)
        if self._apply and (cycle.stopped or not cycle.mode):
            cycle.released = safety.undo(self._centre, self._slurm, actions, queue)
        if not cycle.stopped:
            self._refuse_if_unsafe(config, cycle)
            scope = self._scope(config)
            self._follow_up(cycle, actions, queue, scope)
            self._predict_new(cycle, set(actions["job_id"]), queue, scope)
            self._set_plans(cycle, queue)
        beat = asdict(cycle) | {"ts": time.time(), "every_s": self._centre.settings.agent_every_s}
        audit.set_fact(self._database, config.cluster, "cycle", beat)
        return cycle

    def _refuse_if_unsafe(self, config: site.Config, cycle: Cycle) -> None:
        if self._apply and not (self._is_checked and cycle.mode):
            if not (checked := readiness(self._slurm, config, cycle.mode)).is_ready:
                raise UnsafeError(f"The agent will not change jobs here. {' '.join(checked.to_do)}")
            self._is_checked = True

    def _scope(self, config: site.Config) -> Scope:
        now_ts = time.time()
        if not self._allowances or now_ts - self._allowances[0] > _ALLOWANCES_LAST_S:
            self._allowances = now_ts, site.read_allowances(self._slurm, config.cluster)
        return Scope(
            self._centre.settings, config, self._allowances[1], [], now_ts, site.read_reservations(self._slurm)
        )

    def _close_ended(self, actions: pd.DataFrame, queue: dict[str, QueuedJob]) -> pd.DataFrame:
        """Returns the actions that stay open."""
        ended = []
        for row in rows_of(actions):
            if (job := queue.get(row.job_id)) and job.has_ended:
                ran = {"start_ts": job.start_ts, "runtime_s": job.run_s if job.run_s else math.nan}
                ended.append({"id": row.id, "is_open": False, **ran})
            elif not job and not (row.state in CHANGED_STATES and self._is_still_waiting(row.job_id)):
                ended.append({"id": row.id, "is_open": False, "start_ts": None, "runtime_s": None})
        audit.update_actions(self._database, ended)
        return actions[~actions["id"].isin([action["id"] for action in ended])]

    def _add_runtimes(self, cluster: str) -> None:
        """From accounting, for the jobs that left the queue before their end was seen."""
        lacking = audit.without_runtime(self._database, cluster, time.time() - WEEK_S)
        with self._database.connect() as connection:
            stored = attempts_numbered(connection, lacking["job_id"].str.extract(r"(\d+)")[0].to_numpy(float))
        stored = stored[(stored["cluster"] == cluster) & (stored["is_last"] == 1) & (stored["started"] == 1)]
        recorded = lacking[["id", "job_id", "submit_ts"]].merge(stored.drop(columns="submit_ts"), on="job_id")
        recorded = recorded[recorded["end_ts"] >= recorded["submit_ts"]].rename(columns={"elapsed_s": "runtime_s"})
        audit.update_actions(self._database, records_in(recorded[["id", "start_ts", "runtime_s"]]))

    def _is_still_waiting(self, job_id: str) -> bool:
        """A job whose record could not be trusted is missing from the listing too."""
        try:
            return time_min.glance(self._slurm, job_id).is_pending
        except SlurmError as error:
            return "invalid job id" not in str(error).lower()

    def _follow_up(self, cycle: Cycle, actions: pd.DataFrame, queue: dict[str, QueuedJob], scope: Scope) -> None:
        """Let go of a waiting job that its owner has changed, or that has left the scope."""
        for row in rows_of(actions):
            job = queue.get(row.job_id)
            if not job or not job.is_pending or (row.state == "released" and row.note != safety.WAS_STOPPED):
                continue
            if row.state == "released":
                audit.update_actions(self._database, [{"id": row.id, "state": "predicted", "note": None}])
            has_plan = job.time_min_s == row.predicted_s
            if row.state == "setting":  # the agent died around the call
                audit.update_actions(self._database, [{"id": row.id, "state": "set" if has_plan else "predicted"}])
            is_set = row.state == "set" or (row.state == "setting" and has_plan)
            was_changed = job.limit_s != row.requested_s or not (has_plan if is_set else math.isnan(job.time_min_s))
            note = "the site's mode changed" if is_set and row.mode != cycle.mode else scope.reason_to_skip(job)
            if not (note := "its owner changed it" if was_changed else note):
                continue
            if not is_set:
                audit.update_actions(self._database, [{"id": row.id, "state": "released", "note": note}])
            elif self._apply:
                cycle.released += safety.release(self._centre, self._slurm, row, job, note)

    def _predict_new(self, cycle: Cycle, known: set[str], queue: dict[str, QueuedJob], scope: Scope) -> None:
        new, skipped, tasks = [], Counter[str](), Counter[str]()
        for job in (job for job in queue.values() if job.is_pending):
            tasks[job.job_id.partition("_")[0]] += job.job_id in known
        for job in (job for job in queue.values() if job.is_pending and job.job_id not in known):
            array = job.job_id.partition("_")[0]
            if reason := "it has its own TimeMin" if job.time_min_s > 0 else scope.reason_to_skip(job):
                skipped[reason] += 1
            elif tasks[array] < TASKS_AN_ARRAY:
                tasks[array] += 1
                new.append(job)
        cycle.skipped, cycle.predicted = dict(skipped), len(new)
        if new:
            audit.add_actions(self._database, self._predicted(cycle, new))

    def _predicted(self, cycle: Cycle, new: list[QueuedJob]) -> pd.DataFrame:
        centre, secret = self._centre, self._database.secret()
        data, jobs = centre.data(OPERATOR), pd.DataFrame(map(vars, new)).assign(cluster=cycle.cluster)
        jobs = jobs.astype(dict.fromkeys(("user", "account", "group", "partition", "name"), "category"))
        jobs = jobs.assign(**{f"req_{name}": jobs[name] for name in ("cpus", "nodes", "gpus", "mem_mb")})
        jobs["domain"] = assign_domains(jobs, data.rules)
        with training.serving(centre) as served:
            predicted = predict_pending(served.latest, history.latest_jobs(centre, HISTORY_JOBS), jobs)
        runtime_s = predicted[QUANTILE_COLUMNS[centre.settings.agent_quantile]]
        planned_s = np.minimum(np.maximum(np.ceil(runtime_s / MINUTE_S), 1) * MINUTE_S, jobs["limit_s"])
        gains = planned_s < jobs["limit_s"]
        arms = [self._arm(job, secret) for job in new]
        note = np.where(planned_s.isna(), "too little history", "predicted to need all its time")
        return jobs[["cluster", "job_id", "submit_ts"]].assign(
            is_open=True,
            state="predicted",
            model=served.files.name,
            decided_ts=time.time(),
            requested_s=jobs["limit_s"],
            predicted_s=planned_s,
            arm=np.where(gains, arms, "none"),
            note=pd.Series(note).mask(gains),
        )

    def _arm(self, job: QueuedJob, secret: str) -> str:
        if not self._apply:
            return "dry run"
        return "control" if is_control(self._centre.settings, job, secret) else "agent"

    def _set_plans(self, cycle: Cycle, queue: dict[str, QueuedJob]) -> None:
        """The jobs nearest the head of the queue first, as far as the cap allows."""
        if not self._apply:
            return
        actions = audit.open_actions(self._database, cycle.cluster)  # with those that this cycle has added
        actions = actions[(actions["state"] == "predicted") & actions["arm"].isin(["agent", "dry run"])]
        due = [(row, job) for row in rows_of(actions) if (job := queue.get(row.job_id)) and job.is_pending]
        lately = audit.changes_since(self._database, cycle.cluster, time.time() - MINUTE_S)
        allowed, failures = max(self._centre.settings.agent_updates_a_minute - lately, 0), 0
        for row, job in sorted(due, key=lambda pair: -pair[1].priority)[:allowed]:
            if safety.why_stopped(self._centre, cycle.cluster):
                return
            try:
                cycle.changed += self._set_plan(cycle, row, job)
            except SlurmError:  # the next cycle sees whether it took effect
                if (failures := failures + 1) == _FAILURES_IN_A_CYCLE:
                    raise

    def _set_plan(self, cycle: Cycle, row: Any, job: QueuedJob) -> bool:
        if (arm := self._arm(job, self._database.secret())) == "control":  # first seen in a dry run
            audit.update_actions(self._database, [{"id": row.id, "arm": arm}])
            return False
        intent = {"id": row.id, "arm": arm, "state": "setting", "mode": cycle.mode, "changed_ts": time.time()}
        audit.update_actions(self._database, [intent])
        is_set = time_min.set_plan(self._slurm, job, row.predicted_s, for_prolog=cycle.mode == PROLOG)
        result = {"state": "set"} if is_set else {"state": "released", "note": "it started or changed first"}
        audit.update_actions(self._database, [{"id": row.id, **result}])
        return is_set
