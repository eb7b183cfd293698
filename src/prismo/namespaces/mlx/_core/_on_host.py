"""Running a function of NumPy's on the arrays' own memory, and taking in its results."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from ... import numpy as numpy_namespace
from ._array import Array, hold
from ._convert import from_host, to_host
from ._dtypes import DOUBLES, as_dtype
from ._host_route import HOST_ROUTE, check_allowed, enter_for_doubles


def on_host(entry: str, function: Callable[..., Any] | None, *args: Any, **options: Any) -> Any:
    """Run an entry of `HOST_ROUTE`. With no `function`, that is NumPy's of the same name."""
    if any(isinstance(x, Array) and x._dtype in DOUBLES for x in args):
        enter_for_doubles(entry)
    check_allowed(entry, HOST_ROUTE[entry])
    return _call(entry, function, args, options)


def in_doubles(name: str, function: Callable[..., Any] | None, *args: Any, **options: Any) -> Any:
    """Run an operation on doubles. With no `function`, that is NumPy's of the same name."""
    enter_for_doubles(name)
    return _call(name, function, args, options)


def _call(name: str, function: Callable[..., Any] | None, args: Any, options: Any) -> Any:
    if function is None:
        function = attrgetter(name)(numpy_namespace)
    given, args = args, to_host(args, name)
    options = {key: to_host(value, name) for key, value in options.items()}
    # MLX gives no floating-point warnings, and the dtype should not change that.
    with np.errstate(all="ignore"):
        result = _incoming(function(*args, **options))
    if type(result) is Array and result._dtype in DOUBLES and result._held.base is not None:
        for source in given:
            note_base(result, source)
    return result


def note_base(view: Array, source: Any) -> Array:
    """For ``x.base``. NumPy's is the array that owns the memory, however many views lie between."""
    if (memory := view._held.base) is None or type(source) is not Array:
        return view
    if memory is source._held:
        view._base = source
    elif memory is getattr(source._held, "base", None):
        view._base = getattr(source, "_base", None)
    return view


def _incoming(result: Any) -> Any:
    if result is None or type(result) is bool:
        return result
    if isinstance(result, list | tuple):
        return getattr(result, "_make", type(result))(map(_incoming, result))
    values = np.asarray(result)
    dtype = as_dtype(values.dtype)
    array = hold(values, dtype) if dtype in DOUBLES else from_host(values)
    array._is_array = values is result
    return array
