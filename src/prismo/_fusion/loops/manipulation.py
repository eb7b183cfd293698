"""NumPy's functions that rearrange the elements of arrays, or join them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from . import elementwise, nests, numbers, views
from .code import Code
from .kinds import MAX_AXES, NONE, UnfitError
from .numbers import INT
from .rules import axes_of, axis_of, constant, items, rule
from .values import Map, Number, Value, View, whole

_FIRST, _LAST, _ONCE, _MAX_ORDER = whole(0), whole(-1), whole(1), 4
_COPIES = "it copies an array that is not contiguous"


@rule(np.transpose)
def _transpose(code: Code, a: Value, axes: Value = NONE) -> Value:
    rank = len((x := elementwise.stored(code, a)).shape)
    order = range(rank)[::-1] if axes == NONE else [axis_of(n, rank) for n in items(axes)]
    if sorted(order) != list(range(rank)):
        raise UnfitError("the axes do not suit the array")
    return views.permuted(x, order)


@rule(method="transpose")
def _transposed(code: Code, a: Value, /, *axes: Value) -> Value:
    return _transpose(code, a, elementwise.as_tuple(*axes) if axes[1:] else (*axes, NONE)[0])


@rule(np.swapaxes, method="swapaxes")
def _swapaxes(code: Code, a: Value, first: Value, second: Value, /) -> Value:
    order = list(range(len((x := elementwise.stored(code, a)).shape)))
    i, j = (axis_of(axis, len(order)) for axis in (first, second))
    order[i], order[j] = j, i
    return views.permuted(x, order)


@rule(np.flip)
def _flip(code: Code, m: Value, axis: Value = NONE) -> Value:
    axes = axes_of(axis, len((x := elementwise.stored(code, m)).shape))
    if len(set(axes)) < len(axes):
        raise UnfitError("an axis is repeated")
    return views.flipped(code, x, axes)


def _expanded(x: View, axis: int) -> View:
    if len(x.shape) == MAX_AXES:
        raise UnfitError("an array has too many axes")
    return views.permuted(
        views.padded(x, len(x.shape) + 1), np.insert(range(1, len(x.shape) + 1), axis, 0).tolist()
    )


@rule(np.expand_dims)
def _expand_dims(code: Code, a: Value, axis: Value) -> Value:
    x = elementwise.stored(code, a)
    shape = _expanded(x, axis_of(axis, len(x.shape) + 1)).shape
    return _reshaped(code, x, shape)


@rule(np.squeeze, method="squeeze")
def _squeeze(code: Code, a: Value) -> Value:
    x = elementwise.stored(code, a)
    if not len(axes := [n for n, length in enumerate(x.shape) if length != "1"]) > 0:
        raise UnfitError("an array has 0 axes")
    code.leave_if(" || ".join(f"{x.shape[n]} == 1" for n in axes), "an array has fewer axes")
    return x if len(axes) == len(x.shape) else views.permuted(x, axes)


def _reshaped(code: Code, x: View, shape: Sequence[str]) -> View:
    if not 0 < len(shape) <= MAX_AXES:
        raise UnfitError(f"an array has {len(shape)} axes")
    steps = [step for n, step in zip(x.shape, x.strides, strict=True) if n != "1"]
    if len(steps) == 1 == len(shape) - list(shape).count("1"):  # A vector keeps its stride.
        strides = views.dense_strides(code, x.dtype, shape, steps[0])
    else:
        code.leave_if(views.is_scattered(x), _COPIES)
        strides = views.dense_strides(code, x.dtype, shape)
    return replace(x, shape=tuple(shape), strides=strides, serial="")


@rule(np.reshape)
def _reshape(code: Code, a: Value, shape: Value, /) -> Value:
    x = elementwise.stored(code, a)
    lengths = [code.let("i64", numbers.index(code, n)) for n in items(shape)]
    if lengths.count("-1") > 1:
        raise UnfitError("a shape has two unknown lengths")
    size, known = views.size(x.shape), code.name()
    code.add(f"i64 {known} = 1;")
    tests = (f"{n} <= 0 || __builtin_mul_overflow({known}, {n}, &{known})" for n in lengths)
    tests = (test for test, n in zip(tests, lengths, strict=True) if n != "-1")
    fits = f"{size} % {known}" if "-1" in lengths else f"{size} != {known}"
    code.leave_if(" || ".join([*tests, fits]), "a shape does not suit the array")
    if "-1" in lengths:
        lengths[lengths.index("-1")] = code.let("i64", f"{size} / {known}")
    return _reshaped(code, x, lengths)


@rule(method="reshape")
def _reshape_method(code: Code, a: Value, first: Value, /, *others: Value) -> Value:
    return _reshape(code, a, elementwise.as_tuple(first, *others) if others else first)


@rule(np.ravel, method="ravel")
def _ravel(code: Code, a: Value) -> Value:
    """Whether it gives a view is guessed from the last axis."""
    if not (x := elementwise.stored(code, a)).is_dense:
        code.leave_if(f"!({views.is_scattered(x)})", "it makes a view of a strided array")
        return _flatten(code, x)
    code.leave_if(views.is_scattered(x), _COPIES)
    return views.flat(code, x)


@rule(method="flatten")
def _flatten(code: Code, a: View | Map, /) -> View:
    out = views.new(code, a.dtype, [code.let("i64", views.size(a.shape))])
    strides = views.dense_strides(code, a.dtype, a.shape)
    nests.fill(code, replace(out, shape=a.shape, strides=strides), a)
    return out


@rule(np.roll)
def _roll(code: Code, a: Value, shift: Value, axis: Value = NONE) -> Value:
    x, shifts = elementwise.stored(code, a), items(shift)
    if axis == NONE:
        flat = _rolled(code, views.flat(code, nests.contiguous(code, x)), shift, 0)
        return _reshaped(code, flat, x.shape)
    axes = axes_of(axis, len(x.shape))
    if not axes or len(shifts) != len(axes):
        raise UnfitError("roll is compiled with one shift for each axis")
    for by, along in zip(shifts, axes, strict=True):
        x = _rolled(code, x, by, along)
    return x


def _rolled(code: Code, x: View, shift: Value, axis: int) -> View:
    length = x.shape[axis]
    code.leave_if(f"{length} == 0", "it rolls no elements")
    places = code.formula("remainder", INT, (INT, numbers.index(code, shift)), (INT, length))
    moved = code.let("i64", places)
    kept = code.let("i64", f"{length} - {moved}")
    out = (views.new_turned if nests.is_turned(code, x) else views.new)(code, x.dtype, x.shape)
    nests.fill(code, views.part(out, axis, moved, kept), views.part(x, axis, "0", kept))
    nests.fill(code, views.part(out, axis, "0", moved), views.part(x, axis, kept, moved))
    return out


@rule(np.diff)
def _diff(code: Code, a: Value, n: Value = _ONCE, axis: Value = _LAST) -> Value:
    if type(order := constant(n)) is not int or not 0 < order <= _MAX_ORDER:
        raise UnfitError("diff is compiled for a low order")
    a = a if order == 1 else _diff(code, a, whole(order - 1), axis)
    along = axis_of(axis, len((x := elementwise.stored(code, a)).shape))
    code.leave_if(f"{x.shape[along]} == 0", "it takes the differences of no elements")
    count = code.let("i64", f"{x.shape[along]} - 1")
    later, earlier = (views.part(x, along, start, count) for start in "10")
    ufunc = np.not_equal if x.dtype.kind == "b" else np.subtract
    return elementwise.applied(code, ufunc, later, earlier)


# Joining


def _arrays(code: Code, given: Value, least: int = 0) -> list[View]:
    """With at least so many axes."""
    if not (elementwise.is_list(given) and items(given)):
        raise UnfitError("it joins something other than a list of arrays")
    parts = (
        elementwise.as_tuple(x) if least and isinstance(x, Number) else x for x in items(given)
    )
    return [views.padded(elementwise.stored(code, x), least) for x in parts]


def _joined(code: Code, parts: list[View], axis: int) -> View:
    shape, dtype = list(parts[0].shape), np.result_type(*(x.dtype for x in parts))
    for x in parts:
        if len(x.shape) != len(shape):
            raise UnfitError("it joins arrays of several kinds")
        views.require_c_order(code, x)
        tests = [f"({n} != {m})" for n, m in zip(x.shape, shape, strict=True)]
        tests[axis] = "0"
        code.leave_if(" | ".join(tests), elementwise.SHAPES)
    shape[axis] = code.let("i64", " + ".join(x.shape[axis] for x in parts))
    out, start = views.new(code, dtype, shape), "0"
    for x in parts:
        data = f"({out.data} + ({start}) * {out.strides[axis]})"
        nests.fill(code, replace(out, data=data, shape=x.shape), elementwise.cast(code, x, dtype))
        start += f" + {x.shape[axis]}"
    return out


@rule(np.concatenate)
def _concatenate(code: Code, arrays: Value, /, axis: Value = _FIRST) -> Value:
    parts = _arrays(code, arrays)
    return _joined(code, parts, axis_of(axis, len(parts[0].shape)))


@rule(np.stack)
def _stack(code: Code, arrays: Value, axis: Value = _FIRST) -> Value:
    parts = _arrays(code, arrays)
    along = axis_of(axis, len(parts[0].shape) + 1)
    if len({len(x.shape) for x in parts}) > 1:
        raise UnfitError("it joins arrays of several kinds")
    return _joined(code, [_expanded(x, along) for x in parts], along)


@rule(np.hstack)
def _hstack(code: Code, tup: Value) -> Value:
    parts = _arrays(code, tup, 1)
    return _joined(code, parts, int(len(parts[0].shape) > 1))


rule(np.vstack)(lambda code, tup: _joined(code, _arrays(code, tup, 2), 0))


@rule(np.column_stack)
def _column_stack(code: Code, tup: Value) -> Value:
    return _joined(code, [x if x.shape[1:] else _expanded(x, 1) for x in _arrays(code, tup, 1)], 1)


@rule(np.append)
def _append(code: Code, arr: Value, values: Value, axis: Value = NONE) -> Value:
    if axis != NONE:
        return _concatenate(code, elementwise.as_tuple(arr, values), axis)
    parts = _arrays(code, elementwise.as_tuple(arr, values), 1)
    return _joined(code, [views.flat(code, nests.contiguous(code, x)) for x in parts], 0)
