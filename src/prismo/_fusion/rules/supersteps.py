"""A whole formula, or a run of statements, as one step of the tree."""

from __future__ import annotations

import struct
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import costs
from ..ir.graph import Place
from ..ir.maps import Access, Move
from ..ir.nodes import Node, Zeros
from ..targets.base import Target
from ..trace.outcomes import Outcome
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import SETTLE, VIEW, Break, Builds, Retry, Step
from ..trace.tree import State, raising
from .assigning import ASSIGN
from .base import Rule
from .reducing import Reducing

# The terms. Each refers to earlier ones by their numbers.


class Given(NamedTuple):
    """The superstep's array, view or scalar of this number."""

    kind: str
    number: int


class Constant(NamedTuple):
    value: Any


class View(NamedTuple):
    whole: int
    move: Move


class Slot(NamedTuple):
    """Among a call's arguments, the operand in this place, or a list of those in these."""

    place: int | range


class Applied(NamedTuple):
    rule: Rule
    operands: tuple[int, ...]
    args: tuple[Any, ...]
    options: tuple[tuple[str, Any], ...] = ()


class Updated(NamedTuple):
    """A variable's value after an operator such as ``+=``, which on a scalar is the plain one."""

    in_place: Applied
    plain: Rule


class Named(NamedTuple):
    """A value that the program keeps. In an object or a tuple it needs memory."""

    value: int
    needs_memory: bool


Term = Given | Constant | View | Applied | Updated | Named


class Script(NamedTuple):
    terms: list[tuple[Term, Place | None, int]]
    """Each with its place in the program, and the number of its statement."""
    results: list[int]
    is_run: bool
    steps: int = 0
    """What its function costs, counted in recorded operations."""


def extended(recorder: Recorder, key: Hashable, script: Script, given: dict[str, Any]) -> State:
    """The state after a script. Its views are real arrays, which it takes in on the way.

    If it has to be recorded one operation at a time, the state has a `check`.
    """
    recorder.protect()
    start, target = recorder.state, recorder.target
    state = start.successor(target, recorder.place)
    state.outcome = outcome = Outcome()
    try:
        if script.is_run and target.array_class is not np.ndarray:
            raise Break
        if not all(type(x) is target.array_class and target.is_usable(x) for x in given["view"]):
            raise Break
        views = [state.graph.buffer(target.form(x)) for x in given["view"]]
        state.steps += len(views) * 2 // 3 + script.steps
        _Builder(state, given | {"view": views}, target, script.is_run).carry_out(script)
    except (Break, Retry, OverflowError, struct.error) as stop:
        state.check, outcome.is_lasting = raising(Retry()), not isinstance(stop, Retry)
    count = state.operations - start.operations
    recorder.ledger.misses += count
    recorder.ledger.kinds.update((id(script), n, state.size) for n in range(count))
    return start.linked(key, state)


class _Array:
    """One of the program's arrays, or a single value. A view follows what its whole holds."""

    whole: _Array | None = None
    move: Move
    seen: Node | Access | None = None
    """What its whole held when its own value was worked out."""
    made_at = 0
    """How many changes came before it."""
    is_single = False
    """Whether it is one value that no pending work is needed for."""
    number: int | None = None
    """Among the outcome's objects."""

    def __init__(self, value: Node | Access) -> None:
        self.value = value


