"""A column's name gives its format: `_s` is a duration, `_ts` a moment, `share` or `rate` a percentage."""

import pandas as pd

from ...core.jobs.units import known, say_amount, say_duration, say_share

NOTHING = "–"


def is_share(column: str) -> bool:
    return bool({"share", "rate", "efficiency", "asked"} & set(column.split("_")))


def say_cell(column: str, value: object) -> str:
    if not known(value):
        return NOTHING
    if not isinstance(value, int | float):
        return str(value)
    if column.endswith("_s"):
        return say_duration(value)
    return say_share(value, 1) if is_share(column) else say_amount(value)


def in_words(rows: pd.DataFrame, labels: dict[str, str]) -> pd.DataFrame:
    """The columns in `labels`, under those labels, with every cell as text."""
    cells = [[say_cell(column, value) for value in rows[column].tolist()] for column in labels]
    return pd.DataFrame(list(zip(*cells, strict=True)), columns=list(labels.values()))


def say_signed(amount: float, size: str) -> str:
    """`size` is the amount in words, without its sign."""
    return size if not any(digit in size for digit in "123456789") else f"{'−' if amount < 0 else '+'}{size}"
