"""How the process uses glibc's allocator. With another C library, all this does nothing."""

import ctypes
from contextlib import suppress

# M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX. Keeping even larger arrays on the heap only fragments it.
_MALLOC_OPTIONS = {-1: 64 << 20, -3: 32 << 20, -8: 1}


def reuse_memory() -> None:
    """glibc hands every large array back to the system, and fetching it anew takes longer than most sums do."""
    with suppress(OSError, AttributeError):
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL("libc.so.6").mallopt(option, value)


def give_back_free_memory() -> None:
    """Loading leaves more free memory behind than the table takes, which glibc would keep."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)
