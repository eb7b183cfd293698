"""Finding the rule for one of NumPy's functions beyond the elementwise ones, in any library."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from types import FunctionType
from typing import Any

import numpy as np

from ..targets.base import Target
from . import creating, indexing, rearranging, reducing
from .arguments import General
from .rules import Function

CLASSES = reducing.CLASSES | rearranging.CLASSES | creating.CLASSES | {"take": indexing.Take}


@lru_cache(maxsize=4096)
def general_rule(name: str, function: Function, model: Function, library: Target | None) -> General:
    return CLASSES[name](name, function, model, library)


def _method(name: str) -> Function:
    def call(array: Any, /, *args: Any, **options: Any) -> Any:
        return getattr(array, name)(*args, **options)

    return call


METHODS = {
    name: general_rule(name, _method(name), getattr(np.ndarray, name), None)
    for name in CLASSES
    if hasattr(np.ndarray, name)
}
UFUNC_CLASSES: set[type] = set()
UFUNC_METHODS: dict[tuple[Any, str], General] = {}


def ufunc_rules(module: Any, library: Target) -> Iterator[General]:
    """Those for a module's ufuncs go into the table. A plain function's methods are yielded."""
    for whole in CLASSES:
        name, _, method = whole.partition(".")
        if method and hasattr(ufunc := getattr(module, name, None), method):
            model = getattr(getattr(np, name), method)
            rule = CLASSES[whole](whole, getattr(ufunc, method), model, library)
            rule.owner = ufunc
            if isinstance(ufunc, FunctionType):
                yield rule
            else:
                UFUNC_CLASSES.add(type(ufunc))
                UFUNC_METHODS.setdefault((ufunc, method), rule)
