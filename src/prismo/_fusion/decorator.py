"""`fuse` itself."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, update_wrapper
from types import FunctionType
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, overload

import numpy as np

from .callables import ClassMethod, Function, at_its_name, copied, is_method
from .capture.twin import runs_later
from .importlib_bootstrap_like import wrapper
from .running import Runner

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Fused(Protocol[P, R_co]):
    """A function that `fuse` has decorated."""

    __name__: str
    __wrapped__: Callable[P, Any]

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> str:
        """Run the function, and report each kernel's source and each break or bypass."""

    @overload
    def __get__(self, instance: None, owner: type | None = None, /) -> Self: ...
    @overload
    def __get__(
        self: Fused[Concatenate[Any, Q], R], instance: object, owner: type | None = None, /
    ) -> Fused[Q, R]: ...


class _Decorator(Protocol):
    def __call__(self, f: Callable[P, R], /) -> Fused[P, R]: ...


@overload
def fuse(f: Callable[P, R], *, min_size: int | None = None) -> Fused[P, R]: ...
@overload
def fuse(*, min_size: int | None = None) -> _Decorator: ...
def fuse(f: Any = None, *, min_size: int | None = None) -> Any:
    """Make a function's array work run as generated kernels.

    This changes only the speed. The function runs on every call, and its work on arrays is
    recorded wherever it finds them. What a kernel cannot do runs eagerly in the middle, and a
    function that gains nothing is simply called. ``f.explain(*args)`` runs it too, and returns a
    report of the kernels and the breaks. ``PRISMO_FUSE=0`` turns fusion off.

    Parameters
    ----------
    min_size
        Operations on arrays of this many elements, and on their views, are recorded. By default
        an operation must have 8,192 elements itself. With 0, the function is always recorded.

    Examples
    --------
    >>> @fuse(min_size=0)
    ... def smooth(u):
    ...     return (u[2:] + 2 * u[1:-1] + u[:-2]) / 4
    >>> smooth(np.asarray([0.0, 4.0, 0.0, 8.0]))
    array([2., 3.])
    """
    min_size = None if min_size is None else _checked(min_size)
    if f is None:
        return partial(fuse, min_size=min_size)
    if isinstance(f, staticmethod | classmethod):
        kind = ClassMethod if type(f) is classmethod else type(f)
        return kind(fuse(f.__func__, min_size=min_size))
    if not callable(f):
        raise TypeError(f"fuse takes a function, not {f!r}; a size goes in as min_size=")
    is_named = type(f) is not FunctionType or at_its_name(f) is f
    f = f.func if type(f) is Function else f
    runner = Runner(f, min_size)
    fused: Any
    if not runs_later(f):
        fused = wrapper(runner)
    else:  # It stays a generator or coroutine function.
        fused = copied(f) if type(f) is FunctionType else partial(f)
    vars(update_wrapper(fused, f))["explain"] = runner.explain
    return Function(fused) if type(fused) is FunctionType and (is_named or is_method(f)) else fused


def _checked(min_size: Any) -> int:
    if isinstance(min_size, float | np.floating) and float(min_size).is_integer():
        min_size = int(min_size)  # As in min_size=1e6.
    if isinstance(min_size, bool) or not hasattr(min_size, "__index__"):
        raise TypeError(f"min_size is a number of elements or None, not {min_size!r}")
    if operator.index(min_size) < 0:
        raise ValueError(f"min_size cannot be negative, and is {min_size}")
    return operator.index(min_size)
