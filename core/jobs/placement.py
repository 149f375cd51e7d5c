"""Which nodes each attempt held."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import Ints
from .hostlist import host_name

_NUMBER_BITS = 31


@dataclass(frozen=True)
class Placement:
    """Row `i` of the job table held spans `offsets[i]` to `offsets[i + 1]`.

    Span `j` is the nodes `hosts[first[j]]` to `hosts[last[j]]`.
    """

    hosts: list[str]
    offsets: Ints
    first: Ints
    last: Ints

    @classmethod
    def from_spans(cls, offsets: Ints, family: pd.Categorical, first: Ints, last: Ints) -> "Placement":
        """Number the hosts that the spans name, so that each span stays consecutive."""
        base = family.codes.astype(np.int64) << _NUMBER_BITS
        first_key, last_key = base + first, base + last
        reach = pd.Series(last_key).groupby(first_key).max()
        # Overlapping spans add only the hosts that no earlier span has reached.
        new_from = np.maximum(reach.index, reach.cummax().shift(fill_value=-1) + 1)
        keys = np.concatenate([np.empty(0, np.int64), *map(np.arange, new_from, reach.to_numpy() + 1)])
        families = list(family.categories)
        hosts = [host_name(families[k >> _NUMBER_BITS], k % (1 << _NUMBER_BITS)) for k in keys.tolist()]
        first_host = np.searchsorted(keys, first_key).astype(np.int32)
        return cls(hosts, offsets, first_host, first_host + (last - first).astype(np.int32))

    def spans_of(self, rows: Ints) -> tuple[Ints, Ints, Ints]:
        """For each span of these rows: its position in `rows`, its first and its last host."""
        owner, span = unroll(self.offsets[rows], self.offsets[rows + 1])
        return owner, self.first[span], self.last[span]


def unroll(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """All numbers of the ranges, each with the position of its range."""
    lengths = stops - starts
    position = np.repeat(np.arange(len(starts)), lengths)
    return position, np.arange(len(position)) + (starts - np.cumsum(lengths) + lengths)[position]
