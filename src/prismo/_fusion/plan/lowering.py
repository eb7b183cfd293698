"""From recorded values to statements that are elementwise over affine loads.

Views move into the loads. A stored value becomes a write to a temporary, and a statement with a
choice in it becomes one for each box in which the choice is made. On a GPU a cheap choice stays in
its statement instead: every side is computed, from loads that are masked.
"""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import costs
from ..ir import nodes
from ..ir.graph import Graph
from ..ir.maps import (
    BOOL,
    COUNTER,
    INDEX,
    Access,
    DType,
    NotAffineError,
    Path,
    Shape,
    broadcast,
    extent,
    geometry,
    index,
    is_turned,
    part,
)
from ..ir.nodes import Choice, Node, Reduce, Reduction, View, reached, unknown
from ..ir.operations import OPERATIONS
from . import storing
from .forwarding import forwarded
from .regions import Memory, Region

# Past these, a choice is stored. Each kind of box is a kernel to compile.
_MAX_BOXES, _MAX_KINDS = 81, 10
# Lowering recurses this far from the top of a chain, and from its bottom.
_SHALLOW = 64
_LINKS = nodes.Apply, nodes.Cast, nodes.Gather
_NARROW = np.dtype(np.int32)
_Done = dict[Node | Access, Node]
"""What each node is lowered to, and the load from each stored value's home."""


