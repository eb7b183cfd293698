"""The calls and subscripts for which a plain loop is quicker than NumPy's, and has the same bits.

They are given real arrays, once the work that feeds them is done. Each gives None or False to leave
the work to NumPy, which it does for any mistake.
"""

import math
from collections.abc import Callable
from types import NoneType
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import costs, late
from ..ir.maps import BOOL
from ..ir.operations import INVALID, OVERFLOW
from ..targets.cpu import twister
from ..targets.cpu.meaning import TARGET
from ..targets.cpu.twister import Kind
from ..targets.facade import FACADES
from ..trace.recorder import Recorder
from .base import accepts

if TYPE_CHECKING:
    from ..targets.cpu import histograms, routines, stacks
else:
    late.bind(
        globals(), "..targets.cpu.histograms", "..targets.cpu.routines", "..targets.cpu.stacks"
    )

_SCANS: dict[str, np.ufunc] = {"cumsum": np.add, "cumulative_sum": np.add}
_SCANS |= {"cumprod": np.multiply, "cumulative_prod": np.multiply}
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_INTEGERS, _NUMBERS = (int, np.int64), (int, np.int64, float, np.float64)


def computed(recorder: Recorder, name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    """The result of one of the `COMPUTING`. `f` is the function, or None for an array's method."""
    if not any(type(x) is np.ndarray and x.size >= costs.SMALL for x in args[:2]):
        return None
    owner = getattr(f, "__self__", None) if name == "accumulate" else f
    if owner is not None and not accepts(TARGET, owner, None):
        return None
    result = COMPUTING[name](name, owner, args, options)
    if result is not None:
        counted = result[0] if type(result) is tuple else result
        _credit(recorder, name, (args[0] if name in ("histogram", "median") else counted).size)
    return result


def _named(names: str, args: Any, options: dict[str, Any], count: int) -> dict[str, Any] | None:
    """A call's arguments, if the first so many are positional and it has no others than these."""
    known = names.split()
    if not count <= len(args) <= len(known) or options.keys() - known[len(args) :]:
        return None
    return dict(zip(known, args, strict=False)) | options


def _scan(name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    is_standard, ufunc = name.startswith("cumulative"), _SCANS.get(name, f)
    given = _named("x axis", args, options, 1)
    if not given or type(x := args[0]) is not np.ndarray or (is_standard and len(args) > 1):
        return None
    axis = given.get("axis", 0 if name == "accumulate" else None)
    if axis is None and name != "accumulate" and (x.ndim == 1 or not is_standard):
        x, axis = (x.reshape(-1), 0) if x.flags.c_contiguous else (x, None)
    if type(axis) is not int or not (x.size and -x.ndim <= axis < x.ndim):
        return None
    # NumPy's own loop along a row of integers is quick.
    is_slow = x.dtype.kind == "f" or axis % x.ndim < x.ndim - 1
    is_known = ufunc in routines.OPERATIONS
    return routines.scanned(ufunc, x, axis % x.ndim) if is_slow and is_known else None


def _nonzero(name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    is_long = len(args) == 1 and not options and args[0].shape[-1] >= costs.NONZERO_ROW
    return routines.nonzero(args[0]) if is_long and (name == "nonzero" or f is np.where) else None


def _search(name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    if name == "interp":
        is_plain = len(args) == 3 and not options
        return routines.searched(*args[1::-1], is_right=True, heights=args[2]) if is_plain else None
    if name == "searchsorted":
        given = _named("table keys side", args, options, 2) or {"side": None}
        side = given.get("side", "left")
        is_plain = type(side) is str and side in ("left", "right") and f in (None, np.searchsorted)
        return routines.searched(*args[:2], is_right=side == "right") if is_plain else None
    given = _named("keys table right", args, options, 2) or {"right": None}
    if type(right := given.get("right", False)) is not bool:
        return None
    return routines.searched(*args[1::-1], is_right=not right)


def _median(name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    """NumPy partitions at two or three places, and has vector code only for a single one."""
    if f is not np.median or len(args) != 1 or options or args[0].dtype not in (_SINGLE, _DOUBLE):
        return None
    values = args[0].flatten("K")
    values.partition(middle := values.size // 2)
    pair = [values[middle]] if values.size % 2 else [values[:middle].max(), values[middle]]
    # Which NaN or zero it gives depends on its order, and a huge sum may warn.
    is_plain = not np.isnan(values[middle:].max()) and all(1e-30 < abs(x) < 1e30 for x in pair)
    return np.mean(pair) if is_plain else None


def _histogram(name: str, f: Any, args: Any, options: dict[str, Any]) -> Any:
    given = _named("a bins range density weights", args, options, 1)
    if f is not np.histogram or not given or type(given.get("density")) not in (NoneType, bool):
        return None
    bins, ends = given.get("bins", 10), given.get("range")
    if ends is not None:
        # NumPy's own scalars would choose the dtype of the edges, and of each comparison.
        is_double = type(args[0]) is np.ndarray and args[0].dtype == _DOUBLE
        classes = _NUMBERS if is_double else (int, float)
        is_pair = type(ends) in (tuple, list) and len(ends) == 2
        if not (is_pair and all(type(n) in classes and -(2**53) < n < 2**53 for n in ends)):
            return None
    bins = int(bins) if type(bins) in _INTEGERS else bins
    found = histograms.histogram(args[0], bins, ends, given.get("weights"))
    if found is None or not given.get("density"):
        return found
    sums, edges = found
    return sums / np.diff(edges).astype(float) / sums.sum(), edges


COMPUTING: dict[str, Callable[[str, Any, Any, dict[str, Any]], Any]] = {
    **dict.fromkeys((*_SCANS, "accumulate"), _scan),
    **dict.fromkeys(("nonzero", "where"), _nonzero),
    **dict.fromkeys(("digitize", "interp", "searchsorted"), _search),
    "histogram": _histogram,
    "median": _median,
}


def product(recorder: Recorder, a: Any, b: Any) -> Any:
    """``a @ b``, for NumPy's arrays."""
    if (result := stacks.product(a, b)) is not None:
        _credit(recorder, "matmul", result.size * a.shape[-1] // costs.STACKED_TERMS)
    return result


def item(recorder: Recorder, x: Any, key: Any) -> Any:
    """``x[key]``."""
    if (result := routines.selected(x, key)) is not None:
        _credit(recorder, "getitem", len(result))
    return result


def with_indices(recorder: Recorder, key: Any, mask: Any) -> Any:
    """A key that has other parts beside this mask, with the mask's indices in its place.

    NumPy would find them too, in a way that is slow for several axes.
    """
    if mask.size < costs.MASKED or mask.ndim < 2:
        return key
    if (found := _nonzero("nonzero", None, (mask,), {})) is None:
        return key
    _credit(recorder, "nonzero", mask.size // 4)
    parts = key if type(key) is tuple else (key,)
    return tuple([x for part in parts for x in (found if part is mask else (part,))])


def assigns(recorder: Recorder, x: Any, key: Any, values: Any) -> bool:
    """Whether it has done ``x[key] = values``."""
    if type(key) is not np.ndarray or key.dtype != BOOL:
        return _scattered(recorder, None, x, key, values) is not None
    if key.size < costs.MASKED or (values := _like(x, values)) is None:
        return False
    if is_done := routines.assign(x, key, values):
        _credit(recorder, "setitem", key.size // 4)
    return is_done


def places(recorder: Recorder, x: Any, mask: Any, values: Any) -> bool:
    """The same for `place`."""
    are_arrays = type(x) is type(mask) is type(values) is np.ndarray
    is_plain = are_arrays and mask.dtype == BOOL and x.shape == mask.shape
    return is_plain and assigns(recorder, x, mask, values)


def left_of_at(recorder: Recorder, ufunc: Any, x: Any, key: Any, values: Any) -> Any:
    """If it has done ``ufunc.at``, tiny arguments for which NumPy's reports the same errors."""
    is_known = ufunc is np.add or ufunc is np.subtract
    if not is_known or (errors := _scattered(recorder, ufunc, x, key, values)) is None:
        return None
    huge, sign = np.finfo(np.float64).max, 1 if ufunc is np.add else -1
    table = np.array([[huge if errors & OVERFLOW else 0], [-np.inf if errors & INVALID else 0]])
    return table, np.arange(2), sign * np.abs(table)


def _scattered(recorder: Recorder, ufunc: Any, x: Any, key: Any, values: Any) -> int | None:
    keys = key if type(key) is tuple else (key,)
    if not keys or type(keys[0]) is not np.ndarray or keys[0].size < costs.SCATTERED:
        return None
    if {*map(type, (x, *keys))} != {np.ndarray} or not (x.size and len(keys) <= x.ndim):
        return None
    if any(k.shape != keys[0].shape or k.dtype.kind != "i" for k in keys):
        return None
    # NumPy is quick only for a vector, with values of its dtype.
    is_quick = x.ndim == 1 and (
        ufunc is None or type(values) not in (int, float) or x.dtype == type(values)
    )
    width = math.prod(x.shape[len(keys) :])
    if is_quick or width > costs.SCATTERED_ROW or (values := _like(x, values)) is None:
        return None
    if (errors := routines.scatter(ufunc, x, keys, values)) is not None:
        _credit(recorder, "at" if ufunc else "setitem", keys[0].size * width)
    return errors


def _like(x: Any, values: Any) -> Any:
    """The values as an array of the same dtype, if that changes none of them."""
    if type(x) is not np.ndarray or x.dtype.kind not in "biufc":
        return None
    if type(values) is np.ndarray or type(values) is x.dtype.type:
        return np.asarray(values) if values.dtype == x.dtype else None
    is_number = type(values) is int or (type(values) is float and x.dtype.kind == "f")
    if not (is_number and x.itemsize >= 4 and x.dtype.kind in "if" and abs(values) < 2**24):
        return None
    return array if (array := np.asarray(values, x.dtype)).item() == values else None


# Each of `numpy.random`'s functions, with its arguments. Without any named, they are the shape.
_DRAWS = {
    **dict.fromkeys(("random", "random_sample"), (Kind.uniform, "size")),
    "rand": (Kind.uniform, ""),
    "uniform": (Kind.uniform, "low high size"),
    "randn": (Kind.normal, ""),
    "standard_normal": (Kind.normal, "size"),
    "normal": (Kind.normal, "loc scale size"),
    "randint": (Kind.randint, "low high size"),
}


def drawn(recorder: Recorder, f: Any, args: Any, options: dict[str, Any]) -> Any:
    """The result of a method of a generator of random numbers."""
    if f.__name__ not in _DRAWS or FACADES:  # There the numbers go to the device.
        return None
    kind, names = _DRAWS[f.__name__]
    given = _named(names, args, options, 0) if names or options else {"size": args}
    least = costs.DRAWN_UNIFORMLY if kind is Kind.uniform else costs.DRAWN
    if not (given and _has(given.get("size"), least) and (numbers := _parameters(kind, given))):
        return None
    result = twister.drawn(f.__self__, kind, *numbers, given["size"])
    if result is not None:
        _credit(recorder, f.__name__, result.size)
    return result


def _parameters(kind: Kind, given: dict[str, Any]) -> tuple[Any, Any] | None:
    first, second = given.get("low", given.get("loc", 0)), given.get("high", given.get("scale", 1))
    if kind is Kind.randint and given.get("high") is None:
        first, second = 0, first
    classes = _INTEGERS if kind is Kind.randint else _NUMBERS
    if not all(type(n) in classes and -(2**31) < n < 2**31 for n in (first, second)):
        return None
    if kind is Kind.randint:
        is_spread = "low" in given and second - first > 1
        return (int(first), int(second)) if is_spread else None
    return (float(first), float(second)) if second > (0 if kind is Kind.normal else first) else None


def _has(shape: Any, least: int) -> bool:
    lengths = shape if type(shape) in (tuple, list) else (shape,)
    is_shape = all(type(n) in _INTEGERS and n > 0 for n in lengths)
    return is_shape and least <= math.prod(map(int, lengths)) < 2**40


def _credit(recorder: Recorder, name: str, size: int) -> None:
    recorder.ledger.balance += size * costs.ROUTINE_SAVING
    if recorder.report is not None:
        recorder.report.notes[f"{name} took a plain loop in place of NumPy's"] += 1
