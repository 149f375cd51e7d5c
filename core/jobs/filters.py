"""Which jobs a question is about."""

import math
from dataclasses import dataclass, replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from ..errors import InputError
from .arrays import Bools, codes_of
from .clock import parse_moment
from .periods import Period

CLASS_FIELDS = ("cluster", "partition", "domain", "account", "user", "group", "qos", "outcome", "arm")


@dataclass(frozen=True)
class JobFilter:
    """An empty tuple allows every value."""

    cluster: tuple[str, ...] = ()
    partition: tuple[str, ...] = ()
    domain: tuple[str, ...] = ()
    account: tuple[str, ...] = ()
    user: tuple[str, ...] = ()
    group: tuple[str, ...] = ()
    qos: tuple[str, ...] = ()
    outcome: tuple[str, ...] = ()
    arm: tuple[str, ...] = ()  # of the agent's trial
    since_ts: float = -math.inf
    until_ts: float = math.inf

    @classmethod
    def as_typed(cls, zone: ZoneInfo, since: str | None, until: str | None, **fields: list[str] | None) -> "JobFilter":
        chosen = cls(
            **{field: tuple(values or ()) for field, values in fields.items()},
            since_ts=parse_moment(since, zone) if since else -math.inf,
            until_ts=parse_moment(until, zone) if until else math.inf,
        )
        if chosen.window.length_s <= 0:
            raise InputError(
                "The end, until, must be later than the start, since. For one whole day, give the next day."
            )
        return chosen

    @property
    def window(self) -> Period:
        return Period(self.since_ts, self.until_ts)

    def during(self, window: Period) -> "JobFilter":
        return replace(self, since_ts=window.start_ts, until_ts=window.end_ts)

    def narrowed(self, field: str, values: tuple[str, ...]) -> "JobFilter":
        return replace(self, **{field: values})  # type: ignore[arg-type]

    def machine_only(self) -> "JobFilter":
        """The same part of the machine and the same period, with everyone's jobs."""
        return JobFilter(self.cluster, self.partition).during(self.window)

    def counted(self, jobs: pd.DataFrame) -> Bools:
        """Attempts that ended in the period, or are unfinished and were there during it."""
        end_ts = jobs["end_ts"].to_numpy()
        return np.asarray(self.present(jobs) & ~(end_ts >= self.until_ts))

    def of_classes(self, jobs: pd.DataFrame) -> Bools:
        """Attempts with the chosen values, at any time."""
        chosen = np.ones(len(jobs), bool)
        for field in CLASS_FIELDS:
            if wanted := getattr(self, field):
                allowed = np.append(jobs[field].cat.categories.isin(wanted), False)
                chosen &= allowed.take(codes_of(jobs[field]))
        return chosen

    def present(self, jobs: pd.DataFrame) -> Bools:
        """Attempts that were queued or running at some time in the period."""
        chosen = self.of_classes(jobs)
        if math.isfinite(self.since_ts):
            chosen &= jobs["left_ts"].to_numpy() >= self.since_ts
        if math.isfinite(self.until_ts):
            chosen &= jobs["arrived_ts"].to_numpy() < self.until_ts
        return chosen
