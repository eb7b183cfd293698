"""One call's walk through the tree: the arrays and scalars that it has met, and its flushes."""

from __future__ import annotations

import struct
import sys
from collections.abc import Hashable
from functools import cached_property
from typing import Any
from weakref import ref

from ..ir.graph import Node
from ..ir.maps import Access, Form, Move, extent
from ..plan.kernels import Program
from ..report import Report
from ..targets import target_for
from ..targets.base import Target
from . import costs, memory, routes, states
from .pending import Pending
from .results import Results
from .rules import SETTLE, VIEW, Rule
from .step import SCALAR_KINDS, Break, Retry
from .tree import TREE, State

# Pending work keeps arrays alive that the function has dropped. It is run when there are this many:
# at the first limit if no value is half computed, since that would need storing.
_EASY_ARRAYS, _MAX_ARRAYS = 2, 4
# A loop whose operations never repeat would compile without end. It goes on eagerly instead.
_MAX_CUT_KERNELS = 24
_MAX_VIEWS = 24
# Once recording has lost this much, only larger arrays are recorded for the rest of the call.
_MAX_LOSS = 400_000
_UNUSABLE = "an array has a dtype, an alignment or a device that kernels do not take"

ARRAYS: dict[type, Target] = {}
"""The array classes that kernels may work on, as far as they have been met."""
SIZED: set[type] = {Pending}
"""Those and `Pending`."""
NEEDED_WHOLE: set[Hashable] = set()
"""The places whose selections have had to be made, which the library does in less memory."""
_forms: dict[Hashable, Form] = {}


def is_array_class(cls: type) -> bool:
    if cls not in ARRAYS and (target := target_for(cls)) is not None:
        ARRAYS.update(dict.fromkeys((target.array_class, *target.subclasses), target))
        SIZED.update(ARRAYS)
    return cls in ARRAYS


