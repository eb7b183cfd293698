"""Running the CPU's kernels on the MLX namespace's arrays."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ....namespaces.mlx._core import fusion
from ...ir.maps import COUNTER
from ...plan.kernels import Kernel
from ..base import Launch, Listing
from ..cpu.addresses import address


class Staged(Launch):
    """Doubles are used where they lie. So is what MLX holds, if it is only read and in C order.

    MLX's memory is never written to, since arrays share it. A result goes to MLX as a new array.
    """

    def __init__(self, kernels: list[Kernel], launch: Launch) -> None:
        self._launch = launch
        regions = [x for kernel in kernels for x in kernel.inputs + kernel.outputs]
        self._slots = {region.access.slot for region in regions} - {COUNTER}
        self._read = {region.access.slot for kernel in kernels for region in kernel.inputs}
        self._written = [
            (region.access.slot, math.prod(region.shape) * region.dtype.itemsize)
            for kernel in kernels
            for region in kernel.outputs
        ]
        outputs = {region.dtype for kernel in kernels for region in kernel.outputs}
        self.is_atomic = launch.is_atomic and outputs <= fusion.DOUBLES

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        """The namespace reports no floating-point errors while kernels may run."""
        given = [*map(fusion.storage, arrays)]
        slots_of: dict[int, list[int]] = {}
        for slot in self._slots:
            if type(given[slot]) is fusion.Array:
                slots_of.setdefault(id(fusion.memory(given[slot])), []).append(slot)
        changed = []
        for slots in slots_of.values():
            memory = fusion.memory(given[slots[0]])
            values, is_written = self._staged(memory, slots)
            changed += [(memory, values)] * is_written
            for slot in slots:
                given[slot] = values.reshape(-1).view(np.uint8)[fusion.offset(given[slot]) :]
        if max(addresses) >> 64:
            addresses = [address(x) if type(x) is np.ndarray else 0 for x in given]
        self._launch.run(given, addresses, scalars)
        for memory, values in changed:
            fusion.replace(memory, values)

    def _staged(self, memory: Any, slots: list[int]) -> tuple[Any, bool]:
        """The array in C order, and whether the kernels write to it."""
        sizes = [size for slot, size in self._written if slot in slots]
        if not sizes:
            return np.require(fusion.values(memory), requirements=["C", "A"]), False
        if memory.nbytes in sizes and self._read.isdisjoint(slots):
            return np.empty(memory.shape, memory.dtype), True
        return np.array(fusion.values(memory), order="C"), True

    def listing(self) -> Iterable[Listing]:
        return self._launch.listing()
