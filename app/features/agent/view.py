"""The agent's record, row by row."""

from collections.abc import Callable
from urllib.parse import urlencode

import pandas as pd

from ....core.jobs.arrays import rows_of
from ....core.services.agent.record import Health
from ...ui.frame import nothing
from ...ui.session import PageContext
from ...ui.tables import table
from .text import say_deed

_LABELS = {"job_id": "Job", "decided_ts": "Seen", "requested_s": "Asked for", "predicted_s": "Predicted"}
_ROWS_LISTED = 20_000


def _jobs(visit: PageContext, rows: pd.DataFrame, labels: dict[str, str], name: str) -> None:
    queries = [urlencode({"job": row.job_id, "on": row.cluster}) for row in rows_of(rows)]
    table(rows, _LABELS | {"runtime_s": "Ran"} | labels, name, visit.zone, queries)


def _actions(visit: PageContext, _health: Health, actions: pd.DataFrame) -> None:
    if actions.empty:
        nothing("No waiting job has been in the agent's scope yet.")
        return
    rows = actions.head(_ROWS_LISTED)
    _jobs(visit, rows.assign(deed=list(map(say_deed, rows_of(rows)))), {"deed": "What it did"}, "agent-actions")


def _underestimates(visit: PageContext, _health: Health, actions: pd.DataFrame) -> None:
    rows = actions[actions["overrun_s"] > 0].nlargest(_ROWS_LISTED, "overrun_s")
    if rows.empty:
        nothing("No job that has ended ran past its prediction.")
        return
    _jobs(
        visit, rows, {"overrun_s": "Overran by", "was_set": "Plan set", "delay_s": "Delay, at most"}, "underestimates"
    )


def _skipped(visit: PageContext, health: Health, _actions: pd.DataFrame) -> None:
    if not (skipped := health.cycle.get("skipped")):
        nothing("The last cycle skipped no waiting job.")
        return
    rows = pd.DataFrame(skipped.items(), columns=["reason", "jobs"])
    table(rows, {"reason": "Skipped in the last cycle, because", "jobs": "Jobs"}, "skipped-jobs", visit.zone)


TABS: dict[str, Callable[[PageContext, Health, pd.DataFrame], None]] = {
    "Actions": _actions,
    "Underestimates": _underestimates,
    "Skipped": _skipped,
}
