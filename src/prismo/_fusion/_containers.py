"""Finding and replacing the arrays inside tuples, lists and dicts."""

import copy
import dataclasses
import operator
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Collection
from types import EllipsisType, NoneType, SimpleNamespace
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
    return value if isinstance(value, tuple) and hasattr(cls, "_make") else None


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


def _contents(container: Any) -> list[Any]:
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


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
            (original, given, _contents(given))
            for original, given in self._entered.values()
            if given is not original and not isinstance(given, tuple)
        ]

    def restore(self, result: Any, convert: Callable[[Any], Any]) -> Any:
        """Convert the leaves of the result and of the arguments, and return the result."""
        seen: Seen = {id(given): (given, original) for original, given in self._entered.values()}
        changed = [not _same(_contents(given), before) for _, given, before in self._copies]
        for _, given in self._entered.values():
            if not isinstance(given, tuple):
                _restore_inside(given, convert, seen)
        for (original, given, _), is_changed in zip(self._copies, changed, strict=True):
            if is_changed:
                original.clear()
                (original.update if isinstance(original, dict) else original.extend)(given)
        return _restored(result, convert, seen)


def _restored(value: Any, convert: Callable[[Any], Any], seen: Seen) -> Any:
    if id(value) in seen:
        return seen[id(value)][1]
    items = items_of(value)
    if items is not None and isinstance(value, tuple):
        new = [_restored(item, convert, seen) for item in items]
        return value if _same(new, items) else _with_items(value, new)
    if items is not None:
        seen[id(value)] = value, value
        _restore_inside(value, convert, seen)
    elif isinstance(value, SimpleNamespace) or hasattr(type(value), "__dataclass_fields__"):
        seen[id(value)] = value, value
        is_open = isinstance(value, SimpleNamespace)
        for name in list(vars(value)) if is_open else [f.name for f in dataclasses.fields(value)]:
            old = getattr(value, name, None)
            if (new_value := _restored(old, convert, seen)) is not old:
                object.__setattr__(value, name, new_value)
    return convert(value)


def _restore_inside(container: Any, convert: Callable[[Any], Any], seen: Seen) -> None:
    is_dict = isinstance(container, dict)
    if not PLAIN.issuperset(map(type, container.values() if is_dict else container)):
        for key, old in list(container.items() if is_dict else enumerate(container)):
            if (new := _restored(old, convert, seen)) is not old:
                container[key] = new
