"""Answers are worked out once for each version of the data, and shared by the viewers who may see them."""

import math
import threading
from bisect import bisect
from collections import ChainMap
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import is_dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

import cachetools
import numpy as np
import pandas as pd

from ..access.privacy import NAMED_FIELDS
from ..access.viewer import ANYONE, Viewer
from ..jobs.filters import JobFilter

if TYPE_CHECKING:
    from .centre import Centre

# By the size that their answers stay below. On a single shelf, a few replays would push out hundreds of small answers.
_SHELF_BYTES = {50 << 10: 40 << 20, 2 << 20: 80 << 20, math.inf: 140 << 20}
_MOST_ON_A_SHELF, _FEWEST_ON_A_SHELF = 4000, 6
_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


class _Shelves(ChainMap[Hashable, Any]):
    def __init__(self) -> None:
        super().__init__(*(cachetools.LRUCache(room, partial(_cost_bytes, room)) for room in _SHELF_BYTES.values()))

    def __setitem__(self, question: Hashable, answer: Any) -> None:
        self.maps[bisect(list(_SHELF_BYTES), _bytes_in(answer))][question] = answer


class Cache:
    """Whoever asks a question that is being answered waits for that answer."""

    def __init__(self) -> None:
        once = cachetools.cached(_Shelves(), lambda question, _: question, condition=threading.Condition())
        self._answer = once(lambda _, work_out: work_out())

    def get(self, question: Hashable, work_out: Callable[[], _Answer]) -> _Answer:
        return cast("_Answer", self._answer(question, work_out))

    def put(self, question: Hashable, answer: object) -> None:
        self.get(question, lambda: answer)


def _cost_bytes(room_bytes: int, answer: object) -> int:
    """Even the largest answer is kept, since a page asks for it again at each click."""
    return min(max(_bytes_in(answer), room_bytes // _MOST_ON_A_SHELF), room_bytes // _FEWEST_ON_A_SHELF)


def _bytes_in(answer: object) -> int:
    """Roughly, and only what arrays and tables hold."""
    if isinstance(answer, np.ndarray):
        return answer.nbytes
    if isinstance(answer, pd.DataFrame | pd.Series):
        return int(answer.size) * 6
    if is_dataclass(answer):
        answer = tuple(vars(answer).values())
    return sum(map(_bytes_in, answer[:50])) if isinstance(answer, list | tuple) else 0


def cached_per_viewer(
    service: Callable[Concatenate["Centre", Viewer, _Arguments], _Answer],
) -> Callable[Concatenate["Centre", Viewer, _Arguments], _Answer]:
    """Cache a service's answers by the viewer's scope, its arguments and the data's version."""

    @wraps(service)
    def cached(centre: "Centre", viewer: Viewer, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        question = (service, viewer.scope, args, tuple(kwargs.items()))
        is_for_many = viewer == ANYONE or viewer.sees_all
        return centre.remember(question, lambda: service(centre, viewer, *args, **kwargs), can_repeat=is_for_many)

    return cached


def cached(
    service: Callable[Concatenate["Centre", Viewer, _Arguments], _Answer],
) -> Callable[Concatenate["Centre", Viewer, _Arguments], _Answer]:
    """Likewise for an aggregate. Unless the question is about names, all users share one answer without any."""
    for_viewer = cached_per_viewer(service)

    @wraps(service)
    def shared(centre: "Centre", viewer: Viewer, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        is_personal = viewer.sees_all or _is_about_names((*args, *kwargs.values()))
        return for_viewer(centre, viewer if is_personal else ANYONE, *args, **kwargs)

    return shared


def _is_about_names(argument: object) -> bool:
    if isinstance(argument, JobFilter):
        return any(getattr(argument, field) for field in NAMED_FIELDS)
    if is_dataclass(argument):
        argument = tuple(vars(argument).values())
    return any(map(_is_about_names, argument)) if isinstance(argument, tuple) else argument in NAMED_FIELDS


class TwoThreads(ThreadPoolExecutor):
    """The arithmetic releases the GIL, so two threads nearly halve a wait."""

    def __init__(self) -> None:
        super().__init__(2)

    def begin(
        self, service: Callable[_Arguments, _Answer], *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Answer]:
        """In the caller's context, which says what version of the data it is on."""
        return self.submit(copy_context().run, lambda: service(*args, **kwargs))
