"""The quick way through a *strip* of a `for` loop's turns, with any short loops that are inside it.

Integers and indices that are `lines` are checked before the loop, and the careful way takes the
turns for which that fails. A plain strip checks all else as the careful way does. A *batch* looks
for errors once, at its end, so that the compiler can vectorise it. If anything is amiss, what it
has overwritten is put back, and the careful way goes through the same turns.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .lines import Line, Lines

_TALLIED = 36  # bits of what a batch adds to an integer without a test for overflow
_TALLY = 61  # and of that integer, when the batch begins


class Facts(NamedTuple):
    """What holds at one point of a turn."""

    known: dict[str, Line]
    stored: frozenset[_Store]


class Strip:
    def __init__(self, name: str, lines: Lines) -> None:
        self.name, self.lines = name, lines
        self.conditions = 0
        """How many branches the present line is inside, within its loop."""
        self.inner_turns = "1"
        """How many one turn has, at most."""
        self.is_sound = True
        """Whether the loop has turned out to suit this sort of strip."""
        self._repeats = "1"
        self._stored: frozenset[_Store] = frozenset()

    @property
    def facts(self) -> Facts:
        return Facts(dict(self.lines.known), self._stored)

    def join(self, ways: Sequence[Facts]) -> None:
        """The present point is reached in one of these ways."""
        if ways:
            first, *others = ways
            shared = first.known.items()
            self.lines.known = {
                name: line
                for name, line in shared
                if all(x.known.get(name) == line for x in others)
            }
            self._stored = first.stored.intersection(*(x.stored for x in others))

    @contextmanager
    def branch(self) -> Iterator[None]:
        before = self.facts
        self.conditions += 1
        try:
            yield
        finally:
            self.conditions -= 1
            self.join([before, self.facts])

    @contextmanager
    def inner(self, turn: str, count: str, written: Iterable[str]) -> Iterator[None]:
        """Around a short loop, which then has at least one turn."""
        lines, outer = self.lines, self._repeats
        for name in written:
            lines.known.pop(name, None)
        if (steady := lines.steady(count)) is None:
            self.is_sound, steady = False, "1"
        self._repeats = lines.ahead(f"(u64){outer} * {steady}")
        self.inner_turns = lines.ahead(f"(u64){self.inner_turns} + {self._repeats}")
        for number in steady, self._repeats:
            lines.refuse(f"(u64){number} - 1 >= MOST_TURNS")
        lines.counter(turn, steady)
        try:
            yield
        finally:
            self._repeats = outer

    def assigning(self, name: str, text: str) -> str:
        """What comes before a variable is assigned."""
        self.lines.named(name, text)
        return ""

    def overwriting(self, cls: str, size: int, address: str) -> str:
        """What comes before a store."""
        return ""


class _Debts:
    """An infinity or a NaN goes on through sums and products, so only the last needs a *mark*."""

    def __init__(self) -> None:
        self.owed: dict[str, int] = {}
        """The variables whose floats have not been looked at, and their bits."""
        self.touched: set[str] = set()
        self.carried: set[str] = set()
        """Those whose value from the turn before surely goes into a sum or a product."""
        self.has_jumped = False

    def marks(self, names: Iterable[str]) -> str:
        return "".join(f"MARK({self.owed[x]}, {x}); " for x in names)


class _Store(NamedTuple):
    cls: str
    address: str
    is_constant: bool


class Frame(NamedTuple):
    """The C around a batch's statements."""

    before: str
    turn_start: str
    turn_end: str
    after: str
    undoing: str
    """From the present turn backwards."""


