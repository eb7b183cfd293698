"""Fusion on CuPy: CUDA C, which CuPy compiles with NVRTC and keeps in its own cache."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from functools import lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from ...namespaces import cupy as namespace
from ..capture.no_source import watching
from ..capture.no_source.stand_in import NumPyLikeStandIn
from ..emit import cuda_source
from ..ir.graph import BINARY, DTYPES, UNARY, DType, Region, Shape
from ..plan.kernels import Kernel, Program
from .base import Backend, Signature
from .strided import interpret, numpy_signature, warn_once

_UFUNCS = {f: name for name in UNARY | BINARY if isinstance(f := getattr(compat, name), cp.ufunc)}
_REPAIRED = {namespace.floor_divide: "standard_floor_divide", namespace.remainder: "remainder"}


class CuPyStandIn(NumPyLikeStandIn):
    __slots__ = ()

    _library = "cupy"

    def __cupy_override_elementwise_kernel__(self, kernel: Any, *args: Any, **options: Any) -> Any:
        if isinstance(options.get("out"), CuPyStandIn) and kernel in _UFUNCS:
            # In the form that NumPy's protocol gives it, which CuPy's ufuncs take too.
            options["out"] = (options["out"],)
        return self._apply(_UFUNCS.get(kernel, f".{kernel.name}"), kernel, args, options)

    def __cupy_override_reduction_kernel__(self, kernel: Any, *args: Any) -> Any:
        return self._apply(f".{kernel.name}", kernel, (self, *args), None)

    def __cupy_get_ndarray__(self) -> Any:
        return self._share()

    @property
    def __cuda_array_interface__(self) -> Any:
        return self._share().__cuda_array_interface__


class CuPyBackend(Backend):
    """For one call, on the device and the stream that were current when it began."""

    array_class = cp.ndarray
    stand_in_class = CuPyStandIn
    modules = (namespace, namespace.fft, namespace.linalg)

    def __init__(self) -> None:
        self._number, self._stream = _current()
        self.inert_classes = (cp.cuda.Device,)

    def takes(self, array: Any) -> bool:
        if type(array) is not cp.ndarray or array.dtype not in DTYPES:
            return False
        is_aligned = not any(n % array.dtype.alignment for n in (array.data.ptr, *array.strides))
        return is_aligned and array.data.device_id == self._number

    def region(self, array: Any) -> Region:
        address = array.data.ptr
        region = Region(array, array.dtype, array.shape, address=address, strides=array.strides)
        region.is_turned = False  # CuPy's ufuncs give C order, whatever their input has.
        return region

    def owner(self, array: Any) -> Any:
        return array if array.base is None else array.base

    def is_writable(self, region: Region) -> bool:
        return not region.overlaps_itself()

    def empty(self, shape: Shape, dtype: DType, strides: Shape = ()) -> Any:
        with cp.cuda.Device(self._number):
            return cp.ndarray(shape, dtype)

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return cp.broadcast_to(array, shape)

    def obstacle(self) -> str | None:
        number, stream = _current()
        if number == self._number and stream.ptr == self._stream.ptr:
            return None
        return "another device or stream is current than at the start of the call"

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        signature = numpy_signature(name, *kinds)
        ufunc = function = inspect.unwrap(function)
        if not isinstance(ufunc, cp.ufunc):
            ufunc = getattr(cp if isinstance(function, np.ufunc) else compat, name)
        if signature is None or (isinstance(ufunc, cp.ufunc) and not _agrees(ufunc, signature)):
            return None
        if name in ("floor_divide", "remainder") and signature.output.kind == "f":
            return signature._replace(op=_REPAIRED.get(function, f"rounded_{name}"))
        return signature

    def power(
        self, function: Callable[..., Any], dtype: DType, exponent: Any
    ) -> tuple[str, bool | None]:
        if dtype.kind != "f":
            return "pow", None
        return "scalar_pow", function is operator.pow and type(
            exponent
        ) is float and exponent == 0.5

    def standard_namespace(self, asker: str) -> ModuleType:
        return watching.as_compat_would(asker, "cupy", compat)

    def source(self, program: Program) -> list[str]:
        return cuda_source.emit(program)

    def run(self, kernels: list[Kernel]) -> None:
        if self.obstacle() is None:
            for kernel in kernels:
                _launch(kernel)
            return
        # The caller may have waited for this stream before it went on to another.
        with cp.cuda.Device(self._number), self._stream:
            self.run(kernels)
            self._stream.synchronize()


def backend_for(array: Any) -> Backend | None:
    backend = CuPyBackend()
    return backend if backend.takes(array) else None


def _current() -> tuple[int, Any]:
    number = cp.cuda.Device().id
    return number, cp.cuda.get_current_stream(number)


@lru_cache(maxsize=4096)
def _agrees(ufunc: Any, signature: Signature) -> bool:
    """Whether the loop that CuPy would choose has the same result dtype as NumPy's."""
    for loop in ufunc.types:
        inputs, _, output = loop.partition("->")
        # With ml_dtypes installed, there are bfloat16 loops under a code that NumPy lacks.
        is_numpys = set(inputs) <= set(np.typecodes["All"])
        if is_numpys and all(map(np.can_cast, signature.inputs, inputs)):
            return bool(signature.output == output)
    return False


@lru_cache(maxsize=256)
def _compiled(program: Program) -> Any:
    options = cuda_source.HIP_OPTIONS if cp.cuda.runtime.is_hip else cuda_source.OPTIONS
    return cp.RawKernel("".join(cuda_source.emit(program)), "kernel", options=options)


def _launch(kernel: Kernel) -> None:
    if (arguments := cuda_source.launch_arguments(kernel)) is not None:
        blocks, record = arguments
        try:
            _compiled(kernel.program)((blocks,), (cuda_source.BLOCK,), (record,))
        except cp.cuda.compiler.CompileException as error:
            warn_once(str(error))
        else:
            return
    interpret(kernel, namespace)
