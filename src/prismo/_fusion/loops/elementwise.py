"""Ufuncs and assignments on whole arrays. A statement's formula becomes one nest of loops."""

from __future__ import annotations

import platform
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from ..ir.maps import DType
from ..ir.operations import COMPARISONS, OPERATIONS
from . import numbers, numpy_loops, views
from .code import Code
from .kinds import NUMPY, UnfitError
from .numbers import BOOL
from .numpy_loops import WARNS
from .values import Map, Number, Value, View, described

_SHAPES = "the shapes of its arrays differ"
_LEAST_STRAIGHT = 64  # elements: fewer are copied faster than overlaps are ruled out
_OTHER_WAY = "NumPy's loop may round in another way for such an array"
_INLINE = frozenset(COMPARISONS) | frozenset(
    """abs add bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift
    bitwise_xor ceil copysign divide floor floor_divide isfinite isinf isnan logical_and logical_not
    logical_or logical_xor maximum minimum multiply negative positive remainder sign sqrt square
    subtract trunc conj pow""".split()
)
_NAMES = {getattr(np, name): name for name in _INLINE}
# NumPy's own loops round these as they do, or choose between two zeros.
_NOT_FOR_FLOATS = {"floor_divide", "remainder", "pow", "sign"}
_NOT_FOR_FLOATS |= set() if platform.machine() == "x86_64" else {"maximum", "minimum"}
_FOR_COMPLEX = frozenset("add subtract negative positive conj equal not_equal".split())


def operand(value: Value) -> Number | View | Map:
    if not isinstance(value, Number | View | Map):
        raise UnfitError(f"it computes with {described(value)}")
    return value


def shape_of(value: Number | View | Map) -> tuple[str, ...]:
    return () if isinstance(value, Number) else value.shape


