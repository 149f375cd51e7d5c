"""Pages take turns. Dozens at once would spend a quarter of their time on handing the interpreter to one another."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

PAGES_AT_ONCE = 4
LONGEST_TURN_S = 2.0

_places = threading.Semaphore(PAGES_AT_ONCE)


@contextmanager
def taking_a_turn() -> Iterator[None]:
    """A page that takes longer than its turn goes on, but no longer keeps others waiting."""
    ended = threading.Event()

    def hold_the_place() -> None:
        ended.wait(LONGEST_TURN_S)
        _places.release()

    _places.acquire()
    try:
        threading.Thread(target=hold_the_place, daemon=True).start()
    except RuntimeError:  # the system allows no more threads
        _places.release()
    try:
        yield
    finally:
        ended.set()
