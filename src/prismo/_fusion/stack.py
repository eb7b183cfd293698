"""Room on Python's stack for prismo's own frames, which the plain function would not have had."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.RLock()
_users: set[object] = set()
_limits = 0, 0


@contextmanager
def headroom() -> Iterator[None]:
    """Raise the recursion limit. A level of a recursive fused function takes up to four frames."""
    global _limits
    token = object()
    try:
        with _lock:
            _users.add(token)
            if (usual := sys.getrecursionlimit()) != _limits[1]:
                _limits = usual, usual + min(max(3 * usual, 3000), 9000)
                sys.setrecursionlimit(_limits[1])
        yield
    finally:
        with _lock:
            _users.discard(token)
            if not _users and sys.getrecursionlimit() == _limits[1]:
                sys.setrecursionlimit(_limits[0])
                _limits = 0, 0


def _after_fork() -> None:
    """A thread that the child lacks may have held the lock."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
