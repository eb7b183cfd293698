"""The tree of the sequences that have been recorded, which all functions and threads share.

A state stands for everything since the last flush. So an operation that has been seen in this
state before is one lookup, and a flush finds its kernels ready. A flush goes back to the root,
which is how a loop comes to the same states again. No state holds an array.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from ..._values.findings import Charges
from .. import costs
from ..ir.graph import Graph, Place
from ..ir.maps import Access, Form, Shape
from ..ir.nodes import Node, Zeros
from ..plan.regions import Aliasing
from ..targets.base import Launch, Target
from . import sharing
from .outcomes import Outcome
from .step import Break, Builds, Check, Convert, Retry, Step

if TYPE_CHECKING:
    from ..plan.plans import Plan

# Past this many states, each of about a kilobyte, the tree starts again.
MAX_STATES = 60_000
# Pending work is run when this much has piled up, which bounds the time to plan. The first two
# limits wait for a loop's next turn, so that the same kernels come up again, and the first also for
# one at which no value is half computed, since that would need storing.
_EASY_WRITES, _MANY_WRITES, _MAX_WRITES, _MAX_BUFFERS, _MAX_NODES = 48, 96, 192, 1024, 8192
# A roll or a concatenation splits its kernels into boxes, each of which has to be planned.
_EASY_JOINS = 24
# For a value of this many bytes, asking the system whether there is room costs next to nothing.
_LARGE = 16 << 20


class Schedule(NamedTuple):
    """A plan that is ready to run."""

    plan: Plan
    launches: list[Launch]
    cost: int
    results: list[Form]
    overwritten: list[Access]
    """The memory to save if its writes may have to be undone."""
    is_atomic: bool
    """Whether a signal's handler sees all of its writes or none."""


