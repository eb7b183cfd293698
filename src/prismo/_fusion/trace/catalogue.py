"""Finding the rule for one of NumPy's functions beyond the elementwise ones, in any library."""

from __future__ import annotations

from functools import lru_cache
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


def learn_ufuncs(module: Any, library: Target) -> None:
    if (cls := library.ufunc_class) is None:
        return
    UFUNC_CLASSES.add(cls)
    for whole in CLASSES:
        name, _, method = whole.partition(".")
        if method and type(ufunc := getattr(module, name, None)) is cls:
            own, model = (getattr(each, method) for each in (ufunc, getattr(np, name)))
            UFUNC_METHODS.setdefault((ufunc, method), CLASSES[whole](whole, own, model, library))
