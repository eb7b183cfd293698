"""`errstate`. Metal has no flags for floating-point errors, so by default they are ignored.

When asked for them, each operation waits for its result. If that has a value which an error would
have left, NumPy repeats the operation, and raises, warns or calls as it does for its own.
"""

from __future__ import annotations

import functools
import inspect
import weakref
from contextlib import ExitStack
from typing import Any

import mlx.core as mx
import numpy as np

from .._core import _engine
from .._core._array import Array, adopt, hold
from .._core._dtypes import DOUBLES
from .._core._float_errors import modes, watchers
from .common import Function, known, xp

__all__ = ["errstate", "geterr", "geterrcall", "seterr", "seterrcall"]

geterrcall, seterrcall = np.geterrcall, np.seterrcall

_ON_INTEGERS = frozenset("astype divmod floor_divide floordiv fmod mod remainder".split())
"""The functions whose errors leave no mark in a result of integers."""
_UNCHECKED = ("random", "_random", "_stream", "testing")
"""prismo's modules of these names compute values that they do not use."""


class _Modes(dict[str, Any]):
    """A subclass, so that its end can be noticed: a task may keep it beyond its `errstate`."""


def geterr() -> dict[str, Any]:
    """What is done on each kind of floating-point error."""
    return dict(modes.get() or dict.fromkeys(np.geterr(), "ignore"))


def _changed(**changes: Any) -> _Modes | None:
    with np.errstate(**geterr()), np.errstate(**changes):
        new = _Modes(np.geterr())
    if set(new.values()) == {"ignore"}:
        return None
    watchers.add(id(new))
    weakref.finalize(new, watchers.discard, id(new))
    return new


def seterr(
    all: Any = None, divide: Any = None, over: Any = None, under: Any = None, invalid: Any = None
) -> dict[str, Any]:
    """Set what is done on floating-point errors, and return what was."""
    before = geterr()
    modes.set(_changed(all=all, divide=divide, over=over, under=under, invalid=invalid))
    return before


class errstate:
    """Set what is done on floating-point errors for a while, here and in NumPy."""

    def __init__(self, **changes: Any) -> None:
        np.errstate(**changes)
        self._changes, self._exits = changes, ExitStack()

    def __call__(self, function: Function) -> Function:
        @functools.wraps(function)
        def within(*args: Any, **options: Any) -> Any:
            with errstate(**self._changes):
                return function(*args, **options)

        return within

    def __enter__(self) -> None:
        new = _changed(**self._changes)
        self._exits.enter_context(np.errstate(**self._changes))
        self._exits.callback(modes.reset, modes.set(new))

    def __exit__(self, *exception: object) -> None:
        self._exits.close()


def checked(function: Function, numpy_s: Function, args: Any, options: Any) -> Any:
    """Call a function of the namespace, and report the errors that NumPy's has on the same call."""
    wanted = modes.get()
    token = modes.set(None)
    try:
        before = _mapped(_kept, (args, options))
        result = function(*args, **options)
        found = [args[0]] if result is None else result if type(result) is tuple else [result]
        arrays = [x for x in found if type(x) is Array and not _is_view(x, args)]
        if any(_is_suspect(x, numpy_s.__name__, wanted) for x in arrays) and not _is_unchecked():
            # Here integers are computed on as float32, which overflows sooner than a double.
            is_single = len(args) == 1 and not options and arrays[0]._dtype.kind == "f"
            dtype = arrays[0]._dtype if is_single and isinstance(numpy_s, np.ufunc) else None
            args, options = _mapped(lambda x: _on_host(x, dtype), before)
            with np.errstate(**wanted):
                numpy_s(*args, **options)
        return result
    finally:
        modes.reset(token)


def _mapped(change: Function, value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(_mapped(change, item) for item in value)
    if type(value) is dict:
        return {key: _mapped(change, item) for key, item in value.items()}
    return change(value) if type(value) is Array else value


def _kept(x: Array) -> Array:
    """The values as they are now, since the call may write to them."""
    if x._dtype in DOUBLES:
        values = x._held.copy() if x._held.flags.writeable else x._held
        return hold(values, x._dtype)._of_the_kind(x)
    with _engine.lock, mx.stream(_engine.stream):
        return adopt(x._mlx(any_size=True), x._dtype)._of_the_kind(x)


def _on_host(x: Array, dtype: Any) -> Any:
    values = np.array(x._host(), dtype if x._dtype.kind in "biu" else None)
    return values[()] if x._is_scalar else values


def _is_view(x: Array, args: Any) -> bool:
    if x._dtype in DOUBLES:
        return not x._held.flags.writeable
    return any(type(y) is Array and y is not x and y._root() is x._root() for y in args)


def _is_suspect(x: Array, name: str, wanted: _Modes) -> bool:
    if x._dtype.kind not in "fc":
        return (name in _ON_INTEGERS or x._is_scalar) and known(x) is not None
    marks = ~xp.isfinite(x)
    if wanted["under"] != "ignore":
        marks = marks | (xp.abs(x) < float(np.finfo(x._dtype).tiny))
    return bool(known(xp.any(marks)))


def _is_unchecked() -> bool:
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        package, *path = frame.f_globals.get("__name__", "").split(".")
        if package == "prismo" and any(name in _UNCHECKED for name in path):
            return True
    return False
