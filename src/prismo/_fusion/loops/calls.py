"""The rules for Python's operators and functions, and for NumPy's elementwise ones."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from . import creation, elementwise, manipulation, numbers, products, sequences, summaries, views
from .code import Code
from .kinds import NONE, NUMBERS, NUMPY, PYTHON, Fixed, UnfitError, Zipped
from .numbers import FLOAT, INT
from .rules import constant, number, rule
from .values import Map, Number, Parts, Value, View, described, whole

__all__ = ["creation", "manipulation"]  # They are imported for their rules.


def operated(code: Code, name: str, *operands: Value) -> Value:
    """One of Python's operators."""
    if name != "matmul" and all(isinstance(x, Number) for x in operands):
        return numbers.operated(code, name, *operands)  # type: ignore[arg-type]
    if not any(isinstance(x, View | Map) for x in operands):
        raise UnfitError(f"it computes with {' and '.join(map(described, operands))}")
    if name == "matmul":
        return products.matmul(code, *operands)
    operands = tuple(numbers.settled(code, x) if isinstance(x, Number) else x for x in operands)
    if name == "pow":
        return elementwise.power(code, *operands)
    return elementwise.applied(code, getattr(np, name), *operands)


def _exact(code: Code, name: str, *operands: Value) -> Any:
    result = operated(code, name, *operands)
    return numbers.settled(code, result) if isinstance(result, Number) else result


# Python's

rule(abs)(lambda code, x, /: _exact(code, "abs", x))
rule(pow)(lambda code, x, y, /: _exact(code, "pow", x, y))
rule(reversed)(lambda code, x, /: Parts(reversed, (sequences.backwards(code, x),)))


@rule(divmod)
def _divmod(code: Code, x: Value, y: Value, /) -> Value:
    names = "floor_divide", "remainder"
    return Parts(tuple, tuple(_exact(code, name, number(x), number(y)) for name in names))


@rule(range)
def _range(code: Code, *given: Value) -> Value:
    if not 0 < len(given) < 4:
        raise UnfitError("range takes up to three numbers")
    ends = [whole(numbers.index(code, x)) for x in given]
    if len(ends) == 3:
        code.leave_if(f"{ends[2].text} == 0", "a range has no step")
    return Parts(range, tuple([whole(0)] * (len(ends) == 1) + ends + [whole(1)] * (len(ends) < 3)))


@rule(slice)
def _slice(code: Code, first: Value, second: Value | None = None, step: Value = NONE, /) -> Value:
    return Parts(slice, (NONE, first, NONE) if second is None else (first, second, step))


def iterated(code: Code, x: Value) -> View | Parts:
    """An iterator is a `Parts` around its sequence, and no variable can hold it."""
    if isinstance(x, Parts) and x.cls in (reversed, enumerate, zip):
        x = x.items[0]
    return sequences.sequence(code, x)


@rule(enumerate)
def _enumerate(code: Code, iterable: Value, start: Value | None = None) -> Value:
    items, first = iterated(code, iterable), numbers.index(code, start or whole(0))
    code.leave_if(f"is_long({first})", numbers.TOO_LARGE)
    last = code.let("i64", f"{first} + {sequences.count(code, items)}")
    counts = Parts(range, (whole(first), whole(last), whole(1)))
    return Parts(enumerate, (Parts(Zipped, (counts, items)),))


@rule(zip)
def _zip(code: Code, first: Value, /, *others: Value, strict: Value = NONE) -> Value:
    parts = tuple(iterated(code, x) for x in (first, *others))
    if constant(strict):
        counts = [sequences.count(code, part) for part in parts]
        code.leave_if(" | ".join(f"({n} != {counts[0]})" for n in counts), "lengths differ")
    return Parts(zip, (Parts(Zipped, parts),))


@rule(len)
def _len(code: Code, x: Value, /) -> Value:
    if isinstance(x, Parts) and x.cls not in (tuple, range):
        raise UnfitError(f"it takes the length of {described(x)}")
    return whole(sequences.count(code, x))


def _extreme(name: str, code: Code, *given: Value) -> Value:
    if len(given) == 1 and isinstance(given[0], Parts) and given[0].cls in (tuple, list):
        given = given[0].items
    elif len(given) == 1 and isinstance(given[0], View | Map):
        return summaries.of_vector("min" if name == "less" else "max", code, given[0])
    if len(given) < 2:
        raise UnfitError("min or max goes through a sequence")

    def better(best: Number, x: Number) -> Number:
        wins = numbers.truth(code, numbers.operated(code, name, x, best))
        found = number(sequences.item(code, Parts(tuple, (best, x)), wins))
        text = numbers.chosen(code, "<" if name == "less" else ">", x, best)
        return Number(dict.fromkeys(found.forms, text), found.tag) if text else found

    return reduce(better, map(number, given))


rule(min)(partial(_extreme, "less"))
rule(max)(partial(_extreme, "greater"))


def _as(cls: type, code: Code, x: Value, /) -> Value:
    def single(y: Number) -> Number:
        return Number({cls: numbers.converted(code, y, NUMBERS[cls])})

    return numbers.each(code, single, number(x))


for _cls in NUMBERS:
    rule(_cls)(partial(_as, _cls))


def _double(code: Code, x: Value) -> str:
    return numbers.converted(code, number(x), FLOAT)


