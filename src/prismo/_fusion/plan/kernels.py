"""Grouping statements into kernels."""

from __future__ import annotations

import math
from collections.abc import Collection, Hashable, Iterable
from typing import NamedTuple

from .. import costs
from ..ir.graph import Graph
from ..ir.maps import DType, Shape
from ..ir.nodes import Gather, Load, Masked, Node, Read, Reduction, Scalar, Select, reached, unknown
from ..ir.operations import OPERATIONS, Errors, cast_errors
from .lowering import Statement
from .regions import Memory, Region

# A statement may join a kernel that lies this many before it.
_REACH = 12
# Past this cost, a kernel ends where a loop's next turn begins, so that the loop has few kernels.
_WHOLE_TURN = 24

INPUTS = frozenset(("load", "uniform", "masked", "gather"))
"""The steps that take the kernel's inputs in turn. A uniform one is a single element."""


class Step(NamedTuple):
    name: str
    """That of an operation, one of `INPUTS`, "scalar" or "astype"."""
    dtype: DType
    args: tuple[int, ...]


class Program(NamedTuple):
    """All of a kernel that its source depends on: no shape, no stride and no scalar's value."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    """The step that goes to each output, or to a reduction: its values, and then its mask."""

    def errors(self, number: int) -> Errors:
        """What NumPy may report for a step."""
        name, dtype, args = self.steps[number]
        if name == "astype":
            return cast_errors(self.steps[args[0]].dtype, dtype)
        is_applied = name in OPERATIONS
        return OPERATIONS[name].errors.get(self.steps[args[0]].dtype.kind, 0) if is_applied else 0


class Kernel(NamedTuple):
    """One pass over a shape. Each element's inputs are read before its outputs are written."""

    program: Program
    shape: Shape
    inputs: list[Region]
    outputs: list[Region]
    scalars: list[int | bytes]
    """For each scalar step, its number among the recorded ones, or its value."""
    reduction: Reduction | None = None
    is_check: bool = False
    """Whether it runs only for the floating-point errors that it may meet."""


def grouped(
    graph: Graph,
    statements: list[Statement],
    memory: Memory,
    unneeded: set[int],
    passed: Collection[int] = (),
) -> list[Kernel]:
    """Only what a later kernel reads is stored in the spaces that are `unneeded`.

    Those that are `passed` have memory only for having been handed on, as in a helper's tuple.
    """
    groups: list[_Group] = []
    ends: dict[int, int] = {}  # For each space, how many groups there are up to its last write.
    for statement in statements:
        nodes = reached([statement.value])
        reads = [memory.read_by(node) for node in nodes if isinstance(node, Read)]
        turn = statement.target.space, tuple([node.name for node in nodes])
        first, space = max(len(groups) - _REACH, 0), statement.target.space
        if graph.traits.is_memory and space not in ends and _is_edge(statement, memory):
            # Any sooner, its array would need memory while those before its inputs still do.
            first = max(first, *(ends.get(region.space, 0) for region in reads), 0)
        if (number := _joinable(groups, first, graph, statement, reads, turn)) == len(groups):
            groups.append(_Group(statement, memory, graph.traits.is_memory, passed))
        groups[number].add(statement, turn)
        ends[space] = max(ends.get(space, 0), number + 1)
    kernels, unneeded = [], set(unneeded)
    for group in reversed(groups):
        if (kernel := group.kernel(unneeded, graph.traits.reports_errors)).outputs:
            kernels.append(kernel)
            unneeded -= {region.space for region in kernel.inputs}
    return kernels[::-1]


def _is_edge(statement: Statement, memory: Memory) -> bool:
    """Whether it writes a small part of a large new array."""
    size = math.prod(memory.forms[statement.target.access.slot].shape)
    return (
        statement.is_fresh and size >= costs.SPARE and 2 * math.prod(statement.target.shape) < size
    )


