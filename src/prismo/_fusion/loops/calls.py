"""The functions of Python's and NumPy's that are compiled. Each takes the `Code` and values."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from ..ir.maps import DType
from . import elementwise, numbers, products, reductions, sequences, views
from .code import Code
from .kinds import NONE, NUMBERS, NUMPY, PYTHON, Fixed, UnfitError, Zipped
from .numbers import BOOL, FLOAT, INT
from .values import Map, Number, Parts, Value, View, described, whole

Rule = Callable[..., Value]
RULES: dict[int, Rule] = {}
"""By the function's `id`."""
METHODS: dict[str, Rule] = {}
"""Those of arrays."""


def _rule(*functions: Any, method: str = "") -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(map(id, functions), rule))
        METHODS.update(dict.fromkeys(method.split(), rule))
        return rule

    return register


def number(x: Value) -> Number:
    if not isinstance(x, Number):
        raise UnfitError(f"{described(x)} is used as a number")
    return x


def _constant(x: Value) -> Any:
    if isinstance(x, Parts) and x.cls is tuple:
        return tuple(map(_constant, x.items))
    if isinstance(x, Fixed):
        return x.value
    if (found := number(x).literal) is None:
        raise UnfitError("an axis or an option is not a constant")
    return found


def _axes(axis: Value) -> tuple[int, ...] | None:
    found = _constant(axis)
    axes = found if found is None or type(found) is tuple else (found,)
    if axes is not None and any(type(n) is not int for n in axes):
        raise UnfitError("an axis is not an integer")
    return axes


def _dtype(given: Value, default: DType) -> DType:
    if given == NONE:
        return default
    try:
        dtype: DType = np.dtype(_constant(given))
    except (TypeError, ValueError):
        raise UnfitError("a dtype is not known") from None
    if NUMPY.get(dtype.type) is not dtype:
        raise UnfitError(f"{dtype} is not compiled")
    return dtype


def operated(code: Code, name: str, *operands: Value) -> Value:
    """One of Python's operators."""
    if name == "matmul":
        return products.matmul(code, *operands)
    if all(isinstance(x, Number) for x in operands):
        return numbers.operated(code, name, *operands)  # type: ignore[arg-type]
    operands = tuple(numbers.settled(code, x) if isinstance(x, Number) else x for x in operands)
    if name == "pow":
        return elementwise.power(code, *operands)
    return elementwise.applied(code, getattr(np, name), *operands)


def _exact(code: Code, name: str, *operands: Value) -> Any:
    result = operated(code, name, *operands)
    return numbers.settled(code, result) if isinstance(result, Number) else result


# Python's

_rule(abs)(lambda code, x, /: _exact(code, "abs", x))
_rule(pow)(lambda code, x, y, /: _exact(code, "pow", x, y))
_rule(reversed)(lambda code, x, /: Parts(reversed, (sequences.backwards(code, x),)))


@_rule(divmod)
def _divmod(code: Code, x: Value, y: Value, /) -> Value:
    names = "floor_divide", "remainder"
    return Parts(tuple, tuple(_exact(code, name, number(x), number(y)) for name in names))


@_rule(range)
def _range(code: Code, *given: Value) -> Value:
    if not 0 < len(given) < 4:
        raise UnfitError("range takes up to three numbers")
    ends = [whole(numbers.index(code, x)) for x in given]
    if len(ends) == 3:
        code.leave_if(f"{ends[2].text} == 0", "a range has no step")
    return Parts(range, tuple([whole(0)] * (len(ends) == 1) + ends + [whole(1)] * (len(ends) < 3)))


@_rule(slice)
def _slice(code: Code, first: Value, second: Value | None = None, step: Value = NONE, /) -> Value:
    return Parts(slice, (NONE, first, NONE) if second is None else (first, second, step))


def iterated(code: Code, x: Value) -> View | Parts:
    """An iterator is a `Parts` around its sequence, and no variable can hold it."""
    if isinstance(x, Parts) and x.cls in (reversed, enumerate, zip):
        x = x.items[0]
    return sequences.sequence(code, x)


@_rule(enumerate)
def _enumerate(code: Code, iterable: Value, start: Value | None = None) -> Value:
    items, first = iterated(code, iterable), numbers.index(code, start or whole(0))
    code.leave_if(f"is_long({first})", numbers.TOO_LARGE)
    last = code.let("i64", f"{first} + {sequences.count(code, items)}")
    counts = Parts(range, (whole(first), whole(last), whole(1)))
    return Parts(enumerate, (Parts(Zipped, (counts, items)),))


