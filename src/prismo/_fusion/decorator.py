"""`fuse` itself: deciding whether to record a call, and the call's way in and out."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Hashable
from functools import lru_cache, partial, wraps
from importlib import import_module
from typing import Any, Concatenate, ParamSpec, Protocol, Self, TypeVar, cast, overload

import numpy as np

from .. import _runtimes
from .._values.deferred import Deferred
from .capture.no_source import watching
from .capture.no_source.containers import PLAIN, Arguments, items_of
from .capture.no_source.stand_in import StandIn
from .report import Report
from .targets.base import Backend
from .trace.recorder import Recording

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)

# Recording costs about 10 microseconds for each operation, which a kernel saves on arrays of
# this size. `tests/benchmarks/fusion.py sizes` measures it.
MIN_BYTES = 768 << 10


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
    ) -> Callable[Q, R]: ...


class _Decorator(Protocol):
    def __call__(self, f: Callable[P, R], /) -> Fused[P, R]: ...


@overload
def fuse(f: Callable[P, R], *, min_size: int | None = None) -> Fused[P, R]: ...
@overload
def fuse(*, min_size: int | None = None) -> _Decorator: ...
def fuse(f: Any = None, *, min_size: int | None = None) -> Any:
    """Make a function's elementwise chains and stencils run as generated kernels.

    For array code this changes only the speed. The function runs on every call, with stand-ins
    for the arrays among its arguments. What a kernel cannot do runs eagerly in the middle.
    ``f.explain(*args)`` runs it too, and returns a report of the kernels and the breaks.

    Parameters
    ----------
    min_size
        A call is recorded if one of its arrays has this many elements. By default it takes an
        array of 768 KiB, below which recording costs more than it saves.

    Examples
    --------
    >>> @fuse(min_size=0)
    ... def smooth(u):
    ...     return (u[2:] + 2 * u[1:-1] + u[:-2]) / 4
    >>> smooth(np.asarray([0.0, 4.0, 0.0, 8.0]))
    array([2., 3.])
    """
    min_bytes, min_count = (MIN_BYTES, 0) if min_size is None else (0, _checked(min_size))
    if f is None:
        return partial(fuse, min_size=min_size)
    if isinstance(f, staticmethod | classmethod):
        return type(f)(fuse(f.__func__, min_size=min_size))
    if not callable(f):
        raise TypeError(f"fuse takes a function, not {f!r}; a size goes in as min_size=")
    ndarray, floor = np.ndarray, max(min_bytes, min_count)  # An element has a byte at least.

    @wraps(f)
    def fused(*args: Any, **options: Any) -> Any:
        # This loop is all that a call with small NumPy arrays pays.
        for arg in args:
            if type(arg) is ndarray:
                if arg.nbytes >= floor:
                    break
            elif type(arg) not in PLAIN and not _is_small(arg, floor):
                break
        else:
            if not options or _is_small(options, floor):
                return f(*args, **options)
        return _call(f, args, options, min_bytes, min_count, None)

    def explain(*args: Any, **options: Any) -> str:
        report = Report(getattr(f, "__name__", type(f).__name__))
        _call(f, args, options, min_bytes, min_count, report)
        return str(report)

    vars(fused)["explain"] = explain
    return fused


def _checked(min_size: Any) -> int:
    if isinstance(min_size, float | np.floating) and float(min_size).is_integer():
        min_size = int(min_size)  # As in min_size=1e6.
    if isinstance(min_size, bool) or not hasattr(min_size, "__index__"):
        raise TypeError(f"min_size is a number of elements or None, not {min_size!r}")
    if operator.index(min_size) < 0:
        raise ValueError(f"min_size cannot be negative, and is {min_size}")
    return operator.index(min_size)


def _is_small(value: Any, min_bytes: int, depth: int = 2) -> bool:
    """A quick test that there is nothing to record in a value. False may mean "look closer"."""
    items = items_of(value)
    if items is None:
        return _library_of(value) is None or _nbytes(value) < min_bytes
    if len(items) > 16 and PLAIN.issuperset(map(type, items)):
        return True
    for item in items:
        if type(item) is np.ndarray:
            if item.nbytes >= min_bytes:
                return False
        elif type(item) not in PLAIN and not (depth and _is_small(item, min_bytes, depth - 1)):
            return False
    return True


def _library_of(value: object) -> str | None:
    """Which library's kernels may work on a value."""
    return _library_of_class(cast(Hashable, type(value)))


