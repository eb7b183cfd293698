"""Repairs that are plain array code. `xp` is the unrepaired library, so all run on NumPy too."""

from collections.abc import Callable
from typing import Any

import numpy as np


def zero_d(xp: Any, value: Any, dtype: Any) -> Any:
    """A 0-d array from a host scalar. CuPy's own fills the array, which turns -0.0 into 0.0."""
    return xp.asarray(np.asarray(value, dtype=dtype).reshape(1)).reshape(())


def floor_divide(xp: Any, x1: Any, x2: Any, fmod: Callable[[Any, Any], Any]) -> Any:
    """Python's `//` for floats; ``floor(x1 / x2)`` rounds first, and makes `1 // 0.1` 10.

    With an infinite operand it follows the standard, where Python and NumPy do not.
    """
    ratio = x1 / x2
    rest = fmod(x1, x2)
    quotient = (x1 - rest) / x2
    quotient = xp.where((rest != 0) & ((rest < 0) != (x2 < 0)), quotient - 1, quotient)
    # The quotient is a whole number but for rounding.
    whole = xp.floor(quotient)
    whole = xp.where(quotient - whole > 0.5, whole + 1, whole)
    whole = xp.where((whole == 0) | xp.isinf(x2), ratio * 0, whole)
    return xp.where(xp.isfinite(ratio), whole, ratio)


def solve(xp: Any, x1: Any, x2: Any) -> Any:
    """`linalg.solve` with the two stacks of matrices broadcast against each other."""
    if x1.ndim < 2 or x2.ndim < 1:
        return xp.linalg.solve(x1, x2)
    columns = x2[:, None] if x2.ndim == 1 else x2
    stack = np.broadcast_shapes(x1.shape[:-2], columns.shape[:-2])
    out = xp.linalg.solve(
        xp.broadcast_to(x1, stack + x1.shape[-2:]),
        xp.broadcast_to(columns, stack + columns.shape[-2:]),
    )
    return out[..., 0] if x2.ndim == 1 else out


def fft_lengths(shape: tuple[int, ...], s: Any, axes: Any) -> Any:
    """The `s` of an n-dimensional transform, with each -1 replaced by the axis's length."""
    if s is None or -1 not in s:
        return s
    axes = range(-len(s), 0) if axes is None else axes
    return tuple(shape[axis] if n == -1 else n for n, axis in zip(s, axes, strict=True))
