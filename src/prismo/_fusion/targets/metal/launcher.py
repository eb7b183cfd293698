"""Choosing for each dispatch between prismo's own Metal kernel and `mx.compile`."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache, partial
from typing import Any

from ....namespaces.mlx._core import custom
from ...ir.maps import COUNTER
from ...ir.operations import weight
from ...plan.dispatches import Dispatch
from ..base import Launch, Listing
from ..passes import GPUTarget, Interpreted, Series
from . import checks
from .arranging import Own, Placing, arranged, needs_no_kernel
from .compiled import Compiled

_MAX_ARRANGEMENTS = 16


class Dispatched(Launch):
    """What to launch depends on which part of its base each array is."""

    def __init__(self, target: GPUTarget, kernels: Dispatch) -> None:
        self._target, self._kernels = target, kernels
        self._slots = sorted(
            {r.access.slot for k in kernels for r in k.inputs + k.outputs} - {COUNTER}
        )
        self._written = {region.access.slot for kernel in kernels for region in kernel.outputs}
        self._known: dict[Hashable, Launch] = {}
        self._last: Launch = Series(())

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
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
        self._last.run(arrays, addresses, scalars)

    def _chosen(self, kernels: Dispatch, placing: Placing) -> Launch:
        target = self._target
        if needs_no_kernel(kernels, placing):
            return Compiled(kernels)
        if (arrangement := arranged(kernels, placing)) is None:
            if len(kernels) > 1:
                return Series(self._chosen([kernel], placing) for kernel in kernels)
        elif _is_sound(target, kernels):
            return Own(arrangement, Interpreted(target, kernels))
        return Interpreted(target, kernels)

    def listing(self) -> Iterable[Listing]:
        return self._last.listing()


@cache
def _check(target: GPUTarget, family: str) -> Callable[[], str | None]:
    """Its result is kept by its identity."""
    return partial(checks.fault, target, checks.FAMILIES[family])


def _is_sound(target: GPUTarget, dispatch: Dispatch) -> bool:
    """Whether the families of kernels that it needs have passed their checks."""
    ops = {op for kernel in dispatch for op, _, _ in kernel.program.steps}
    families = ["reductions" if dispatch[0].reduction else "stencils"]
    families += ["functions"] * any(weight(op) > 1 for op in ops)
    return all(custom.passes(x, _check(target, x)) for x in families)
