"""Formulas: recording many operations in one step, if that is worth it.

A formula is an expression, or an assignment to a subscript, that is made only of names, constants,
attributes, subscripts, operators and calls. The twin offers the values of its names to `replay`
before it goes through it hook by hook.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import costs
from ..rules import supersteps
from ..rules.supersteps import Script
from ..trace.outcomes import Outcome
from ..trace.pending import Pending
from ..trace.recorder import Recorder
from ..trace.step import Break
from ..trace.tree import State
from .generating import MISMATCH, UNFIT, Text
from .session import Session
from .specializing import Builder
from .syntax import Formula

# A loop may shift an array to each of 27 neighbours. One that is made anew needs a new plan too.
_MAX_SPECIALIZATIONS = 32


def replay(s: Session, formula: Formula, values: tuple[Any, ...]) -> Any:
    """A `Pending`, or True for an assignment; None if the twin has to go through it itself."""
    if s.skipped:
        formula.runs += s.skipped
        if formula.runs >= formula.due:  # Each try may build a specialization in vain.
            formula.rest, formula.due = 0, 2 * formula.runs
    if formula.rest > 0 and s.recorder.floor:
        formula.rest -= 1
        return None
    if formula.assigns and type(values[0]) is Pending:
        s.keep(values[0])
    for specialization in formula.specializations:
        if (results := specialization(s, values)) is not MISMATCH:
            break
    else:
        results = _specialized(s, formula, values)
    if results is None:
        return None
    s.steps -= formula.hooks
    formula.declines = 0
    return results[0] if results else True


def _specialized(s: Session, formula: Formula, values: tuple[Any, ...]) -> Any:
    if formula.declines and _waits(s) and not s.recorder.has_met_large:
        return _decline(formula)
    recorder, builder = s.recorder, Builder(s, formula.names, values, formula.mangled)
    try:
        script = builder.formula(formula.node)
    except (Break, *UNFIT):
        return _decline(formula)
    if _waits(s) and max(builder.sizes, default=0) < recorder.floor:
        formula.declines += costs.WARY_DECLINES
        return _decline(formula)
    is_large = math.prod(sorted(builder.sizes)[-2:]) >= recorder.floor
    if not (is_large or recorder.arrays or formula.runs >= costs.HOT_RUNS or recorder.counts_bases):
        return _decline(formula)
    superstep = Whole(formula, script)
    text = builder.text(len(values), [f"return {builder.following(superstep)}"])
    new: Callable[..., Any] = partial(_compiling, formula, text)
    formula.specializations = [new, *formula.specializations[: _MAX_SPECIALIZATIONS - 1]]
    operands = builder.operands()
    del builder  # Reference counts tell which arrays the function has dropped.
    return recorder.follow(superstep, *operands)


def _waits(s: Session) -> bool:
    return s.warmth.is_wary and s.warmth.stage == costs.COLD and not s.recorder.arrays


def _compiling(formula: Formula, text: Text, s: Session, values: tuple[Any, ...]) -> Any:
    """Many formulas run only once, so a specialization is compiled when it is used again."""
    new = text.compiled()
    formula.specializations = [
        new if type(x) is partial and x.args[1] is text else x for x in formula.specializations
    ]
    return new(s, values)


def _decline(formula: Formula) -> Any:
    formula.declines += 1
    formula.rest = costs.rest(formula.declines)
    formula.runs += formula.rest + 1


class Whole:
    """A formula for values of certain classes. It is a key of the tree by its identity."""

    is_run = has_stores = False

    def __init__(self, formula: Formula, script: Script) -> None:
        self._formula, self._script = formula, script

    def extended(self, recorder: Recorder, key: tuple[Any, ...], views: Any, scalars: Any) -> State:
        given = {"array": key[1 : len(key) - len(views)], "view": views, "scalar": scalars}
        return supersteps.extended(recorder, key, self._script, given)

    def stopped(self, outcome: Outcome) -> None:
        pass

    def takes_small(self, recorder: Recorder, start: State, state: State) -> bool:
        if recorder.floor != recorder.least:
            return False
        if state.size in self._formula.hot_sizes:
            return True
        # A single value is left to the hooks, which know whether it is needed at once.
        is_kept = state.size > 1 or state.node is None
        return is_kept and (self._formula.joins or not recorder.floor) and recorder.may_join(start)

    def reconsiders(
        self, recorder: Recorder, arrays: Any, views: Any, before: State, state: State
    ) -> bool:
        formula, operands, size = self._formula, (*views, *arrays), state.size
        if not formula.joins and recorder.may_join(recorder.state):
            writes = len(state.graph.writes) > len(before.graph.writes)
            test = recorder.is_untouched if writes else recorder.is_current
            formula.joins = not all(type(x) is not Pending and test(x) for x in operands)
            if formula.joins:
                return True
        if size not in formula.hot_sizes and self.pays(recorder, arrays, views, before, state):
            formula.hot_sizes = (size, *formula.hot_sizes[:7])
            return True
        self.decline()
        return False

    def pays(
        self, recorder: Recorder, arrays: Any, views: Any, before: State, state: State
    ) -> bool:
        formula, work, size = self._formula, state.work - before.work, state.size
        is_steady, formula.last_size = size == formula.last_size, size
        if not (is_steady and costs.is_hot(formula.runs, work) and recorder.target.is_general):
            return False
        forms = [recorder.target.form(x) for x in (*views, *arrays) if type(x) is not Pending]
        return costs.formula_pays(work, size, forms, len(views))

    def decline(self) -> None:
        _decline(self._formula)
