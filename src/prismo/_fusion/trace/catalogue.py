"""Finding the rule for one of NumPy's functions beyond the elementwise ones."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from . import creating, indexing, rearranging, reducing
from .arguments import General
from .rules import Function

CLASSES = reducing.CLASSES | rearranging.CLASSES | creating.CLASSES | {"take": indexing.Take}


@lru_cache(maxsize=1024)
def general_rule(name: str, function: Function) -> General:
    return CLASSES[name](name, function)


METHODS = {
    name: general_rule(name, getattr(np.ndarray, name))
    for name in CLASSES
    if hasattr(np.ndarray, name)
}
UFUNC_METHODS = {
    (getattr(np, name), method): general_rule(
        f"{name}.{method}", getattr(getattr(np, name), method)
    )
    for name, _, method in (whole.partition(".") for whole in CLASSES)
    if method
}
