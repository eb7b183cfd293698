"""Fusion on MLX: the namespace's own kernels, under `mx.compile`."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import ModuleType
from typing import Any, NamedTuple

import mlx.core as mx
import numpy as np

from ..._values.device import Device
from ...namespaces import mlx as namespace
from ...namespaces.mlx._core import _compiler, _engine, _wrapping, interop
from ...namespaces.mlx._core._array import Array
from ...namespaces.mlx._core._convert import as_scalar_array, converted
from ...namespaces.mlx._core._dtype_objects import PUBLIC, DataType
from ...namespaces.mlx._core._dtypes import FROM_MLX, TO_MLX, bool_, promote_all
from ...namespaces.mlx._core._kernels import KERNELS
from ..capture.no_source.stand_in import StandIn
from ..ir.graph import DType, Region, Shape
from ..plan.kernels import Kernel, Program
from .base import Backend, Signature

_PYTHON_CLASSES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


class MLXStandIn(StandIn):
    __slots__ = ()

    _library = "mlx"
    device = _engine.DEVICE

    def _refresh(self) -> None:
        self._shape, self._dtype = self._array.shape, self._array._dtype

    @property
    def dtype(self) -> DataType:
        return PUBLIC[self._dtype]

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if interop.is_reflected_operator(ufunc, method, inputs, options):
            return interop.array_ufunc(ufunc, method, inputs, options)
        return self._apply(f".{ufunc.__name__}", getattr(ufunc, method), inputs, options)


class MLXBackend(Backend):
    array_class = Array
    stand_in_class = MLXStandIn
    inert_classes = (DataType, Device)
    parts_are_views = False

    def takes(self, array: Any) -> bool:
        return array._dtype in TO_MLX

    def region(self, array: Any) -> Region:
        # Any two views of one array count as overlapping. That costs nothing, since a write
        # replaces an array's contents.
        layout = None
        if array._data is None:
            window = array._window
            layout = (window.parent, window.frame, window.ranges, window.axes)
        return Region(array, array._dtype, array.shape, space=id(array._root()), layout=layout)

    def owner(self, array: Any) -> Any:
        return array._root()

    def is_writable(self, region: Region) -> bool:
        return region.array._data is not None or region.array._window.writable

    def empty(self, shape: Shape, dtype: DType, strides: Shape = ()) -> Any:
        # These zeros are replaced before anything computes them.
        array = Array()
        array._data = mx.zeros(shape, TO_MLX[dtype], stream=_engine.stream)
        array._dtype = FROM_MLX[array._data.dtype]
        return array

    def broadcast_to(self, array: Any, shape: Shape) -> Any:
        return array._view(array._layout().broadcast(shape))

    def obstacle(self) -> str | None:
        if threading.current_thread() is threading.main_thread():
            return None
        return "mx.compile is used on the main thread only, since others can abort Python's exit"

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return _signature(name, *kinds)

    def power(
        self, function: Callable[..., Any], dtype: DType, exponent: Any
    ) -> tuple[str, bool | None]:
        return "squared" if exponent == 2 else "pow", None

    def standard_namespace(self, asker: str) -> ModuleType:
        return namespace

    def source(self, program: Program) -> list[str]:
        lines, inputs = [], []
        for n, (op, dtype, args) in enumerate(program.steps):
            if op in ("load", "scalar"):
                inputs.append(f"v{n}: {dtype}")
            else:
                given = [f"v{arg}" for arg in args] + [dtype.name] * (op == "astype")
                lines.append(f"    v{n} = {op}({', '.join(given)})")
        lines.append(f"    return {', '.join(f'v{n}' for n in program.results)}")
        return ["\n".join(["@mx.compile", f"def kernel({', '.join(inputs)}):", *lines])]

    def run(self, kernels: list[Kernel]) -> None:
        with _engine.lock, mx.stream(_engine.stream):
            for kernel in kernels:
                inputs = [region.array._mlx() for region in kernel.inputs]
                # As arrays, or MLX would compile for each value.
                scalars = [as_scalar_array(value.item(), value.dtype) for value in kernel.scalars]
                function = _compiled(kernel.program, tuple(x.shape for x in inputs))
                for region, data in zip(kernel.outputs, function(inputs, scalars), strict=True):
                    is_whole = data.shape == kernel.shape
                    region.array._store(data if is_whole else mx.broadcast_to(data, kernel.shape))


_BACKEND = MLXBackend()


def backend_for(array: Any) -> Backend | None:
    return _BACKEND if _BACKEND.takes(array) else None


@lru_cache(maxsize=4096, typed=True)
def _signature(name: str, *kinds: DType | type) -> Signature | None:
    # A NumPy scalar counts as a Python one.
    given = [_PYTHON_CLASSES[np.dtype(k).kind] if isinstance(k, type) else k for k in kinds]
    if name == "astype":
        dtype = np.dtype(kinds[0])
        return Signature(name, (dtype,), dtype) if dtype in TO_MLX else None
    common = promote_all(*given[name == "where" :])
    if common not in TO_MLX:
        return None
    if name == "where":
        return Signature(name, (bool_, common, common), common)
    try:
        working, kernel = KERNELS[name].choose(name, common)
    except TypeError:
        return None
    with _engine.lock, mx.stream(_engine.stream):
        output = FROM_MLX[kernel(*[mx.ones(1, TO_MLX[working])] * len(kinds)).dtype]
    return Signature(name, (working,) * len(kinds), output)


@lru_cache(maxsize=256)
def _compiled(program: Program, shapes: tuple[Shape, ...]) -> Callable[..., list[mx.array]]:
    """A function of its own for each set of shapes, since MLX keeps a trace for each for good."""
    operands: list[_compiler.Operand] = []
    load_shapes = iter(shapes)
    for op, dtype, args in program.steps:
        parts = [next(load_shapes)] if op == "load" else [operands[arg][0] for arg in args]
        operands.append((mx.broadcast_shapes((), *parts), TO_MLX[dtype]))
    ops = [op for op, _, _ in program.steps]
    given = [n for source in ("load", "scalar") for n, op in enumerate(ops) if op == source]
    stages = list(_stages(program, [n for n in range(len(ops)) if n not in given], operands))

    def kernel(inputs: list[mx.array], scalars: list[mx.array]) -> list[mx.array]:
        values = dict(zip(given, inputs + scalars, strict=True))
        for function, reads, writes in stages:
            values.update(zip(writes, function(*[values[n] for n in reads]), strict=True))
        return [values[n] for n in program.results]

    return kernel


class _Stage(NamedTuple):
    """A function, and the steps whose values it takes and gives."""

    function: Callable[..., list[mx.array]]
    reads: list[int]
    writes: list[int]


def _stages(
    program: Program, steps: list[int], operands: list[_compiler.Operand]
) -> Iterator[_Stage]:
    """These steps as compiled functions, halved until Metal takes every kernel's arguments."""
    inside = set(steps)
    uses = Counter(arg for n in steps for arg in set(program.steps[n][2]))
    later = {arg for n, step in enumerate(program.steps) if n not in inside for arg in step[2]}
    reads = sorted(uses.keys() - inside)
    writes = sorted(inside & later.union(program.results))
    if not writes:
        return

    def function(*arrays: mx.array) -> list[mx.array]:
        values = dict(zip(reads, arrays, strict=True))
        for n in steps:
            op, dtype, args = program.steps[n]
            given = [values[arg].astype(_wrapping.carrier(op, operands[arg][1])) for arg in args]
            values[n] = _step(op, dtype, given)
        return [values[n].astype(operands[n][1]) for n in writes]

    # MLX passes a value that has two uses from one kernel to the next, like any other argument.
    arguments = {*reads, *writes, *(n for n, count in uses.items() if count > 1)}
    is_narrow = len(arguments) <= _compiler.MAX_ARGUMENTS
    if is_narrow and (compiled := _compiler.compiled(function, [operands[n] for n in reads])):
        yield _Stage(compiled, reads, writes)
    elif len(steps) == 1:
        yield _Stage(function, reads, writes)
    else:
        yield from _stages(program, steps[: len(steps) // 2], operands)
        yield from _stages(program, steps[len(steps) // 2 :], operands)


def _step(op: str, dtype: DType, args: list[mx.array]) -> mx.array:
    if op == "astype":
        return converted(args[0], dtype)
    if op == "where":
        return mx.where(*args)
    if op == "clip":
        return mx.minimum(mx.maximum(args[0], args[1]), args[2])
    if op == "squared":
        op, args = "square", args[:1]
    working = FROM_MLX[args[0].dtype]
    if working.kind in "iu" and op in _wrapping.KERNELS:
        return _wrapping.KERNELS[op](*args)  # Exponents have been checked.
    return KERNELS[op].choose(op, working)[1](*args)
