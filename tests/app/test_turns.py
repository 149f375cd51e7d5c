"""Only a few pages run at once, and none can hold the others up for long."""

from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress

import pytest

from jobfate.app.ui import turns


def page():
    with turns.taking_a_turn():
        return "drawn"


def take_every_place(stack):
    for _ in range(turns.PAGES_AT_ONCE):
        stack.enter_context(turns.taking_a_turn())


@pytest.fixture
def visitor():
    with ThreadPoolExecutor(1) as thread:
        yield thread


def test_a_page_waits_for_a_place_which_even_a_failing_page_gives_up(visitor, monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_TURN_S", 120)
    with suppress(ValueError), ExitStack() as stack:
        take_every_place(stack)
        assert not wait([waiting := visitor.submit(page)], 0.3).done
        raise ValueError
    assert waiting.result(60) == "drawn"


def test_pages_that_hang_do_not_keep_others_out(visitor, monkeypatch):
    monkeypatch.setattr(turns, "LONGEST_TURN_S", 0.05)
    with ExitStack() as stack:
        take_every_place(stack)
        assert visitor.submit(page).result(60) == "drawn"
