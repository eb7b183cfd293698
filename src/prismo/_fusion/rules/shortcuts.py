"""Scans and scatters for which NumPy takes a slow loop, done by its quick ones.

Each element meets the same operations in the same order, so the bits are the same. The work is done
on new memory, and given up at any error: the call then runs as written, and reports that itself.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import costs
from ..targets.cpu.meaning import TARGET
from ..trace.recorder import Recorder
from .base import accepts

_SCANS: dict[str, np.ufunc] = {"cumsum": np.add, "cumulative_sum": np.add}
_SCANS |= {"cumprod": np.multiply, "cumulative_prod": np.multiply}
_SCANNED = frozenset(map(np.dtype, ("f4", "f8", "i8")))
_SCATTERED = _SCANNED | {np.dtype("i4")}
_ERRORS = FloatingPointError, IndexError, MemoryError, ValueError


def scanned(recorder: Recorder, name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    """The result, or None. NumPy walks down each column, and this goes row by row.

    `f` is the library's function, or None for an array's method.
    """
    if name not in _SCANS or not args or type(x := args[0]) is not np.ndarray:
        return None
    given = (*args[1:], *options.values())
    is_usual = list(options) == ["axis"] or not (options or name.startswith("cumulative"))
    if not (is_usual and len(given) == 1 and type(axis := given[0]) is int):
        return None
    if not (-x.ndim <= axis < x.ndim and x.dtype in _SCANNED and x.flags.c_contiguous):
        return None
    axis %= x.ndim
    if not costs.scan_pays(x.size, x.shape[axis], math.prod(x.shape[axis + 1 :])):
        return None
    if f is not None and not accepts(TARGET, f, None):
        return None

    def scan() -> Any:
        result, combine = np.empty(x.shape, x.dtype), _SCANS[name]
        rows, totals = np.moveaxis(x, axis, 0), np.moveaxis(result, axis, 0)
        totals[0] = rows[0]
        for before, row, total in zip(totals, rows[1:], totals[1:], strict=False):
            combine(before, row, out=total)
        return result

    return _tried(recorder, scan, x.size * costs.SCAN_SAVING, f"{name} went row by row")


def scatters(recorder: Recorder, ufunc: Any, x: Any, key: Any, values: Any) -> bool:
    """Whether it has done ``ufunc.at``. NumPy is quick only for a vector, with values like it."""
    keys = key if type(key) is tuple else (key,)
    if ufunc not in (np.add, np.subtract) or {*map(type, (x, *keys))} != {np.ndarray}:
        return False
    if not (0 < len(keys) <= x.ndim and x.dtype in _SCATTERED and TARGET.form(x).is_writable):
        return False
    count, row = keys[0].size, x.shape[len(keys) :]
    if any(k.shape != (count,) or k.dtype.kind != "i" for k in keys):
        return False
    if type(values) is np.ndarray:
        is_slow = values.dtype == x.dtype and x.ndim > 1
    elif type(values) is int or (type(values) is float and x.dtype.kind == "f"):
        is_exact = 2**-24 < abs(values) < 2**24 and x.dtype.type(values).item() == values
        is_slow = is_exact and (x.ndim > 1 or x.dtype != type(values))
    else:
        return False
    if not (is_slow and costs.scatter_pays(count, width := math.prod(row), x.size)):
        return False
    # All elements are written back, which would undo what someone else adds meanwhile.
    if threading.active_count() > 1 or TARGET.lender(x) is not None:
        return False

    def scatter() -> Any:
        places = keys[0] if len(keys) == 1 else np.ravel_multi_index(keys, x.shape[: len(keys)])
        terms = np.broadcast_to(np.asarray(values, x.dtype), (count, *row))
        work = x.copy()
        columns = work.reshape(-1, *row)
        for column in np.ndindex(row):
            ufunc.at(columns[:, *column], places, terms[:, *column])
        return work

    saving = count * width * costs.SCATTER_SAVING
    if (result := _tried(recorder, scatter, saving, "at went column by column")) is not None:
        x[...] = result
    return result is not None


def _tried(recorder: Recorder, work: Callable[[], Any], saving: int, note: str) -> Any:
    was_active, recorder.is_active = recorder.is_active, True
    recorder.protect()  # Or an exception from a signal's handler might be taken for NumPy's.
    try:
        with np.errstate(all="raise"):
            result = work()
    except _ERRORS:
        return None
    finally:
        if not was_active:
            recorder.finish()
    recorder.ledger.balance += saving
    if recorder.report is not None:
        recorder.report.notes[note] += 1
    return result
