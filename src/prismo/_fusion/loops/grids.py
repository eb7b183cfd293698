"""NumPy's functions for values on a grid: its edges, slopes, bins and spectrum."""

from __future__ import annotations

from functools import cache, partial
from importlib import import_module
from typing import Any

import numpy as np

from . import elementwise, nests, numbers, numpy_loops, summaries, views
from .code import Code
from .kinds import NONE, UnfitError, word
from .numbers import COMPLEX, FLOAT, INT
from .numpy_loops import WARNS
from .rules import constant, number, rule
from .values import Number, Value, View, whole

_ZERO, _ONE, _CONSTANT = whole(0), whole(1), word("constant")


@rule(np.pad)
def _pad(code: Code, array: Value, pad_width: Value, mode: Value = _CONSTANT) -> Value:
    x, width, how = elementwise.stored(code, array), constant(pad_width), constant(mode)
    if type(width) is not int or not 0 < width < 1 << 16 or how not in ("constant", "edge", "wrap"):
        raise UnfitError("pad is compiled for one constant width, with zeros, `edge` or `wrap`")
    views.require_c_order(code, x)
    code.leave_if(" || ".join(f"{n} < {max(width, 2)}" for n in x.shape), "an array is short")
    inner = out = views.new(code, x.dtype, [code.let("i64", f"{n} + {2 * width}") for n in x.shape])
    zero = elementwise.cast(code, _ZERO, x.dtype)
    for axis, n in enumerate(x.shape):
        inner = views.part(inner, axis, str(width), n)
    nests.fill(code, inner, x)
    for axis, n in enumerate(x.shape):
        part = partial(views.part, inner, axis)
        starts = ("0", f"({n} - 1)") if how == "edge" else (f"({n} - {width})", "0")
        for place, start in zip((f"(-{width})", n), starts, strict=True):
            source = part(start, "1" if how == "edge" else str(width))
            nests.fill(code, part(place, str(width)), zero if how == "constant" else source)
        inner = part(f"(-{width})", out.shape[axis])
    return out


def _doubles(code: Code, given: Value) -> View:
    if len((x := elementwise.stored(code, given)).shape) != 1 or x.dtype != FLOAT:
        raise UnfitError("it is compiled for a vector of doubles")
    return x


def _double(code: Code, given: Value) -> Number:
    if not {*number(given).forms} <= {int, float, np.int64, np.float64}:
        raise UnfitError("it is compiled for doubles")
    return Number({np.float64: code.let(FLOAT, numbers.converted(code, number(given), FLOAT))})


@rule(np.gradient)
def _gradient(code: Code, f: Value, spacing: Value = _ONE, /) -> Value:
    x, step, apply = _doubles(code, f), _double(code, spacing), partial(elementwise.applied, code)
    code.leave_if(f"{(n := x.shape[0])} < 2", "an array is short")
    out, inner = views.new(code, FLOAT, x.shape), code.let("i64", f"{n} - 2")
    twice, last = apply(np.multiply, whole(2), step), f"({n} - 1)"
    for place, count, low, high, by in (
        ("1", inner, "0", "2", twice),
        ("0", "1", "0", "1", step),
        (last, "1", inner, last, step),
    ):
        rise = apply(np.subtract, views.part(x, 0, high, count), views.part(x, 0, low, count))
        slope: Any = apply(np.divide, rise, by)
        nests.store(code, (views.part(out, 0, place, count), slope))
    code.leave_if(nests.errors_in(out), WARNS)
    return out


@cache
def _rounds_twice() -> bool:
    """Some builds of `interp` have a fused multiply-add."""
    x = np.linspace(0.2, 0.9, 64)
    return np.array_equal(np.interp(x, [0.1, 1], [0.3, 2]), (2 - 0.3) / (1 - 0.1) * (x - 0.1) + 0.3)


