"""Single elements as NumPy's scalars, for a script that takes the namespace for NumPy.

An operation of MLX's for each would be a hundred times as slow as NumPy. So after a streak of them
with no other work in between, the array's contents go on loan, until other work wants them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _engine, _subscript
from ._array import Array
from ._loans import lent
from ._pending import backlog, traces

_INDICES = frozenset((int, np.int32, np.int64))
_LEAST_STREAK = 8
_PER_ELEMENT = 256 << 10
"""The bytes that could be copied in the time that MLX takes for one element."""


class _Streak:
    length = 0
    load = 0
    """The backlog's after the last of them. Any other work changes that."""


_streak = _Streak()


def is_element(x: Array, key: Any) -> bool:
    parts = key if type(key) is tuple else (key,)
    return _INDICES.issuperset(map(type, parts)) and 0 < len(parts) == len(x.shape) and not traces


def element(x: Array, key: Any) -> Any:
    with _engine.lock:
        if (values := _on_host(x)) is not None:
            return values[key]
        value = x._host()[key] if x._held is not None else _subscript.getitem(x, key)._host()[()]
        _streak.load = backlog.load
        return value


def set_element(x: Array, key: Any, number: Any) -> None:
    x._check_writable()
    with _engine.lock:
        if (values := _on_host(x)) is not None:
            values[key] = number
        else:
            _subscript.setitem(x, key, number)
            _streak.load = backlog.load


def _on_host(x: Array) -> NDArray[Any] | None:
    """Its memory, if that is NumPy's, or by now had better be."""
    if type(x._held) is np.ndarray:
        return x._held
    if type(root := x._root()) is not Array:
        return None
    if root._held is not None:
        _streak.length = _streak.length + 1 if _streak.load == backlog.load else 0
        if _streak.length < _LEAST_STREAK + root._held.nbytes // _PER_ELEMENT or root._is_scalar:
            return None
        lent(x, "indexing")
    return root._loan.kept_part(x._window) if root._held is None else None
