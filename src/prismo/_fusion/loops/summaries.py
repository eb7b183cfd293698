"""NumPy's functions that reduce, scan and search arrays, and Python's that go through a vector."""

from __future__ import annotations

import bisect
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from . import elementwise, indexing, masks, nests, numbers, reductions, views
from .code import Code
from .kinds import NONE, UnfitError, word
from .numbers import BOOL, FLOAT, INT
from .numpy_loops import WARNS
from .rules import METHODS, axes_of, axis_of, constant, number, rule
from .values import Map, Number, Parts, Value, View, whole

_ZERO, _LEFT = whole(0), word("left")
_SHORT_SORT = 64  # elements: each is compared with all the others


def _array(code: Code, a: Value) -> View | Map:
    return a if isinstance(a, Map) else elementwise.stored(code, a)


def _reduced(
    name: str, code: Code, a: Value, axis: Value = NONE, *, keepdims: Value = _ZERO
) -> Any:
    if name.startswith("arg") and isinstance(axis, Parts):
        raise UnfitError(f"{name} takes one axis")
    x = _array(code, a)
    return reductions.reduced(code, name, x, axes_of(axis, len(x.shape)), _flag(keepdims))


def _flag(given: Value) -> bool:
    return bool(constant(number(given)))


for _name in reductions.COMBINERS:
    rule(getattr(np, _name), method=_name)(partial(_reduced, _name))
rule(np.amax)(METHODS["max"])
rule(np.amin)(METHODS["min"])


@rule(np.var, method="var")
def _var(
    code: Code, a: Value, axis: Value = NONE, *, ddof: Value = _ZERO, keepdims: Value = _ZERO
) -> Value:
    x = elementwise.stored(code, a)
    if x.dtype.kind == "c" or type(less := constant(ddof)) is not int or not 0 <= less < 1 << 16:
        raise UnfitError("var and std are compiled for real numbers, and a whole `ddof`")
    axes = axes_of(axis, len(x.shape))
    mean = reductions.reduced(code, "mean", x, axes, len(axes) < len(x.shape))
    squares = elementwise.applied(code, np.square, elementwise.applied(code, np.subtract, x, mean))
    return reductions.reduced(code, "mean", squares, axes, _flag(keepdims), str(less))


@rule(np.std, method="std")
def _std(
    code: Code, a: Value, axis: Value = NONE, *, ddof: Value = _ZERO, keepdims: Value = _ZERO
) -> Value:
    return elementwise.applied(code, np.sqrt, _var(code, a, axis, ddof=ddof, keepdims=keepdims))


@rule(np.trace, method="trace")
def _trace(code: Code, a: Value) -> Value:
    return reductions.reduced(
        code, "sum", views.diagonal(code, elementwise.stored(code, a)), [0], False
    )


@rule(np.count_nonzero)
def _count_nonzero(code: Code, a: Value) -> Value:
    total = _reduced("sum", code, elementwise.cast(code, _array(code, a), BOOL))  # type: ignore[arg-type]
    return Number({type(np.count_nonzero(np.ones(1))): total.text})


@rule(np.isclose)
def _isclose(code: Code, a: Value, b: Value, rtol: Value = NONE, atol: Value = NONE) -> Value:
    pairs = (rtol, 1e-5), (atol, 1e-8)
    limits = [numbers.literal(code, usual) if x == NONE else number(x) for x, usual in pairs]
    operands = [elementwise.operand(x) for x in (a, b)]
    for x in *operands, *limits:
        own: Any = x.forms if isinstance(x, Number) else [x.dtype.type]
        if not {*own} <= {int, float, np.float64}:
            raise UnfitError("isclose is compiled for doubles")
    for limit in limits:
        code.leave_if(f"wild64({numbers.converted(code, limit, FLOAT)})", numbers.NOT_FINITE)
    x, y, relative, absolute = (
        Number({np.float64: numbers.converted(code, z, FLOAT)}) if isinstance(z, Number) else z
        for z in (*operands, *limits)
    )
    x, y = (elementwise.stored(code, z) if isinstance(z, Map) else z for z in (x, y))
    f = partial(elementwise.applied, code)
    most = f(np.add, absolute, f(np.multiply, relative, f(np.abs, y)))
    is_near = f(np.less_equal, f(np.abs, f(np.subtract, x, y)), most)
    return f(np.bitwise_or, f(np.bitwise_and, is_near, f(np.isfinite, y)), f(np.equal, x, y))


