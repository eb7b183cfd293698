"""From pending writes and wanted values to kernels, in an order that gives the eager result."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

from ..ir.graph import DType, Graph, Node, Region, Shape

Statement: TypeAlias = tuple[Region, Node]

MAX_OUTPUTS = 12


class Program(NamedTuple):
    """All of a kernel that its source depends on: no shape, no stride and no scalar's value."""

    steps: tuple[tuple[str, DType, tuple[int, ...]], ...]
    """An operation, its dtype, and the steps that are its arguments. The loads take the kernel's
    inputs in turn, and the scalars its scalars."""
    results: tuple[int, ...]
    """The step that goes to each output."""


class Kernel(NamedTuple):
    """One pass over a shape. Each element's inputs are read before its outputs are written."""

    program: Program
    shape: Shape
    inputs: list[Region]
    outputs: list[Region]
    scalars: list[Any]


def batches(
    graph: Graph, wanted: list[Statement], allocate: Callable[[Region], Region]
) -> Iterator[list[Kernel]]:
    """The kernels, in order. A temporary lives from the batch that writes it to its last reader."""
    groups: list[_Group] = []
    for target, node in _Ordering(graph).statements(wanted):
        loads = node.loads()
        if any(map(target.clashes, loads)):
            spare = _temporary(node)
            _place(groups, graph, spare.source, node, loads)
            node, loads = spare, [spare.source]
        _place(groups, graph, target, node, loads)

    last_reader = {r: group for group in groups for r in group.inputs if r.array is None}
    allocated: dict[Region, Region] = {}
    batch: list[Kernel] = []
    for group in groups:
        kernel = group.kernel(last_reader)
        if last_reader:
            kernel.inputs[:] = [allocated.get(region, region) for region in kernel.inputs]
            for place, region in enumerate(kernel.outputs):
                if region.array is None:
                    kernel.outputs[place] = allocated[region] = allocate(region)
        if kernel.outputs:
            batch.append(kernel)
        if spent := [region for region in allocated if last_reader[region] is group]:
            yield batch
            batch.clear()
            for region in spent:
                del allocated[region]
    if batch:
        yield batch


def _temporary(node: Node) -> Node:
    """A load of memory that does not exist yet, and never will if one kernel has all its uses."""
    load = Node("load", node.dtype, node.shape, (), 0)
    load.source = Region(None, node.dtype, node.shape, space=object(), strides=node.strides)
    return load


class _Ordering:
    """Finds a place for each value at which the memory that it reads holds what was recorded.

    Place `n` is just before write `n`. A value that is needed after a write has spoilt its
    input is saved before that write.
    """

    def __init__(self, graph: Graph) -> None:
        self._graph, self._writes = graph, graph.writes
        self._before: list[list[Statement]] = [[] for _ in range(len(graph.writes) + 1)]
        self._windows: dict[Node, tuple[int, int]] = {}
        self._saved: dict[Node, Node] = {}
        self._rebuilt: dict[Node, Node] = {}

    def statements(self, wanted: list[Statement]) -> list[Statement]:
        if not self._writes:
            return wanted
        for target, node in wanted:
            node = self._computable(node)
            self._before[self._window(node)[1]].append((target, node))
        writes = [
            (target, node if self._graph.is_recent(node, n) else self._at(n, node))
            for n, (target, node) in enumerate(self._writes)
        ]
        ordered = []
        for before, write in zip(self._before, writes, strict=False):
            ordered += [*before, write]
        return ordered + self._before[-1]

    def _window(self, node: Node) -> tuple[int, int]:
        """The first and the last place at which a node can be computed. There may be none."""
        window = self._windows.get(node)
        if window is None:
            first, last = 0, len(self._writes)
            if node.op == "load":
                for place, (target, _) in enumerate(self._writes):
                    if target.overlaps(node.source):
                        if place >= node.time:
                            last = place
                            break
                        first = place + 1
            for arg in node.args:
                low, high = self._window(arg)
                first, last = low if low > first else first, high if high < last else last
            window = self._windows[node] = first, last
        return window

    def _computable(self, node: Node) -> Node:
        """The same value, with enough of its past saved for there to be a place to compute it."""
        first, last = self._window(node)
        if first <= last:
            return node
        if node not in self._rebuilt:
            args = tuple(self._at(first, arg) for arg in node.args)
            self._rebuilt[node] = Node(node.op, node.dtype, node.shape, args, node.members)
            self._rebuilt[node].strides = node.strides
        return self._rebuilt[node]

    def _at(self, place: int, node: Node) -> Node:
        node = self._computable(node)
        last = self._window(node)[1]
        if place <= last:
            return node
        if node not in self._saved:
            saved = self._saved[node] = _temporary(node)
            self._windows[saved] = last, len(self._writes)
            self._before[last].append((saved.source, node))
        return self._saved[node]


def _place(
    groups: list[_Group], graph: Graph, target: Region, node: Node, loads: list[Region]
) -> None:
    if not (groups and groups[-1].takes(graph, target, node, loads)):
        groups.append(_Group(target.shape))
    groups[-1].add(target, node)


class _Group:
    """Statements that share one kernel."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.inputs: list[Region] = []
        self._members = 0
        self._scalars: list[Any] = []
        self._steps: list[tuple[str, DType, tuple[int, ...]]] = []
        self._step_of: dict[Node, int] = {}
        self._held: dict[Hashable, int] = {}  # The step whose value a region has by now.
        self._stores: dict[Hashable, Region] = {}

    def takes(self, graph: Graph, target: Region, node: Node, loads: list[Region]) -> bool:
        if target.shape != self.shape or len(self._stores) >= MAX_OUTPUTS:
            return False
        # Statements with nothing in common gain nothing, and would be a new kernel to compile.
        if not any(region.key in self._held for region in (target, *loads)):
            return False
        stores = self._stores.values()
        return (
            graph.fits(self._members | node.members)
            and not any(map(target.clashes, (*self.inputs, *stores)))
            and not any(load.clashes(store) for load in loads for store in stores)
        )

    def add(self, target: Region, node: Node) -> None:
        self._members |= node.members
        self._held[target.key] = self._step(node)
        self._stores[target.key] = target

    def _step(self, node: Node) -> int:
        step = self._step_of.get(node)
        if step is not None:
            return step
        op, steps = node.op, self._steps
        if op == "load":
            step = self._held.setdefault(node.source.key, len(steps))
            if step < len(steps):
                return step
            self.inputs.append(node.source)
        elif op == "scalar":
            self._scalars.append(node.source)
        steps.append(
            (op, node.dtype, tuple([self._step(arg) for arg in node.args] if node.args else ()))
        )
        step = self._step_of[node] = len(steps) - 1
        return step

    def kernel(self, temporaries_read: dict[Region, _Group]) -> Kernel:
        outputs = [r for r in self._stores.values() if r.array is not None or r in temporaries_read]
        program = Program(tuple(self._steps), tuple(self._held[region.key] for region in outputs))
        return Kernel(program, self.shape, list(self.inputs), outputs, self._scalars)
