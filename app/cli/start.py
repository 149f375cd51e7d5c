"""The entry point: loads the commands quickly, then runs one."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 300_000


def start() -> None:
    """The `jobfate` command."""
    # What the libraries create on import lives for good; collecting among it costs a quarter of a short command.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from .main import main

    main()
