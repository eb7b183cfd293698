"""NumPy's further names for dtypes and classes, and its questions about them."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core._array import Array
from .._core._dtype_objects import BY_NAME, PUBLIC, DataType
from .._core._dtypes import as_dtype, promote

_SPELLINGS = {
    "bool_": "bool",
    "cdouble": "complex128",
    "csingle": "complex64",
    "double": "float64",
    "float16": "float16",
    "half": "float16",
    "int_": "int64",
    "intc": "int32",
    "intp": "int64",
    "single": "float32",
    "uint": "uint64",
    "uintp": "uint64",
}
# These look at classes and dtypes alone, or steer the host route.
_NUMPY_S = """complexfloating errstate floating generic inexact integer iscomplexobj isrealobj
    isscalar issubdtype number set_printoptions signedinteger unsignedinteger""".split()
globals().update({name: BY_NAME[own] for name, own in _SPELLINGS.items()})
globals().update({name: getattr(np, name) for name in _NUMPY_S})

__all__ = ["dtype", "ndarray", "promote_types"]
__all__ += [*_SPELLINGS, *_NUMPY_S]

dtype, ndarray = DataType, Array


def promote_types(type1: Any, type2: Any, /) -> DataType:
    """The dtype that two dtypes promote to."""
    return PUBLIC[promote(as_dtype(type1), as_dtype(type2))]
