"""A thread that looks at the main thread's stack, and that the script does not notice.

`threading` does not know of it, since `fuse` does less in a process that has other threads. A
timer's signal would wait while writes are pending, and the script may want it for itself.
"""

import _thread
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import partial
from itertools import accumulate, chain, repeat, takewhile
from operator import attrgetter, call, methodcaller
from time import perf_counter
from types import CodeType
from typing import Any, TypeAlias

from ..._values.findings import Charges, Findings

Frame: TypeAlias = tuple[CodeType, int, int | None, dict[str, Any]]
"""Its code, last instruction, line and globals."""

_SHORTEST, _LONGEST, _SAMPLES = 0.004, 0.01, 400
"""The seconds between samples grow with the run, from when it has had so many."""
_PROMPT = 2**-17
"""A switch interval in seconds. With the usual one, nearly every sample would fall on the next call
that lets go of the interpreter's lock, and none on the Python in between."""
_GOLDEN = 0.6180339887
_described = attrgetter("f_code", "f_lasti", "f_lineno", "f_globals")


class Sampler:
    def __init__(self, found: Findings, add: Callable[[float, list[Frame], Charges], None]) -> None:
        """`add` gets the seconds since the last sample, the stack from the innermost frame out,
        and the work of the latest flush."""
        self._found, self._add, self._main = found, add, threading.get_ident()
        self._start = self._last = perf_counter()
        self._usual = self._own = sys.getswitchinterval()
        self._going, self._running = threading.Lock(), threading.Lock()
        self._going.acquire()
        self._running.acquire()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=partial(self._switch, self._usual))
        self._switch(_PROMPT)
        _thread.start_new_thread(self._run, ())

    def stop(self) -> None:
        self._going.release()
        with self._running:
            self._switch(self._usual)
            self._add(perf_counter() - self._last, [], None)

    def _run(self) -> None:
        if hasattr(signal, "pthread_sigmask"):  # Or Ctrl-C might not wake the main thread.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        # The collector must not run here, since a window's finalizer needs the main thread. So
        # while it is on, this makes no object that it tracks: the arguments are ready-made.
        phase, off, wait = 0.0, (0,), (True, _SHORTEST)
        acquire = self._going.acquire
        spare = gc.get_threshold()
        try:
            while not acquire(*wait):
                del spare  # The next tuple takes its place, with no allocation.
                spare = gc.get_threshold()
                gc.set_threshold(*off)
                usual = spare[:1]
                try:
                    self._sample()
                    phase = (phase + _GOLDEN) % 1  # Even steps might keep time with a loop.
                    step = min(max((self._last - self._start) / _SAMPLES, _SHORTEST), _LONGEST)
                    wait = True, step * (0.5 + phase)
                finally:
                    if not gc.get_threshold()[0]:
                        gc.set_threshold(*usual)
        finally:
            self._running.release()

    def _sample(self) -> None:
        stack, charges = snapshot(self._main, self._found)
        before, self._last = self._last, perf_counter()
        self._add(self._last - before, stack, charges)
        self._switch(self._usual if _has_workers() else _PROMPT)

    def _switch(self, interval: float) -> None:
        if sys.getswitchinterval() == self._own:  # Or the script has chosen one.
            sys.setswitchinterval(interval)
            self._own = sys.getswitchinterval()


def snapshot(thread: int, found: Findings) -> tuple[list[Frame], Charges]:
    """The one call that unpacks all this runs no Python, so the thread stands still.

    No frame is held after it either, which would keep arrays alive that the script has dropped.
    """
    innermost = map(methodcaller("get", thread), map(call, [sys._current_frames]))
    frames = takewhile(bool, accumulate(chain(innermost, repeat("f_back")), getattr))
    parts: list[Any] = [*chain(map(_described, frames), map(attrgetter("flush"), [found]))]
    return parts[:-1], parts[-1]


def _has_workers() -> bool:
    """Whether there are threads that quick switching would slow. A progress bar's is asleep."""
    threads = threading.enumerate()
    return len(threads) > 2 or sum(not thread.daemon for thread in threads) > 1
