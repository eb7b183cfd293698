"""The dtype objects that users see. Inside the namespace, dtypes are NumPy's own.

NumPy's will not do outside, because its float64 equals None. MLX's do not pickle.
"""

from __future__ import annotations

import sys
from typing import Any

import mlx.core as mx
import numpy as np

from ...._pickles import load_dtype
from . import _styles
from ._dtypes import ALL, FROM_MLX, DType, as_dtype, complex64, complex128, float32, float64
from ._styles import beyond


class DataType:
    """A dtype. It equals NumPy's of the same name, and NumPy takes it as that."""

    __slots__ = ("_own", "_stands_for", "dtype")

    dtype: DType
    """NumPy looks for this attribute. A stand-in leaves it to `__getattr__`."""
    _own: DType
    _stands_for: DType
    """What a script takes it for."""

    def __new__(cls, dtype: Any) -> DataType:
        """``xp.dtype(name)``, which gives the one object that there is for each."""
        return PUBLIC[as_dtype(dtype)]

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """xarray fills in missing values only where ``isinstance(dtype, np.dtype)``."""
        return type(self._as_seen())

    def __getattr__(self, name: str) -> Any:
        if name == "dtype":
            return self._as_seen()
        if name.startswith("_") or not hasattr(np.dtype, name):
            raise AttributeError(f"a dtype of the MLX namespace has no attribute {name!r}")
        is_own = name == "name" and not _styles.names_doubles
        return getattr(self._own if is_own else self._as_seen(), name)

    def _as_seen(self) -> DType:
        """By the code that has called the caller."""
        is_same = self._stands_for is self._own or not _styles.is_program(sys._getframe(2))
        return self._own if is_same else self._stands_for

    def __call__(self, value: Any = 0, /) -> Any:
        """The value in this dtype, as a scalar if it is one number."""
        return beyond("scalars").converted(value, self.dtype)

    def __instancecheck__(self, value: Any) -> bool:
        """``isinstance(x.sum(), xp.float32)``."""
        return isinstance(value, beyond("scalars").generic) and self.dtype == value.dtype

    def __eq__(self, other: object) -> bool:
        if isinstance(other, DataType):
            return self._own is other._own or (
                self._stands_for is other._stands_for and self._as_seen() is other._as_seen()
            )
        if isinstance(other, mx.Dtype):
            return self.dtype is FROM_MLX.get(other)
        return isinstance(other, np.dtype | type | str) and (self._as_seen() == other) is True

    def __hash__(self) -> int:
        return hash(self._own if self._stands_for is self._own else self._as_seen())

    def __repr__(self) -> str:
        dtype = self._as_seen() if _styles.names_doubles else self._own
        return repr(dtype) if _styles.is_posing else dtype.name

    def __str__(self) -> str:
        return (self._as_seen() if _styles.names_doubles else self._own).name

    def __reduce__(self) -> tuple[Any, ...]:
        return np.dtype if _styles.is_posing else load_dtype, (self._stands_for.name,)


def _public(dtype: DType, stands_for: DType) -> DataType:
    public = object.__new__(DataType)
    public._own, public._stands_for = dtype, stands_for
    if dtype is stands_for:
        public.dtype = dtype
    return public


PUBLIC = {dtype: _public(dtype, dtype) for dtype in ALL}
STAND_INS = {float32: _public(float32, float64), complex64: _public(complex64, complex128)}
"""Those of a script's arrays that NumPy would have in doubles."""
BY_NAME = {dtype.name: public for dtype, public in PUBLIC.items()}
