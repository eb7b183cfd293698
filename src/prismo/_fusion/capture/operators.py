"""The hooks for operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..trace.pending import Pending
from ..trace.recorder import ARRAYS, SIZED
from ..trace.rules import OPERATORS, SQUARE, Power, Rule
from .results import DONE, Operand
from .session import FOREIGN, NOT_ELEMENTWISE, SMALL, Session
from .values import INERT, SEQUENCES, compares_quietly, is_hashed, iterates_quietly

Binary = Callable[[Any, Any, Any], Any]


class Operators(Session):
    """Those that a rule records are added below, under the names of the special methods."""

    def applied(self, rule: Rule, args: tuple[Any, ...]) -> Any:
        """Carry out an operator here, and not in the twin."""
        if self.wants(args):
            if (result := rule.call(self, args, {})) is not None:
                return result
            return rule.function(*self.reading(rule.name, self.refusal, args))  # type: ignore[misc]
        return rule.function(*self.reading(rule.name, self._why(args), args))  # type: ignore[misc]

    def matmul(self, a: Any, b: Any) -> Any:
        if self.arrays or self.report or type(a) is Pending or type(b) is Pending:
            a, b = self.reading("matmul", NOT_ELEMENTWISE, (a, b))
            self.made += 1
        self._give(b)
        return a

    def imatmul(self, a: Any, b: Any) -> Any:
        a, b = self.leaving_for("matmul", NOT_ELEMENTWISE, (a, b))
        self._give(b)
        return a

    def contains(self, item: Any, items: Any) -> Any:
        if is_hashed(type(items)):
            item = self.read(item)
        elif not _compare_quietly(item, items):
            item, items = self.reading("in", NOT_ELEMENTWISE, (item, items))
        self._give(items)
        return item

    def _joins(self, values: tuple[Any, ...]) -> bool:
        """Whether a small operation needs an array that has work pending, and can wait with it."""
        is_plain = self._why(values) is SMALL
        return is_plain and self.may_join(self.state) and not all(map(self.can_read, values))

    @staticmethod
    def _why(values: tuple[Any, ...]) -> str:
        return SMALL if all(type(x) in SIZED or type(x) in INERT for x in values) else FOREIGN


def _binary(rule: Rule) -> Binary:
    name, has_params = rule.name, isinstance(rule, Power)
    is_joining, is_equality = name in ("add", "multiply"), name in ("equal", "not_equal")

    def hook(self: Operators, a: Any, b: Any) -> Any:
        first, second = type(a), type(b)
        if first in INERT and second in INERT:
            self._give(b)
            return a
        args = a, b
        if (
            (first is Pending and a.node)
            or (first in SIZED and a.size >= self.floor)
            or (second in SIZED and b.size >= self.floor)
            or self.wants(args)
            or (self.arrays and self._joins(args))
        ):
            result = rule.call(self, args, {}) if has_params else self.record(rule, args)
            if result is not None:
                self._stack.append(result)
                return DONE
            a, b = self.reading(name, self.refusal, args)
            self.made += 1
        elif self.arrays or first is Pending or second is Pending:
            # Joining or repeating lists does not look at what they hold.
            is_quiet = is_joining and first in SEQUENCES and second in (first, int)
            if not (is_quiet or (is_equality and _compare_quietly(a, b))):
                a, b = self.reading(name, self._why(args), args)
        self._give(b)
        return a

    return hook


def _compare_quietly(a: Any, b: Any) -> bool:
    return compares_quietly(a) and compares_quietly(b)


def _in_place(rule: Rule, plain: Binary) -> Binary:
    name, has_params = rule.name, rule.name == "pow"

    def hook(self: Operators, a: Any, b: Any) -> Any:
        first, args = type(a), (a, b)
        is_number = first is Pending and (
            a.size < 0 if a.node is None else not (a.node.shape or a.node.is_array)
        )
        if first in INERT or first is tuple or is_number:
            return plain(self, a, b)
        if (first in SIZED and a.size >= self.floor) or (
            (self.wants(args) or (self.arrays and self._joins(args))) and first in SIZED
        ):
            result = rule.call(self, args, {}) if has_params else self.record(rule, args)
            if result is not None:
                self._stack.append(result)
                return DONE
            a, b = self.writing(name, self.refusal, args)
        elif self.arrays or first is Pending or type(b) is Pending:
            if first is Pending or first in ARRAYS:
                a, b = self.writing(name, self._why(args), args)
            elif first is list and type(b) in SEQUENCES and iterates_quietly(b):
                self.publish(b)
            else:
                a, b = self.leaving_for(name, FOREIGN, args)
        self._give(b)
        return a

    return hook


def _unary(rule: Rule) -> Callable[[Any, Any], Any]:
    def hook(self: Operators, x: Any) -> Any:
        if type(x) in INERT:
            return x
        if not self.wants(args := (x,)):
            return self.reading(rule.name, self._why(args), args)[0]
        if (result := self.record(rule, args)) is not None:
            return Operand(result)
        return self.reading(rule.name, self.refusal, args)[0]

    return hook


def _add_hooks() -> None:
    for short, rule in (OPERATORS | {"square": SQUARE}).items():
        hook: Any
        if rule.writes:
            hook = _in_place(rule, _binary(OPERATORS[short[1:]]))
        else:
            hook = _unary(rule) if short in ("neg", "pos", "invert", "abs") else _binary(rule)
        setattr(Operators, short, hook)


_add_hooks()
