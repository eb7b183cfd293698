"""The arrays that MLX has not computed yet.

MLX is lazy: a loop that never reads a value builds an ever longer graph, which keeps all of its
inputs alive. So every new result is noted here, and a batch is started once enough has piled up.
"""

from __future__ import annotations

import os
from collections import defaultdict
from contextlib import suppress
from threading import get_ident
from typing import TYPE_CHECKING
from weakref import ref

import mlx.core as mx
import psutil

from . import _engine

if TYPE_CHECKING:
    from ._array import Array

# Work is counted in bytes of output, plus a charge for each operation: at most 1024 a batch.
_BATCH = 64 << 20
_PER_OPERATION = 64 << 10
_MEMORY = psutil.virtual_memory().total

_load = 0
_previous_batch: mx.array | None = None
# Traces belong to one thread, and computing a traced array from another would cut its gradient.
# So arrays are kept by thread, along with a witness for each thread that may be in a trace.
_arrays: defaultdict[int, list[ref[Array]]] = defaultdict(list)
_witnesses: dict[int, mx.array] = {}


def track(array: Array, nbytes: int) -> None:
    """Note that an array has new lazy contents of this size."""
    global _load
    if nbytes > _MEMORY:
        # MLX would crash the process when it came to allocate this.
        raise MemoryError(
            f"an array of shape {array.shape} needs {nbytes / 2**30:.1f} GiB, "
            f"and this machine has {_MEMORY / 2**30:.1f} GiB"
        )
    _arrays[get_ident()].append(ref(array))
    _load += nbytes + _PER_OPERATION
    if _load > _BATCH:
        _start_batch()


def admit(data: mx.array) -> None:
    """Prepare for a caller's own ``mx.array``, the only way that a trace reaches prismo.

    Any other array gets started here, on the thread whose stream it may need.
    """
    with _engine.lock:
        if _engine.is_traced(data):
            _witnesses[get_ident()] = data


def finish() -> None:
    """Compute every lazy array that is alive and outside a trace, and wait."""
    with _engine.lock:
        _start_batch()
        _wait_for(_previous_batch)


def _start_batch() -> None:
    global _load, _previous_batch
    with _engine.lock:
        _load = 0
        if _in_trace():
            return
        batch = []
        for thread in [thread for thread in list(_arrays) if thread not in _witnesses]:
            alive = (reference() for reference in _arrays.pop(thread))
            batch += [array._data for array in alive if array is not None]
        # Arrays that are started together finish together, so this one stands for them all.
        marker = mx.zeros((), stream=_engine.stream)
        try:
            _engine.evaluate(marker, *batch, wait=False)
        except RuntimeError:
            # An array that escaped from `mx.compile` has no values. It must not hold up the rest,
            # and reading it raises the error again.
            for data in (*batch, marker):
                with suppress(RuntimeError):
                    _engine.evaluate(data, wait=False)
        # Waiting one batch behind bounds memory without leaving the device idle.
        earlier, _previous_batch = _previous_batch, marker
        _wait_for(earlier)


def _wait_for(marker: mx.array | None) -> None:
    if marker is not None:
        _engine.evaluate(marker)


def _in_trace() -> bool:
    thread = get_ident()
    if thread in _witnesses:
        with suppress(RuntimeError):  # The witness is left over from a finished `mx.compile`.
            if _engine.is_traced(_witnesses[thread]):
                return True
        del _witnesses[thread]
    return False


def _before_fork() -> None:
    _engine.lock.acquire()
    finish()  # The child could never run work that belongs to the parent's stream.


os.register_at_fork(
    before=_before_fork,
    after_in_parent=lambda: _engine.lock.release(),
    after_in_child=_engine.restart,
)