@_rule(zip)
def _zip(code: Code, first: Value, /, *others: Value, strict: Value = NONE) -> Value:
    parts = tuple(iterated(code, x) for x in (first, *others))
    if _constant(strict):
        counts = [sequences.count(code, part) for part in parts]
        code.leave_if(" | ".join(f"({n} != {counts[0]})" for n in counts), "lengths differ")
    return Parts(zip, (Parts(Zipped, parts),))


@_rule(len)
def _len(code: Code, x: Value, /) -> Value:
    if isinstance(x, Parts) and x.cls not in (tuple, range):
        raise UnfitError(f"it takes the length of {described(x)}")
    return whole(sequences.count(code, x))


def _extreme(name: str, code: Code, *given: Value) -> Value:
    if len(given) == 1 and isinstance(given[0], Parts) and given[0].cls in (tuple, list):
        given = given[0].items
    if len(given) < 2:
        raise UnfitError("min or max goes through a sequence")

    def better(best: Number, x: Number) -> Number:
        wins = numbers.truth(code, numbers.operated(code, name, x, best))
        found = number(sequences.item(code, Parts(tuple, (best, x)), wins))
        text = numbers.chosen(code, "<" if name == "less" else ">", x, best)
        return Number(dict.fromkeys(found.forms, text), found.tag) if text else found

    return reduce(better, map(number, given))


_rule(min)(partial(_extreme, "less"))
_rule(max)(partial(_extreme, "greater"))


def _as(cls: type, code: Code, x: Value, /) -> Value:
    def rule(y: Number) -> Number:
        return Number({cls: numbers.converted(code, y, NUMBERS[cls])})

    return numbers.each(code, rule, number(x))


for _cls in NUMBERS:
    _rule(_cls)(partial(_as, _cls))


def _double(code: Code, x: Value) -> str:
    return numbers.converted(code, number(x), FLOAT)


@_rule(complex)
def _complex(code: Code, real: Value, imag: Value | None = None) -> Value:
    if imag is None:
        return _as(complex, code, real)
    text = f"pair_c128({_double(code, real)}, {_double(code, imag)})"
    return Number({complex: code.let(numbers.COMPLEX, text)})


def _rounded(function: Callable[[Any], Any], name: str, code: Code, x: Value, /) -> Value:
    def rule(y: Number) -> Number:
        if y.cls is np.bool or numbers.result_class(function, [y.cls]) is not int:
            raise UnfitError(f"{function.__name__} of {y.cls.__name__} is not compiled")
        if y.dtype.kind == "f":
            y = Number({float: code.let(FLOAT, f"__builtin_{name}({y.text})")})
        elif y.cls in NUMPY:  # It may go by way of a float.
            code.leave_if(f"is_long({y.text})", numbers.TOO_LARGE)
        return whole(numbers.converted(code, y, INT))

    if any(NUMBERS[cls].kind == "c" for cls in number(x).forms):
        raise UnfitError("it rounds a complex number")
    return numbers.each(code, rule, number(x))


for _function in math.floor, math.ceil, math.trunc:
    _rule(_function)(partial(_rounded, _function, _function.__name__))
_rule(round)(partial(_rounded, round, "rint"))


def _libm(name: str, arity: int, code: Code, *given: Value) -> Value:
    if len(given) != arity:
        raise UnfitError(f"{name} is compiled for {arity} numbers")
    texts = [_double(code, x) for x in given]
    if name == "pow" and number(given[1]).literal == 2:
        return numbers.squared(code, float, texts[0])
    if name in ("sqrt", "fabs", "copysign"):
        return numbers.finite(code, float, f"__builtin_{name}({', '.join(texts)})")
    if name == "atan2":  # Python has its own table of special cases.
        code.leave_if(f"wild64({texts[0]}) | wild64({texts[1]})", numbers.NOT_FINITE)
    return numbers.called(code, name, float, *texts)


for (
    _name
) in """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 fabs log log10
    log1p log2 sin sinh sqrt tan tanh""".split():
    _rule(getattr(math, _name))(partial(_libm, _name, 1))
for _name in "atan2 copysign fmod pow".split():
    _rule(getattr(math, _name))(partial(_libm, _name, 2))


def _formula(cls: type, text: str, code: Code, x: Value, /) -> Value:
    return Number({cls: code.let(PYTHON[cls], text.format(_double(code, x)))})


_rule(math.isnan)(partial(_formula, bool, "{0} != {0}"))
_rule(math.isinf)(partial(_formula, bool, "wild64({0}) & ({0} == {0})"))
_rule(math.isfinite)(partial(_formula, bool, "!wild64({0})"))
_rule(math.radians)(partial(_formula, float, f"{{0}} * {math.pi / 180!r}"))
_rule(math.degrees)(partial(_formula, float, f"{{0}} * {180 / math.pi!r}"))

