"""What every function that is not elementwise does before and after its own work."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from operator import attrgetter
from typing import Any, ParamSpec, TypeVar

import mlx.core as mx
import numpy as np

from ... import numpy as numpy_namespace
from . import _engine
from ._array import Array
from ._convert import as_array, as_operand, as_scalar, common_dtype, to_array, unrounded
from ._dtypes import DOUBLES, as_dtype, int64
from ._float_errors import modes, watchers
from ._on_host import in_doubles
from ._orders import as_in_numpy, follows_operands, has_turned
from ._outputs import check_cast, stored, writable
from ._styles import beyond

P = ParamSpec("P")
R = TypeVar("R")

_MAX_ITEMS = 64
_GIVING_ARRAYS = frozenset("cov pad reshape resize roll select tensordot tile unique where".split())


def _to_arrays(values: Any) -> list[Any]:
    if not hasattr(values, "__getitem__"):
        raise TypeError(f"the arrays must be in a sequence, not a {type(values).__name__!r}")
    return [as_array(value) for value in values]


def _to_selector(value: Any) -> Any:
    # An empty list has no dtype, and as indices it cannot mean floats.
    return to_array(value, int64 if isinstance(value, list | tuple) and not value else None)


# How an argument is converted, by the annotation of its parameter.
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "Array": as_array,
    "Operand": as_operand,
    "Selector": _to_selector,
    "Sequence[Array]": _to_arrays,
    "DType": as_dtype,
    "Device": _engine.check_device,
}


def has_double(values: Iterable[Any]) -> bool:
    """Whether any of these unconverted arguments is an array of doubles, or holds one."""
    for value in values:
        if isinstance(value, Array | np.ndarray | mx.array):
            if value.dtype == mx.float64 if isinstance(value, mx.array) else value.dtype in DOUBLES:
                return True
        elif isinstance(dtype := getattr(value, "dtype", None), np.dtype):  # Such as a Series.
            if dtype in DOUBLES and not isinstance(value, np.generic) and hasattr(value, "shape"):
                return True
        elif type(value) is dict:
            if has_double(value.values()):
                return True
        # A long list is taken to hold what it starts with.
        elif type(value) in (list, tuple) and has_double(value[:_MAX_ITEMS]):
            return True
    return False


class _Call:
    """One call's arguments, converted by the annotations of their parameters."""

    __slots__ = ("_kinds", "is_double", "operands", "out")

    def __init__(self, kinds: dict[str | None, tuple[str, bool]]) -> None:
        self._kinds, self.is_double, self.out = kinds, False, None
        self.operands: list[Any] = []

    def converted(self, parameter: str | None, value: Any) -> Any:
        kind, is_optional = self._kinds.get(parameter) or self._kinds[None]
        if value is None and is_optional:
            return None
        if parameter == "out" and "out" in self._kinds:
            self.out = value
            return None
        if kind not in _CONVERTERS:
            self.is_double |= "Any" in kind and has_double((value,))
            return value
        value = _CONVERTERS[kind](value)
        if kind in ("Array", "Operand"):
            self.operands.append(value)
        elif kind == "Sequence[Array]":
            self.operands += value
        elif kind == "DType":
            self.is_double |= value in DOUBLES
        return value

    def needs_doubles(self) -> bool:
        operands = self.operands
        is_single = len(operands) == 1 and type(operands[0]) is Array
        dtype = operands[0]._dtype if is_single else common_dtype(*operands)
        return self.is_double or dtype in DOUBLES


def _kind_of(name: str, result: Any, operands: list[Any]) -> Any:
    """A 0-d result is a scalar, unless it is a view of an operand or NumPy's function differs."""
    if type(result) is not Array or result.shape or result._dtype in DOUBLES:
        return result
    if name in _GIVING_ARRAYS and not (name == "reshape" and operands[0]._is_scalar):
        return result._as_true_array()
    if result._is_scalar or not result._layout().writable:
        return result
    is_view = any(type(x) is Array and x._root() is result._root() for x in operands)
    return result if is_view else as_scalar(result)


def routed(function: Callable[P, R]) -> Callable[P, R]:
    """Convert the arguments, run `function` on prismo's stream, and see to ``out=``.

    The body gets real `Array` objects and checked dtypes, and never a double: such a call goes to
    the function of the same name in NumPy, or for one of the standard's in the NumPy namespace.
    The body holds the lock, so it must not call the user's code.
    """
    *folders, home = function.__module__.split(".")
    name = f"{home}." * (home in ("fft", "linalg")) + function.__name__
    signature = inspect.signature(function)
    parameters = signature.parameters.values()
    positional: list[str | None] = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
    # None stands for what ``*args`` and ``**options`` take.
    kinds: dict[str | None, tuple[str, bool]] = {None: ("Any", False)}
    kinds |= {p.name: (p.annotation.removesuffix(" | None"), p.default is None) for p in parameters}

    keeps_order = follows_operands(name)
    is_join = bool(positional) and kinds[positional[0]][0] == "Sequence[Array]"

    def ordered(result: Any, args: Any, options: Any) -> Any:
        operands = [x for arg in args for x in (arg if type(arg) in (list, tuple) else (arg,))]
        bound = signature.bind(*args, **options)
        bound.apply_defaults()
        return as_in_numpy(name, result, operands, bound.arguments.get("axis"))

    def on_host(args: Any, options: Any, ready: Any, keywords: Any) -> Any:
        bound = signature.bind(  # NumPy's function may take more than this one.
            *map(unrounded, args, ready),
            **{
                key: unrounded(options[key], value)
                for key, value in keywords.items()
                if not (value is None and kinds.get(key, kinds[None])[1])
            },
        )
        numpy_s = attrgetter(name)(np) if "_numpy" in folders else None
        return in_doubles(name, numpy_s, *bound.args, **bound.kwargs)

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if watchers and modes.get():
            numpy_s = attrgetter(name)(np if "_numpy" in folders else numpy_namespace)
            return beyond("errors").checked(call, numpy_s, args, options)
        given = _Call(kinds)
        convert = given.converted
        ready = (*map(convert, positional + [None] * (len(args) - len(positional)), args),)
        keywords = {key: convert(key, value) for key, value in options.items()} if options else {}
        if given.needs_doubles():
            result = on_host(args, options, ready, keywords)
        else:
            with _engine.lock, mx.stream(_engine.stream):
                result = function(*ready, **keywords)
        if type(result) is tuple:
            result = tuple(_kind_of(name, each, given.operands) for each in result)
        elif type(result) is Array and not result.shape:
            result = _kind_of(name, result, given.operands)
        if given.out is None:
            if keeps_order and (
                has_turned(given.operands if is_join else ready) or name == "select"
            ):
                return ordered(result, ready, keywords)
            return result
        if name in ("compress", "take"):  # NumPy computes these in a copy of `out`.
            check_cast(writable("out", given.out).dtype, result.dtype, "safe")
        return stored(given.out, result, "unsafe")

    return call
