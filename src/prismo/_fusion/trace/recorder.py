"""One call's walk through the tree: taking in arrays and scalars, and recording operations."""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import Any, Protocol
from weakref import ref

import numpy as np

from .. import costs
from ..ir.maps import Access, Move, is_turned
from ..ir.nodes import Zeros
from ..targets.base import Target
from . import errors
from .backlog import Backlog
from .classes import ARRAYS, INERT, SCALAR_KINDS, SIZED, is_array_class
from .outcomes import Outcome
from .pending import Pending
from .signals import CAUGHT, Abandoned
from .step import SETTLE, VIEW, Break, Builds, Retry, broadcast
from .tree import State

_MAX_VIEWS = 24
_UNUSABLE = "an array has a dtype, an alignment or a device that kernels do not take"
DEBUGGER = "a debugger is attached"

_asked: set[Target] = set()
_monitoring: Any = getattr(sys, "monitoring", None)


def is_debugged() -> bool:
    if (tracer := sys.gettrace()) is not None:
        return not type(tracer).__module__.startswith("coverage")
    return _monitoring is not None and _monitoring.get_tool(_monitoring.DEBUGGER_ID) is not None


class _Elsewhere(Retry):
    """An operand is for another of the library's targets, which has to take the operation."""

    def __init__(self, array: Any) -> None:
        super().__init__()
        self.array = array


class Superstep(Protocol):
    """A whole formula, or a run of statements, as one step of the tree."""

    is_run: bool
    has_stores: bool
    """Whether side effects follow it at once."""

    def extended(self, recorder: Recorder, key: tuple[Any, ...], views: Any, scalars: Any) -> State:
        """The state after it, which has a `check` if it has to go one operation at a time."""

    def stopped(self, outcome: Outcome) -> None:
        """It has come to such a state."""

    def takes_small(self, recorder: Recorder, start: State, state: State) -> bool: ...

    def reconsiders(
        self, recorder: Recorder, arrays: Any, views: Any, before: State, state: State
    ) -> bool:
        """It was too small. Say whether it has just shown a reason to be recorded after all."""


