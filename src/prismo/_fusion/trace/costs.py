"""What recording saves and what it costs, estimated from counts and sizes alone.

The clock and the number of CPUs play no part, so a program makes the same choices on every run.
The unit is about a nanosecond on one core. Arithmetic is left out, since both sides do the same.
"""

import math
from collections.abc import Iterable

from ..ir.maps import Shape, broadcast_strides
from ..plan.kernels import Kernel
from ..plan.layout import Layout

CALL = 5000
"""Entering a fused function's twin."""
HOOK = 250
"""Anything that the twin does."""
OPERATION = 1100
"""Recording an operation, or taking in an array."""
CHECK = 2000
"""Finding that an array is apart from the pending work."""
REFUSAL = 3000
FLUSH = 9000
MISS = 40_000
"""Recording an operation for the first time, with its share of planning."""

# The figures are those of a fast machine, where there is least to gain.
_BYTES_IN_A_NANOSECOND = 70
_ROW, _BUFFERED_ELEMENT, _CACHE_LINE = 14, 0.2, 2.5
_BEYOND_THE_CACHE = 4 << 20


def eager(call: int, shape: Shape, operands: Iterable[tuple[Shape, Shape, int]]) -> int:
    """One operation of the library's. Each array, the result too, is shape, strides, item size."""
    size, cost = math.prod(shape), float(call)
    rows = 0
    for own, strides, item in operands:
        steps = zip(shape, broadcast_strides(own, strides, shape), strict=True)
        run, step = _innermost_run(steps)
        rows = max(rows, size // run)
        cost += _traffic(math.prod(own) * item) + size * _scattering(step, item)
    return int(cost + rows * _ROW)


def kernel(call: int, kernel: Kernel) -> int:
    layout = Layout(kernel)
    shape, strides = layout.merged()
    width, cost = shape[-1], float(call)
    # Shifted views of one array are read from memory once.
    sizes = {r.space: math.prod(r.shape) * r.dtype.itemsize for r in kernel.inputs}
    written = [math.prod(r.shape) * r.dtype.itemsize for r in kernel.outputs]
    cost += sum(map(_traffic, (*sizes.values(), *written)))
    for region, steps in zip(layout.regions, strides, strict=True):
        cost += layout.size / width * _ROW / 7 + layout.size * region.dtype.itemsize / 400
        if steps[-1] != region.dtype.itemsize or width < 16:  # It goes through a buffer.
            cost += layout.size * (
                _BUFFERED_ELEMENT + _scattering(abs(steps[-1]), region.dtype.itemsize)
            )
    # So large a kernel is shared between threads.
    return int(cost * (0.7 if max(written) >= 4 * _BEYOND_THE_CACHE else 1))


def _traffic(count: int) -> float:
    return count / _BYTES_IN_A_NANOSECOND * (3 if count >= _BEYOND_THE_CACHE else 1)


def _scattering(step: int, item: int) -> float:
    return min(step, 64) / 64 * _CACHE_LINE if step > item else 0


def _innermost_run(axes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """How many elements are evenly spaced, and by how many bytes."""
    ordered = sorted((abs(step), n) for n, step in axes if n > 1 and step)
    if not ordered:
        return 1 << 62, 0
    (step, run), *others = ordered
    for outer, n in others:
        if outer != run * step:
            break
        run *= n
    return run, step
