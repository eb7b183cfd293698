"""Runs: recording many statements in one step, once they have proved to repeat.

Before each simple statement, the twin offers the values of the names that it and the next ones
use. If some of them are recorded together, the twin only binds their variables.
"""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .. import costs, late
from ..rules.supersteps import Script
from ..stack import headroom
from ..trace.outcomes import Outcome
from ..trace.recorder import Recorder
from ..trace.signals import CAUGHT
from ..trace.step import Break
from ..trace.tree import State
from . import turns
from .formulas import Whole
from .generating import MISMATCH, UNFIT
from .session import Session
from .syntax import Site

if TYPE_CHECKING:
    from . import inlining
else:
    late.bind(globals(), ".inlining")

_MAX_SPECIALIZATIONS = 6
_MAX_WAITS = 1024  # times that a site leaves its statements to another
_PATIENCE = 2  # times in a row that other pending work may stop a run, before it is shortened


def run(s: Session, site: Site, values: tuple[Any, ...] | None, iterator: Any = None) -> Any:
    """What each recorded statement binds, with the last first; None if there is none.

    If it is given the iterator of its loop, it may do some more of the turns, and use them up.
    """
    if site.rest > 0:
        site.rest -= (times := 1 + s.skipped + s.missed)
        if site.rest >= 0 or times == 1:
            return None
    if not (site.specializations or s.warmth.stage > site.stage) or values is None or CAUGHT:
        return None
    if (recorder := s.recorder).made > 1 or recorder.state.is_full:
        recorder.limit_backlog()
    if site.needs_room:
        recorder.make_room()
    s.turns = iterator
    for specialization in site.specializations:
        if (bound := specialization(s, values)) is not MISMATCH:
            break
    else:
        return _specialized(s, site, values)
    if bound is None:
        return _refused(s, site, values)
    s.steps -= site.saved[len(bound)]
    site.declines = 0
    return bound


def found(s: Session, site: Site) -> tuple[Any, ...] | None:
    """The values, if a name has none. That does not matter for one that is only to be bound."""
    if site.rest > 1 + s.skipped + s.missed or not (
        site.specializations or s.warmth.stage > site.stage
    ):
        return None
    frame = sys._getframe(1)
    own, code = frame.f_locals, frame.f_code
    names, variables = map(site.mangled, site.names), {*code.co_varnames, *code.co_cellvars}
    values = []
    for number, name in enumerate(names):
        is_own = name in variables or name in code.co_freevars
        scopes = [own] if is_own else [frame.f_globals, frame.f_builtins]
        if not (scopes := [scope for scope in scopes if name in scope]) and number < site.reads:
            break
        values.append(scopes[0][name] if scopes else None)
    if sys.version_info < (3, 13):
        own.clear()  # It is a copy, which would keep the arrays alive.
    return tuple(values) if len(values) == len(site.names) else None


def _specialized(s: Session, site: Site, values: tuple[Any, ...]) -> Any:
    outer = s.warmth.covered.get((site.place.filename, site.place.line))
    if outer is not None and outer is not site and outer.count and site.waits < _MAX_WAITS:
        site.waits += 1  # A run that takes this one in is about to be specialized.
        return None
    s.vetted.clear()
    s.recorder.is_active = True
    s.recorder.protect()  # Exceptions are taken for answers, so none may come from a handler.
    inliner, count = _inlined(s, site, values, site.count or len(site.following))
    site.count = 0
    if not inliner.has_work():
        return _decline(site, count, _PATIENCE + 1)
    # A second look shows which indices vary, and whether the shapes do.
    shapes, site.shapes = site.shapes, inliner.whole_shapes()
    if shapes is not None and shapes != site.shapes:
        return _decline(site, count)
    if shapes is None or s.warmth.stage != costs.HOT:
        s.is_learning, site.count = True, count
        s.warmth.covered.update(dict.fromkeys(inliner.whole_places(), site))
        # The next time that it is reached after a while, a counter may have the same value.
        if s.warmth.stage != costs.HOT and (shapes is not None or not inliner.has_integers):
            site.stage = costs.LOOKING
        return None
    while inliner.statement < len(inliner.sites):  # It holds a part of one more statement.
        inliner, count = _inlined(s, site, values, count)
        if not inliner.has_work():
            return _decline(site, count, _PATIENCE + 1)
    site.builds += 1
    if site.builds > costs.RUN_BUILDS and site.builds & (site.builds - 1):
        return _decline(site, count, site.builds - costs.RUN_BUILDS + _PATIENCE)
    s.is_learning = True
    superstep = _Run(site, count, bool(inliner.stores))
    new = superstep.function = inliner.function(superstep, count == site.length).compiled()
    if inliner.takes_turns:
        superstep.turns = turns.left(s)
    steps = costs.run_steps(count, len(inliner.lines), len(inliner.script.results))
    superstep.begin(inliner.script._replace(steps=steps))
    site.specializations = [new, *site.specializations[: _MAX_SPECIALIZATIONS - 1]]
    del inliner  # Reference counts tell which arrays the function has dropped.
    if (bound := new(s, values)) is None:
        return _refused(s, site, values)
    if bound is MISMATCH:
        superstep.forget()
        return _decline(site, 1)
    s.steps -= site.saved[len(bound)]
    return bound