class Recorder(Backlog):
    """It belongs to one thread. Operands are real arrays, `Pending` values and scalars."""

    __slots__ = ()

    # What to record

    def wants(self, values: Sequence[Any]) -> bool:
        """Whether an elementwise operation on these is large enough."""
        floor, product, count = self.floor, 1, 0
        for x in values:
            if (cls := type(x)) in SIZED or (cls not in INERT and is_array_class(cls)):
                self.has_met_arrays = True
                if (size := x.size) >= floor or (self.counts_bases and _base_size(x) >= floor):
                    self.has_met_large = True
                    return True
                if size >= self.least:
                    self.ledger.passed += size
                elif cls is np.ndarray:
                    self.ledger.small += size
                product *= size
                count += 1
        return count > 1 and product >= floor and _broadcast_size(values) >= floor

    def may_join(self, state: State) -> bool:
        """Whether a small operation may be recorded, so as not to end the work that is pending."""
        is_open = state.operations > 0 and state.small_writes < costs.SMALL_WRITES
        return is_open and self.floor == self.least and self.target.is_general

    def target_of(self, value: Any) -> Target | None:
        """The target that has a pending value, or that would take an array."""
        if type(value) is Pending:
            if value.node is not None:
                return self.target
            value = value.array
        return ARRAYS[type(value)].current(value) if type(value) in ARRAYS else None

    # Recording

    def record(
        self, rule: Builds, operands: tuple[Any, ...], params: Hashable = None, lead: Any = None
    ) -> Any:
        """The result, which for a rule that writes is its first operand; None if it is refused.

        The first array chooses the target, unless a `lead` does.
        """
        if self.state.is_full or self.made > 1:
            self.limit_backlog()
        writes = rule.writes
        if writes and type(out := operands[0]) is Pending and (out.parent or out.views):
            self.keep(out)
        start, known = self.state, self._known
        key: tuple[Any, ...] = (rule, params, self.place)
        try:
            if lead is not None and id(lead) not in known:
                self._enter(lead)
            for x in operands:
                cls = type(x)
                if cls is not Pending:
                    key += (cls if cls in SCALAR_KINDS else known.get(id(x)) or self._enter(x),)
                elif x.node is not None or x.size >= 0:
                    key += (x.node or known.get(id(x.array)) or self._enter(x.array),)
                else:  # It has become a scalar.
                    self._go_back(start)
                    return self.record(rule, tuple(map(_computed, operands)), params)
            state = self.state.next.get(key) or self._extend(key)
            if state.check is not None:
                state.check(self, operands)
            is_seen = self._lenders and self._writes_borrowed(start, state)
            if state.scalars:
                for place, convert in state.scalars:
                    self._scalars.append(convert(operands[place]))
        except (Break, Retry, OverflowError, struct.error) as stop:
            self._go_back(start)
            if type(stop) is _Elsewhere and lead is not None:
                self.refusal = "no kernel takes its arrays together"
                return None
            if not isinstance(stop, Retry):
                self.refusal = str(stop) if type(stop) is Break else "a scalar does not fit"
                self.ledger.balance -= costs.REFUSAL
                return None
            stored, is_cut = stop.place, stop.is_cut
            lead = stop.array if type(stop) is _Elsewhere else lead
        except BaseException:  # From a signal's handler, say.
            self._go_back(start)
            raise
        else:
            self.state = state
            if not writes:
                result = Pending()
                result.node = state.node
                self._pending.append(ref(result))
                return result
            if state.node is not None:
                out.node = state.node  # It has no memory, so it can simply be the new value.
            elif is_seen:
                self.flush()
            return out
        if stored is not None:
            self.keep(operands[stored])
        elif is_cut:  # A chain has grown too long for one kernel.
            self._cut(self.place, rule)
        else:
            self.flush()
        return self.record(rule, operands, params, lead)

    def follow(self, step: Superstep, arrays: Any, views: Any, scalars: Any) -> list[Any] | None:
        """A superstep's results; None if it is not recorded whole."""
        if self.state.is_full or self.made > 1:
            self.limit_backlog()
        start, known = self.state, self._known
        key: tuple[Any, ...] = (step,)
        try:
            for x in arrays:
                if type(x) is not Pending:
                    key += (known.get(id(x)) or self._enter(x),)
                elif x.node is None:  # Making room has just computed it.
                    raise Retry
                else:
                    key += (x.node,)
            if views:
                if not self.arrays:
                    self._begin(views[0])
                target = self.target
                if type(views[0]) is not target.array_class or not target.are_private(views):
                    raise Retry
                key += (*map(target.describe, views),)
            before = self.state
            state = before.next.get(key) or step.extended(self, key, views, scalars)
            outcome = state.outcome
            if state.check is not None:
                step.stopped(outcome)
                raise Retry
            is_taken = outcome.is_hot or self.floor <= state.size > 1
            if is_taken := is_taken or step.takes_small(self, start, state):
                if state.room:
                    self.check_room(state.room)
                is_seen = self._lenders and self._writes_borrowed(start, state, step.is_run)
                last, packed = outcome.packed
                self._scalars += packed if scalars == last else outcome.repacked(scalars)
                if views:
                    self.arrays += views
                    self._addresses += map(target.address, views)
                if step.has_stores:
                    if self.is_strict:
                        raise Retry
                    self.protect()
                results = [] if outcome.is_plain else self._objects(outcome, arrays)
        except (Break, Retry, OverflowError, AttributeError, MemoryError, struct.error):
            self._go_back(start)
            return None
        except BaseException:
            self._go_back(start)
            raise
        if not is_taken:
            self._go_back(start)
            is_due = step.reconsiders(self, arrays, views, before, state)
            return self.follow(step, arrays, views, scalars) if is_due else None
        self.state = state
        for node in outcome.nodes:
            results.append(result := Pending())
            result.node = node
            self._pending.append(ref(result))
        if not outcome.is_plain:
            self._born += outcome.born
            return outcome.values(results)
        if is_seen:
            self.flush()
        return results

    def repeat(
        self, step: Superstep, arrays: Any, views: list[Any], scalars: Any, most: int
    ) -> int:
        """Record a loop's turn on real arrays up to so many times, and say how many it was.

        The views of all turns are in one list, and those in the same place of a turn are alike.
        """
        done, width = 0, len(views) // most
        while not CAUGHT:
            if self.state.is_ripe:
                self.lap()
            before, own = self.state, views[done * width : (done + 1) * width]
            if done == most or self.follow(step, arrays, own, scalars) is None:
                break
            self.protect()
            state = first = self.state
            done, turns = done + 1, 0
            if not first.outcome.is_plain or first.room:
                most = done
                continue
            key: Any = step, *[self._known[id(x)] for x in arrays], *map(self.target.describe, own)
            if (
                (last := getattr(before, "outcome", None))
                and last.key == key
                and before.next.get(key) is first
            ):
                last.again = first
            first.outcome.key = key
            while done + turns < most and not state.is_ripe and state.outcome.again is not None:
                state, turns = state.outcome.again, turns + 1
            count = len(self._scalars) - len(first.outcome.packed[1])
            self._scalars += self._scalars[count:] * turns
            self.arrays += (own := views[done * width : (done + turns) * width])
            self._addresses += map(self.target.address, own)
            self.state, done = state, done + turns
            self.ledger.balance += (state.steps - first.steps - len(own)) * costs.OPERATION
        return done

    def _objects(self, outcome: Outcome, arrays: Any) -> list[Any]:
        """The arrays that a run is given, and those that it makes."""
        if outcome.changed and not outcome.is_safe(arrays):
            raise Retry
        objects, target = [*arrays], self.target
        for form, access, is_zeros in outcome.arrays:
            objects.append(array := target.zeros(form) if is_zeros else target.empty(form))
            self.arrays.append(array)
            self._addresses.append(target.address(array))
            self._known[id(array)] = access
            self.made += 1
        return objects

    def _enter(self, array: Any) -> Access:
        if not (arrays := self.arrays):
            self._begin(array)
        target = self.target
        if type(array) is not target.array_class:
            self._check_class(array)
        describe, address = target.describe, target.address
        key = describe(array)
        state = self.state.next.get(key) or self._entered(key, array)
        if state.is_borrowed and (lender := target.lender(array)) is not None:
            self._lenders[len(arrays)] = id(lender)
        arrays.append(array)
        self._addresses.append(address(array))
        self._known[id(array)] = access = state.access
        self.state = state
        return access

    def _entered(self, key: Hashable, array: Any) -> State:
        if not self.target.is_usable(array):
            other = ARRAYS[type(array)].current(array)
            if other is not self.target and other.is_usable(array):
                raise _Elsewhere(array)
            self.obstacle = _UNUSABLE
            raise Break(_UNUSABLE)
        self.ledger.misses += 1
        return self.state.entered(key, self.target, array)

    def _begin(self, array: Any) -> None:
        if type(array) not in ARRAYS and not is_array_class(type(array)):
            raise _unusable(array)
        self.target = target = ARRAYS[type(array)].current(array)
        if target not in _asked:  # It may run a compiler.
            self.is_active = True
            with suppress(Abandoned):
                self.protect().waiting_for(target.obstacle)
                _asked.add(target)
            self.finish()
        if obstacle := target.obstacle():
            self.obstacle, self.obstructed = obstacle, target
            raise Break(obstacle)
        if self.watched and target.traits.reports_errors:
            raise Break("the function can read each warning as it comes")
        if len(self._cut_kernels) > costs.CUT_KERNELS:
            raise Break(f"long chains have made {costs.CUT_KERNELS} kernels in this call")
        if (sys.gettrace() or _monitoring) and is_debugged():
            raise Break(DEBUGGER)
        if not self.is_active:
            self.vetted.clear()
        self.made, self.is_active = 0, True
        self.is_strict = target.traits.reports_errors and (self._is_tight or errors.may_raise())
        if self.hold is not None:
            self.hold.stop_collector()
        elif self.is_careful:
            self.protect()

    def _check_class(self, array: Any) -> None:
        if not is_array_class(type(array)):
            raise _unusable(array)
        if ARRAYS[type(array)].array_class is not self.target.array_class:
            # If the work before this operation is out of the way, it mixes two libraries.
            raise Retry if self.state.operations else _unusable(array)

    def _writes_borrowed(self, start: State, state: State, is_run: bool = False) -> bool:
        """Another process may be watching such memory, so a write to it has a flush to itself."""
        lenders, writes = self._lenders, state.graph.writes[len(start.graph.writes) :]
        if not any(write.target.slot in lenders for write in writes):
            return False
        if start.graph.buffers or is_run:
            raise Retry
        if len(set(lenders.values())) > 1:
            raise Break("its arrays may be one memory at two addresses")
        return True

    def _extend(self, key: tuple[Any, ...]) -> State:
        if not self.arrays:
            raise Break("it has no array among its operands")
        self.ledger.misses += 1
        self.protect()  # Rules take the library's exceptions for answers.
        state = self.state.applied(key, self.target, self.place)
        self.ledger.kinds.add((*key[:2], self.place, state.size))
        return state

    def check_length(self, rule: Builds) -> None:
        """A loop is cut where it was cut before, if possible, so that its kernels repeat."""
        if (self.place, rule) in self._cuts:
            raise Retry(None, True)

    def check_room(self, size: int) -> None:
        """A kernel may never store the value. If it must, and cannot, that is to show in time."""
        nodes = (x.node for x in self._alive())
        if not self.target.has_room(size + sum(x.size * x.dtype.itemsize for x in nodes if x)):
            # Only work on NumPy's own arrays can be done again, to stop at the right statement.
            if self.handlers or not self.target.traits.reports_errors:
                raise Break("there may be no room for its result")
            self.is_strict = self._is_tight = True

    def view(self, parent: Pending, move: Move) -> Any:
        """A view of a value that has no memory yet; None if there is no such view."""
        # A loop that goes through a value piece by piece would add to the tree without end.
        if parent.node is None or not parent.node.is_array or len(parent.views) >= _MAX_VIEWS:
            return None
        key = VIEW, move, None, parent.node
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
            if not node.is_array or (node.size >= costs.SPARE and self._needs_no_memory()):
                self.flush()
            elif type(node) is Zeros:
                root.become(self.target.zeros(node.form()))
                self.made += 1
                if not self.state.operations and not self._alive():
                    self._start_again()
                    self.ledger.flushes += 1
            else:
                access = self._enter(array := self.target.empty(node.form()))
                key = SETTLE, None, None, access, node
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
        if self.target.copies_keep_layout and is_turned(node.shape, node.strides()):
            return self.keep(value)
        return self.target.outline(node.dtype, node.shape)


def _computed(x: Any) -> Any:
    return x.real() if type(x) is Pending and x.node is None else x


def _base_size(x: Any) -> int:
    base: Any = None if type(x) is Pending else ARRAYS[type(x)].base(x)
    return int(base.size) if type(base) in ARRAYS else 0


def _broadcast_size(values: Sequence[Any]) -> int:
    shapes = {x.shape for x in map(_computed, values) if type(x) in ARRAYS}
    try:
        return math.prod(broadcast(*shapes)) if len(shapes) > 1 else 0
    except Break:
        return 0


def _unusable(value: object) -> Break:
    return Break(f"it has an operand of the class {type(value).__name__}")
