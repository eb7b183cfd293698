"""How arrays lie in memory. A window's places say where NumPy would have put each element."""

from __future__ import annotations

import dataclasses
import math
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np

from .._core._array import Array, hold, read_only
from .._core._dtypes import DOUBLES, as_dtype
from .._core._loans import strided
from .._core._reinterpreting import owner_of
from .common import as_array, xp
from .flatiter import flatiter
from .shaping import is_contiguous

__all__ = "broadcast isfortran may_share_memory require shares_memory".split()


def strides(x: Array) -> tuple[int, ...]:
    if x._dtype in DOUBLES:
        return x._held.strides  # type: ignore[no-any-return]
    return tuple(step * x.itemsize * bool(x.size) for step in x._layout().steps)


def base(x: Array) -> Array | None:
    if x._dtype not in DOUBLES:
        owner = owner_of(x)
        face = owner._face() if hasattr(owner, "_face") else None
        return None if x is owner or x is face else owner if face is None else face
    if not isinstance(memory := x._held.base, np.ndarray) or memory.dtype not in DOUBLES:
        return None
    if getattr(x, "_base", None) is None:
        x._base = hold(memory, as_dtype(memory.dtype))._as_true_array()
    return x._base


class flags:
    """``x.flags``. Of them, `writeable` can be set."""

    __slots__ = ("_x",)
    aligned, writebackifcopy = True, False

    def __init__(self, x: Array) -> None:
        self._x = x

    c_contiguous = contiguous = property(lambda self: is_contiguous(self._x))
    f_contiguous = fortran = property(lambda self: is_contiguous(self._x.T))
    owndata = property(lambda self: base(self._x) is None)
    forc = property(lambda self: self.f_contiguous or self.c_contiguous)
    fnc = property(lambda self: self.f_contiguous and not self.c_contiguous)
    behaved = property(lambda self: self.writeable)
    carray = property(lambda self: self.writeable and self.c_contiguous)
    farray = property(lambda self: self.writeable and self.fnc)

    @property
    def writeable(self) -> bool:
        x = self._x
        return bool(x._held.flags.writeable if x._dtype in DOUBLES else x._layout().writable)

    @writeable.setter
    def writeable(self, value: Any) -> None:
        x = self._x
        if x._dtype in DOUBLES:
            x._held.flags.writeable = value
        elif not value:
            if id(x) not in read_only:
                read_only[id(x)] = weakref.finalize(x, read_only.pop, id(x))
        elif id(x) in read_only:
            read_only.pop(id(x)).detach()
        elif not self.writeable:
            if id(x._root()) in read_only or x._window.places.may_overlap():
                raise ValueError(
                    "this view cannot be made writable: its base is not, or its elements overlap"
                )
            x._window = dataclasses.replace(x._window, writable=True)

    def __getitem__(self, key: str) -> bool:
        return getattr(self, _attribute(key))  # type: ignore[no-any-return]

    def __setitem__(self, key: str, value: Any) -> None:
        if _attribute(key) != "writeable":
            raise KeyError(f"the flag {key!r} cannot be set")
        self.writeable = value

    def __eq__(self, other: Any) -> bool:
        if not hasattr(other, "c_contiguous"):
            return NotImplemented
        return all(self[name] == other[name] for name in _SHOWN)

    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return "".join(f"  {name} : {self[name]}\n" for name in _SHOWN)


_SHOWN = "C_CONTIGUOUS F_CONTIGUOUS OWNDATA WRITEABLE ALIGNED WRITEBACKIFCOPY".split()
_SHORT = dict(zip("CFOWAX", _SHOWN, strict=True)) | {"B": "BEHAVED", "CA": "CARRAY", "FA": "FARRAY"}


def _attribute(key: str) -> str:
    name = _SHORT.get(key, key)
    if not (isinstance(name, str) and name.isupper() and name.lower() in dir(flags)):
        raise KeyError(f"there is no flag {key!r}")
    return name.lower()


def setflags(x: Array, write: Any = None, align: Any = None, uic: Any = None) -> None:
    if uic or (align is not None and not align):
        raise ValueError("of the flags of an array of the MLX namespace, only write= can be set")
    if write is not None:
        flags(x).writeable = write


def isfortran(a: Any) -> bool:
    """Whether an array lies in Fortran's order, and not in C's as well."""
    return a.flags.fnc  # type: ignore[no-any-return]


def require(a: Any, dtype: Any = None, requirements: Any = None, *, like: Any = None) -> Any:
    """An array that has these flags, such as ``"CW"``, copied only if it has to be."""
    given = {word.upper() for word in requirements or ()} - {"E", "ENSUREARRAY"}
    wanted = {_attribute(word) for word in given}
    orders = {name[0].upper() for name in wanted} & {"C", "F"}
    if len(orders) > 1:
        raise ValueError("an array cannot be required to have both the orders 'C' and 'F'")
    x = xp.asarray(a, dtype, order := min(orders, default="A"))
    is_fit = x is not a and "owndata" in wanted and not shares_memory(x, a)
    wanted -= {"owndata"} if is_fit else set()
    return x if all(getattr(x.flags, name) for name in wanted) else x.copy(order)


def _sharing(own: Any, a: Any, b: Any, **options: Any) -> bool:
    """NumPy's function looks only at addresses, so it can be given made-up ones."""
    if _is_in_mlx(a) and _is_in_mlx(b):
        return owner_of(a) is owner_of(b) and own(_outline(a), _outline(b), **options)
    return own(_on_host(a), _on_host(b), **options)  # type: ignore[no-any-return]


def _is_in_mlx(x: Any) -> bool:
    return type(x) is Array and x._dtype not in DOUBLES


def _outline(x: Array) -> Any:
    address = 4096 + x._layout().places.offset * x.itemsize
    layout = {"shape": x.shape, "strides": strides(x), "typestr": x._dtype.str}
    return SimpleNamespace(__array_interface__=layout | {"data": (address, True), "version": 3})


def _on_host(x: Any) -> Any:
    if not _is_in_mlx(x):
        return x._held if type(x) is Array else x
    loan = getattr(owner_of(x), "_loan", None)
    return np.empty(0) if loan is None else strided(loan.memory, x._dtype, x._layout())


def shares_memory(a: Any, b: Any, /, max_work: int = -1) -> bool:
    """Whether a write to one array can change the other."""
    return _sharing(np.shares_memory, a, b, max_work=max_work)


def may_share_memory(a: Any, b: Any, /, max_work: int = 0) -> bool:
    """Whether the spans of memory of two arrays overlap."""
    return _sharing(np.may_share_memory, a, b, max_work=max_work)


class broadcast:
    """The shape that arrays broadcast to, and an iterator over their elements side by side."""

    def __init__(self, *arrays: Any) -> None:
        views = xp.broadcast_arrays(*map(as_array, arrays))
        self.iters = tuple(map(flatiter, views))
        self.shape = views[0].shape if views else ()
        self.nd = self.ndim = len(self.shape)
        self.size, self.numiter, self.index = math.prod(self.shape), len(views), 0

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return self

    def __next__(self) -> tuple[Any, ...]:
        if self.index == self.size:
            raise StopIteration
        self.index += 1
        return tuple(map(next, self.iters))

    def reset(self) -> None:
        self.index = 0
        for each in self.iters:
            each.index = 0