@rule(np.allclose)
def _allclose(code: Code, a: Value, b: Value, rtol: Value = NONE, atol: Value = NONE) -> Value:
    each = _isclose(code, a, b, rtol, atol)
    return Number({bool: (each if isinstance(each, Number) else _reduced("all", code, each)).text})


# Scans


def _scanned(name: str, code: Code, a: Value, axis: Value = NONE) -> Value:
    x = elementwise.stored(code, a)
    if x.dtype.kind == "c":
        raise UnfitError(f"{name} of {x.dtype} is not compiled")
    if axis == NONE and len(x.shape) > 1:
        x = views.flat(code, nests.contiguous(code, x))
    along = 0 if axis == NONE else axis_of(axis, len(x.shape))
    views.require_c_order(code, x)
    dtype = getattr(np, name)(np.ones(1, x.dtype)).dtype
    source: Any = elementwise.cast(code, x, dtype)
    out, combiner = nests.copied(code, source, False), "add" if name == "cumsum" else "multiply"
    count = code.let("i64", f"{x.shape[along]} - 1")
    later, earlier = (views.part(out, along, start, count) for start in "10")
    with nests.nest(code, later.shape) as places:
        terms = [(dtype, nests.element(code, y, places)) for y in (earlier, later)]
        place = f"AT({code.type(dtype)}, {nests.address(later, places)})"
        code.add(f"{place} = {code.formula(combiner, dtype, *terms)};")
    code.leave_if(nests.errors_in(out), WARNS)
    return out


for _name in "cumsum", "cumprod":
    rule(getattr(np, _name), method=_name)(partial(_scanned, _name))

# Searches


def _vector(code: Code, a: Value) -> View:
    if len((x := elementwise.stored(code, a)).shape) != 1:
        raise UnfitError("it goes through an array with several axes")
    return x


@rule(np.flatnonzero)
def _flatnonzero(code: Code, a: Value) -> Value:
    mask: Any = elementwise.cast(code, _vector(code, a), BOOL)
    return replace(masks.places(code, mask), serial="")


@rule(np.nonzero, method="nonzero")
def nonzero(code: Code, a: Value) -> Value:
    return elementwise.as_tuple(_flatnonzero(code, a))


@cache
def _bisects() -> bool:
    """Whether NumPy halves a table as Python does, which shows if it is not sorted."""
    table = np.sin(np.arange(37.0) ** 2)
    return all(np.searchsorted(table, x) == bisect.bisect_left(table.tolist(), x) for x in table)


@rule(np.searchsorted, method="searchsorted")
def _searchsorted(code: Code, a: Value, v: Value, side: Value = _LEFT) -> Value:
    table, keys = _vector(code, a), elementwise.operand(v)
    dtype = np.promote_types(table.dtype, elementwise.common_dtype([keys]))
    if dtype != table.dtype or dtype.kind == "c" or side not in (_LEFT, word("right")):
        raise UnfitError("searchsorted is compiled for real keys that fit its table")
    code.spend("16")

    if not (isinstance(keys, Number) and _bisects()):
        require_sorted(code, table)
    search = partial(searched, code, table, "less" if side == _LEFT else "less_equal")
    source = elementwise.cast(code, keys, dtype)
    if isinstance(source, str):
        return Number({np.int64: search(source)})
    return nests.copied(code, nests.Gather(INT, source.shape, search, (source,)), False)


def require_sorted(code: Code, table: View) -> None:
    code.spend(table.shape[0])
    code.add(f"int {(is_sorted := code.name())} = 1;")
    with nests.nest(code, [code.let("i64", f"{table.shape[0]} - 1")]) as (i,):
        pair = [(table.dtype, nests.element(code, table, [n])) for n in (i, f"({i} + 1)")]
        code.add(f"{is_sorted} &= {code.formula('less_equal', BOOL, *pair)};")
    code.leave_if(f"!{is_sorted}", "a table is not sorted")


