"""How one user's jobs fare."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ...access.viewer import Viewer
from ...analysis.diagnosis.case import Case
from ...analysis.diagnosis.rules import diagnose
from ...analysis.outcomes.rates import FATE_COLUMNS, success_rate
from ...analysis.outcomes.requests import EFFICIENCY_COLUMNS, limit_use, memory_efficiency
from ...jobs.arrays import floats
from ...jobs.filters import JobFilter
from ...jobs.outcomes import UNSUCCESSFUL, among, ran_and_ended
from ...runtime.cache import cached_per_viewer
from ...runtime.centre import Centre
from ...store.attempts import attempts_numbered, steps_of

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
    jobs = centre.data(viewer).load(chosen, [*FATE_COLUMNS, *EFFICIENCY_COLUMNS, "job_id"]).dropna(subset="job_id")
    ended = ran_and_ended(jobs)
    unsuccessful = jobs[ended & among(jobs["outcome"], UNSUCCESSFUL)].tail(JOBS_DIAGNOSED)
    numbers = floats(unsuccessful["job_id"].str.extract(r"(\d+)", expand=False).astype(float))
    with centre.database.connect() as connection:
        attempts = attempts_numbered(connection, numbers)
        steps = steps_of(connection, unsuccessful.index.to_numpy())
    steps_by_attempt = {key: list(own.itertuples()) for key, own in steps.groupby("attempt_id")}
    rows = attempts[attempts["attempt_id"].isin(unsuccessful.index)].itertuples()
    causes = Counter(diagnose(Case([row], steps_by_attempt.get(row.attempt_id, []))).cause for row in rows)
    memory = memory_efficiency(jobs)[ended]
    memory = memory[~np.isnan(memory)]
    return UserSummary(
        ended=int(ended.sum()),
        success_rate=success_rate(jobs),
        causes=causes.most_common(),
        limit_share=limit_use(jobs).median_share_used,
        memory_share=float(np.median(memory)) if len(memory) else np.nan,
    )
