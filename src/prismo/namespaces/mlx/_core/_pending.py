"""The arrays that MLX has not computed yet.

MLX is lazy: a loop that never reads a value builds an ever longer graph, which keeps all of its
inputs alive. So every new result is noted here, and a batch is started once enough has piled up.
"""

import mmap
import operator
import os
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from weakref import ref

import mlx.core as mx
import numpy as np

from . import _engine

# Work is counted in bytes of output, plus a charge for each operation: at most 4096 a batch.
# Batches this small let the device work on a stencil while Python is still describing it.
BATCH = 8 << 20
PER_OPERATION = 2 << 10
# Bytes past this count for a 64th, because MLX reuses a temporary's memory only within a batch.
_LARGE = 512 << 10
RESERVE = 48 << 20
"""The memory that a batch of small arrays may need. On the CPU, MLX crashes if it is refused."""


class _Trace(NamedTuple):
    """A thread that may be inside an MLX transformation.

    Only that thread can tell, and computing one of its arrays from another would cut a gradient.
    """

    witness: mx.array
    held_back: list[ref[mx.array]]


lazy: list[ref[mx.array]] = []
traces: dict[threading.Thread, _Trace] = {}


@dataclass(slots=True)
class _Backlog:
    load: int = 0
    """The work since the last batch. An attribute is quicker to set than a module's variable."""
    promised: int = 0
    """The bytes of the large arrays in it, which MLX allocates once it starts."""


backlog = _Backlog()
_previous_batch: mx.array | None = None


def track(data: mx.array, nbytes: int) -> None:
    """Note a lazy result, and the bytes of work that it adds."""
    work = PER_OPERATION + min(nbytes, _LARGE) + (nbytes >> 6)
    if backlog.load + work > BATCH:
        # Without the new result: by the next batch its operands may be dead, and their memory
        # free for MLX to write the result into.
        _start_batch()
        if not is_available(RESERVE):
            raise MemoryError("this process has used up the memory that it may have")
    backlog.load += work
    trace = traces.get(threading.current_thread()) if traces else None
    (trace.held_back if trace else lazy).append(ref(data))


def admit(data: mx.array) -> None:
    """Prepare for a caller's own ``mx.array``, the only way that a trace reaches prismo.

    Any other array gets started here, on the thread whose stream it may need.
    """
    with _engine.lock:
        # An outer trace keeps its witness, because it outlasts an inner one.
        if _engine.is_traced(data) and not _in_trace():
            traces[threading.current_thread()] = _Trace(data, [])


def is_in_trace() -> bool:
    with _engine.lock:
        return _in_trace()


def finish() -> None:
    """Compute every lazy array that is alive and outside a trace, and wait."""
    with _engine.lock:
        _start_batch()
        _wait_for(_previous_batch)


def is_available(nbytes: int) -> bool:
    """Whether the system would give this process so much more, whatever limits it is under."""
    with suppress(OSError):
        mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY).close()
        return True
    with suppress(MemoryError):  # The heap may have it. This comes second since profilers count it.
        return np.empty(nbytes, np.uint8).size > 0
    return False


def release_memory() -> None:
    """Pending work keeps its inputs alive, and its temporaries would fill the cache again."""
    with _engine.lock:
        finish()
        mx.synchronize(_engine.stream)
        mx.clear_cache()


def _start_batch() -> None:
    global _previous_batch
    with _engine.lock:
        backlog.load = backlog.promised = 0
        if traces and _in_trace():
            return
        count = len(lazy)  # Other threads may be appending.
        batch = _alive(lazy[:count])
        del lazy[:count]
        if not batch:
            return
        # Arrays that are started together finish together, so this one stands for them all.
        marker = mx.zeros((), stream=_engine.stream)
        earlier, _previous_batch = _previous_batch, marker
        try:
            _engine.evaluate(marker, *batch, wait=False)
        except Exception as error:
            # One array must not hold up the rest. Reading it raises its error again.
            failure = _start_each([*batch, marker])
            if not _has_escaped(error):
                raise
            if failure is not None:
                raise failure from None
        # Waiting one batch behind bounds memory without leaving the device idle.
        _wait_for(earlier)


def _start_each(arrays: list[mx.array]) -> Exception | None:
    """Start all that can be started, and give the first error that came from the device."""
    failure = None
    for data in arrays:
        try:
            _engine.evaluate(data, wait=False)
        except Exception as error:
            if failure is None and not _has_escaped(error):
                failure = error
    return failure


def _has_escaped(error: Exception) -> bool:
    """Whether this is about an array left over from `mx.compile`, which never had values."""
    return isinstance(error, RuntimeError) and "without a primitive" in str(error)


def _alive(references: list[ref[mx.array]]) -> list[mx.array]:
    return [data for data in map(operator.call, references) if data is not None]


def _wait_for(marker: mx.array | None) -> None:
    if marker is not None:
        _engine.evaluate(marker)


def _in_trace() -> bool:
    """Whether this thread is in a trace. Traces that are known to be over release their arrays."""
    current = threading.current_thread()
    try:
        if current in traces and _engine.is_traced(traces[current].witness):
            return True
    except RuntimeError as error:
        if not _has_escaped(error):
            lazy.extend(traces.pop(current).held_back)  # Or every later batch would fail too.
            raise
    for thread in [thread for thread in traces if thread is current or not thread.is_alive()]:
        lazy.extend(traces.pop(thread).held_back)
    return False


def _before_fork() -> None:
    _engine.lock.acquire()
    finish()  # The child could never run work that belongs to the parent's stream.


if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_before_fork,
        after_in_parent=lambda: _engine.lock.release(),
        after_in_child=_engine.restart,
    )
