"""The services, called by their released names, and their results as plain JSON."""

import dataclasses
import datetime
import enum
import hashlib
import inspect
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import import_module

import numpy as np
import pandas as pd

from jobfate.core.errors import JobfateError
from jobfate.core.jobs.filters import JobFilter
from jobfate.core.jobs.periods import Period
from jobfate.core.services import (
    compare,
    domains,
    inventory,
    job,
    job_list,
    occupancy,
    predictions,
    saved,
    utilization,
    whatif,
)
from jobfate.core.services.viewer import OPERATOR, Role, Viewer
from jobfate.core.simulate.scenario import Scenario

AUGUST_TS, DAY_S = 1_785_542_400, 86_400
VIEWERS = {"operator": OPERATOR, "user": Viewer("user016", Role.USER), "pseudonyms": OPERATOR.with_pseudonyms()}
FILTERS = {
    "all": JobFilter(),
    "period": JobFilter(("aurora",), since_ts=AUGUST_TS, until_ts=AUGUST_TS + 70 * DAY_S),
    "classes": JobFilter(("aurora",), partition=("cpu", "small"), domain=("Bioinformatics", "Physics")),
    "one user": JobFilter(("aurora",), user=("user016",)),
    "sandbox": JobFilter(("sandbox",)),
}
CASES = [
    *(("operator", chosen) for chosen in FILTERS),
    *(("user", chosen) for chosen in ("all", "one user")),
    ("pseudonyms", "period"),
]

_LONGEST_LISTED = 24


def of_filter(centre, viewer, chosen):
    """Each question, with a function that answers it."""
    asked = [
        *("overview.summary", "overview.attention", "overview.against_before", "overview.median_wait_s"),
        *("outcomes.breakdown", "outcomes.status_notes", "outcomes.monthly_rates", "outcomes.bursts"),
        *("outcomes.limit_use", "outcomes.suspect_nodes", "outcomes.trend jobs", "outcomes.trend cpu"),
        *(f"outcomes.by_class {how}" for how in ("domain jobs", "user cpu", "partition elapsed")),
        *("outcomes.losses account", "outcomes.efficiency account"),
        *("occupancy.clusters_with_jobs", "occupancy.idle_gaps", "occupancy.waits_by_size", "occupancy.weekly_rhythm"),
        *("occupancy.usage_by account", "occupancy.usage_by domain"),
        *(f"utilization.utilization {resource}" for resource in ("cpus", "nodes", "gpus")),
        *("survival.curves domain machine", "survival.curves user success"),
        *("user_summary.user_summary", "inventory.matches", "inventory.unknown_names"),
    ]
    if chosen == FILTERS["period"]:  # for some other filters, the release's fit does not converge
        asked.append("survival.cox_ratios partition machine")
    questions = {line: _service(line, centre, viewer, chosen) for line in asked}
    drawn = chosen.narrowed("cluster", chosen.cluster or ("aurora",))
    for how in (("domain", "cpus"), ("user", "nodes"), ("outcome", "gpus", (0, 20))):
        questions[f"occupancy.timeline {how}"] = _call(occupancy.timeline, centre, viewer, drawn, *how)
    search = job_list.JobSearch(chosen)
    questions["job_list.find"] = _call(job_list.find, centre, viewer, search)
    questions["job_list.latest"] = _call(job_list.latest, centre, viewer, search, 30)
    questions["job_list.page_after"] = _call(job_list.page_after, centre, viewer, search, 1000, 30)
    questions["job_list.export"] = lambda: (
        [pd.concat(pages)] if (pages := [*job_list.export(centre, viewer, search)]) else []
    )
    return questions


def of_viewer(centre, viewer, job_ids):
    asking, aurora = (centre, viewer), JobFilter(("aurora",))
    asked = [
        *("inventory.inventory", "inventory.coverage", "inventory.quality aurora", "inventory.quality sandbox"),
        *("domains.rules", "saved.saved_scenarios", "occupancy.plan_of aurora", "occupancy.plan_of sandbox"),
        *(f"job.find_jobs {typed}" for typed in ("30", "44", "46", "50_3", *job_ids)),
    ]
    questions = {line: _service(line, *asking) for line in asked}
    questions["inventory.default_class"] = _call(inventory.default_class, *asking, ())
    for how in (("aurora", (), "cpus"), ("aurora", ("gpu",), "gpus")):
        questions[f"utilization.capacity {how}"] = _call(utilization.capacity, *asking, *how)
    questions["saved.change_dates"] = lambda: saved.change_dates(centre)
    questions["job.partition_bounds"] = lambda: job.partition_bounds(centre, "aurora", "gpu")
    questions["domains.preview"] = lambda: domains.preview(*asking, domains.rules(centre, OPERATOR)[1:])
    for typed in ("19", "30", "46", *job_ids):
        questions[f"job.one_job {typed}"] = _call(job.one_job, *asking, JobFilter(), typed)
        questions[f"job.verdict {typed}"] = _call(_on_job, job.verdict, *asking, typed)
    ranges = {"used_s": (60, 3600), "limit_s": (3600, 86400), "cpus": (2, 33), "hour_of_week": (9, 40)}
    ranges |= dict.fromkeys(("cpu_efficiency", "memory_efficiency"), (0.1, 0.5))
    ranges |= dict.fromkeys(("end_ts", "running_ts", "waiting_ts"), (AUGUST_TS, AUGUST_TS + 9 * DAY_S))
    searches = {name: job_list.JobSearch(ranges=((name, *ends),)) for name, ends in ranges.items()}
    searches |= {"name": job_list.JobSearch(name="A"), "node": job_list.JobSearch(node="node01")}
    questions |= {f"job_list.find {name}": _call(job_list.find, *asking, search) for name, search in searches.items()}
    months = [Period(AUGUST_TS + days * DAY_S, AUGUST_TS + (days + 30) * DAY_S) for days in (0, 60)]
    for name, sides in {
        "around": lambda: compare.around(*asking, aurora, AUGUST_TS + 30 * DAY_S, 6),
        "periods": lambda: compare.periods(aurora, *months),
        "groups": lambda: compare.groups(*asking, aurora, "partition", ("gpu",), ()),
    }.items():
        questions[f"compare {name}"] = _call(_compared, *asking, sides)
    questions["whatif"] = _call(_replayed, *asking, Scenario(limits="capped", cap_h=6, capacity=0.25))
    return questions


