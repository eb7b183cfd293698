"""Calling the very loops that NumPy's ufuncs run, which its C API lists in `PyUFuncObject`."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

from ..ir.maps import DType
from .code import Code
from .kinds import UnfitError

WARNS = "NumPy may report a floating-point error"


class _Ufunc(ctypes.Structure):
    _fields_ = (
        ("header", ctypes.c_char * object.__basicsize__),
        *((name, ctypes.c_int) for name in ("nin", "nout", "nargs", "identity")),
        *((name, ctypes.POINTER(ctypes.c_ssize_t)) for name in ("functions", "data")),
        ("ntypes", ctypes.c_int),
    )


@cache
def _found(ufunc: Any, signature: str) -> tuple[int, int] | None:
    fields, names = _Ufunc.from_address(id(ufunc)), ("nin", "nout", "nargs", "ntypes")
    if any(getattr(fields, name) != getattr(ufunc, name) for name in names):
        return None
    if signature not in ufunc.types or not fields.functions:
        return None
    number = ufunc.types.index(signature)
    address = fields.functions[number]
    return (address, fields.data[number] if fields.data else 0) if address else None


def call(
    code: Code,
    ufunc: Any,
    dtypes: Sequence[DType],
    data: Sequence[str],
    shape: Sequence[str],
    steps: Sequence[str],
) -> None:
    """The last dtype and address are the result's."""
    *given, out = (dtype.char for dtype in dtypes)
    # A loop for integers may raise an exception.
    is_safe = dtypes[0].kind in "fc" or ufunc.signature
    if not (is_safe and (loop := _found(ufunc, f"{''.join(given)}->{out}"))):
        raise UnfitError(f"NumPy shows no loop for {ufunc.__name__} of {dtypes[0]}")
    code.reads += 1
    number = code.numpy_loops.setdefault(loop, len(code.numpy_loops))
    lists = ("char *", data), ("i64", shape), ("i64", steps)
    arguments = ", ".join(f"({cls}[]){{{', '.join(items)}}}" for cls, items in lists)
    code.leave_if(f"(numpy_loop(head, {number}, {arguments}))", WARNS)
