"""Classes that jobs are compared by."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Floats, Ints, codes_of, counts_of
from .outcomes import OUTCOME_LABELS

CLASS_LABELS = {
    "domain": "Domain",
    "account": "Account",
    "group": "Group",
    "user": "User",
    "partition": "Partition",
    "qos": "QOS",
    "outcome": "Outcome",
}
OTHERS = "All others"
MOST_CLASSES = 12
SIZE_BAND_TOPS = [4**power for power in range(12)]  # in CPUs


@dataclass(frozen=True)
class Classes:
    """Each job's class, with the small ones folded into a last class of all others."""

    field: str
    codes: Ints
    labels: list[str]
    members: list[tuple[str, ...]]  # the field's values in each class, for filtering by it

    def codes_in(self, jobs: pd.DataFrame) -> Ints:
        """The classes of other jobs. One of no class is in the last."""
        code_of = {value: code for code, values in enumerate(self.members[:-1]) for value in values}
        codes = [code_of.get(value, len(self.members) - 1) for value in jobs[self.field].cat.categories]
        return np.array(codes, np.int16)[codes_of(jobs[self.field])]


def class_label(field: str, value: str) -> str:
    """A value as a legend shows it. SWF has numbers for names, which need their noun."""
    if field == "outcome":
        return OUTCOME_LABELS[value]
    return f"{field} {value}" if value.isdigit() else value


def largest_classes(jobs: pd.DataFrame, field: str, weights: Floats | None = None, most: int = MOST_CLASSES) -> Classes:
    """At most `most` classes: those with the most weight, or else the most jobs."""
    values = list(jobs[field].cat.categories)
    value_codes = codes_of(jobs[field])
    size = np.bincount(value_codes, counts_of(jobs), len(values))
    weight = size if weights is None else np.bincount(value_codes, weights, len(values))
    ranked = [code for code in np.argsort(-weight, kind="stable") if size[code]]
    kept = sorted(ranked if len(ranked) <= most else ranked[: most - 1])
    class_of_value = np.full(len(values), len(kept), np.int16)
    class_of_value[kept] = np.arange(len(kept))
    labels = [class_label(field, values[code]) for code in kept]
    members: list[tuple[str, ...]] = [(values[code],) for code in kept]
    if len(kept) < len(ranked):
        labels.append(OTHERS)
        members.append(tuple(values[code] for code in ranked[len(kept) :]))
    return Classes(field, class_of_value[value_codes], labels, members)


def size_bands(cpus: Floats) -> tuple[Ints, list[tuple[int, int]]]:
    """Each job's band of CPUs, and the fewest and most of each. They grow fourfold."""
    most = np.array(SIZE_BAND_TOPS)
    return np.searchsorted(most[:-1], cpus), list(zip([1, *(most[:-1] + 1).tolist()], most.tolist(), strict=True))


def size_label(fewest: int, most: int) -> str:
    return f"{most:,}" if fewest == most else f"{fewest:,}–{most:,}"
