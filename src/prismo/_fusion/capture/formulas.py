"""Formulas: recording many operations in one step, if that is worth it.

A formula is an expression, or an assignment to a subscript, that is made only of names, constants,
attributes, subscripts, operators and calls. The twin offers the values of its names to `replay`
before it goes through it hook by hook.
"""

import math
from typing import Any

from .. import costs
from ..rules import supersteps
from ..rules.supersteps import Applied
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break
from ..trace.tree import State
from .session import Session
from .specializing import MISMATCH, UNFIT, Builder
from .syntax import Formula

_MAX_SPECIALIZATIONS = 6


def replay(s: Session, formula: Formula, values: tuple[Any, ...]) -> Any:
    """A `Pending`, or True for an assignment; None if the twin has to go through it itself."""
    if s.skipped:
        formula.runs += s.skipped
        if formula.runs >= formula.due:  # Each try may build a specialization in vain.
            formula.rest, formula.due = 0, 2 * formula.runs
    if formula.rest > 0 and s.recorder.floor:
        formula.rest -= 1
        return None
    for specialization in formula.specializations:
        if (result := specialization(s, values)) is not MISMATCH:
            break
    else:
        result = _specialized(s, formula, values)
    if result is not None:
        s.steps -= formula.hooks
        formula.declines = 0
    return result


def _specialized(s: Session, formula: Formula, values: tuple[Any, ...]) -> Any:
    recorder = s.recorder
    try:
        builder = Builder(s, formula, values)
    except (Break, *UNFIT):
        return _decline(formula)
    is_large = math.prod(sorted(builder.sizes)[-2:]) >= recorder.floor
    if not (is_large or recorder.arrays or formula.runs >= costs.HOT_RUNS or recorder.counts_bases):
        return _decline(formula)
    new = builder.function(_Superstep(formula, builder.term, builder.has_fixed_scalars()))
    formula.specializations = [new, *formula.specializations[: _MAX_SPECIALIZATIONS - 1]]
    return None if (result := new(s, values)) is MISMATCH else result


def _decline(formula: Formula) -> Any:
    formula.declines += 1
    formula.rest = costs.rest(formula.declines)
    formula.runs += formula.rest + 1


class _Superstep:
    """A formula for values of certain classes. It is a key of the tree by its identity."""

    def __init__(self, formula: Formula, term: Applied, has_fixed_scalars: bool) -> None:
        self._formula, self._term = formula, term
        self.writes, self.has_fixed_scalars = term.rule.writes, has_fixed_scalars

    def extended(self, recorder: Recorder, key: tuple[Any, ...], views: Any, scalars: Any) -> State:
        given = {"array": key[1 : len(key) - len(views)], "view": views, "scalar": scalars}
        return supersteps.extended(recorder, key, self._term, given)

    def takes_small(self, recorder: Recorder, start: State, state: State) -> bool:
        if recorder.floor != recorder.least:
            return False
        if state.size in self._formula.hot_sizes:
            return True
        # A single value is left to the hooks, which know whether it is needed at once.
        is_kept = state.size > 1 or state.node is None
        return is_kept and (self._formula.joins or not recorder.floor) and recorder.may_join(start)

    def reconsiders(
        self, recorder: Recorder, arrays: Any, views: Any, work: int, size: int
    ) -> bool:
        formula, operands = self._formula, (*views, *arrays)
        if not formula.joins and recorder.may_join(recorder.state):
            test = recorder.is_untouched if self.writes else recorder.is_current
            formula.joins = not all(type(x) is not Pending and test(x) for x in operands)
            if formula.joins:
                return True
        is_steady, formula.last_size = size == formula.last_size, size
        is_due = is_steady and costs.is_hot(formula.runs, work) and size not in formula.hot_sizes
        if is_due and recorder.target.is_general:
            forms = [recorder.target.form(x) for x in operands if type(x) is not Pending]
            if costs.formula_pays(work, size, forms, len(views)):
                formula.hot_sizes = (size, *formula.hot_sizes[:7])
                return True
        _decline(formula)
        return False
