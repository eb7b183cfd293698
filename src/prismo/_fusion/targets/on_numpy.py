"""Fusion on NumPy: C from the system's compiler."""

from __future__ import annotations

import ctypes
import operator
import struct
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.numpy as compat
import numpy as np

from ..._native import pool, toolchain
from ...namespaces import numpy as namespace
from ..emit import c_source, vector_math
from ..ir.maps import DTYPES, DType, Form, Shape, overlaps_itself
from ..ir.operations import weight
from ..plan.kernels import Kernel, Program
from . import sweeps
from .base import Launch, Signature, Target
from .strided import interpreter, numpy_signature, warn_once

_QUIET = frozenset(("ignore", "warn"))
# The pointer to an array's data follows the object's header, which NumPy's C ABI fixes. Reading it
# there takes a fifth of the time of `array.ctypes.data`.
_HEADER, _pointer_at = object.__basicsize__, ctypes.c_size_t.from_address


class NumPyTarget(Target):
    name = "numpy"
    array_class = np.ndarray
    subclasses = (np.memmap,)
    keeps_layout = True
    call_cost = 600

    def __init__(self) -> None:
        self.address = _address
        self.describe = operator.attrgetter("dtype", "shape", "strides", "flags.num", "__class__")

    def form(self, array: Any) -> Form:
        flags, shape, strides = array.flags, array.shape, array.strides
        # `num` has the flag of arrays from `broadcast_arrays`, which warn when asked by name.
        is_writable = not flags.num >> 31 and flags.writeable
        is_writable = is_writable and not overlaps_itself(shape, strides, array.itemsize)
        return Form(array.dtype, shape, strides, is_writable, type(array) is np.ndarray)

    def is_usable(self, array: Any) -> bool:
        return array.dtype in DTYPES and array.flags.aligned

    def mapping(self, array: Any) -> tuple[Hashable, object]:
        return array.filename and str(array.filename), array._mmap

    def empty(self, form: Form) -> Any:
        return np.ndarray(form[1], form[0], None, 0, form[2])

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return np.broadcast_to(array, shape)

    def problem(self) -> str | None:
        if problem := pool.problem():
            warn_once(problem)
        return problem

    def obstacle(self) -> str | None:
        if _QUIET.issuperset(np.geterr().values()):
            return None
        return "NumPy's errstate asks for floating-point errors, which kernels do not report"

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        return (np, False), (compat, True), (namespace, True)

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return numpy_signature(name, *kinds)

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool]:
        is_operator = function in (operator.pow, operator.ipow)
        return lambda exponent: exponent == 0.5 and _takes_root(is_operator, dtype, exponent)

    def source(self, program: Program) -> list[str]:
        return c_source.emit(program).parts

    def compiled(self, kernels: list[Kernel]) -> Launch:
        codes = [code for kernel in kernels if (code := _compiled(kernel.program)) is not None]
        if len(codes) < len(kernels):
            return self.interpreted(kernels)
        return sweeps.launcher(kernels, codes)

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return interpreter(self, kernels, namespace)


def _address(array: Any) -> int:
    return _pointer_at(id(array) + _HEADER).value


TARGET = NumPyTarget()


@lru_cache(typed=True)
def _takes_root(is_operator: bool, dtype: DType, half: Any) -> bool:
    """Whether this NumPy computes a power of 0.5 with `sqrt`, which differs at -0 and -inf."""
    zeros = np.full(2, -0.0, dtype)
    return bool(np.signbit(zeros**half if is_operator else np.pow(zeros, half))[0])


@lru_cache(maxsize=256)
def _compiled(program: Program) -> sweeps.Code | None:
    source = c_source.emit(program)
    try:
        library = toolchain.load("".join(source.parts), ["kernel"])
    except toolchain.CompileError as error:
        warn_once(str(error))
        return None
    addresses = [vector_math.find(*function) or 0 for function in source.functions]
    return sweeps.Code(
        ctypes.c_void_p.from_buffer(library["kernel"]).value or 0,
        struct.pack(f"{len(addresses)}P", *addresses),
        sum(weight(op) for op, _, _ in program.steps) + 8,
        library,
    )
