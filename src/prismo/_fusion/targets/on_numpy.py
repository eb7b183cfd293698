"""Fusion on NumPy: C from the system's compiler."""

from __future__ import annotations

import ctypes
import operator
import struct
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from contextvars import copy_context
from functools import cache, lru_cache, partial
from types import ModuleType, SimpleNamespace
from typing import Any

import array_api_compat.numpy as compat
import numpy as np

from ..._native import pool, toolchain
from ...namespaces import numpy as namespace
from ..emit import c_source, vector_math
from ..emit import sinks as sink_source
from ..ir.graph import Limits, Traits
from ..ir.maps import COUNTER, DTYPES, Access, DType, Form, Shape, overlaps_itself
from ..ir.operations import weight
from ..plan.kernels import Kernel, Program
from . import sweeps
from .base import Launch, Listing, Signature, Target
from .records import SELECTING, Code, Sink, computed_part
from .strided import interpreter, numpy_signature, warn_once

_QUIET = frozenset(("ignore", "warn"))
# The pointer to an array's data follows the object's header, which NumPy's C ABI fixes. Reading it
# there takes a fifth of the time of `array.ctypes.data`.
_HEADER, _pointer_at = object.__basicsize__, ctypes.c_size_t.from_address
_SINKS = dict.fromkeys(SELECTING, "add")
_MAX_KEPT = 512
_ANCHOR = np.empty(1)
_met: set[Any] = set()


class NumPyTarget(Target):
    name = "numpy"
    array_class = np.ndarray
    subclasses = (np.memmap,)
    traits = Traits(Limits(cost=480, loads=64, outputs=24), keeps_layout=True)
    is_general = True
    call_cost, launch_cost = 600, 200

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

    def anchor(self) -> Any:
        return _ANCHOR

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return np.broadcast_to(array, shape)

    def problem(self) -> str | None:
        if problem := pool.problem():
            warn_once(problem)
        return problem

    def obstacle(self) -> str | None:
        # The error state is a context variable, so in an empty context it is the default.
        if not copy_context() or _QUIET.issuperset(np.geterr().values()):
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

    def zeros(self, form: Form) -> Any:
        return np.zeros(form.shape, form.dtype)

    def reached(self, access: Access, arrays: list[Any]) -> Any:
        if access.slot == COUNTER:
            places = np.ix_(
                *(np.arange(n) * step for n, step in zip(access.shape, access.strides, strict=True))
            )
            return np.asarray(sum(places, access.offset), access.dtype)
        owner = arrays[access.slot]
        interface: dict[str, Any] = {
            "shape": access.shape,
            "strides": access.strides,
            "typestr": access.dtype.str,
        }
        interface |= {"data": (_address(owner) + access.offset, False), "version": 3}
        return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner))

    def listing(self, kernels: list[Kernel], launch: Launch) -> Iterable[Listing]:
        return [([kernel], c_source.emit(kernel.program).parts) for kernel in kernels]

    def compiled(self, kernels: list[Kernel]) -> Launch:
        programs = [computed_part(kernel)[0].program for kernel in kernels]
        sinks = [
            kernel.reduction
            and (_SINKS.get(op := kernel.reduction.op, op), kernel.outputs[0].dtype)
            for kernel in kernels
        ]
        jobs: dict[Any, Callable[[], Any]] = {p: partial(_compiled, p) for p in programs}
        jobs |= {key: partial(_sink, *key) for key in sinks if key}
        built = _all_built({"loops": _loops} | jobs)
        if None in built.values():
            return self.interpreted(kernels)
        return sweeps.launcher(
            kernels, [built[p] for p in programs], [key and built[key] for key in sinks]
        )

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


def _all_built(jobs: dict[Any, Callable[[], Any]]) -> dict[Any, Any]:
    """Compilers run side by side. What has been built before is found at once."""
    new = [key for key in jobs if key not in _met]
    if len(new) > 1 and (threads := pool.thread_count()) > 1:
        workers = [
            threading.Thread(target=_quietly, args=(jobs, new))
            for _ in range(min(threads, len(new)) - 1)
        ]
        with suppress(RuntimeError):  # No thread can be started.
            for worker in workers:
                worker.start()
        _quietly(jobs, new)
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
    if len(_met) > _MAX_KEPT:
        _met.clear()
    _met.update(jobs)
    built = {}
    for key, job in jobs.items():
        try:
            built[key] = job()
        except toolchain.CompileError as error:
            built[key] = warn_once(str(error))  # type: ignore[func-returns-value]
    return built


def _quietly(jobs: dict[Any, Callable[[], Any]], keys: list[Any]) -> None:
    """Whatever goes wrong does so again in the caller's thread."""
    with suppress(Exception):
        while keys:
            jobs[keys.pop()]()


def _loops() -> object:
    return sweeps.library()


def _address_of(library: ctypes.CDLL, name: str) -> int:
    return ctypes.c_void_p.from_buffer(library[name]).value or 0


@lru_cache(maxsize=_MAX_KEPT)
def _compiled(program: Program) -> Code | None:
    if not program.results:
        return Code(0, b"", 6, None)
    source = c_source.emit(program)
    library = toolchain.load("".join(source.parts), ["kernel"])
    addresses = [vector_math.find(*function) or 0 for function in source.functions]
    return Code(
        _address_of(library, "kernel"),
        struct.pack(f"{len(addresses)}P", *addresses),
        sum(weight(op) * max(dtype.itemsize, 4) // 4 for op, dtype, _ in program.steps) + 8,
        library,
    )


@cache
def _sink(op: str, dtype: DType) -> Sink:
    library = toolchain.load(sink_source.emit(op, dtype), names := ["clear", "runs", "columns"])
    return Sink(tuple(_address_of(library, name) for name in names), _piece(), library)


def _piece() -> int:
    """Before 2.3, NumPy adds a long run in pieces of its buffer's length."""
    return 8192 if np.lib.NumpyVersion(np.__version__) < "2.3.0" else 1 << 60
