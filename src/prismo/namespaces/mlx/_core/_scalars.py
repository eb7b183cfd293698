"""What a 0-d array has when it stands for one of NumPy's scalars, as the result of a sum does.

It is of the same class as any array, so that it stays lazy and needs no operators of its own. A
0-d array is a scalar if it is no view, and is not marked as a true array. The functions that give
0-d arrays in NumPy mark theirs, and so does an assignment, which the standard allows.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self


def _of_python_s(name: str, kinds: str) -> property:
    """An attribute that a scalar shares with Python's numbers."""

    def get(self: Scalars) -> Any:
        if not (self._is_scalar and self._dtype.kind in kinds):
            raise AttributeError(f"this {self._dtype} array has no attribute {name!r}")
        if not callable(getattr(0.0 if "f" in kinds else 0, name)):
            return getattr(self.item(), name)
        return lambda: getattr(float(self.item()) if name == "is_integer" else self.item(), name)()

    return property(get)


class Scalars:
    __slots__ = ()
    _held: Any
    _dtype: Any
    _scalar: Callable[[], Any]
    item: Callable[..., Any]

    @property
    def _is_scalar(self) -> bool:
        data = self._held
        return data is not None and not data.ndim and not getattr(self, "_is_array", False)

    def _as_true_array(self) -> Self:
        """Mark an array that is new, or about to be written to, as no scalar, and return it."""
        self._is_array = True  # type: ignore[misc]
        return self

    def _of_the_kind(self, source: Scalars) -> Self:
        """Make a new array a scalar only if `source` is one, and return it."""
        return self if source._is_scalar else self._as_true_array()

    def __hash__(self) -> int:
        if not self._is_scalar:
            raise TypeError("unhashable type: 'Array'; x[()] of a 0-d array is a scalar")
        value = self.item()
        # Python hashes a NaN by its identity, and each read makes a new one.
        return hash(value) if value == value else object.__hash__(self)

    def __floor__(self) -> int:
        return math.floor(self._scalar())  # type: ignore[no-any-return]

    def __ceil__(self) -> int:
        return math.ceil(self._scalar())  # type: ignore[no-any-return]

    def __trunc__(self) -> int:
        return math.trunc(self._scalar())  # type: ignore[no-any-return]

    as_integer_ratio = _of_python_s("as_integer_ratio", "f")
    bit_count = _of_python_s("bit_count", "iu")
    denominator = _of_python_s("denominator", "iu")
    is_integer = _of_python_s("is_integer", "iuf")
    numerator = _of_python_s("numerator", "iu")