# NumPy's


def ufunc(function: Any, code: Code, *given: Value, out: Value = NONE) -> Value:
    if function is np.matmul and len(given) == 2 and out == NONE:
        return products.matmul(code, *given)
    if len(given) == function.nin + 1 and out == NONE:
        given, out = given[:-1], given[-1]
    if out == NONE:
        return elementwise.applied(code, function, *given)
    raise UnfitError("a ufunc with `out` is compiled only as a statement of its own")


def outer(function: Any, code: Code, a: Value, b: Value, /) -> Value:
    x, y = elementwise.stored(code, a), elementwise.stored(code, b)
    rank = len(y.shape)
    x = replace(x, shape=x.shape + ("1",) * rank, strides=x.strides + ("0",) * rank)
    return elementwise.applied(code, function, x, y)


@_rule(np.outer)
def _outer(code: Code, a: Value, b: Value) -> Value:
    if any(len(elementwise.shape_of(elementwise.operand(x))) != 1 for x in (a, b)):
        raise UnfitError("outer is compiled for vectors")
    return outer(np.multiply, code, a, b)


def _reduced(
    name: str, code: Code, a: Value, axis: Value = NONE, *, keepdims: Value = NONE
) -> Value:
    if name.startswith("arg") and isinstance(axis, Parts):
        raise UnfitError(f"{name} takes one axis")
    return reductions.reduced(code, name, a, _axes(axis), bool(_constant(keepdims)))


for _name in reductions.COMBINERS:
    _rule(getattr(np, _name), method=_name)(partial(_reduced, _name))
_rule(np.amax)(METHODS["max"])
_rule(np.amin)(METHODS["min"])
_rule(np.dot, method="dot")(lambda code, a, b, /: products.dot(code, a, b))
_rule(np.linalg.norm)(lambda code, x: products.norm(code, x))
_rule(np.where)(lambda code, test, a, b, /: elementwise.chosen(code, test, a, b))
_rule(np.copy)(lambda code, a: elementwise.copied(code, elementwise.stored(code, a)))
METHODS["copy"] = lambda code, a: elementwise.copied(code, a, keeps_order=False)
METHODS["ravel"] = lambda code, a: reductions.flattened(code, elementwise.stored(code, a))


@_rule(np.transpose, method="transpose")
def transpose(code: Code, a: Value) -> Value:
    return views.transposed(elementwise.stored(code, a))


@_rule(np.flip)
def _flip(code: Code, m: Value) -> Value:
    x = elementwise.stored(code, m)
    return views.flipped(code, x, range(len(x.shape)))


@_rule(np.roll)
def _roll(code: Code, a: Value, shift: Value, axis: Value = NONE) -> Value:
    x, axes = elementwise.stored(code, a), _axes(axis)
    rank = len(x.shape)
    if (rank > 1) if axes is None else (len(axes) != 1 or not -rank <= axes[0] < rank):
        raise UnfitError("roll is compiled along one axis")
    along = (axes or (0,))[0] % rank
    length = x.shape[along]
    code.leave_if(f"{length} == 0", "it rolls no elements")
    places = code.formula("remainder", INT, (INT, numbers.index(code, shift)), (INT, length))
    moved = code.let("i64", places)
    kept = code.let("i64", f"{length} - {moved}")
    views.require_c_order(code, x)
    out = views.new(code, x.dtype, x.shape)

    def part(y: View, start: str, count: str) -> View:
        shape = (*y.shape[:along], count, *y.shape[along + 1 :])
        return replace(y, data=f"({y.data} + {start} * {y.strides[along]})", shape=shape)

    elementwise.fill(code, part(out, moved, kept), part(x, "0", kept))
    elementwise.fill(code, part(out, "0", moved), part(x, kept, moved))
    return out


def _triangle(sign: str, code: Code, m: Value, k: Value | None = None) -> Value:
    if len((x := elementwise.stored(code, m)).shape) != 2:
        raise UnfitError("triu and tril are compiled for matrices")
    diagonal, zero = numbers.index(code, k or whole(0)), elementwise.cast(code, whole(0), x.dtype)
    out = elementwise.copied(code, x)
    with elementwise.nest(code, out.shape) as places:
        i, j = (place or "0" for place in places)
        place = f"AT({code.type(x.dtype)}, {elementwise.address(out, places)})"
        code.add(f"if ({j} - {i} {sign} {diagonal}) {place} = {zero};")
    return out


_rule(np.triu)(partial(_triangle, "<"))
_rule(np.tril)(partial(_triangle, ">"))


