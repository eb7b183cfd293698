"""Running elementwise functions and operators: promotion, scalars, and the choice of kernel."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import add, mul, sub
from typing import Any

import mlx.core as mx
import numpy as np

from . import _engine, _exact, _writes
from ._array import Array, Method, Operand, wrap, wrap_elementwise
from ._array_likes import is_plain_object
from ._convert import (
    as_operand,
    as_scalar,
    as_scalar_array,
    common_dtype,
    for_operator,
    to_array,
    to_mlx,
    unrounded,
    untyped,
)
from ._dtypes import DOUBLES, DType, bool_, fits, float32, uint64
from ._float_errors import modes, watchers
from ._host_route import check_conversion, values_of
from ._kernels import COMPARISONS, KERNELS, SCALAR_SHORTCUTS
from ._on_host import in_doubles
from ._orders import following, has_turned
from ._styles import beyond
from ._window import copied

# Unlike NumPy's functions, its operators report an overflow of integer scalars.
_OPERATORS = {"add": add, "subtract": sub, "multiply": mul}
_RULES = "__eq__ __ne__ __lt__ __le__ __gt__ __ge__".split()
_INEXACT = (float, complex)


def unary(name: str, x: Any) -> Array:
    kernels = KERNELS[name]
    if type(x) is not Array:
        x = to_array(x)
    direct = kernels.direct.get(x._dtype)
    if direct is not None and x._held is not None:
        return wrap_elementwise(direct(x._held, stream=_engine.stream))
    if x._dtype in DOUBLES:
        result = _in_doubles(name, x)
    else:
        dtype, kernel = kernels.choose(name, x._dtype)
        with _engine.lock, mx.stream(_engine.stream):
            result = wrap(_outside(kernel(to_mlx(x, dtype)), x))
    return following(result, (x,)) if has_turned((x,)) else result


def operator(name: str, x1: Any, x2: Any) -> Array:
    """Like `binary`, but it leaves an operand that it does not know to that operand's class."""
    if name == "multiply" and (_repeats(x1, x2) or _repeats(x2, x1)):
        return NotImplemented  # type: ignore[no-any-return]
    if name in COMPARISONS and type(x2) not in (int, float) and is_plain_object(x2):
        return _compared_with_object(name, x1, x2)
    x1, x2 = for_operator(x1), for_operator(x2)
    if x1 is None or x2 is None:
        return NotImplemented  # type: ignore[no-any-return]
    return binary(name, x1, x2)


def _compared_with_object(name: str, x: Array, other: Any) -> Array:
    kind: Any = type(other)
    has_no_rule = all(getattr(kind, rule) is getattr(object, rule) for rule in _RULES)
    if has_no_rule or other is None or isinstance(other, str | bytes):
        if name not in ("equal", "not_equal"):
            return NotImplemented  # type: ignore[no-any-return]
        return wrap(mx.full(x.shape, name == "not_equal", stream=_engine.stream))
    check_conversion(f"a comparison with a {kind.__name__!r}")
    return as_scalar(to_array(getattr(np, name)(values_of(x, name), other)))


def _repeats(items: Any, count: Any) -> bool:
    """Whether this is ``[0] * n``, which NumPy's scalars leave to the sequence."""
    if type(items) is float or type(count) is not Array:
        return False
    return count._is_scalar and isinstance(items, Sequence) and hasattr(items, "__mul__")


def binary(name: str, x1: Any, x2: Any) -> Array:
    if watchers and modes.get():
        numpy_s = _OPERATORS.get(name) or getattr(np, name)
        return beyond("errors").checked(partial(binary, name), numpy_s, (x1, x2), {})  # type: ignore[no-any-return]
    if type(x1) is Array and (direct := KERNELS[name].direct.get(x1._dtype)):
        own, a = bool_ if name in COMPARISONS else x1._dtype, x1._held
        if type(x2) is Array and x1._dtype is x2._dtype:
            if a is not None and (b := x2._held) is not None:
                x1._was_read = x2._was_read = True
                return wrap(direct(a, b, stream=_engine.stream), own)
            with _engine.lock, mx.stream(_engine.stream):
                result = wrap(direct(x1._mlx(), x2._mlx()), own)
            is_turned = a is None and x1._window.may_be_turned
            if is_turned or (x2._held is None and x2._window.may_be_turned):
                return following(result, (x1, x2))
            return result
        if type(x2) is float and x1._dtype is float32 and a is not None:
            x1._was_read = True
            return wrap(direct(a, as_scalar_array(x2, float32), stream=_engine.stream), own)
    result = _promoted(name, x1, x2)
    return following(result, (x1, x2)) if has_turned((x1, x2)) else result


