"""Taking arguments as people pass them, and keeping Dask's own functions from their faults."""

import inspect
from collections.abc import Callable
from functools import update_wrapper
from types import ModuleType
from typing import Any

import array_api_compat.dask.array as compat
import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array

from . import _blocks
from ._aligning import aligned, stacked
from ._blocks import Array


def holds_array(items: Any) -> bool:
    if isinstance(items, list | tuple):
        return any(map(holds_array, items))
    return isinstance(items, da.Array)


def as_array(x: Any, like: Array = None) -> Array:
    """A Dask array. Other data is copied, to the GPU if the blocks of `like` are there."""
    if isinstance(x, da.Array):
        return x
    if holds_array(x):
        return stacked(as_arrays(*x), 0)
    if type(x).__module__.partition(".")[0] == "pandas":  # Dask would make blocks of its class.
        x = np.asarray(x)
    if like is not None and is_cupy_array(like._meta) and not hasattr(x, "dask"):
        x = _blocks.library(like._meta).asarray(x)
    return da.asanyarray(x)


def as_arrays(*items: Any) -> list[Array]:
    like = _blocks.leading(*items) if any(isinstance(x, da.Array) for x in items) else None
    return [as_array(x, like) for x in items]


def kept(x: Any) -> Any:
    """A 0-d array of NumPy's as a scalar. Dask would hold on to it, and see later writes."""
    return x[()] if type(x) is np.ndarray and x.ndim == 0 else x


def as_operands(*items: Any) -> list[Any]:
    """Aligned arrays. Scalars stay, since they promote in another way."""
    items = tuple(map(kept, items))
    places = [i for i, x in enumerate(items) if _is_data(x)]
    arrays = as_arrays(*(items[i] for i in places))
    found = dict(zip(places, aligned(*arrays), strict=True))
    return [found.get(i, x) for i, x in enumerate(items)]


def _is_data(x: Any) -> bool:
    return isinstance(x, da.Array | np.ndarray | list | tuple) or is_cupy_array(x)


def careful(name: str) -> Callable[..., Any]:
    """A function of Dask's that sees no empty block, and returns none of its arguments.

    An array is a mutable handle, so a write to a result that is an argument would change both.
    """
    own = getattr(compat, name)

    def call(*args: Any, **options: Any) -> Any:
        options = {k: v if k == "out" else _each(_blocks.tidy, v) for k, v in options.items()}
        try:
            result = own(*_each(_blocks.tidy, args), **options)
        except Exception as error:
            if any(isinstance(x, da.Array) and not _blocks.is_known(x) for x in args):
                error.add_note(f"If {name} needs the lengths, {_blocks.MEASURE}.")
            raise
        return result if result is options.get("out") else _each(da.Array.copy, result)

    return published(call, name, own)


def published(function: Callable[..., Any], name: str, own: Any) -> Callable[..., Any]:
    """Give a wrapper the documentation of `own`, and the name by which pickle finds it."""
    update_wrapper(function, own, ["__doc__"], [])
    function.__module__, function.__name__, function.__qualname__ = __package__, name, name
    return function


def with_dask_s_keywords(scope: dict[str, Any], module: ModuleType = compat) -> None:
    """Let functions take by Dask's names the arguments that the standard takes only by place."""
    for name in module.__all__:
        ours, own = scope.get(name), getattr(module, name)
        if ours is not own and inspect.isfunction(ours) and inspect.isfunction(own):
            theirs = own.__code__.co_varnames[: own.__code__.co_argcount]
            names = theirs[: ours.__code__.co_posonlyargcount]
            if len(names) > own.__code__.co_posonlyargcount:
                scope[name] = published(_by_keywords(ours, names), name, ours)
                scope[name].__module__ = scope["__name__"]


def _by_keywords(function: Callable[..., Any], names: tuple[str, ...]) -> Callable[..., Any]:
    def call(*args: Any, **options: Any) -> Any:
        while len(args) < len(names) and names[len(args)] in options:
            args += (options.pop(names[len(args)]),)
        return function(*args, **options)

    return call


def _each(change: Callable[[Array], Array], items: Any) -> Any:
    if type(items) in (list, tuple):
        return type(items)(_each(change, item) for item in items)
    return change(items) if isinstance(items, da.Array) else items
