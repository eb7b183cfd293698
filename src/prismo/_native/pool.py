"""prismo's own threads, which `pool.c` implements because Apple's clang has no OpenMP."""

import ctypes
import inspect
import os
import sys
from functools import cache
from pathlib import Path

from .._values.switches import is_set
from . import installed, toolchain

LIBRARY = installed.of_text(
    Path(__file__).with_name("pool.c").read_text(), ["run_tasks", "vector_bytes"]
)
_SCHEDULERS = "dask.local", "distributed.worker"


def problem() -> str | None:
    """Why no kernel can be built here, if that is so. The pool itself is the test."""
    outcome = _attempt()
    return outcome if isinstance(outcome, str) else None


def library() -> ctypes.CDLL:
    outcome = _attempt()
    if isinstance(outcome, str):
        raise toolchain.CompileError(outcome)
    return outcome


@cache
def _attempt() -> ctypes.CDLL | str:
    try:
        pool = LIBRARY.load()
    except toolchain.CompileError as error:
        return str(error)
    pool.run_tasks.argtypes = ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64
    pool.run_tasks.restype = None
    return pool


def thread_count() -> int:
    """The CPUs that this process may use now, or fewer if ``OMP_NUM_THREADS`` says so.

    A task of Dask's has been given one thread, and other tasks have the others.
    """
    if "dask" in sys.modules and _is_in_task():
        return 1
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if not is_set(b"OMP_NUM_THREADS"):
        return count or 1
    # The variable may list a number for each level of nesting.
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(count or 1, int(limit)) if limit.isdecimal() and int(limit) else count or 1


def _is_in_task() -> bool:
    """Only `distributed` has a way to ask, so this looks for the frame that each scheduler has."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__") not in _SCHEDULERS:
        frame = frame.f_back
    return frame is not None


def run_tasks(task: object, context: object, count: int) -> None:
    """Call the C function ``void task(const void *context, long long number)`` `count` times.

    `context` is bytes, a ctypes pointer or an address.
    """
    library().run_tasks(task, context, count, thread_count() if count > 1 else 1)
