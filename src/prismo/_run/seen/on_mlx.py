"""The MLX namespace. Its arrays have NumPy's ways already, and only need NumPy behind them."""

import operator
import os
import sys
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...namespaces.mlx._core import interop
from ...namespaces.mlx._core.interop import Array, work
from . import doubles, functions, host
from .backend import Backend, Callee, Options
from .host import NUMBERS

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
_OURS = os.path.join(Path(__file__).parents[2], "")
_PYTHON_S = {np.float64: float, np.complex128: complex}


class OnMLX(Backend):
    array_class, native_class, has_doubles = Array, mx.array, False

    def __init__(self, xp: ModuleType) -> None:
        self.xp, self.dtype_class = xp, type(xp.float32)

    def function(self, name: str) -> Callee | None:
        if name == "clip":
            return partial(functions.clip, self.xp.clip)
        if name == "einsum":
            return partial(_writable, self.xp.einsum)
        if name in ("linalg.matrix_rank", "linalg.pinv"):
            return partial(_with_cutoff, operator.attrgetter(name)(self.xp))
        if name.startswith("random.") or name.endswith("fit"):
            return None
        with suppress(AttributeError):
            return operator.attrgetter(name)(self.xp)  # type: ignore[no-any-return]
        return None

    def run(self, name: str, function: Callee, args: Any, options: Options) -> Any:
        return function(*[_weakened(x) if type(x) in (list, tuple) else x for x in args], **options)

    def lent(self, x: Any) -> NDArray[Any]:
        return np.asarray(x)

    def uploaded(self, values: NDArray[Any]) -> Any:
        return self.xp.asarray(values.T).T if values.flags.fnc else self.xp.asarray(values)

    def survives_fork(self) -> bool:
        return bool(self.xp.__array_namespace_info__().default_device().is_cpu)

    def is_scalar(self, x: Any) -> bool:
        return interop.is_scalar(x)

    def widen(self, x: Any) -> bool:
        return interop.widen(x)

    def method(self, f: Any) -> Callee | None:
        return _method(f.__func__)


@cache
def _method(own: Callee) -> Callee | None:
    name = own.__name__
    return functions.method(name, own) if name[0] != "_" and hasattr(np.ndarray, name) else None


def _writable(function: Callee, *args: Any, **options: Any) -> Any:
    if not (result := function(*args, **options)).flags.writeable:
        raise ValueError("its view of a diagonal cannot be written to")
    return result


def _with_cutoff(function: Callee, a: Any, *args: Any, **options: Any) -> Any:
    """Rounding to singles moves a singular value by less. The usual cut-off grows with the rows."""
    is_single = type(a) is Array and a.ndim > 1 and a.dtype in (np.float32, np.complex64)
    if is_single and not args and options.keys() <= {"hermitian"}:
        options["rtol"] = 2 * min(a.shape[-2:]) ** 0.5 * float(np.finfo(np.float32).eps)
    return function(a, *args, **options)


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


def _is_from_outside() -> bool:
    """Whether the subscript is not prismo's own, whose code expects an array of the namespace."""
    return not sys._getframe(3).f_code.co_filename.startswith(_OURS)


def started(xp: ModuleType) -> Backend:
    """From now on, NumPy stands behind the operators and subscripts of the namespace's arrays."""
    binary, in_place, getitem, setitem = work.operator, work.in_place, work.getitem, work.setitem

    def operated(name: str, first: Any, second: Any) -> Any:
        if (type(first) is float or type(second) is float) and not host.is_differencing():
            return binary(name, first, second)
        return functions.operated(_OPERATORS[name], partial(binary, name), first, second)

    def operated_in_place(x: Array, plain: Callee, other: Any) -> Any:
        if interop.is_scalar(x):
            return plain(x, other)
        return functions.operated(_IN_PLACE[plain], lambda *_: in_place(x, plain, other), x, other)

    def item(x: Array, key: Any) -> Any:
        own = interop.element if interop.is_element(x, key) and _is_from_outside() else getitem
        found = functions.subscripted(operator.getitem, own, x, key)
        if type(found) in host.SINGLES and host.is_differencing():
            return found.astype(host.widened(found.dtype))
        return found

    def assign(x: Array, key: Any, value: Any) -> None:
        if host.is_differencing() and doubles.is_single(x):
            interop.widen(x)  # What a solver's callback keeps has to keep its digits.
        is_element = type(value) in NUMBERS and interop.is_element(x, key) and _is_from_outside()
        own = interop.set_element if is_element else setitem
        functions.subscripted(operator.setitem, own, x, key, value)

    def address(x: Array) -> Any:
        doubles.make_exact(x, "its address")
        return ctypes.__get__(x)

    def raw(x: Array, /, order: Any = "C") -> Any:
        return tobytes(doubles.for_bytes(x), order)

    ctypes, tobytes = Array.ctypes, Array.tobytes
    Array.ctypes, Array.tobytes = property(address), wraps(tobytes)(raw)
    Array.__pandas_priority__ = property(functions.pandas_priority)  # type: ignore[attr-defined]
    work.operator, work.in_place = operated, operated_in_place
    work.matmul = partial(functions.operated, operator.matmul, work.matmul)
    work.getitem, work.setitem = item, assign
    interop.pose_as_numpy()
    return OnMLX(xp)
