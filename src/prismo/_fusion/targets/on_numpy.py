"""Fusion on NumPy: C from the system's compiler."""

from __future__ import annotations

import ctypes
import operator
import struct
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.numpy as compat
import numpy as np

from ..._native import pool, toolchain
from ...namespaces import numpy as namespace
from ..capture.no_source import watching
from ..capture.no_source.stand_in import NumPyLikeStandIn, function_name
from ..emit import c_source, vector_math
from ..ir.graph import COSTLY, COSTLY_WEIGHT, DTYPES, DType, Region, Shape, outline
from ..plan.kernels import Kernel, Program
from . import sweeps
from .base import Backend, Signature
from .strided import interpret, numpy_signature, warn_once

_QUIET = frozenset(("ignore", "warn"))


class _Loan(np.ndarray[Any, Any]):
    """The base of an array that was handed out. Once it is gone, so is every view of that array."""

    array: Any


class NumPyStandIn(NumPyLikeStandIn):
    __slots__ = ()

    _library = "numpy"
    device = "cpu"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        is_copy = copy or (dtype is not None and np.dtype(dtype) != self._dtype)
        return np.asarray(self._read() if is_copy else self._share(), dtype=dtype, copy=copy)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if not {NumPyStandIn, np.ndarray}.issuperset(types):
            return super().__array_function__(function, types, args, options)

        # Calling the function again would come back here, if a stand-in is in a `deque`, say.
        def undispatched(*args: Any, **options: Any) -> Any:
            return np.empty(0).__array_function__(function, (np.ndarray,), args, options)

        return self._apply(function_name(function), undispatched, args, options)


class NumPyBackend(Backend):
    array_class = np.ndarray
    stand_in_class = NumPyStandIn
    modules = (namespace,)

    def takes(self, array: Any) -> bool:
        return type(array) is np.ndarray and array.dtype in DTYPES and array.flags.aligned

    def region(self, array: Any) -> Region:
        address = array.ctypes.data
        return Region(array, array.dtype, array.shape, address=address, strides=array.strides)

    def owner(self, array: Any) -> Any:
        while isinstance(array.base, np.ndarray):
            array = array.base
        return array

    def is_writable(self, region: Region) -> bool:
        flags = region.array.flags
        # `num` has the flag of arrays from `broadcast_arrays`, which warn when asked by name.
        return (
            not flags.num >> 31 and flags.writeable and (flags.forc or not region.overlaps_itself())
        )

    def empty(self, shape: Shape, dtype: DType, strides: Shape = ()) -> Any:
        return np.empty_like(outline(shape, strides), dtype) if strides else np.empty(shape, dtype)

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return np.broadcast_to(array, shape)

    def obstacle(self) -> str | None:
        if _QUIET.issuperset(np.geterr().values()):
            return None
        return "NumPy's errstate asks for floating-point errors, which kernels do not report"

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return numpy_signature(name, *kinds)

    def power(
        self, function: Callable[..., Any], dtype: DType, exponent: Any
    ) -> tuple[str, bool | None]:
        if dtype.kind != "f":
            return "pow", None
        is_operator = function in (operator.pow, operator.ipow)
        return "scalar_pow", bool(exponent == 0.5 and _takes_root(is_operator, dtype, exponent))

    def standard_namespace(self, asker: str) -> ModuleType:
        return watching.as_compat_would(asker, "numpy", np)

    def lend(self, array: Any) -> tuple[Any, Any]:
        # NumPy would skip a single one when it chooses the base.
        loan = array.view(_Loan).view()
        loan.array = array
        return loan.view(np.ndarray), loan

    def taken_back(self, value: Any) -> Any:
        loan: Any = value.base if type(value) is np.ndarray else None
        if type(loan) is _Loan:
            is_unchanged = value.__array_interface__ == loan.__array_interface__
            return loan.array if is_unchanged else value
        return value

    def source(self, program: Program) -> list[str]:
        return c_source.emit(program).parts

    def run(self, kernels: list[Kernel]) -> None:
        codes = [code for kernel in kernels if (code := _compiled(kernel.program)) is not None]
        if len(codes) == len(kernels):
            sweeps.run(kernels, codes)
            return
        for kernel in kernels:
            interpret(kernel, compat)


_BACKEND = NumPyBackend()


def backend_for(array: Any) -> Backend | str | None:
    """The backend; None if it cannot work on this array; or why it cannot work at all."""
    if not _BACKEND.takes(array):
        return None
    if problem := pool.problem():
        warn_once(problem)
        return problem
    return _BACKEND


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
        sum(COSTLY_WEIGHT if op in COSTLY else 1 for op, _, _ in program.steps) + 8,
        library,
    )