def of_model(centre, viewer, job_ids):
    asking = centre, viewer
    questions = {
        "predicted": _call(predictions.predicted, *asking),
        "trusted": _call(predictions.trusted, *asking, pd.Index(range(2000, 3000))),
        "domain_suggestions": _call(predictions.domain_suggestions, *asking),
        "explain_job": _call(_on_job, predictions.explain_job, *asking, job_ids[0]),
        "whatif": _call(_replayed, *asking, Scenario(limits="predicted", capacity=0.25)),
    }
    return questions | {
        f"similar_jobs {typed}": _call(_on_job, predictions.similar_jobs, *asking, typed) for typed in job_ids
    }


def _service(line, *arguments):
    """A line has the released module and function, and then any further arguments."""
    name, *more = line.split()
    module, function = name.split(".")
    return _call(getattr(import_module(f"jobfate.core.services.{module}"), function), *arguments, *more)


def _call(function, *arguments):
    return lambda: function(*arguments)


def _on_job(function, centre, viewer, typed):
    return function(centre, viewer, job.one_job(centre, viewer, JobFilter(), typed)[0])


def _compared(centre, viewer, make_sides):
    asking = centre, viewer, make_sides()
    return [
        compare.compare(*asking),
        compare.by_class(*asking, "account"),
        compare.outcomes(*asking),
        compare.curves(*asking),
    ]


def _replayed(centre, viewer, scenario):
    result = whatif.simulate(centre, viewer, FILTERS["period"], scenario)
    return [result, whatif.winners(result, "account"), whatif.timelines(result, "domain")]


def answers(questions, old=None):
    answered = {}
    for label, ask in questions.items():
        try:
            answered[label] = plain(ask(), old and old.get(label))
        except JobfateError as error:
            answered[label] = {"raises": type(error).__name__}
    return answered


def plain(value, like=None):
    """`like` is what was recorded: of an object, only the attributes in it are asked for."""
    if isinstance(value, enum.Enum | np.generic):
        value = value.value if isinstance(value, enum.Enum) else value.item()
    if value is pd.NA or value is pd.NaT or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime.date | datetime.timedelta | datetime.tzinfo | pd.Period | pd.Interval):
        return str(value)
    return _plain_whole(value, like)


def _plain_whole(value, like):
    within = like if isinstance(like, dict) else {}
    if "attributes" in within:
        kept = {name: old for name, old in within["attributes"].items() if hasattr(value, name)}
        return {"attributes": {name: plain(getattr(value, name), old) for name, old in kept.items()}}
    if isinstance(value, pd.DataFrame):
        return {"index": _array(value.index), "columns": {str(name): _array(value[name]) for name in value}}
    if isinstance(value, pd.Series):
        return {"index": _array(value.index), "values": _array(value)}
    if isinstance(value, np.ndarray | pd.Index | pd.api.extensions.ExtensionArray | range):
        return _array(value)
    if isinstance(value, Mapping):
        return {"keys": [str(key) for key in value]} | {
            f"[{key}]": plain(inner, within.get(f"[{key}]")) for key, inner in value.items()
        }
    if isinstance(value, list | tuple | set | frozenset | Iterator) and not hasattr(value, "_fields"):
        items = sorted(value) if isinstance(value, set | frozenset) else value
        olds = dict(enumerate(like)) if isinstance(like, list) else {}
        return [plain(inner, olds.get(position)) for position, inner in enumerate(items)]
    return {"attributes": {name: plain(getattr(value, name)) for name in _attributes(value)}}


def _attributes(value):
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
    else:
        names = list(getattr(value, "_fields", None) or getattr(value, "__dict__", ()))
    names += [
        name for name, _ in inspect.getmembers(type(value), lambda it: isinstance(it, property | cached_property))
    ]
    # A replay's stage is its working state, and no answer. A scenario as replayed is a scenario, without end.
    return [name for name in names if not name.startswith("_") and name not in {"stage", "as_replayed"}]


def _array(values):
    """The same for any dtype that holds the same values."""
    array = np.asarray(values)
    items = None if array.dtype.kind in "biuf" else [plain(item) for item in np.asarray(values, object).ravel()]
    if array.size <= _LONGEST_LISTED:
        return [plain(item) for item in array.ravel()] if items is None else items
    if items is not None and any(isinstance(item, str | list | dict) for item in items):
        return {"shape": list(array.shape), "first": items[:3], "digest": _digest(repr(items).encode())}
    numbers = np.array(array if items is None else items, float).ravel()
    finite = np.where(np.isfinite(numbers), numbers, 0) + 0.0
    weights = 1 + np.arange(len(finite)) * 0.6180339887 % 1
    summary = {
        "shape": list(array.shape),
        "unknown": int(np.isnan(numbers).sum()),
        "infinite": int(np.isinf(numbers).sum()),
        "sum": float(finite.sum()),
        "weighted sum": float(np.abs(finite) @ weights),
    }
    return summary if (finite % 1).any() else summary | {"digest": _digest(finite.astype("<f8").tobytes())}


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:12]
