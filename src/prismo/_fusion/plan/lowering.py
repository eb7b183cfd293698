"""From recorded values to statements that are elementwise over affine loads.

Views move into the loads. A stored value becomes a write to a temporary, and a statement with a
choice in it becomes one for each box in which the choice is made. On a GPU a cheap choice stays in
its statement instead: every side is computed, from loads that are masked.
"""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..ir.graph import Graph, Node, Reduction, reached
from ..ir.maps import (
    BOOL,
    COUNTER,
    INDEX,
    Access,
    NotAffineError,
    Path,
    Shape,
    extent,
    geometry,
    index,
    is_turned,
    part,
)
from . import storing
from .regions import Memory, Region

# Past these, a choice is stored. Each kind of box is a kernel to compile.
_MAX_BOXES, _MAX_KINDS = 81, 10
# The most that the sides of a masked choice may cost, beyond the one that is taken.
_MAX_WASTE = 40
_NARROW = np.dtype(np.int32)


class Statement(NamedTuple):
    target: Region
    value: Node
    place: float = 0
    """A write's number. The others lie in between, so that a load's `time` keeps its meaning."""
    reduction: Reduction | None = None
    is_fresh: bool = False
    """Whether nothing else writes there, so that it may as well come earlier."""


class _Split(Exception):
    """A choice changes at this index of this axis."""

    def __init__(self, choice: Node, axis: int, start: int) -> None:
        self.choice, self.axis, self.start = choice, axis, start


class _Store(Exception):
    """These values need memory after all."""

    def __init__(self, *nodes: Node) -> None:
        self.nodes = nodes


class _TooManySides(Exception):
    """Masked choices within choices have outgrown a kernel."""


def lowered(
    graph: Graph, results: Sequence[tuple[Access, Node]], memory: Memory, same: Mapping[int, int]
) -> tuple[Graph, list[Statement]]:
    """The statements in order, and the graph of their nodes. `same` has scalars that are equal."""
    forced: set[Node] = set()
    count = len(memory.forms)
    while True:
        stored = storing.stored(graph, [node for _, node in results], memory, forced)
        lowering = _Lowering(graph, memory, same)
        try:
            return lowering.graph, lowering.statements(stored, results)
        except _Store as need:
            if forced.issuperset(need.nodes):
                raise
            forced.update(need.nodes)
            memory.forget(count)


