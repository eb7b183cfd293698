"""Running a loop to its end: in C where a unit is ready and fits, and in Python in between.

Both give the same bits. So the clock may choose between them, as long as nothing that the cost
model sees depends on it.
"""

from __future__ import annotations

import ast
from itertools import compress, repeat
from operator import length_hint
from time import perf_counter
from typing import Any

from .. import costs
from ..report import CompiledLoop, Interruption, Report
from ..stack import headroom
from ..trace.signals import Hold
from . import sequences, sharing, state
from .calling import Calling
from .code import Exit, Position
from .inputs import Local
from .kinds import MISSING
from .outline import Loop
from .pieces import Flow, Frame
from .state import Entry
from .unit import Unit, where

_MAX_UNITS = 6
_CLEARLY = 2  # times what an entry took: turns vary, and chance must not keep a useless one going
_SHARED = "is left to Python: other threads may update the attributes or globals that it assigns"
_ENDS = {state.ENDED: Flow.ENDED, state.BROKEN: Flow.BREAK}


class Account:
    """One loop's, over all calls. Threads may race here, which can only change the speed."""

    def __init__(self) -> None:
        self.units: list[Unit] = []
        self.wasted = 0.0
        """Seconds in Python for want of a unit."""
        self.turn = 0.0
        """Seconds for a turn in Python, when last seen."""
        self.misses = 0
        """How many entries in a row have not paid."""
        self.hits = 0
        """How many have."""
        self.is_doubted = False
        """Whether its last entry seemed to pay only by a time for a turn that may be too high."""
        self.plain = 0
        """How many more times it begins without the driver."""


def account_of(frame: Frame, node: Loop) -> Account:
    accounts, key = frame.outline.accounts, (node, frame.remote)
    return accounts.get(key) or accounts.setdefault(key, Account())  # type: ignore[no-any-return]


