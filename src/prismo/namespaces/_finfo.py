"""`finfo` with the Python floats that the standard requires; NumPy gives its own scalars."""

from __future__ import annotations

from typing import Any

import numpy as np


class FloatInfo:
    """The limits of a floating-point dtype. NumPy's further attributes are passed through."""

    def __init__(self, info: np.finfo[Any]) -> None:
        self._info = info
        self.bits = info.bits
        self.dtype = info.dtype
        self.eps = float(info.eps)
        self.max = float(info.max)
        self.min = float(info.min)
        self.smallest_normal = float(info.smallest_normal)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._info, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FloatInfo) and self.dtype == other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return finfo, (self.dtype,)

    def __repr__(self) -> str:
        return repr(self._info)


def finfo(type: Any, /) -> Any:
    """Machine limits for a floating-point dtype, or for the dtype of an array."""
    # A scalar class such as np.float32 also has a `dtype` attribute, which is no dtype.
    dtype = getattr(type, "dtype", None)
    info = np.finfo(dtype if isinstance(dtype, np.dtype) else type)
    # A Python float cannot hold the limits of a long double.
    return FloatInfo(info) if info.bits <= 64 else info
