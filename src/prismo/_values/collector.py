"""Keeping the garbage collector from work that makes many objects and no garbage."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uncollected() -> Iterator[None]:
    """So many new objects would set the collector going, through all of the program's."""
    is_paused = gc.isenabled() and threading.active_count() == 1
    try:
        if is_paused:
            gc.disable()
        yield
    finally:
        if is_paused:
            gc.enable()
