"""Checking the array that a caller gives for a result, and writing to it."""

from typing import Any

import numpy as np

from ._array import Array


def writable(name: str, value: Any) -> Any:
    if not isinstance(value, Array):
        raise TypeError(
            f"{name} must be an array of the MLX namespace, not {type(value).__name__!r}"
        )
    value._check_writable()
    return value._as_true_array()


def check_cast(source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(np.dtype(source), np.dtype(target), casting):
        raise TypeError(f"cannot cast {source} to {target} by the rule {casting!r}")


def stored(out: Any, result: Any, casting: str) -> Any:
    if result.shape != writable("out", out).shape:
        raise ValueError(f"cannot store a result of shape {result.shape} in shape {out.shape}")
    check_cast(result.dtype, out.dtype, casting)
    out[...] = result
    return out
