"""For functions whose whole job is on the host: handing NumPy the values, and taking its answer."""

from __future__ import annotations

from functools import wraps
from typing import Any

import numpy as np

from ...._values.host_policy import reading
from .._core._array import Array
from .._core._convert import to_host
from .._core._dtypes import ALL, complex64, complex128, float32, float64
from .common import Function, xp

_SINGLES = {float64: float32, complex128: complex64}


def values_in(value: Any, name: str) -> Any:
    """The same, with NumPy's arrays and scalars for ours, in lists, tuples and dicts too."""
    if isinstance(value, Array):
        return to_host(value, name)[()] if value._is_scalar else to_host(value, name)
    if type(value) in (list, tuple):
        return type(value)(values_in(item, name) for item in value)
    if type(value) is dict:
        return {key: values_in(item, name) for key, item in value.items()}
    return value


def on_values(function: Function, module: str) -> Function:
    """A function of NumPy's that reads arrays and gives none, as a member of this module."""
    name = function.__name__

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True  # pytest then shows a failed assertion at the caller's line.
        with reading():  # Other containers may hold arrays too.
            return function(*values_in(args, name), **values_in(options, name))

    call.__module__ = module
    call.__doc__ = f"NumPy's `{name}`, for arrays of the MLX namespace too.\n\n{function.__doc__}"
    return call


def in_singles(result: Any) -> Any:
    """NumPy's result without its doubles, for a caller who brought none."""
    if type(result) in (list, tuple):
        return type(result)(map(in_singles, result))
    if (type(result) is np.ndarray or isinstance(result, np.generic)) and result.dtype in _SINGLES:
        with np.errstate(all="ignore"):
            return result.astype(_SINGLES[result.dtype])
    return result


def taken_in(result: Any) -> Any:
    """NumPy's result in arrays of the namespace. Strings, records and the like stay as they are."""
    if type(result) in (list, tuple):
        return type(result)(map(taken_in, result))
    if type(result) not in (np.ndarray, np.memmap) or result.dtype.kind not in "biufc":
        return result
    if result.dtype.newbyteorder("=") not in ALL:
        return result
    return xp.asarray(result.T).T if result.flags.fnc else xp.asarray(result)
