"""The array's methods and attributes beyond the standard. Their names and meanings are NumPy's."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

from ._styles import beyond


def _like(name: str) -> Callable[..., Any]:
    """The method that is the namespace's function of this name."""

    def method(self: Any, /, *args: Any, **options: Any) -> Any:
        return getattr(sys.modules["prismo.namespaces.mlx"], name)(self, *args, **options)

    method.__name__, method.__doc__ = name, f"``xp.{name}(x, ...)``."
    return method


def _own(name: str, module: str = "methods") -> Callable[..., Any]:
    """One that differs from any function. It is in a module of `_numpy`."""

    def method(self: Any, /, *args: Any, **options: Any) -> Any:
        return getattr(beyond(module), name)(self, *args, **options)

    method.__name__, method.__doc__ = name, f"As NumPy's ``ndarray.{name}``."
    return method


def _assigning(name: str) -> Callable[[Any, Any], None]:
    def assign(self: Any, value: Any) -> None:
        getattr(self, name)[...] = value

    return assign


class Methods:
    __slots__ = ()
    _dtype: Any
    shape: Any

    all = _like("all")
    any = _like("any")
    argmax = _like("argmax")
    argmin = _like("argmin")
    argpartition = _like("argpartition")
    argsort = _like("argsort")
    choose = _like("choose")
    cumprod = _like("cumprod")
    cumsum = _like("cumsum")
    diagonal = _like("diagonal")
    dot = _like("dot")
    max = _like("max")
    mean = _like("mean")
    min = _like("min")
    nonzero = _like("nonzero")
    prod = _like("prod")
    put = _like("put")
    ravel = _like("ravel")
    repeat = _like("repeat")
    round = _like("round")
    searchsorted = _like("searchsorted")
    squeeze = _like("squeeze")
    std = _like("std")
    sum = _like("sum")
    swapaxes = _like("swapaxes")
    take = _like("take")
    trace = _like("trace")
    var = _like("var")

    astype = _own("astype")
    byteswap = _own("byteswap")
    clip = _own("clip")
    compress = _own("compress")
    conj = conjugate = _own("conj")
    copy = _own("copy")
    dump = _own("dump")
    dumps = _own("dumps")
    fill = _own("fill")
    flatten = _own("flatten")
    getfield = _own("getfield")
    partition = _own("partition")
    reshape = _own("reshape")
    resize = _own("resize")
    setfield = _own("setfield")
    setflags = _own("setflags", "memory")
    sort = _own("sort")
    tobytes = _own("tobytes")
    tofile = _own("tofile")
    transpose = _own("transpose")
    view = _own("view")

    base = property(_own("base", "memory"))
    ctypes = property(_own("ctypes"))
    data = property(_own("data"))
    flags = property(_own("flags", "memory"))
    flat = property(_own("flatiter", "flatiter"), _assigning("flat"))
    strides = property(_own("strides", "memory"))
    imag = property(_like("imag"), _own("set_imag"))
    real = property(_like("real"), _assigning("real"))

    @property
    def itemsize(self) -> int:
        return self._dtype.itemsize  # type: ignore[no-any-return]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.itemsize
