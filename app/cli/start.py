"""The entry point: loads the commands quickly, then runs one."""

import gc


def start() -> None:
    """The `jobfate` command."""
    # What the libraries create on import lives for good; collecting among it costs a quarter of a short command.
    gc.disable()
    from .main import main

    gc.freeze()
    gc.enable()
    main()
