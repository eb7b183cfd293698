"""The MLX namespace. Its arrays have NumPy's ways already, and only need NumPy behind them."""

import operator
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import mlx.core as mx
import numpy as np
from numpy.typing import NDArray

from ...namespaces.mlx._core import interop
from ...namespaces.mlx._core.interop import Array, work
from .. import tracebacks
from . import doubles, extremes, functions, host, singles
from .backend import Backend, Callee, Options
from .host import NUMBERS
from .uncompiled import is_program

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
_OURS = os.path.join(Path(__file__).parents[2], "")
_PASSING_ON = os.path.dirname(__file__), interop.__file__, Array.__divmod__.__code__.co_filename
"""These files do an operation on their caller's behalf."""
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
        given = [_weakened(x) if type(x) in (list, tuple) else x for x in args]
        return singles.declared(function(*given, **options), name, args, options)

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

    def has_singles(self, x: Any) -> bool:
        return interop.has_singles(x)

    def stands_for_doubles(self, value: Any) -> bool:
        if type(value) is Array:
            return interop.stands_for_doubles(value)
        return type(value) is self.dtype_class and interop.is_stand_in(value)

    def declare(self, x: Any, is_meant: bool, sources: Iterable[Any] = ()) -> None:
        interop.declare(x, is_meant, sources)

    def name_doubles(self) -> None:
        interop.name_doubles()

    def is_at_work(self) -> bool:
        frame = sys._getframe()
        while frame.f_code.co_filename.startswith(_PASSING_ON) and frame.f_back:
            frame = frame.f_back
        return _is_ours(frame)


def _is_ours(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_OURS) and not is_program(frame)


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


def _declaring(name: str, own: Callee) -> Callee:
    return lambda *args: singles.declared(own(*args), name, args, {})


def _is_usual(name: str, x: Array, other: Any) -> bool:
    """Whether an operator needs nothing of NumPy, and any singles that it gives are not meant."""
    if type(other) is Array:
        is_plain = interop.stands_for_doubles(other)
    else:
        is_plain = type(other) in (float, int) and not extremes.is_extreme(other, name)
    is_plain = is_plain and interop.stands_for_doubles(x)
    return is_plain and not (host.is_differencing() or functions.is_watched())


def _unseen(own: Callee) -> Callee:
    @wraps(own)
    def method(*args: Any, **options: Any) -> Any:
        try:
            return own(*args, **options)
        except BaseException:
            tracebacks.hide()
            raise

    return method


def _backed(name: str, own: Callee, unusual: Callee) -> Callee:
    @wraps(own)
    def method(x: Array, other: Any, /) -> Any:
        try:
            if _is_usual(name, x, other):
                try:
                    return own(x, other)
                except ValueError:  # NumPy has its own words for it.
                    pass
            return unusual(x, other)
        except BaseException:
            tracebacks.hide()
            raise

    return method


def _operator_forms(name: str, real: Callee) -> dict[str, Callee]:
    """By their names, those that it has of the plain, reflected and in-place forms."""
    short = real.__name__.strip("_")
    found: list[Any] = [getattr(Array, f"__{x}{short}__", None) for x in ("", "r", "i")]
    plain, reflected, in_place = found

    def own(first: Any, second: Any) -> Any:
        result = plain(first, second) if type(first) is Array else reflected(second, first)
        return singles.declared(result, name, (first, second), {})

    def updated(x: Array, other: Any) -> Any:
        if interop.is_scalar(x):
            return real(x, other)
        into = getattr(operator, f"i{short}")
        if doubles.are_mixed((x, other)):  # The result may not fit.
            return functions.exactly(name, into, (x, other), {}, functions.EXTREME)
        return functions.operated(name, into, in_place, x, other)

    operated = partial(functions.operated, name, real, own)
    ways: list[Callee] = [operated, lambda x, other: operated(other, x), updated]
    forms = zip(("", "r", "i"), found, ways, strict=True)
    return {f"__{x}{short}__": _backed(name, form, way) for x, form, way in forms if form}


def _back_operators() -> None:
    new: dict[str, Any] = {
        "__array_ufunc__": _unseen(Array.__array_ufunc__),
        "__rdivmod__": lambda x, other: (x.__rfloordiv__(other), x.__rmod__(other)),
    }
    for name, real in _OPERATORS.items():
        new |= _operator_forms(name, real)
    for name, value in new.items():
        setattr(Array, name, value)
    unary = work.unary
    work.unary = lambda name, x: singles.declared(unary(name, x), name, (x,), {})
    work.duplicate = _declaring("copy", work.duplicate)


def _back_subscripts() -> None:
    getitem, setitem = _declaring("getitem", work.getitem), work.setitem

    def item(x: Array, key: Any) -> Any:
        own = interop.element if interop.is_element(x, key) and _is_from_outside() else getitem
        found = functions.subscripted(operator.getitem, own, x, key)
        if type(found) in singles.CLASSES and interop.stands_for_doubles(x):
            if host.is_differencing() or doubles.has_wide_elements(x):
                return found.astype(singles.widened(found.dtype))
            singles.Elements.are_out = True
        return found

    def assign(x: Array, key: Any, value: Any) -> None:
        if host.is_differencing() and singles.is_stand_in(x):
            interop.widen(x)  # What a solver's callback keeps has to keep its digits.
        doubles.make_room(x, value)
        is_element = type(value) in NUMBERS and interop.is_element(x, key) and _is_from_outside()
        own = interop.set_element if is_element else setitem
        functions.subscripted(operator.setitem, own, x, key, value)

    work.getitem, work.setitem = item, assign


def _backed_method(name: str, own: Callee) -> Callee:
    backed = functions.method(name, own)

    @wraps(own)
    def method(*args: Any, **options: Any) -> Any:
        try:
            return (own if _is_ours(sys._getframe(1)) else backed)(*args, **options)
        except BaseException:
            tracebacks.hide()
            raise

    return method


def _in_bytes_of_doubles(own: property) -> property:
    def get(x: Array) -> Any:
        found = own.__get__(x)
        if not (interop.stands_for_doubles(x) and is_program(sys._getframe(1))):
            return found
        return tuple(2 * n for n in found) if type(found) is tuple else 2 * found

    return property(get)


def _on_memory_of_doubles(own: property) -> property:
    def get(x: Array) -> Any:
        if is_program(sys._getframe(1)):
            doubles.make_exact(x, "its memory")
        return own.__get__(x)

    return property(get)


def _back_attributes() -> None:
    new: dict[str, Any] = {
        name: _backed_method(name, getattr(Array, name))
        for name in vars(np.ndarray)
        if name[0] != "_" and callable(getattr(Array, name, None))
    }
    new |= {x: _in_bytes_of_doubles(getattr(Array, x)) for x in ("itemsize", "nbytes", "strides")}
    new |= {name: _on_memory_of_doubles(getattr(Array, name)) for name in ("ctypes", "data")}
    for name in ("imag", "real"):
        new[name] = (own := getattr(Array, name)).getter(_declaring(name, own.fget))
    reduce = Array.__reduce__
    new["__reduce__"] = lambda x: reduce(doubles.for_bytes(x))
    new["__pandas_priority__"] = property(functions.pandas_priority)
    for name, value in new.items():
        setattr(Array, name, value)


def started(xp: ModuleType) -> Backend:
    """From now on, NumPy stands behind all that is done with the namespace's arrays."""
    _back_operators()
    _back_subscripts()
    _back_attributes()
    interop.pose_as_numpy(is_program)
    return OnMLX(xp)
