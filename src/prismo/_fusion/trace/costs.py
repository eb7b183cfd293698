"""What recording saves and what it costs, estimated from counts and sizes alone.

The clock and the number of CPUs play no part, so a program makes the same choices on every run.
The unit is about a nanosecond on one core. Arithmetic is left out, since both sides do the same.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from ..ir.maps import Form, Shape, broadcast_strides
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
VIEW = 700
"""One that a formula makes anew each time."""
REFUSAL = 3000
FLUSH = 9000
MISS = 40_000
"""Recording an operation for the first time, with its share of planning."""

# The figures are those of a fast machine, where there is least to gain.
_BYTES_IN_A_NANOSECOND = 70
_ROW, _GATHERED_ELEMENT, _COMPLEX_ELEMENT, _CACHE_LINE = 14, 1.0, 0.2, 2.5
_BEYOND_THE_CACHE = 4 << 20


def eager(call: int, rule: Any, operands: Sequence[tuple[Shape, Shape, int]]) -> int:
    """One operation of the library's. Each array, the result too, is shape, strides, item size."""
    shape = max((own for own, _, _ in operands), key=math.prod)
    size, cost, rows = math.prod(shape), 0.0, 0
    for own, strides, item in operands:
        is_spread = len(own) <= len(shape) and all(
            n in (1, m) for n, m in zip(own[::-1], shape[::-1], strict=False)
        )
        steps = (
            zip(shape, broadcast_strides(own, strides, shape), strict=True)
            if is_spread
            else zip(own, strides, strict=True)
        )
        run, step = _innermost_run(steps)
        count = math.prod(own)
        rows = max(rows, (size if is_spread else count) // run)
        cost += _traffic(count * item) + count * _scattering(step, item)
    if 1 < math.prod(operands[-1][0]) < size:  # A reduction goes row by row.
        rows = max(rows, size // shape[-1])
    return int(call + rule.call_cost + rule.passes * (cost + rows * _ROW) + size * rule.per_element)


def kernels(batch: Iterable[Kernel]) -> int:
    """Leaving out their launches."""
    lines: set[tuple[int, int]] = set()
    return sum(_kernel(kernel, lines) for kernel in batch)


def _kernel(kernel: Kernel, lines: set[tuple[int, int]]) -> int:
    """`lines` has the cache lines in which earlier strided arrays began."""
    layout = Layout(kernel)
    shape, strides = layout.merged()
    width, cost = shape[-1], 0.0
    # Shifted views of one array are read from memory once.
    regions = [r for r in layout.regions if r.space >= 0]
    sizes = {r.space: math.prod(r.shape) * r.dtype.itemsize for r in regions}
    cost += sum(map(_traffic, sizes.values()))
    for region, steps in zip(layout.regions, strides, strict=True):
        item = region.dtype.itemsize
        cost += layout.size / width * _ROW / 12 + layout.size * item / 400
        if region.is_table:
            cost += layout.size * _GATHERED_ELEMENT
        elif steps[-1] != item and region.shape:  # It goes through a buffer.
            scattering = _scattering(abs(steps[-1]), item)
            if (line := (region.space, region.start // 64)) in lines:
                scattering = min(scattering, _GATHERED_ELEMENT / 2)
            lines.add(line)
            cost += layout.size * (item / 100 + scattering)
    # Its parts are taken apart and put together again, which NumPy's own loops avoid.
    cost += layout.size * sum(r.dtype.kind == "c" for r in regions) * _COMPLEX_ELEMENT
    # So large a kernel is shared between threads.
    return int(cost * (0.7 if max(sizes.values()) >= 4 * _BEYOND_THE_CACHE else 1))


def _traffic(count: int) -> float:
    return count / _BYTES_IN_A_NANOSECOND * (3 if count >= _BEYOND_THE_CACHE else 1)


def _scattering(step: int, item: int) -> float:
    return min(step, 64) / 64 * _CACHE_LINE if step > item else 0


def _innermost_run(axes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    """How many elements are evenly spaced, and by how many bytes."""
    pairs = [(abs(step), n) for n, step in axes if n > 1]
    if not (ordered := sorted(pair for pair in pairs if pair[0])):
        return 1 << 62, 0
    if not pairs[-1][0]:  # It repeats along the last axis.
        return pairs[-1][1], 0
    (step, run), *others = ordered
    for outer, n in others:
        if outer != run * step:
            break
        run *= n
    return run, step


def formula(size: int, arrays: Sequence[Form], views: int) -> int:
    """Recording a small formula in one step, and running it."""
    cost = 2000 + VIEW * views + size * (len(arrays) + 1) / 12
    for form in arrays:
        step = _innermost_run(zip(form.shape, form.strides, strict=True))[1]
        cost += min(size, math.prod(form.shape)) * _scattering(step, form.dtype.itemsize)
    return int(cost)
