"""A quick way through a *strip* of an innermost loop's turns, which is undone if anything is amiss.

It keeps its variables in registers, checks indices that go up evenly only at both ends, and looks
for floating-point errors once. So the compiler can vectorise it. If a check fails, what it has
overwritten is put back, and the careful way goes through the same turns.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

_NAME = re.compile(r"-?\d+|v\d+_\w+")


class Line(NamedTuple):
    """A value that changes evenly: what it is in the strip's first, second and last turn."""

    first: str
    second: str
    last: str

    @property
    def is_constant(self) -> bool:
        return self.first == self.last


class Strip:
    def __init__(self, name: str, turn: str, stop: str, written: set[str]) -> None:
        """`written` has the C variables that the loop assigns."""
        self.name, self._turns, self._written = name, f"{stop} - {turn}", written
        self.before: list[str] = []
        """What comes before the first turn."""
        self.undoing: list[str] = []
        self.logged = 0
        """How many words a turn may add to the log."""
        self.conditions = 0
        """How many branches the present line is inside."""
        self._lines = {turn: Line(turn, f"({turn} + 1)", f"({stop} - 1)")}
        self._uneven: set[str] = set()
        self._saving: list[str] = []
        self._owed: dict[str, int] = {}
        """The variables whose floats have not been looked at, and their bits."""
        self._touched: set[str] = set()
        self._carried: set[str] = set()
        """Those whose value from the turn before surely goes into a sum or a product."""
        self._has_jumped = False

    @property
    def giving_up(self) -> str:
        return f"goto {self.name}_undo;"

    def opening(self) -> list[str]:
        return [*self.before, *self._saving]

    def line(self, text: str) -> Line | None:
        """That of a sum of products of names."""
        terms = []
        for term in text.split(" + "):
            factors = [self._of_name(name) for name in term.split(" * ")]
            known = [factor for factor in factors if factor is not None]
            if len(known) < len(factors) or sum(not x.is_constant for x in known) > 1:
                return None
            terms.append([" * ".join(some) for some in zip(*known, strict=True)])
        return Line(*(f"({' + '.join(some)})" for some in zip(*terms, strict=True)))

    def _of_name(self, name: str) -> Line | None:
        if _NAME.fullmatch(name) and name not in self._written:
            return Line(name, name, name)
        return self._lines.get(name)

    def named(self, name: str, text: str) -> None:
        if self.conditions and name in self._written:
            self._uneven.add(name)
        if name not in self._uneven and (line := self.line(text)) is not None:
            self._lines[name] = line
        else:
            self._lines.pop(name, None)

    def _require(self, tests: list[str]) -> None:
        self.before.append(f"if (RARELY({' | '.join(dict.fromkeys(tests))})) goto {self.name};")

    def is_safe(self, name: str, sign: str, a: str, b: str) -> bool:
        """Whether an operation on integers is checked beforehand. `name` is then its result."""
        x, y = self.line(a), self.line(b)
        if x is None or y is None or (sign == "*" and not (x.is_constant or y.is_constant)):
            return False
        ends = (end for line in (x, y) for end in (line.first, line.last))
        self._require([f"((u64){end} + (1u << 31) >> 32)" for end in ends])
        self._lines[name] = Line(*(f"((i64){p} {sign} {q})" for p, q in zip(x, y, strict=True)))
        return True

    def is_within(self, index: str, length: str) -> bool:
        """Whether an index is checked beforehand. One in a branch may not be used at every turn."""
        place, end = self.line(index), self.line(length)
        if self.conditions or place is None or end is None or not end.is_constant:
            return False
        self._require([f"((u64){x} >= (u64){end.first})" for x in (place.first, place.last)])
        return True

    def overwriting(self, cls: str, size: int, address: str) -> str:
        """What has to come before a store, so that it can be undone."""
        line, name = self.line(address), f"{self.name}_old{len(self.undoing)}"
        if line is None:
            words = range(0, size, 8)
            self.logged += len(words)
            return " ".join(f"note(log++, {address} + {n}, {min(size, 8)});" for n in words)
        each = f"for (i64 i = 0; i < {1 if line.is_constant else self._turns}; i++)"
        place = f"AT({cls}, {line.first} + i * ({line.second} - {line.first}))"
        self._saving.append(f"{cls} {name}[{1 if line.is_constant else 'STRIP'}];")
        self._saving.append(f"{each} {name}[i] = {place};")
        self.undoing.append(f"{each} {place} = {name}[i];")
        return ""

    # An infinity or a NaN goes on through sums and products, so only the last needs a *mark*.

    def owing(self, name: str, bits: int) -> None:
        self._owed[name] = bits

    def passed_on(self, name: str) -> None:
        if not self.conditions:
            self._owed.pop(name, None)
            if name not in self._touched and not self._has_jumped:
                self._carried.add(name)

    def replacing(self, name: str) -> str:
        """What comes before a variable is assigned."""
        self._touched.add(name)
        marks = self._marks([name] * (name in self._owed))
        if not self.conditions:
            self._owed.pop(name, None)
        return marks

    def jumping(self) -> str:
        self._has_jumped = True
        return self._marks(self._owed)

    def closing(self) -> tuple[str, str]:
        """What ends each turn, and what ends the strip."""
        once = [name for name in self._owed if name in self._carried]
        return self._marks(name for name in self._owed if name not in once), self._marks(once)

    def _marks(self, names: Iterable[str]) -> str:
        return "".join(f"marks{self._owed[x]} |= mark{self._owed[x]}({x}); " for x in names)
