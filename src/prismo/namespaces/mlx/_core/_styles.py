"""The way from the standard's functions to NumPy's further forms, which load on first use."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, reduce, wraps
from importlib import import_module
from types import FrameType, ModuleType
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ... import _calling
from ._float_errors import modes, watchers

P = ParamSpec("P")
R = TypeVar("R")

_PACKAGE = __name__.rsplit(".", 2)[0]
_SUBMODULES = ("lib", "polynomial", "random", "testing")

is_posing = False
"""Whether arrays and dtypes are shown and pickled as NumPy's, as they are under ``prismo run``."""
is_program: Callable[[FrameType], bool]
"""While they are, whether a frame is of the code that takes them for NumPy's."""
names_doubles = False
"""Whether that code also finds the name of doubles on the singles that stand for them."""


@cache
def beyond(module: str = "") -> ModuleType:
    """The package `_numpy`, or one of its modules."""
    return import_module(f"{_PACKAGE}._numpy{'.' * bool(module)}{module}")


def numpy_style(standard: Callable[P, R]) -> Callable[P, R]:
    """Any other form of call goes to the function of this name in `_numpy`."""
    name, home = standard.__name__, standard.__module__.rpartition(".")[2]
    home = home if home in ("fft", "linalg") else ""

    def numpy_form(*args: Any, **options: Any) -> Any:
        function = getattr(beyond(home), name) if home else beyond().FUNCTIONS[name]
        return function(*args, **options)

    return _calling.also_called_as(standard, numpy_form)


_METHODS = {
    "accumulate": "folding",
    "at": "ufuncs",
    "outer": "ufuncs",
    "reduce": "folding",
    "reduceat": "folding",
    "resolve_dtypes": "ufuncs",
}
"""A ufunc's methods, and the module that has each."""

_is_ours = frozenset("?bBhHiIlLqQefdFD->").issuperset


class _Method:
    """A ufunc's, such as ``add.at``."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function, self.__name__ = function, name

    def __call__(self, *args: Any, **options: Any) -> Any:
        if watchers and modes.get():
            numpy_s = getattr(getattr(np, self._function.__name__), self.__name__)
            return beyond("errors").checked(self, numpy_s, args, options)
        method = getattr(beyond(_METHODS[self.__name__]), self.__name__)
        return method(self._function, *args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._function, self.__name__)

    def __repr__(self) -> str:
        return f"<method {self._function.__name__}.{self.__name__}>"


def ufunc(plain: Callable[P, R]) -> Callable[P, R]:
    """Give a function the options, methods and attributes of NumPy's ufunc of the same name.

    It stays a plain function, which is quicker to call than any object.
    """
    model, function = getattr(np, plain.__name__), plain  # type: np.ufunc, Any

    def unary(x: Any, /, *args: Any, **options: Any) -> Any:
        if watchers and modes.get():
            return beyond("errors").checked(call, model, (x, *args), options)
        if args or options:
            return beyond("ufuncs").call(call, x, *args, **options)
        return function(x)

    def binary(x1: Any, x2: Any, /, *args: Any, **options: Any) -> Any:
        if watchers and modes.get():
            return beyond("errors").checked(call, model, (x1, x2, *args), options)
        if args or options:
            return beyond("ufuncs").call(call, x1, x2, *args, **options)
        return function(x1, x2)

    call: Any = wraps(plain)(unary if model.nin == 1 else binary)
    for name in ("identity", "nargs", "nin", "nout", "signature"):
        setattr(call, name, getattr(model, name))
    call.types = list(filter(_is_ours, model.types))
    call.ntypes = len(call.types)
    for name in _METHODS:
        setattr(call, name, _Method(call, name))
    return call  # type: ignore[no-any-return]


def missing(module: str, name: str) -> AttributeError:
    """The error for a name that the namespace lacks, or one of its submodules."""
    path = module.removeprefix(_PACKAGE).split(".")[1:]
    dotted, home = ".".join([*path, name]), reduce(getattr, path, np)
    if name.startswith("_") or name not in dir(home):
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    return AttributeError(
        f"{dotted} is NumPy's, and is not on the MLX namespace. Use numpy.{dotted} on the host: "
        "prismo.to_numpy(x) takes an array there, and xp.asarray brings a result back"
    )


def _further(module: str) -> dict[str, Any]:
    if module == _PACKAGE:
        return beyond().FUNCTIONS  # type: ignore[no-any-return]
    extension = beyond(module.rpartition(".")[2])
    return {name: getattr(extension, name) for name in extension.__all__}


def extended(scope: dict[str, Any], name: str) -> Any:
    """A module's `__getattr__`. The first name beyond the standard brings in all the others."""
    if name in _SUBMODULES and scope["__name__"] == _PACKAGE:
        return import_module(f"{_PACKAGE}.{name}")
    if not name.startswith("_"):
        scope.update(_further(scope["__name__"]) | scope)
    if name not in scope:
        raise missing(scope["__name__"], name)
    return scope[name]


def names_in(scope: dict[str, Any]) -> list[str]:
    """A module's `__dir__`."""
    submodules = _SUBMODULES if scope["__name__"] == _PACKAGE else ()
    return sorted({*scope["__all__"], *submodules, *_further(scope["__name__"])})
