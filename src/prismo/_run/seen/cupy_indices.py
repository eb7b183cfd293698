"""Indices for CuPy, which wraps around one that is out of range. These raise as NumPy does."""

from typing import Any

import cupy as cp
import numpy as np

from . import host
from .backend import Callee

SEQUENCES = list, tuple, range

_FEW_INDICES = 1 << 14
"""So many are copied to the host sooner than two kernels find their ends."""


def as_array(value: Any) -> Any:
    return value if type(value) is cp.ndarray else cp.array(value)


def read(x: Any) -> Any:
    """The scalar in an array with no axes."""
    return x.get()[()]


def parts_of(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def gathered(x: Any, key: Any) -> Any:
    checked(x, key)
    return x[key]


def checked(x: Any, key: Any) -> bool:
    """Whether it has arrays of integers. CuPy would wrap one around that is out of range."""
    ends: list[list[Any]] = []
    picks = False
    for part in parts_of(key):
        if type(part) in SEQUENCES:
            part = np.array(part) if host.NUMBERS.issuperset(map(type, part)) else as_array(part)
        if type(part) not in (cp.ndarray, np.ndarray):
            ends.append([part, part])
        elif part.dtype.kind == "b" or not part.size:
            ends += [[slice(None)] * 2] * (part.ndim if part.dtype.kind == "b" else 1)
        else:
            ends.append(_ends(part))
            picks = True
    for end in zip(*ends, strict=True) if picks else ():
        np.broadcast_to(False, x.shape)[end]
    return picks


def _check_taken(a: Any, indices: Any, axis: Any = None, *others: Any, **options: Any) -> None:
    if (indices := as_array(indices)).size:
        np.broadcast_to(False, a.size if axis is None else a.shape[axis])[_ends(indices)]


def _check_deleted(arr: Any, obj: Any, axis: Any = None) -> None:
    if type(obj) is not slice and (places := as_array(obj)).dtype.kind != "b":
        _check_taken(arr, places, axis)


def _check_condition(condition: Any, a: Any, axis: Any = None, out: Any = None) -> None:
    if as_array(condition).size > (a.size if axis is None else a.shape[axis]):
        raise IndexError("the condition is longer than the array")


def _check_starts(array: Any, indices: Any, axis: int = 0, *others: Any, **options: Any) -> None:
    low, high = _ends(as_array(indices))
    if low < 0 or high >= array.shape[axis]:
        raise IndexError("an index is out of bounds")


INDEXING: dict[str, Callee] = {
    ".compress": lambda a, condition, *others, **options: _check_condition(
        condition, a, *others, **options
    ),
    "at": lambda a, indices, *others: checked(a, indices),
    "compress": _check_condition,
    "delete": _check_deleted,
    "digitize": lambda x, bins, right=False: np.digitize([], cp.asnumpy(bins)),
    "extract": lambda condition, arr: _check_condition(condition, arr),
    "reduceat": _check_starts,
    "take": _check_taken,
    "take_along_axis": lambda arr, indices, axis=-1: _check_taken(arr, indices, axis),
}
"""The check of each function whose indices CuPy would wrap around, or whose bins it trusts."""


def _ends(indices: Any) -> list[Any]:
    if type(indices) is cp.ndarray and indices.size > _FEW_INDICES:
        return [read(indices.min()), read(indices.max())]
    values = cp.asnumpy(indices)
    return [values.min(), values.max()]
