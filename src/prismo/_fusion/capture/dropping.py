"""Letting go of an object can run code: its `__del__`, or a weak reference's callback.

So the twin says what it is about to drop, and reference counts tell what would die of it.
"""

import gc
from collections.abc import Sequence
from sys import getrefcount
from types import ModuleType
from typing import Any
from weakref import getweakrefcount

import numpy as np

from ..trace.classes import ARRAYS, INERT
from ..trace.memory import ALONE
from ..trace.pending import Pending, Spent
from .session import Session

# More than these are not searched. Pending work is run instead.
_MAX_OBJECTS, _MAX_DEPTH, _MAX_ITEMS = 256, 8, 16
# Python's own stack may hold an object a little longer than its variable does.
_TEMPORARIES = 2
_NDARRAY = np.ndarray
QUIET = frozenset((*INERT - {ModuleType}, Spent))
"""Classes whose instances run no code when they die."""


def dropping(s: Session, values: Sequence[Any], references: int = 2) -> None:
    """Each value loses so many references, of which one is that of `values`."""
    if s.recorder.is_active and finalizes(values, references):
        s.interrupt("a finalizer")


def _may_die(values: Sequence[Any], references: int) -> bool:
    """A quick look, which clears arrays, numbers and the objects that others refer to."""
    met: tuple[int, ...] = ()
    for x in values:
        if (cls := type(x)) in QUIET or _is_plain(x):
            continue
        left = getrefcount(x) - ALONE - references  # The variable and the argument count too.
        if left <= 0 or id(x) in met or cls is _NDARRAY or cls is Pending:
            return True
        if len(met) > _MAX_ITEMS or (left <= _TEMPORARIES and hasattr(cls, "__del__")):
            return True
        met += (id(x),)
    return False


def replacing(s: Session, values: tuple[Any]) -> None:
    """The same for a variable that is about to be bound anew."""
    if (cls := type(values[0])) is not Spent and cls not in INERT and not _is_plain(values[0]):
        dropping(s, values)


def returning(s: Session, variables: dict[str, Any], names: tuple[str, ...]) -> None:
    dropping(s, [*map(variables.get, names)], 3)


def spent(s: Session, value: Any) -> Any:
    """What a variable holds once it has been read for the last time."""
    if type(value) is not Pending or value.node is None:
        return value
    s.recorder.spent.append(marker := Spent())
    marker.value = value
    return marker


def is_quiet(x: Any, depth: int = 2) -> bool:
    """Whether letting go of it runs no code, however many references it has."""
    if (cls := type(x)) is _NDARRAY:
        return not (getweakrefcount(x) or x.dtype.hasobject)
    if cls is slice:
        x = x.start, x.stop, x.step
    elif cls is not tuple:
        return _is_plain(x)
    if len(x) > _MAX_ITEMS:
        return False
    return INERT.issuperset(map(type, x)) or (depth > 0 and all(is_quiet(y, depth - 1) for y in x))


def _is_plain(x: Any) -> bool:
    if (cls := type(x)) is Pending and (cls := type(x := x.array)) is tuple:
        return is_quiet(x)
    if cls is _NDARRAY:
        return not (getweakrefcount(x) or x.dtype.hasobject)
    return cls in INERT or cls in ARRAYS or cls is Spent


def finalizes(values: Sequence[Any], references: int) -> bool:
    if not _may_die(values, references):
        return False
    lost: dict[int, int] = {}
    levels, dead = [], set()
    for _ in range(_MAX_DEPTH):
        levels.append(values)
        counts = list(map(getrefcount, values))
        places = [n for n, is_plain in enumerate(map(_is_plain, values)) if not is_plain]
        if len(places) > _MAX_OBJECTS:
            return True
        for n in places:
            lost[id(values[n])] = lost.get(id(values[n]), 0) + references
        dying = []
        for n in places:
            cls, identity = type(values[n]), id(values[n])
            left = counts[n] - (ALONE - 1) - lost[identity]
            if cls is np.ndarray or cls is Pending:  # The recorder may hold it, for a while.
                return True
            if left <= _TEMPORARIES and hasattr(cls, "__del__"):
                return True
            if left <= 0 and identity not in dead and not issubclass(cls, type | ModuleType):
                if getweakrefcount(values[n]):
                    return True
                dead.add(identity)
                dying.append(n)
        if not dying:
            return False
        values, references = gc.get_referents(*map(values.__getitem__, dying)), 2
    return True
