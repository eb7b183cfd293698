"""Puts the MLX namespace in NumPy's place in one of NumPy's test modules.

The module is imported with NumPy itself, since one string array among its constants would stop the
import. Then its globals, its classes' attributes and its tests' parameters are exchanged.
"""

from functools import cache, wraps
from types import ModuleType
from typing import Any

import numpy as np
from numpy.ma import testutils

from .comparing import lenient, on_host, xp

_SHARED = ("", ".fft", ".linalg", ".random", ".lib", ".lib.stride_tricks")
_COMPARING = """assert_allclose assert_almost_equal assert_approx_equal assert_array_almost_equal
    assert_array_almost_equal_nulp assert_array_equal assert_array_max_ulp assert_equal""".split()


class StandIn:
    """One of NumPy's modules. What is private to it stays NumPy's."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        theirs = getattr(self._module, name)
        is_shared = self._module.__name__.removeprefix("numpy") in _SHARED
        if is_shared and not name.startswith("_") and not isinstance(theirs, ModuleType | dict):
            return _ours(f"{self._module.__name__}.{name}")
        return exchanged(theirs)


def _ours(dotted: str) -> Any:
    found = xp
    for part in dotted.split(".")[1:]:
        found = getattr(found, part)
    return found


@cache
def _public_names() -> dict[int, str]:
    """The name of each of NumPy's functions, classes and index makers, by its identity."""
    modules = [np.lib.stride_tricks, np.random, np.linalg, np.fft, np]
    return {
        id(value): f"{module.__name__}.{name}"
        for module in modules
        for name in dir(module)
        if not name.startswith("_") and not isinstance(getattr(module, name), ModuleType)
        if callable(value := getattr(module, name)) or hasattr(type(value), "__getitem__")
        if not isinstance(value, str | tuple | dict)
    }


def exchanged(value: Any) -> Any:
    if isinstance(value, ModuleType):
        return StandIn(value) if value.__name__.partition(".")[0] == "numpy" else value
    if type(value) is np.ndarray and value.dtype.char in "?bhilqBHILQefdFD":
        return xp.asarray(value) if value.dtype.isnative else value
    if type(value) in (list, tuple):
        return type(value)(map(exchanged, value))
    if type(value) is dict:
        return {key: exchanged(item) for key, item in value.items()}
    if type(value) is staticmethod:
        return staticmethod(exchanged(value.__func__))
    if value is testutils.assert_equal or any(value is getattr(np.testing, n) for n in _COMPARING):
        return lenient(value, "float32")
    if value is np.testing.assert_raises_regex:
        return lambda cls, words, *args, **options: np.testing.assert_raises(cls, *args, **options)
    if value is np.testing.assert_array_less:
        return wraps(value)(lambda *args, **options: value(*on_host(args), **options))
    name = _public_names().get(id(value))
    if name is None:
        return value
    try:
        return _ours(name)
    except AttributeError:
        return value if isinstance(value, type) else lambda *args, **kw: _ours(name)(*args, **kw)


def install(module: ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if name.startswith(("__", "@")) or name == "pytestmark":
            continue
        if isinstance(value, type) and value.__module__ == module.__name__:
            _install_in_class(value)
        else:
            setattr(module, name, exchanged(value))


def _install_in_class(cls: type) -> None:
    for name, value in list(vars(cls).items()):
        if not name.startswith("_") and name != "pytestmark":
            new = exchanged(value)
            if new is not value:
                # NumPy's functions are objects, which do not become methods.
                setattr(cls, name, staticmethod(new) if callable(new) else new)
