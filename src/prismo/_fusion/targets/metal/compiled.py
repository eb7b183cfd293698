"""Elementwise kernels as the namespace's own operations, under `mx.compile`."""

from collections.abc import Iterable
from typing import Any

from ....namespaces.mlx._core import fusion
from ...ir.maps import Access, followed
from ...plan.kernels import Kernel, Program
from ..base import Launch, Listing
from ..interpreting import unpacked


class Compiled(Launch):
    """MLX compiles when it comes to compute."""

    def __init__(self, kernels: list[Kernel]) -> None:
        self._kernels = kernels

    def run(self, arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        for kernel in self._kernels:
            inputs = [viewed(region.access, arrays) for region in kernel.inputs]
            outputs = [viewed(region.access, arrays) for region in kernel.outputs]
            fusion.run(kernel.program, inputs, unpacked(kernel, scalars), outputs)

    def listing(self) -> Iterable[Listing]:
        return [([kernel], _source(kernel.program)) for kernel in self._kernels]


def viewed(access: Access, arrays: list[Any]) -> Any:
    return followed(arrays[access.slot], access.path, fusion.broadcast_to)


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
