"""Quantities in the words that people use."""

import math

from .clock import DAY_S, HOUR_S, MINUTE_S

NOT_KNOWN = "not known"


def known(value: object) -> bool:
    """Whether a cell of the job table holds something."""
    return value is not None and bool(value == value)  # NaN differs from itself


def say_duration(seconds: float) -> str:
    """Such as `45 s`, `12 min`, `2 h 30 min` or `3 d 4 h`."""
    if not math.isfinite(seconds):
        return NOT_KNOWN
    if round(seconds) < MINUTE_S:
        return f"{seconds:.0f} s"
    if seconds < 10 * MINUTE_S:
        return _two_units(round(seconds), MINUTE_S, "min", "s")
    if seconds < 2 * DAY_S:
        return _two_units(round(seconds / MINUTE_S), 60, "h", "min")
    return _two_units(round(seconds / HOUR_S), 24, "d", "h")


def _two_units(small_units: int, per_large: int, large_name: str, small_name: str) -> str:
    parts = zip(divmod(small_units, per_large), (large_name, small_name), strict=True)
    return " ".join(f"{amount:,} {name}" for amount, name in parts if amount)


def say_memory(size_mb: float) -> str:
    """Such as `500 MiB` or `7.8 GiB`."""
    if not math.isfinite(size_mb):
        return NOT_KNOWN
    return f"{size_mb:,.0f} MiB" if size_mb < 1024 else f"{size_mb / 1024:,.1f} GiB"


def say_share(share: float, decimals: int = 0) -> str:
    """A share from 0 to 1 as a percentage, which is never rounded to none or all."""
    if not math.isfinite(share):
        return NOT_KNOWN
    step = 10 ** -(decimals + 2)
    if 0 < share < step / 2:
        return f"under {step:.{decimals}%}"
    if 1 - step / 2 < share < 1:
        return f"over {1 - step:.{decimals}%}"
    return f"{share:.{decimals}%}"


def say_amount(amount: float) -> str:
    """Such as `0.4`, `8,120` or `1.3 million`."""
    if not math.isfinite(amount):
        return NOT_KNOWN
    if amount >= 1e6:
        return f"{amount / 1e6:,.1f} million"
    return f"{amount:,.0f}" if amount >= 10 or amount == int(amount) else f"{amount:.2g}"


def say_count(count: float, noun: str) -> str:
    """Such as `1 job` or `1,200 jobs`."""
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def ratio(part: float, whole: float) -> float:
    """A share, or NaN where there is no whole to take it of."""
    return float(part) / float(whole) if whole > 0 else math.nan


def slurm_duration(seconds: float) -> str:
    """As Slurm writes it: `[D-]HH:MM:SS`."""
    days, rest = divmod(math.ceil(seconds), DAY_S)
    clock = f"{rest // HOUR_S:02}:{rest % HOUR_S // MINUTE_S:02}:{rest % MINUTE_S:02}"
    return f"{days}-{clock}" if days else clock
