"""What every function that is not elementwise does before its own work."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import mlx.core as mx

from . import _engine
from ._array import Array
from ._convert import as_operand, common_dtype, to_array, unrounded
from ._dtypes import DOUBLES, as_dtype, int64
from ._host_route import in_doubles

P = ParamSpec("P")
R = TypeVar("R")


def _to_arrays(values: Any) -> list[Any]:
    return [to_array(value) for value in values]


def _to_selector(value: Any) -> Any:
    # An empty list has no dtype, and as indices it cannot mean floats.
    return to_array(value, int64 if isinstance(value, list | tuple) and not value else None)


# How an argument is converted, by the annotation of its parameter.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "Array": to_array,
    "Operand": as_operand,
    "Selector": _to_selector,
    "Sequence[Array]": _to_arrays,
    "DType": as_dtype,
}


def _has_double(operands: list[Any]) -> bool:
    is_single = len(operands) == 1 and type(operands[0]) is Array
    return (operands[0]._dtype if is_single else common_dtype(*operands)) in DOUBLES


def routed(function: Callable[P, R]) -> Callable[P, R]:
    """Convert the arguments, then run `function` on prismo's stream, or NumPy's for doubles.

    So the body sees only real `Array` objects and checked dtypes, and never a double.
    """
    extension = function.__module__.rpartition(".")[2]
    name = f"{extension}." * (extension in ("fft", "linalg")) + function.__name__
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    kinds = {p.name: p.annotation.removesuffix(" | None") for p in parameters}
    optional = {p.name for p in parameters if p.default is None}
    positional = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        operands: list[Any] = []

        def convert(parameter: str, value: Any) -> Any:
            kind = kinds.get(parameter)
            if kind not in _CONVERTERS or (value is None and parameter in optional):
                return value
            value = _CONVERTERS[kind](value)
            if kind in ("Array", "Operand"):
                operands.append(value)
            elif kind == "Sequence[Array]":
                operands.extend(value)
            return value

        ready = (*map(convert, positional, args), *args[len(positional) :])
        keywords = {key: convert(key, value) for key, value in options.items()} if options else {}
        if "device" in kinds:
            _engine.check_device(keywords.pop("device", None))
        if keywords.get("dtype") in DOUBLES or _has_double(operands):
            signature.bind(*args, **options)  # NumPy's function may take more than this one.
            keywords = {
                key: unrounded(options[key], value)
                for key, value in keywords.items()
                if not (value is None and key in optional)
            }
            return in_doubles(name, None, *map(unrounded, args, ready), **keywords)
        with _engine.lock, mx.stream(_engine.stream):
            return function(*ready, **keywords)

    return call
