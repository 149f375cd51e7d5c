"""How services avoid waiting: an answer is worked out once, and several side by side."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import is_dataclass
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from ..access.privacy import NAMED_FIELDS
from ..access.viewer import ANYONE, Viewer
from ..jobs.filters import JobFilter
from .centre import Centre

_Arguments = ParamSpec("_Arguments")
_Answer = TypeVar("_Answer")


def cached_per_viewer(
    service: Callable[Concatenate[Centre, Viewer, _Arguments], _Answer],
) -> Callable[Concatenate[Centre, Viewer, _Arguments], _Answer]:
    """Cache a service's answers by the viewer's scope, its arguments and the data's version."""

    @wraps(service)
    def cached(centre: Centre, viewer: Viewer, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        question = (service, viewer.scope, args, tuple(kwargs.items()))
        return centre.remember(question, lambda: service(centre, viewer, *args, **kwargs), can_repeat=viewer == ANYONE)

    return cached


def cached(
    service: Callable[Concatenate[Centre, Viewer, _Arguments], _Answer],
) -> Callable[Concatenate[Centre, Viewer, _Arguments], _Answer]:
    """Likewise for an aggregate. Unless the question is about names, all users share one answer without any."""
    for_viewer = cached_per_viewer(service)

    @wraps(service)
    def shared(centre: Centre, viewer: Viewer, /, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Answer:
        is_own = viewer.sees_all or _is_about_names((*args, *kwargs.values()))
        return for_viewer(centre, viewer if is_own else ANYONE, *args, **kwargs)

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
