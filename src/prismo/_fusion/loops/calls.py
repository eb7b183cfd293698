"""The rules for Python's operators and functions, and for NumPy's elementwise ones."""

from __future__ import annotations

from functools import partial, reduce
from typing import Any

import numpy as np

from . import (
    creation,
    elementwise,
    grids,
    manipulation,
    mathematics,
    numbers,
    products,
    sequences,
    summaries,
    views,
)
from .code import Code
from .kinds import NONE, NUMBERS, Fixed, UnfitError, Zipped
from .rules import constant, items, number, rule
from .values import Map, Number, Parts, Value, View, described, whole

__all__ = ["creation", "grids", "manipulation"]  # They are imported for their rules.

_ZERO, _MAX_DECIMALS = whole(0), 8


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
rule(reversed)(lambda code, x, /: Parts(reversed, (sequences.backwards(code, x),)))


@rule(pow)
def _pow(code: Code, x: Value, y: Value, modulus: Value = NONE, /) -> Value:
    if modulus != NONE:
        return mathematics.modular_power(code, x, y, modulus)
    return _exact(code, "pow", x, y)  # type: ignore[no-any-return]


def contains(code: Code, x: Value, among: Value) -> str:
    """`in`, for integers in a range, and for real numbers and tuples of those in a tuple."""
    if isinstance(among, Parts) and among.cls is range:
        start, _, step = (numbers.index(code, part) for part in among.items)
        place, count = numbers.index(code, x), sequences.count(code, among)
        code.leave_if(f"is_long({place})", numbers.TOO_LARGE)
        gap = code.let("i64", f"(i64){place} - ({start})")
        return f"({gap} % ({step}) == 0 && (u64)({gap} / ({step})) < (u64){count})"
    if not elementwise.is_list(among):
        raise UnfitError(f"it looks for something in {described(among)}")
    return f"({' | '.join(['0', *(are_equal(code, x, y) for y in items(among))])})"


def are_equal(code: Code, x: Value, y: Value) -> str:
    """As the items of tuples are, which are first compared by identity."""
    if isinstance(x, Parts) and isinstance(y, Parts) and x.cls is y.cls is tuple:
        if len(x.items) != len(y.items):
            return "0"
        tests = (are_equal(code, *pair) for pair in zip(x.items, y.items, strict=True))
        return f"({' & '.join(['1', *tests])})"
    is_itself = numbers.truth(code, numbers.operated(code, "equal", number(x), number(x)))
    code.leave_if(f"!({is_itself})", "it compares a NaN")
    return f"({numbers.truth(code, numbers.operated(code, 'equal', number(x), number(y)))})"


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
    source, first = iterated(code, iterable), numbers.index(code, start or whole(0))
    code.leave_if(f"is_long({first})", numbers.TOO_LARGE)
    last = code.let("i64", f"{first} + {sequences.count(code, source)}")
    counts = Parts(range, (whole(first), whole(last), whole(1)))
    return Parts(enumerate, (Parts(Zipped, (counts, source)),))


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
def _round(code: Code, a: Value, decimals: Value = _ZERO) -> Value:
    own: Any = a.forms if isinstance(a, Number) else [elementwise.operand(a).dtype]
    if any(np.dtype(cls).kind != "f" for cls in own):
        raise UnfitError("NumPy's round is compiled for floats")
    if type(places := constant(decimals)) is not int or not 0 <= places <= _MAX_DECIMALS:
        raise UnfitError("NumPy's round is compiled for a few decimals")
    apply, scale = partial(elementwise.applied, code), numbers.literal(code, 10.0**places)
    if not places:
        return apply(np.rint, a)
    return apply(np.divide, apply(np.rint, apply(np.multiply, a, scale)), scale)


@rule(np.angle)
def _angle(code: Code, z: Value) -> Value:
    x = z if isinstance(z, Number) else elementwise.stored(code, z)
    if x.dtype.kind != "c":
        raise UnfitError("angle is compiled for complex numbers")
    return elementwise.applied(code, np.arctan2, *(attribute(code, x, n) for n in ("imag", "real")))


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
