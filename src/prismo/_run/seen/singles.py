"""Which of a device's singles the program means, and which stand for NumPy's doubles.

A result is meant if NumPy, given doubles for all that stand for them, would make singles.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from . import backend, names
from .backend import Options

CLASSES = frozenset((np.float32, np.complex64))
_SINGLES = np.dtype(np.float32), np.dtype(np.complex64)
_DOUBLES = np.dtype(float), np.dtype(complex)
_SPELLINGS = frozenset("complex64 csingle float32 single f f4 <f4 =f4 c8 <c8 =c8".split())
_NUMBERS = np.number, float, complex
_NO_OPERANDS = frozenset("axes axis condition dtype out shape where".split())
_MAX_DEPTH = 32


class Elements:
    are_out = False
    """Whether one of NumPy's single scalars may be an element that stands for a double."""


def widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.promote_types(dtype, float) if dtype in _SINGLES else dtype


def stands_for_doubles(value: Any) -> bool:
    """For an array or a lazy scalar of the device's, or the dtype of one."""
    return backend.chosen.stands_for_doubles(value)


def is_stand_in(value: Any) -> bool:
    """The same for an array alone."""
    device = backend.chosen
    is_array = type(value) is device.array_class
    return is_array and device.stands_for_doubles(value) and not device.is_scalar(value)


def may_stand_for_doubles(value: Any) -> bool:
    return Elements.are_out if type(value) in CLASSES else stands_for_doubles(value)


def seen_dtype(value: Any) -> np.dtype[Any]:
    """The dtype that an array or a dtype of the device's would be under NumPy."""
    is_array = type(value) is backend.chosen.array_class
    dtype: np.dtype[Any] = np.dtype(value.dtype if is_array else value)
    return widened(dtype) if stands_for_doubles(value) else dtype


def named(name: str, args: Sequence[Any], options: Options) -> np.dtype[Any] | None:
    """The dtype that a call asks for, if any. A text is noticed only if it spells singles."""
    given = options.get("dtype")
    if type(given) is str or (name.endswith(("astype", "view")) and args[1:]):
        given = args[1] if given is None else given
        if type(given) is str and given == "F":  # Elsewhere that is an order.
            return _SINGLES[1]
    for value in args[1:] if given is None else (given,):
        cls = type(value)
        if cls is str:
            if value in _SPELLINGS:
                return seen_dtype(value)
        elif (
            cls is backend.chosen.dtype_class
            or issubclass(cls, np.dtype)
            or (cls is type and issubclass(value, _NUMBERS))
        ):
            return seen_dtype(value)
    return None


def are_meant(name: str, args: Sequence[Any], options: Options) -> bool:
    """Whether the singles in a call's result are singles under NumPy too."""
    if (options or args[1:]) and (dtype := named(name, args, options)) is not None:
        return dtype in _SINGLES
    places, is_ufunc, promotes = _ways(name)
    if args and not places.start and backend.chosen.stands_for_doubles(args[0]):
        return False
    operands = [*args[places]]
    if options and (promotes or not args or places.start):
        operands += (value for key, value in options.items() if key not in _NO_OPERANDS)
    has_singles = has_floats = False
    for kind in _kinds(operands, int(name.lstrip(".") in names.TAKING_NUMBERS_FOR_ARRAYS)):
        if kind is float:
            has_floats = True
        elif kind in _DOUBLES or (promotes and kind.kind in "iu" and kind.itemsize > 2):
            return False
        else:
            has_singles |= kind.kind in "fc"
    # NumPy takes the root of a short integer in singles.
    return has_singles or (is_ufunc and not has_floats and not name.endswith("divide"))


@cache
def _ways(name: str) -> tuple[slice, bool, bool]:
    """Its operands' places; whether it is a ufunc; whether integers widen its singles."""
    first, *_, last = ["", *name.split(".")][-2:]
    if last in names.GIVING_DOUBLES:
        return slice(0), False, False
    function = getattr(np, first if last == "outer" and first else last, None)
    if isinstance(function, np.ufunc) and last != "ldexp":
        return slice(function.nin), True, True
    if last in names.PROMOTING:
        return names.PROMOTING[last], False, True
    return slice(1, 2) if last in names.FOLLOWING_THE_SECOND else slice(1), False, False


def _kinds(values: Iterable[Any], depth: int) -> Iterator[Any]:
    """The dtype of each under NumPy, or `float` for one that takes on an array's precision."""
    array_class = backend.chosen.array_class
    for value in values:
        cls = type(value)
        if cls is array_class:
            yield seen_dtype(value)
        elif cls is float or cls is complex:
            yield _DOUBLES[0] if depth else float
        elif cls is int:
            if depth:
                yield np.dtype(int)
        elif cls in CLASSES:
            yield float if Elements.are_out else value.dtype
        elif cls is list or cls is tuple:
            if depth < _MAX_DEPTH:
                yield from _kinds(value, depth + 1)
        elif cls is not type and isinstance(dtype := getattr(value, "dtype", None), np.dtype):
            yield np.dtype(dtype)


def declared(result: Any, name: str, args: Sequence[Any], options: Options) -> Any:
    """The result of a call on the device, with each new array of singles marked as what it is."""
    device = backend.chosen
    if type(result) is device.array_class:
        if device.has_singles(result):
            sources = (*args, *options.values()) if options else args
            device.declare(result, are_meant(name, args, options), sources)
    elif isinstance(result, tuple | list):
        for place, part in enumerate(result):
            if name == "meshgrid":  # Each keeps its own dtype.
                declared(part, name, args[place:], {})
            elif type(part) is device.array_class:
                declared(part, name, args, options)
    return result
