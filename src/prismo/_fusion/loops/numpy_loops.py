"""Calling the very loops that NumPy's ufuncs run."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import late
from ..ir.maps import DType
from ..targets.cpu import recycling
from ..targets.cpu.inner_loops import inner_loop
from .code import Code
from .kinds import UnfitError

if TYPE_CHECKING:
    from ..._native import toolchain
    from ..targets.cpu import runtime
else:
    late.bind(globals(), "..._native.toolchain", "..targets.cpu.runtime")

WARNS = "NumPy may report a floating-point error"
# Places in the table of NumPy's C API and in a dtype's, which are fixed for a version of its ABI.
_FUNCTIONS, _DOT = 365, 27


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
    if not (is_safe and (loop := inner_loop(ufunc, f"{''.join(given)}->{out}"))):
        raise UnfitError(f"NumPy shows no loop for {ufunc.__name__} of {dtypes[0]}")
    code.reads += 1
    lists = ("char *", data), ("i64", shape), ("i64", steps)
    arguments = ", ".join(f"({cls}[]){{{', '.join(items)}}}" for cls, items in lists)
    test = f"numpy_loop(head, {(number := _number(code, loop))}, {arguments})"
    if shortcut := _shortcut(ufunc, dtypes[0], shape, steps):
        function = f"((int (*)(char **, i64 *, i64 *, const void *)){_entry(code, shortcut)})"
        errors = "0" if ufunc is np.matmul else "flagged_in(0) & watched"
        test = f"{function}({arguments}, head->loops + {2 * number}) ? {errors} : {test}"
    code.leave_if(f"({test})", WARNS)


def _number(code: Code, loop: tuple[int, int]) -> int:
    return code.numpy_loops.setdefault(loop, len(code.numpy_loops))


def _entry(code: Code, address: int) -> str:
    return f"head->loops[{2 * _number(code, (address, 0))}]"


def _shortcut(ufunc: Any, dtype: DType, shape: Sequence[str], steps: Sequence[str]) -> int:
    """The address of the function in `shortcuts.c` that is tried first, or 0."""
    if ufunc is np.power and dtype.char == "d" and steps[1] == "0" and _calls_pow():
        return _address("powers")
    if ufunc is np.matmul and dtype.char in "dD" and "1" not in shape[1:] and _has_openblas():
        return _address("real_product" if dtype.char == "d" else "complex_product")
    return 0


@cache
def _address(name: str) -> int:
    try:
        return ctypes.cast(runtime.shortcuts().load()[name], ctypes.c_void_p).value or 0
    except toolchain.CompileError:
        return 0


@cache
def _calls_pow() -> bool:
    """Whether NumPy's powers are the C library's."""
    x = np.linspace(0.1, 10, 4096)
    return np.array_equal(x**-1.5, [y**-1.5 for y in x.tolist()])


@cache
def _has_openblas() -> bool:
    """Its way depends on the shapes alone. Other libraries also go by addresses or values."""
    settings: Any = np.show_config(mode="dicts")
    return "openblas" in settings.get("Build Dependencies", {}).get("blas", {}).get("name", "")


def dot(code: Code, dtype: DType) -> str:
    """The function to which `@` hands two vectors, as C; or nothing."""
    if not (address := _dot(dtype)):
        return ""
    return f"((void (*)(char *, i64, char *, i64, char *, i64, void *)){_entry(code, address)})"


@cache
def _dot(dtype: DType) -> int:
    """It is `dotfunc` in the dtype's `PyArray_ArrFuncs`."""
    if dtype.kind not in "fc" or (api := recycling.c_api()) is None:
        return 0
    table = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_ssize_t), ctypes.py_object)(api[_FUNCTIONS])
    function = ctypes.CFUNCTYPE(None, *[ctypes.c_ssize_t] * 7)(address := table(dtype)[_DOT])
    # Without a BLAS, `@` has a loop of its own.
    samples, out = np.sin(np.arange(800.0)).astype(dtype).reshape(8, 2, 50), np.empty(1, dtype)
    for a, b in samples:
        function(a.ctypes.data, a.itemsize, b.ctypes.data, b.itemsize, out.ctypes.data, len(a), 0)
        if out[0] != a @ b:
            return 0
    return int(address)
