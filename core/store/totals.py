"""The columns of a rollup, and how the rollups of several months add up."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from .engine import run
from .sql import listed

_EXTREMES = {"first": "min", "last": "max"}
_AGGREGATES = _EXTREMES | {"count": "count"}


def totals_sql(by: Sequence[str], sums: Sequence[str]) -> str:
    """The columns of a rollup: its keys, `attempts`, and each sum.

    In place of a sum, `first_x` and `last_x` are the extremes of `x`, and `count_x` is how often it is known.
    """
    columns = [*(f'"{name}"' for name in by), "count(*) AS attempts"]
    for name in sums:
        prefix, _, rest = name.partition("_")
        columns.append(
            f"{_AGGREGATES[prefix]}({rest}) AS {name}" if prefix in _AGGREGATES else f"sum({name}::DOUBLE) AS {name}"
        )
    return ", ".join(columns)


def merged(cells: pa.Table, by: Sequence[str], coarser: Mapping[str, str], threads: int) -> pa.Table:
    """One row for the cells of several months that have the same keys."""
    keys = [f'{coarser.get(name, listed([name]))} AS "{name}"' for name in by]
    totals = []
    for name in cells.column_names[len(by) :]:
        total = f"{_EXTREMES.get(name.partition('_')[0], 'sum')}({name})"
        totals.append(f"{total}::BIGINT AS {name}" if cells[name].type == "int64" else f"{total} AS {name}")
    return run(f"SELECT {', '.join(keys + totals)} FROM cells GROUP BY ALL", threads, cells=cells)


def totals_of_nothing(schema: pa.Schema) -> pa.Table:
    """Without keys, SQL gives one row even for no attempts: counts are 0, and the rest is not known."""
    return pa.Table.from_pylist([{name: 0 for name in schema.names if name.startswith(("attempts", "count_"))}], schema)
