"""Integers that change evenly through a loop's turns, so that they can be checked beforehand.

What is written here comes before the loop, whether or not the statement it is for is ever reached.
So it cannot trap, its arithmetic wraps, and a test that fails only keeps turns on the careful way.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from .values import constant

_NAMES = re.compile(r"\b[tkv]\d\w*")
_HARMLESS = re.compile(
    r"(range_length|floor_of|(ring_)?rest_of)\(.*\)|\w+ (>>|&) \d+|\(i64\)\(v\d+_[iu]\d+\)"
)
_UNKNOWN = 64
_MOST = 62  # bits of two numbers whose sum fits
_USUAL = 56  # bits that leave room for several more sums
_FACTOR = 40  # bits that leave enough to the other factor
_RANGE = 55  # bits of a count of turns, and of a range's items


class Line(NamedTuple):
    """In turn `k`, whatever inner loops do, a value is from `low` to `high`, plus `k * slope`."""

    low: str
    high: str
    slope: str = "0"
    bits: int = _UNKNOWN
    """Its magnitude is at most two to this power."""
    text: str = ""
    """How the loop computes it, at the first turn of any inner loop, if that is not `low`."""

    @property
    def is_constant(self) -> bool:
        return self.slope == "0" and self.low == self.high


class Lines:
    def __init__(self, fresh: Callable[[], str], turn: str, count: str, written: Collection[str]):
        """`written` has the C variables that the loop assigns, and `fresh` gives new names."""
        self._fresh, self._written, self._first = fresh, written, int(fresh()[1:])
        self.known = {turn: Line("0", "0", "1", _RANGE, turn)}
        """For the names whose value is a line at the present point."""
        self._before: dict[str, str] = {}
        self._early: set[str] = set()
        self._tests: dict[str, None] = {}
        self._starts, self._stops = ["0"], [count]
        self._last = self._worked("-", count, "1")
        self.indices = 0
        """How many are checked beforehand."""

    def opening(self, start: str, stop: str) -> list[str]:
        """It declares the ends of the turns for which all is well."""
        first, *starts = dict.fromkeys(self._starts)
        last, *stops = dict.fromkeys(self._stops)
        return [
            *(f"const i64 {name} = {text};" for text, name in self._before.items()),
            f"i64 {start} = {first}, {stop} = {last};",
            *(f"{start} = larger({start}, {x});" for x in starts),
            *(f"{stop} = smaller({stop}, {x});" for x in stops),
            f"if (RARELY({' | '.join(self._tests) or 0})) {stop} = 0;",
        ]

    def refuse(self, test: str) -> None:
        """No turn is quick if this holds."""
        self._tests[f"({test})"] = None

    def ahead(self, text: str) -> str:
        """A name for a value that is computed before the loop."""
        if text not in self._before:
            self._before[text] = name = self._fresh()
            self._early.add(name)
        return self._before[text]

    def _worked(self, sign: str, a: str, b: str) -> str:
        x, y = constant(a), constant(b)
        if x is not None and y is not None:
            found = {"+": x + y, "-": x - y, "*": x * y}[sign]
            if abs(found) < 1 << 31:
                return str(found)
        if sign == "*" and 0 in (x, y):
            return "0"
        if y == (sign == "*") or (sign != "-" and x == (sign == "*")):
            return a if y == (sign == "*") else b
        return self.ahead(f"(u64){a} {sign} {b}")

    def _of_name(self, name: str) -> Line | None:
        if name in self.known:
            return self.known[name]
        if (value := constant(name)) is not None:
            return Line(name, name, bits=abs(value).bit_length())
        if re.fullmatch(r"t\d+", name):
            return Line(name, name) if int(name[1:]) < self._first or name in self._early else None
        is_steady = re.fullmatch(r"v\d+_\w+", name) and name not in self._written
        return Line(name, name) if is_steady else None

    def of(self, text: str) -> Line | None:
        """That of a sum of products of names, which is known not to overflow."""
        terms = []
        for term in text.split(" + "):
            product, *others = map(self._of_name, term.split(" * "))
            for factor in others:
                product = product and factor and self._combined("*", product, factor)
            terms.append(product)
        total, *others = terms
        for other in others:
            total = total and other and self._combined("+", total, other)
        return total

    def steady(self, text: str) -> str | None:
        """Its value before the loop, if that is the same in all turns."""
        line = self.of(text)
        return line.low if line and line.is_constant else None

    def named(self, name: str, text: str) -> str:
        """The result is a text with the same value."""
        if _HARMLESS.fullmatch(text):
            names = {x: self.steady(x) for x in _NAMES.findall(text)}
            if all(names.values()):
                text = self.ahead(_NAMES.sub(lambda x: f"((i64){names[x[0]]})", text))
        if line := self.of(text):
            self.known[name] = line
        else:
            self.known.pop(name, None)
        return text

    def of_range(self, name: str) -> None:
        if line := self.known.get(name):
            self.known[name] = line._replace(bits=min(line.bits, _RANGE))

    def counter(self, name: str, count: str) -> None:
        """That of an inner loop, whose count is steady and small."""
        bits = 16 if (value := constant(count)) is None else value.bit_length()
        self.known[name] = Line("0", self._worked("-", count, "1"), bits=bits)

    def _combined(self, sign: str, x: Line, y: Line) -> Line | None:
        text = f"({x.text or x.low} {sign} (i64){y.text or y.low})"
        if sign != "*":
            ends = (y.low, y.high) if sign == "+" else (y.high, y.low)
            pairs = zip(x[:3], (*ends, y.slope), strict=True)
            low, high, slope = (self._worked(sign, a, b) for a, b in pairs)
            bits = max(x.bits, y.bits) + (0 not in (x.bits, y.bits))
            return Line(low, high, slope, min(bits, _UNKNOWN), text)
        x, y = (x, y) if y.is_constant else (y, x)
        if not y.is_constant:
            return None
        low, high, slope = (self._worked("*", part, y.low) for part in x[:3])
        if (factor := constant(y.low)) is not None:
            low, high = (high, low) if factor < 0 else (low, high)
        elif low != high:
            low, high = (self.ahead(f"{y.low} {x} 0 ? {high} : {low}") for x in ("<", ">="))
        bits = x.bits if factor in (1, -1) else x.bits + y.bits
        return Line(low, high, slope, min(bits, _UNKNOWN), text)

    def _ends(self, x: Line) -> list[str]:
        rise = self._worked("*", x.slope, self._last)
        return [x.low, x.high, self._worked("+", x.low, rise), self._worked("+", x.high, rise)]

    def narrowed(self, x: Line, bits: int) -> Line:
        if x.bits > bits:
            for end in self._ends(x):
                self.refuse(f"((u64){end} + (1ull << {bits})) >> {bits + 1}")
        return x._replace(bits=min(x.bits, bits))

    def is_narrow(self, text: str, bits: int) -> bool:
        """Whether a number's magnitude is checked beforehand."""
        if line := self.of(text):
            self.narrowed(line, bits)
        return line is not None

    def is_safe(self, name: str, sign: str, a: str, b: str) -> bool:
        """Whether an operation on integers is checked beforehand. `name` is then its result."""
        x, y = self.of(a), self.of(b)
        if x is None or y is None or (sign == "*" and not (x.is_constant or y.is_constant)):
            return False
        if sign != "*":
            x, y = (z if z.bits < _MOST else self.narrowed(z, _USUAL) for z in (x, y))
        elif x.bits + y.bits > _MOST:
            x, y = sorted((x, y), key=lambda z: z.bits)
            x = x if x.is_constant and constant(x.low) is not None else self.narrowed(x, _MOST // 2)
            if x.bits > _FACTOR:
                return False
            y = self.narrowed(y, _MOST - x.bits)
        if line := self._combined(sign, x, y):
            self.known[name] = line
        return True

    def within(self, index: str, length: str) -> str | None:
        """The place that an index names, if that is checked beforehand."""
        x, n = self.of(index), self.steady(length)
        if x is None or n is None:
            return None
        self.indices += 1
        if x.is_constant:
            place = x.low if x.low.isdigit() else self.ahead(f"wrapped({x.low}, {n})")
            self.refuse(f"(u64){place} >= (u64){n}")
            return place
        x = self.narrowed(x, _MOST)
        if x.slope == "1":
            self._starts.append(self._worked("-", "0", x.low))
            self._stops.append(self._worked("-", n, x.high))
        elif x.slope == "-1":
            self._starts.append(self._worked("-", self._worked("+", x.high, "1"), n))
            self._stops.append(self._worked("+", x.low, "1"))
        else:
            for end in self._ends(x):
                self.refuse(f"(u64){end} >= (u64){n}")
        return index
