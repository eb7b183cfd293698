"""Fusion on CuPy: CUDA C, which CuPy compiles with NVRTC and keeps in its own cache."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from ..._runtimes import cupy as runtime
from ...namespaces import cupy as namespace
from ..emit import cuda_source
from ..ir.graph import Limits, Traits
from ..ir.maps import DTYPES, DType, Form, Shape, extent, overlaps_itself
from ..plan.dispatches import Dispatch
from .base import Listing, Signature, is_in
from .parallel import Interpreted, ParallelTarget, Pass
from .strided import numpy_signature, warn_once

_REPAIRED = {
    inspect.unwrap(namespace.floor_divide): "standard_floor_divide",
    inspect.unwrap(namespace.remainder): "remainder",
    inspect.unwrap(namespace.divide): "divide",
    inspect.unwrap(namespace.pow): "pow",
    inspect.unwrap(namespace.reciprocal): "reciprocal",
}


class CuPyTarget(ParallelTarget):
    name = "cupy"
    array_class = cp.ndarray
    inert_classes = (cp.cuda.Device,)
    traits = Traits(Limits(cost=240, loads=48, outputs=12), is_parallel=True)
    """These keep a kernel's arguments within CUDA's 4 KiB."""
    elements_are_views = copies_keep_layout = True
    clips_as_numpy = checks_exponents = False
    call_cost = 10_000
    xp = namespace

    def __init__(self) -> None:
        self.describe, self.address = _describe, operator.attrgetter("data.ptr")

    def form(self, array: Any) -> Form:
        is_writable = not overlaps_itself(array.shape, array.strides, array.itemsize)
        return Form(array.dtype, array.shape, array.strides, is_writable)

    def is_usable(self, array: Any) -> bool:
        if array.dtype not in DTYPES or array.data.device_id != cp.cuda.runtime.getDevice():
            return False
        is_aligned = not array.data.ptr % array.dtype.alignment
        return is_aligned and not any(n % array.itemsize for n in array.strides)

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
        return type(function) is np.ufunc or is_in(function, (cp, compat, namespace, here))

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        # CuPy's dtypes are NumPy's, and a real call would launch kernels.
        ufunc = getattr(method := inspect.unwrap(function), "__self__", None)
        if getattr(method, "__name__", "") == "reduce" and ufunc not in (cp.add, cp.multiply):
            raise NotImplementedError
        with suppress(ValueError):  # It has no signature.
            inspect.signature(function).bind(*args, **options)
        return np.asarray(example)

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
        is_complex = signature.output.kind == "c"
        if is_complex and name in ("divide", "pow", "reciprocal") and function not in _REPAIRED:
            return signature._replace(op="scaled_divide") if name == "divide" else None
        return signature

    def takes_root(self, function: Any, dtype: DType) -> Callable[[Any], bool]:
        return lambda n: function is operator.pow and type(n) is float and n == 0.5

    def taken(self, array: Any, places: Any) -> Any:
        low, high = extent(array.shape, array.strides, size := array.itemsize)
        return cp.ndarray(((high - low) // size,), array.dtype, array.data + low)[
            places - low // size
        ]

    def prepared(self, dispatch: Dispatch) -> Pass:
        return _Dispatch(self, dispatch)


class _Form:
    """A dispatch as a kernel, with or without wide loads."""

    def __init__(self, dispatch: Dispatch, is_aligned: bool) -> None:
        self.body = body = cuda_source.body_of(dispatch, is_aligned)
        self.parts = cuda_source.emit(body)
        self.size, self.record = cuda_source.arguments(body)
        self.function = _compiled("".join(self.parts))
        self.demands = [
            (region.access.slot, offset, alignment)
            for region, offset, _, alignment in body.arrays
            if alignment > 1
        ]


class _Dispatch(Pass):
    def __init__(self, target: CuPyTarget, kernels: Dispatch) -> None:
        self._kernels, self._interpreted = kernels, Interpreted(target, kernels)
        self._wide = _Form(kernels, True)
        self._last: _Form | None = None

    @cached_property
    def _narrow(self) -> _Form:
        return _Form(self._kernels, False)

    def __call__(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        form = self._wide
        for slot, offset, alignment in form.demands:
            if (addresses[slot] + offset) % alignment:
                form = self._narrow
                break
        if form.size <= cuda_source.MAX_ARGUMENT_BYTES:
            try:
                form.function(
                    form.body.blocks, form.body.threads, (form.record(addresses, scalars),)
                )
            except cp.cuda.compiler.CompileException as error:
                warn_once(str(error))
            else:
                self._last = form
                return
        self._last = None
        self._interpreted(arrays, addresses, scalars)

    def listing(self) -> Iterable[Listing]:
        return [(self._kernels, self._last.parts)] if self._last else self._interpreted.listing()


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


@lru_cache(maxsize=512)
def _compiled(source: str) -> Any:
    return runtime.exact_kernel(source, "kernel")
