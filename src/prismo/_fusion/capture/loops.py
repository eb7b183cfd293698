"""Loops that gain nothing go on as plain Python.

A twin has each loop's body twice, with hooks and without. A loop that has lost enough *rests*: it
runs the plain body for a number of turns. Then a few turns with hooks show if it still loses.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import chain, islice, repeat
from operator import length_hint, sub
from typing import Any, NamedTuple

from .. import costs, report
from ..ir.graph import Place
from . import control, frames
from .heat import HotLoop
from .session import Session

NO_SEQUENCE = "it goes through something other than ranges and arrays"


class _Counts(NamedTuple):
    """What a call has done so far, or between two times."""

    gain: int
    work: int
    hooks: int
    unrun: int
    operations: int
    flushes: int
    misses: int
    kinds: int
    visits: int
    short_rows: int
    wide: int
    small: int
    passed: int


class Loop:
    """One loop's account in one call, over all the times that it is entered."""

    __slots__ = """debt entry heat hooks inherited is_foreign kinds left length mark missing novel
        outer pace place rested site turns unhooked window""".split()
    mark: _Counts
    """The call's counts when the window began."""
    window: int
    """How many turns have not been judged yet."""
    left: int
    """Turns until the next look at the account."""
    length: int
    """How many turns this entry has, if that is known and has not been looked at."""
    outer: Loop | None
    """The call's first loop, if it only repeats this one, and too few times to be judged."""
    pace: int
    """How fast its heat grows. After a loop that is compiled, it may be most of what is left."""
    rested: int
    """How many turns have just run without hooks."""

    def __init__(self, place: Place, site: HotLoop | None) -> None:
        self.place, self.debt, self.turns, self.kinds = place, 0, 0, 0
        self.site, self.heat, self.entry = site, 0, 0
        """What C would have saved in this call, and what it has yet to pay for in this entry."""
        self.unhooked = self.inherited = 0
        """How many of its turns were rests; and its heat for those of a loop around it."""
        self.is_foreign = False
        """Whether it goes through something that C cannot, such as a progress bar."""
        self.hooks = 0
        """How many a turn had before the last rest."""
        self.missing = self.novel = 0
        """How many windows in a row have added to the tree; and have done so with new shapes."""


def begin(s: Session, place: Place, site: HotLoop | None = None) -> Loop:
    """Its arrays may be larger this time, so a rest does not last from one entry to the next."""
    if (loop := s.loops.get(id(place))) is None:
        is_second = any(other.site and other.site.is_hot for other in s.loops.values())
        outer = s.begun if len(s.loops) == 1 and site and _repeats(s.begun, site) else None
        loop = s.loops[id(place)] = Loop(place, site)
        loop.outer = outer
        if site is not None:
            site.meet(s.warmth.doubt, s.missed)
        loop.pace = costs.BESIDE_HOT if is_second and site and site.is_untried else 1
    if site is not None and site.is_fresh:
        site.await_window()
    if site is not None and (site.is_hot or (loop.heat and not loop.entry and site.is_untried)):
        s.helpers.hot_entries += 1
    loop.left = loop.window = loop.rested = loop.length = 0
    loop.entry, s.begun = site.entry if site else 0, loop
    return loop


def _repeats(loop: Loop | None, inner: HotLoop) -> bool:
    if loop is None or loop.site is None or not 1 < loop.length <= costs.WINDOW:
        return False
    return loop.site.node.body == [inner.node]


def turn(s: Session, loop: Loop, is_statement: bool = True) -> int:
    """How many turns, from this one on, run without hooks."""
    if loop.left:
        loop.left -= 1
        return 0
    loop.left = costs.WINDOW - 1
    if not loop.window:
        if loop.rested:
            loop.turns += loop.rested
            loop.unhooked += loop.rested
            _rested(s, loop, loop.rested)
            s.skipped, loop.rested = loop.rested // costs.WINDOW + 1, 0
            _warm(s)
        loop.mark, loop.window = _counts(s), costs.WINDOW
        return 0
    s.skipped, recorder = 0, s.recorder
    _warm(s)
    if not (rest := _judged(s, loop)):
        # An entry may end before a long window does, and the heat of that window is then lost.
        is_warming = loop.site is not None and loop.site.turn and loop.site.contracts
        if costs.has_saved(loop.debt) and not is_warming:  # Looking takes time too.
            more = costs.LONG_WINDOW - costs.WINDOW
            loop.left, loop.window, loop.turns = (
                loop.left + more,
                loop.window + more,
                loop.turns + more,
            )
        return 0
    loop.left, loop.window, loop.rested, s.resting = 0, 0, rest, loop
    if recorder.report is not None:
        where = report.place(loop.place.filename, loop.place.line)
        recorder.report.notes[f"the loop at {where} gained nothing, and ran as plain Python"] += 1
    s.finish()
    frames.settle(is_statement)
    return rest