class Driver:
    def __init__(self, report: Report | None, translator: Any = Calling) -> None:
        self._report, self._building = report, 0
        self._entries = 0
        """How many have paid."""
        self.translator = translator

    # What pieces call

    def is_plain(self, frame: Frame, number: int) -> bool:
        account = account_of(frame, frame.outline.numbered[number])
        account.plain -= account.plain > 0
        return account.plain > 0

    def begin(self, frame: Frame, number: int, given: Any) -> Any:
        node, start = frame.outline.numbered[number], perf_counter()
        items = frame.sequence(node, given) if isinstance(node, ast.For) else None
        if isinstance(node, ast.For) and items is None:
            flow = frame.piece(node, is_turns=True)(frame, given)
            return Flow.ENDED if flow is Flow.NEXT else flow
        cells = [frame.cells[name] for name in frame.outline.cursor(node)]
        cells[0].cell_contents, cells[1].cell_contents = items, 0
        account, entries, flow = account_of(frame, node), self._entries, Flow.NEXT
        if account.is_doubted:
            account.is_doubted, before = False, perf_counter()
            flow = _in_python(frame, node, costs.WINDOW, asks=False)
            account.turn = (perf_counter() - before) / max(cells[1].cell_contents, 1)
        flow = self.turns(frame, node) if flow is Flow.NEXT else flow
        if (seconds := perf_counter() - start) < costs.SHORT_ENTRY or entries == self._entries:
            account.plain = min(int(costs.STRETCH / max(seconds, 1e-6)), costs.PLAIN_ENTRIES)
            account.wasted += account.plain * seconds * (seconds > costs.SHORT_ENTRY)
            if self._building and entries == self._entries:  # Each look for C takes time too.
                account.plain *= costs.WHILE_BUILT
        return flow

    # One loop

    def turns(self, frame: Frame, node: Loop, entry: Entry | None = None) -> Any:
        """Go on from its next turn. The result is ENDED, BREAK or what the function returns."""
        account, start = account_of(frame, node), perf_counter()
        stretch = _most(account) * costs.WHILE_BUILT if self._building and account.turn else 1
        turns, asks = frame.cells[frame.outline.cursor(node)[1]], True
        while True:
            before = perf_counter()
            entry = entry or self._entry(frame, node, account, before - start)
            errors = state.watched()
            is_ready = entry is not None and entry.unit.is_ready(bool(self._report))
            if entry and is_ready and entry.may_race():
                if self._report is not None:
                    self._report.notes[f"the loop at {entry.unit.where} {_SHARED}"] = 1
            elif entry and is_ready and errors is not None:
                first = turns.cell_contents
                flow, is_stuck, seconds = self._enter(frame, node, entry, errors)
                saved = (turns.cell_contents - first) * account.turn
                has_paid = seconds > costs.LONG_RUN or saved > _CLEARLY * (perf_counter() - before)
                account.misses, entry = 0 if has_paid else account.misses + 1, None
                account.hits = account.hits + 1 if has_paid else 0
                self._entries += has_paid
                # The turn that was timed may have been held up, so another is, ever more seldom.
                is_sure = seconds > costs.LONG_RUN or account.hits.bit_count() > 1
                if flow is not Flow.NEXT:
                    account.is_doubted = has_paid and not is_sure
                    return flow
                if has_paid and is_sure and not is_stuck:
                    continue
                stretch = min(1 << min(account.misses, 30), _most(account)) if account.misses else 1
            elif entry and entry.unit.obstacle and self._report is not None:
                note = f"the loop at {entry.unit.where} is not compiled: {entry.unit.obstacle}"
                self._report.notes[note] = 1
            is_building = entry is not None and not entry.unit.obstacle
            if entry is not None:
                entry.clear()  # Python may be about to drop some of its values.
            self._building += is_building
            first, before, entries = turns.cell_contents, perf_counter(), self._entries
            try:
                flow = _in_python(frame, node, stretch, asks)
            finally:
                self._building -= is_building
            seconds, entry = perf_counter() - before, None
            account.turn = seconds / max(turns.cell_contents - first, 1)
            account.wasted += seconds * (not is_ready and not is_building)
            if flow is not Flow.NEXT:
                return flow
            stretch = min(4 * stretch, _most(account) * (costs.WHILE_BUILT if is_building else 1))
            # In so short a turn, asking about its inner loops would cost more than their C saves.
            shortest = costs.STRETCH if self._building or is_building else costs.SHORT_ENTRY
            asks = account.turn > shortest or entries != self._entries

    def _entry(self, frame: Frame, node: Loop, account: Account, so_far: float) -> Entry | None:
        if not frame.may_enter():
            return None
        for unit in account.units:
            if (entry := Entry(unit, frame)).fits:
                if unit is not account.units[0]:  # It is the likeliest next time too.
                    account.units = [unit, *(x for x in account.units if x is not unit)]
                return entry
        # While an outer loop is being built, an inner one is worth it only if it runs long.
        is_due = (so_far if self._building else account.wasted) > costs.WORTH_A_UNIT
        if not is_due or len(account.units) >= _MAX_UNITS:
            return None
        with headroom():
            account.units.append(unit := Unit(frame, node))
        account.wasted = 0
        return Entry(unit, frame)

    def _enter(
        self, frame: Frame, node: Loop, entry: Entry, errors: int
    ) -> tuple[Any, bool, float]:
        """How the turn in which it left has ended, whether that never began, and the time in C."""
        entry.pack(errors)
        turns = frame.cells[frame.outline.cursor(node)[1]]
        first, hold = turns.cell_contents, Hold()
        try:
            hold.begin()  # A handler must find the variables as the arrays are.
            start = perf_counter()
            if not entry.calls_python and sharing.may_share(entry):
                if (number := sharing.run(entry)) is None:
                    return Flow.NEXT, False, perf_counter() - start
                seconds = perf_counter() - start
            else:
                number = entry.run()
                seconds = perf_counter() - start
                entry.unpack()
                entry.unit.turn = seconds / max(turns.cell_contents - first, 1)
            exit = entry.unit.exits[number] if number >= 0 else Exit((), "")
            frames = [frame, *(_revived(frame, entry, x) for x in exit.positions[1:])]
            frames[-1].made = entry.made(exit.positions[-1]) if exit.positions else {}
        finally:
            entry.release()
            hold.end()
        if self._report is not None:
            _note(self._report, entry, exit, turns.cell_contents - first)
        entry.clear()
        frame.lap()
        if number < 0:
            return _ENDS[number], False, seconds
        if exit.positions[0].node is node:
            return Flow.NEXT, True, seconds
        return self._resume(frames, exit.positions, node), False, seconds

    # Going on in Python

    def _resume(
        self, frames: list[Frame], positions: tuple[Position, ...], loop: Loop | None
    ) -> Any:
        """Up to the end of this loop's turn, or without one, of the function."""
        frame, node = frames[0], positions[0].node
        flow: Any = Flow.NEXT
        if positions[1:]:
            value = self._resume(frames[1:], positions[1:], None)
            name = node.targets[0].id  # type: ignore[attr-defined]
            frame.assign(name, None if value is Flow.NEXT else value)
        elif positions[0].is_head:
            flow = self._rest_of_loop(frame, node)  # type: ignore[arg-type]
        else:
            flow = frame.piece(node)(frame, None)
            node = frame.outline.places[node].block[-1]
        while type(flow) is Flow:
            parent, block, number = frame.outline.places[node]
            if flow is Flow.NEXT and block[number + 1 :]:
                flow, node = frame.piece(block[number + 1])(frame, None), block[-1]
                continue
            if parent is None:
                break
            if isinstance(parent, Loop) and block is parent.body:
                if parent is loop:
                    return flow if flow is Flow.BREAK else Flow.NEXT
                flow = Flow.NEXT if flow is Flow.BREAK else self._rest_of_loop(frame, parent)
            node = parent
        return flow

    def _rest_of_loop(self, frame: Frame, node: Loop) -> Any:
        flow = self.turns(frame, node)
        if flow is Flow.ENDED and node.orelse:
            return frame.piece(node.orelse[0])(frame, None)
        return Flow.NEXT if flow is Flow.ENDED or flow is Flow.BREAK else flow


