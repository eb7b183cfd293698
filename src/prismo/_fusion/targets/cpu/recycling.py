"""Memory for large results and temporaries, from the blocks that earlier ones have left.

The C library hands freed memory back to the system, and the faults that bring it in again take
several times as long as a kernel that fills it. So these arrays have an allocator of their own, by
way of NumPy's C API for that. They own their memory like any other, and no other array is affected.
"""

import ctypes
import math
from contextlib import suppress
from contextvars import Context, copy_context
from ctypes import PYFUNCTYPE, c_size_t, c_uint, c_void_p, py_object, pythonapi
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

from ...._runtimes.numpy import CACHES
from ... import costs, late
from ...ir.maps import Form

if TYPE_CHECKING:
    from ...._native import toolchain
    from . import runtime
else:
    late.bind(globals(), "...._native.toolchain", ".runtime")

# Places in the table of NumPy's C API, which are fixed for a version of its ABI.
_ABI, _GET_VERSION, _SET_HANDLER, _GET_HANDLER, _DEFAULT_HANDLER = 0x2000000, 0, 304, 305, 306
_contents = PYFUNCTYPE(c_void_p, py_object, c_void_p)(("PyCapsule_GetPointer", pythonapi))
_capsule = PYFUNCTYPE(py_object, c_void_p, c_void_p, c_void_p)(("PyCapsule_New", pythonapi))
_keep_for_good = PYFUNCTYPE(None, py_object)(("Py_IncRef", pythonapi))
_NDARRAY: Any = np.ndarray

serving: "_Recycler | None" = None
"""The allocator, if it has made an array since a fused call last ended."""


def empty(form: Form) -> Any:
    global serving
    dtype, shape, strides = form[:3]
    is_large = costs.RECYCLED_FROM <= math.prod(shape) * dtype.itemsize <= costs.RECYCLED_BYTES
    if is_large and (recycler := _recycler()) and recycler.may_serve():
        serving = recycler
        # Only one thread at a time can enter a context.
        return recycler.context.copy().run(_NDARRAY, shape, dtype, None, 0, strides)
    return _NDARRAY(shape, dtype, None, 0, strides)


def end_call() -> None:
    global serving
    recycler, serving = serving, None
    if recycler is not None:
        recycler.end_call()


class _Recycler:
    def __init__(self, library: ctypes.CDLL, api: Any) -> None:
        _keep_for_good(library)  # An array may be freed after this module is gone.
        name = ctypes.c_char.in_dll(library, "capsule_name")
        self._default = ctypes.cast(api[_DEFAULT_HANDLER], ctypes.POINTER(py_object))[0]
        self._current = PYFUNCTYPE(py_object)(api[_GET_HANDLER])
        make = PYFUNCTYPE(c_void_p, c_void_p, c_size_t)(("recycling_handler", library))
        handler = make(_contents(self._default, ctypes.addressof(name)), costs.RECYCLED_BYTES)
        # These keep the GIL, as NumPy's own allocator needs.
        self.end_call = PYFUNCTYPE(None)(("end_recycling_call", library))
        CACHES.append(PYFUNCTYPE(None)(("free_recycled", library)))
        self.context = Context()
        """NumPy keeps its choice of allocator in a context variable."""
        choose = PYFUNCTYPE(py_object, py_object)(api[_SET_HANDLER])
        self.context.run(choose, _capsule(handler, ctypes.addressof(name), None))

    def may_serve(self) -> bool:
        """Not if the program has chosen an allocator itself."""
        return not copy_context() or self._current() is self._default


@cache
def c_api() -> Any:
    """The table of NumPy's C API, or None if its ABI is another."""
    with suppress(ImportError, AttributeError):
        # This is where NumPy's headers make every extension look.
        table = _contents(import_module("numpy._core._multiarray_umath")._ARRAY_API, None)
        api = ctypes.cast(table, ctypes.POINTER(c_void_p))
        if PYFUNCTYPE(c_uint)(api[_GET_VERSION])() == _ABI:
            return api
    return None


@cache
def _recycler() -> _Recycler | None:
    with suppress(AttributeError, toolchain.CompileError):
        if (api := c_api()) is not None:
            return _Recycler(runtime.loops(), api)
    return None