def ended(s: Session, loop: Loop, left: int) -> None:
    """The loop has ended with so many turns of a rest to go."""
    _rested(s, loop, max(loop.rested - left, 0))
    loop.rested = 0


def _warm(s: Session) -> None:
    if (warmth := s.warmth).stage != costs.HOT:
        warmth.look(s.steps + s.unrun, (recorder := s.recorder).ledger)
        if warmth.stage == costs.HOT:  # What has not paid so far may do so in runs.
            recorder.floor = recorder.least


def _rested(s: Session, loop: Loop, turns: int) -> None:
    """Enter so many turns without hooks."""
    hosted = turns * loop.site.hosted if loop.site and loop.hooks else 0
    s.unrun += turns * loop.hooks
    s.visits += hosted // costs.VISIT
    _heat(loop, turns * loop.site.turn if loop.site and loop.hooks else 0)


def _heat(loop: Loop, time: int) -> None:
    paid = min(time, loop.entry)
    loop.entry -= paid
    if loop.site is not None and loop.site.turn and time > paid:
        loop.heat += (time := (time - paid) * loop.pace)
        loop.site.warm(time)
        if (outer := loop.outer) is not None and outer.site is not None and not loop.site.hosted:
            outer.site.turn = max(outer.site.turn, time)
            _heat(outer, time)


