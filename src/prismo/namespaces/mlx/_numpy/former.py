"""Names that NumPy 2 has dropped or moved, and that code written for CuPy still has."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.exceptions import (
    AxisError,
    ComplexWarning,
    ModuleDeprecationWarning,
    RankWarning,
    TooHardError,
    VisibleDeprecationWarning,
)

from .._core._dtype_objects import BY_NAME
from .._core._dtypes import as_dtype
from .calculus import trapezoid
from .common import has_double, xp
from .reductions import cumprod

__all__ = [
    "AxisError",
    "ComplexWarning",
    "ModuleDeprecationWarning",
    "RankWarning",
    "TooHardError",
    "VisibleDeprecationWarning",
]
__all__ += """Inf Infinity NAN NINF NZERO NaN PINF PZERO alltrue asfarray cfloat complex_ cumproduct
    float_ in1d infty msort product round_ singlecomplex sometrue trapz""".split()

Inf = Infinity = PINF = infty = math.inf
NAN = NaN = math.nan
NINF, NZERO, PZERO = -math.inf, -0.0, 0.0

cfloat = complex_ = BY_NAME["complex128"]
float_, singlecomplex = BY_NAME["float64"], BY_NAME["complex64"]

alltrue, product, sometrue = xp.all, xp.prod, xp.any
cumproduct, round_, trapz = cumprod, xp.round, trapezoid


def asfarray(a: Any, dtype: Any = None) -> Any:
    """`asarray` in a floating-point dtype: by default float32, or float64 for doubles."""
    if dtype is None or as_dtype(dtype).kind not in "fc":
        dtype = np.float64 if has_double((a,)) else np.float32
    return xp.asarray(a, dtype=dtype)


def in1d(
    ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False, *, kind: Any = None
) -> Any:
    """`isin` of the flattened array."""
    return xp.reshape(xp.isin(ar1, ar2, assume_unique, invert, kind=kind), (-1,))


def msort(a: Any) -> Any:
    """A copy that is sorted along the first axis."""
    return xp.sort(a, axis=0)
