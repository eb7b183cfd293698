"""`finfo` and `iinfo` with the Python numbers and the dtype object that the standard requires."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np


class _Limits:
    """The library's further attributes are passed through. A pickle calls `ask` with the dtype."""

    def __init__(self, info: Any, dtype: Any, ask: Callable[[Any], Any]) -> None:
        self._info, self._ask = info, ask
        self.bits = info.bits
        self.dtype = dtype

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._info, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and self._ask is other._ask and self.dtype == other.dtype

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._ask, (self.dtype,)

    def __repr__(self) -> str:
        return repr(self._info)


class FloatInfo(_Limits):
    """The limits of a floating-point dtype."""

    def __init__(self, info: Any, dtype: Any, ask: Callable[[Any], Any]) -> None:
        super().__init__(info, dtype, ask)
        self.eps = float(info.eps)
        self.max = float(info.max)
        self.min = float(info.min)
        self.smallest_normal = float(info.smallest_normal)


class IntegerInfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, info: Any, dtype: Any, ask: Callable[[Any], Any]) -> None:
        super().__init__(info, dtype, ask)
        self.max = int(info.max)
        self.min = int(info.min)


def finfo(type: Any, /) -> Any:
    """Machine limits for a floating-point dtype, or for the dtype of an array."""
    # A scalar class such as np.float32 also has a `dtype` attribute, which is no dtype.
    dtype = getattr(type, "dtype", None)
    info = np.finfo(dtype if isinstance(dtype, np.dtype) else type)
    # A Python float cannot hold the limits of a long double.
    return FloatInfo(info, info.dtype, finfo) if info.bits <= 64 else info
