"""Attempts and steps as readers make them: numbers are doubles and text is `str`, and NaN means missing."""

from enum import IntEnum

import numpy as np
import pandas as pd

from .columns import RECORDED, STEP, TEXT_KINDS, Kind, names_of

ATTEMPT_TEXT, STEP_TEXT = (names_of(columns, *TEXT_KINDS) for columns in (RECORDED, STEP))
ATTEMPT_NUMBERS = tuple(name for name in RECORDED if name not in ATTEMPT_TEXT)
STEP_NUMBERS = tuple(name for name in STEP if name not in STEP_TEXT)
FREE_TEXT = names_of(RECORDED, Kind.FREE_TEXT)

UNASSIGNED = "unassigned"
UNNAMED_CLUSTER = "cluster"


class Imprecision(IntEnum):
    """Bits for what an export left inexact or left out, which never replaces an exact value."""

    ZONE = 1  # local times, in a zone that was only assumed
    SECONDS = 2  # times cut to the minute by a spreadsheet
    MEMORY = 4  # rounded by --units
    EXIT = 8  # sacct text before 25.11 takes 128 off exit codes of 128 and over
    TEXT = 16  # cut to a fixed width
    ELAPSED = 32  # worked out from start and end, so it may include suspension


def conform(table: pd.DataFrame, text: tuple[str, ...], numbers: tuple[str, ...]) -> pd.DataFrame:
    """Give a table all these columns, with their types. Other columns stay as they are."""
    absent_text = pd.Series(index=table.index, dtype="str")
    absent_number = pd.Series(np.nan, index=table.index)
    columns = dict(table.items())
    for names, absent in ((text, absent_text), (numbers, absent_number)):
        for name in names:
            column = columns.get(name, absent)
            columns[name] = column if column.dtype == absent.dtype else column.astype(absent.dtype)
    return pd.DataFrame(columns, copy=False)


def as_attempts(table: pd.DataFrame) -> pd.DataFrame:
    """A table with every column of an attempt."""
    return conform(table, ATTEMPT_TEXT, ATTEMPT_NUMBERS)


def as_steps(table: pd.DataFrame) -> pd.DataFrame:
    """A table with every column of a step."""
    return conform(table, STEP_TEXT, STEP_NUMBERS)