def _promoted(name: str, x1: Any, x2: Any) -> Array:
    kernels, given = KERNELS[name], (x1, x2)
    x1, x2 = as_operand(x1), as_operand(x2)
    common = common_dtype(x1, x2)
    with _engine.lock, mx.stream(_engine.stream):
        if name in COMPARISONS:
            x1, x2, common = _comparable(name, x1, x2, common)
            if pair := _same_order(x1, x2, common):
                return wrap(kernels.direct[uint64](*pair), bool_)
            are_arrays = type(x1) is Array and type(x2) is Array
            if are_arrays and common.kind in "fc" and (parts := _exact.split((x1, x2), given)):
                return wrap(_exact.compared(kernels.direct[uint64], parts), bool_)
        elif (
            name in _exact.ARITHMETIC
            and (exact := _exact.arithmetic(name, (x1, x2), given)) is not None
        ):
            return wrap(exact)
        if common not in DOUBLES:
            dtype, kernel = kernels.choose(name, common)
            a = to_mlx(x1, dtype)
            shortcut = SCALAR_SHORTCUTS.get(name)
            value = untyped(given[1]) if shortcut and isinstance(given[1], np.number) else x2
            quick = shortcut(a, value) if shortcut and type(value) is not Array else None
            if quick is a:  # Such as a first power.
                quick = copied(a)
            return wrap(_outside(kernel(a, to_mlx(x2, dtype)), x1, x2) if quick is None else quick)
    # NumPy's arrays go as they are, since a converted one has lost its order.
    ready = (x if type(x) is np.ndarray else y for x, y in zip(given, (x1, x2), strict=True))
    return _in_doubles(name, *map(unrounded, given, ready))


def in_place(x: Array, operation: Method, other: Any) -> Array:
    """Store ``operation(x, other)`` in `x`, which keeps its shape and dtype, or raise.

    A scalar never changes, so for one the result is a new value.
    """
    if x._is_scalar:
        return operation(x, other)
    x._check_writable()
    with _engine.lock, mx.stream(_engine.stream):
        result = operation(x, other)
        if result is NotImplemented:
            return NotImplemented  # type: ignore[no-any-return]
        if result.shape != x.shape:
            raise ValueError(f"cannot store a result of shape {result.shape} in shape {x.shape}")
        if result._dtype is not x._dtype and not np.can_cast(result._dtype, x._dtype, "same_kind"):
            raise TypeError(
                f"cannot store a {result._dtype} result in a {x._dtype} array; "
                "write x = x + y, or cast with xp.astype"
            )
        if x._dtype in DOUBLES:
            in_doubles("assignment", np.copyto, x, result)
        else:
            _writes.store(x, to_mlx(result, x._dtype))
    return x


def _outside(result: mx.array, *operands: Operand) -> mx.array:
    """A compiled kernel may write its result over a slice, and so keep all of the slice's base."""
    if result.size >= _engine.FUSE_FROM and any(
        type(x) is Array and x._root().size > 2 * result.size for x in operands
    ):
        return copied(result)
    return result


def _in_doubles(name: str, *operands: Operand) -> Array:
    result: Array = in_doubles(name, KERNELS[name].host, *operands)
    return result if result._held.ndim else as_scalar(result)


def _comparable(
    name: str, x1: Operand, x2: Operand, common: DType
) -> tuple[Operand, Operand, DType]:
    """The operands and their dtype, with an integer for a Python float that meets integers."""
    if isinstance(x2, _INEXACT) and type(x1) is Array and x1._dtype.kind in "biu":
        x2 = _exact.threshold(name, x2, is_first=False)
    elif (
        type(x1) is not Array
        and isinstance(x1, _INEXACT)
        and type(x2) is Array
        and x2._dtype.kind in "biu"
    ):
        x1 = _exact.threshold(name, x1, is_first=True)
    else:
        return x1, x2, common
    return x1, x2, common_dtype(x1, x2)


def _same_order(x1: Operand, x2: Operand, common: DType) -> list[mx.array] | None:
    """Stand-ins that compare like two integers for which no one dtype is wide enough."""
    for a, b, step in ((x1, x2, 1), (x2, x1, -1)):
        if not isinstance(a, Array):
            continue
        if isinstance(b, Array) and a._dtype is uint64 and b._dtype.kind == "i":
            negative = b._mlx() < 0
            return [mx.where(negative, 1, a._mlx()), mx.where(negative, 0, to_mlx(b, uint64))][
                ::step
            ]
        if isinstance(b, int) and common.kind in "iu" and not fits(b, common):
            return [mx.zeros(a.shape, mx.int8), mx.array(1 if b > 0 else -1, mx.int8)][::step]
    return None
