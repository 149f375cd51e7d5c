"""How one user's jobs fare."""

from collections import Counter
from dataclasses import dataclass

from ...access.viewer import Viewer
from ...analysis.outcomes.rates import FATE_KEYS, success_rate
from ...jobs.filters import JobFilter
from ...runtime.cache import cached_per_viewer
from ...runtime.centre import Centre
from ...store.sql import all_of
from .listing import causes_of

JOBS_DIAGNOSED = 200


@dataclass(frozen=True)
class UserSummary:
    ended: int
    success_rate: float
    causes: list[tuple[str, int]]  # of the latest jobs that did not complete, commonest first
    limit_share: float  # what the typical job uses of its request
    memory_share: float


@cached_per_viewer
def user_summary(centre: Centre, viewer: Viewer, chosen: JobFilter) -> UserSummary:
    data = centre.data(viewer)
    ended = all_of("ran_and_ended", data.visible_sql)
    cells = data.rollup(chosen, FATE_KEYS, where=ended)
    latest = data.load(chosen, [], all_of(ended, "NOT completed"), "attempt_id DESC", JOBS_DIAGNOSED)
    return UserSummary(
        ended=int(cells["attempts"].sum()),
        success_rate=success_rate(cells),
        causes=Counter(causes_of(data, latest.index.to_numpy()[::-1])).most_common(),
        limit_share=data.median(chosen, "limit_share", ended),
        memory_share=data.median(chosen, "memory_efficiency", ended),
    )
