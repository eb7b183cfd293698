"""Finding Dask's arrays among a call's values, without importing Dask or running anyone's code."""

import gc
import sys
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    ModuleType,
)
from typing import Any, NamedTuple, Self

import numpy as np

MODULE = "dask.array.core"
_DEPTH, _GLANCE, _SEARCH, _SAMPLE = 8, 64, 10_000, 4
"""How deep it looks; into how many objects, before and after it has met one that Dask can compute;
and at how many items of a long collection, to tell whether it has arrays."""
_COLLECTIONS: Any = list, tuple, dict, set, frozenset, deque
_CLOSED = type, ModuleType, FunctionType, BuiltinFunctionType, CodeType, FrameType, GeneratorType
_VALUES = np.ndarray, np.generic, np.dtype, np.ufunc, int, float, complex, str, bytes, type(None)


class Given(NamedTuple):
    """An array as it was before a call, which may assign to it."""

    name: str
    graph: Any
    chunks: Any
    meta: Any

    @classmethod
    def of(cls, array: Any) -> Self:
        return cls(array.name, array.dask, array.chunks, array._meta)


def array_class() -> Any:
    return getattr(sys.modules.get(MODULE), "Array", None)


def arrays_in(values: Iterable[Any]) -> list[Any]:
    """Those that these are or hold, as a list, an object's attributes or a `DataArray` may."""
    array = array_class()
    waiting = [(x, _DEPTH) for x in values if _kind(type(x))]
    found, seen, opened, limit = [], set(), 0, _GLANCE
    for value, depth in waiting:
        if id(value) in seen:
            continue
        seen.add(id(value))
        if _may_be_lazy(cls := type(value)):
            limit = _SEARCH
        if cls is array:
            found.append(value)
        elif depth and opened < limit:
            opened += 1
            waiting += [(x, depth - 1) for x in _parts(value, _kind(cls)) if _kind(type(x))]
    return found


def _classified(cls: type) -> Any:
    """The builtin collection that it is derived from, else `object`; None if it holds nothing."""
    if issubclass(cls, _CLOSED + _VALUES) or cls.__module__ in ("dask.highlevelgraph", "logging"):
        return None
    return next((base for base in _COLLECTIONS if issubclass(cls, base)), object)


def _has_graph(cls: type) -> bool:
    return any("__dask_graph__" in vars(base) for base in cls.__mro__)


_kind: Any = lru_cache(maxsize=1024)(_classified)
_may_be_lazy: Any = lru_cache(maxsize=1024)(_has_graph)


def _parts(value: Any, kind: Any) -> list[Any]:
    if kind is not object and kind.__len__(value) > _GLANCE:
        items = dict.values(value) if kind is dict else kind.__iter__(value)
        first = list(islice(items, _SAMPLE))
        if not any(_may_be_lazy(type(x)) for x in first):
            return first
    return gc.get_referents(value)
