"""Data type functions."""

from __future__ import annotations

from typing import Any

import mlx.core as mx
import numpy as np

from ..._values.device import Device
from .. import _finfo
from ._core import _engine
from ._core._array import Array
from ._core._convert import as_operand, laid_out_like, to_array
from ._core._dtype_objects import PUBLIC, DataType
from ._core._dtypes import DType, Scalar, as_dtype, promote_all
from ._core._float_errors import modes, watchers
from ._core._styles import beyond, numpy_style

_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Device | None = None) -> Array:
    """Cast to a dtype. With ``copy=False``, an array that has it already is returned itself."""
    _engine.check_device(device)
    if watchers and modes.get():
        operands, options = (to_array(x), as_dtype(dtype)), {"copy": copy}
        return beyond("errors").checked(astype, np.astype, operands, options)  # type: ignore[no-any-return]
    result = laid_out_like(x, to_array(x, as_dtype(dtype), True if copy else None))
    return result._of_the_kind(x) if type(x) is Array else result._as_true_array()


@numpy_style
def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """Whether one dtype can hold the other's values: by the standard's table, else as in NumPy."""
    return bool(np.can_cast(_dtype_of(from_), as_dtype(to)))


def finfo(type: DType | Array, /) -> Any:
    """Machine limits for a floating-point dtype."""
    info = _finfo.finfo(_dtype_of(to_array(type) if isinstance(type, float | complex) else type))
    info.dtype = PUBLIC[info.dtype]
    return info


def iinfo(type: DType | Array, /) -> Any:
    """Machine limits for an integer dtype."""
    info: Any = np.iinfo(_dtype_of(type))
    info.dtype = PUBLIC[info.dtype]
    return info


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether a dtype is of a kind, such as ``"real floating"``, or of one of several."""
    dtype = as_dtype(dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, one) for one in kind]
    if not isinstance(kind, str):
        return dtype is as_dtype(kind)
    if kind not in _KINDS:
        raise ValueError(f"unknown dtype kind {kind!r}; the kinds are {', '.join(_KINDS)}")
    return dtype.kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: Array | Scalar | DType) -> DataType:
    """The dtype that these promote to."""
    if not arrays_and_dtypes:
        raise ValueError("result_type needs at least one array or dtype")
    scalars = (int, float, complex, np.generic)
    given = (as_operand(x) if isinstance(x, scalars) else x for x in arrays_and_dtypes)
    members: list[Any] = [type(x) if isinstance(x, scalars) else _dtype_of(x) for x in given]
    return PUBLIC[promote_all(*members)]


def _dtype_of(value: Any) -> DType:
    is_array = isinstance(value, Array | mx.array | np.ndarray | np.generic)
    return as_dtype(value.dtype if is_array else value)
