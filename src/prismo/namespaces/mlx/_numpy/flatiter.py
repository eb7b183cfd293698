"""``x.flat``."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import duplicate
from .._core._posing import declare, is_meant
from .common import xp
from .picking import assign_flat

__all__ = ["flatiter"]


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[flatiter, Any], Any]:
    return lambda self, other: compare(self[:], other)


class flatiter:
    """An array's elements in C order, to go through, to read or to write."""

    def __init__(self, base: Array) -> None:
        self.base, self.index = base, 0

    @property
    def coords(self) -> tuple[int, ...]:
        return self._place(self.index)

    def _place(self, number: int) -> tuple[int, ...]:
        inner = []
        for length in self.base.shape[:0:-1]:
            number, rest = divmod(number, length or 1)
            inner.append(rest)
        return (number, *inner[::-1])[: self.base.ndim]

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.index >= len(self):
            raise StopIteration
        self.index += 1
        return self[self.index - 1]

    def _element(self, key: Any) -> tuple[int, ...] | None:
        """Where one element is, so that a view need not be flattened for it."""
        is_inside = type(key) is int and -len(self) <= key < len(self)
        return self._place(key % len(self)) if is_inside else None

    def __getitem__(self, key: Any) -> Any:
        if (place := self._element(key)) is not None:
            return self.base[place]
        return declare(duplicate(xp.reshape(self.base, (-1,))[_checked(key)]), is_meant(self.base))

    def __setitem__(self, key: Any, values: Any) -> None:
        if (place := self._element(key)) is not None:
            self.base[place] = values
        elif type(key) is tuple and not key:
            raise IndexError("x.flat[()] cannot be assigned to; use x.flat[:]")
        else:
            assign_flat(self.base, _checked(key), values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self[:], dtype)

    def copy(self) -> Any:
        return self[:]

    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __hash__ = None  # type: ignore[assignment]


def _checked(key: Any) -> Any:
    parts = key if type(key) is tuple else (key,)
    if len(parts) > 1 or any(part is None for part in parts):
        raise IndexError(f"x.flat has one axis, and takes one index other than None, not {key!r}")
    if isinstance(key, list) and key and all(type(item) is bool for item in key):
        raise IndexError("x.flat takes a mask as an array, and not as a list")
    return key
