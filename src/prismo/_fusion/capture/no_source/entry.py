"""The way into a call with stand-ins, and out of it."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from importlib import import_module
from typing import Any, NamedTuple, cast

import numpy as np

from ...report import Report
from ...targets import target_for
from ...targets.base import Target
from . import watching
from .containers import PLAIN, Arguments, items_of
from .recording import Recording
from .stand_in import StandIn

# Stand-ins cost several microseconds for each operation, which a kernel saves on such an array.
MIN_BYTES = 768 << 10


class Refusal(NamedTuple):
    reason: str
    is_for_size: bool = False
    """Whether it holds for any call whose arguments are no larger."""


def prepared(args: Any, min_size: int | None, report: Report | None) -> list[Any] | Refusal:
    """A recording and the arrays among the arguments, or why nothing is recorded."""
    arrays: dict[int, Any] = {}
    _find_arrays(args, arrays, set())
    target = _choose(list(arrays.values()), min_size)
    if isinstance(target, Refusal):
        return target
    cls = import_module(f"{__package__}.for_{target.name}").StandIn
    return [Recording(target, cls, report), arrays]


def call(
    recording: Recording,
    arrays: dict[int, Any],
    function: Callable[..., Any],
    /,
    *args: Any,
    **options: Any,
) -> Any:
    stand_ins, cls = {}, recording.stand_in_class
    for key, array in arrays.items():
        if recording.takes(array):
            stand_ins[key] = cls(recording, array)
        elif isinstance(array, recording.target.array_class):
            recording.expose(array)

    def enter(value: Any) -> Any:
        return stand_ins.get(id(value._read() if isinstance(value, StandIn) else value), value)

    def leave(value: Any) -> Any:
        if isinstance(value, StandIn):
            is_done = value._recording.finished and value._array is not None
            return value._array if is_done else value
        return cls._taken_back(value)

    arguments, result = Arguments(args, options, enter), None
    watching.watch(cls._watched)
    try:
        result = function(*arguments.args, **arguments.options)
    finally:
        watching.unwatch(cls._watched)
        try:
            recording.finish()
        finally:
            result = arguments.restore(result, leave)
    return result


def _find_arrays(value: Any, found: dict[int, Any], entered: set[int]) -> None:
    items = items_of(value)
    if items is None:
        if isinstance(value, StandIn) and value._recording.finished:
            value = value._read()
        if isinstance(value, StandIn) or target_for(cast(Hashable, type(value))) is not None:
            found[id(value)] = value
    elif id(value) not in entered and not PLAIN.issuperset(map(type, items)):
        entered.add(id(value))
        for item in items:
            if type(item) is np.ndarray:
                found[id(item)] = item
            else:
                _find_arrays(item, found, entered)


def _choose(arrays: list[Any], min_size: int | None) -> Target | Refusal:
    """The target of the largest array that kernels can work on, or why nothing is recorded."""
    if any(isinstance(array, StandIn) for array in arrays):
        return Refusal("it is part of the fused function that called it")
    if not arrays:
        return Refusal("no argument is an array of the NumPy, CuPy or MLX namespace", True)
    if min_size is None:
        large, least = [x for x in arrays if _bytes(x) >= MIN_BYTES], f"{MIN_BYTES} bytes"
    else:
        large, least = [x for x in arrays if x.size >= min_size], f"{min_size} elements"
    if not large:
        return Refusal(f"its arrays are small: none has {least}; min_size= sets that limit", True)
    for array in sorted(large, key=_bytes, reverse=True):
        target = cast(Target, target_for(cast(Hashable, type(array))))
        if type(array) is target.array_class and target.is_usable(array):
            obstacle = target.problem() or target.obstacle()
            return Refusal(obstacle) if obstacle else target
    return Refusal("its arrays have a class, dtype or alignment that kernels do not take")


def _bytes(array: Any) -> int:
    return cast(int, array.size * array.dtype.itemsize)
