"""What `fuse` tells `prismo run --report`. It is kept apart so that it imports no NumPy."""

from __future__ import annotations

import threading
from collections import Counter, deque
from typing import Any, TypeAlias

Charges: TypeAlias = "tuple[Any, int, Charges] | None"
"""Some operations, from the last back: its place, an estimate of its time, and those before it."""

_QUEUE = 256


class Findings:
    """A `where` is a file's base name, a colon and a line."""

    def __init__(self) -> None:
        self.breaks: Counter[Any] = Counter()
        """By the name, the `where` and the reason of an operation that ran eagerly."""
        self.notes: Counter[str] = Counter()
        self.bypasses: dict[tuple[str, int], str] = {}
        """By a function's file and first line, why calls of it are simply made."""
        self.flush: Charges = None
        """The work of the main thread's latest flush."""
        self.queue: deque[Charges] = deque(maxlen=_QUEUE)
        """The latest work that the main thread has handed to a library or to kernels."""
        self.unfused: set[tuple[str, int]] = set()
        """The lines that have handed large operations to a library."""
        self._main = threading.get_ident()

    def flushing(self, charges: Charges) -> None:
        if threading.get_ident() == self._main:
            self.flush = charges
            self.queue.append(charges)

    def calling(self, place: Any, work: int) -> None:
        if threading.get_ident() == self._main:
            self.unfused.add((place.filename, place.line))
            self.queue.append((place, work, None))


current: Findings | None = None
