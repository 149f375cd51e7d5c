"""What pages, commands and routes all start from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core.access.viewer import Viewer
    from ..core.jobs.filters import JobFilter
    from ..core.runtime.centre import Centre


@dataclass(frozen=True)
class Question:
    centre: Centre
    viewer: Viewer
    chosen: JobFilter

    @property
    def asking(self) -> tuple[Centre, Viewer, JobFilter]:
        """The first arguments of most services."""
        return self.centre, self.viewer, self.chosen
