"""Holding back the code that Python runs unasked: signals' handlers, and the garbage collector.

Either would see arrays whose writes are pending, and an exception from a handler could come
between any two steps of a flush. So they wait for a point at which all work is finished.
"""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

# The public functions make enums of their results, which for all signals takes longer than a whole
# small call in `fused_calls.py`. They are thin covers of these.
_plain: Any = sys.modules.get("_signal", signal)
_NUMBERS = sorted(map(int, signal.valid_signals()), key=signal.SIGINT.__ne__)
# Setting a handler also resets what `siginterrupt`, `faulthandler` or a C library has set up.
_sigaction = ctypes.PyDLL(None).sigaction if os.name == "posix" else lambda *args: None
_actions = {number: (ctypes.c_uint64 * 32)() for number in _NUMBERS}
_scan: tuple[list[Any], list[tuple[int, Any]]] = [], []
_holds: list[Hold] = []

CAUGHT: list[int] = []
"""The signals that are waiting."""


class Abandoned(BaseException):
    """Ctrl-C has ended a wait. Its signal is held all the same."""


class Hold:
    """Only the main thread runs handlers, and only one hold is ever in force."""

    _is_waiting = _collects = False

    def __init__(self) -> None:
        self._handlers: list[tuple[int, Any]] = []

    def begin(self) -> None:
        global _scan
        if _holds or threading.get_ident() != threading.main_thread().ident:
            return
        _holds.append(self)
        if (found := [*map(_plain.getsignal, _NUMBERS)]) != _scan[0]:
            _scan = found, [pair for pair in zip(_NUMBERS, found, strict=True) if callable(pair[1])]
        for pair in _scan[1]:
            _sigaction(pair[0], None, _actions[pair[0]])
            self._handlers.append(pair)
            _plain.signal(pair[0], self._catch)
        self.stop_collector()

    def _catch(self, number: int, frame: FrameType | None) -> None:
        if number not in CAUGHT:
            CAUGHT.append(number)
        if self._is_waiting and (number, signal.default_int_handler) in self._handlers:
            self._is_waiting = False
            raise Abandoned

    def waiting_for(self, work: Callable[[], T]) -> T:
        """Ctrl-C ends this with `Abandoned`."""
        try:
            self._is_waiting = True
            return work()
        finally:
            self._is_waiting = False

    def stop_collector(self) -> None:
        if self in _holds and gc.isenabled():
            self._collects = True
            gc.disable()

    def start_collector(self) -> None:
        if self._collects:
            self._collects = False
            gc.enable()

    def end(self) -> None:
        """Put the handlers back, and run those whose signals came."""
        if self in _holds:
            _holds.clear()
            try:
                self._restore()
            finally:  # One that is back may have raised.
                if self._handlers:
                    self._restore()
                if CAUGHT:
                    _deliver(_user_s_frame())

    def _restore(self) -> None:
        self.start_collector()
        while self._handlers:
            number, handler = self._handlers[-1]
            if _plain.getsignal(number) == self._catch:
                _plain.signal(number, handler)
            _sigaction(number, _actions[number], None)
            del self._handlers[-1]


def _deliver(frame: FrameType | None) -> None:
    if CAUGHT:
        number = CAUGHT.pop(0)
        try:
            handler: Callable[..., Any] | int | None = signal.getsignal(number)
            if callable(handler):
                handler(number, frame)
        finally:
            _deliver(frame)


def _user_s_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame and str(frame.f_globals.get("__name__")).startswith("prismo._fusion."):
        frame = frame.f_back
    return frame


def _after_fork() -> None:
    """Another thread has forked, so the call that would end the hold is gone."""
    CAUGHT.clear()
    for hold in _holds[:]:
        hold.end()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
