"""Fusion on CuPy: CUDA C, which CuPy compiles with NVRTC and keeps in its own cache."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from ..._runtimes import cupy as runtime
from ...namespaces import cupy as namespace
from ..emit import cuda_source
from ..ir.maps import DTYPES, DType, Form, Shape, overlaps_itself
from ..plan.kernels import Kernel, Program
from .base import Launch, Signature, Target
from .strided import interpreter, numpy_signature, warn_once

_REPAIRED = {
    inspect.unwrap(namespace.floor_divide): "standard_floor_divide",
    inspect.unwrap(namespace.remainder): "remainder",
}


class CuPyTarget(Target):
    name = "cupy"
    array_class = cp.ndarray
    inert_classes = (cp.cuda.Device,)
    call_cost = 10_000

    def __init__(self) -> None:
        self.describe, self.address = _describe, operator.attrgetter("data.ptr")

    def form(self, array: Any) -> Form:
        is_writable = not overlaps_itself(array.shape, array.strides, array.itemsize)
        return Form(array.dtype, array.shape, array.strides, is_writable)

    def is_usable(self, array: Any) -> bool:
        if array.dtype not in DTYPES or array.data.device_id != cp.cuda.runtime.getDevice():
            return False
        return not any(n % array.dtype.alignment for n in (array.data.ptr, *array.strides))

    def empty(self, form: Form) -> Any:
        return cp.ndarray(form.shape, form.dtype)

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return cp.broadcast_to(array, shape)

    def device(self) -> Hashable:
        return cp.cuda.runtime.getDevice()  # type: ignore[no-any-return]

    def context(self) -> Any:
        number = cp.cuda.runtime.getDevice()
        return number, cp.cuda.get_current_stream(number)

    @contextmanager
    def inside(self, context: Any) -> Iterator[None]:
        number, stream = context
        with cp.cuda.Device(number), stream:
            yield
            stream.synchronize()  # The caller may have waited for it before it went on to another.

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        bound = [(runtime.namespace(gpu), True) for gpu in runtime.probe().gpus]
        return (cp, False), (compat, True), (namespace, True), *bound

    def accepts(self, function: Any) -> bool:
        # NumPy's ufuncs hand over to CuPy's. The namespace of another GPU must raise its error.
        here = runtime.namespace(runtime.gpu(cp.cuda.runtime.getDevice()))
        own = (f for module in (cp, compat, namespace, here) for f in vars(module).values())
        return type(function) is np.ufunc or any(function is f for f in own)

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        signature = numpy_signature(name, *kinds)
        if signature is None or name == "astype":
            return signature
        ufunc = function = inspect.unwrap(function)
        if not isinstance(ufunc, cp.ufunc):
            ufunc = getattr(cp if isinstance(function, np.ufunc) else compat, name)
        if isinstance(ufunc, cp.ufunc) and not _agrees(ufunc, signature):
            return None
        if name in ("floor_divide", "remainder") and signature.output.kind == "f":
            return signature._replace(op=_REPAIRED.get(function, f"rounded_{name}"))
        return signature

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool]:
        return lambda n: function is operator.pow and type(n) is float and n == 0.5

    def source(self, program: Program) -> list[str]:
        return cuda_source.emit(program)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        launches = list(map(self._launcher, kernels))

        def launch(arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
            for one in launches:
                one(arrays, addresses, scalars)

        return launch

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return interpreter(self, kernels, namespace)

    def _launcher(self, kernel: Kernel) -> Launch:
        if (found := cuda_source.arguments(kernel)) is None:
            return self.interpreted([kernel])
        (blocks, record), function = found, _compiled(kernel.program)

        def launch(arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
            try:
                function((blocks,), (cuda_source.BLOCK,), (record(addresses, scalars),))
            except cp.cuda.compiler.CompileException as error:
                warn_once(str(error))
                self.interpreted([kernel])(arrays, addresses, scalars)

        return launch


def _describe(array: Any) -> Hashable:
    data, here = array.data, cp.cuda.runtime.getDevice()
    return array.dtype, array.shape, array.strides, data.ptr % 16, data.device_id, here


TARGET = CuPyTarget()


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
