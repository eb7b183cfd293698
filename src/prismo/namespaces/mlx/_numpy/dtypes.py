"""NumPy's further names for dtypes and classes, and its questions about them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core._array import Array
from .._core._dtype_objects import BY_NAME, PUBLIC, DataType
from .._core._dtypes import as_dtype, promote, promote_all
from .._core._dtypes import floating as as_floating
from .host import on_values, values_in

_SPELLINGS = {
    "bool_": "bool",
    "byte": "int8",
    "cdouble": "complex128",
    "csingle": "complex64",
    "double": "float64",
    "float16": "float16",
    "half": "float16",
    "int_": "int64",
    "intc": "int32",
    "intp": "int64",
    "long": np.dtype("long").name,
    "longlong": "int64",
    "short": "int16",
    "single": "float32",
    "ubyte": "uint8",
    "uint": "uint64",
    "uintc": "uint32",
    "uintp": "uint64",
    "ulong": np.dtype("ulong").name,
    "ulonglong": "uint64",
    "ushort": "uint16",
}
# These look at classes and dtypes alone.
_NUMPY_S = "iscomplexobj isrealobj issubdtype".split()
globals().update({name: BY_NAME[own] for name, own in _SPELLINGS.items()})
globals().update({name: getattr(np, name) for name in _NUMPY_S})

__all__ = [
    "can_cast",
    "common_type",
    "dtype",
    "min_scalar_type",
    "mintypecode",
    "ndarray",
    "promote_types",
]
__all__ += [*_SPELLINGS, *_NUMPY_S]

dtype, ndarray = DataType, Array


def promote_types(type1: Any, type2: Any, /) -> DataType:
    """The dtype that two dtypes promote to."""
    return PUBLIC[promote(as_dtype(type1), as_dtype(type2))]


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    return bool(np.can_cast(as_dtype(getattr(from_, "dtype", from_)), as_dtype(to), casting))


def common_type(*arrays: Any) -> type:
    """The floating-point scalar class that all of these arrays convert to."""
    dtypes = [as_dtype(x.dtype) for x in arrays]
    if any(dtype.kind == "b" for dtype in dtypes):
        raise TypeError("common_type is not defined for bool; cast with xp.astype first")
    return promote_all(as_dtype("float16"), *map(as_floating, dtypes)).type


def min_scalar_type(a: Any, /) -> Any:
    """The smallest dtype that holds a scalar; for an array with axes, its own."""
    if isinstance(a, Array) and a.ndim:
        return a.dtype
    found = np.min_scalar_type(values_in(a, "min_scalar_type"))
    return PUBLIC.get(found, found)


mintypecode = on_values(np.mintypecode, __name__)
