"""What the MLX namespace's operations mean, with prismo's Metal kernels and without them."""

import threading
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from ...._values.device import Device
from ....namespaces import mlx as namespace
from ....namespaces.mlx._core import custom, fusion
from ... import costs
from ...ir.graph import Limits, Traits
from ...ir.maps import BOOL, DTYPES, DType, Form, Shape, packed
from ...ir.operations import COMPLEX, EVERYWHERE
from ...plan.dispatches import Dispatch
from ...plan.kernels import Kernel
from ..base import Launch, Signature, Target
from ..passes import GPUTarget
from .compiled import Compiled
from .launcher import Dispatched

_PYTHON_CLASSES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


class MLXTarget(Target):
    name = "mlx"
    array_class = fusion.Array
    inert_classes = (fusion.DataType, Device)
    complex_functions = EVERYWHERE
    has_ramps = takes_indices = False
    squares_any_two = True
    overheads = costs.ON_MLX

    def __init__(self) -> None:
        self.describe, self.address = fusion.layout, _address

    def current(self) -> Target:
        return TARGET if custom.why_not() else _ON_METAL

    def way(self) -> str:
        return custom.way()

    def form(self, array: Any) -> Form:
        dtype, shape, steps, is_writable = fusion.layout(array)
        if steps is None:
            return packed(dtype, shape)
        return Form(dtype, shape, tuple(step * dtype.itemsize for step in steps), is_writable)

    def is_usable(self, array: Any) -> bool:
        return fusion.computes(array.dtype.dtype)

    def base(self, array: Any) -> Any:
        return fusion.base(array)

    def empty(self, form: Form) -> Any:
        return fusion.empty(form.shape, form.dtype)

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return fusion.broadcast_to(array, shape)

    def public(self, dtype: DType) -> Any:
        return fusion.PUBLIC[dtype]

    def obstacle(self) -> str | None:
        if threading.current_thread() is threading.main_thread():
            return None
        return "mx.compile is used on the main thread only, since others can abort Python's exit"

    def modules(self) -> Iterable[tuple[ModuleType, bool]]:
        return ((namespace, True),)

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return _signature(name, *kinds)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return Compiled(kernels)

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return Compiled(kernels)


class MetalTarget(GPUTarget, MLXTarget):
    traits = Traits(
        Limits(240, 24, 5), scalars_are_arrays=True, launches_are_passes=True, writes_anew=True
    )
    """With more arrays, a kernel could outgrow Metal's buffers."""
    complex_functions = COMPLEX - {"pow"}
    xp = namespace

    def __init__(self) -> None:
        super().__init__()
        self.describe = _describe

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        result = function(*map(_uploaded, args), **options)
        if not fusion.computes(dtype := np.dtype(result.dtype)) or dtype not in DTYPES:
            raise TypeError(f"no kernel computes in {dtype}")
        return np.asarray(example).astype(dtype, order="C")

    def taken(self, array: Any, places: Any) -> Any:
        return fusion.taken(array, places)

    def prepared(self, dispatch: Dispatch) -> Launch:
        return Dispatched(self, dispatch)


def _describe(array: Any) -> Hashable:
    """Not the plain target's key, since what follows it is recorded in another way."""
    return fusion.layout(array), None


def _uploaded(value: Any) -> Any:
    if type(value) is list:
        return list(map(_uploaded, value))
    return namespace.asarray(value) if isinstance(value, np.ndarray) else value


def _address(array: Any) -> int:
    return (id(fusion.memory(array)) << 64) + fusion.offset(array)


TARGET, _ON_METAL = MLXTarget(), MetalTarget()


@lru_cache(maxsize=4096, typed=True)
def _signature(name: str, *kinds: DType | type) -> Signature | None:
    if name == "astype":
        dtype = np.dtype(kinds[0])
        return Signature(name, (dtype,), dtype) if fusion.computes(dtype) else None
    # A NumPy scalar counts as a Python one.
    given = [_PYTHON_CLASSES[np.dtype(k).kind] if isinstance(k, type) else k for k in kinds]
    condition = (BOOL,) * (name == "where")
    if (found := fusion.dtypes(name, given[len(condition) :])) is None:
        return None
    return Signature(name, condition + (found[0],) * (len(kinds) - len(condition)), found[1])
