"""Sorting and searching. The sort is always stable, which suits every `kind`."""

from __future__ import annotations

from typing import Any

from .._core._array import Array
from .._core._convert import as_scalar, to_array
from .._core._dtypes import complex64
from .._core._shapes import as_axis
from .common import as_array, routed, setting, xp

__all__ = "argpartition argsort lexsort partition searchsorted sort sort_complex".split()


def _check(kind: str | None, order: Any, stable: bool | None = None) -> None:
    if kind is not None and not isinstance(kind, str):
        raise TypeError(f"kind is the name of a sort, not {kind!r}")
    if kind is not None and kind.strip()[:1].lower() not in ("h", "m", "q", "s"):
        raise ValueError(f"kind is 'quicksort', 'mergesort', 'heapsort' or 'stable', not {kind!r}")
    if kind is not None and stable is not None:
        raise ValueError("kind and stable both choose the sort; give one of them")
    if order is not None:
        raise ValueError("order= names the fields of a record, and these arrays have none")


def sort(
    a: Any,
    axis: Any = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    _check(kind, order, stable)
    return xp.sort(a, axis=axis, descending=descending)


def argsort(
    a: Any,
    axis: Any = -1,
    kind: str | None = None,
    order: Any = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> Any:
    _check(kind, order, stable)
    return xp.argsort(a, axis=axis, descending=descending)


def _with_places(x: Any, kth: Any, axis: int | None, kind: str) -> Any:
    if kind != "introselect":
        raise ValueError(f"the only kind of partition is 'introselect', not {kind!r}")
    places, length = setting("kth", kth), x.shape[axis or 0]
    if places.dtype.kind == "b" or places.ndim > 1:
        raise ValueError(f"kth is an index or a sequence of them, not {kth!r}")
    if places.dtype.kind not in "iu":
        raise TypeError(f"kth must be of integers, not {places.dtype}")
    if x.size and ((places < -length) | (places >= length)).any():
        raise ValueError(f"kth={kth} is out of bounds for a length of {length}")
    return x


def partition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Any:
    """A copy in which element `kth` has its sorted place. Here all the others have theirs too."""
    return _with_places(sort(a, axis, None, order), kth, axis, kind)


def argpartition(
    a: Any, kth: Any, axis: int | None = -1, kind: str = "introselect", order: Any = None
) -> Any:
    """The indices that `partition` takes."""
    return _with_places(argsort(a, axis, None, order), kth, axis, kind)


def lexsort(keys: Any, axis: int = -1) -> Any:
    """The indices that sort by the last key, then by the one before it, and so on."""
    keys = list(map(as_array, keys))
    if not keys:
        raise TypeError("lexsort needs at least one key")
    if len(shapes := {key.shape for key in keys}) > 1:
        raise ValueError(f"the keys must have one shape, and have {sorted(shapes)}")
    if not keys[0].ndim:
        return as_scalar(to_array(0))
    order = xp.argsort(keys[0], axis=(axis := as_axis(axis, keys[0].ndim)))
    for key in keys[1:]:
        finer = xp.argsort(xp.take_along_axis(key, order, axis=axis), axis=axis)
        order = xp.take_along_axis(order, finer, axis=axis)
    return order


def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    return xp.searchsorted(a, v, side=side, sorter=sorter)


@routed
def sort_complex(a: Array) -> Any:
    """Sorted by real and then imaginary parts, as complex numbers."""
    return to_array(xp.sort(a), complex64)
