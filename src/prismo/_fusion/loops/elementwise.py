"""Ufuncs and assignments on whole arrays. A statement's formula becomes one nest of loops."""

from __future__ import annotations

import platform
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ..ir.maps import DType
from ..ir.operations import COMPARISONS, OPERATIONS
from . import nests, numbers, numpy_loops, views, writes
from .code import Code
from .kinds import HALF, NONE, NUMBERS, UnfitError
from .numbers import BOOL
from .numpy_loops import WARNS
from .values import Map, Number, Parts, Value, View, described

SHAPES = "the shapes of its arrays differ"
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
        code.leave_if(" | ".join(tests), SHAPES)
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
    if len(found) != 1 or any(dtype.type not in NUMBERS for dtype in min(found)):
        raise UnfitError(f"{ufunc.__name__} is not compiled for these types")
    return min(found)  # type: ignore[no-any-return]


def applied(code: Code, ufunc: Any, *given: Value) -> Number | View | Map:
    operands = [listed(code, x) if is_list(x) else operand(x) for x in given]
    if len(operands) != ufunc.nin or ufunc.nout != 1 or ufunc.signature:
        raise UnfitError(f"this call of {ufunc.__name__} is not compiled")
    singles = [x for x in operands if isinstance(x, Number)]
    if len(singles) == len(operands) and any(len(x.forms) > 1 for x in singles):
        return numbers.each(code, lambda *some: applied(code, ufunc, *some), *singles)  # type: ignore[arg-type]
    *dtypes, out = _loop_dtypes(ufunc, operands)
    shape = broadcast(code, list(map(shape_of, operands)))
    parts = [cast(code, x, dtype) for x, dtype in zip(operands, dtypes, strict=True)]
    name, kind = _NAMES.get(ufunc, ""), dtypes[0].kind
    is_inline = HALF not in dtypes and name in OPERATIONS and kind in OPERATIONS[name].formulas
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
        can_fail = OPERATIONS[name].errors.get(kind) or name == "pow"
        return (Map if can_fail else nests.Safe)(out, shape, formula, tuple(parts))
    result = Number({out.type: code.let(out, formula(*map(str, parts)))})
    if kind in "iu":
        code.leave_if("faults", WARNS)
    elif name == "divide":
        code.leave_if(f"{parts[1]} == 0 && watched & (DIVIDE | INVALID)", numbers.BY_ZERO)
    elif name == "sqrt":
        code.doubt(f"__builtin_isless({parts[0]}, 0) & !!(watched & INVALID)", WARNS)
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
        if is_plain and exponent.literal == -1 and exponent.cls is int:
            return applied(code, np.divide, numbers.literal(code, 1), x)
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
    return nests.Safe(
        dtype, shape, lambda *x: code.formula("blend", dtype, *zip(dtypes, x, strict=True)), parts
    )


def clipped(code: Code, a: Value, *bounds: Value) -> Number | View | Map:
    """`np.clip`. Between two zeros, or with a NaN as a bound, its loops choose in several ways."""
    if isinstance(a, Number):  # NumPy makes an array of it.
        a = numbers.each(code, lambda x: Number({x.dtype.type: x.text}), a)
    if NONE in bounds:
        ufunc, bound = (np.minimum, bounds[1]) if bounds[0] == NONE else (np.maximum, bounds[0])
        return applied(code, ufunc, a, bound)
    operands = [operand(x) for x in (a, *bounds)]
    samples = [
        [cls(1) for cls in x.forms] if isinstance(x, Number) else [x.dtype] for x in operands
    ]
    dtype, *others = {np.result_type(*some) for some in product(*samples)}
    if others or dtype.kind not in "fiu":
        raise UnfitError("clip is not compiled for these types")
    shape = broadcast(code, list(map(shape_of, operands)))
    parts = [cast(code, x, dtype) for x in operands]

    def formula(*texts: str) -> str:
        x, low, high = texts
        for bound, name in (low, "maximum"), (high, "minimum"):
            if dtype.kind == "f":
                bits = (code.using(f"bits_{code.type(dtype)}({y})") for y in (x, bound))
                is_tie = f"({x} == {bound}) & ({' != '.join(bits)})"
                code.add(f"faults |= ({bound} != {bound}) | ({is_tie});")
            x = code.let(dtype, code.formula(name, dtype, (dtype, x), (dtype, bound)))
        return x

    if shape:
        return Map(dtype, shape, formula, tuple(parts))
    result = formula(*map(str, parts))
    code.leave_if("faults", WARNS)
    return Number({dtype.type: result})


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

    return (Map if source.kind in "fc" else nests.Safe)(dtype, x.shape, formula, (x,))


def as_tuple(*items: Value) -> Parts:
    return Parts(tuple, items)


def is_list(x: Value) -> bool:
    return isinstance(x, Parts) and x.cls in (tuple, list)


def common_dtype(values: Sequence[Value]) -> DType:
    """That of an array of these."""
    choices = {BOOL}
    for x in values:
        if isinstance(x, Parts) and is_list(x):
            own = [common_dtype(x.items)]
        else:
            y = operand(x)
            own = [NUMBERS[cls] for cls in y.forms] if isinstance(y, Number) else [y.dtype]
        choices = {np.promote_types(known, dtype) for known in choices for dtype in own}
    if len(choices) > 1:
        raise UnfitError("an array may have one of several dtypes")
    return choices.pop()


