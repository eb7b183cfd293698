"""Calling `routines.c` on NumPy's own arrays.

Each function takes only the layouts that its loop can walk, and gives None or False for the others,
and for whatever NumPy would refuse. The library then does the work, and reports any error itself.
"""

import ctypes
import math
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ...._native import pool, toolchain
from ... import costs
from ...ir.maps import BOOL, DTYPES, INDEX
from ...ir.operations import Errors
from . import runtime
from .addresses import address
from .meaning import TARGET

OPERATIONS = np.add, np.subtract, np.multiply, np.maximum, np.minimum, None
"""In the order of the C. The last is assignment."""
_TYPES = tuple(map(np.dtype, ("f4", "f8", "i4", "i8")))
_DOUBLE = _TYPES[1]


@cache
def _library() -> ctypes.CDLL | None:
    try:
        return None if pool.problem() else runtime.loops()
    except toolchain.CompileError:
        return None


def library() -> Any:
    """None if there is none, or if NumPy's errstate asks for more than it reports."""
    return None if TARGET.obstacle() else _library()


def _record(*words: int) -> bytes:
    return struct.pack(f"{len(words)}q", *words)


def is_packed(x: Any, dtypes: Any) -> bool:
    return type(x) is np.ndarray and x.dtype in dtypes and x.flags.c_contiguous and x.flags.aligned


def _reshaped(x: Any, *shape: int) -> Any:
    """A view, or None."""
    try:
        return np.reshape(x, shape, copy=False) if x.flags.aligned else None
    except ValueError:
        return None


def scanned(ufunc: np.ufunc, x: Any, axis: int) -> Any:
    # NumPy widens narrower integers.
    if not (is_packed(x, (*_TYPES[:2], INDEX)) and (c := library())):
        return None
    result, lengths = np.empty(x.shape, x.dtype), x.shape
    levels = math.prod(lengths[:axis]), lengths[axis], math.prod(lengths[axis + 1 :])
    kinds = OPERATIONS.index(ufunc), _TYPES.index(x.dtype)
    return None if c.run_scan(_record(*kinds, *levels, address(x), address(result))) else result


def scatter(ufunc: np.ufunc | None, x: Any, keys: Sequence[Any], values: Any) -> Errors | None:
    """The keys have one shape and index the first axes. The values have the array's dtype."""
    count, row = keys[0].size, x.shape[len(keys) :]
    is_plain = x.dtype in _TYPES and TARGET.form(x).is_writable and TARGET.lender(x) is None
    if not is_plain or any(np.may_share_memory(x, other) for other in (values, *keys)):
        return None
    try:
        values = np.broadcast_to(values, keys[0].shape + row)
    except ValueError:
        return None
    table = _reshaped(x, *x.shape[: len(keys)], width := math.prod(row))
    values, flat = _reshaped(values, count, width), [_reshaped(key, count) for key in keys]
    if any(part is None for part in (table, values, *flat)) or not (c := library()):
        return None
    # Which of two values for one place stays depends on the order in which NumPy walks them.
    if min(values.strides[0], *(key.strides[0] for key in flat)) < 0:
        return None
    flat = [key.astype(INDEX, copy=False) for key in flat]
    words = [OPERATIONS.index(ufunc), _TYPES.index(x.dtype), count, width, address(table)]
    words += table.strides[-1], address(values), *values.strides, len(keys)
    for key, length, stride in zip(flat, table.shape, table.strides, strict=False):
        words += address(key), key.strides[0], length, stride
    errors: Errors = c.run_scatter(_record(*words))
    return None if errors < 0 else errors


def _rows(x: Any, mask: Any) -> tuple[Any, int]:
    """A row for each element of a mask and how many it selects, or else a count of 0."""
    if not (is_packed(mask, (BOOL,)) and mask.size >= costs.MASKED and type(x) is np.ndarray):
        return None, 0
    is_usual = x.dtype in DTYPES and x.size and x.shape[: mask.ndim] == mask.shape
    if not (is_usual and (x.ndim == mask.ndim or x.flags.c_contiguous)):
        return None, 0
    rows, count = _reshaped(x, mask.size, -1), int(np.count_nonzero(mask))
    return rows, count * (rows is not None and costs.is_mixed(count, mask.size))


def _moved(rows: Any, mask: Any, chosen: Any, step: int, count: int, *, assigns: bool) -> bool:
    if c := library():
        sides = address(rows), rows.strides[0], address(chosen), step
        size = rows.shape[1] * rows.itemsize
        c.run_mask(_record(address(mask), mask.size, count, *sides, size, assigns))
    return bool(c)


def selected(x: Any, mask: Any) -> Any:
    """``x[mask]``."""
    rows, count = _rows(x, mask)
    if not count:
        return None
    result = np.empty((count, *x.shape[mask.ndim :]), x.dtype)
    return result if _moved(rows, mask, result, result.strides[0], count, assigns=False) else None


def assign(x: Any, mask: Any, values: Any) -> bool:
    """``x[mask] = values``, which have the array's dtype."""
    rows, count = _rows(x, mask)
    if not (count and TARGET.form(x).is_writable and TARGET.lender(x) is None):
        return False
    row = x.shape[mask.ndim :]
    is_each = values.shape == (count, *row)
    if not ((is_each or values.shape == row) and (not row or values.flags.c_contiguous)):
        return False
    if np.may_share_memory(x, values) or np.may_share_memory(x, mask):
        return False
    return _moved(rows, mask, values, values.strides[0] if is_each else 0, count, assigns=True)


def nonzero(mask: Any) -> tuple[Any, ...] | None:
    """As NumPy's, they are the columns of one array."""
    if not (is_packed(mask, (BOOL,)) and mask.ndim in (2, 3) and (c := library())):
        return None
    if not (count := int(np.count_nonzero(mask))):
        return None
    found = np.empty((count, mask.ndim), INDEX)
    c.run_nonzero(_record(address(mask), count, address(found), *(1, *mask.shape)[-3:], mask.ndim))
    return tuple(found.T)


def searched(table: Any, keys: Any, *, is_right: bool, heights: Any = None) -> Any:
    """`searchsorted`, or with heights `interp`."""
    given = (table, keys) if heights is None else (table, keys, heights)
    if not all(is_packed(x, (_DOUBLE,)) for x in given) or table.ndim != 1:
        return None
    if not (costs.search_pays(table.size, keys.size) and (c := library())):
        return None
    if heights is not None and (heights.shape != table.shape or not _interpolates_as_numpy()):
        return None
    return _searched(c, table, keys, is_right, heights)


def _searched(c: Any, table: Any, keys: Any, is_right: bool, heights: Any) -> Any:
    result = np.empty(keys.shape, INDEX if heights is None else _DOUBLE)
    arrays = address(table), address(keys), 0 if heights is None else address(heights)
    is_odd = c.run_search(_record(*arrays, table.size, keys.size, is_right, address(result)))
    return None if is_odd else result


@cache
def _interpolates_as_numpy() -> bool:
    """Some of its builds use a fused multiply-add."""
    table, keys = np.sqrt(np.arange(9.0)), np.arange(512) / 181
    own = _searched(_library(), table, keys, True, heights := np.cos(table * 9))
    return bool(np.array_equal(own, np.interp(keys, table, heights)))
