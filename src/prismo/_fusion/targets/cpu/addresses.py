"""From a NumPy array to its address, and back."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...ir.maps import COUNTER, Access

_WORD = ctypes.sizeof(ctypes.c_size_t)
# Word `n` of this lies just after the header of an object at the address of `n` words.
_AFTER_HEADERS = ctypes.cast(object.__basicsize__, ctypes.POINTER(ctypes.c_size_t))


def _from_struct(array: Any) -> int:
    return _AFTER_HEADERS[id(array) // _WORD]  # type: ignore[no-any-return]


def _from_interface(array: Any) -> int:
    return array.__array_interface__["data"][0]  # type: ignore[no-any-return]


# The public way takes a microsecond for each array, which `fused_calls.py` shows as a quarter of a
# small call. NumPy's C ABI has the pointer first in the struct; that is used if it proves true.
_SAMPLES = np.empty(2), np.empty(9)[:3:-1]
address = (
    _from_struct
    if all(_from_struct(x) == _from_interface(x) for x in _SAMPLES)
    else _from_interface
)


def reached(access: Access, arrays: list[Any]) -> Any:
    if access.slot == COUNTER:
        steps = zip(access.shape, access.strides, strict=True)
        places = np.ix_(*(np.arange(n) * step for n, step in steps))
        return np.asarray(sum(places, access.offset), access.dtype)
    interface = {
        "shape": access.shape,
        "strides": access.strides,
        "typestr": access.dtype.str,
        "data": (address(owner := arrays[access.slot]) + access.offset, False),
        "version": 3,
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))
