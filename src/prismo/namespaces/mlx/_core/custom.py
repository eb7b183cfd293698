"""The one way to `mx.fast.metal_kernel`, for kernels whose source prismo writes.

Apple's compiler first sees such a kernel on the user's machine. So each source is built before it
is relied on, and each family of them passes a check. After one failure none is used again.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from ...._values.errors import warn
from ...._values.switches import is_on
from . import _engine, _pending, _writes
from ._array import Array
from ._dtypes import TO_MLX

MAX_BUFFERS = 30
"""A kernel's inputs and outputs. Metal has 31 buffers, and one holds the words."""
_FEW = 8
"""MLX declares an input of fewer elements in another address space."""
_SWITCH = "PRISMO_METAL_KERNELS"

_problem: str | None = None
_checked: set[Callable[[], str | None]] = set()


class Source(NamedTuple):
    """In the body, `words` points to int32, and ``in0``, ``out0`` and so on to the arrays."""

    header: str
    body: str


def why_not() -> str | None:
    """Why MLX's operations do the work just now; None if prismo's kernels may."""
    if not _engine.DEVICE.is_gpu:
        return "there is no Metal GPU"
    if not is_on(_SWITCH, True):
        return f"{_SWITCH} turns them off"
    if _pending.traces and _pending.is_in_trace():
        return "mx.grad, mx.vmap and mx.compile cannot follow them"
    return _problem


def way() -> str:
    reason = why_not()
    return f"MLX's operations, not prismo's Metal kernels: {reason}" if reason else _OWN


_OWN = "prismo's Metal kernels, where they save a pass over memory"


def passes(family: str, check: Callable[[], str | None]) -> bool:
    """Whether a family may be used. `check` runs once, and says what it found wrong."""
    with _engine.lock:
        if check not in _checked and _problem is None:
            try:
                fault = check()
            except Exception as error:
                fault = f"{type(error).__name__}: {error}"
            _checked.add(check)
            if fault is not None:
                _give_up(f"those for {family} failed their check ({fault})")
        return _problem is None


def run(
    source: Source,
    words: bytes,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    blocks: Sequence[int],
    threads: Sequence[int],
) -> bool:
    """Replace the contents of the outputs. If the result is False, nothing has changed.

    No array is a view. The body's words start at 1, since word 0 says whether there is work.
    """
    with _engine.lock, mx.stream(_engine.stream):
        # MLX would pass a 0-d array by value.
        given = [x._mlx() if x.shape else mx.reshape(x._mlx(), (1,)) for x in inputs]
        kinds = tuple((x.dtype, x.size < _FEW) for x in given)
        dtypes = tuple(TO_MLX[x._dtype] for x in outputs)
        try:
            kernel = _built(source, kinds, dtypes, tuple(threads))
        except Exception as error:
            _give_up(f"one did not build ({error})")
            return False
        results = kernel(
            inputs=[_words(b"\1\0\0\0" + words), *given],
            output_shapes=[x.shape for x in outputs],
            output_dtypes=dtypes,
            grid=tuple(n * m for n, m in zip(blocks, threads, strict=True)),
            threadgroup=tuple(threads),
        )
        for x, data in zip(outputs, results, strict=True):
            _writes.store(x, data)
    return True


def _words(data: bytes) -> mx.array:
    return mx.array(np.frombuffer(data.ljust(4 * _FEW, b"\0"), np.int32))


@lru_cache(maxsize=512)
def _built(
    source: Source,
    inputs: tuple[tuple[mx.Dtype, bool], ...],
    outputs: tuple[mx.Dtype, ...],
    threads: tuple[int, ...],
) -> Any:
    """MLX compiles when it computes, by which time it is too late. So it runs once with no work."""
    kernel: Any = mx.fast.metal_kernel(
        name=f"prismo_{hashlib.sha256(''.join(source).encode()).hexdigest()[:24]}",
        input_names=["words", *(f"in{n}" for n in range(len(inputs)))],
        output_names=[f"out{n}" for n in range(len(outputs))],
        source=f"if (!words[0]) return;\n{source.body}",
        header=source.header,
    )
    samples = [mx.zeros(1 if is_small else _FEW, dtype) for dtype, is_small in inputs]
    results = kernel(
        inputs=[_words(b""), *samples],
        output_shapes=[(1,)] * len(outputs),
        output_dtypes=outputs,
        grid=threads,
        threadgroup=threads,
    )
    _engine.evaluate(*results)
    return kernel


def _give_up(problem: str) -> None:
    global _problem
    if _problem is None:
        _problem = problem
        warn(
            f"MLX's operations take the place of prismo's Metal kernels, with the same results "
            f"but more slowly: {problem}. {_SWITCH}=0 does so without this warning.",
            RuntimeWarning,
        )
