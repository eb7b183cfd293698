"""Room on Python's stack for frames that the plain function lacks, and tracebacks without them."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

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


def merge_pieces(error: BaseException) -> None:
    """A piece of a compiled loop goes on with the frame before it, and takes its entry too."""
    entry = error.__traceback__
    while entry is not None and (second := entry.tb_next) is not None:
        if second.tb_next is not None and _goes_on(second.tb_frame, second.tb_next.tb_frame):
            entry.tb_next = second.tb_next
        else:
            entry = second


def _goes_on(frame: FrameType, later: FrameType) -> bool:
    code, piece = frame.f_code, later.f_code
    is_ours = code.co_freevars[:1] == (".fuse",) or code.co_varnames[:1] == (".frame",)
    is_same = (code.co_filename, code.co_qualname) == (piece.co_filename, piece.co_qualname)
    return is_ours and is_same and piece.co_varnames[:1] == (".frame",)


def _after_fork() -> None:
    """A thread that the child lacks may have held the lock."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
