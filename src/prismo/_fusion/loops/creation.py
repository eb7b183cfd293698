"""NumPy's functions that make an array, or fill one."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..ir.maps import DType
from . import elementwise, nests, numbers, views
from .code import Code
from .kinds import NONE, NUMBERS, UnfitError
from .numbers import FLOAT, INT
from .rules import constant, dtype_of, items, number, rule
from .values import Map, Number, Value, View, whole

_ZERO, _ONE = whole(0), whole(1)


def _new(code: Code, shape: Value, dtype: DType) -> View:
    lengths = [code.let("i64", numbers.index(code, n)) for n in items(shape)]
    code.leave_if(" | ".join(["0", *(f"({n} < 0)" for n in lengths)]), "a length is negative")
    return views.new(code, dtype, lengths)


def _like(code: Code, a: Value, dtype: Value) -> View:
    x = elementwise.stored(code, a)
    make = views.new_turned if nests.is_turned(code, x) else views.new
    return make(code, dtype_of(dtype, x.dtype), x.shape)


def _filled(code: Code, out: View, value: Value) -> View:
    nests.fill(code, out, elementwise.cast(code, number(value), out.dtype))
    return out


def _constant(value: Value, code: Code, shape: Value, dtype: Value = NONE) -> Value:
    return _filled(code, _new(code, shape, dtype_of(dtype, FLOAT)), value)


def _constant_like(value: Value, code: Code, a: Value, /, dtype: Value = NONE) -> Value:
    return _filled(code, _like(code, a, dtype), value)


for _name, _value in {"empty": _ZERO, "zeros": _ZERO, "ones": _ONE}.items():
    rule(getattr(np, _name))(partial(_constant, _value))
    rule(getattr(np, f"{_name}_like"))(partial(_constant_like, _value))


@rule(np.full)
def _full(code: Code, shape: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    own = dtype_of(dtype, FLOAT) if dtype != NONE else elementwise.common_dtype([fill_value])
    return _filled(code, _new(code, shape, own), fill_value)


@rule(np.full_like)
def _full_like(code: Code, a: Value, fill_value: Value, dtype: Value = NONE) -> Value:
    return _filled(code, _like(code, a, dtype), fill_value)


@rule(np.eye)
def _eye(code: Code, N: Value, M: Value = NONE, *, dtype: Value = NONE) -> Value:
    lengths = elementwise.as_tuple(N, N if M == NONE else M)
    out = _filled(code, _new(code, lengths, dtype_of(dtype, FLOAT)), _ZERO)
    _filled(code, views.diagonal(code, out), _ONE)
    return out


rule(np.identity)(lambda code, n, dtype=NONE: _eye(code, n, dtype=dtype))


@rule(np.diagonal, method="diagonal")
def _diagonal(code: Code, a: Value) -> Value:
    return replace(views.diagonal(code, elementwise.stored(code, a)), is_writable=False)


@rule(np.diag)
def _diag(code: Code, v: Value) -> Value:
    if len((x := elementwise.stored(code, v)).shape) != 1:
        return _diagonal(code, x)
    out = _filled(code, views.new(code, x.dtype, x.shape * 2), _ZERO)
    nests.fill(code, views.diagonal(code, out), x)
    return out


def _counted(code: Code, dtype: DType, count: str, formula: str) -> View:
    """The formula has {} for the index."""
    out = views.new(code, dtype, [count])
    with nests.nest(code, out.shape) as (i,):
        code.add(f"AT({code.type(dtype)}, {nests.address(out, [i])}) = {formula.format(i or 0)};")
    return out


@rule(np.arange)
def _arange(code: Code, first: Value, /, *others: Value, dtype: Value = NONE) -> Value:
    given = [number(x) for x in (first, *others)]
    if len(given) > 3 or any(not {*x.forms} <= {int, np.int64} for x in given):
        raise UnfitError("arange is compiled for integers")
    if (own := dtype_of(dtype, INT)) not in (INT, FLOAT):
        raise UnfitError(f"arange is not compiled for {own}")
    ends = [code.let("i64", numbers.index(code, x)) for x in given]
    start, stop, step = ["0"] * (len(ends) == 1) + ends + ["1"] * (len(ends) < 3)
    tests = (f"(u64){end} + (1ull << 40) >> 41" for end in ends)  # NumPy counts in floats.
    code.leave_if(" || ".join([f"!{step}", *tests]), numbers.TOO_LARGE)
    count = code.let("i64", f"range_length({start}, {stop}, {step})")
    return _counted(code, own, count, f"{start} + {{}} * {step}")


@rule(np.linspace)
def _linspace(code: Code, start: Value, stop: Value, num: Value, endpoint: Value = _ONE) -> Value:
    ends = number(start), number(stop)
    if any(NUMBERS[cls] not in (INT, FLOAT) for x in ends for cls in x.forms):
        raise UnfitError("linspace is compiled for doubles")
    low, high = (numbers.converted(code, x, FLOAT) for x in ends)
    count, is_closed = code.let("i64", numbers.index(code, num)), bool(constant(endpoint))
    code.leave_if(f"{count} < 2", "linspace has no step")
    step = code.let(FLOAT, f"((f64){high} - {low}) / ({count} - {is_closed:d})")
    code.leave_if(f"{step} == 0 || wild64({step})", "linspace has no step")
    out = _counted(code, FLOAT, count, f"(f64){{}} * {step} + {low}")
    code.leave_if(nests.errors_in(out), numbers.NOT_FINITE)
    code.add(f"((f64 *){out.data})[{count} - 1] = {high};" * is_closed)
    return replace(out, serial="") if not np.linspace(0, 1, 2).flags.owndata else out


# Copies


@rule(method="astype")
def _astype(code: Code, a: View | Map, /, dtype: Value) -> Value:
    source: Any = elementwise.cast(code, a, dtype_of(dtype, FLOAT))
    return nests.copied(code, source)


@rule(np.array)
def _array(code: Code, given: Value, /, dtype: Value = NONE) -> Value:
    if isinstance(given, View | Map):
        return nests.copied(code, given) if dtype == NONE else _astype(code, given, dtype)
    return elementwise.listed(code, given, None if dtype == NONE else dtype_of(dtype, FLOAT))


@rule(np.asarray)
def _asarray(code: Code, a: Value, dtype: Value = NONE) -> Value:
    if isinstance(a, View | Map) and dtype_of(dtype, a.dtype) == a.dtype:
        return elementwise.stored(code, a)
    return _array(code, a, dtype)


rule(np.copy)(lambda code, a: _array(code, a))
rule(method="copy")(lambda code, a, /: nests.copied(code, a, keeps_order=False))


def _triangle(sign: str, code: Code, m: Value, k: Value = _ZERO) -> Value:
    x = m if isinstance(m, Map) else elementwise.stored(code, m)
    if len(x.shape) != 2:
        raise UnfitError("triu and tril are compiled for matrices")
    diagonal, zero = numbers.index(code, k), elementwise.cast(code, _ZERO, x.dtype)
    code.leave_if(f"(u64){diagonal} + (1 << 30) >> 31", numbers.TOO_LARGE)
    nests.is_turned(code, x)  # Beside NumPy's mask, the result is in C order.
    out = nests.copied(code, x, keeps_order=False)
    with nests.nest(code, [out.shape[0], "1"]) as places:
        length, edge = out.shape[1], f"{places[0] or 0} + {diagonal} + {int(sign == '>')}"
        edge = code.let("i64", f"{edge} < 0 ? 0 : {edge} > {length} ? {length} : {edge}")
        start, count = ("0", edge) if sign == "<" else (edge, f"({length} - {edge})")
        data = f"{nests.address(out, places)} + {start} * {out.strides[1]}"
        nests.fill(code, replace(out, data=data, shape=(count,), strides=out.strides[1:]), zero)
    return out


rule(np.triu)(partial(_triangle, "<"))
rule(np.tril)(partial(_triangle, ">"))

# Writing


def _target(a: Value) -> View:
    if not isinstance(a, View):
        raise UnfitError("it fills something other than an array")
    return a


@rule(method="fill", writes=True)
def _fill(code: Code, a: Value, value: Value, /) -> Value:
    elementwise.assign(code, _target(a), number(value))
    return NONE


@rule(np.fill_diagonal, writes=True)
def _fill_diagonal(code: Code, a: Value, val: Value) -> Value:
    elementwise.assign(code, views.diagonal(code, _target(a)), number(val))
    return NONE


@rule(np.copyto, writes=True)
def _copyto(code: Code, dst: Value, src: Value) -> Value:
    source = elementwise.operand(src)
    if isinstance(source, Number) or not np.can_cast(source.dtype, _target(dst).dtype, "same_kind"):
        raise UnfitError("copyto is compiled for arrays of one kind")
    elementwise.assign(code, _target(dst), source)
    return NONE
