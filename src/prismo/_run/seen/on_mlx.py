"""The MLX namespace. Its arrays have NumPy's ways already, and only need NumPy behind them."""

import operator
from contextlib import suppress
from functools import cache, partial
from types import ModuleType
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...namespaces.mlx._core import interop
from ...namespaces.mlx._core.interop import Array, work
from . import functions
from .backend import Backend, Callee, Options

_OPERATORS = {
    name: getattr(operator, f"__{short}__")
    for name, short in map(
        str.split,
        """add add, subtract sub, multiply mul, divide truediv, floor_divide floordiv,
        remainder mod, pow pow, bitwise_and and, bitwise_or or, bitwise_xor xor,
        bitwise_left_shift lshift, bitwise_right_shift rshift, equal eq, not_equal ne, less lt,
        less_equal le, greater gt, greater_equal ge, matmul matmul""".split(","),
    )
}
_IN_PLACE = {
    getattr(Array, f"__{f.__name__.strip('_')}__"): in_place
    for f in _OPERATORS.values()
    if (in_place := getattr(operator, f"i{f.__name__.strip('_')}", None))
}
_PYTHON_S = {np.float64: float, np.complex128: complex}


class OnMLX(Backend):
    array_class, native_class, has_doubles = Array, mx.array, False

    def __init__(self, xp: ModuleType) -> None:
        self.xp, self.dtype_class = xp, type(xp.float32)

    def function(self, name: str) -> Callee | None:
        if name == "clip":
            return partial(functions.clip, self.xp.clip)
        with suppress(AttributeError):
            return None if name.startswith("random.") else operator.attrgetter(name)(self.xp)
        return None

    def run(self, name: str, function: Callee, args: Any, options: Options) -> Any:
        return function(*[_weakened(x) if type(x) in (list, tuple) else x for x in args], **options)

    def lent(self, x: Any) -> NDArray[Any]:
        return np.asarray(x)

    def uploaded(self, values: NDArray[Any]) -> Any:
        return self.xp.asarray(values.T).T if values.flags.fnc else self.xp.asarray(values)

    def is_scalar(self, x: Any) -> bool:
        return interop.is_scalar(x)

    def method(self, f: Any) -> Callee | None:
        return _method(f.__func__)


@cache
def _method(own: Callee) -> Callee | None:
    name = own.__name__
    return functions.method(name, own) if name[0] != "_" and hasattr(np.ndarray, name) else None


def _weakened(items: Any) -> Any:
    """With Python's numbers for NumPy's doubles, which would make an array of doubles."""
    if (
        _PYTHON_S.keys().isdisjoint(classes := set(map(type, items)))
        and not {list, tuple} & classes
    ):
        return items
    return type(items)(
        _weakened(x)
        if (cls := type(x)) in (list, tuple)
        else _PYTHON_S[cls](x)
        if cls in _PYTHON_S
        else x
        for x in items
    )


def started(xp: ModuleType) -> Backend:
    """From now on, NumPy stands behind the operators and subscripts of the namespace's arrays."""
    binary, in_place = work.operator, work.in_place

    def operated(name: str, first: Any, second: Any) -> Any:
        if type(first) is float or type(second) is float:
            return binary(name, first, second)
        return functions.operated(_OPERATORS[name], partial(binary, name), first, second)

    def operated_in_place(x: Array, plain: Callee, other: Any) -> Any:
        if interop.is_scalar(x):
            return plain(x, other)
        return functions.operated(_IN_PLACE[plain], lambda *_: in_place(x, plain, other), x, other)

    work.operator, work.in_place = operated, operated_in_place
    work.matmul = partial(functions.operated, operator.matmul, work.matmul)
    work.getitem = partial(functions.subscripted, operator.getitem, work.getitem)
    work.setitem = partial(functions.subscripted, operator.setitem, work.setitem)
    interop.pose_as_numpy()
    return OnMLX(xp)
