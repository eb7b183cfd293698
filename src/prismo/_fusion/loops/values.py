"""What an expression stands for while its C is written. Each text is an expression in C."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..ir.maps import DType
from .kinds import HALF, NUMBERS, Array, Fixed, Thing, UnfitError


@dataclass(frozen=True)
class Number:
    forms: dict[type, str]
    """Its value for each class that it may have. Classes of one dtype have the same text."""
    tag: str = ""
    """Which of those it has, if there are several."""
    literal: Any = None
    is_loose: bool = False
    """Whether it has yet to be looked at for NumPy's floating-point errors."""

    @property
    def cls(self) -> type:
        if len(self.forms) > 1:
            raise UnfitError("a number may have one of several types")
        return next(iter(self.forms))

    @property
    def text(self) -> str:
        return self.forms[self.cls]

    @property
    def dtype(self) -> DType:
        return NUMBERS[self.cls]


@dataclass(frozen=True)
class View:
    """An array in memory. An axis is broadcast only if its length is the text "1"."""

    dtype: DType
    data: str
    shape: tuple[str, ...]
    strides: tuple[str, ...]
    root: str
    """The number of the input whose memory it has, or the address of its block."""
    serial: str = ""
    """What tells it from other objects: its root if it is that, and nothing if it is new."""
    is_writable: bool = True

    @property
    def is_dense(self) -> bool:
        return bool(self.shape) and (
            self.shape[-1] == "1" or self.strides[-1] == str(self.dtype.itemsize)
        )

    @property
    def is_turned(self) -> bool:
        is_matrix = len(self.shape) == 2 and self.shape[0] != "1" and not self.is_dense
        return is_matrix and self.strides[0] == str(self.dtype.itemsize)

    @property
    def kind(self) -> Array:
        ones = tuple(n == "1" for n in self.shape)
        return Array(self.dtype, ones, self.is_dense, self.is_writable, self.is_turned)


@dataclass(frozen=True)
class Map:
    """An array that has not been computed yet, from the elements of its operands."""

    dtype: DType
    shape: tuple[str, ...]
    formula: Callable[..., str]
    operands: tuple[Map | View | str, ...]


@dataclass(frozen=True)
class Parts:
    cls: type
    items: tuple[Value, ...]


Value: TypeAlias = Number | View | Map | Parts | Thing | Fixed


def whole(text: str | int) -> Number:
    return Number({int: str(text)}, literal=text if isinstance(text, int) else None)


def constant(text: str) -> int | None:
    """The integer that some C spells out."""
    found = re.fullmatch(r"(-?\d+)|\((-?\d+)ll\)", text)
    return int(found[1] or found[2]) if found else None


def refuse_halves(name: str, *values: Value) -> None:
    if any(isinstance(x, View | Map) and x.dtype == HALF for x in values):
        raise UnfitError(f"{name} is not compiled for arrays of float16")


def described(value: Any) -> str:
    if isinstance(value, Number):
        return "a number"
    if isinstance(value, View | Map):
        return "an array"
    if isinstance(value, Fixed):
        return str(getattr(value.value, "__name__", f"a {type(value.value).__name__}"))
    return f"a {value.cls.__name__}"
