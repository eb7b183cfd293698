"""What the targets on a GPU have in common: a launch is several kernels, and has a way back."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any

from ..ir.maps import COUNTER, Access, Form, Shape
from ..ir.nodes import Reduction
from ..plan import grids
from ..plan.dispatches import Dispatch, dispatches
from ..plan.kernels import Kernel
from ..plan.regions import Region
from .base import Launch, Listing, Target
from .interpreting import evaluated, unpacked


class Series(Launch):
    def __init__(self, passes: Iterable[Launch]) -> None:
        self._passes = list(passes)

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        for one in self._passes:
            one.run(arrays, addresses, scalars)

    def listing(self) -> Iterable[Listing]:
        return [entry for one in self._passes for entry in one.listing()]


class GPUTarget(Target):
    is_general = True
    xp: Any

    @abstractmethod
    def prepared(self, dispatch: Dispatch) -> Launch: ...

    @abstractmethod
    def taken(self, array: Any, places: Any) -> Any:
        """What lies so many elements after an array's first, in the memory that it shows."""

    def compiled(self, kernels: list[Kernel]) -> Launch:
        return Series(map(self.prepared, dispatches(kernels)))

    def interpreted(self, kernels: list[Kernel]) -> Launch:
        return Interpreted(self, kernels)

    def count(self, kernels: list[Kernel]) -> int:
        return len(dispatches(kernels))

    def zeros(self, form: Form) -> Any:
        return self.xp.zeros(form.shape, dtype=form.dtype)

    def reached(self, access: Access, arrays: list[Any]) -> Any:
        """A counter, and a part of a longer axis, are copies."""
        if access.slot == COUNTER:
            return self.places(access)
        if any(move.kind == "extend" for _, move in access.path):
            return self.taken(arrays[access.slot], self.places(access) // access.dtype.itemsize)
        return super().reached(access, arrays)

    def places(self, access: Access) -> Any:
        xp = self.xp
        places = xp.full((), access.offset, dtype=xp.int64)
        for length, stride in zip(access.shape, access.strides, strict=True):
            places = places[..., None] + xp.arange(length, dtype=xp.int64) * stride
        return places


class Interpreted(Launch):
    """Kernels, carried out by the library's own functions."""

    def __init__(self, target: GPUTarget, kernels: list[Kernel]) -> None:
        self._target, self._kernels = target, kernels

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        target, xp = self._target, self._target.xp

        def read(op: str, region: Region, argument: Any = None) -> Any:
            access = region.access
            if op == "load":
                return target.reached(access, arrays)
            if op == "gather":
                places = argument + access.offset
            else:
                places = xp.where(argument, target.places(access), 0)
            return target.taken(arrays[access.slot], places // access.dtype.itemsize)

        for kernel in self._kernels:
            given = [xp.asarray(x.item(), dtype=x.dtype) for x in unpacked(kernel, scalars)]
            values = evaluated(kernel, read, given, xp)
            if kernel.reduction is not None:
                values = [self._reduced(kernel, kernel.reduction, *values)]
            for region, value in zip(kernel.outputs, values, strict=True):
                target.reached(region.access, arrays)[...] = value

    def _reduced(self, kernel: Kernel, reduction: Reduction, values: Any) -> Any:
        """Of several partial results, the first is the whole one."""
        xp, (out,) = self._target.xp, kernel.outputs
        function = getattr(xp, reduction.combiner.function)
        total = function(xp.broadcast_to(values, kernel.shape), axis=reduction.axes, keepdims=True)
        total = xp.astype(total, out.dtype)
        if (parts := grids.parts_of(kernel)) == 1:
            return total
        along: Shape = tuple(n if axis in reduction.axes else 1 for axis, n in enumerate(out.shape))
        nothing = xp.asarray(reduction.combiner.neutral(out.dtype).item(), dtype=out.dtype)
        return xp.where(xp.reshape(xp.arange(parts), along) == 0, total, nothing)

    def listing(self) -> Iterable[Listing]:
        return [([k], [f"(left to {self._target.name}'s own functions)"]) for k in self._kernels]
