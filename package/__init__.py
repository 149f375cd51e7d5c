"""jobfate: how a Slurm centre is used, why its jobs end as they do, and what other limits would change."""

import sys
from os import PathLike
from typing import TYPE_CHECKING

from jobfate.old_names import OldNameFinder

if TYPE_CHECKING:
    from jobfate.app.notebook import Home

sys.meta_path.insert(0, OldNameFinder())


def open(home: str | PathLike[str] | None = None, *, read_only: bool = True) -> "Home":  # noqa: A001
    """A home's data, for notebooks and scripts. Without a path, it is the one that the commands use."""
    from jobfate.app.notebook import Home

    return Home(home, read_only)