@lru_cache(maxsize=256)
def _library_of_class(cls: Any) -> str | None:
    if issubclass(cls, Deferred):
        return "stand-in"
    runtime = _runtimes.for_class(cls)
    if runtime is None or issubclass(cls, np.generic) or cls.__module__ == "mlx.core":
        return None
    return name if (name := _runtimes.name_of(runtime)) in ("numpy", "cupy", "mlx") else None


def _nbytes(array: Any) -> int:
    return cast(int, array.size * array.dtype.itemsize)


def _find_arrays(value: Any, found: dict[int, Any], entered: set[int]) -> None:
    items = items_of(value)
    if items is None:
        if isinstance(value, StandIn) and value._recording.finished:
            value = value._read()
        if _library_of(value) is not None:
            found[id(value)] = value
    elif id(value) not in entered and not PLAIN.issuperset(map(type, items)):
        entered.add(id(value))
        for item in items:
            if type(item) is np.ndarray:
                found[id(item)] = item
            else:
                _find_arrays(item, found, entered)


def _choose(function: Any, arrays: list[Any], min_bytes: int, min_count: int) -> Backend | str:
    """The backend of the largest array that kernels can work on, or why nothing is recorded."""
    if any(isinstance(array, StandIn) for array in arrays):
        return "it is part of the fused function that called it"
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & _RUNS_LATER:
        return "the body of a generator or coroutine runs after the call has returned"
    if not arrays:
        return (
            "no argument is an array of the NumPy, CuPy or MLX namespace; "
            "attributes and globals are not recorded, so pass them in"
        )
    sized = sorted(((_nbytes(x), x) for x in arrays), key=operator.itemgetter(0), reverse=True)
    large = [
        x for nbytes, x in sized if nbytes >= min_bytes and (not min_count or x.size >= min_count)
    ]
    if not large:
        least = f"{min_count} elements" if min_count else f"{min_bytes} bytes"
        return f"its arrays are small: none has {least}; min_size= sets that limit"
    for array in large:
        backend = _module(_library_of(array)).backend_for(array)
        if isinstance(backend, str):
            return backend
        if backend is not None:
            return cast(Backend, backend).obstacle() or cast(Backend, backend)
    return "its arrays have a class, dtype or alignment that kernels do not take"


_RUNS_LATER = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@lru_cache
def _module(library: str) -> Any:
    return import_module(f"{__package__}.targets.on_{library}")


def _call(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    options: dict[str, Any],
    min_bytes: int,
    min_count: int,
    report: Report | None,
) -> Any:
    arrays: dict[int, Any] = {}
    _find_arrays((args, options), arrays, set())
    backend = _choose(function, list(arrays.values()), min_bytes, min_count)
    if isinstance(backend, str):
        if report is not None:
            report.bypass(backend)
        return function(*args, **options)

    recording = Recording(backend, report)
    stand_ins = {}
    for key, array in arrays.items():
        if isinstance(array, backend.array_class):
            if backend.takes(array):
                stand_ins[key] = recording.adopt(array)
            else:
                recording.expose(array)

    def enter(value: Any) -> Any:
        return stand_ins.get(id(value._read() if isinstance(value, StandIn) else value), value)

    def leave(value: Any) -> Any:
        if isinstance(value, StandIn):
            is_done = value._recording.finished and value._array is not None
            return value._array if is_done else value
        return backend.taken_back(value)

    arguments, result = Arguments(args, options, enter), None
    watching.watch(backend.modules)
    try:
        result = function(*arguments.args, **arguments.options)
    finally:
        watching.unwatch(backend.modules)
        try:
            recording.finish()
        finally:
            result = arguments.restore(result, leave)
    return result
