"""What CuPy's operations mean."""

import inspect
import operator
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from functools import lru_cache
from types import ModuleType
from typing import Any

import array_api_compat.cupy as compat
import cupy as cp
import numpy as np

from ...._runtimes import cupy as runtime
from ....namespaces import cupy as namespace
from ... import costs
from ...ir.graph import Limits, Traits
from ...ir.maps import DTYPES, DType, Form, Shape, extent, overlaps_itself
from ...plan.dispatches import Dispatch
from ..base import Launch, Signature, is_in
from ..passes import GPUTarget, Interpreted
from ..promotion import numpy_signature
from .launcher import Dispatched
from .remote import CuPyRemote

_REPAIRED = {
    inspect.unwrap(namespace.floor_divide): "standard_floor_divide",
    inspect.unwrap(namespace.remainder): "remainder",
    inspect.unwrap(namespace.divide): "divide",
    inspect.unwrap(namespace.pow): "pow",
    inspect.unwrap(namespace.reciprocal): "reciprocal",
}


class CuPyTarget(GPUTarget):
    name = "cupy"
    array_class = cp.ndarray
    inert_classes = (cp.cuda.Device,)
    overheads = costs.ON_CUDA
    # A launch has 4,096 bytes for its scalars, addresses and strides.
    traits = Traits(
        Limits(1024, 48, 12, 240, scalars=320), scalars_are_arrays=True, launches_are_passes=True
    )
    """These keep a kernel's arguments within CUDA's 4 KiB."""
    elements_are_views = copies_keep_layout = wraps_indices = True
    clips_as_numpy = checks_exponents = False
    xp = namespace

    def __init__(self) -> None:
        self.describe, self.address = _describe, operator.attrgetter("data.ptr")

    def remote(self) -> CuPyRemote:
        return _REMOTE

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

    def prepared(self, dispatch: Dispatch) -> Launch:
        return Dispatched(dispatch, Interpreted(self, dispatch))


def _describe(array: Any) -> Hashable:
    data, here = array.data, cp.cuda.runtime.getDevice()
    return array.dtype, array.shape, array.strides, data.ptr % 16, data.device_id, here


TARGET = CuPyTarget()
_REMOTE = CuPyRemote(TARGET)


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
