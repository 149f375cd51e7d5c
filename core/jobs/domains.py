"""A job's field of science, from ordered rules."""

import re
from collections.abc import Sequence
from fnmatch import translate
from typing import NamedTuple

import numpy as np
import pandas as pd

from .arrays import Bools, Ints, codes_of

UNCERTAIN = "Uncertain"
DEFAULT_DOMAINS = (
    "Astrophysics",
    "Bioinformatics",
    "Biophysics",
    "Energetics",
    "Geophysics",
    "IT",
    "Mechanical engineering",
    "Mechanics",
    "Physics",
    "Radiophysics",
)
RULE_FIELDS = ("account", "group", "user", "partition", "name")


class DomainRule(NamedTuple):
    """Jobs whose `field` matches `pattern` (with `*` and `?`, in any case) belong to `domain`."""

    field: str
    pattern: str
    domain: str


def first_matching_rule(jobs: pd.DataFrame, rules: Sequence[DomainRule]) -> Ints:
    """For each job, the position of the first rule that matches; `len(rules)` if none does."""
    first = np.full(len(jobs), len(rules), np.int32)
    for field in {rule.field for rule in rules}:
        values = jobs[field].cat.categories.str.lower()
        by_value = np.full(len(values) + 1, len(rules), np.int32)
        for position, rule in reversed(list(enumerate(rules))):
            if rule.field == field:
                by_value[:-1][_matches(values, rule.pattern.lower())] = position
        np.minimum(first, by_value[codes_of(jobs[field])], out=first)
    return first


def _matches(values: pd.Index, pattern: str) -> Bools:
    if not {"*", "?"} & set(pattern):
        return np.asarray(values == pattern)
    # Brackets are common in job names, so they stay literal.
    match = re.compile(translate(pattern.replace("[", "[[]"))).match
    return np.array([match(value) is not None for value in values.tolist()], bool)


def domain_names(rules: Sequence[DomainRule]) -> list[str]:
    """The domains that the rules give, with Uncertain last."""
    return [*sorted({rule.domain for rule in rules} - {UNCERTAIN}), UNCERTAIN]


def assign_domains(jobs: pd.DataFrame, rules: Sequence[DomainRule]) -> pd.Series:
    """Each job's domain, as a categorical with Uncertain last."""
    domains = pd.Index(domain_names(rules))
    code_of_rule = domains.get_indexer(pd.Index([*(rule.domain for rule in rules), UNCERTAIN]))
    codes = code_of_rule[first_matching_rule(jobs, rules)]
    return pd.Series(pd.Categorical.from_codes(codes, domains), index=jobs.index)
