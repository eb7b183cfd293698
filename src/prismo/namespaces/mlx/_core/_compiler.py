"""The one way to `mx.compile`, and what must be kept out of the kernels that it writes."""

import io
import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from . import _engine, _pending

Kernel: TypeAlias = Callable[..., mx.array]
Operand: TypeAlias = tuple[tuple[int, ...], mx.Dtype]
Result = TypeVar("Result", mx.array, list[mx.array])

MAX_ARGUMENTS = 28
"""A kernel's inputs and outputs. Metal has 31 buffers, and MLX takes 3 for the layout."""

# In MLX's picture of a graph, a primitive is a bare number and an array a quoted name.
_COMPILED = re.compile(r'(\d+) \[label ="Compiled')
_EDGE = re.compile(r"^(\S+) -> (\S+?);?$", re.MULTILINE)

_is_compiling = False


def compiled(
    function: Callable[..., Result], operands: Sequence[Operand]
) -> Callable[..., Result] | None:
    """The function compiled for such operands; None if Metal would refuse one of its kernels.

    MLX decides where one kernel ends and the next begins, and any value in between becomes an
    argument. So only the graph that it makes can tell. Nothing in that graph gets computed.
    """

    def traced(*arrays: mx.array) -> Result:
        global _is_compiling
        before, _is_compiling = _is_compiling, True
        try:
            return function(*arrays)
        finally:
            _is_compiling = before

    candidate: Callable[..., Result] = mx.compile(traced)
    results = candidate(*(mx.zeros(shape, dtype) for shape, dtype in operands))
    widest = _most_arguments(results if isinstance(results, list) else [results])
    return candidate if widest <= MAX_ARGUMENTS else None


def _most_arguments(results: list[mx.array]) -> int:
    picture = io.StringIO()
    mx.export_to_dot(picture, *results)
    text = picture.getvalue()
    edges = Counter(end for edge in _EDGE.findall(text) for end in edge)
    return max((edges[kernel] for kernel in _COMPILED.findall(text)), default=0)


def fused(kernel: Kernel) -> Kernel:
    """Have MLX compile a kernel of many operations into few passes over memory, if input is large.

    Compiling takes seconds on the CPU, for each dtype and pattern of broadcasting.
    """

    def run(*operands: mx.array) -> mx.array:
        is_large = max(operands[0].size, operands[-1].size) >= _engine.FUSE_FROM
        # A thread that has compiled can abort the process if it ends as Python shuts down.
        if is_large and not _is_compiling and threading.current_thread() is threading.main_thread():
            return _fused_for(kernel, *((x.shape, x.dtype) for x in operands))(*operands)
        return kernel(*operands)

    return run


@lru_cache(maxsize=256)
def _fused_for(kernel: Kernel, *operands: Operand) -> Kernel:
    return compiled(kernel, operands) or kernel


def may_be_compiling() -> bool:
    """Whether what is built now may end up in a kernel. A caller's trace may be `mx.compile`."""
    return _is_compiling or bool(_pending.traces)


def boundary(x: mx.array) -> mx.array:
    """The same values, computed in another kernel than what uses them."""
    return mx.squeeze(mx.expand_dims(x, 0), 0) if may_be_compiling() else x


def unfused(primitive: Kernel) -> Kernel:
    """A primitive that runs as MLX's ready-made kernel, even in a compiled function.

    From macOS 15, kernels that are built at run time get Metal's fast, inexact math functions
    wherever MLX does not name the precise ones.
    """

    def run(*operands: mx.array) -> mx.array:
        if not may_be_compiling():
            return primitive(*operands)
        # Adding an axis and dropping it moves no data, and MLX fuses nothing across either.
        raised = (mx.expand_dims(x, 0) for x in mx.broadcast_arrays(*operands))
        return mx.squeeze(primitive(*raised), 0)

    return run


def unprinted(values: NDArray[Any]) -> mx.array:
    """A constant that a compiled kernel reads from memory.

    MLX prints a plain one into the source. There -0.0 loses its sign, and a complex number its
    last digits; one with an infinite or NaN part does not compile.
    """
    return mx.squeeze(mx.array(values[np.newaxis]), 0, stream=_engine.stream)