@rule(complex)
def _complex(code: Code, real: Value, imag: Value | None = None) -> Value:
    if imag is None:
        return _as(complex, code, real)
    text = f"pair_c128({_double(code, real)}, {_double(code, imag)})"
    return Number({complex: code.let(numbers.COMPLEX, text)})


def _rounded(function: Callable[[Any], Any], name: str, code: Code, x: Value, /) -> Value:
    def single(y: Number) -> Number:
        if y.cls is np.bool or numbers.result_class(function, [y.cls]) is not int:
            raise UnfitError(f"{function.__name__} of {y.cls.__name__} is not compiled")
        if y.dtype.kind == "f":
            y = Number({float: code.let(FLOAT, f"__builtin_{name}({_double(code, y)})")})
        elif y.cls in NUMPY:  # It may go by way of a float.
            code.leave_if(f"is_long({y.text})", numbers.TOO_LARGE)
        return whole(numbers.converted(code, y, INT))

    if any(NUMBERS[cls].kind == "c" for cls in number(x).forms):
        raise UnfitError("it rounds a complex number")
    return numbers.each(code, single, number(x))


for _function in math.floor, math.ceil, math.trunc:
    rule(_function)(partial(_rounded, _function, _function.__name__))
rule(round)(partial(_rounded, round, "rint"))


def _libm(name: str, arity: int, code: Code, *given: Value) -> Value:
    if len(given) != arity:
        raise UnfitError(f"{name} is compiled for {arity} numbers")
    texts = [_double(code, x) for x in given]
    if name == "pow":
        return numbers.power(code, float, texts[0], texts[1], number(given[1]).literal)
    if name in ("sqrt", "fabs", "copysign"):
        return numbers.finite(code, float, f"__builtin_{name}({', '.join(texts)})")
    if name == "atan2":  # Python has its own table of special cases.
        code.leave_if(f"wild64({texts[0]}) | wild64({texts[1]})", numbers.NOT_FINITE)
    return numbers.called(code, name, float, *texts)


for (
    _name
) in """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 fabs log log10
    log1p log2 sin sinh sqrt tan tanh""".split():
    rule(getattr(math, _name))(partial(_libm, _name, 1))
for _name in "atan2 copysign fmod pow".split():
    rule(getattr(math, _name))(partial(_libm, _name, 2))


def _formula(cls: type, text: str, code: Code, x: Value, /) -> Value:
    return Number({cls: code.let(PYTHON[cls], text.format(_double(code, x)))})


rule(math.isnan)(partial(_formula, bool, "{0} != {0}"))
rule(math.isinf)(partial(_formula, bool, "wild64({0}) & ({0} == {0})"))
rule(math.isfinite)(partial(_formula, bool, "!wild64({0})"))
rule(math.radians)(partial(_formula, float, f"{{0}} * {math.pi / 180!r}"))
rule(math.degrees)(partial(_formula, float, f"{{0}} * {180 / math.pi!r}"))

# NumPy's


def ufunc(function: Any, code: Code, *given: Value, out: Value = NONE) -> Value:
    if function is np.matmul and len(given) == 2:
        return products.written(code, products.matmul(code, *given), out)
    result = elementwise.applied(code, function, *given)
    if out == NONE:
        return result
    if not isinstance(out, View):
        raise UnfitError(f"it writes to {described(out)}")
    elementwise.update(code, out, result, given)
    return out


@rule(np.where)
def _where(code: Code, test: Value, /, *sides: Value) -> Value:
    if len(sides) not in (0, 2):
        raise UnfitError("where takes both sides or neither")
    return elementwise.chosen(code, test, *sides) if sides else summaries.nonzero(code, test)


@rule(np.clip)
def _clip(code: Code, a: Value, a_min: Value, a_max: Value, *, out: Value = NONE) -> Value:
    return products.written(code, elementwise.clipped(code, a, a_min, a_max), out)


@rule(method="clip")
def _clip_method(code: Code, a: Value, /, min: Value = NONE, max: Value = NONE) -> Value:
    return elementwise.clipped(code, a, min, max)


@rule(np.round, np.around, method="round")
def _round(code: Code, a: Value) -> Value:
    own: Any = a.forms if isinstance(a, Number) else [elementwise.operand(a).dtype]
    if any(np.dtype(cls).kind != "f" for cls in own):
        raise UnfitError("NumPy's round is compiled for floats")
    return elementwise.applied(code, np.rint, a)


@rule(method="conj conjugate")
def _conjugate(code: Code, a: View | Map, /) -> Value:
    if a.dtype.kind != "c":
        raise UnfitError("conj is compiled for complex arrays")
    return elementwise.applied(code, np.conj, a)


def _member(name: str, code: Code, a: Value, /) -> Value:
    if isinstance(a, Number) and name not in ("real", "imag"):
        raise UnfitError(f"{name} of a number is not compiled")
    return attribute(code, elementwise.operand(a), name)


for _name in "real", "imag", "shape", "size", "ndim":
    rule(getattr(np, _name))(partial(_member, _name))


def attribute(code: Code, x: Number | View | Map, name: str) -> Value:
    if isinstance(x, Number):
        if name not in ("real", "imag"):
            raise UnfitError(f"{name} of a number is not compiled")

        def single(y: Number) -> Number:
            cls = type(getattr(y.cls(1), name))
            return Number({cls: code.formula(name, NUMBERS[cls], (y.dtype, y.text))})

        return numbers.each(code, single, x)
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
            return views.component(x, name)
    raise UnfitError(f"{name} of an array is not compiled")
