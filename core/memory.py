"""How the process uses glibc's allocator. With another C library, all this does nothing."""

import ctypes
from contextlib import suppress

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX, _ARENA_MAX = -1, -3, -4, -8  # mallopt's options
_LARGEST_REUSED_BYTES = 32 << 20  # as much as _MMAP_THRESHOLD takes
_COLUMNS_KEPT_FREE = 16


def reuse_memory(attempts: int = 0) -> None:
    """glibc hands every large array back to the system, and fetching it anew takes longer than most sums do."""
    options = {_TRIM_THRESHOLD: 2 * _LARGEST_REUSED_BYTES, _MMAP_THRESHOLD: _LARGEST_REUSED_BYTES, _ARENA_MAX: 1}
    if (column_bytes := 8 * attempts) > _LARGEST_REUSED_BYTES:
        options |= {_MMAP_MAX: 0, _TRIM_THRESHOLD: min(_COLUMNS_KEPT_FREE * column_bytes, 2**31 - 1)}
    with suppress(OSError, AttributeError):
        for option, value in options.items():
            ctypes.CDLL("libc.so.6").mallopt(option, value)


def give_back_free_memory() -> None:
    """Loading leaves more free memory behind than the table takes, which glibc would keep."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)
