"""After a large import, a shared server's pages stay on the earlier data until the usual answers are ready anew.

Otherwise every visitor would set off a scan of every month at once, and for minutes nobody would get a page.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial

from cachetools import LRUCache

from .cache import Cache
from .dataset import Dataset
from .helper import from_helper

FEWEST_NEW_ATTEMPTS = 50_000  # fewer, as from a sync, show at once
LONGEST_HANDOVER_S = 300

_MOST_QUESTIONS = 1500


class Questions:
    """The latest of the questions that are worth answering before anyone asks them again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: LRUCache[Hashable, tuple[int, Callable[[], object]]] = LRUCache(_MOST_QUESTIONS)

    def note(self, question: Hashable, answer: Callable[[], object]) -> None:
        with self._lock:
            self._answers[question] = self._answers.get(question, (0, answer))[0] + 1, answer

    def __contains__(self, question: Hashable) -> bool:
        with self._lock:
            return question in self._answers

    def most_asked_first(self) -> list[tuple[Hashable, Callable[[], object]]]:
        with self._lock:
            ranked = sorted(self._answers.items(), key=lambda item: -item[1][0])
        return [(question, answer) for question, (_, answer) in ranked]


@dataclass(frozen=True)
class DataVersion:
    """One version of a home's data, with what has been worked out from it."""

    state: Hashable  # of the database and of the snapshot's files
    dataset: Dataset
    own_changes: int  # that this process had made by then
    erasures: Hashable  # which database it is, and when a user was last forgotten
    answers: Cache = field(default_factory=Cache)
    asked: Questions = field(default_factory=Questions)


# For the version in that state, the number and the result of each answer that can be given.
WorkOut = Callable[[Hashable, list[Callable[[], object]]], Iterator[tuple[int, object]]]


class Handover:
    """Chooses the version that pages show. Any change other than the import itself shows at once, and ends the wait."""

    def __init__(self, latest: Callable[[], DataVersion], work_out: WorkOut) -> None:
        self._latest, self._work_out, self._lock = latest, work_out, threading.Lock()
        self._shown: DataVersion | None = None
        self._coming: DataVersion | None = None
        self._deadline_s = 0.0  # pages check it, since a busy server may starve the helper

    @property
    def is_under_way(self) -> bool:
        return self._coming is not None

    def version_to_show(self) -> DataVersion:
        latest = self._latest()  # a query, for which other pages must not queue
        with self._lock:
            if latest is not self._shown and latest is not self._coming:
                latest = self._latest()  # another page may have seen a newer one meanwhile
            if self._shown and latest is self._coming and time.monotonic() < self._deadline_s:
                return self._shown
            if self._shown and not self._coming and _is_large_import(self._shown, latest):
                self._coming, self._deadline_s = latest, time.monotonic() + LONGEST_HANDOVER_S
                threading.Thread(target=self._hand_over, args=(self._shown, latest), daemon=True).start()
                return self._shown
            self._shown, self._coming = latest, None
            return latest

    def _hand_over(self, shown: DataVersion, coming: DataVersion) -> None:
        try:
            for _ in range(2):  # the second time for what was first asked meanwhile
                self._answer_ahead(shown.asked, coming)
        finally:
            with self._lock:
                if self._coming is coming:
                    self._shown, self._coming = coming, None

    def _answer_ahead(self, questions: Questions, coming: DataVersion) -> None:
        asked = [
            (question, answer) for question, answer in questions.most_asked_first() if question not in coming.asked
        ]
        if not asked or self._coming is not coming:
            return
        with closing(from_helper(partial(self._work_out, coming.state, [answer for _, answer in asked]))) as results:
            for number, result in results:
                if self._coming is not coming:
                    break
                coming.answers.put(asked[number][0], result)
                coming.asked.note(*asked[number])


def _is_large_import(shown: DataVersion, latest: DataVersion) -> bool:
    return (
        latest is not shown
        and latest.dataset.attempts - shown.dataset.attempts >= FEWEST_NEW_ATTEMPTS
        and (latest.erasures, latest.own_changes) == (shown.erasures, shown.own_changes)
        and latest.dataset.rules == shown.dataset.rules
    )