class _Lowering:
    def __init__(self, recorded: Graph, memory: Memory, same: Mapping[int, int]) -> None:
        self._recorded, self._memory, self._same = recorded, memory, same
        self.graph = Graph(recorded.traits)
        self._homes: dict[Node, tuple[Access, float]] = {}
        self._done: dict[Hashable, Node] = {}
        self._masks_until = 0
        """Choices are masked, if this is not 0, until the graph has so many nodes."""
        self._interned: dict[Hashable, Node] = {}
        self._last_write: dict[int, list[int]] = {}
        for place, (access, _) in enumerate(recorded.writes):
            self._last_write.setdefault(memory.region(access).space, []).append(place)

    def statements(
        self, stored: set[Node], results: Sequence[tuple[Access, Node]]
    ) -> list[Statement]:
        found = []
        for number, node in enumerate(sorted(stored, key=lambda node: node.serial), 1):
            home, place = self._memory.new(node.form()), node.time - 1 + number / (len(stored) + 1)
            if node.op == "reduce" and self._is_apart(node):
                found.append(self._reducing(home, node, place))
            else:
                found += self._boxes(home, node, place, True)
            self._homes[node] = home, math.nextafter(place, math.inf)
        for place, (access, node) in enumerate(self._recorded.writes):
            found += self._boxes(access, node, place, False)
        for access, node in results:
            found += self._boxes(access, node, len(self._recorded.writes), True)
        return sorted(found, key=lambda statement: statement.place)

    def _is_apart(self, node: Node) -> bool:
        """On a GPU even a short reduction is, since its launch can go on with the results."""
        if self.graph.traits.is_parallel:
            return node.size < node.args[0].size
        return not storing.is_written_out(self._recorded, node)

    def _reducing(self, home: Access, node: Node, place: float) -> Statement:
        try:
            value = self._checked(node.args[0], ())
        except _Split as split:
            raise _Store(split.choice) from None
        return Statement(self._memory.region(home), value, place, node.source, True)

    def _boxes(self, target: Access, node: Node, place: float, is_fresh: bool) -> list[Statement]:
        found, shape, choice = [], target.shape, node
        waiting = [tuple((0, length) for length in shape)]
        for box in waiting:
            path: Path = ((shape, index(tuple(slice(*ends) for ends in box))),) * (len(waiting) > 1)
            try:
                value = self._checked(node, path)
            except _Split as split:
                choice = split.choice if len(waiting) == 1 else choice
                if len(waiting) > 2 * _MAX_BOXES and choice is not node:
                    raise _Store(choice) from None
                axis = split.axis + len(shape)
                (low, high), before, after = box[axis], box[:axis], box[axis + 1 :]
                halves = (low, low + split.start), (low + split.start, high)
                waiting += [(*before, half, *after) for half in halves]
            else:
                region = self._memory.region(target.along(path))
                found.append((box, Statement(region, value, place, None, is_fresh)))
        if len(found) > _MAX_KINDS and choice is not node:
            kinds = {tuple([x.op for x in reached([statement.value])]) for _, statement in found}
            if len(kinds) > _MAX_KINDS:
                raise _Store(choice)
        return [statement for _, statement in sorted(found, key=lambda pair: pair[0])]

    def _checked(self, node: Node, path: Path) -> Node:
        if self.graph.traits.is_parallel:
            self._masks_until = self.graph.nodes + 2 * self.graph.limits.cost
            try:
                if self.graph.fits((value := self._value(node, path, None)).members):
                    return value
            except _TooManySides:
                pass
            finally:
                self._masks_until = 0
        value = self._value(node, path, None)
        if not self.graph.fits(value.members):
            # Recording kept it within bounds, counting each view and each reduction once.
            inner = [
                x.args[0] if x.op == "view" else x
                for x in reached([node])
                if x.op in ("view", "reduce")
            ]
            if needy := [
                x for x in inner if not (storing.is_free(x) or x in self._homes or x is node)
            ]:
                raise _Store(max(needy, key=lambda x: x.serial))
        return value

    def _value(self, node: Node, path: Path, guard: Node | None) -> Node:
        """With a `guard`, the value is needed, and may be read, only where that is true."""
        if node in self._homes:
            return self._load(*self._homes[node], path, guard)
        if (key := (node, path, guard, not self._masks_until)) not in self._done:
            self._done[key] = self._lower(node, path, guard)
        return self._done[key]

    def _lower(self, node: Node, path: Path, guard: Node | None) -> Node:
        op, args = node.op, node.args
        if op == "load":
            return self._load(node.source, self._time(node), path, guard)
        if op == "scalar":
            return self._node(op, node.dtype, (), self._same.get(node.source, node.source))
        if op == "zeros":
            return self._constant(0, node.dtype)
        if op == "view":
            return self._view(node, path, guard)
        if op == "choice":
            if self._masks_until and (guard is not None or self._is_cheap(node)):
                return self._masked(node, path, guard)
            return self._value(args[1 + self._chosen(node, path)], path, guard)
        if op == "reduce":
            return self._written_out(node, path, guard)
        lowered_args = tuple([self._value(arg, path, guard) for arg in args])
        if op == "astype" and args[0].dtype == node.dtype:
            return lowered_args[0]
        if op != "gather":
            return self._node(op, node.dtype, lowered_args)
        if guard is not None:
            offsets = self._node("where", INDEX, (guard, *lowered_args, self._constant(0, INDEX)))
            lowered_args = (offsets,)
        return self._node(op, node.dtype, lowered_args, node.source, self._time(node))

    def _view(self, node: Node, path: Path, guard: Node | None) -> Node:
        (whole,) = node.args
        if node.source is None:
            return self._value(whole, path, guard)
        try:
            return self._value(whole, ((whole.shape, node.source), *path), guard)
        except NotAffineError:
            if node.source.kind != "reshape":
                raise
            # With several reshapes on the way, it may have been a later one. Its turn will come.
            if whole in self._homes:
                raise
            raise _Store(whole) from None

    def _is_cheap(self, choice: Node) -> bool:
        costs = [self._recorded.cost(side.members) for side in choice.args[1:]]
        return sum(costs) - max(costs) <= _MAX_WASTE

    def _masked(self, choice: Node, path: Path, guard: Node | None) -> Node:
        if self.graph.nodes > self._masks_until:
            raise _TooManySides
        counter, ends = choice.args[0].source.along(path), choice.source
        low, high = (counter.offset + n for n in extent(counter.shape, counter.strides, 0))
        first, last = (min(bisect.bisect(ends, n), len(ends) - 1) for n in (low, high))
        if first == last:
            return self._value(choice.args[1 + first], path, guard)
        place = self._value(choice.args[0], path, None)
        if max(-low, high) < 2**31:
            place = self._node("astype", _NARROW, (place,))

        def test(op: str, side: int) -> Node:
            return self._node(op, BOOL, (place, self._constant(ends[side], place.dtype)))

        value = None
        for side in range(last, first - 1, -1):
            tests = [guard] if guard is not None else []
            tests += [test("greater_equal", side - 1)] if side > first else []
            tests += [test("less", side)] if side < last else []
            own = reduce(lambda a, b: self._node("bitwise_and", BOOL, (a, b)), tests)
            taken = self._value(choice.args[1 + side], path, own)
            value = self._node("where", choice.dtype, (tests[-1], taken, value)) if value else taken
        assert value is not None
        return value

    def _chosen(self, node: Node, path: Path) -> int:
        counter, ends = node.args[0].source.along(path), node.source
        number = bisect.bisect(ends, counter.offset)
        steps = [
            (n, step) for n, step in enumerate(counter.strides) if step and counter.shape[n] > 1
        ]
        if len(steps) > 1:
            raise _Store(node)
        for axis, step in steps:
            limit = ends[number] if step > 0 else (0, *ends)[number] - 1
            if (start := -((counter.offset - limit) // step)) < counter.shape[axis]:
                raise _Split(node, axis - len(counter.shape), start)
        return number

    def _written_out(self, node: Node, path: Path, guard: Node | None) -> Node:
        reduction: Reduction = node.source
        axes = [axis for axis in storing.levels(reduction)[0] if axis in reduction.axes]
        total = None
        if reduction.op in ("add", "multiply"):  # NumPy starts from these, which shows in -0.0.
            total = self._constant(reduction.op == "multiply", node.dtype)
        for places in itertools.product(*(range(reduction.shape[axis]) for axis in axes)):
            steps, shape = [], reduction.shape
            for axis, n in zip(axes, places, strict=True):
                steps.append((shape, part(axis, n, n + 1)))
                shape = geometry(shape, (0,) * len(shape), steps[-1][1])[0]
            term = self._value(node.args[0], (*steps, *path), guard)
            total = term if total is None else self._node(reduction.op, node.dtype, (total, term))
        assert total is not None
        return total

    def _time(self, node: Node) -> float:
        """The same for all reads between two writes to their memory."""
        places = self._last_write.get(self._memory.region(node.source).space, [])
        before = bisect.bisect_left(places, node.time)
        return places[before - 1] + _AFTER if before else -1

    def _constant(self, value: int, dtype: Any) -> Node:
        return self._node("scalar", dtype, (), np.asarray(value, dtype).tobytes())

    def _load(self, access: Access, time: float, path: Path, guard: Node | None) -> Node:
        access = access.along(path).collapsed()
        if guard is not None and access.slot != COUNTER:
            key: Hashable = self._memory.region(access).key, time, guard
            if key not in self._interned:
                shape = np.broadcast_shapes(access.shape, guard.shape)
                node = self.graph.node("masked", access.dtype, shape, (guard,), (), access)
                self._interned[key], node.time = node, time
            return self._interned[key]
        if (key := (self._memory.region(access).key, time)) not in self._interned:
            order = access.strides if is_turned(access.shape, access.strides) else ()
            node = self._interned[key] = self.graph.node(
                "load", access.dtype, access.shape, (), order, access
            )
            node.time = time
        return self._interned[key]

    def _node(
        self, op: str, dtype: Any, args: tuple[Node, ...], source: Any = None, time: float = 0
    ) -> Node:
        if (key := (op, dtype, args, source, time)) not in self._interned:
            shape = _broadcast(args)
            order = next((arg.order for arg in args if arg.shape == shape), ())
            node = self._interned[key] = self.graph.node(op, dtype, shape, args, order, source)
            node.time = time
        return self._interned[key]


_AFTER = 2**-30


def _broadcast(args: tuple[Node, ...]) -> Shape:
    shapes = {arg.shape for arg in args if arg.shape}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
