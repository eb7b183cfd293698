"""What NumPy's operations mean, and where its arrays lie."""

import math
import mmap
import operator
import sys
from array import array as PythonArray
from collections.abc import Callable, Iterable
from contextvars import copy_context
from functools import lru_cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ...._runtimes import numpy as runtime
from ... import costs, late
from ...ir.graph import Limits, Traits
from ...ir.maps import DTYPES, Access, DType, Form, Shape, overlaps_itself, packed
from ...plan.kernels import Kernel
from ..base import Launch, Signature, Target
from ..interpreting import warn_once
from ..promotion import numpy_signature
from . import addresses, recycling

if TYPE_CHECKING:
    from ...._native import pool, toolchain
    from . import handover, interpreter, launcher
else:
    late.bind(globals(), "...._native.pool", "...._native.toolchain")
    late.bind(globals(), ".handover", ".interpreter", ".launcher")

_QUIET = frozenset(("ignore", "warn"))
_ANCHOR, _NDARRAY = np.empty(1), np.ndarray
_IS_OWNED = operator.attrgetter("base.flags.owndata")
_VIEWS: Any = np.ndarray, type(np.lib.stride_tricks.as_strided(_ANCHOR).base)


class NumPyTarget(Target):
    name = "numpy"
    subclasses = (np.memmap,)
    overheads = costs.ON_CPU
    traits = Traits(
        Limits(4096, 64, 24, 1024),
        keeps_layout=True,
        is_memory=True,
        keeps_order=True,
        reports_errors=True,
    )
    is_general = has_numpy_s_views = True
    buffers_copies = False
    devices = None, "cpu"

    def __init__(self) -> None:
        self.array_class, self.address = np.ndarray, addresses.address
        self.describe = operator.attrgetter("dtype", "shape", "strides", "flags.num", "__class__")

    def form(self, array: Any) -> Form:
        flags, shape, strides = array.flags, array.shape, array.strides
        # `num` has the flag of arrays from `broadcast_arrays`, which warn when asked by name.
        is_writable = not flags.num >> 31 and flags.writeable
        is_writable = is_writable and not overlaps_itself(shape, strides, array.itemsize)
        return Form(
            array.dtype, shape, strides, is_writable, type(array) is np.ndarray, flags.owndata
        )

    def is_usable(self, array: Any) -> bool:
        return array.dtype in DTYPES and array.flags.aligned

    def lender(self, array: Any) -> object:
        if type(base := array.base) is _NDARRAY and base.flags.owndata:
            return None
        while True:
            if isinstance(array, np.ndarray) and array.flags.owndata:
                return None
            if type(array) is memoryview and array.obj is not None:
                array = array.obj
            elif isinstance(array, _VIEWS) and (base := array.base) is not None:
                array = base
            else:
                return None if type(array) in (bytes, bytearray, PythonArray) else array

    def are_private(self, views: Iterable[Any]) -> bool:
        try:
            if all(map(_IS_OWNED, views)):
                return True
        except AttributeError:
            pass
        return all(self.lender(view) is None for view in views)

    def has_room(self, size: int) -> bool:
        try:
            mmap.mmap(-1, size, access=mmap.ACCESS_COPY).close()  # No page is touched.
        except (OSError, OverflowError):
            return False
        return True

    def empty(self, form: Form) -> Any:
        return recycling.empty(form)

    def anchor(self) -> Any:
        return _ANCHOR

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return np.broadcast_to(array, shape)

    def why_no_kernels(self) -> str | None:
        if problem := pool.problem():
            warn_once(problem)
        elif toolchain.failures:  # Here a filter may safely make it an exception.
            warn_once(toolchain.failures[0], "fuse goes on more slowly, without compiled kernels")
        return problem

    def obstacle(self) -> str | None:
        if problem := self.why_no_kernels():
            return problem
        # The error state is a context variable, so in an empty context it is the default.
        if copy_context():
            state = np.geterr()
            if state["under"] != "ignore" or not _QUIET.issuperset(state.values()):
                return "NumPy's errstate asks for more than warnings, which kernels do not give"
        return None

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        # Importing it takes 0.1 s, and until someone has, none of its functions can be called.
        if runtime.COMPAT not in sys.modules:
            return ((np, False),)
        namespace = runtime.namespace(None)
        return (np, False), (sys.modules[runtime.COMPAT], True), (namespace, True)

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        signature = numpy_signature(name, *kinds)
        if signature and name == "reciprocal" and signature.output.kind == "c":
            with np.errstate(all="ignore"):
                if np.isinf(np.reciprocal(np.zeros(1, signature.output)).real):
                    return signature._replace(op="polar_reciprocal")
        return signature

    def rounds_ramps_twice(self, dtype: DType) -> bool:
        return _rounds_ramps_twice(dtype)

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool]:
        is_operator = function in (operator.pow, operator.ipow)
        return lambda exponent: exponent == 0.5 and _takes_root(is_operator, dtype, exponent)

    def zeros(self, form: Form) -> Any:
        if math.prod(form.shape) * form.dtype.itemsize >= costs.LAZY_ZEROS:
            return np.zeros(form.shape, form.dtype)
        # A new page that `+=` reads before it is written would be faulted in twice.
        (array := recycling.empty(packed(form.dtype, form.shape))).fill(0)
        return array

    def reached(self, access: Access, arrays: list[Any]) -> Any:
        return addresses.reached(access, arrays)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return launcher.compiled(kernels) or interpreter.Interpreted(kernels)

    def begun(self, kernels: list[Kernel]) -> Launch:
        return handover.begun(kernels) or self.compiled(kernels)

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return interpreter.Interpreted(kernels)


TARGET = NumPyTarget()


@lru_cache
def _rounds_ramps_twice(dtype: DType) -> bool:
    """Some builds of NumPy for Arm use a fused multiply-add, from the third element on."""
    ramp = np.arange(0.3, 99, 0.7, dtype=dtype)
    plain = np.arange(len(ramp)).astype(dtype) * (ramp[1] - ramp[0]) + ramp[0]
    return bool((ramp == plain)[2:].all())


@lru_cache(typed=True)
def _takes_root(is_operator: bool, dtype: DType, half: Any) -> bool:
    """Whether this NumPy computes a power of 0.5 with `sqrt`, which differs at -0 and -inf."""
    zeros = np.full(2, -0.0, dtype)
    return bool(np.signbit(zeros**half if is_operator else np.pow(zeros, half))[0])
