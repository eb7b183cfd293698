"""Grouping statements into kernels."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple, TypeAlias

from ..ir.graph import Graph, Node, Reduction, reached
from ..ir.maps import DType, Shape
from .lowering import Statement
from .regions import Memory, Region

# A statement may join a kernel that lies this many before it.
_REACH = 12
# Past this cost, a kernel ends where a loop's next turn begins, so that the loop has few kernels.
_WHOLE_TURN = 24

Step: TypeAlias = tuple[str, DType, tuple[int, ...]]
"""An operation, its dtype, and the steps that are its arguments."""

INPUTS = frozenset(("load", "uniform", "masked", "gather"))
"""The steps that take the kernel's inputs in turn. A uniform one is a single element."""


class Program(NamedTuple):
    """All of a kernel that its source depends on: no shape, no stride and no scalar's value."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """The step that goes to each output, or to a reduction: its values, and then its mask."""


class Kernel(NamedTuple):
    """One pass over a shape. Each element's inputs are read before its outputs are written."""

    program: Program
    shape: Shape
    inputs: list[Region]
    outputs: list[Region]
    scalars: list[int | bytes]
    """For each scalar step, its number among the recorded ones, or its value."""
    reduction: Reduction | None = None


def grouped(
    graph: Graph, statements: list[Statement], memory: Memory, unneeded: set[int]
) -> list[Kernel]:
    """Only what a later kernel reads is stored in the spaces that are `unneeded`."""
    groups: list[_Group] = []
    for statement in statements:
        nodes = reached([statement.value])
        reads = [memory.read_by(node) for node in nodes if node.reads]
        turn = statement.target.space, tuple([node.op for node in nodes])
        if (group := _joinable(groups, graph, statement, reads, turn)) is None:
            groups.append(group := _Group(statement, memory, graph.traits.keeps_layout))
        group.add(statement, turn)
    kernels, unneeded = [], set(unneeded)
    for group in reversed(groups):
        if (kernel := group.kernel(unneeded)).outputs:
            kernels.append(kernel)
            unneeded -= {region.space for region in kernel.inputs}
    return kernels[::-1]


def _joinable(
    groups: list[_Group], graph: Graph, statement: Statement, reads: list[Region], turn: Hashable
) -> _Group | None:
    for group in reversed(groups[-_REACH:]):
        if group.takes(graph, statement, reads, turn):
            return group
        if not group.is_apart(statement.target, reads):
            break
    return None


class _Group:
    """Statements that share one kernel."""

    def __init__(self, first: Statement, memory: Memory, has_uniforms: bool) -> None:
        self._reduction, self._memory, self._has_uniforms = first.reduction, memory, has_uniforms
        self._shape = first.target.shape if first.reduction is None else first.reduction.shape
        self._members = 0
        self._steps: list[Step] = []
        self._inputs: dict[int, Region] = {}
        self._scalars: dict[int, int | bytes] = {}
        self._known: dict[Node | Step, int] = {}
        self._held: dict[Hashable, int] = {}  # The step whose value a region has by now.
        self._stores: dict[Hashable, Region] = {}
        self._turns: set[Hashable] = set()
        self._reduced: list[int] = []

    def takes(
        self, graph: Graph, statement: Statement, reads: list[Region], turn: Hashable
    ) -> bool:
        target, stores = statement.target, self._stores.values()
        if self._reduction or statement.reduction or target.shape != self._shape:
            return False
        # Statements with nothing in common gain nothing, and would be a new kernel to compile.
        if not any(region.key in self._held for region in (target, *reads)):
            return False
        if turn in self._turns and graph.cost(self._members) >= _WHOLE_TURN:
            return False
        return (
            len(stores) < graph.limits.outputs
            and graph.fits(self._members | statement.value.members)
            and not any(map(target.clashes, (*self._inputs.values(), *stores)))
            and not any(read.clashes(store) for read in reads for store in stores)
        )

    def is_apart(self, target: Region, reads: list[Region]) -> bool:
        """Whether a later statement could as well come first."""
        stores = self._stores.values()
        if any(map(target.overlaps, (*stores, *self._inputs.values()))):
            return False
        return not any(read.overlaps(store) for read in reads for store in stores)

    def add(self, statement: Statement, turn: Hashable) -> None:
        target, node = statement[:2]
        self._members |= node.members
        self._turns.add(turn)
        if self._reduction:
            self._reduced = list(map(self._step, node.args if node.op == "select" else [node]))
        else:
            self._held[target.key] = self._step(node)
        self._stores[target.key] = target

    def _step(self, node: Node) -> int:
        if node not in self._known:
            step = node.op, node.dtype, tuple(map(self._step, node.args))
            number = new = len(self._steps)
            if node.op == "scalar":
                self._scalars[new] = node.source
            elif node.op == "gather":
                self._inputs[new] = self._memory.read_by(node)
            elif node.op == "masked":
                region = self._memory.read_by(node)
                if (number := self._held.get(region.key, new)) == new:
                    self._inputs[new] = region
            elif node.op != "load":
                number = self._known.setdefault(step, new)
            else:
                region = self._memory.read_by(node)
                if (number := self._held.setdefault(region.key, new)) == new:
                    self._inputs[new] = region
                    if self._has_uniforms and not node.shape and region.space >= 0:
                        step = "uniform", node.dtype, ()
            if number == new:
                self._steps.append(step)
            self._known[node] = number
        return self._known[node]

    def kernel(self, unneeded: set[int]) -> Kernel:
        outputs = [region for region in self._stores.values() if region.space not in unneeded]
        results = self._reduced or [self._held[region.key] for region in outputs]
        whole = Kernel(
            Program(tuple(self._steps), ()),
            self._shape,
            list(self._inputs.values()),
            outputs,
            list(self._scalars.values()),
            self._reduction,
        )
        return pruned(whole, results)


def pruned(kernel: Kernel, results: list[int]) -> Kernel:
    """With these steps as its results, and only what they need."""
    steps, used = kernel.program.steps, set(results)
    for n in reversed(range(len(steps))):
        if n in used:
            used.update(steps[n][2])
    numbers = {old: new for new, old in enumerate(sorted(used))}
    kept = tuple(
        (op, dtype, tuple([numbers[arg] for arg in args]))
        for op, dtype, args in map(steps.__getitem__, numbers)
    )
    inputs = zip(
        (n for n, step in enumerate(steps) if step[0] in INPUTS), kernel.inputs, strict=True
    )
    scalars = zip(
        (n for n, step in enumerate(steps) if step[0] == "scalar"), kernel.scalars, strict=True
    )
    return kernel._replace(
        program=Program(kept, tuple([numbers[n] for n in results])),
        inputs=[region for n, region in inputs if n in used],
        scalars=[scalar for n, scalar in scalars if n in used],
    )