def broadcast(code: Code, shapes: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    found, tests = [], []
    for axis in range(-max(map(len, shapes)), 0):
        lengths = [shape[axis] for shape in shapes if len(shape) >= -axis and shape[axis] != "1"]
        found.append(lengths[0] if lengths else "1")
        tests += [f"({n} != {lengths[0]})" for n in lengths if n != lengths[0]]
    if tests:
        code.leave_if(" | ".join(tests), _SHAPES)
    return tuple(found)


def _loop_dtypes(ufunc: Any, operands: Sequence[Number | View | Map]) -> tuple[DType, ...]:
    """They must be the same whichever class a number has."""
    choices: list[list[Any]] = [[]]
    for x in operands:
        own: Any = x.forms if isinstance(x, Number) else [x.dtype.type]
        weak = [cls if cls in (int, float, complex) else np.dtype(cls) for cls in own]
        choices = [[*some, cls] for some in choices for cls in weak]
    try:
        found = {ufunc.resolve_dtypes((*some, None)) for some in choices}
    except (TypeError, ValueError):
        found = set()
    if len(found) != 1 or any(dtype.type not in NUMPY for dtype in min(found)):
        raise UnfitError(f"{ufunc.__name__} is not compiled for these types")
    return min(found)  # type: ignore[no-any-return]


def applied(code: Code, ufunc: Any, *given: Value) -> Number | View | Map:
    operands = list(map(operand, given))
    if len(operands) != ufunc.nin or ufunc.nout != 1 or ufunc.signature:
        raise UnfitError(f"this call of {ufunc.__name__} is not compiled")
    singles = [x for x in operands if isinstance(x, Number)]
    if len(singles) == len(operands) and any(len(x.forms) > 1 for x in singles):
        return numbers.each(code, lambda *some: applied(code, ufunc, *some), *singles)  # type: ignore[arg-type]
    *dtypes, out = _loop_dtypes(ufunc, operands)
    shape = broadcast(code, list(map(shape_of, operands)))
    parts = [cast(code, x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    name, kind = _NAMES.get(ufunc, ""), dtypes[0].kind
    is_inline = name in OPERATIONS and kind in OPERATIONS[name].formulas
    if kind == "c":
        is_inline &= name in _FOR_COMPLEX
    if not is_inline or (kind == "f" and name in _NOT_FOR_FLOATS):
        if not shape:
            return numbers.by_numpy(code, ufunc, [*dtypes, out], list(map(str, parts)))
        return _by_numpy(code, ufunc, [*dtypes, out], shape, parts)

    def formula(*texts: str) -> str:
        pairs = list(zip(dtypes, texts, strict=True))
        if faults := code.faults(name, out, *pairs):
            code.add(f"faults |= ({faults}) & watched;")
        if name == "pow":
            code.add(f"faults |= {texts[1]} < 0;")
        return code.formula(name, out, *pairs)

    if shape:
        return Map(out, shape, formula, tuple(parts))
    result = Number({out.type: code.let(out, formula(*map(str, parts)))})
    if kind in "iu":
        code.leave_if("faults", WARNS)
    elif name == "divide":
        code.leave_if(f"{parts[1]} == 0 && watched & (DIVIDE | INVALID)", numbers.BY_ZERO)
    elif name == "sqrt":
        code.leave_if(f"__builtin_isless({parts[0]}, 0) && watched & INVALID", WARNS)
        return result
    return numbers.settled(
        code, replace(result, is_loose=bool(OPERATIONS[name].errors.get(kind)) and out.kind in "fc")
    )


def power(code: Code, x: Value, exponent: Value) -> Number | View | Map:
    """For some exponents, `**` calls another ufunc, and not the same in every version."""
    if isinstance(exponent, Number) and isinstance(x, View | Map):
        is_plain = x.dtype.kind == "f" and exponent.literal is not None
        if exponent.literal == 2 and (is_plain or (exponent.cls is int and x.dtype != BOOL)):
            return applied(code, np.square, x)
        if is_plain and exponent.literal == 0.5:
            return applied(code, np.sqrt, x)
        text = numbers.converted(code, exponent, numbers.FLOAT)
        special = " || ".join(f"{text} == {n}" for n in (-1, 0, 0.5, 1, 2))
        code.leave_if(special, "NumPy has a shortcut for this exponent")
    return applied(code, np.power, x, exponent)


def chosen(code: Code, *given: Value) -> Map:
    """`np.where`."""
    test, *sides = operands = list(map(operand, given))
    samples = [x.cls(1) if isinstance(x, Number) else x.dtype for x in sides]
    if not (shape := broadcast(code, list(map(shape_of, operands)))):
        raise UnfitError("where gives an array with no axes")
    dtype = np.result_type(*samples)
    dtypes = BOOL, dtype, dtype
    parts = cast(code, test, BOOL), *(cast(code, x, dtype) for x in sides)
    return Map(
        dtype, shape, lambda *x: code.formula("blend", dtype, *zip(dtypes, x, strict=True)), parts
    )


def gathered(code: Code, table: View, indices: View | Map) -> Map:
    if len(table.shape) != 1 or indices.dtype.kind not in "iu" or indices.dtype == np.uint64:
        raise UnfitError("only a vector is indexed by an array, of integers")

    def formula(index: str) -> str:
        place = code.let("u64", f"{index} < 0 ? {index} + {table.shape[0]} : {index}")
        code.leave_if(f"{place} >= (u64){table.shape[0]}", views.OUT_OF_RANGE)
        return views.loaded(code, table.dtype, f"{table.data} + (i64){place} * {table.strides[0]}")

    return _Gather(table.dtype, indices.shape, formula, (indices,))


class _Gather(Map):
    """Its loop may be left, and so cannot be vectorised."""


def cast(code: Code, x: Number | View | Map, dtype: DType) -> Map | View | str:
    if isinstance(x, Number):
        return code.let(dtype, numbers.converted(code, x, dtype))
    if (source := x.dtype) == dtype:
        return x
    if source.kind == "c" and dtype.kind not in "cb":
        raise UnfitError("it drops an imaginary part")

    def formula(text: str) -> str:
        if source.kind == "f" and dtype.kind in "iu":
            code.add(f"faults |= {numbers.misfit(source, text, dtype)};")
        return code.cast(text, source, dtype)

    return Map(dtype, x.shape, formula, (x,))


def _within(x: Map | View | str) -> Iterator[Map | View | str]:
    yield x
    if isinstance(x, Map):
        for part in x.operands:
            yield from _within(part)


def has_gather(x: Map | View | str) -> bool:
    return any(isinstance(part, _Gather) for part in _within(x))


def require_c_order(code: Code, x: Map | View) -> None:
    for part in _within(x):
        if isinstance(part, View):
            views.require_c_order(code, part)


def address(x: View, places: Sequence[str]) -> str:
    axes = zip(x.shape[::-1], x.strides[::-1], places[::-1], strict=False)
    return " + ".join([x.data, *[f"{i} * {step}" for n, step, i in axes if n != "1" and i][::-1]])


@contextmanager
def nest(code: Code, shape: Sequence[str], is_vector: bool = False) -> Iterator[list[str]]:
    """Loops over a shape, and the index along each axis."""
    places = ["" if n == "1" else code.name("j") for n in shape]
    last = next(filter(None, reversed(places)), None)
    with ExitStack() as stack:
        for i, n in zip(places, shape, strict=True):
            if i:
                head = f"for (i64 {i} = 0; {i} < {n}; {i}++)"
                stack.enter_context(
                    code.block(f"ROW({i}, {n})" if is_vector and i == last else head)
                )
        yield places


def element(code: Code, x: Map | View | str, places: Sequence[str]) -> str:
    if isinstance(x, str):
        return x
    if isinstance(x, View):
        return code.let(x.dtype, views.loaded(code, x.dtype, address(x, places)))
    return code.let(x.dtype, x.formula(*(element(code, part, places) for part in x.operands)))


def fill(code: Code, out: View, x: Map | View | str) -> None:
    """Write a value to memory that it does not read."""
    with nest(code, out.shape, not has_gather(x)) as places:
        value = element(code, x, places)
        code.add(f"AT({code.type(out.dtype)}, {address(out, places)}) = {value};")
    if isinstance(x, Map):
        code.leave_if(f"faults | (flagged_in({out.data}) & watched)", WARNS)


def copied(code: Code, x: Map | View, keeps_order: bool = True) -> View:
    if keeps_order:
        require_c_order(code, x)
    fill(code, out := views.new(code, x.dtype, x.shape), x)
    return out


def stored(code: Code, x: Value) -> View:
    if not isinstance(x, View | Map):
        raise UnfitError(f"{described(x)} is used as an array")
    return copied(code, x) if isinstance(x, Map) else x


def _by_numpy(
    code: Code,
    ufunc: Any,
    dtypes: Sequence[DType],
    shape: tuple[str, ...],
    parts: Sequence[Map | View | str],
) -> View:
    data, steps = [], []
    for x, dtype in zip(parts, dtypes, strict=False):
        if isinstance(x, str):
            code.add(f"{code.type(dtype)} {(name := code.name())}[3]; {name}[1] = {x};")
            data.append(f"(char *)({name} + 1)")
            steps.append("0")
            continue
        if isinstance(x, Map) or len(shape) > 1 or x.shape != shape:
            if [n == "1" for n in x.shape] != [n == "1" for n in shape] and ufunc is np.power:
                raise UnfitError("a power is broadcast")
            if isinstance(x, View):
                _require_forwards(code, x)
            x = copied(code, Map(dtype, shape, str, (x,)))
        data.append(x.data)
        steps.append(x.strides[-1])
    out = views.new(code, dtypes[-1], shape)
    steps.append(out.strides[-1])
    if ufunc is np.power or dtypes[0].kind == "c":  # NumPy's steps for one element choose its way.
        code.leave_if(f"{views.size(shape)} == 1", _OTHER_WAY)
    numpy_loops.call(code, ufunc, dtypes, [*data, out.data], [views.size(shape)], steps)
    return out


def _require_forwards(code: Code, x: View) -> None:
    code.leave_if(" | ".join(f"({step} < 0)" for step in x.strides), _OTHER_WAY)


def assign(code: Code, out: View, value: Value, is_unread: bool = False) -> None:
    """`is_unread` says that the statement has read no element of any array so far."""
    views.require_writable(code, out)
    x = operand(value)
    if not out.shape:
        if not isinstance(x, Number):
            raise UnfitError("it assigns an array to an element")
        cls, text = code.type(out.dtype), numbers.converted(code, x, out.dtype)
        saving = code.strip and code.strip.overwriting(cls, out.dtype.itemsize, out.data)
        code.add(f"{saving or ''} AT({cls}, {out.data}) = {text};".lstrip())
        return
    if len(shape := shape_of(x)) > len(out.shape):
        raise UnfitError(_SHAPES)
    pairs = zip(shape[::-1], out.shape[::-1], strict=False)
    if tests := [f"({n} != {m})" for n, m in pairs if n not in ("1", m)]:
        code.leave_if(" | ".join(tests), _SHAPES)
    if isinstance(x, View) and len(out.shape) == 1:  # NumPy makes no copy of such a vector.
        test = f"{x.strides[0]} != {out.strides[0]} && {x.strides[0]} * {out.strides[0]} >= 0"
        test = "1" if x.dtype != out.dtype else test
        code.leave_if(f"{test} && {views.overlap(x, out)}", "a copy overlaps its source")
    code.spend(f"{views.size(out.shape)}")
    source = cast(code, x, out.dtype)
    if is_unread and not isinstance(source, str) and _may_go_straight(out, source):
        _straight(code, out, source)
        return
    if not isinstance(source, str):  # Nothing is written until all is known to have no error.
        fill(code, passing := views.new(code, out.dtype, shape, is_passing=True), source)
        source = passing
    fill(code, out, source)


def _may_go_straight(out: View, x: Map | View) -> bool:
    parts = [part for part in _within(x) if not isinstance(part, str)]
    return (
        out.is_dense
        and [n == "1" for n in x.shape] == [n == "1" for n in out.shape]
        and not has_gather(x)
        and all(part.dtype.kind == "f" for part in parts)
        and all(part.root != out.root for part in parts if isinstance(part, View))
    )


def _straight(code: Code, out: View, x: Map | View) -> None:
    """Write with no copy in between, if the operands lie elsewhere and no warning can raise.

    After an error Python runs the statement again, which warns and writes the same values.
    """
    operands = dict.fromkeys(part for part in _within(x) if isinstance(part, View))
    tests = [f"{views.size(out.shape)} >= {_LEAST_STRAIGHT}", "!(watched & RAISES)"]
    tests += [f"!{views.overlap(part, out)}" for part in operands]
    is_straight = code.let("int", " && ".join(tests))
    passing = views.new(code, out.dtype, out.shape, is_passing=True)
    data = code.let("char *", f"{is_straight} ? {out.data} : {passing.data}")
    pairs = zip(out.strides[:-1], passing.strides, strict=False)
    strides = [code.let("i64", f"{is_straight} ? {own} : {other}") for own, other in pairs]
    fill(code, replace(passing, data=data, strides=(*strides, passing.strides[-1])), x)
    with code.block(f"if (!{is_straight})"):
        fill(code, out, passing)


def update(code: Code, out: View, value: Value, operands: Sequence[Value]) -> None:
    """An in-place operator, or a ufunc with `out`."""
    result = operand(value)
    if isinstance(result, Number) or not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise UnfitError("its result does not fit the array")
    if isinstance(result, View):  # One of NumPy's loops has made it, in memory of its own.
        _require_forwards(code, out)
        code.leave_if(f"{views.size(out.shape)} == 1", _OTHER_WAY)
        for x in operands:
            if isinstance(x, View) and x is not out:
                pairs = zip((x.data, *x.strides), (out.data, *out.strides), strict=False)
                tests = [f"{a} != {b}" for a, b in pairs] if x.kind == out.kind else ["1"]
                code.leave_if(f"({' || '.join(tests)}) && {views.overlap(x, out)}", _OTHER_WAY)
    assign(code, out, Map(result.dtype, result.shape, str, (result,)))
