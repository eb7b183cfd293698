"""Keeping prismo's frames from counting towards the script's recursion limit."""

import ctypes
import sys

is_limit_read = False
"""Whether the user's code may ask what the limit is."""


def discount(frames: int) -> None:
    """Let this thread go so much deeper."""
    if sys.version_info < (3, 12):  # There, C and Python share one count of the depth.
        for _ in range(frames):
            ctypes.pythonapi.Py_LeaveRecursiveCall()
    elif not is_limit_read:
        sys.setrecursionlimit(sys.getrecursionlimit() + frames)


def used() -> int:
    """How deep the caller is. Up to Python 3.11 that counts some calls in C too."""

    def room() -> int:
        try:
            return room() + 1
        except RecursionError:
            return 1

    if sys.version_info < (3, 12):
        return sys.getrecursionlimit() - room() - 1
    frame, count = sys._getframe(1), 1
    while frame.f_back is not None:
        frame, count = frame.f_back, count + 1
    return count
