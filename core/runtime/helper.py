"""Runs a server's work in a niced process of its own. A thread would share the interpreter, and slow every page."""

import os
import subprocess
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from pickle import UnpicklingError
from typing import TypeVar

import cloudpickle

from .priority import NICENESS

_Result = TypeVar("_Result")


def from_helper(work: Callable[[], Iterable[_Result]]) -> Generator[_Result, None, None]:
    """What `work` yields there. It is copied with what it closes over. Closing the generator ends the process.

    If the process fails, the results just end, and its traceback is in the server's log.
    """
    # multiprocessing would run `__main__` again, which under Streamlit is a page.
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as helper:
        try:
            assert helper.stdin
            assert helper.stdout
            with suppress(BrokenPipeError, EOFError, UnpicklingError):
                with helper.stdin:
                    cloudpickle.dump(work, helper.stdin)
                while True:
                    yield cloudpickle.load(helper.stdout)
        finally:
            helper.kill()


def _main() -> None:
    os.nice(NICENESS)
    with suppress(BrokenPipeError, KeyboardInterrupt):  # the server has been stopped
        for result in cloudpickle.load(sys.stdin.buffer)():
            cloudpickle.dump(result, sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _main()
