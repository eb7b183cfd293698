"""Reading the integers and shapes that callers pass."""

import operator
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, SupportsIndex, TypeAlias

Integers: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def integer(name: str, value: Any) -> int:
    """A Python int from an integer of any class. ``True`` and ``2.0`` are taken for mistakes."""
    # NumPy's boolean has the same name as Python's.
    if type(value).__name__ != "bool":
        with suppress(TypeError):
            return operator.index(value)
    raise TypeError(f"{name} must be an integer, not {value!r}{_hint(value)}")


def count(name: str, value: Any) -> int:
    if (number := integer(name, value)) < 0:
        raise ValueError(f"{name} cannot be negative, and is {number}")
    return number


def _hint(value: Any) -> str:
    parts = value if isinstance(value, tuple | list) else [value]
    has_float = any(isinstance(part, Real) and not isinstance(part, Integral) for part in parts)
    return "; divide with // instead of /, or convert with int()" * has_float


def is_single(value: Any) -> bool:
    """Whether this is one value, as a 0-d array is, and no sequence of them."""
    return not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0


def integers(name: str, value: Any) -> tuple[int, ...]:
    """One integer, or a sequence of them, as a tuple."""
    if not isinstance(value, str | bytes | set | dict):
        with suppress(TypeError):
            return tuple(integer(name, item) for item in ([value] if is_single(value) else value))
    wanted = "an integer or a sequence of integers"
    raise TypeError(f"{name} must be {wanted}, not {value!r}{_hint(value)}")


def as_shape(name: str, value: Any) -> tuple[int, ...]:
    shape = integers(name, value)
    if any(length < 0 for length in shape):
        raise ValueError(f"{name} cannot have a negative length, and is {shape}")
    return shape