def listed(code: Code, given: Value, dtype: DType | None = None) -> View:
    """`np.array` of nested lists of numbers and arrays."""

    def measured(x: Value) -> tuple[str, ...]:
        if not (isinstance(x, Parts) and is_list(x) and x.items):
            return shape_of(operand(x))
        first, *others = map(measured, x.items)
        if any(len(shape) != len(first) for shape in others):
            raise UnfitError(SHAPES)
        pairs = (pair for shape in others for pair in zip(shape, first, strict=True))
        if tests := [f"({n} != {m})" for n, m in pairs if n != m]:
            code.leave_if(" | ".join(tests), SHAPES)
        return (str(len(x.items)), *first)

    def put(out: View, x: Value) -> None:
        if not isinstance(x, Parts):
            nests.fill(code, out, cast(code, operand(x), out.dtype))
            return
        for n, item in enumerate(x.items):
            row = views.part(out, 0, str(n), "1")
            put(views.permuted(row, range(1, len(row.shape))), item)

    shape = measured(given)
    put(out := views.new(code, common_dtype([given]) if dtype is None else dtype, shape), given)
    return out


def stored(code: Code, x: Value) -> View:
    if is_list(x):
        return listed(code, x)
    if not isinstance(x, View | Map):
        raise UnfitError(f"{described(x)} is used as an array")
    return nests.copied(code, x) if isinstance(x, Map) else x


def _by_numpy(
    code: Code,
    ufunc: Any,
    dtypes: Sequence[DType],
    shape: tuple[str, ...],
    parts: Sequence[Map | View | str],
) -> View:
    is_turned = nests.is_turned(code, Map(dtypes[-1], shape, str, tuple(parts)))
    out = (views.new_turned if is_turned else views.new)(code, dtypes[-1], shape)
    if is_turned:
        shape, parts = shape[::-1], list(map(nests.transposed, parts))
    data, steps = [], []
    for x, dtype in zip(parts, dtypes, strict=False):
        if isinstance(x, str):
            code.add(f"{code.type(dtype)} {(name := code.name())}[3]; {name}[1] = {x};")
            data.append(f"(char *)({name} + 1)")
            steps.append("0")
            continue
        is_spread = [n == "1" for n in x.shape] != [n == "1" for n in shape]
        if is_spread and ufunc is np.power:
            raise UnfitError("a power is broadcast")
        if isinstance(x, View) and (len(shape) > 1 or x.shape != shape):
            _require_forwards(code, x)
        if isinstance(x, Map) or is_spread:
            x = nests.copied(code, nests.same(x, shape), keeps_order=False)
        elif len(shape) > 1:
            x = nests.contiguous(code, x)
        data.append(x.data)
        steps.append(x.strides[0] if len(shape) == 1 else str(dtype.itemsize))
    steps.append(str(out.dtype.itemsize))
    if ufunc is np.power or dtypes[0].kind == "c":  # NumPy's steps for one element choose its way.
        code.leave_if(f"{views.size(shape)} == 1", _OTHER_WAY)
    numpy_loops.call(code, ufunc, dtypes, [*data, out.data], [views.size(shape)], steps)
    return out


def _require_forwards(code: Code, x: View) -> None:
    code.leave_if(" | ".join(f"({step} < 0)" for step in x.strides), _OTHER_WAY)


def require_fit(code: Code, shape: Sequence[str], target: Sequence[str]) -> None:
    if len(shape) > len(target):
        raise UnfitError(SHAPES)
    pairs = zip(shape[::-1], target[::-1], strict=False)
    if tests := [f"({n} != {m})" for n, m in pairs if n not in ("1", m)]:
        code.leave_if(" | ".join(tests), SHAPES)


def assign(code: Code, out: View, value: Value, is_unread: bool = False) -> None:
    """`is_unread` says that the statement has read no element of any array so far."""
    views.require_writable(code, out)
    x = listed(code, value, out.dtype) if is_list(value) else operand(value)
    if not out.shape:
        if not isinstance(x, Number):
            raise UnfitError("it assigns an array to an element")
        cls, text = code.type(out.dtype), numbers.converted(code, x, out.dtype)
        saving = code.strip and code.strip.overwriting(cls, out.dtype.itemsize, out.data)
        code.add(f"{saving or ''} AT({cls}, {out.data}) = {text};".lstrip())
        return
    require_fit(code, shape_of(x), out.shape)
    if isinstance(x, View) and len(out.shape) == 1:  # NumPy makes no copy of such a vector.
        test = f"{x.strides[0]} != {out.strides[0]} && {x.strides[0]} * {out.strides[0]} >= 0"
        test = "1" if x.dtype != out.dtype else test
        code.leave_if(f"{test} && {views.overlap(x, out)}", "a copy overlaps its source")
    code.spend(f"{views.size(out.shape)}")
    if isinstance(source := cast(code, x, out.dtype), str):
        nests.fill(code, out, source)
    else:
        writes.write(code, out, source, is_unread)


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
    assign(code, out, nests.same(result))