def searched(code: Code, table: View, comparison: str, key: str) -> str:
    """How many of its first elements compare so with the key."""
    low, high, dtype = code.name(), code.name(), table.dtype
    code.leave_if(f"{key} != {key}", "it looks for a NaN")
    code.add(f"i64 {low} = 0, {high} = {table.shape[0]};")
    with code.block(f"while ({low} < {high})"):
        middle = code.let("i64", f"({low} + {high}) >> 1")
        item = nests.element(code, table, [middle])
        test = code.formula(comparison, BOOL, (dtype, item), (dtype, key))
        code.add(f"if ({test}) {low} = {middle} + 1; else {high} = {middle};")
    return low


# Sorts


def _order(code: Code, x: View) -> View:
    """The indices that sort a short vector, with equal elements as they come."""
    if x.dtype.kind == "c":
        raise UnfitError("it sorts complex numbers")
    code.leave_if(f"{(n := x.shape[0])} > {_SHORT_SORT}", "it sorts a long array")
    code.spend(f"{n} * {n}")
    out, rank = views.new(code, INT, x.shape), code.name()
    with nests.nest(code, x.shape) as (i,):
        own = nests.element(code, x, [i])
        if x.dtype.kind == "f":  # Where NumPy puts these among their equals depends on its build.
            is_odd = f"{own} != {own} || ({own} == 0 && __builtin_signbit({own}))"
            code.leave_if(is_odd, "it meets a NaN or -0.0")
        code.add(f"i64 {rank} = 0;")
        with nests.nest(code, x.shape) as (j,):
            other = nests.element(code, x, [j])
            code.add(f"{rank} += ({other} < {own}) | (({other} == {own}) & ({j or 0} < {i or 0}));")
        code.add(f"((i64 *){out.data})[{rank}] = {i or 0};")
    return out


def _sorted(code: Code, x: View) -> View:
    return indexing.read(code, x, _order(code, x))


rule(np.sort)(lambda code, a: _sorted(code, _vector(code, a)))


@rule(np.argsort, method="argsort")
def _argsort(code: Code, a: Value) -> Value:
    order = _order(code, x := _vector(code, a))
    code.leave_if(f"!{x.shape[0]}", "it sorts no elements")
    values, count = indexing.read(code, x, order), code.let("i64", f"{x.shape[0]} - 1")
    ties = elementwise.applied(code, np.equal, *(views.part(values, 0, n, count) for n in "01"))
    code.leave_if(_reduced("any", code, ties).text, "NumPy's order of equal elements is its own")
    return order


@rule(np.median)
def _median(code: Code, a: Value) -> Value:
    x = _sorted(code, views.flat(code, nests.contiguous(code, elementwise.stored(code, a))))
    code.leave_if(f"!{(n := x.shape[0])}", "it reduces too few elements")
    middle = views.part(x, 0, f"(({n} - 1) / 2)", code.let("i64", f"2 - {n} % 2"))
    return reductions.reduced(code, "mean", middle, [0], False)


# Python's


def of_vector(name: str, code: Code, a: Value) -> Value:
    return reductions.reduced(code, name, _vector(code, a), [0], False)


def _truth(name: str, code: Code, a: Value, /) -> Value:
    if not isinstance(a, View | Map):
        raise UnfitError(f"{name} is compiled for a vector")
    return Number({bool: number(of_vector(name, code, a)).text})


rule(any)(partial(_truth, "any"))
rule(all)(partial(_truth, "all"))


@rule(sum)
def _sum(code: Code, a: Value, /) -> Value:
    if not isinstance(a, View | Map) or a.dtype.kind not in "fb":
        raise UnfitError("sum is compiled for a vector of floats or booleans")
    x, total = _vector(code, a), code.name()
    dtype = INT if x.dtype == BOOL else x.dtype
    code.leave_if(f"{x.shape[0]} == 0", "it adds no elements")
    code.spend(x.shape[0])
    code.add(f"{code.type(dtype)} {total} = 0;")
    with nests.nest(code, x.shape) as places:
        code.add(f"{total} += {nests.element(code, x, places)};")
    return numbers.settled(code, Number({dtype.type: total}, is_loose=dtype != INT))
