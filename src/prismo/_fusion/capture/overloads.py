"""Operators that a user's class defines in Python. Their methods get twins, as helpers do.

The twin's own frame carries out the operator, on stand-ins that put no frame between the two.
"""

from collections.abc import Callable
from functools import partial, reduce
from types import FunctionType
from typing import Any

from ..rules.elementwise import OPERATORS
from ..trace.classes import ARRAYS, SCALAR_KINDS, is_array_class
from ..trace.pending import Pending
from .attributes import HEAP_TYPE
from .dropping import finalizes
from .session import FOREIGN, Session

ARITHMETIC = frozenset("add sub mul truediv floordiv mod pow and or xor lshift rshift".split())
_NUMBERS = bool, int, float, complex
_ALL_REFERENCES = 1 << 40
_MISSING = object()

Attempt = tuple[Callable[..., Any], bool]
"""A method, and whether it takes the right operand first."""


class _Left(partial[Any]):
    """Any operator gives the function's result for the other operand, or with none."""

    __neg__ = __pos__ = __invert__ = partial.__call__


class _Right(tuple[Any, Any]):
    """A method's two arguments, for `reduce`. If the method declines, Python asks this."""

    rest: Callable[[], Any]

    def _reflected(self, left: _Left) -> Any:
        return self.rest()


for _name in ARITHMETIC:
    setattr(_Left, f"__{_name}__", partial.__call__)
    setattr(_Right, f"__r{_name}__", _Right._reflected)


def binary(s: Session, short: str, a: Any, b: Any) -> Any:
    """The left stand-in, with the right one handed over; None if Python has to see to it."""
    name = short.removeprefix("i")
    first, second = type(a), type(b)
    attempts: list[Attempt] = []
    if first in _NUMBERS:  # They decline any class that does not derive from theirs.
        is_plain = _is_own(second)
    else:
        is_known = second in SCALAR_KINDS or second in ARRAYS or second is Pending
        is_plain = _is_own(first) and (is_known or _is_own(second))
        # A subclass may have the first turn.
        is_plain = is_plain and (second is first or first not in second.__mro__)
        names = dict.fromkeys((short, name)) if is_plain else ()
        attempts += [(_found(first, f"__{x}__"), False) for x in names]
    if not is_plain:
        return None
    if second is not first and _is_own(second):
        attempts.append((_found(second, f"__r{name}__"), True))
    attempts = [attempt for attempt in attempts if attempt[0] is not _MISSING]
    if not attempts or any(type(method) is not FunctionType for method, _ in attempts):
        return None
    method, is_swapped = attempts.pop(0)
    if (hooked := s.helpers.twin_of(s, method, (a, b))) is None or _may_finalize(a, b):
        return None
    b = b if s.helpers.takes_pending else s.keep(b)
    right = _Right((b, a) if is_swapped else (a, b))
    right.rest = partial(_declined, s, short, name, attempts, a, b)
    s.give(right)
    return _Left(reduce, hooked)


def unary(s: Session, short: str, x: Any) -> _Left | None:
    hooked = method_of(s, short, x)
    return None if hooked is None or _may_finalize(x) else _Left(hooked, x)


def method_of(s: Session, short: str, x: Any) -> Any:
    """The twin of a special method that takes no other operand; None if there is none."""
    if not _is_own(type(x)) or type(method := _found(type(x), f"__{short}__")) is not FunctionType:
        return None
    return s.helpers.twin_of(s, method, (x,))


def _may_finalize(*operands: Any) -> bool:
    """The stand-ins outlive the twin, so it cannot tell that an operand is about to die."""
    return finalizes(operands, _ALL_REFERENCES)


def _declined(s: Session, short: str, name: str, attempts: list[Attempt], a: Any, b: Any) -> Any:
    """What Python does after the first method has returned `NotImplemented`."""
    a, b = s.leaving_for(name, FOREIGN, (a, b))
    if not _is_own(type(b)) and hasattr(type(b), reflected := f"__r{name}__"):
        attempts.append((getattr(type(b), reflected), True))
    for method, is_swapped in attempts:
        if (result := method(b, a) if is_swapped else method(a, b)) is not NotImplemented:
            return result
    # Classes with these names and no methods have Python word the error.
    return OPERATORS[short].function(*(type(_c_name(type(x)), (), {})() for x in (a, b)))  # type: ignore[misc]


def _c_name(cls: type) -> str:
    is_bare = cls.__flags__ & HEAP_TYPE or cls.__module__ == "builtins"
    return cls.__name__ if is_bare else f"{cls.__module__}.{cls.__name__}"


def _is_own(cls: type) -> bool:
    """Whether it has no built-in base, which could have a say of its own, and is no array."""
    if not cls.__flags__ & HEAP_TYPE or cls is Pending or is_array_class(cls):
        return False
    return all(base.__flags__ & HEAP_TYPE for base in cls.__mro__[:-1])


def _found(cls: type, name: str) -> Any:
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), _MISSING)
