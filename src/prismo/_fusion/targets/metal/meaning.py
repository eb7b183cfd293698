"""What the MLX namespace's operations mean, with prismo's Metal kernels and without them."""

import threading
from collections.abc import Callable, Hashable
from typing import Any

from ....namespaces import mlx as namespace
from ....namespaces.mlx._core import custom, fusion
from ... import costs
from ...ir.graph import Limits, Traits
from ...ir.maps import DType, Form
from ...ir.operations import COMPLEX, EVERYWHERE
from ...plan.dispatches import Dispatch
from ...plan.kernels import Kernel
from .. import facade
from ..base import Launch, Signature, Target
from ..passes import GPUTarget
from . import arrays, doubles
from .compiled import Compiled
from .launcher import Dispatched
from .remote import REMOTE, MLXRemote


class MLXTarget(arrays.NamespaceTarget):
    traits = Traits(keeps_layout=True)
    complex_functions = EVERYWHERE
    takes_indices = False
    squares_any_two = True
    overheads = costs.ON_MLX

    def __init__(self, is_meant: bool = False) -> None:
        self.describe, self.address, self.is_meant = fusion.layout, arrays.address, is_meant

    def current(self, value: Any = None) -> Target:
        if fusion.is_double(value):
            return doubles.TARGET
        if type(value) is fusion.Array and fusion.is_meant(value):
            return _MEANT if custom.why_not() else _MEANT_ON_METAL
        return TARGET if custom.why_not() else _ON_METAL

    def is_usable(self, array: Any) -> bool:
        is_other_s = fusion.stands_for_doubles if self.is_meant else fusion.is_meant
        return super().is_usable(array) and not is_other_s(array)

    def remote(self) -> MLXRemote:
        return REMOTE

    def way(self) -> str:
        return custom.way()

    def obstacle(self) -> str | None:
        if threading.current_thread() is threading.main_thread():
            return fusion.why_watched() or facade.obstacle()
        return "mx.compile is used on the main thread only, since others can abort Python's exit"

    def signature(
        self, name: str, function: Callable[..., Any], kinds: tuple[DType | type, ...]
    ) -> Signature | None:
        return arrays.signature(name, *kinds)

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return Compiled(kernels)

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return Compiled(kernels)


class MetalTarget(GPUTarget, MLXTarget):
    traits = Traits(
        Limits(240, 24, 5, 240), keeps_layout=True, launches_are_passes=True, writes_anew=True
    )
    """With more arrays, a kernel could outgrow Metal's buffers."""
    complex_functions = COMPLEX - {"pow"}
    scalars_stay_pending = True
    xp = namespace

    def __init__(self, is_meant: bool = False) -> None:
        super().__init__(is_meant)
        self.describe = _describe

    def zeros(self, form: Form) -> Any:
        return fusion.declare(super().zeros(form), self.is_meant)

    def taken(self, array: Any, places: Any) -> Any:
        return fusion.taken(array, places)

    def prepared(self, dispatch: Dispatch) -> Launch:
        return Dispatched(self, dispatch)


def _describe(array: Any) -> Hashable:
    """Not the plain target's key, since what follows it is recorded in another way."""
    return fusion.layout(array), None


TARGET, _ON_METAL = MLXTarget(), MetalTarget()
_MEANT, _MEANT_ON_METAL = MLXTarget(is_meant=True), MetalTarget(is_meant=True)
