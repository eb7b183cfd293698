"""The very loops that NumPy's ufuncs run, which its C API lists in `PyUFuncObject`."""

import ctypes
from functools import cache
from typing import Any


class _Ufunc(ctypes.Structure):
    _fields_ = (
        ("header", ctypes.c_char * object.__basicsize__),
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        *((name, ctypes.POINTER(ctypes.c_ssize_t)) for name in ("functions", "data")),
        ("ntypes", ctypes.c_int),
    )


@cache
def inner_loop(ufunc: Any, signature: str) -> tuple[int, int] | None:
    """The addresses of the function and of its data."""
    fields, names = _Ufunc.from_address(id(ufunc)), ("nin", "nout", "nargs", "ntypes")
    if any(getattr(fields, name) != getattr(ufunc, name) for name in names):
        return None
    if signature not in ufunc.types or not fields.functions:
        return None
    number = ufunc.types.index(signature)
    address = fields.functions[number]
    return (address, fields.data[number] if fields.data else 0) if address else None
