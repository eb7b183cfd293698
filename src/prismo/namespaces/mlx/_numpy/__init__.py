"""NumPy's further names, with NumPy's meaning, written on top of the standard's chapters.

A function that has a name of the standard is NumPy's form of it. It is reached only through the
standard's function, by a call that the standard's signature does not take.
"""

from typing import Any

from . import (
    calculus,
    counting,
    creating,
    dtypes,
    einstein,
    elementwise,
    grids,
    joining,
    ordering,
    padding,
    picking,
    products,
    reductions,
    shaping,
    statistics,
)

_MODULES = (
    calculus,
    counting,
    creating,
    dtypes,
    einstein,
    elementwise,
    grids,
    joining,
    ordering,
    padding,
    picking,
    products,
    reductions,
    shaping,
    statistics,
)

FUNCTIONS: dict[str, Any] = {x: getattr(module, x) for module in _MODULES for x in module.__all__}