class Recorder:
    """It belongs to one thread. Operands are real arrays, `Pending` values and scalars."""

    # Python reads slots fastest. What few calls change has a default in the class instead.
    __slots__ = (
        *("__dict__", "_addresses", "_born", "_known", "_pending", "_scalars", "arrays", "balance"),
        *("floor", "fused", "made", "misses", "report", "state", "target", "work"),
    )
    target: Target
    refusal = ""
    """Why the last operation was not recorded."""
    obstacle = ""
    """Why it could not take in an array, if that has happened."""
    obstructed: Target | None = None
    """The target, if that was the cause."""
    free_misses = 30_000
    """How many operations may be new before that counts as a cost."""
    _losing = 0
    _cuts: frozenset[tuple[int, ...]] = frozenset()
    _cut_kernels: frozenset[Program] = frozenset()
    _mappings: dict[Hashable, object] | None = None

    def __init__(self, floor: int, report: Report | None) -> None:
        self.floor, self.report = floor, report
        self.state = TREE.root
        self.arrays: list[Any] = []
        """One for each of the graph's buffers. If it is empty, nothing is pending."""
        self.made = 0
        """How many arrays may have been made since it last looked for dropped ones."""
        self.balance = 0
        """What it has saved so far, less what it has cost."""
        self.work = 0
        """What the library would have taken for the operations that were fused."""
        self.fused = self.misses = 0
        self._addresses: list[int] = []
        self._known: dict[int, Access] = {}
        self._scalars: list[bytes] = []
        self._pending: list[ref[Pending]] = []
        self._born: tuple[int, ...] = ()
        """The slots of the arrays that were made for pending values."""

    @cached_property
    def selections(self) -> dict[Node, set[Hashable]]:
        """For each mask, the places in the program that have selected by it."""
        return {}

    # Recording

    def record(self, rule: Rule, operands: tuple[Any, ...], params: Hashable = None) -> Any:
        """The result, which for a rule that writes is its first operand; None if it is refused."""
        if self.state.is_full or self.made > 1:
            self._limit_backlog()
        writes = rule.writes
        if writes and type(out := operands[0]) is Pending and (out.parent or out.views):
            self.keep(out)
        start = self.state
        key: tuple[Any, ...] = (rule, params)
        try:
            for x in operands:
                cls = type(x)
                if cls is Pending:
                    if x.node is None and x.size < 0:  # It has become a scalar.
                        self._go_back(start)
                        return self.record(
                            rule,
                            tuple(
                                [
                                    x.real() if type(x) is Pending and x.node is None else x
                                    for x in operands
                                ]
                            ),
                            params,
                        )
                    key += (x.node or self._enter(x.array),)
                else:
                    key += (cls if cls in SCALAR_KINDS else self._enter(x),)
            state = self.state.next.get(key) or self._extend(key)
            if state.check is not None:
                state.check(self, operands)
            if state.scalars:
                for place, convert in state.scalars:
                    self._scalars.append(convert(operands[place]))
        except (Break, Retry, OverflowError, struct.error) as stop:
            self._go_back(start)
            if not isinstance(stop, Retry):
                self.refusal = str(stop) if type(stop) is Break else "a scalar does not fit"
                self.balance -= costs.REFUSAL
                return None
            stored, is_cut = stop.place, stop.is_cut
        except BaseException:  # From a signal's handler, say.
            self._go_back(start)
            raise
        else:
            self.state = state
            if writes:
                if state.node is not None:
                    out.node = state.node  # It has no memory, so it can simply be the new value.
                return out
            result = Pending()
            result.node = state.node
            self._pending.append(ref(result))
            return result
        if stored is not None:
            self.keep(operands[stored])
        elif is_cut:
            self._cut()
        else:
            self.flush()
        return self.record(rule, operands, params)

    def _enter(self, array: Any) -> Access:
        identity, arrays = id(array), self.arrays
        if identity in self._known:
            return self._known[identity]
        if not arrays:
            self._begin(array)
        target = self.target
        if type(array) is not target.array_class:
            self._check_class(array)
        describe, address = target.describe, target.address
        key = describe(array)
        self.state = state = self.state.next.get(key) or self._entered(key, array)
        arrays.append(array)
        self._addresses.append(address(array))
        self._known[identity] = access = state.access
        return access

    def _entered(self, key: Hashable, array: Any) -> State:
        if not self.target.is_usable(array):
            self.obstacle = _UNUSABLE
            raise Break(_UNUSABLE)
        self.misses += 1
        return states.entered(self.state, key, self.target, array)

    def _begin(self, array: Any) -> None:
        if type(array) not in ARRAYS and not is_array_class(type(array)):
            raise _unusable(array)
        self.target = target = ARRAYS[type(array)].variant()
        if obstacle := target.problem() or target.obstacle():
            self.obstacle, self.obstructed = obstacle, target
            raise Break(obstacle)
        if len(self._cut_kernels) > _MAX_CUT_KERNELS:
            raise Break(f"long chains have made {_MAX_CUT_KERNELS} kernels in this call")
        self.made = 0

    def _check_class(self, array: Any) -> None:
        if not is_array_class(type(array)):
            raise _unusable(array)
        if ARRAYS[type(array)].array_class is not self.target.array_class:
            # If the work before this operation is out of the way, it mixes two libraries.
            raise Retry if self.state.operations else _unusable(array)
        # Two mappings of one file are one memory at two addresses.
        if self._mappings is None:
            self._mappings = {}
        file, mapping = self.target.mapping(array) or (None, None)
        if file is not None and self._mappings.setdefault(file, mapping) is not mapping:
            raise Break("its file is mapped into memory twice")

    def _extend(self, key: tuple[Any, ...]) -> State:
        if not self.arrays:
            raise Break("it has no array among its operands")
        self.misses += 1
        return states.applied(self.state, key, self.target)

    def _go_back(self, start: State) -> None:
        count = len(start.graph.buffers)
        for array in self.arrays[count:]:
            self._known.pop(id(array), None)
        del self.arrays[count:], self._addresses[count:], self._scalars[start.graph.scalars :]
        self.state = start

    def view(self, parent: Pending, move: Move) -> Any:
        """A view of a value that has no memory yet; None if there is no such view."""
        # A loop that goes through a value piece by piece would add to the tree without end.
        if parent.node is None or not parent.node.is_array or len(parent.views) >= _MAX_VIEWS:
            return None
        key = VIEW, move, parent.node
        state = self.state.next.get(key) or self._extend(key)
        try:
            if state.check is not None:
                state.check(self, ())
        except (Break, Retry):
            return None
        self.state, view = state, Pending()
        view.node, view.parent, view.move = state.node, parent, move
        parent.views += (ref(view),)
        return view

    def keep(self, value: Any) -> Any:
        """For a `Pending`, a real value. An array's writing may be what is pending now."""
        if type(value) is not Pending:
            return value
        if value.node is not None:
            root = value.root()
            node: Any = root.node
            if not node.is_array:
                self.flush()
            elif node.op == "zeros":
                root.become(self.target.zeros(node.form()))
                self.made += 1
                if not self.state.operations and not self._alive():
                    self._start_again()
            else:
                access = self._enter(array := self.target.empty(node.form()))
                key = SETTLE, None, access, node
                self.state = self.state.next.get(key) or self._extend(key)
                self._born += (access.slot,)
                self.made += 1
                root.become(array)
        return value.real()

    def example(self, value: Any) -> Any:
        """An array with the shape, dtype and layout of a `Pending`, whose values mean nothing."""
        if type(value) is not Pending or (node := value.node) is None or not node.is_array:
            return self.keep(value)
        if node.order:
            return self.target.empty(node.form())
        return self.target.outline(node.dtype, node.shape)

    # What may happen beside the pending work

    def is_current(self, array: Any) -> bool:
        """Whether an array can be read now."""
        return not self.arrays or self._avoids(array, [a.slot for a, _ in self.state.graph.writes])

    def is_untouched(self, array: Any) -> bool:
        """Whether an array can be written now."""
        return not self.arrays or self._avoids(array, range(len(self.arrays)))

    def _avoids(self, array: Any, slots: Any) -> bool:
        target = self.target
        if type(array) is not target.array_class:
            return False
        self.balance -= costs.CHECK
        form = _forms.get(key := target.describe(array))
        if form is None:
            if len(_forms) > 4096:
                _forms.clear()
            form = _forms[key] = target.form(array)
        if form.dtype.hasobject:  # Its elements have code of their own.
            return False
        start, (low, high) = target.address(array), span(form)
        low, high, extents = start + low, start + high, self.state.graph.extents
        for slot in slots:
            address, (first, end) = self._addresses[slot], extents[slot]
            if address + first < high and low < address + end:
                return False
        return True

    # Running what is pending

    def flush(self) -> list[Program]:
        """Compute all that is pending, and return the programs that did it."""
        if not self.arrays:
            return []
        state, target, results = (
            self.state,
            self.target,
            Results(self._alive(), self.target, self.state.graph, self._born),
        )
        arrays, addresses, scalars = self.arrays, self._addresses, self._scalars
        route, is_new, interruption = routes.find(
            state, target, arrays, addresses, results.wanted, self._born, scalars
        )
        if results.selected and len(NEEDED_WHOLE) < 4096:
            NEEDED_WHOLE.update(
                p for mask in results.masks() for p in self.selections.get(mask, ())
            )
        self._start_again()
        arrays += results.arrays
        addresses += map(target.address, results.arrays)
        try:
            routes.run(route, target, arrays, addresses, scalars)
        finally:
            results.hand_over(arrays)
        if failure := results.failure or interruption:
            raise failure
        self.fused += state.operations
        self._account(state, route.cost + 2 * results.selected, is_new)
        if self.report is None and not self._cuts:
            return []
        kernels = [kernel for batch in route.plan.batches for kernel in batch.kernels]
        if self.report is not None:
            self.report.operations += state.operations
            if way := target.way():
                self.report.way(way)
            for batch, launch in zip(route.plan.batches, route.launches, strict=True):
                for entry in target.listing(batch.kernels, launch):
                    self.report.launch(*entry)
        return [kernel.program for kernel in kernels]

    def _alive(self) -> list[Pending]:
        return [x for weak in self._pending if (x := weak()) is not None and x.node is not None]

    def _start_again(self) -> None:
        self.state, self.made, self._born = TREE.root, 0, ()
        self.arrays, self._addresses, self._scalars = [], [], []
        self._known, self._pending = {}, []

    def _account(self, state: State, cost: int, is_new: bool) -> None:
        saving = state.work - state.steps * costs.OPERATION - cost - costs.FLUSH
        self.work += state.work
        self.misses += is_new * state.operations
        if self.misses > self.free_misses:
            saving -= (self.misses - self.free_misses) * costs.MISS
            self.free_misses = self.misses
        self.balance += saving
        if self.floor and (saving < 0 or self._losing):
            self._losing = max(self._losing - saving, 0)
            if self._losing > _MAX_LOSS:
                self._losing = 0
                self.raise_floor(2 * max(self.floor, state.largest, state.size))

    def raise_floor(self, floor: int) -> None:
        self.floor = floor
        if self.report is not None:
            self.report.note(f"fusing did not pay, so from then on it took {floor} elements")

    def _limit_backlog(self) -> None:
        dropped = memory.count_dropped(self.arrays, self.target) if self.made and self.arrays else 0
        self.made = 0
        if (
            dropped >= _MAX_ARRAYS
            or self.state.is_full
            or (dropped >= _EASY_ARRAYS and self._is_between_values())
        ):
            self.flush()

    def make_room(self) -> None:
        """A large array is about to be made. The plain function would have freed dropped ones."""
        if self.arrays and memory.count_dropped(self.arrays, self.target):
            self.flush()

    def turn(self) -> None:
        """A loop's next turn begins."""
        if self.state.is_overripe or (self.state.is_ripe and self._is_between_values()):
            self.flush()

    def _is_between_values(self) -> bool:
        self._pending = [w for w in self._pending if (x := w()) and x.node is not None]
        return not self._pending

    def _cut(self) -> None:
        """End a chain that has grown too long for one kernel."""
        self._cuts |= {_place(sys._getframe(2))}
        self._cut_kernels |= set(self.flush())

    def check_long(self) -> None:
        """A loop is cut where it was cut before, if possible, so that its kernels repeat."""
        if self._cuts and _place(sys._getframe(3)) in self._cuts:
            raise Retry(is_cut=True)


def span(form: Form) -> tuple[int, int]:
    return extent(form.shape, form.strides, form.dtype.itemsize)


def _place(frame: Any) -> tuple[int, ...]:
    places: list[int] = []
    while frame is not None and len(places) < 10:
        places.append(frame.f_lasti)
        frame = frame.f_back
    return tuple(places)


def _unusable(value: object) -> Break:
    return Break(f"it has an operand of the class {type(value).__name__}")
