"""What a `for` goes through: a range, an array, a short tuple, or several of those `Zipped`."""

from __future__ import annotations

import ast
import sys
from collections import ChainMap
from collections.abc import Iterable
from operator import length_hint
from typing import Any

import numpy as np

from ..capture.heat import makes_iterator
from ..capture.values import stepped
from ..trace.classes import DEVICES
from . import elementwise, numbers, views
from .code import Code
from .kinds import MAX_PARTS, NUMBERS, UnfitError, Zipped
from .values import Map, Number, Parts, Value, View, constant, described, whole

_RANGE, _ARRAY, _TUPLE = (type(iter(x)) for x in (range(0), np.empty(0), ()))

# In Python


def of_loop(node: ast.For, given: Any) -> Any:
    """The same as `remaining`, unless the loop is given an iterator that other code may have."""
    is_own = makes_iterator(node) or type(given) in (range, np.ndarray, tuple)
    return remaining(given) if is_own else None


def remaining(items: Any, back: int = 0) -> Any:
    """What an iterator has yet to give, with the last `back` items; None if that is unknown."""
    cls = type(items)
    if cls is range or cls is np.ndarray or cls is tuple:
        return items if _is_sequence(items) else None
    if cls is map and (array := stepped(items)) is not None:
        return array[len(array) - length_hint(items.__reduce__()[1][1]) - back :]
    if cls not in (_RANGE, _ARRAY, _TUPLE, reversed, enumerate, zip):
        return None
    _, given, *state = items.__reduce__()
    if cls is enumerate or cls is zip:
        iterators = given[:1] if cls is enumerate else given
        parts = [remaining(x, back) for x in iterators]
        del iterators
        if not parts or any(part is None for part in parts) or _are_shared(cls, given, len(parts)):
            return None
        if cls is enumerate:
            parts.insert(0, range(first := given[1] - back, first + length(parts[0])))
        is_strict = any(state)
        return None if is_strict and len(set(map(length, parts))) > 1 else Zipped(parts)
    if not state or not _is_sequence(x := given[0]):
        return None
    if state[0] is None:  # From Python 3.12, a range's iterator forgets what it has given.
        return range(x.start - back * x.step, x.stop, x.step)
    return x[state[0] + back :: -1] if cls is reversed else x[state[0] - back :]


def _is_sequence(x: Any) -> bool:
    if type(x) is range:
        return max(abs(x.start), abs(x.stop), abs(x.step)) < 1 << 61
    if type(x) is tuple:
        return len(x) <= MAX_PARTS
    return (type(x) is np.ndarray or type(x) in DEVICES) and x.ndim > 0


def _are_shared(cls: Any, given: tuple[Any, ...], count: int) -> bool:
    """Whether other code may step one of these iterators."""
    model = cls(range(1))
    alone: Any = model.__reduce__()[1]
    return any(sys.getrefcount(given[n]) > sys.getrefcount(alone[0]) for n in range(count))


def length(items: Any) -> int:
    return min(map(length, items)) if type(items) is Zipped else len(items)


def between(items: Any, start: int, stop: int) -> Iterable[Any]:
    if type(items) is Zipped:
        return zip(*(between(part, start, stop) for part in items), strict=False)
    return items[start:stop]  # type: ignore[no-any-return]


# In C


def sequence(code: Code, x: Value) -> View | Parts:
    if isinstance(x, View | Map) and x.shape:
        return elementwise.stored(code, x)
    if not isinstance(x, Parts) or x.cls not in (tuple, list, range, Zipped):
        raise UnfitError(f"it loops over {described(x)}")
    return Parts(tuple, x.items) if x.cls is list else x


def count(code: Code, x: Value) -> str:
    if isinstance(x := sequence(code, x), View):
        return x.shape[0]
    if x.cls is range:
        ends = [numbers.index(code, part) for part in x.items]
        numbers.require_short(code, *ends)
        if (found := _length(map(constant, ends))) is not None:
            return str(found)
        name = code.let("i64", f"range_length({', '.join(ends)})")
        code.guesses[name] = _length(map(code.guess, ends))
        return name
    if x.cls is tuple:
        return str(len(x.items))
    least, *others = (count(code, part) for part in x.items)
    for n in others:
        least = code.let("i64", f"{n} < {least} ? {n} : {least}")
    return least


def _length(ends: Iterable[int | None]) -> int | None:
    known = [end for end in ends if end is not None and abs(end) < 1 << 30]
    return len(range(*known)) if len(known) == 3 and known[2] else None


def backwards(code: Code, x: Value) -> View | Parts:
    if isinstance(x := sequence(code, x), View):
        return views.flipped(code, x, [0])
    if x.cls is Zipped:
        raise UnfitError("it reverses an iterator")
    if x.cls is tuple:
        return Parts(tuple, x.items[::-1])
    start, _, step = (numbers.index(code, part) for part in x.items)
    ends = f"{start} + ({count(code, x)} - 1) * {step}", f"{start} - {step}", f"-({step})"
    return Parts(range, tuple(whole(code.let("i64", end)) for end in ends))


def item(code: Code, x: Value, place: str) -> Value:
    """One that is known to be there."""
    if isinstance(x := sequence(code, x), View):
        return views.row(code, x, place)
    if x.cls is range:
        start, _, step = (numbers.index(code, part) for part in x.items)
        name = code.let("i64", f"{start} + {place} * {step}")
        if code.strip:
            code.strip.lines.of_range(name)
        return whole(name)
    if x.cls is Zipped:
        return Parts(tuple, tuple(item(code, part, place) for part in x.items))
    return _one_of(code, x.items, place)


def _one_of(code: Code, items: tuple[Any, ...], place: str) -> Value:
    def picked(texts: Iterable[str]) -> str:
        *others, last = texts
        return "".join(f"{place} == {n} ? {text} : " for n, text in enumerate(others)) + last

    if items and all(isinstance(x, Number) for x in items):
        held = [{NUMBERS[cls]: text for cls, text in x.forms.items()} for x in items]
        names = {
            dtype: code.let(dtype, picked(own.get(dtype, other) for own in held))
            for dtype, other in ChainMap(*held).items()
        }
        forms = {cls: names[NUMBERS[cls]] for x in items for cls in x.forms}
        return Number(forms, code.let("int", picked(numbers.tag_of(code, x) for x in items)))
    are_tuples = all(isinstance(x, Parts) and x.cls is tuple for x in items)
    if are_tuples and len({len(x.items) for x in items}) == 1:
        columns = zip(*(x.items for x in items), strict=True)
        return Parts(tuple, tuple(_one_of(code, column, place) for column in columns))
    raise UnfitError("it chooses among the items of a tuple, which are not numbers")
