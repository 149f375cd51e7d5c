"""Where replays run: on this machine's cores, or on a Dask cluster. Scores do not depend on which."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from joblib import Parallel, delayed

from ...errors import InputError, JobfateError
from ..scenario.settings import Scenario
from .goal import Judge, Score, SearchData, score_of

_CONNECT_WITHIN_S = 10


@contextmanager
def judging(ground: SearchData, scheduler: str | None) -> Iterator[Judge]:
    if scheduler:
        with _on_dask(ground, scheduler) as judge:
            yield judge
        return
    # The engine releases the GIL, so threads use all cores and share one copy of the jobs.
    with Parallel(n_jobs=-1, prefer="threads") as parallel:
        yield lambda scenarios, weeks: list(
            parallel(delayed(score_of)(ground, scenario, weeks) for scenario in scenarios)
        )


@contextmanager
def _on_dask(ground: SearchData, scheduler: str) -> Iterator[Judge]:
    try:
        import dask
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A Dask cluster needs its library. Install it with: pip install 'dask[distributed]'"
        ) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_WITHIN_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JobfateError(f"No Dask scheduler answers at {scheduler}. Check the address.") from error
    with client:
        # As a task, and not as scattered data, it is made again if the workers that hold it die.
        shared = client.compute(dask.delayed(lambda scenario: scenario, pure=False)(ground))

        def judge(scenarios: Sequence[Scenario], weeks: tuple[int, int] | None) -> list[Score]:
            return list(
                client.gather([client.submit(score_of, shared, scenario, weeks, pure=False) for scenario in scenarios])
            )

        yield judge
