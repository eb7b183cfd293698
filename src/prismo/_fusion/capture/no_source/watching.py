"""Letting array-api-compat's functions hand stand-ins to their recording.

NumPy's and CuPy's ufuncs have protocols for that, and prismo's own functions are `deferrable`. But
NumPy's `asarray` has no protocol, and nor have CuPy's functions that are written in Python.
prismo's namespaces wrap those only while a recording is open, so that other code pays nothing and
sees the libraries' very functions.
"""

import os
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from types import FunctionType, ModuleType
from typing import Any

from ...._values.deferred import deferrable

_lock = threading.RLock()  # A signal's handler may call a fused function.
_watchers: Counter[ModuleType] = Counter()
if hasattr(os, "register_at_fork"):  # Windows has no fork.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@lru_cache(maxsize=2048)
def _wrapped(module: ModuleType, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    return deferrable(function, name, module.__name__)


class _Watched(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        value = ModuleType.__getattribute__(self, name)
        is_public = type(value) is FunctionType and name[0] != "_"
        return _wrapped(self, name, value) if is_public else value


class _WatchedNumPy(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        value = ModuleType.__getattribute__(self, name)
        return _wrapped(self, name, value) if name == "asarray" else value


def watch(modules: Sequence[ModuleType]) -> None:
    with _lock:
        for module in modules:
            _watchers[module] += 1
            module.__class__ = _WatchedNumPy if module.__name__.endswith("numpy") else _Watched


def unwatch(modules: Sequence[ModuleType]) -> None:
    with _lock:
        for module in modules:
            _watchers[module] -= 1
            if not _watchers[module]:
                module.__class__ = ModuleType


class _Twin(_Watched):
    """It has the name of another library's module, since array-api-compat goes by names."""

    __wrapped__: ModuleType

    def __eq__(self, other: object) -> bool:
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


def as_compat_would(asker: str, library: str, otherwise: ModuleType) -> ModuleType:
    """The namespace that array-api-compat has for a library, if that is who asks.

    SciPy and scikit-learn have copies of their own, and refuse to mix two copies' namespaces. They
    get no twin, so that `asarray` gives them the real arrays that their compiled code needs.
    """
    package, found, _ = asker.partition("array_api_compat.")
    if not found:
        return otherwise
    module = import_module(f"{package}{found}{library}")
    return module if package else _twin(module)


@cache
def _twin(module: ModuleType) -> ModuleType:
    """An always watched copy of a namespace that is not prismo's to change."""
    copy = _Twin(module.__name__)
    vars(copy).update(vars(module), __wrapped__=module)
    for name in {"fft", "linalg"} & vars(module).keys():
        setattr(copy, name, _twin(getattr(module, name)))
    return copy
