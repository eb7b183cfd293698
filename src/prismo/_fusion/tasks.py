"""The tasks of a fused Dask graph. Each records its program on its chunks, as a twin would."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from .capture.functions import learn
from .capture.hooks import Hooks
from .costs import Warmth
from .ir.graph import Place
from .ir.maps import DType, Shape, packed
from .targets.cpu import recycling
from .targets.dask import repairs
from .targets.dask.evaluating import Work
from .targets.dask.machine import EAGER, Machine
from .targets.dask.programs import Tile
from .trace.pending import Pending

_PLACE = Place(__file__, 1, __name__)


@dataclass(frozen=True, eq=False, repr=False)
class Fused(Work):
    floor: int

    def __call__(self, tile: Tile | None, *chunks: Any) -> Any:
        # Broadcasting makes no result larger than this.
        if math.prod(max(getattr(x, "size", 1), 1) for x in chunks) < self.floor:
            return self.done(EAGER, 0, tile, chunks)
        machine = _Recording(self.floor, chunks)
        try:
            return self.done(machine, self.floor, tile, chunks)
        finally:
            machine.session.recorder.finish()
            recycling.end_call()

    def __repr__(self) -> str:
        return f"<fused from {self.floor} elements>"


class _Recording(Machine):
    def __init__(self, floor: int, chunks: Sequence[Any]) -> None:
        learn(chunks)
        self.session = Hooks(floor, None, (), Warmth())
        self.session.recorder.place = _PLACE

    def call(self, function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        s = self.session
        targets = filter(None, map(s.recorder.target_of, args))
        if any(target.array_class is not np.ndarray for target in targets):
            function = _for_cupy(function)
        return s.spread(function, *args, **options)(*s.take(), **s.take())

    def cast(self, value: Any, dtype: DType) -> Any:
        return self.call(self.session.method(value, "astype").astype, dtype)

    def assign(self, out: Any, key: tuple[slice, ...], value: Any) -> None:
        s = self.session
        value = s.setitem(value, out, key)
        s.take()[s.take()] = value

    def empty(self, like: Any, shape: Shape, dtype: DType) -> Any:
        if isinstance(like, np.ndarray | np.generic):
            return recycling.empty(packed(dtype, shape))
        return super().empty(like, shape, dtype)

    def example(self, value: Any) -> Any:
        if type(value) is Pending and (node := value.node) is not None:
            return self.session.recorder.target.outline(node.dtype, node.shape)
        return self.session.keep(value)

    def real(self, value: Any) -> Any:
        self.session.recorder.finish()
        return self.session.keep(value)


def _for_cupy(function: Any) -> Any:
    """The function that this one hands CuPy's arrays on to."""
    if name := repairs.elementwise_name(function):
        return getattr(import_module("..namespaces.cupy", __package__), name)
    name = getattr(function, "__name__", "")
    is_numpy_s = vars(np).get(name) is function
    return getattr(import_module("cupy"), name, function) if is_numpy_s else function
