"""The mirrors of NumPy's modules. Each has all the names of its model."""

from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ... import _fusion
from . import backend, doubles, extremes, host
from .functions import WATCHED, Function, Indexer, Ufunc, is_watched

_WITH_FUNCTIONS = "", "fft", "lib.stride_tricks", "linalg", "random"
"""The other modules stay NumPy's own. `boundary` sees to the calls of their functions."""
_GATHERING = "numpy.lib", "numpy.matlib", "pylab", "matplotlib.pylab"
"""These only hold some of those modules or functions."""
_INDEXERS = "c_", "mgrid", "ogrid", "r_"
_SETTINGS = frozenset(
    """errstate get_printoptions geterr printoptions set_printoptions seterr seterrcall info
    issubdtype isdtype promote_types test""".split()
)
"""These have nothing to do with arrays."""

_mirrors: dict[int, Any] = {}
"""By the `id` of each of NumPy's functions and modules."""


def mirrored(value: Any) -> Any:
    """What the user's code gets for something that it has imported."""
    if id(value) in _mirrors:
        return _mirrors[id(value)]
    return _module(value) if type(value) is ModuleType and value.__name__ in _GATHERING else value


def install() -> None:
    device = backend.chosen
    models = [import_module(f"numpy.{path}".rstrip(".")) for path in _WITH_FUNCTIONS]
    for path, model in zip(_WITH_FUNCTIONS, models, strict=True):
        for name, real in _public(model):
            if id(real) not in _mirrors and (cls := _class_for(name, real)):
                name = f"{path}.{name}".lstrip(".")
                _pair(real, cls(name, real, device.function(name)))
    for model in (*models[1:], np):
        _module(model)
    hooks = _why_not_fused, device.settle, doubles.may_widen, doubles.may_overflow
    tests = extremes.is_extreme, doubles.means_singles
    facade = _fusion.Facade(
        mirrored(np), device.array_class, *hooks, *tests, doubles.has_wide_elements
    )
    _fusion.adopt(facade)


def _why_not_fused() -> str | None:
    if host.is_solving():
        return "a library is calling back, so NumPy does the work"
    return WATCHED if is_watched() else None


def _public(model: ModuleType) -> list[tuple[str, Any]]:
    """A ufunc comes first under its own name, which every device has."""
    found = [(name, value) for name, value in vars(model).items() if name[0] != "_"]
    return sorted(found, key=lambda pair: getattr(pair[1], "__name__", "") != pair[0])


def _class_for(name: str, real: Any) -> type[Function] | None:
    if name in _INDEXERS:
        return Indexer
    if not callable(real) or isinstance(real, type) or name in _SETTINGS:
        return None
    return Ufunc if isinstance(real, np.ufunc) else Function


def _pair(real: Any, mirror: Any) -> None:
    _mirrors[id(real)], host.REAL[id(mirror)] = mirror, real


def _module(model: ModuleType) -> ModuleType:
    _pair(model, mirror := ModuleType(model.__name__))
    vars(mirror).update({name: mirrored(value) for name, value in vars(model).items()})

    def __getattr__(name: str) -> Any:
        """For the submodules that load on first use, and for NumPy's own words on a former name."""
        value = mirrored(getattr(model, name))
        if type(value) is ModuleType:
            setattr(mirror, name, value)
        return value

    vars(mirror)["__getattr__"] = __getattr__
    return mirror