def _joinable(
    groups: list[_Group],
    first: int,
    graph: Graph,
    statement: Statement,
    reads: list[Region],
    turn: Hashable,
) -> int:
    """The number of its group, from the `first` on, which may be a new one."""
    for number in reversed(range(first, len(groups))):
        if groups[number].takes(graph, statement, reads, turn):
            return number
        if not groups[number].is_apart(statement.target, reads):
            break
    return len(groups)


class _Group:
    """Statements that share one kernel."""

    def __init__(
        self, first: Statement, memory: Memory, has_uniforms: bool, passed: Collection[int]
    ) -> None:
        self._passed = passed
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
        # But what is handed on together is mostly read together, and then needs no storing.
        is_linked = any(region.key in self._held for region in (target, *reads))
        if not (is_linked or all(region.space in self._passed for region in (target, *stores))):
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
            self._reduced = list(map(self._step, node.args if isinstance(node, Select) else [node]))
        else:
            self._held[target.key] = self._step(node)
        self._stores[target.key] = target

    def _step(self, value: Node) -> int:
        for node in unknown(value, self._known.__contains__):
            self._add_step(node)
        return self._known[value]

    def _add_step(self, node: Node) -> None:
        step = Step(node.name, node.dtype, tuple(map(self._known.__getitem__, node.args)))
        number = new = len(self._steps)
        if isinstance(node, Scalar):
            self._scalars[new] = node.source
        elif isinstance(node, Gather):
            self._inputs[new] = self._memory.read_by(node)
        elif isinstance(node, Masked):
            region = self._memory.read_by(node)
            if (number := self._held.get(region.key, new)) == new:
                self._inputs[new] = region
        elif not isinstance(node, Load):
            number = self._known.setdefault(step, new)
        else:
            region = self._memory.read_by(node)
            if (number := self._held.setdefault(region.key, new)) == new:
                self._inputs[new] = region
                if self._has_uniforms and not node.shape and region.space >= 0:
                    step = Step("uniform", node.dtype, ())
        if number == new:
            self._steps.append(step)
        self._known[node] = number

    def kernel(self, unneeded: set[int], reports_errors: bool) -> Kernel:
        program, stores = Program(tuple(self._steps), ()), list(self._stores.values())
        outputs = [region for region in stores if region.space not in unneeded]
        fallible = [n for n in range(len(self._steps)) if reports_errors and program.errors(n)]
        may_fail = bool(fallible) or (reports_errors and self._reduction is not None)
        if is_check := may_fail and not outputs:
            outputs = [min(stores, key=lambda region: region.dtype.itemsize)]
        inputs, scalars = list(self._inputs.values()), list(self._scalars.values())
        whole = Kernel(program, self._shape, inputs, outputs, scalars, self._reduction, is_check)
        return pruned(whole, self._reduced or [self._held[r.key] for r in outputs], fallible)


def pruned(kernel: Kernel, results: list[int], kept: Iterable[int] = ()) -> Kernel:
    """With these steps as its results, and only what they and the `kept` ones need."""
    steps, used = kernel.program.steps, {*results, *kept}
    for n in reversed(range(len(steps))):
        if n in used:
            used.update(steps[n][2])
    if len(used) == len(steps):
        return kernel._replace(program=Program(steps, tuple(results)))
    numbers = {old: new for new, old in enumerate(sorted(used))}
    left = tuple(
        Step(op, dtype, tuple([numbers[arg] for arg in args]))
        for op, dtype, args in map(steps.__getitem__, numbers)
    )
    inputs = zip(
        (n for n, step in enumerate(steps) if step[0] in INPUTS), kernel.inputs, strict=True
    )
    scalars = zip(
        (n for n, step in enumerate(steps) if step[0] == "scalar"), kernel.scalars, strict=True
    )
    return kernel._replace(
        program=Program(left, tuple([numbers[n] for n in results])),
        inputs=[region for n, region in inputs if n in used],
        scalars=[scalar for n, scalar in scalars if n in used],
    )
