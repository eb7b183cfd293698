"""The table of functions that are compiled. A rule takes the `Code`, and its function's values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir.maps import DType
from .kinds import NONE, NUMPY, Fixed, UnfitError
from .values import Number, Parts, Value, described

Rule = Callable[..., Value]
RULES: dict[int, Rule] = {}
"""By the function's `id`."""
METHODS: dict[str, Rule] = {}
"""Those of arrays."""
WRITERS: set[Rule] = set()
"""These change an array, and so nothing that may leave can follow them in their statement."""


def rule(*functions: Any, method: str = "", writes: bool = False) -> Callable[[Rule], Rule]:
    def register(given: Rule) -> Rule:
        RULES.update(dict.fromkeys(map(id, functions), given))
        METHODS.update(dict.fromkeys(method.split(), given))
        WRITERS.update([given] * writes)
        return given

    return register


def number(x: Value) -> Number:
    if not isinstance(x, Number):
        raise UnfitError(f"{described(x)} is used as a number")
    return x


def items(x: Value) -> tuple[Value, ...]:
    """Those of a tuple or a list, or else the one value."""
    return x.items if isinstance(x, Parts) and x.cls in (tuple, list) else (x,)


def constant(x: Value) -> Any:
    if isinstance(x, Parts) and x.cls is tuple:
        return tuple(map(constant, x.items))
    if isinstance(x, Fixed):
        return x.value
    if (found := number(x).literal) is None:
        raise UnfitError("an axis or an option is not a constant")
    return found


def axis_of(given: Value, rank: int) -> int:
    if type(found := constant(given)) is not int or not -rank <= found < rank:
        raise UnfitError("an axis is not one of the array's")
    return found % rank


def axes_of(given: Value, rank: int) -> list[int]:
    """None stands for all."""
    if given == NONE:
        return list(range(rank))
    parts = given.items if isinstance(given, Parts) and given.cls is tuple else [given]
    return [axis_of(part, rank) for part in parts]


def dtype_of(given: Value, default: DType) -> DType:
    if given == NONE:
        return default
    try:
        dtype: DType = np.dtype(constant(given))
    except (TypeError, ValueError):
        raise UnfitError("a dtype is not known") from None
    if NUMPY.get(dtype.type) is not dtype:
        raise UnfitError(f"{dtype} is not compiled")
    return dtype
