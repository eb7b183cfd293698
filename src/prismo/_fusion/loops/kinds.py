"""The types that a unit tells apart. A number's kind is its class."""

from dataclasses import dataclass
from types import BuiltinFunctionType, CodeType, ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..ir.maps import DType

Kind: TypeAlias = Any

PYTHON: dict[type, DType] = {
    bool: np.dtype("?"),
    int: np.dtype("i8"),
    float: np.dtype("f8"),
    complex: np.dtype("c16"),
}
NUMPY: dict[type, DType] = {
    np.dtype(name).type: np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split()
}
HALF: DType = np.dtype("f2")
"""The table of formulas has none for it, so it is worked on as a `float32`, or by NumPy's loops."""
NUMBERS = PYTHON | NUMPY | {np.float16: HALF}
MAX_AXES, MAX_PARTS = 8, 32

_ALIGNED, WRITABLE, _WARNS_ON_WRITE = 0x100, 0x400, 1 << 31


class Known:
    """A function of a device's library, and its name in the standard."""

    __slots__ = "function", "name"

    def __init__(self, name: str, function: Any) -> None:
        self.name, self.function = name, function


_FIXED = type, ModuleType, CodeType, np.ufunc, np.dtype, property, type(np.sum), Known
# Of the functions that have a rule, these are plain ones of Python's.
_PLAIN = {id(getattr(np, name)) for name in ("ones", "full", "eye", "identity")}


class UnfitError(Exception):
    """A statement is left to Python, for the reason in the message."""


class Zipped(tuple[Any, ...]):
    """Sequences that a loop goes through side by side."""


class Array(NamedTuple):
    dtype: DType
    ones: tuple[bool, ...]
    """For each axis, whether it has one element. No other is broadcast."""
    is_dense: bool
    """Whether the elements of a row lie side by side."""
    is_writable: bool
    is_turned: bool
    """Whether it is a matrix in which those of a column do so instead."""


class Group(NamedTuple):
    """A tuple, range, slice or `Zipped`, each of whose parts is a variable of its own."""

    cls: type
    size: int


class Thing(NamedTuple):
    """Any other object, by its number among those that the unit is given."""

    number: int
    cls: type


@dataclass(frozen=True, eq=False, slots=True)
class Fixed:
    """One very object."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return type(other) is Fixed and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


MISSING = object()
ABSENT, NONE = Fixed(MISSING), Fixed(None)


class Things:
    """The objects that one entry has met. Equal numbers mean that the same ones are shared."""

    def __init__(self, first: Any) -> None:
        self.objects, self._numbers = [first], {id(first): 0}

    def number(self, value: Any) -> int:
        if (number := self._numbers.setdefault(id(value), len(self.objects))) == len(self.objects):
            self.objects.append(value)
        return number

    def kind(self, value: Any) -> Kind:
        cls = type(value)
        if cls in NUMBERS:
            if cls is not int or -(1 << 63) <= value < 1 << 63:
                return cls
        elif cls is np.ndarray:
            # Only a device's loops have arrays with no axes, and only the host's have halves.
            is_remote = getattr(self.objects[0], "remote", None)
            is_taken = value.dtype is not HALF if is_remote else value.ndim
            if is_taken and (found := _array(value)):
                return found
        elif cls is range or cls is slice:
            return Group(cls, 3)
        elif cls is tuple or cls is Zipped:
            if len(value) <= MAX_PARTS:
                return Group(cls, len(value))
        elif value is None or value is MISSING or value is ... or _is_fixed(value):
            return Fixed(value)
        elif cls is str and value.isidentifier():
            return Fixed(_words.setdefault(value, value) if len(_words) < 4096 else value)
        return Thing(self.number(value), cls)


_words: dict[str, str] = {}


def word(text: str) -> Fixed:
    """Equal texts are one object, as they are among a unit's inputs."""
    return Fixed(_words.setdefault(text, text))


def _is_fixed(value: Any) -> bool:
    if type(value) is BuiltinFunctionType:
        return type(value.__self__) in (ModuleType, type(None))
    return id(value) in _PLAIN or issubclass(type(value), _FIXED)


def _array(x: Any) -> Array | None:
    dtype: Any = x.dtype
    shape, flags = x.shape, x.flags.num
    if NUMPY.get(dtype.type) is not dtype and dtype is not HALF and not _is_copy(dtype):
        return None
    if not flags & _ALIGNED or len(shape) > MAX_AXES:
        return None
    strides = x.strides
    is_writable = flags & (WRITABLE | _WARNS_ON_WRITE) == WRITABLE
    if 0 in strides and any(n > 1 and not step for n, step in zip(shape, strides, strict=True)):
        is_writable = is_writable and not x.size
    is_dense = bool(shape) and (shape[-1] == 1 or strides[-1] == x.itemsize)
    is_turned = not is_dense and len(shape) == 2 and shape[0] != 1 and strides[0] == x.itemsize
    ones = tuple([n == 1 for n in shape])
    return Array(NUMBERS[dtype.type], ones, is_dense, is_writable, is_turned)


def _is_copy(dtype: Any) -> bool:
    """An array from a pickle or from `ctypes` has a dtype of its own, equal to the usual one."""
    return dtype.type in NUMPY and dtype.isnative and dtype.metadata is None and not dtype.names


def parts_of(value: Any) -> Any:
    return (value.start, value.stop, value.step) if type(value) in (range, slice) else value


def is_number(kind: Kind) -> bool:
    return type(kind) is type
