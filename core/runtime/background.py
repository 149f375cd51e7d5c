"""Answers that take long are worked out in a niced thread, so that a page can show progress and be reloaded.

A thread shares the loaded jobs and the cache. A task's process would take longer to start than most replays take.
"""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from ..errors import JobfateError
from .centre import Centre, Progress
from .helper import from_helper
from .priority import lower_thread_priority

_Answer = TypeVar("_Answer")
_ABANDONED_AFTER_S = 10.0


class AbandonedError(JobfateError):
    """Nobody is waiting for the answer any more, and other work is."""


@dataclass
class Underway(Generic[_Answer]):
    answer: Future[_Answer] = field(default_factory=Future)
    fraction_done: float = 0.0
    message: str = ""
    watched_ts: float = field(default_factory=time.monotonic)

    def is_done_within(self, seconds: float) -> bool:
        self.watched_ts = time.monotonic()
        return bool(wait([self.answer], seconds).done)

    def report(self, fraction_done: float | None, message: str) -> None:
        self.fraction_done, self.message = fraction_done or 0.0, message
        if len(_underway) > 1 and time.monotonic() - self.watched_ts > _ABANDONED_AFTER_S:
            raise AbandonedError(
                "This was stopped to make room for other work, because no page was waiting for it. "
                "Reload the page to start it again."
            )


_underway: dict[Hashable, Underway[Any]] = {}
_one_renewal = threading.Lock()


def begin(centre: Centre, question: Hashable, work: Callable[[Progress], _Answer]) -> Underway[_Answer]:
    """Whoever asks a question that is under way joins it. The work itself must cache what should outlast it."""
    key, new = (centre, question), Underway[_Answer]()

    def answer() -> _Answer:
        # It is taken off the list before its end is known, or whoever asks again at once would get the old error.
        try:
            lower_thread_priority()
            return work(new.report)
        finally:
            del _underway[key]

    def run() -> None:
        try:
            new.answer.set_result(answer())
        except BaseException as error:
            new.answer.set_exception(error)

    if (underway := _underway.setdefault(key, new)) is new:
        try:
            threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
        except RuntimeError:  # the system allows no more threads
            del _underway[key]
            new.answer.set_exception(JobfateError("The server is too busy to begin this. Reload the page in a moment."))
    return underway


def renewed(
    centre: Centre, question: Hashable, current: Callable[[], _Answer], outgrown: Callable[[], _Answer | None]
) -> _Answer:
    """A model that is `current`, once for each version of the data.

    Fitting takes many seconds. So on a server that a centre shares, a model that is `outgrown` serves while a helper
    process stores the next one.
    """

    def store() -> list[None]:
        current()
        return []

    def store_in_turn() -> list[None]:
        with _one_renewal:
            return list(from_helper(store))

    if centre.is_shared and (earlier := outgrown()) is not None:
        begin(centre, question, lambda _: centre.remember((renewed, question), store_in_turn))
        return earlier
    return centre.remember(question, current)
