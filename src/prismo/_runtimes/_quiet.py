"""Keeping a broken library or driver from writing to the user's terminal."""

import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

_lock = threading.RLock()


class _Muted:
    """A stream that drops one thread's text. A library may keep it, so it can be unmuted."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self.thread: int | None = threading.get_ident()

    def write(self, text: str) -> Any:
        return len(text) if threading.get_ident() == self.thread else self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def quiet() -> Iterator[None]:
    """Drop what this thread prints, and nothing that another does."""
    with _lock, ExitStack() as stack:
        for name, descriptor in (("stdout", 1), ("stderr", 2)):
            if getattr(sys, name) is None:
                continue
            stack.enter_context(_mute_stream(name))
            # C code writes to the descriptor, which every thread shares.
            if threading.active_count() == 1:
                with suppress(AttributeError, OSError, ValueError):  # It is closed, or no file.
                    getattr(sys, name).flush()
                    stack.enter_context(_mute_descriptor(descriptor))
        yield


@contextmanager
def _mute_stream(name: str) -> Iterator[None]:
    stream = getattr(sys, name)
    setattr(sys, name, muted := _Muted(stream))
    try:
        yield
    finally:
        muted.thread = None
        if getattr(sys, name) is muted:
            setattr(sys, name, stream)


@contextmanager
def _mute_descriptor(descriptor: int) -> Iterator[None]:
    saved = os.dup(descriptor)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)
