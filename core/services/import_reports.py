"""What became of past imports."""

from typing import Any

import pandas as pd

from ..store import catalog
from .centre import Centre
from .viewer import Role, Viewer

_IMPORTS_LISTED = 200


def past_imports(centre: Centre, viewer: Viewer) -> list[dict[str, Any]]:
    """The latest import reports, newest first."""
    viewer.require(Role.ADMIN)
    with centre.database.connect() as connection:
        return catalog.load_imports(connection, _IMPORTS_LISTED)


def listed_rows(centre: Centre, viewer: Viewer, import_id: int, most: int | None = None) -> pd.DataFrame:
    """The rows of an import that were rejected or doubted: line, rejected, reason and text."""
    viewer.require(Role.ADMIN)
    with centre.database.connect() as connection:
        return catalog.load_problems(connection, import_id, most)
