"""A whole formula as one step of the tree."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ..ir.maps import Access, Move
from ..ir.nodes import Node
from ..targets.base import Target
from ..trace.recorder import Recorder
from ..trace.step import Break, Convert, Retry
from ..trace.tree import State, raising
from .base import Rule


class Part(NamedTuple):
    """The formula's array, view or scalar of this number."""

    kind: str
    number: int


class View(NamedTuple):
    whole: Term
    move: Move


class Applied(NamedTuple):
    rule: Rule
    operands: tuple[Term, ...]
    others: tuple[Any, ...] = ()
    options: tuple[tuple[str, Any], ...] = ()


Term = Part | View | Applied


def extended(recorder: Recorder, key: Hashable, term: Applied, given: dict[str, Any]) -> State:
    """The state after a formula. Its views are real arrays, which it takes in on the way.

    If the formula has to be recorded one operation at a time, the state has a `check`.
    """
    recorder.protect()
    start, target = recorder.state, recorder.target
    state = start.successor(target, recorder.place)
    try:
        if not all(type(x) is target.array_class and target.is_usable(x) for x in given["view"]):
            raise Break
        views = [state.graph.buffer(target.form(x)) for x in given["view"]]
        state.steps += len(views) * 2 // 3
        builder = _Builder(state, given | {"view": views}, target)
        builder.value(term)
        state.scalars = tuple(builder.converted)
    except (Break, Retry):
        state.check = raising(Retry())
    recorder.ledger.misses += state.operations - start.operations
    count = state.operations - start.operations
    recorder.ledger.kinds.update((id(term), n, state.size) for n in range(count))
    return start.linked(key, state)


class _Builder:
    """It takes the recorder's place for the rules' `call`."""

    refusal = ""

    def __init__(self, state: State, given: dict[str, Sequence[Any]], target: Target) -> None:
        self._state, self._given, self._target = state, given, target
        self.converted: list[tuple[int, Convert]] = []

    def value(self, term: Term) -> Any:
        if isinstance(term, Part):
            return self._given[term.kind][term.number]
        if isinstance(term, View):
            return self._view(self.value(term.whole), term.move)
        given = tuple(map(self.value, term.operands))
        found = term.rule.call(self, (*given, *term.others), dict(term.options))  # type: ignore[arg-type]
        if found is None or found[0] is not term.rule or len(found[1]) != len(given):
            raise Break
        operands = [x if isinstance(x, Node | Access) else type(x) for x in given]
        step = self._state.add(term.rule, found[2], operands, self._target)
        if step.check is not None or step.is_long:
            raise Break
        self.converted += [(term.operands[n].number, convert) for n, convert in step.scalars]  # type: ignore[union-attr]
        return self._state.node

    def record(self, rule: Rule, operands: tuple[Any, ...], params: Hashable = None) -> Any:
        return rule, operands, params

    def _view(self, whole: Node | Access, move: Move) -> Node | Access:
        try:
            if isinstance(whole, Access):
                return whole.moved(whole.shape, move)
            if whole.is_array:
                return self._state.graph.view(whole, move)
        except (IndexError, ValueError, OverflowError):
            pass
        raise Break
