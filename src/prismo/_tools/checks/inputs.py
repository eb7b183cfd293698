"""The arrays that the cases name. They are the same in every run."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Odd sizes leave a remainder after a device's vectors and thread groups.
_ROWS, _COLUMNS = 33, 65
_SHAPES = {
    "x": (_ROWS, _COLUMNS),
    "y": (_ROWS, _COLUMNS),
    "v": (_COLUMNS,),
    "w": (192, 192),  # Large enough for the matrix units, which can lose precision.
}
NAMES = {*_SHAPES, "a", "big", "i", "k", "mask", "s"}


@cache
def make(name: str, dtype: str) -> NDArray[Any]:
    rng = np.random.default_rng(list(name.encode()))
    match name:
        case "a":  # Two well-conditioned, positive-definite matrices.
            root = _values(rng, (2, 6, 6), dtype) / 2
            return np.asarray(root @ root.conj().mT + 6 * np.eye(6), dtype)
        case "big":  # Many thread groups. Whole numbers, so that any order of adding is exact.
            return rng.integers(0, 9, 300_007).astype(dtype)
        case "i":  # Distinct indices into the rows.
            return rng.permutation(_ROWS)[:9].astype(np.int64)
        case "k":  # Small counts, with many ties.
            return rng.integers(0, 5, _SHAPES["x"]).astype(dtype)
        case "mask":
            return _values(rng, _SHAPES["x"], "bool")
        case "s":  # The special values.
            return np.array([0.0, -0.0, 1, -1, 0.5, -2.5, np.inf, -np.inf, np.nan], dtype)
    return _values(rng, _SHAPES[name], dtype)


def _values(rng: np.random.Generator, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """Numbers of both signs, where the dtype has them, and never zero."""
    match np.dtype(dtype).kind:
        case "b":
            return rng.random(shape) < 0.5
        case "u":
            return rng.integers(1, 100, shape).astype(dtype)
        case "i":
            return np.asarray(rng.integers(1, 100, shape) * rng.choice([-1, 1], shape), dtype)
        case "f":
            return rng.uniform(-2, 2, shape).astype(dtype)
    return np.asarray(rng.uniform(-2, 2, shape) + 1j * rng.uniform(-2, 2, shape), dtype)