@rule(np.interp)
def _interp(code: Code, x: Value, xp: Value, fp: Value) -> Value:
    knots, values = _doubles(code, xp), _doubles(code, fp)
    if not _rounds_twice():
        raise UnfitError("this build of NumPy rounds interp in a way of its own")
    code.leave_if(f"{(n := knots.shape[0])} != {values.shape[0]} || !{n}", elementwise.SHAPES)
    summaries.require_sorted(code, knots)

    def between(key: str) -> str:
        above = summaries.searched(code, knots, "less_equal", key)
        low = code.let("i64", f"{above} - ({above} > 0)")
        left, start = (nests.element(code, y, [low]) for y in (knots, values))
        code.add(f"f64 {(result := code.name())} = {start};")
        with code.block(f"if ({above} > 0 && {above} < {n} && {key} != {left})"):
            right, end = (nests.element(code, y, [above]) for y in (knots, values))
            slope = f"({end} - {start}) / ({right} - {left})"
            code.add(f"{result} = {slope} * ({key} - {left}) + {start};")
        code.leave_if(f"wild64({result}) | wild64({left})", numbers.NOT_FINITE)
        return result

    if isinstance(x, Number):
        return Number({np.float64: between(_double(code, x).text)})
    return nests.copied(code, nests.Gather(FLOAT, (y := _doubles(code, x)).shape, between, (y,)))


@rule(np.bincount)
def _bincount(code: Code, x: Value, /, weights: Value = NONE, minlength: Value = _ZERO) -> Value:
    if len((bins := elementwise.stored(code, x)).shape) != 1 or bins.dtype.kind != "i":
        raise UnfitError("bincount is compiled for a vector of signed integers")
    terms: View | str = "1" if weights == NONE else _doubles(code, weights)
    if isinstance(terms, View):
        code.leave_if(f"{terms.shape[0]} != {bins.shape[0]}", elementwise.SHAPES)
    code.add(f"i64 {(count := code.name())} = {numbers.index(code, minlength)};")
    code.leave_if(f"{count} < 0 || !{bins.shape[0]}", "it counts no elements")
    code.spend(bins.shape[0])
    with nests.nest(code, bins.shape) as places:
        place = nests.element(code, bins, places)
        code.leave_if(f"(u64){place} > MAX_BYTES", views.OUT_OF_RANGE)
        code.add(f"if ({place} >= {count}) {count} = {place} + 1;")
    out = views.new(code, INT if weights == NONE else FLOAT, [code.let("i64", f"+{count}")])
    nests.fill(code, out, elementwise.cast(code, _ZERO, out.dtype))
    with nests.nest(code, bins.shape) as places:
        place, term = (nests.element(code, y, places) for y in (bins, terms))
        code.add(f"(({code.type(out.dtype)} *){out.data})[{place}] += {term};")
    return out


def _transform(name: str, code: Code, a: Value) -> Value:
    x = elementwise.stored(code, a)
    if len(x.shape) != 1 or x.dtype not in (FLOAT, COMPLEX):
        raise UnfitError(f"{name} is compiled for a vector of doubles")
    try:
        ufunc = getattr(import_module("numpy.fft._pocketfft_umath"), name)
    except (ImportError, AttributeError):
        raise UnfitError(f"NumPy shows no loop for {name}") from None
    source: Any = elementwise.cast(code, x, COMPLEX)
    x, n = elementwise.stored(code, source), x.shape[0]
    code.leave_if(f"!{n}", "it transforms no elements")
    out, factor = views.new(code, COMPLEX, x.shape), code.name()
    code.add(f"f64 {factor} = 1.0 / {n if name == 'ifft' else 1};")
    code.spend(f"256 + 16 * {n}")
    data, steps = [x.data, f"(char *)&{factor}", out.data], [*"000", *x.strides, *out.strides]
    numpy_loops.call(code, ufunc, [COMPLEX, FLOAT, COMPLEX], data, ["1", n, n], steps)
    return out


for _name in "fft", "ifft":
    rule(getattr(np.fft, _name))(partial(_transform, _name))
