"""Which objects of other classes are data for this namespace, and which compute for themselves."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DATA_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_LIBRARY_PROTOCOLS = ("__array_ufunc__", "__array_namespace__")
_OPERATORS = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift"
_REFLECTED = [f"__r{name}__" for name in _OPERATORS.split()]


def as_numbers(value: Any) -> NDArray[Any] | None:
    """What NumPy reads from an array-like, a buffer or a sequence; None unless that is numbers."""
    if not _is_array_like(value):
        return None
    values = np.asarray(value)
    return values if values.dtype.kind in "biufc" else None


def computes_for_itself(value: Any) -> bool:
    """Whether an operator should be left to this object, as it is to another library's array."""
    if any(hasattr(value, name) for name in _LIBRARY_PROTOCOLS):
        return True
    priority = getattr(value, "__array_priority__", None)
    if isinstance(priority, int | float) and priority > 0:
        return True
    # A sequence's + and * join and repeat it, which NumPy's operators overrule.
    return not isinstance(value, Sequence) and any(hasattr(value, name) for name in _REFLECTED)


def equals_no_number(value: Any) -> bool:
    """Whether `==` is false for each element, as for None, text, and most other objects."""
    if value is None or isinstance(value, str | bytes | dict | set | frozenset | type):
        return True
    kind: Any = type(value)
    has_no_rule = kind.__eq__ is object.__eq__
    return has_no_rule and not (_is_array_like(value) or computes_for_itself(value))


def _is_array_like(value: Any) -> bool:
    if isinstance(value, str | bytes | Mapping | type):
        return False
    if any(hasattr(value, name) for name in _DATA_PROTOCOLS):
        return True
    if hasattr(value, "__len__") and hasattr(value, "__getitem__"):
        return True
    try:
        memoryview(value).release()
    except TypeError:
        return False
    return True
