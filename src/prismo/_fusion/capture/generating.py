"""The function of a specialization: straight-line code that checks and works out values.

It changes nothing before its last check has held. Its source holds only numbered variables.
"""

import re
from collections.abc import Callable, Iterable
from contextvars import Context
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..trace.classes import SIZED
from ..trace.pending import Pending
from ..trace.step import Break

MISMATCH = NotImplemented
"""What such a function returns for values of other classes."""
UNFIT = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError, Warning
"""What working with those raises. Any other exception is from a signal's handler."""

# In this context NumPy's scalars raise where they would warn. The twin then gives the warning.
_STRICT = Context()
_STRICT.run(np.seterr, all="raise")


class Held(NamedTuple):
    """A value that the function has in a variable. A fixed one is the same on every run."""

    name: str
    value: Any
    is_fixed: bool = False


class Text(NamedTuple):
    """A function that has not been compiled yet. It holds no array."""

    arguments: int
    checks: tuple[str, ...]
    ending: tuple[str, ...]
    constants: list[Any]

    def compiled(self) -> Callable[..., Any]:
        return _factory(*self[:3], len(self.constants))(*self.constants)  # type: ignore[no-any-return]


class Lines:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self._constants: list[Any] = []
        self._numbers: dict[int, int] = {}
        self._values: dict[str, Held] = {}
        self._conditions: set[str] = set()
        self.checked: set[str] = set()
        """The variables whose classes are certain."""

    def text(self, arguments: int, ending: Iterable[str]) -> Text:
        return Text(arguments, tuple(self.lines), tuple(ending), self._constants)

    def depending_on(self, name: str) -> tuple[list[str], set[str]]:
        """The lines whose values change with a variable's, and their own variables with it."""
        lines, names = [], {name}
        for line in self.lines:
            if not names.isdisjoint(words := re.findall(r"\w+", line)):
                lines.append(line)
                names.update(words[:1] * (words[0] != "if"))
        return lines, names

    def constant(self, value: Any) -> Held:
        if (number := self._numbers.setdefault(id(value), len(self._numbers))) == len(
            self._constants
        ):
            self._constants.append(value)
        return Held(f"c{number}", value, True)

    def fresh(self, expression: str, value: Any) -> Held:
        self.lines.append(f"{(name := f'v{len(self.lines)}')} = {expression}")
        return Held(name, value)

    def computed(self, expression: str, value: Any) -> Held:
        """Nothing changes between two lines, so the same expression has the same value."""
        if (known := self._values.get(expression)) is None:
            known = self._values[expression] = self.fresh(expression, value)
        return known

    def called(self, function: Any, *args: Held) -> Held:
        """For a function that has no effect."""
        names = ", ".join([x.name for x in args])
        value = function(*[x.value for x in args])
        return self.computed(f"{self.constant(function).name}({names})", value)

    def calculated(self, function: Any, *args: Held) -> Held:
        """The same for one that may meet a floating-point error of NumPy's."""
        run = self.computed(f"{self.constant(_STRICT).name}.copy().run", None).name
        names = ", ".join([x.name for x in (self.constant(function), *args)])
        return self.computed(f"{run}({names})", strictly(function, *[x.value for x in args]))

    def once(self, line: str) -> None:
        if line not in self._conditions:
            self._conditions.add(line)
            self.lines.append(line)

    def require(self, condition: str) -> None:
        self.once(f"if not ({condition}): return M")

    def check(self, x: Held) -> Held:
        if not x.is_fixed and x.name not in self.checked:
            self.checked.add(x.name)
            self.require(f"type({x.name}) is {self.constant(type(x.value)).name}")
        return x

    def pinned(self, x: Held) -> Held:
        if not x.is_fixed:
            self.require(f"{x.name} is {self.constant(x.value).name}")
        return x._replace(is_fixed=True)


def strictly(function: Any, *args: Any) -> Any:
    return _STRICT.copy().run(function, *args)


def listed(names: Iterable[str]) -> str:
    return f"({''.join([f'{name}, ' for name in names])})"


@lru_cache(maxsize=1024)
def _factory(arguments: int, checks: tuple[str, ...], ending: tuple[str, ...], count: int) -> Any:
    source = [
        f"def make({', '.join([f'c{n}' for n in range(count)])}):",
        " def specialized(s, values):",
        f"  {listed(f'a{n}' for n in range(arguments))} = values",
        "  try:",
        *[f"   {line}" for line in checks or ["pass"]],
        "  except U: return M",
        *[f"  {line}" for line in ending],
        " return specialized",
    ]
    scope: dict[str, Any] = {"M": MISMATCH, "P": Pending, "S": SIZED, "U": (Break, *UNFIT)}
    scope["__name__"] = __name__
    exec(compile("\n".join(source), "<formula>", "exec"), scope)
    return scope["make"]
