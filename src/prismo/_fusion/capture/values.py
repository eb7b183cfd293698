"""Which values can be used without running anybody's code or reading any array."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from itertools import count, product
from types import MethodType, MethodWrapperType
from typing import Any

import numpy as np

from ..trace.classes import ARRAYS, DEVICES, INERT, is_array_class
from ..trace.pending import Pending

SEQUENCES = frozenset((tuple, list, deque))
MAPPINGS = frozenset((dict, OrderedDict))
_HASHED = frozenset((*MAPPINGS, set, frozenset, type({}.keys())))
_COLLECTIONS = SEQUENCES | _HASHED | {str, bytes, range, type({}.values()), type({}.items())}
_SAMPLES: Any = (), [], "", "é", range(0), {}, {}.values(), {}.items()
_ITERATORS = frozenset(
    type(iterator)
    for items in _SAMPLES
    for iterator in (iter(items), reversed(items))
    if type(iterator) is not reversed
) | {type(iter(set())), type(iter(deque())), count, product}
# These step through other things, which they name when they are pickled.
_ADAPTERS = frozenset((enumerate, reversed, zip, type(iter(np.empty(0)))))
_COUNTING = type(iter(range(0)))
_SEARCHING = "__contains__", "__getitem__", "__iter__"


def is_inert(value: Any) -> bool:
    cls = type(value)
    return cls in INERT or (cls is type and value in INERT)


def is_sequence(cls: Any) -> bool:
    """Whether it is a list or the like, or a named tuple."""
    if cls in SEQUENCES:
        return True
    methods = "__getitem__", "__iter__", "__len__"
    return issubclass(cls, tuple) and all(getattr(cls, m) is getattr(tuple, m) for m in methods)


def is_collection(cls: type) -> bool:
    return cls in _COLLECTIONS or is_sequence(cls)


def is_hashed(cls: type) -> bool:
    return cls in _HASHED


def compares_quietly(value: Any, depth: int = 2) -> bool:
    """Whether ``==`` or ``in`` on it reads no array, and calls no other code."""
    cls: Any = type(value)
    if cls is tuple or cls is list:
        return depth > 0 and len(value) <= 32 and all(compares_quietly(x, depth - 1) for x in value)
    if cls in INERT or cls is Pending:
        return cls in INERT
    is_by_identity = cls.__eq__ is object.__eq__ and cls.__ne__ is object.__ne__
    return is_by_identity and not any(name in vars(b) for b in cls.__mro__ for name in _SEARCHING)


def iterates_quietly(value: Any) -> bool:
    """Whether stepping through it reads no element of an array, and calls no other code."""
    return vectors_in(value) == []


def is_on_device(value: Any) -> bool:
    """Whether it is an array, with axes, of a library other than NumPy."""
    cls = type(value)
    return cls not in INERT and is_array_class(cls) and cls in DEVICES and value.ndim > 0


def in_steps(array: Any) -> Iterator[Any]:
    """As `iter` of a device's array, with a state that can be read."""
    return map(array.__getitem__, range(len(array)))


def stepped(items: Any) -> Any:
    """The array for which this map is `in_steps`, or None."""
    get, *places = items.__reduce__()[1]
    if (
        type(get) not in (MethodType, MethodWrapperType)
        or type(array := get.__self__) not in DEVICES
    ):
        return None
    if get != array.__getitem__ or [*map(type, places)] != [_COUNTING] or not array.ndim:
        return None
    left = places[0].__reduce__()[1][0]
    return array if (left.stop, left.step) == (len(array), 1) and left.start >= 0 else None


def vectors_in(value: Any) -> list[Any] | None:
    """The arrays whose elements stepping through it reads; None if it may call other code."""
    cls = type(value)
    if cls in _COLLECTIONS or cls in _ITERATORS:
        return []
    if cls in ARRAYS:
        return [] if value.ndim > 1 else [value]  # Rows are views.
    if cls is map and (array := stepped(value)) is not None:
        return vectors_in(array)
    if cls not in _ADAPTERS:
        return [] if is_sequence(cls) else None
    parts = [vectors_in(source) for source in value.__reduce__()[1] if type(source) is not int]
    return None if None in parts else [x for part in parts for x in part or ()]
