"""Grouping statements into kernels, and deciding how long each temporary lives."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple, TypeAlias

from ..ir.graph import Graph, Node
from ..ir.maps import DType, Form, Shape
from .ordering import statements
from .regions import Aliasing, Memory, Region

MAX_OUTPUTS = 12

Step: TypeAlias = tuple[str, DType, tuple[int, ...]]
"""An operation, its dtype, and the steps that are its arguments."""


class Program(NamedTuple):
    """All of a kernel that its source depends on: no shape, no stride and no scalar's value."""

    steps: tuple[Step, ...]
    """The loads take the kernel's inputs in turn, and the scalars its scalars."""
    results: tuple[int, ...]
    """The step that goes to each output."""


class Kernel(NamedTuple):
    """One pass over a shape. Each element's inputs are read before its outputs are written."""

    program: Program
    shape: Shape
    inputs: list[Region]
    outputs: list[Region]
    scalars: list[int]


class Batch(NamedTuple):
    """Kernels, the temporaries to make before them, and the slots to empty afterwards."""

    made: list[tuple[int, Form]]
    kernels: list[Kernel]
    spent: list[int]


class Plan(NamedTuple):
    """The slots hold the recorded buffers, then the results, and then the temporaries."""

    results: list[Form]
    temporaries: int
    batches: list[Batch]


def plan(graph: Graph, wanted: Sequence[Node], aliasing: Aliasing, unread: Collection[int]) -> Plan:
    """Do the graph's writes and compute some values. Nobody will read the buffers in `unread`."""
    memory = Memory(graph.buffers, aliasing)
    results = [(memory.region(memory.new(node.form())), node) for node in wanted]
    first_temporary = len(memory.forms)
    groups: list[_Group] = []
    for target, node in statements(graph, results, memory):
        loads = [memory.region(load.source) for load in node.loads()]
        if not (groups and groups[-1].takes(graph, target, node, loads)):
            groups.append(_Group(target.shape, memory))
        groups[-1].add(target, node)

    # From the last kernel back, since only what a later one reads must be stored in these.
    unneeded = {aliasing[slot][0] for slot in unread} | {*range(first_temporary, len(memory.forms))}
    kernels: list[tuple[Kernel, list[int]]] = []
    for group in reversed(groups):
        if (kernel := group.kernel(unneeded)).outputs:
            last_read = unneeded & {region.space for region in kernel.inputs}
            kernels.append((kernel, sorted(n for n in last_read if n >= first_temporary)))
            unneeded -= last_read

    batches: list[Batch] = []
    for kernel, spent in reversed(kernels):
        if not batches or batches[-1].spent:
            batches.append(Batch([], [], []))
        slots = (region.space for region in kernel.outputs)
        batches[-1].made.extend((n, memory.forms[n]) for n in slots if n >= first_temporary)
        batches[-1].kernels.append(kernel)
        batches[-1].spent.extend(spent)
    return Plan([node.form() for node in wanted], len(memory.forms) - first_temporary, batches)


class _Group:
    """Statements that share one kernel."""

    def __init__(self, shape: Shape, memory: Memory) -> None:
        self._shape, self._memory, self._members = shape, memory, 0
        self._steps: list[Step] = []
        self._inputs: dict[int, Region] = {}
        self._scalars: dict[int, int] = {}
        self._known: dict[Node | Step, int] = {}
        self._held: dict[Hashable, int] = {}  # The step whose value a region has by now.
        self._stores: dict[Hashable, Region] = {}

    def takes(self, graph: Graph, target: Region, node: Node, loads: list[Region]) -> bool:
        if target.shape != self._shape or len(self._stores) >= MAX_OUTPUTS:
            return False
        # Statements with nothing in common gain nothing, and would be a new kernel to compile.
        if not any(region.key in self._held for region in (target, *loads)):
            return False
        stores = self._stores.values()
        return (
            graph.fits(self._members | node.members)
            and not any(map(target.clashes, (*self._inputs.values(), *stores)))
            and not any(load.clashes(store) for load in loads for store in stores)
        )

    def add(self, target: Region, node: Node) -> None:
        self._members |= node.members
        self._held[target.key] = self._step(node)
        self._stores[target.key] = target

    def _step(self, node: Node) -> int:
        if node not in self._known:
            step = node.op, node.dtype, tuple(map(self._step, node.args))
            number = new = len(self._steps)
            if node.op == "scalar":
                self._scalars[new] = node.source
            elif node.op != "load":
                number = self._known.setdefault(step, new)
            else:
                region = self._memory.region(node.source)
                if (number := self._held.setdefault(region.key, new)) == new:
                    self._inputs[new] = region
            if number == new:
                self._steps.append(step)
            self._known[node] = number
        return self._known[node]

    def kernel(self, unneeded: set[int]) -> Kernel:
        outputs = [region for region in self._stores.values() if region.space not in unneeded]
        results = [self._held[region.key] for region in outputs]
        used = set(results)
        for n in reversed(range(len(self._steps))):
            if n in used:
                used.update(self._steps[n][2])
        numbers = {old: new for new, old in enumerate(sorted(used))}
        steps = tuple(
            (op, dtype, tuple(numbers[arg] for arg in args))
            for op, dtype, args in map(self._steps.__getitem__, numbers)
        )
        return Kernel(
            Program(steps, tuple(numbers[n] for n in results)),
            self._shape,
            [region for n, region in self._inputs.items() if n in used],
            outputs,
            [scalar for n, scalar in self._scalars.items() if n in used],
        )
