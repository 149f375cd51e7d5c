"""What pages, commands and routes all start from."""

from dataclasses import dataclass

from ..core.jobs.filters import JobFilter
from ..core.services.centre import Centre
from ..core.services.viewer import Viewer


@dataclass(frozen=True)
class Question:
    centre: Centre
    viewer: Viewer
    chosen: JobFilter

    @property
    def asking(self) -> tuple[Centre, Viewer, JobFilter]:
        """The first arguments of most services."""
        return self.centre, self.viewer, self.chosen