@_rule(method="astype")
def _astype(code: Code, a: View | Map, dtype: Value) -> Value:
    source: Any = elementwise.cast(code, a, _dtype(dtype, FLOAT))
    return elementwise.copied(code, source)


def _filled(value: int | None, code: Code, shape: Value, dtype: Value = NONE) -> Value:
    given = shape.items if isinstance(shape, Parts) and shape.cls in (tuple, list) else [shape]
    lengths = [code.let("i64", numbers.index(code, n)) for n in given]
    code.leave_if(" | ".join(["0", *(f"({n} < 0)" for n in lengths)]), "a length is negative")
    out = views.new(code, _dtype(dtype, FLOAT), lengths)
    elementwise.fill(code, out, elementwise.cast(code, whole(value or 0), out.dtype))
    return out


def _filled_like(value: int | None, code: Code, a: Value, dtype: Value = NONE) -> Value:
    views.require_c_order(code, x := elementwise.stored(code, a))
    shape = Parts(tuple, tuple(map(whole, x.shape)))
    return _filled(value, code, shape, Fixed(x.dtype) if dtype == NONE else dtype)


for _name, _value in {"empty": None, "zeros": 0, "ones": 1}.items():
    _rule(getattr(np, _name))(partial(_filled, _value))
    _rule(getattr(np, f"{_name}_like"))(partial(_filled_like, _value))


@_rule(np.array)
def _array(code: Code, items: Value, /, dtype: Value = NONE) -> Value:
    if not (isinstance(items, Parts) and items.cls in (tuple, list) and items.items):
        raise UnfitError("array is compiled for a list of numbers")
    given, choices = list(map(number, items.items)), {BOOL}
    for x in given:
        choices = {np.promote_types(known, NUMBERS[cls]) for known in choices for cls in x.forms}
    if len(choices) > 1 and dtype == NONE:
        raise UnfitError("an array may have one of several dtypes")
    out = views.new(code, _dtype(dtype, min(choices)), [str(len(given))])
    for place, x in enumerate(given):
        text = numbers.converted(code, x, out.dtype)
        code.add(f"(({code.type(out.dtype)} *){out.data})[{place}] = {text};")
    return out


def _joined(is_across: bool, code: Code, arrays: Value, /) -> Value:
    if not (isinstance(arrays, Parts) and arrays.cls in (tuple, list) and arrays.items):
        raise UnfitError("it joins something other than a list of arrays")
    parts = [elementwise.stored(code, x) for x in arrays.items]
    first = parts[0]
    along = int(is_across and len(first.shape) > 1)
    if any((x.dtype, len(x.shape)) != (first.dtype, len(first.shape)) for x in parts):
        raise UnfitError("it joins arrays of several kinds")
    shape = list(first.shape)
    for x in parts:
        views.require_c_order(code, x)
        tests = (f"({n} != {m})" for n, m in zip(x.shape, shape, strict=True))
        others = [test for axis, test in enumerate(tests) if axis != along]
        code.leave_if(" | ".join(["0", *others]), "the shapes of its arrays differ")
    shape[along] = code.let("i64", " + ".join(x.shape[along] for x in parts))
    out, start = views.new(code, first.dtype, shape), "0"
    for x in parts:
        data = f"({out.data} + ({start}) * {out.strides[along]})"
        elementwise.fill(code, replace(out, data=data, shape=x.shape), x)
        start += f" + {x.shape[along]}"
    return out


_rule(np.concatenate)(partial(_joined, False))
_rule(np.hstack)(partial(_joined, True))


def attribute(code: Code, x: Number | View | Map, name: str) -> Value:
    if isinstance(x, Number):
        if name not in ("real", "imag"):
            raise UnfitError(f"{name} of a number is not compiled")

        def rule(y: Number) -> Number:
            cls = type(getattr(y.cls(1), name))
            return Number({cls: code.formula(name, NUMBERS[cls], (y.dtype, y.text))})

        return numbers.each(code, rule, x)
    x = elementwise.stored(code, x)
    match name:
        case "shape":
            return Parts(tuple, tuple(map(whole, x.shape)))
        case "size":
            return whole(code.let("i64", views.size(x.shape)))
        case "ndim":
            return whole(len(x.shape))
        case "dtype":
            return Fixed(x.dtype)
        case "T":
            return views.transposed(x)
        case "real" | "imag" if x.dtype.kind == "c":
            real = np.finfo(x.dtype).dtype
            data = f"({x.data} + {real.itemsize * (name == 'imag')})"
            return replace(x, dtype=NUMPY[real.type], data=data, serial="")
    raise UnfitError(f"{name} of an array is not compiled")
