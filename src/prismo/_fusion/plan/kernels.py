"""Grouping statements into kernels."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import NamedTuple

from .. import costs
from ..ir.graph import Graph
from ..ir.maps import DType, Shape
from ..ir.nodes import Apply, Load, Masked, Node, Reduction, Scalar, Select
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
        nodes, regions = memory.contents(statement.value)
        reads = list(regions.values())
        turn = statement.target.space, *[node.name for node in nodes]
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
    target, spaces = statement.target, {region.space for region in reads}
    shape = None if statement.reduction else target.shape
    for number in reversed(range(first, len(groups))):
        group = groups[number]
        if group.shape == shape and group.takes(graph, statement, reads, turn):
            return number
        may_meet = target.space in group.spaces or not spaces.isdisjoint(group.written)
        if may_meet and not group.is_apart(target, reads):
            break
    return len(groups)


class _Group:
    """Statements that share one kernel."""

    def __init__(
        self, first: Statement, memory: Memory, has_uniforms: bool, passed: Collection[int]
    ) -> None:
        self._passed = passed
        self._reduction, self._memory, self._has_uniforms = first.reduction, memory, has_uniforms
        self.shape = first.target.shape if first.reduction is None else first.reduction.shape
        self.spaces: set[int] = set()
        self.written: set[int] = set()
        """The spaces of its outputs. The others have its inputs' too."""
        self._members = 0
        self._fallible: list[int] = []
        self._steps: list[Step] = []
        self._inputs: dict[int, Region] = {}
        self._scalars: dict[int, int | bytes] = {}
        self._known: dict[Hashable, int] = {}
        self._held: dict[Hashable, int] = {}  # The step whose value a region has by now.
        self._stores: dict[Hashable, Region] = {}
        self._turns: set[Hashable] = set()
        self._reduced: list[int] = []

    def takes(
        self, graph: Graph, statement: Statement, reads: list[Region], turn: Hashable
    ) -> bool:
        target, stores = statement.target, self._stores.values()
        if self._reduction:
            return False
        # Statements with nothing in common gain nothing, and would be a new kernel to compile.
        # But what is handed on together is mostly read together, and then needs no storing.
        is_linked = not self._held.keys().isdisjoint([region.key for region in (target, *reads)])
        if not (
            is_linked or (target.space in self._passed and self.written.issubset(self._passed))
        ):
            return False
        if turn in self._turns and graph.cost(self._members) >= _WHOLE_TURN:
            return False
        return (
            len(stores) < graph.limits.outputs
            and graph.fits(self._members | statement.value.members)
            and not self._meets(target, reads, Region.clashes)
        )

    def is_apart(self, target: Region, reads: list[Region]) -> bool:
        """Whether a later statement could as well come first."""
        return not self._meets(target, reads, Region.overlaps)

    def _meets(
        self, target: Region, reads: list[Region], test: Callable[[Region, Region], bool]
    ) -> bool:
        stores = self._stores.values()
        for read in reads:
            if read.space in self.written:
                for store in stores:
                    if test(read, store):
                        return True
        if (space := target.space) in self.spaces:
            for region in (*stores, *self._inputs.values()):
                if region.space == space and test(target, region):
                    return True
        return False

    def add(self, statement: Statement, turn: Hashable) -> None:
        target, value = statement.target, statement.value
        self._members |= value.members
        self._turns.add(turn)
        nodes, regions = self._memory.contents(value)
        is_selection = self._reduction is not None and isinstance(value, Select)
        self._add_steps(nodes[:-1] if is_selection else nodes, regions)
        if self._reduction:
            self._reduced = [self._known[x] for x in (value.args if is_selection else [value])]
        else:
            self._held[target.key] = self._known[value]
        self._stores[target.key] = target
        self.spaces.add(target.space)
        self.written.add(target.space)

    def _add_steps(self, nodes: list[Node], regions: dict[Node, Region]) -> None:
        known, steps = self._known, self._steps
        for node in nodes:
            if node in known:
                continue
            cls, name, args = type(node), node.name, tuple(map(known.__getitem__, node.args))
            number = new = len(steps)
            if cls is Scalar:
                self._scalars[new] = node.source  # type: ignore[attr-defined]
            elif cls is Apply or (region := regions.get(node)) is None:
                if (number := known.setdefault((name, node.dtype, args), new)) == new:
                    self._fallible += [new] if node.errors() else ()
            else:
                if cls is Load:
                    number = self._held.setdefault(region.key, new)
                    if self._has_uniforms and not node.shape and region.space >= 0:
                        name = "uniform"
                elif cls is Masked:
                    number = self._held.get(region.key, new)
                if number == new:
                    self._inputs[new] = region
                    self.spaces.add(region.space)
            if number == new:
                steps.append(tuple.__new__(Step, (name, node.dtype, args)))
            known[node] = number

    def kernel(self, unneeded: set[int], reports_errors: bool) -> Kernel:
        program, stores = Program(tuple(self._steps), ()), list(self._stores.values())
        outputs = [region for region in stores if region.space not in unneeded]
        fallible = self._fallible if reports_errors else []
        may_fail = bool(fallible) or (reports_errors and self._reduction is not None)
        if is_check := may_fail and not outputs:
            outputs = [min(stores, key=lambda region: region.dtype.itemsize)]
        inputs, scalars = list(self._inputs.values()), list(self._scalars.values())
        whole = Kernel(program, self.shape, inputs, outputs, scalars, self._reduction, is_check)
        return pruned(whole, self._reduced or [self._held[r.key] for r in outputs], fallible)


def pruned(kernel: Kernel, results: list[int], kept: Iterable[int] = ()) -> Kernel:
    """With these steps as its results, and only what they and the `kept` ones need."""
    steps, used = kernel.program.steps, {*results, *kept}
    for n in reversed(range(len(steps))):
        if n in used:
            used.update(steps[n][2])
    if len(used) == len(steps):
        return Kernel(Program(steps, tuple(results)), *kernel[1:])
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