class State:
    """It also describes the step that led to it: an array was taken in, or an operation done."""

    __slots__ = """access aliasings charges check divisions graph is_borrowed is_full is_overripe
        is_ripe largest next node operations outcome repeats room scalars schedules size
        short_rows small_writes steps work""".split()
    access: Access
    is_borrowed: bool
    """Whether the array's memory is another object's."""
    node: Node | None
    """The operation's value; None if that went to an array."""
    outcome: Outcome
    """A superstep's."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.next: dict[Hashable, State] = {}
        self.scalars: tuple[tuple[int, Convert], ...] = ()
        """Which operands are scalars, and how each becomes a kernel's argument."""
        self.check: Check | None = None
        self.size = 0
        """The most elements that the step worked on."""
        self.room = 0
        """The most bytes that the library would have allocated for it, if those are many."""

        # These go on from one state to the next.
        self.is_ripe = self.is_overripe = self.is_full = False
        self.operations = self.steps = self.largest = 0
        self.work = 0
        """What the library would take for the operations."""
        self.short_rows = 0
        """What of that goes on small arrays with short rows."""
        self.charges: Charges = None
        """The same for each of them."""
        self.small_writes = 0
        """How many there have been since the last large operation."""

        # For a flush
        self.aliasings: dict[tuple[int, ...], tuple[Aliasing, str]] = {}
        """By the addresses, each with its text, which unlike a tuple remembers its hash."""
        self.repeats: list[list[tuple[int, ...]]] | None = None
        self.schedules: dict[Hashable, Schedule] = {}
        self.divisions: dict[Hashable, Any] = {}

    # Adding states is the slow path, which each sequence takes once.

    def successor(self, target: Target, place: Place | None = None) -> State:
        new = State(self.graph.copy() if self.graph.buffers else Graph(target.traits))
        new.graph.place = place or new.graph.place
        new.is_ripe, new.is_overripe, new.is_full = self.is_ripe, self.is_overripe, self.is_full
        new.operations, new.steps, new.work = self.operations, self.steps + 1, self.work
        new.small_writes, new.largest = self.small_writes, max(self.largest, self.size)
        new.charges, new.short_rows = self.charges, self.short_rows
        return new

    def linked(self, key: Hashable, new: State) -> State:
        TREE.grow()
        return self.next.setdefault(key, new)

    def entered(self, key: Hashable, target: Target, array: Any) -> State:
        """The state after taking in an array."""
        new = self.successor(target)
        new.access = new.graph.buffer(form := target.form(array))
        new.is_borrowed = not form.is_owner
        return self.linked(key, new)

    def applied(self, key: tuple[Any, ...], target: Target, place: Place) -> State:
        """The same for an operation. The key is its rule, parameters and line, and its operands."""
        rule, params, _, *operands = key
        new = self.successor(target, place)
        try:
            step = new.add(rule, params, operands, target)
        except (Break, Retry) as stop:
            new.check = raising(stop)
        else:
            new.scalars = tuple(step.scalars)
            new.check = _checking(step, new, rule) if step.is_long or new.room else step.check
        return self.linked(key, new)

    def add(self, rule: Builds, params: Any, operands: Sequence[Any], target: Target) -> Step:
        """Add an operation to a state that is not yet in the tree."""
        step = Step(target, graph := self.graph, tuple(operands))
        if target.own_dtypes is None or rule.price is None:
            self.node = node = rule.build(step, params)
        else:
            self.node = node = sharing.built(rule, step, params, target.own_dtypes)
        if target.poses and rule.price is not None:
            sharing.check_singles(rule, step, params, node)
        if rule.price is not None and type(node) is not Zeros:
            arrays: tuple[Any, ...] = ()
            for x in (*operands[rule.writes :], node or operands[0]):
                if type(x) is Access:
                    arrays += ((x.shape, x.strides, x.dtype.itemsize),)
                elif not isinstance(x, type):
                    arrays += ((x.shape, x.strides(), x.dtype.itemsize),)
            work, size = _priced(target.overheads.call, step.price or rule.price, arrays)
            self.operations += 1
            self.work += work
            self.short_rows += work * costs.has_short_rows(work, size, arrays)
            self.charges = graph.place, work, self.charges
            if node is not None and target.traits.is_memory:
                self.work += costs.faults(math.prod(node.shape) * node.dtype.itemsize)
            if size > self.size:
                self.size = size
            self.small_writes = 0 if size >= costs.SMALL else self.small_writes + (node is None)
        if node is not None and (room := math.prod(node.shape) * node.dtype.itemsize) >= _LARGE:
            self.room = max(self.room, room)
        writes = len(graph.writes)
        share = max(len(graph.buffers) / _MAX_BUFFERS, graph.nodes / _MAX_NODES)
        self.is_full = writes >= _MAX_WRITES or share >= 1
        self.is_overripe = writes >= _MANY_WRITES or share >= 0.5
        self.is_ripe = writes >= _EASY_WRITES or self.is_overripe or graph.length >= 0.5
        self.is_ripe |= graph.joins >= _EASY_JOINS
        return step


@lru_cache(maxsize=1024)
def _priced(
    call: int, price: costs.Price, arrays: tuple[tuple[Shape, Shape, int], ...]
) -> tuple[int, int]:
    """What the library takes for an operation, and the size of its largest array."""
    return costs.eager(call, price, arrays), max(math.prod(shape) for shape, _, _ in arrays)


def raising(stop: Break | Retry) -> Check:
    # A new exception each time, since one that is kept would keep its frames and their arrays.
    cls, args = type(stop), stop.args

    def check(recorder: Any, operands: tuple[Any, ...]) -> None:
        raise cls(*args)

    return check


def _checking(step: Step, state: State, rule: Builds) -> Check:
    is_long, room, other = step.is_long, state.room, step.check

    def check(recorder: Any, operands: tuple[Any, ...]) -> None:
        if is_long:
            recorder.check_length(rule)
        if room:
            recorder.check_room(room)
        if other is not None:
            other(recorder, operands)

    return check


class Tree:
    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.root, self._size = State(Graph(Target.traits)), 0

    def grow(self, count: int = 1) -> None:
        self._size += count
        if self._size > MAX_STATES:
            self.clear()


TREE = Tree()
