"""A value that has been recorded and not yet computed."""

from __future__ import annotations

from types import NoneType
from typing import Any
from weakref import ref

import numpy as np

from ..ir.maps import Move, moved
from ..ir.nodes import Node

_NO_ARRAYS = NoneType, np.generic, tuple


class Pending:
    """It has a `node` until it gets memory, and from then on an `array`.

    One is made for every operation, so it has no `__init__`, and only views set the defaults.
    """

    node: Node | None
    array: Any = None
    size = 1 << 200
    """Larger than any limit while it has no array, so that work on it goes on being recorded."""
    parent: Pending | None = None
    """What this is a view of, by `move`."""
    move: Move
    views: tuple[ref[Pending], ...] = ()

    def root(self) -> Pending:
        root = self
        while root.parent is not None:
            root = root.parent
        return root

    def become(self, array: Any) -> None:
        """It may be a NumPy scalar, a tuple of indices, or None if the call failed."""
        is_array = type(array) is np.ndarray or not isinstance(array, _NO_ARRAYS)
        self.node, self.array, self.size = None, array, array.size if is_array else -1
        if self.views:
            for weak in self.views:
                if (view := weak()) is not None:
                    view.parent = None
                    view.become(None if array is None else moved(array, view.move))
            self.views = ()

    def real(self) -> Any:
        if self.array is None:
            raise RuntimeError("this array has no values: the fused call that made it failed")
        return self.array

    # A post-mortem may come across one.

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self.real(), dtype=dtype, copy=copy)

    def __repr__(self) -> str:
        if self.node is None:
            return repr(self.array)
        return f"<pending {self.node.dtype} array of shape {self.node.shape}>"


class Spent:
    """In the place of a variable's value that the function does not read again.

    It holds the value until the next flush, which does not compute it.
    """

    __slots__ = ("value",)
    value: Pending | None

    def _refuse(self, *args: Any, **options: Any) -> Any:
        raise RuntimeError(
            "fuse did not compute this variable, since the function does not read it again; "
            "pass it as an argument, and not by its name"
        )

    __array__ = __getitem__ = __iter__ = __len__ = __add__ = __mul__ = _refuse

    def __repr__(self) -> str:
        return "<no longer needed>"
