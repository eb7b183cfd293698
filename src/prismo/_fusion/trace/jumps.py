"""A whole formula as one step of the tree."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from ..ir.graph import Node
from ..ir.maps import Access, Move
from ..targets.base import Target
from . import states
from .rules import Rule
from .step import Break, Retry
from .tree import Convert, State


class Part(NamedTuple):
    """The formula's array or scalar of this number."""

    is_array: bool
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


class Formula:
    """It is a key by its identity."""

    def __init__(self, term: Applied, views: int) -> None:
        self.term, self.writes = term, term.rule.writes
        self.views = views
        """How many of its arrays are views that are made anew each time."""


def jumped(start: State, key: tuple[Any, ...], scalars: Sequence[Any], target: Target) -> State:
    """The state after a formula. The key is the formula and its arrays.

    If the formula has to be recorded one operation at a time, the state has a `check`.
    """
    formula, *arrays = key
    state = start.followed_by(start.graph.copy())
    builder = _Builder(state, arrays, scalars, target)
    try:
        builder.value(formula.term)
        state.scalars = tuple(builder.converted)
    except (Break, Retry):
        state.check = _never
    return states.linked(start, key, state)


def _never(recorder: Any, operands: tuple[Any, ...]) -> None:
    raise Retry


class _Builder:
    """It takes the recorder's place for the rules' `call`."""

    refusal = ""

    def __init__(self, state: State, arrays: list[Any], scalars: Sequence[Any], target: Target):
        self._state, self._arrays, self._scalars, self._target = state, arrays, scalars, target
        self.converted: list[tuple[int, Convert]] = []

    def value(self, term: Term) -> Any:
        if isinstance(term, Part):
            return (self._arrays if term.is_array else self._scalars)[term.number]
        if isinstance(term, View):
            return self._view(self.value(term.whole), term.move)
        given = tuple(map(self.value, term.operands))
        found = term.rule.call(self, (*given, *term.others), dict(term.options))  # type: ignore[arg-type]
        if found is None or found[0] is not term.rule or len(found[1]) != len(given):
            raise Break
        operands = [x if isinstance(x, Node | Access) else type(x) for x in given]
        step = states.built(self._state, term.rule, found[2], operands, self._target)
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
