"""Adapters that give the results of the first release under its names. Only `old_names.toml` points here."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def then(function: Callable[..., Any], convert: Callable[[Any], object]) -> Callable[..., Any]:
    """The same function, with its result converted."""
    return wraps(function)(lambda *args, **kwargs: convert(function(*args, **kwargs)))
