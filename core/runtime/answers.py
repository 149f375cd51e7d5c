"""Answers that were worked out from one version of the data, within a budget of memory."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import is_dataclass
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from .dataset import Dataset

_MOST_ANSWERS = 600
_BUDGET_BYTES = 100 << 20
# One question can need several large answers at once, however large they are.
_LARGE_ALWAYS_KEPT = 8
_LARGE_BYTES = 2 << 20
_Answer = TypeVar("_Answer")


class Answers:
    """Whoever asks a question that is being answered waits for that answer."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answers: OrderedDict[Hashable, Future[Any]] = OrderedDict()
        self._large_bytes: dict[Hashable, int] = {}
        self._asked: Counter[Hashable] = Counter()
        self._ways: dict[Hashable, Callable[[], Any]] = {}

    def popular(self, most: int) -> list[tuple[Hashable, Callable[[], Any]]]:
        """The questions that were asked most, with how they are worked out from whatever data is current."""
        with self._lock:
            return [(question, self._ways[question]) for question, _ in self._asked.most_common(most)]

    def to(self, question: Hashable, work_out: Callable[[], _Answer], can_repeat: bool = False) -> _Answer:
        mine: Future[Any] = Future()
        with self._lock:
            found = self._answers.setdefault(question, mine)
            self._answers.move_to_end(question)
            if can_repeat and (question in self._ways or len(self._ways) < _MOST_ANSWERS):
                self._asked[question] += 1
                self._ways[question] = work_out
        if found is mine:
            try:
                mine.set_result(work_out())
            except BaseException as error:
                mine.set_exception(error)
                with self._lock:
                    self._answers.pop(question, None)
                raise
            self._make_room(question, _bytes_in(mine.result()))
        return cast("_Answer", found.result())

    def _make_room(self, newest: Hashable, size_bytes: int) -> None:
        with self._lock:
            if size_bytes >= _LARGE_BYTES and newest in self._answers:
                self._large_bytes[newest] = size_bytes
            large = [question for question in self._answers if question in self._large_bytes]
            for question in large[:-_LARGE_ALWAYS_KEPT]:
                if sum(self._large_bytes.values()) > _BUDGET_BYTES:
                    del self._answers[question], self._large_bytes[question]
            while len(self._answers) > _MOST_ANSWERS:
                self._large_bytes.pop(self._answers.popitem(last=False)[0], None)


def _bytes_in(answer: object) -> int:
    """Roughly, and only what arrays and tables hold."""
    if isinstance(answer, np.ndarray):
        return answer.nbytes
    if isinstance(answer, pd.DataFrame | pd.Series):
        return int(answer.size) * 6
    if is_dataclass(answer) and not isinstance(answer, Dataset):
        answer = tuple(vars(answer).values())
    return sum(map(_bytes_in, answer[:50])) if isinstance(answer, list | tuple) else 0
