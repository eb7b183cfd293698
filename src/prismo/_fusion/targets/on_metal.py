"""Fusion on a Mac's GPU: prismo's own Metal kernels, where they save `mx.compile` a pass."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ...namespaces import mlx as namespace
from ...namespaces.mlx._core import custom, fusion
from ..ir.graph import Limits, Traits
from ..ir.maps import COUNTER, DTYPES
from ..ir.operations import COMPLEX, weight
from ..plan.dispatches import Dispatch
from . import metal_checks
from .base import Listing, Target
from .metal_launches import Compiled, Own, Placing, arranged
from .on_mlx import MLXTarget
from .parallel import Interpreted, ParallelTarget, Pass, Passes

_MAX_ARRANGEMENTS = 16


class MetalTarget(ParallelTarget, MLXTarget):
    traits = Traits(Limits(cost=240, loads=24, outputs=5), is_parallel=True, writes_anew=True)
    """With more arrays, a kernel could outgrow Metal's buffers."""
    complex_functions = COMPLEX - {"pow"}
    xp = namespace

    def __init__(self) -> None:
        super().__init__()
        self.describe = _describe
        self._checks = {
            family: partial(metal_checks.fault, self, case)
            for family, case in metal_checks.FAMILIES.items()
        }

    def adjusted(self, function: Callable[..., Any], args: Any, options: Any, example: Any) -> Any:
        result = function(*map(_uploaded, args), **options)
        if not fusion.computes(dtype := np.dtype(result.dtype)) or dtype not in DTYPES:
            raise TypeError(f"no kernel computes in {dtype}")
        return np.asarray(example).astype(dtype, order="C")

    def taken(self, array: Any, places: Any) -> Any:
        return fusion.taken(array, places)

    def prepared(self, dispatch: Dispatch) -> Pass:
        return _Dispatch(self, dispatch)

    def is_sound(self, dispatch: Dispatch) -> bool:
        """Whether the families of kernels that it needs have passed their checks."""
        ops = {op for kernel in dispatch for op, _, _ in kernel.program.steps}
        families = ["reductions" if dispatch[0].reduction else "stencils"]
        families += ["functions"] * any(weight(op) > 1 for op in ops)
        return all(custom.passes(family, self._checks[family]) for family in families)


class _Dispatch(Pass):
    """What to launch depends on which part of its base each array is."""

    def __init__(self, target: MetalTarget, kernels: Dispatch) -> None:
        self._target, self._kernels = target, kernels
        self._slots = sorted(
            {r.access.slot for k in kernels for r in k.inputs + k.outputs} - {COUNTER}
        )
        self._written = {region.access.slot for kernel in kernels for region in kernel.outputs}
        self._known: dict[Hashable, Pass] = {}
        self._last: Pass = Passes(())

    def __call__(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        placing = Placing.of(arrays, self._slots, self._written)
        if custom.why_not():
            self._last = Interpreted(self._target, self._kernels)
        elif (key := placing.key()) in self._known:
            self._last = self._known[key]
        else:
            self._last = self._chosen(self._kernels, placing)
            if len(self._known) >= _MAX_ARRANGEMENTS:
                self._known.clear()
            self._known[key] = self._last
        self._last(arrays, addresses, scalars)

    def _chosen(self, kernels: Dispatch, placing: Placing) -> Pass:
        target = self._target
        if Compiled.is_enough(kernels, placing):
            return Compiled(kernels)
        if (arrangement := arranged(kernels, placing)) is None:
            if len(kernels) > 1:
                return Passes(self._chosen([kernel], placing) for kernel in kernels)
        elif target.is_sound(kernels):
            return Own(arrangement, Interpreted(target, kernels))
        return Interpreted(target, kernels)

    def listing(self) -> Iterable[Listing]:
        return self._last.listing()


def _describe(array: Any) -> Hashable:
    """Not the plain target's key, since what follows it is recorded in another way."""
    return fusion.layout(array), None


def _uploaded(value: Any) -> Any:
    if type(value) is list:
        return list(map(_uploaded, value))
    return namespace.asarray(value) if isinstance(value, np.ndarray) else value


TARGET: Target = MetalTarget()
