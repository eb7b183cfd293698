"""The hooks for operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..rules import shortcuts
from ..rules.base import Rule
from ..rules.elementwise import OPERATORS, SQUARE, Power
from ..trace.classes import ARRAYS, INERT, SIZED
from ..trace.pending import Pending
from . import overloads
from .results import DONE, Operand
from .session import FOREIGN, NOT_ELEMENTWISE, SMALL, Session
from .values import SEQUENCES, compares_quietly, is_hashed, iterates_quietly

Binary = Callable[[Any, Any, Any], Any]
_NDARRAY = np.ndarray


def applied(s: Session, rule: Rule, args: tuple[Any, ...]) -> Any:
    """Carry out an operator here, and not in the twin."""
    if s.recorder.wants(args):
        if (result := rule.call(s.recorder, args, {})) is not None:
            return result
        return rule.function(*s.reading(rule.name, s.recorder.refusal, args))  # type: ignore[misc]
    return rule.function(*s.reading(rule.name, _why(args), args))  # type: ignore[misc]


def matmul(s: Session, a: Any, b: Any) -> Any:
    is_noted = s.recorder.report is not None
    if s.recorder.is_active or is_noted or type(a) is Pending or type(b) is Pending:
        a, b = s.reading("matmul", NOT_ELEMENTWISE, (a, b))
        s.recorder.made += 1
    is_stack = type(a) is type(b) is _NDARRAY and a.ndim + b.ndim > 4
    if is_stack and (result := shortcuts.product(s.recorder, a, b)) is not None:
        s.give(result)
        return DONE
    s.give(b)
    return a


def imatmul(s: Session, a: Any, b: Any) -> Any:
    a, b = s.leaving_for("matmul", NOT_ELEMENTWISE, (a, b))
    s.give(b)
    return a


def contains(s: Session, item: Any, items: Any) -> Any:
    if is_hashed(type(items)):
        (item,) = s.reading("in", NOT_ELEMENTWISE, (item,))
    elif not _compare_quietly(item, items):
        item, items = s.reading("in", NOT_ELEMENTWISE, (item, items))
    s.give(items)
    return item


def _joins(s: Session, values: tuple[Any, ...]) -> bool:
    """Whether a small operation needs an array that has work pending, and can wait with it."""
    is_plain = _why(values) is SMALL
    return is_plain and s.recorder.may_join(s.recorder.state) and not all(map(s.can_read, values))


def _why(values: tuple[Any, ...]) -> str:
    return SMALL if all(type(x) in SIZED or type(x) in INERT for x in values) else FOREIGN


def _binary(rule: Rule, short: str) -> Binary:
    """`short` is the operator as the program has it, which may be the one that works in place."""
    is_arithmetic = short.removeprefix("i") in overloads.ARITHMETIC
    name, has_params = rule.name, isinstance(rule, Power)
    is_joining, is_equality = name in ("add", "multiply"), name in ("equal", "not_equal")

    def hook(s: Session, a: Any, b: Any) -> Any:
        first, second = type(a), type(b)
        if first in INERT and second in INERT:
            s.give(b)
            return a
        if (
            first not in SIZED
            and is_arithmetic
            and not (first in INERT and second in SIZED)
            and (left := overloads.binary(s, short, a, b)) is not None
        ):
            return left
        args, recorder = (a, b), s.recorder
        if (
            (first is Pending and a.node)
            or (first in SIZED and a.size >= recorder.floor)
            or (second in SIZED and b.size >= recorder.floor)
            or recorder.wants(args)
            or (recorder.is_active and _joins(s, args))
        ):
            result = rule.call(recorder, args, {}) if has_params else recorder.record(rule, args)
            if result is not None:
                s.stack.append(result)
                return DONE
            a, b = s.reading(name, recorder.refusal, args)
            recorder.made += 1
        elif recorder.is_active or first is Pending or second is Pending:
            # Joining or repeating lists does not look at what they hold.
            is_quiet = is_joining and first in SEQUENCES and second in (first, int)
            if not (is_quiet or (is_equality and _compare_quietly(a, b))):
                a, b = s.reading(name, _why(args), args)
        s.give(b)
        return a

    return hook


def _compare_quietly(a: Any, b: Any) -> bool:
    return compares_quietly(a) and compares_quietly(b)


def _is_scalar(x: Any) -> bool:
    if type(x) is Pending:
        if x.node is not None:
            return not (x.node.shape or x.node.is_array)
        if x.size < 0:
            return True
        x = x.array
    return type(x) in ARRAYS and ARRAYS[type(x)].is_scalar(x)


def _in_place(rule: Rule, short: str) -> Binary:
    plain = _binary(OPERATORS[short[1:]], short)
    name, has_params = rule.name, rule.name == "pow"

    def hook(s: Session, a: Any, b: Any) -> Any:
        first, args, recorder = type(a), (a, b), s.recorder
        if first in INERT or first is tuple or (first is not _NDARRAY and _is_scalar(a)):
            return plain(s, a, b)
        if first not in SIZED and (left := overloads.binary(s, short, a, b)) is not None:
            return left
        if (first in SIZED and a.size >= recorder.floor) or (
            (recorder.wants(args) or (recorder.is_active and _joins(s, args))) and first in SIZED
        ):
            result = rule.call(recorder, args, {}) if has_params else recorder.record(rule, args)
            if result is not None:
                s.stack.append(result)
                return DONE
            a, b = s.writing(name, recorder.refusal, args)
        elif recorder.is_active or first is Pending or type(b) is Pending:
            if first is Pending or first in ARRAYS:
                a, b = s.writing(name, _why(args), args)
            elif first is list and type(b) in SEQUENCES and iterates_quietly(b):
                s.publish(b)
            else:
                a, b = s.leaving_for(name, FOREIGN, args)
        s.give(b)
        return a

    return hook


def _unary(rule: Rule, short: str) -> Callable[[Any, Any], Any]:
    def hook(s: Session, x: Any) -> Any:
        if type(x) in INERT:
            return x
        if type(x) not in SIZED and (operand := overloads.unary(s, short, x)) is not None:
            return operand
        if not (recorder := s.recorder).wants(args := (x,)):
            return s.reading(rule.name, _why(args), args)[0]
        if (result := recorder.record(rule, args)) is not None:
            return Operand(result)
        return s.reading(rule.name, recorder.refusal, args)[0]

    return hook


def _hook(short: str, rule: Rule) -> Callable[..., Any]:
    if rule.writes:
        return _in_place(rule, short)
    if short in ("neg", "pos", "invert", "abs"):
        return _unary(rule, short)
    return _binary(rule, "pow" if short == "square" else short)


HOOKS = {short: _hook(short, rule) for short, rule in (OPERATORS | {"square": SQUARE}).items()}
