"""Lets a server's long work give way to its pages."""

import os
import sys

NICENESS = 10


def lower_thread_priority() -> None:
    if sys.platform == "linux":  # elsewhere it would slow the whole process
        os.nice(NICENESS)