def _revived(caller: Frame, entry: Entry, position: Position) -> Frame:
    scope = position.scope
    frame = caller.within(scope.outline, entry.things.objects[scope.function])
    for name in scope.outline.private:
        if (value := entry.value(Local(scope, name, True))) is not MISSING:
            frame.assign(name, value)
    return frame


def _most(account: Account) -> int:
    return max(int(costs.STRETCH / max(account.turn, 1e-8)), 1)


def _in_python(frame: Frame, node: Loop, count: int, asks: bool) -> Any:
    """Some turns. The result is NEXT if there are more."""
    items, turns = (frame.cells[name] for name in frame.outline.cursor(node))
    first, piece = turns.cell_contents, frame.piece(node, True, asks)
    left = repeat(True, count)
    if isinstance(node, ast.While):
        flow = piece(frame, left)
        turns.cell_contents = first + count - length_hint(left) - (flow is Flow.ENDED)
        return flow
    source = items.cell_contents
    flow = piece(frame, compress(frame.between(source, first, first + count), left))
    turns.cell_contents = first + count - length_hint(left)
    is_over = flow is Flow.NEXT and turns.cell_contents >= sequences.length(source)
    return Flow.ENDED if is_over else flow


def _note(report: Report, entry: Entry, exit: Exit, turns: int) -> None:
    unit = entry.unit
    loop = report.loops.setdefault(unit.body, CompiledLoop(unit.where, unit.body))
    loop.entries, loop.turns = loop.entries + 1, loop.turns + turns
    loop.has_all_cores |= entry.has_all_cores
    if exit.reason:
        report.breaks[Interruption("a statement", where(exit.positions[-1]), exit.reason)] += 1
