"""The C of one unit, as it is being written."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from ..emit import c_source
from ..emit.expressions import Expressions, c_type
from ..emit.helpers import QUIET
from ..ir.maps import DType
from ..plan.kernels import Program, Step
from .kinds import HALF, Kind, UnfitError
from .strips import Batch, Strip
from .values import constant

_DIALECT = c_source.DIALECT._replace(helpers={**c_source.DIALECT.helpers, **QUIET})
_SIMPLE = re.compile(r"-?\d+|t\d+")
_OPERAND = re.compile(r"\bv(\d)\b")
_MAX_LINES, _MAX_SHORT_LINES = 12_000, 4000
WIDE = "<wide>"
"""The text of an `int` that only a `uint64` can hold."""


class TooLongError(Exception):
    """The compiler would take too long."""


class Position(NamedTuple):
    """Where Python goes on in one function."""

    scope: Any
    node: ast.stmt
    is_head: bool = False
    """Whether that is the next turn of this loop, and not its start."""


class Exit(NamedTuple):
    positions: tuple[Position, ...]
    """In the unit's function, and then in each helper that is in progress."""
    reason: str


class Code:
    def __init__(self, tags: dict[Kind, int], may_be_long: bool) -> None:
        self._most_lines = _MAX_LINES if may_be_long else _MAX_SHORT_LINES
        self.tags, self.lines = tags, list[str]()
        self.exits: dict[Exit, int] = {}
        self.positions: tuple[Position, ...] = ()
        self.definitions: dict[str, None] = {}
        self.functions: dict[str, str] = {}
        """The names of the nests that stand apart, by their text."""
        self.types: dict[str, str] = {}
        """Those of the names that `let` has given."""
        self.numpy_loops: dict[tuple[int, int], int] = {}
        self.sites: list[DType] = [np.dtype("u1")]
        """For each place that makes arrays. The first is for values on their way into another."""
        self.blocks: dict[int, str] = {}
        """For each of the others, the root of its arrays."""
        self.last_foreign = ""
        """Inside a helper that may be run again from its start, the serial number at that start."""
        self.strip: Strip | None = None
        """While the quick way through one is being written."""
        self.written_roots: set[str] = set()
        self.keeps_lists = True
        """Whether a helper that Python never sees may do so."""
        self.multiplies = False
        """Whether it has a product of matrices."""
        self.rows_are_views = False
        """Whether going through a vector gives arrays with no axes, as it does in CuPy."""
        self.work = 0
        """How many places spend fuel on arrays."""
        self.reads = 0
        """How many places read the elements of arrays."""
        self.constants: dict[str, str] = {}
        self.guesses: dict[str, int | None] = {}
        self._names = self._depth = 0
        self._helpers = Expressions(Program((), ()), _DIALECT)

    def add(self, line: str) -> None:
        if WIDE in line:
            raise UnfitError("an integer has more than 64 bits")
        self.lines += ["    " * (self._depth + 1) + line] * bool(line)
        if len(self.lines) > self._most_lines:
            raise TooLongError

    @contextmanager
    def block(self, head: str = "") -> Iterator[None]:
        self.add(f"{head} {{".lstrip())
        strip = self.strip if head.startswith(("if", "else")) else None
        self._depth += 1
        try:
            with strip.branch() if strip else nullcontext():
                yield
        finally:
            self._depth -= 1
        self.add("}")

    @property
    def batch(self) -> Batch | None:
        return self.strip if isinstance(self.strip, Batch) else None

    def guess(self, text: str) -> int | None:
        """What an integer is likely to be. Only speed may depend on it."""
        return self.guesses.get(text, constant(text))

    def spend(self, work: str) -> None:
        """When enough has been spent, the next turn of a loop looks for signals."""
        self.add(f"fuel -= {work};")
        self.work += 1

    def name(self, prefix: str = "t") -> str:
        self._names += 1
        return f"{prefix}{self._names}"

    def let(self, of: DType | str, text: str) -> str:
        """A name for the value that this text has now."""
        cls = of if isinstance(of, str) else self.type(of)
        if isinstance(of, str) and cls == "i64" and _SIMPLE.fullmatch(text):
            return text
        name = self.name()
        if cls == "i64":
            self.guesses[name] = self.guess(text)
        self.types[name] = cls
        if self.strip and cls in ("i64", "char *"):
            text = self.strip.lines.named(name, text)
        self.add(f"{cls} const {name} = {text};")
        return name

    def hidden(self, text: str) -> str:
        """A name for a constant double, whose value the compiler does not know."""
        return self.constants.setdefault(text, f"hidden{len(self.constants)}")

    def type(self, dtype: DType) -> str:
        if dtype.kind == "c":
            self._helpers.define(f"pair_{c_type(dtype)}(")
        return c_type(dtype)

    def tag(self, kind: Kind) -> int:
        return self.tags.setdefault(kind, len(self.tags) + 1)

    def leaving(self, reason: str) -> str:
        if self.batch:
            return self.batch.giving_up()
        return f"LEAVE({self.exits.setdefault(Exit(self.positions, reason), len(self.exits))})"

    def leave_if(self, condition: str, reason: str) -> None:
        self.add(f"if (RARELY({condition})) {self.leaving(reason)}")

    def doubt(self, condition: str, reason: str) -> None:
        """The same, if it does no harm to go on for a while."""
        if self.batch:
            self.add(f"doubts |= {condition};")
        else:
            self.leave_if(condition, reason)

    def define(self, text: str) -> None:
        self.definitions[self._helpers.define(text)] = None

    def using(self, text: str) -> str:
        """Some C, whose helpers from the table of formulas are now defined."""
        return self._helpers.define(text)

    def helpers(self) -> list[str]:
        return self._helpers.definitions()

    def formula(self, name: str, out: DType, *operands: tuple[DType, str]) -> str:
        """An operation from the table of formulas."""
        return self._filled(_alone(name, out, operands).expression(len(operands)), out, operands)

    def faults(self, name: str, out: DType, *operands: tuple[DType, str]) -> str | None:
        """Its errors that the processor does not flag."""
        text = _alone(name, out, operands).faults(len(operands))
        return text and self._filled(text, out, operands)

    def _filled(self, text: str, out: DType, operands: tuple[tuple[DType, str], ...]) -> str:
        self.type(out)
        # To C, a short literal has 32 bits.
        texts = [f"({c_type(dtype)}){x}" if x.lstrip("-").isdigit() else x for dtype, x in operands]
        return _OPERAND.sub(lambda found: f"({texts[int(found[1])]})", self.using(text))

    def cast(self, text: str, source: DType, target: DType) -> str:
        if source == target:
            return text
        if source == HALF:
            return self.cast(f"of_half({text})", np.dtype("f4"), target)
        is_plain = source.kind != "c" and (target.kind, source.kind) != ("i", "f")
        if is_plain and target.kind in "fiu" and target != HALF:
            return f"({c_type(target)})({text})"
        if target.kind == "c" and source.kind != "c":
            real = np.finfo(target).dtype
            return f"pair_{self.type(target)}({self.cast(text, source, real)}, 0)"
        return f"({self.formula('astype', target, (source, text))})"


def _alone(name: str, out: DType, operands: tuple[tuple[DType, str], ...]) -> Expressions:
    if HALF in (out, *(dtype for dtype, _ in operands)):
        raise UnfitError("this operation is not compiled for float16")
    loads = (Step("load", dtype, ()) for dtype, _ in operands)
    steps = *loads, Step(name, out, tuple(range(len(operands))))
    return Expressions(Program(steps, (len(operands),)), _DIALECT)
