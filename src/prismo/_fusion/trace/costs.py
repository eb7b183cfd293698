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
HOOK = 200
"""Anything that the twin does."""
OPERATION = 1500
"""Recording an operation, or taking in an array."""
REFUSAL = 3000
FLUSH = 9000
MISS = 40_000
"""Recording an operation for the first time, with its share of planning."""

_BYTES_IN_A_NANOSECOND = 36
_ROW, _SCATTERED_ELEMENT = 8, 0.4
_BEYOND_THE_CACHE = 4 << 20


def eager(call: int, shape: Shape, operands: Iterable[tuple[Shape, Shape, int]]) -> int:
    """One operation of the library's. Each array, the result too, is shape, strides, item size."""
    size, cost = math.prod(shape), float(call)
    rows = 0
    for own, strides, item in operands:
        steps = zip(shape, broadcast_strides(own, strides, shape), strict=True)
        run, step = _innermost_run(steps)
        rows = max(rows, size // run)
        cost += _traffic(math.prod(own) * item) + (step > item) * size * _SCATTERED_ELEMENT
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
        cost += layout.size / width * _ROW / 4 + layout.size * region.dtype.itemsize / 200
        if steps[-1] != region.dtype.itemsize or width < 16:  # It goes through a buffer.
            cost += layout.size * _SCATTERED_ELEMENT * (1 if steps[-1] else 0.5)
    # So large a kernel is shared between threads.
    return int(cost * (0.7 if max(written) >= _BEYOND_THE_CACHE else 1))


def _traffic(count: int) -> float:
    return count / _BYTES_IN_A_NANOSECOND * (3 if count >= _BEYOND_THE_CACHE else 1)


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
