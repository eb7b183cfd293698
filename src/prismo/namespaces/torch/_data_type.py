"""The functions about dtypes that array-api-compat gets wrong for PyTorch."""

from functools import reduce
from numbers import Integral, Number
from typing import Any

import array_api_compat.torch as compat
import torch

from .._finfo import FloatInfo, IntegerInfo

__all__ = ["can_cast", "finfo", "iinfo", "result_type"]

_OF_CLASSES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_PARTS = {
    torch.complex32: torch.float16,
    torch.complex64: torch.float32,
    torch.complex128: torch.float64,
}


def _dtype_of(given: Any) -> Any:
    if isinstance(given, type):
        return _OF_CLASSES.get(given, given)
    return given.dtype if isinstance(given, torch.Tensor) else given


def is_integer(dtype: Any) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


def finfo(type: Any, /) -> FloatInfo:
    """Machine limits for a floating-point dtype. PyTorch gives its `dtype` as a string."""
    dtype = _dtype_of(type)
    dtype = _PARTS.get(dtype, dtype)
    return FloatInfo(torch.finfo(dtype), dtype, finfo)


def iinfo(type: Any, /) -> IntegerInfo:
    """Machine limits for an integer dtype."""
    dtype = _dtype_of(type)
    return IntegerInfo(torch.iinfo(dtype), dtype, iinfo)


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promotion leads from one dtype to another. PyTorch compares only their kinds."""
    dtype, to = _dtype_of(from_), _dtype_of(to)
    if is_integer(dtype) and is_integer(to):  # Not all unsigned dtypes promote.
        own, other = torch.iinfo(dtype), torch.iinfo(to)
        return bool(other.min <= own.min and own.max <= other.max)
    if dtype.is_floating_point or dtype.is_complex:
        return not is_integer(to) and bool(torch.promote_types(dtype, to) == to)
    return bool(dtype == torch.bool or to != torch.bool)


def with_number(dtype: Any, number: Any) -> Any:
    """The dtype of an array and a Python number. `torch.compile` cannot trace PyTorch's query."""
    if isinstance(number, bool) or dtype.is_complex:
        return dtype
    if isinstance(number, Integral):
        return torch.int64 if dtype == torch.bool else dtype
    real = dtype if dtype.is_floating_point else torch.get_default_dtype()
    return torch.promote_types(real, torch.complex32) if isinstance(number, complex) else real


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype that these arrays, dtypes and Python numbers promote to."""
    numbers = [x for x in arrays_and_dtypes if isinstance(x, Number)]
    dtypes = [_dtype_of(x) for x in arrays_and_dtypes if not isinstance(x, Number)]
    if not dtypes:
        return compat.result_type(*numbers)
    return reduce(with_number, numbers, reduce(torch.promote_types, dtypes))
