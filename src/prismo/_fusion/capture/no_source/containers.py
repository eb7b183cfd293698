"""Finding and replacing the arrays inside tuples, lists and dicts."""

import copy
import dataclasses
import operator
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Collection
from functools import partial
from itertools import takewhile
from types import EllipsisType, ModuleType, NoneType, SimpleNamespace
from typing import Any, TypeAlias

PLAIN = frozenset((bool, int, float, complex, str, bytes, slice, range, NoneType, EllipsisType))
# Other subclasses are left alone: they may have state that a copy would not give back.
_DICTS = frozenset((dict, OrderedDict, defaultdict))

Seen: TypeAlias = dict[int, tuple[Any, Any]]
"""Each container that was entered, by its `id`, with what stands for it."""


def items_of(value: Any) -> Collection[Any] | None:
    """What a container holds, or None for anything else."""
    cls = type(value)
    if cls is tuple or cls is list:
        return value  # type: ignore[no-any-return]
    if cls in _DICTS:
        return value.values()  # type: ignore[no-any-return]
    is_named = isinstance(value, tuple) and hasattr(cls, "_make")
    return value if is_named and not getattr(value, "__dict__", None) else None


def mapped(value: Any, convert: Callable[[Any], Any], seen: Seen) -> Any:
    """A value with its leaves converted. Only containers in which that changes one are copied."""
    items = items_of(value)
    if items is None:
        return convert(value)
    if id(value) not in seen:
        seen[id(value)] = value, value
        if not PLAIN.issuperset(map(type, items)):
            new = [mapped(item, convert, seen) for item in items]
            if not _same(new, items):
                seen[id(value)] = value, _with_items(value, new)
    return seen[id(value)][1]


def _same(a: Collection[Any], b: Collection[Any]) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def _with_items(container: Any, items: list[Any]) -> Any:
    if isinstance(container, dict):
        result = copy.copy(container)
        result.update(zip(container, items, strict=True))
        return result
    return getattr(type(container), "_make", type(container))(items)


class Arguments:
    """A call's arguments with their arrays replaced, and the way back.

    The function gets copies of the lists and dicts that hold arrays, since other threads may be
    reading the caller's. What it does to a copy is done to the original afterwards.
    """

    def __init__(self, args: tuple[Any, ...], options: Any, convert: Callable[[Any], Any]) -> None:
        self._entered: Seen = {}
        self.args = [mapped(arg, convert, self._entered) for arg in args]
        self.options = {key: mapped(arg, convert, self._entered) for key, arg in options.items()}
        self._copies = [
            (original, given, given.copy())
            for original, given in self._entered.values()
            if given is not original and not isinstance(given, tuple)
        ]

    def restore(self, result: Any, convert: Callable[[Any], Any]) -> Any:
        """Convert the leaves of the result and of the arguments, and return the result."""
        seen: Seen = {id(given): (given, original) for original, given in self._entered.values()}
        waiting: list[Any] = []
        restored = partial(_restored, convert=convert, seen=seen, waiting=waiting)
        for original, given, before in self._copies:
            (_update_dict if isinstance(given, dict) else _update_list)(original, before, given)
        for original, given in self._entered.values():
            if not isinstance(given, tuple):
                _restore_items(original, restored)
                if given is not original:
                    _restore_items(given, restored)  # The function may have kept it.
        for arg in (*self.args, *self.options.values()):
            _restore_attributes(arg, convert)
        result = restored(result)
        for value in waiting:  # It grows, since a chain of records may be too long to recurse into.
            if isinstance(value, list | dict | deque):
                _restore_items(value, restored)
            else:
                is_record = isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(value)
                _restore_attributes(value, restored if is_record else convert)
        return result


def _update_dict(original: Any, before: Any, after: Any) -> None:
    """Repeat the changes alone, since others may have been made to the original meanwhile."""
    kept = [key for key in before if key in after]
    # From the first key that has moved, the order is made again.
    settled = len(list(takewhile(bool, map(operator.is_, kept, after))))
    for key in (*(before.keys() - after.keys()), *kept[settled:]):
        original.pop(key, None)
    for place, (key, value) in enumerate(after.items()):
        if place >= settled or value is not before[key]:
            original[key] = value


def _update_list(original: list[Any], before: list[Any], after: list[Any]) -> None:
    if len(after) < len(before) or len(original) < len(before):
        original[:] = after
        return
    for place, (old, new) in enumerate(zip(before, after, strict=False)):
        if new is not old:
            original[place] = new
    original.extend(after[len(before) :])


def _restored(value: Any, convert: Callable[[Any], Any], seen: Seen, waiting: list[Any]) -> Any:
    """What takes a value's place. One that can be changed in place is left in `waiting`."""
    if id(value) in seen:
        return seen[id(value)][1]
    if (converted := convert(value)) is not value or type(value) in PLAIN:
        return converted
    if isinstance(value, tuple) and items_of(value) is not None:
        new = [_restored(item, convert, seen, waiting) for item in value]
        return value if _same(new, value) else _with_items(value, new)
    seen[id(value)] = value, value
    waiting.append(value)
    return value


def _restore_items(container: Any, restored: Callable[[Any], Any]) -> None:
    is_dict = isinstance(container, dict)
    if not PLAIN.issuperset(map(type, container.values() if is_dict else container)):
        for key, old in list(container.items() if is_dict else enumerate(container)):
            if (new := restored(old)) is not old:
                container[key] = new


def _restore_attributes(value: Any, restored: Callable[[Any], Any]) -> None:
    if isinstance(value, type | ModuleType):
        return
    if type(value).__dictoffset__:
        _restore_items(vars(value), restored)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            old = getattr(value, field.name, None)
            if (new := restored(old)) is not old:
                object.__setattr__(value, field.name, new)