class _Builder:
    """It takes the recorder's place for the rules' `call`."""

    refusal, floor = "", 0

    def __init__(
        self, state: State, given: dict[str, Sequence[Any]], target: Target, is_run: bool
    ) -> None:
        self._state, self._given, self.target, self._is_run = state, given, target, is_run
        self._outcome = state.outcome
        self._terms: list[Term] = []
        self._values: list[Any] = []
        """For each term an `_Array`, a scalar, or an array of NumPy's if it has no elements."""
        self._inputs: dict[int, _Array] = {}
        self._changes = self._memory = 0

    def carry_out(self, script: Script) -> None:
        for term, place, statement in script.terms:
            self._outcome.stop, graph = statement, self._state.graph
            graph.place = place or graph.place
            self._terms.append(term)
            self._values.append(getattr(self, f"_{type(term).__name__}")(term))
        self._finish([self._values[number] for number in script.results])

    # The terms

    def _Given(self, term: Given) -> Any:
        value = self._given[term.kind][term.number]
        if term.kind == "scalar":
            return value
        x = _Array(value)
        if term.kind == "array":
            x.number, self._inputs[term.number] = term.number, x
        else:
            x.is_single = not value.shape
        return x

    def _Constant(self, term: Constant) -> Any:
        return term.value

    def _View(self, term: View) -> _Array:
        return self._view(self._values[term.whole], term.move)

    def _Applied(self, term: Applied) -> Any:
        given = [self._values[number] for number in term.operands]
        shown = [_shown(self._read(x)) if type(x) is _Array else x for x in given]
        if self._is_run and any(0 in x.shape for x in shown if type(x) in (Access, np.ndarray)):
            return self._on_nothing(term.rule, given)
        args = tuple([_filled(x, shown) for x in term.args])
        options = {name: _filled(x, shown) for name, x in term.options}
        found = term.rule.call(self, args, options)  # type: ignore[arg-type]
        if type(found) is Move:
            return self._view(given[0], found)
        if found is shown[0] and type(found) is Pending:
            return given[0]
        if type(found) is not tuple or len(found[1]) != len(given):
            raise Break
        return self._operation(found[0], found[2], term.operands)

    def _Updated(self, term: Updated) -> Any:
        if type(x := self._values[term.in_place.operands[0]]) is not _Array:
            raise Break
        if isinstance(value := self._read(x), Node) and not (value.shape or value.is_array):
            return self._Applied(term.in_place._replace(rule=term.plain))
        if _is_element(x):
            raise Break
        return self._Applied(term.in_place)

    def _Named(self, term: Named) -> None:
        if type(x := self._values[term.value]) is not _Array or x.is_single or _is_element(x):
            raise Break
        if term.needs_memory:
            self._keep(x)

    # Arrays

    def _view(self, whole: Any, move: Move) -> _Array:
        if type(whole) is not _Array or _is_element(whole):
            raise Break
        view = _Array(whole.value)
        view.whole, view.move, view.made_at = whole, move, self._changes
        view.is_single = isinstance(value := self._read(view), Access) and not value.shape
        return view

    def _read(self, x: _Array) -> Node | Access:
        if x.made_at != self._changes and _is_element(x):  # It may be a copy, from that time.
            raise Break
        if x.whole is not None and (whole := self._read(x.whole)) is not x.seen:
            x.seen = whole
            if isinstance(whole, Access):
                try:
                    x.value = whole.moved(whole.shape, x.move)
                except (IndexError, ValueError, TypeError, OverflowError):
                    raise Break from None
            elif whole.is_array:
                self._add(VIEW, x.move, [whole])
                x.value = self._state.node  # type: ignore[assignment]
            else:
                raise Break
        return x.value

    def _keep(self, x: _Array, is_written: bool = False) -> None:
        while x.whole is not None:
            x = x.whole
        if isinstance(node := x.value, Access):
            return
        if node.size < costs.SPARE:
            self._memory += node.size * node.dtype.itemsize
        elif is_written:
            self._outcome.large += 1
        else:  # The recorder may find it memory that the function has dropped.
            raise Break
        is_modest = self._memory <= costs.RUN_MEMORY and self._outcome.large <= costs.RUN_ARRAYS
        if not (self._is_run and node.is_array and is_modest):
            raise Break
        self._check_alone(x)
        x.value = access = self._state.graph.buffer(form := node.form())
        self._outcome.arrays.append((form, access, type(node) is Zeros))
        self._state.steps += 1
        if type(node) is not Zeros:
            self._outcome.born += (access.slot,)
            self._add(SETTLE, None, [access, node])

    def _check_alone(self, x: _Array) -> None:
        """A value that is to change must not have been given under another name too."""
        arrays = self._given["array"]
        if x.number is not None and sum(y is arrays[x.number] for y in arrays) > 1:
            raise Break

    # Operations

    def _add(self, rule: Builds, params: Any, operands: list[Any]) -> Step:
        step = self._state.add(rule, params, operands, self.target)
        if step.check is not None:
            raise Break
        if step.is_long:
            raise Retry
        return step

    def _operation(self, rule: Rule, params: Any, numbers: tuple[int, ...]) -> _Array:
        given = [self._values[number] for number in numbers]
        out: _Array = given[0]
        if rule.writes and type(out) is not _Array:
            raise Break
        if rule.writes and out.whole is not None:
            self._keep(out, is_written=True)
        operands = [self._read(x) if type(x) is _Array else type(x) for x in given]
        if self._is_run and _is_quick(rule, operands[0]):
            raise Break
        self._take_scalars(self._add(rule, params, operands), numbers)
        node: Any = self._state.node
        if not rule.writes:
            result = _Array(node)
            result.is_single = all(x.is_single for x in given if type(x) is _Array)
            return result
        if node is not None:
            if not (self._is_run and node.is_array):
                raise Break
            self._check_alone(out)
            out.value = node  # It has no memory, so it can simply be the new value.
        self._changes += 1
        return out

    def _take_scalars(self, step: Step, numbers: tuple[int, ...]) -> None:
        packed = self._outcome.packed[1]
        for place, convert in step.scalars:
            term: Any = self._terms[numbers[place]]
            if type(term) is Given:
                self._outcome.converts.append((len(packed), term.number, convert))
            packed.append(b"" if type(term) is Given else convert(term.value))

    def _on_nothing(self, rule: Rule, given: list[Any]) -> Any:
        """Empty slices of floats, as of a grid with one layer. NumPy says if their shapes fit."""
        values = [x.value if type(x) is _Array else x for x in given]
        if not all(isinstance(x, Node | Access | np.ndarray) and x.shape for x in values):
            raise Break
        if any(x.dtype.kind != "f" for x in values) or any(_is_selection(x) for x in values):
            raise Break
        out, buffers = values[0], self._state.graph.buffers
        if rule.writes and not (type(out) is Access and buffers[out.slot].is_writable):
            raise Break
        first, *others = (
            np.empty(x.shape, x.dtype) if 0 in x.shape else self.target.outline(x.dtype, x.shape)
            for x in values
        )
        try:
            if rule is ASSIGN:
                first[...] = others[0]
                return given[0]
            if rule.is_elementwise and rule.is_positional and len(given) == 2:
                result = rule.function(first, *others)  # type: ignore[misc]
                return given[0] if rule.writes else result
        except (TypeError, ValueError):
            pass
        raise Break

    def _finish(self, results: list[_Array]) -> None:
        outcome, given = self._outcome, self._given["array"]
        numbers = {x[1]: n for n, x in enumerate(outcome.arrays, len(given))}
        for number, x in self._inputs.items():
            if x.value is not given[number]:
                outcome.changed.append((number, numbers.get(x.value, x.value)))  # type: ignore[arg-type]
                x.number = numbers.get(x.value, number)  # type: ignore[arg-type]
        first = len(given) + len(outcome.arrays)
        for x in results:
            while x.whole is not None:
                x = x.whole
            if x.number is None and isinstance(x.value, Node):
                x.number = first + len(outcome.nodes)
                outcome.nodes.append(x.value)
            elif x.number is None:
                x.number = numbers.get(x.value)  # type: ignore[arg-type]
        first += len(outcome.nodes)
        outcome.results = [self._number(x, first) for x in results]
        is_plain = outcome.results == [*range(len(given), first)]
        outcome.is_plain = is_plain and not (outcome.arrays or outcome.changed)

    def _number(self, x: _Array, first: int) -> int:
        if x.number is None:
            if x.whole is None:
                raise Break
            whole, value, views = self._number(x.whole, first), self._read(x), self._outcome.views
            x.number = first + len(views)
            views.append((whole, x.move, value if isinstance(value, Node) else None))
        return x.number

    # What rules ask of a recorder

    def record(self, rule: Rule, operands: tuple[Any, ...], params: Hashable = None) -> Any:
        return rule, operands, params

    def view(self, parent: Pending, move: Move) -> Move:
        return move

    def target_of(self, value: Any) -> Target:
        return self.target

    def __getattr__(self, name: str) -> Any:
        """All else needs the arrays themselves."""
        raise Break


def _shown(value: Node | Access) -> Any:
    if isinstance(value, Access):
        return value
    (pending := Pending()).node = value
    return pending


def _filled(argument: Any, operands: list[Any]) -> Any:
    if type(argument) is not Slot:
        return argument
    place = argument.place
    return operands[place] if isinstance(place, int) else [operands[n] for n in place]


def _is_element(x: _Array) -> bool:
    """Whether it is a 0-d view, where the program may have a copy."""
    is_view = x.whole is not None or (x.is_single and isinstance(x.value, Access))
    return is_view and not x.value.shape


def _is_selection(value: Any) -> bool:
    return isinstance(value, Node) and not value.is_array


def _is_quick(rule: Rule, operand: Any) -> bool:
    """Whether NumPy reduces an array sooner than a kernel would."""
    return isinstance(rule, Reducing) and rule.is_quick and isinstance(operand, Access)