class Batch(Strip):
    """Before each turn it saves what that is sure to overwrite, or else it logs each store."""

    def __init__(self, name: str, lines: Lines) -> None:
        super().__init__(name, lines)
        self.writes = 0
        """How many words its stores have."""
        self._stores: dict[_Store, int] = {}
        self._may_save = self._are_rare = self._only_adds = True
        self._sum = ""
        self._tallies: dict[str, None] = {}
        """The variables to which it adds small integers without a test."""
        self._tallied: dict[str, str] = {}
        self._grown: set[str] = set()
        self._debts = _Debts()
        self._exits = 0

    def giving_up(self) -> str:
        self._exits += 1
        return f"goto {self.name}_undo;"

    def accumulating(self, value: str, bits: int) -> str:
        """Before a store that keeps an infinity or a NaN. If all do, the last needs a mark."""
        self._sum = value
        return f"if (!only_adds) MARK({bits}, {value});"

    def overwriting(self, cls: str, size: int, address: str) -> str:
        words, total, self._sum = range(0, size, 8), self._sum, ""
        self.writes += len(words)
        self._only_adds &= bool(total)
        self._are_rare &= bool(self.conditions) or self._debts.has_jumped
        text = "".join(f"if (logs) note(log++, {address} + {n}, {min(size, 8)}); " for n in words)
        if (line := self.lines.of(address)) is None or line.low != line.high:
            self._may_save = False
            return text
        store = _Store(cls, line.text or line.low, line.is_constant)
        number = self._stores.setdefault(store, len(self._stores))
        self._stored |= {store}
        return text + f"sum{number} = {total};" * bool(total)

    def frame(self, turn: str, has_breaks: bool, text: str) -> Frame:
        """At the end of a turn. Other threads may be writing to elements that it passes over."""
        has_marks = "MARK" in text or bool(self._debts.owed)
        saves = self._may_save and self._stored == self._stores.keys()
        saves &= not (self.writes and (has_breaks or self._exits))
        self.is_sound &= saves or (has_marks and self._are_rare)
        self.is_sound &= not self._grown.intersection(self._tallies)
        only_adds = saves and self._only_adds and len({x.cls for x in self._stores}) == 1
        room = 1 if saves else f"2 * STRIP * {self.writes}"
        before = f"const int logs = {int(not saves)}, only_adds = {int(only_adds)}; "
        is_scalar = has_breaks or self._exits or not saves or "libm_" in text or self._carries(text)
        before += f"Note notes[{room}], *log = notes; BATCH({int(bool(is_scalar))});"
        start = end = after = undone = last = ""
        for (cls, address, is_constant), number in self._stores.items():
            before += f" {cls} sum{number} = {{0}};"
            mark = f"MARK({cls[1:]}, sum{number}); " * only_adds
            place, kept = f"AT({cls}, {address})", f"kept{number}"
            if saves and is_constant:
                before += f" const {cls} {kept} = {place};"
                after, last = after + mark, f"{last}{place} = {kept}; "
            elif saves:
                before += f" {cls} {kept}[STRIP];"
                start, end = f"{start} {kept}[{turn} - first] = {place};", end + mark
                undone += f"{place} = {kept}[{turn} - first]; "
        undoing = f"for (; {turn} >= first; {turn}--) {{ {undone}}} " * bool(undone) + last
        return Frame(before, start, end, after, undoing if saves else "undo(notes, log); ")

    def _carries(self, text: str) -> bool:
        """Whether it reads a float from the turn before, and so is not vectorised."""
        floats = (name for name in self._debts.touched if name.endswith(("f64", "f32")))
        return any(text.find(name) != text.find(f"{name} = ") for name in floats)

    def tally(self, total: str, term: str, result: str) -> str:
        """The doubt about what is added to a variable. All that a batch adds cannot overflow."""
        self._tallied[result] = total
        return f"((u64){term} + (1ull << {_TALLIED})) >> {_TALLIED + 1}"

    def gate(self) -> str:
        return "".join(f" && !(((u64){x} + (1ull << {_TALLY})) >> 62)" for x in self._tallies)

    def owing(self, name: str, bits: int) -> None:
        self._debts.owed[name] = bits

    def passed_on(self, name: str) -> None:
        if not self.conditions:
            (debts := self._debts).owed.pop(name, None)
            if name not in debts.touched and not debts.has_jumped:
                debts.carried.add(name)

    def assigning(self, name: str, text: str) -> str:
        super().assigning(name, text)
        if self._tallied.get(text) == name:
            self._tallies[name] = None
        elif not ((line := self.lines.known.get(name)) and line.bits <= _TALLIED):
            self._grown.add(name)
        (debts := self._debts).touched.add(name)
        marks = debts.marks([name] * (name in debts.owed))
        if not self.conditions:
            debts.owed.pop(name, None)
        return marks

    def owed(self) -> str:
        return self._debts.marks(self._debts.owed)

    def jumping(self) -> str:
        self._debts.has_jumped = True
        return self.owed()

    def closing(self) -> tuple[str, str]:
        """What ends each turn, and what ends the loop."""
        debts = self._debts
        once = [name for name in debts.owed if name in debts.carried]
        return debts.marks(name for name in debts.owed if name not in once), debts.marks(once)

    @contextmanager
    def inner(self, turn: str, count: str, written: Iterable[str]) -> Iterator[None]:
        """All that is owed has been marked before it."""
        outer, conditions = self._debts, self.conditions
        self._debts, self.conditions = _Debts(), 0
        try:
            with super().inner(turn, count, written):
                yield
        finally:
            outer.touched |= self._debts.touched
            outer.has_jumped |= self._debts.has_jumped
            self._debts, self.conditions = outer, conditions
