"""Copies of the CuPy namespace whose functions run on one GPU."""

import sys
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

import cupy as cp

from ._info import Info
from ._placement import destination, on, placing_functions

_SUBMODULES = ("fft", "linalg", "random")
_UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")
# These read dtypes and shapes only, so they accept an array on any GPU.
_DEVICE_FREE = ("broadcast_shapes", "can_cast", "finfo", "iinfo", "isdtype", "result_type")

_namespaces: dict[int, ModuleType] = {}


def bound_namespace(number: int) -> ModuleType:
    """The namespace for this GPU, which is the same object each time."""
    if number not in _namespaces:
        unbound = sys.modules[__name__.rpartition(".")[0]]
        xp = _bind_module(unbound, f"{unbound.__name__}[{number}]", number)

        def __array_namespace_info__() -> Info:
            return Info(number)

        vars(xp)["__array_namespace_info__"] = __array_namespace_info__
        for name in _SUBMODULES:
            setattr(xp, name, _bind_module(getattr(unbound, name), f"{xp.__name__}.{name}", number))
        _namespaces.setdefault(number, xp)
    return _namespaces[number]


def _bind_module(module: ModuleType, name: str, number: int) -> ModuleType:
    bound = ModuleType(name, f"{module.__name__}, bound to GPU {number}.")
    public = getattr(module, "__all__", [key for key in dir(module) if not key.startswith("_")])
    for key in public:
        value = getattr(module, key)
        if callable(value) and not isinstance(value, type) and key not in _DEVICE_FREE:
            value = _bind(value, key, number)
        setattr(bound, key, value)
    vars(bound)["__all__"] = list(public)
    return bound


def _bind(function: Callable[..., Any], name: str, number: int) -> Callable[..., Any]:
    @wraps(function, updated=())
    def place(*args: Any, device: object = None, **options: Any) -> Any:
        chosen = destination(device, args)
        return function(*args, device=number if chosen is None else chosen, **options)

    @wraps(function, updated=())
    def run(*args: Any, **options: Any) -> Any:
        # CuPy checks this for some kernels only; the others would read another GPU's pointer.
        for array in _arrays_in((*args, *options.values())):
            if array.device.id != number:
                raise ValueError(
                    f"{name}() of the namespace for GPU {number} got an array on GPU "
                    f"{array.device.id}; move it with "
                    "xp.asarray(x, device=xp.__array_namespace_info__().default_device())"
                )
        with on(number):
            return function(*args, **options)

    for method in _UFUNC_METHODS:
        if hasattr(function, "nout") and hasattr(function, method):
            setattr(run, method, _bind(getattr(function, method), f"{name}.{method}", number))
            vars(run).update(nin=function.nin, nout=function.nout)  # type: ignore[attr-defined]
    return place if function in placing_functions else run


def _arrays_in(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, cp.ndarray):
            yield value
        elif isinstance(value, list | tuple):
            yield from _arrays_in(value)
