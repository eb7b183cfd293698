"""Calls of NumPy's that are another way to write a subscript, or that take a list as an array."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from ..ir.nodes import Select
from ..rules.elementwise import Elementwise
from ..rules.indexing import is_mask, shape_of
from ..rules.rearranging import LISTED
from ..rules.ufuncs import recorded_where
from ..trace.pending import Pending
from .session import Session
from .subscripts import assigned, selected

CONVERTING = np.array, np.asarray
_REDUCING = attrgetter(
    *"""all amax amin any argmax argmin max mean min prod std sum var linalg.norm add.reduce
    logical_and.reduce logical_or.reduce maximum.reduce minimum.reduce multiply.reduce""".split()
)(np)
_COPY = Elementwise("positive", np.positive)


def stacked(s: Session, f: Callable[..., Any], values: Sequence[Any]) -> Any:
    """The first argument, a list or tuple, as the array that `f` would make of it; or None."""
    items = values[0]
    if not (items and type(items[0]) in (np.ndarray, Pending) and s.recorder.wants(items[:1])):
        return None
    if f in _REDUCING or (f in CONVERTING and len(values) == 1):
        return LISTED.call(s.recorder, (items,), {})
    return None


def extracted(s: Session, mask: Any, array: Any) -> Any:
    """The result of `extract`, if it is recorded."""
    is_plain = _is_numpy_s(s, array) and _covers(s, mask, array)
    return selected(s, array, mask) if is_plain else None


def assigns(s: Session, name: str, args: Sequence[Any], options: dict[str, Any]) -> bool:
    """Whether it has recorded `fill`, `copyto`, `place` or `putmask`."""
    out, value = args[0], args[-1]
    if type(out) is not np.ndarray or not _fits(s, value, out.dtype):
        return False
    is_array = type(value) in (np.ndarray, Pending)
    if len(args) == 3 and name in ("place", "putmask") and not options:
        is_selection = type(value) is Pending and isinstance(value.node, Select)
        if (is_array and not (is_selection and name == "place")) or not _covers(s, args[1], out):
            return False
        return assigned(s, value, out, args[1]) is None
    if len(args) != 2 or not (name == "copyto" or (name == "fill" and not (is_array or options))):
        return False
    if options.keys() != {"where"}:
        return not options and assigned(s, value, out, ...) is None
    if not is_array:
        mask = options["where"]
        return _covers(s, mask, out) and assigned(s, value, out, mask) is None
    is_large = s.recorder.wants((out,))
    return is_large and recorded_where(s.recorder, _COPY, (value, out), options) is not None


def _is_numpy_s(s: Session, x: Any) -> bool:
    if type(x) is Pending and x.node is not None:
        return s.recorder.target.array_class is np.ndarray
    return type(x.array if type(x) is Pending else x) is np.ndarray


def _covers(s: Session, mask: Any, array: Any) -> bool:
    return _is_numpy_s(s, mask) and is_mask(mask) and () != shape_of(mask) == shape_of(array)


def _fits(s: Session, value: Any, dtype: np.dtype[Any]) -> bool:
    """Whether it needs no cast, about which these functions and an assignment might disagree."""
    if type(value) in (bool, int, float):
        return dtype.kind in {bool: "biuf", int: "iuf", float: "f"}[type(value)]
    if _is_numpy_s(s, value):
        return bool(
            ((value.node or value.array) if type(value) is Pending else value).dtype == dtype
        )
    return type(value) is dtype.type