def _hands_down(s: Session, outer: Loop, rest: int) -> bool:
    """If a loop is not compiled, those inside it get the heat that its rests keep from them.

    It says whether that has made one hot, for which it had better not rest.
    """
    if (site := outer.site) is None or (site.is_untried and not outer.is_foreign):
        return False
    is_so, hooked = False, max(outer.turns - outer.unhooked, 1)
    for loop in s.loops.values():
        inner = loop.site if loop.place.filename == outer.place.filename else None
        if inner is not None and inner.is_untried and not inner.is_hot and site.holds(inner):
            due = max(loop.heat * (outer.unhooked + rest) // hooked, loop.inherited)
            inner.warm(due - loop.inherited)
            loop.inherited, is_so = due, is_so or inner.is_hot
    return is_so


def refuse(s: Session, site: HotLoop, filename: str, reason: object) -> None:
    if (found := s.recorder.report) is not None:
        where = report.place(filename, site.node.lineno)
        found.notes[f"the loop at {where} is not compiled: {reason}"] = 1
    site.cool()


def may_be_taken(s: Session, site: HotLoop) -> bool:
    """With `min_size=0`, only a loop that this call has seen to work on single numbers."""
    return bool(s.recorder.least) or any(x.site is site and x.heat for x in s.loops.values())


def bypassed(s: Session, calls: int) -> int:
    """How many of so many calls like this one may be simply made, before a loop is hot."""
    warm = [(loop.site, loop.heat) for loop in s.loops.values() if loop.heat]
    calls = min([calls, *(site.calls_left(time) for site, time in warm)])
    for site, time in warm:
        site.expect(calls, time)
    return calls


def counting(s: Session, items: Any) -> Any:
    """What a loop over `range(...)` steps through. If that is a range, it is handed over too."""
    if type(items) is range:
        # Its turns have to be countable, and no loop lives to see the others.
        s.give(iterator := iter(items[: sys.maxsize]))
        if s.begun is not None:
            s.begun.length = length_hint(iterator)
        return iterator
    items = control.each(s, items, None)
    s.give(None)
    return items


def stretch(s: Session, iterator: Iterator[int], first: int, turns: int) -> Iterator[int]:
    """Such a loop's numbers for a rest, which so need not be counted in Python."""
    # The loop may end before its rest does.
    _rested(s, s.resting, min(turns, length_hint(iterator) + 1))
    s.resting.hooks = 0
    return chain((first,), islice(iterator, turns - 1))


class _Run:
    """One run of a comprehension. In a recursion, only the frames that were settled may rest."""

    __slots__ = "left", "loop"

    def __init__(self, loop: Loop) -> None:
        self.loop, self.left = loop, 0


def opening(s: Session, place: Place, items: Any) -> Iterator[tuple[_Run, Any]]:
    """A comprehension has no statement to set a variable with, so each item brings its run."""
    return zip(repeat(_Run(begin(s, place))), items)


def rests(s: Session, run: _Run) -> bool:
    """Whether a comprehension works out its next element without hooks."""
    # Its conditions and inner loops keep their hooks, and may have recorded something.
    if run.left and not s.recorder.is_active:
        run.left -= 1
        return True
    run.left = turn(s, run.loop, is_statement=False)
    return run.left > 0


def _counts(s: Session) -> _Counts:
    ledger, state = s.recorder.ledger, s.recorder.state
    return _Counts(
        ledger.gain(s.steps),
        ledger.work + state.work,
        s.steps,
        s.unrun,
        ledger.fused + state.operations,
        ledger.flushes,
        ledger.misses,
        len(ledger.kinds),
        s.visits,
        ledger.short_rows + state.short_rows,
        ledger.wide,
        ledger.small,
        ledger.passed,
    )


def _judged(s: Session, loop: Loop) -> int:
    """Close the window if it shows anything yet, and say for how many turns the loop rests."""
    now, turns = _counts(s), loop.window
    new = _Counts(*map(sub, now, loop.mark))
    state = s.recorder.state
    if not s.recorder.least and (new.wide or max(state.largest, state.size) > 1):
        loop.mark = now  # The user has asked for kernels.
        return 0
    loop.turns += costs.WINDOW
    loop.novel, loop.kinds = loop.novel + 1 if now.kinds > loop.kinds else 0, now.kinds
    is_changing = loop.novel > costs.FREE_NOVEL_WINDOWS
    novelty = is_changing * new.kinds * costs.NOVELTY
    gain = new.gain - novelty
    if new.operations and not new.flushes and s.recorder.least:  # Its saving is not known yet.
        gain += new.work
        if not is_changing or gain > 0:
            loop.window += costs.WINDOW
            return 0
    loop.mark, loop.window = now, costs.WINDOW
    if loop.site is not None:
        loop.site.has_arrays |= new.small > 0 or new.wide > 0
        extra = loop.site.slow_calls + new.small // (turns * costs.SMALL_ELEMENTS)
        hooks = new.hooks + new.unrun + turns * extra
        work, contracts = new.work + new.passed, loop.site.contracts
        time = costs.compiled_saving(work, new.operations, turns, hooks, contracts, new.short_rows)
        hosted = costs.hosted_saving(new.work, new.operations, new.visits)
        loop.site.turn, loop.site.hosted = (time + hosted) // turns, hosted // turns
        _heat(loop, time + hosted)
        loop.site.trust(loop.site.turn * loop.length)
        loop.site.foresee(loop.site.hosted * loop.length)
        loop.length = 0
    if not s.recorder.least:
        return 0
    loop.missing = loop.missing + 1 if new.misses else 0
    if new.misses and not is_changing:
        if loop.missing <= costs.FREE_MISSING_WINDOWS:  # It may yet come to repeat itself.
            return 0
        gain -= new.misses * costs.MISS
    loop.debt = costs.debt(loop.debt, gain)
    if gain >= 0 or not costs.has_lost(loop.debt, loop.turns):
        return 0
    if s.warmth.stage == costs.LOOKING and not new.misses:
        return 0
    loop.hooks = (new.hooks + new.unrun) // turns
    s.recorder.ledger.balance -= novelty  # The next call would plan the turns after these.
    rest = costs.loop_rest(loop.turns, turns, -gain, new.work, new.hooks, new.misses > 0)
    return 0 if _hands_down(s, loop, rest) else rest