def _inlined(
    s: Session, site: Site, values: tuple[Any, ...], count: int
) -> tuple[inlining.Inliner, int]:
    """For up to so many statements; and how many of them it could take."""
    inliner = inlining.Inliner(s, site, values)
    with headroom(), suppress(Break, *UNFIT):
        inliner.run(site.following[:count])
    return inliner, inliner.statement


def _refused(s: Session, site: Site, values: tuple[Any, ...]) -> Any:
    """The recorder has not taken it."""
    if site.is_shortened:
        site.is_shortened = False
        return _specialized(s, site, values)
    if site.rest <= 0:
        _decline(site, len(site.following) if site.declines < _PATIENCE else 1)
    return None


def _decline(site: Site, count: int, declines: int = 0) -> Any:
    site.declines = max(site.declines + 1, declines)
    _rest(site, count, costs.run_rest(site.declines))


def _rest(site: Site, count: int, times: int) -> None:
    """The statements that it would have taken wait with it, or each would try the same."""
    site.rest = times
    for other in site.following[1:count]:
        if not other.specializations:
            other.rest = max(other.rest, times + 1)


class _Run(Whole):
    """Some statements, for values of certain classes."""

    is_run = True
    function: Any
    turns = 0
    """If it takes many turns at once, how many more its loop had when it was made."""

    def __init__(self, site: Site, count: int, has_stores: bool) -> None:
        self._formula = self._site = site
        self._count, self.has_stores = count, has_stores

    def begin(self, script: Script) -> None:
        self._script = script

    def forget(self) -> None:
        site = self._site
        site.specializations = [x for x in site.specializations if x is not self.function]

    def extended(self, recorder: Recorder, key: tuple[Any, ...], views: Any, scalars: Any) -> State:
        state = super().extended(recorder, key, views, scalars)
        self._site.needs_room |= state.check is None and state.outcome.large > 0
        return state

    def stopped(self, outcome: Outcome) -> None:
        site = self._site
        if outcome.stop and (outcome.is_lasting or site.declines >= _PATIENCE):
            self.forget()
            site.following, site.shapes = site.following[: outcome.stop], None
            site.is_shortened = True
        elif outcome.is_lasting:
            _decline(site, 1, _PATIENCE + 1)

    def takes_small(self, recorder: Recorder, start: State, state: State) -> bool:
        state.outcome.is_hot = state.size in self._site.hot_sizes
        return state.outcome.is_hot or super().takes_small(recorder, start, state)

    def pays(
        self, recorder: Recorder, arrays: Any, views: Any, before: State, state: State
    ) -> bool:
        site, operations = self._site, state.operations - before.operations
        kernels = len(state.graph.writes) - len(before.graph.writes) + len(state.outcome.nodes)
        # A loop's turns share a flush, and find their arrays taken in.
        is_whole = site.is_turn and self._count == site.length
        steps = state.steps - (before.steps if is_whole else recorder.state.steps)
        steps *= self.turns < costs.REPEATED_TURNS
        flushes = 0.1 if is_whole or recorder.state.operations else 2
        work = state.work - before.work
        return state.size > 1 and costs.run_pays(work, operations, steps, kernels, flushes)

    def decline(self) -> None:
        site = self._site
        site.declines += 1
        _rest(site, self._count, costs.RUN_REST + costs.rest(4 * site.declines))
