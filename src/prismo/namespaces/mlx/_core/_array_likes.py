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
    if _is_a_library_s(value):
        return True
    # A sequence's + and * join and repeat it, which NumPy's operators overrule.
    return not isinstance(value, Sequence) and any(hasattr(value, name) for name in _REFLECTED)


def is_plain_object(value: Any) -> bool:
    """Whether NumPy would compare each element with this, as it does with None or a Fraction."""
    is_number = isinstance(value, int | float | complex)
    return not (is_number or _is_array_like(value) or _is_a_library_s(value))


def _is_a_library_s(value: Any) -> bool:
    if any(hasattr(value, name) for name in _LIBRARY_PROTOCOLS):
        return True
    priority = getattr(value, "__array_priority__", None)
    return isinstance(priority, int | float) and priority > 0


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