class Statement(NamedTuple):
    target: Region
    value: Node
    place: int = 0
    """Its turn, which the boxes of one value share. A load sees the places before its `time`."""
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
        self._homes: dict[Node, tuple[Access, int]] = {}
        self._done: dict[Hashable, _Done] = {}
        """For each path and guard, with and without masks."""
        self._masks_until = 0
        """Choices are masked, if this is not 0, until the graph has so many nodes."""
        self._level = 0
        """How many values are being lowered, each for the one before."""
        self._interned: dict[Hashable, Node] = {}
        self._writes: dict[int, list[int]] = {}
        for number, write in enumerate(recorded.writes):
            self._writes.setdefault(memory.space(write.target), []).append(number)
        self._places: list[int] = []
        """That of each write."""
        self._forwarded: dict[Node, Node] = {}
        """For a load of what a skipped write would have left, the value of that."""

    def statements(
        self, stored: set[Node], results: Sequence[tuple[Access, Node]]
    ) -> list[Statement]:
        values = sorted(stored, key=lambda node: node.serial)
        times, writes = [node.time for node in values], self._recorded.writes
        self._places = [n + bisect.bisect(times, n) for n in range(len(writes))]
        found, last = [], len(values) + len(writes)
        skipped = forwarded(self._recorded, [node for _, node in results], self._memory)
        self._forwarded = {x: writes[n].value for n, loads in skipped.items() for x in loads}
        # A value that is stored for its uses, and is a result too, is stored just once.
        own = {node: access for access, node in results if node in stored}
        own = own if self.graph.traits.is_memory else {}
        for number, node in enumerate(values):
            home, place = own.get(node) or self._memory.new(node.form()), number + node.time
            if isinstance(node, Reduce) and self._is_apart(node):
                found.append(self._reducing(home, node, place))
            else:
                found += self._boxes(home, node, place, True)
            self._homes[node] = home, place + 1
        for number, (place, write) in enumerate(zip(self._places, writes, strict=True)):
            if number not in skipped:
                found += self._boxes(write.target, write.value, place, False)
        for access, node in results:
            if own.get(node) is not access:
                found += self._boxes(access, node, last, True)
        return sorted(found, key=lambda statement: statement.place)

    def _is_apart(self, node: Reduce) -> bool:
        """On a GPU even a short reduction is, since its launch can go on with the results."""
        if self.graph.traits.launches_are_passes:
            return node.size < node.args[0].size
        return not storing.is_written_out(self._recorded, node)

    def _reducing(self, home: Access, node: Reduce, place: int) -> Statement:
        try:
            value = self._checked(node.args[0], ())
        except _Split as split:
            # One temporary then serves for all its choices, and can be computed in slabs.
            whole = node.args[0]
            is_plain = not node.reduction.selects and whole not in self._homes
            is_like = whole.size <= 2 * split.choice.size
            raise _Store(whole if is_plain and is_like else split.choice) from None
        return Statement(self._memory.region(home), value, place, node.reduction, True)

    def _boxes(self, target: Access, node: Node, place: int, is_fresh: bool) -> list[Statement]:
        found, shape, choice = [], target.shape, node
        waiting = [tuple([(0, length) for length in shape])]
        for box in waiting:
            path: Path = ()
            if len(waiting) > 1:
                path = ((shape, index(tuple([slice(*ends) for ends in box]))),)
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
        if len(found) == 1:
            return [found[0][1]]
        if len(found) > _MAX_KINDS and choice is not node:
            kinds = {tuple([x.name for x in reached([statement.value])]) for _, statement in found}
            if len(kinds) > _MAX_KINDS:
                raise _Store(choice)
        return [statement for _, statement in sorted(found, key=lambda pair: pair[0])]

    def _checked(self, node: Node, path: Path) -> Node:
        self._level = 0
        if self.graph.traits.launches_are_passes:
            # Only a formula that is long as it was written may fill a kernel.
            limits = self.graph.limits
            most = limits.cost if self._recorded.cost(node.members) > limits.loop else limits.loop
            self._masks_until = self.graph.nodes + 2 * most
            try:
                value = self._value(node, path, None)
                if self.graph.fits(value.members) and self.graph.cost(value.members) <= most:
                    return value
            except _TooManySides:
                pass
            finally:
                self._masks_until = 0
        value = self._value(node, path, None)
        if not self.graph.fits(value.members):
            # Recording kept it within bounds, counting each view and each reduction once.
            inner = [
                x.args[0] if isinstance(x, View) else x
                for x in reached([node])
                if isinstance(x, View | Reduce)
            ]
            if needy := [
                x for x in inner if not (storing.is_free(x) or x in self._homes or x is node)
            ]:
                raise _Store(max(needy, key=lambda x: x.serial))
        return value

    def _value(self, node: Node, path: Path, guard: Node | None) -> Node:
        """With a `guard`, the value is needed, and may be read, only where that is true."""
        done = self._done.setdefault((path, guard, not self._masks_until), {})
        return self._once(node, path, guard, done)

    def _once(self, node: Node, path: Path, guard: Node | None, done: _Done) -> Node:
        if (home := self._homes.get(node)) is not None:
            if (value := done.get(home[0])) is None:
                value = done[home[0]] = self._load(*home, path, guard)
            return value
        if (value := done.get(node)) is None:
            self._level += 1
            if type(node) is nodes.Apply:
                args = self._args(node, path, guard, done)
                value = self._node(nodes.Apply, node.dtype, args, node.operation)
            elif node in self._forwarded:
                value = self._once(self._forwarded[node], path, guard, done)
            elif type(node) is nodes.Load:
                value = self._load(node.access, self._time(node), path, guard)
            elif type(node) is nodes.Scalar:
                source = self._same.get(node.source, node.source)  # type: ignore[arg-type]
                value = self._node(nodes.Scalar, node.dtype, (), source)
            else:
                value = self._lower(node, path, guard, done)
            done[node] = value
            self._level -= 1
        return value

    def _lower(self, node: Node, path: Path, guard: Node | None, done: _Done) -> Node:
        match node:
            case nodes.Zeros():
                return self._constant(0, node.dtype)
            case View():
                return self._view(node, path, guard)
            case Choice() if self._masks_until and (guard is not None or self._is_cheap(node)):
                return self._masked(node, path, guard)
            case Choice():
                return self._value(node.args[1 + self._chosen(node, path)], path, guard)
            case Reduce():
                return self._written_out(node, path, guard)
        args = self._args(node, path, guard, done)
        match node:
            case nodes.Gather():
                if guard is not None:
                    args = (self._apply("where", INDEX, (guard, *args, self._constant(0, INDEX))),)
                return self._node(type(node), node.dtype, args, node.access, time=self._time(node))
            case nodes.Cast() if args[0].dtype == node.dtype:
                return args[0]
            case nodes.Select():
                return self._node(type(node), node.dtype, args, node.axis)
        return self._node(type(node), node.dtype, args)

    def _args(self, node: Node, path: Path, guard: Node | None, done: _Done) -> tuple[Node, ...]:
        if self._level > _SHALLOW and node.depth > _SHALLOW:
            self._from_below(node, path, guard, done)
        args: tuple[Node, ...] = ()
        for arg in node.args:
            args += (self._once(arg, path, guard, done),)
        return args

    def _from_below(self, value: Node, path: Path, guard: Node | None, done: _Done) -> None:
        """Lower what a long chain of operations is computed from, so that no call goes deep."""

        def is_known(node: Node) -> bool:
            is_link = node.depth > _SHALLOW and isinstance(node, _LINKS) and node not in self._homes
            return not is_link or node in done

        for arg in value.args:
            for node in unknown(arg, is_known):
                self._once(node, path, guard, done)

    def _view(self, node: View, path: Path, guard: Node | None) -> Node:
        (whole,) = node.args
        if node.move is None:
            return self._value(whole, path, guard)
        try:
            return self._value(whole, ((whole.shape, node.move), *path), guard)
        except NotAffineError:
            if node.move.kind != "reshape":
                raise
            # With several reshapes on the way, it may have been a later one. Its turn will come.
            if whole in self._homes:
                raise
            raise _Store(whole) from None

    def _is_cheap(self, choice: Node) -> bool:
        sides = [self._recorded.cost(side.members) for side in choice.args[1:]]
        return sum(sides) - max(sides) <= costs.MASKED_WASTE

    def _masked(self, choice: Choice, path: Path, guard: Node | None) -> Node:
        if self.graph.nodes > self._masks_until:
            raise _TooManySides
        counter, ends = choice.counter.along(path), choice.ends
        low, high = (counter.offset + n for n in extent(counter.shape, counter.strides, 0))
        first, last = (min(bisect.bisect(ends, n), len(ends) - 1) for n in (low, high))
        if first == last:
            return self._value(choice.args[1 + first], path, guard)
        place = self._value(choice.args[0], path, None)
        if max(-low, high) < 2**31:
            place = self._node(nodes.Cast, _NARROW, (place,))

        def test(op: str, side: int) -> Node:
            return self._apply(op, BOOL, (place, self._constant(ends[side], place.dtype)))

        value = None
        for side in range(last, first - 1, -1):
            tests = [guard] if guard is not None else []
            tests += [test("greater_equal", side - 1)] if side > first else []
            tests += [test("less", side)] if side < last else []
            own = reduce(lambda a, b: self._apply("bitwise_and", BOOL, (a, b)), tests)
            taken = self._value(choice.args[1 + side], path, own)
            value = (
                self._apply("where", choice.dtype, (tests[-1], taken, value)) if value else taken
            )
        assert value is not None
        return value

    def _chosen(self, node: Choice, path: Path) -> int:
        counter, ends = node.counter.along(path), node.ends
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

    def _written_out(self, node: Reduce, path: Path, guard: Node | None) -> Node:
        reduction, combiner = node.reduction, node.reduction.combiner
        axes = [axis for axis in storing.levels(reduction)[0] if axis in reduction.axes]
        terms = []
        for places in itertools.product(*(range(reduction.shape[axis]) for axis in axes)):
            steps, shape = [], reduction.shape
            for axis, n in zip(axes, places, strict=True):
                steps.append((shape, part(axis, n, n + 1)))
                shape = geometry(shape, (0,) * len(shape), steps[-1][1])[0]
            terms.append(self._value(node.args[0], (*steps, *path), guard))

        def combined(a: Node, b: Node) -> Node:
            return self._apply(combiner.operation.name, node.dtype, (a, b))

        if storing.is_in_pairs(node):
            eight = terms[:8]
            while len(eight) > 1:
                eight = list(map(combined, eight[::2], eight[1::2]))
            terms = [reduce(combined, eight + terms[8:])]
        if combiner.order != "any":  # NumPy starts from this, which shows in -0.0.
            terms.insert(0, self._constant(combiner.neutral(node.dtype), node.dtype))
        return reduce(combined, terms)

    def _time(self, node: nodes.Read) -> int:
        """The same for all reads between two writes to their memory."""
        numbers = self._writes.get(self._memory.space(node.access), ())
        before = bisect.bisect_left(numbers, node.time)
        return self._places[numbers[before - 1]] + 1 if before else 0

    def _constant(self, value: object, dtype: DType) -> Node:
        return self._node(nodes.Scalar, dtype, (), np.asarray(value, dtype).tobytes())

    def _load(self, access: Access, time: int, path: Path, guard: Node | None) -> Node:
        access = access.along(path).collapsed()
        guard = None if access.slot == COUNTER else guard
        key = self._memory.region(access).key, time, guard
        if (node := self._interned.get(key)) is None:
            add, dtype, shape = self.graph.add, access.dtype, access.shape
            if guard is None:
                order = access.strides if is_turned(shape, access.strides) else ()
                node = add(nodes.Load, dtype, shape, (), order, access, time=time)
            else:
                shape = broadcast(shape, guard.shape)
                node = add(nodes.Masked, dtype, shape, (guard,), (), access, time=time)
            self._interned[key] = node
        return node

    def _apply(self, name: str, dtype: DType, args: tuple[Node, ...]) -> Node:
        return self._node(nodes.Apply, dtype, args, OPERATIONS[name])

    def _node(
        self, cls: type[Node], dtype: DType, args: tuple[Node, ...], *own: Hashable, time: int = 0
    ) -> Node:
        key: Any = cls, dtype, args, own, time
        if (node := self._interned.get(key)) is None:
            shape: Shape = ()
            for arg in args:
                if arg.shape and arg.shape != shape:
                    shape = broadcast(shape, arg.shape) if shape else arg.shape
            order: Shape = ()
            for arg in args:
                if arg.shape == shape:
                    order = arg.order
                    break
            node = self.graph.add(cls, dtype, shape, args, order, *own, time=time)
            self._interned[key] = node
        return node
