"""Fusion on MLX: the namespace's own kernels, under `mx.compile`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

import numpy as np

from ..._values.device import Device
from ...namespaces import mlx as namespace
from ...namespaces.mlx._core import custom, fusion
from ..ir.maps import BOOL, DType, Form, Shape, packed
from ..ir.operations import EVERYWHERE
from ..plan.kernels import Kernel, Program
from .base import Launch, Listing, Signature, Target
from .strided import unpacked

_PYTHON_CLASSES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


class MLXTarget(Target):
    name = "mlx"
    array_class = fusion.Array
    inert_classes = (fusion.DataType, Device)
    complex_functions = EVERYWHERE
    parts_are_views = has_ramps = takes_indices = False
    squares_any_two = True
    call_cost = 8000

    def __init__(self) -> None:
        self.describe, self.address = fusion.layout, _address

    def variant(self) -> Target:
        return TARGET if custom.why_not() else _on_metal()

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

    def listing(self, kernels: list[Kernel], launch: Launch) -> Iterable[Listing]:
        return [([kernel], _source(kernel.program)) for kernel in kernels]

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        def launch(arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
            for kernel in kernels:
                inputs = [self.reached(region.access, arrays) for region in kernel.inputs]
                outputs = [self.reached(region.access, arrays) for region in kernel.outputs]
                fusion.run(kernel.program, inputs, unpacked(kernel, scalars), outputs)

        return launch

    compiled = interpreted  # MLX compiles when it comes to compute.


def _source(program: Program) -> list[str]:
    lines, inputs = [], []
    for n, (op, dtype, args) in enumerate(program.steps):
        if op in ("load", "scalar"):
            inputs.append(f"v{n}: {dtype}")
        else:
            given = [f"v{arg}" for arg in args] + [dtype.name] * (op == "astype")
            lines.append(f"    v{n} = {op}({', '.join(given)})")
    lines.append(f"    return {', '.join(f'v{n}' for n in program.results)}")
    return ["\n".join(["@mx.compile", f"def kernel({', '.join(inputs)}):", *lines])]


@cache
def _on_metal() -> Target:
    from . import on_metal

    return on_metal.TARGET


def _address(array: Any) -> int:
    return (id(fusion.memory(array)) << 64) + fusion.offset(array)


TARGET = MLXTarget()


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
