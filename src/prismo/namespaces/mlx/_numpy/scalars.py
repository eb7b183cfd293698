"""NumPy's abstract classes of scalars, of which the namespace's scalars are instances too."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import as_scalar, to_array
from .._core._dtypes import DType

_KINDS = """complexfloating floating generic inexact integer number signedinteger
    unsignedinteger""".split()

__all__ = ["isscalar"]
__all__ += _KINDS


class _Kind(type):
    """Its classes derive from NumPy's, so that NumPy takes them, and have the same members."""

    def __instancecheck__(cls, value: Any) -> bool:
        is_own = type(value) is Array and value._is_scalar
        return issubclass(value._dtype.type if is_own else type(value), cls)

    def __subclasscheck__(cls, other: type) -> bool:
        return issubclass(other, cls.__mro__[1])


globals().update(
    {name: _Kind(name, (getattr(np, name),), {"__module__": __name__}) for name in _KINDS}
)


def converted(value: Any, dtype: DType) -> Array:
    """What calling a dtype gives."""
    return as_scalar(to_array(dtype.type(value) if isinstance(value, str) else value, dtype))


def isscalar(element: Any) -> bool:
    """Whether this is a scalar: Python's, NumPy's, or a result such as ``x.sum()``."""
    return element._is_scalar if type(element) is Array else np.isscalar(element)
