"""Python's functions of single numbers: its conversions, `math`, and the methods of numbers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from . import numbers
from .code import Code
from .kinds import NUMBERS, NUMPY, PYTHON, Fixed, UnfitError, word
from .numbers import FLOAT, INT
from .rules import constant, dtype_of, number, rule
from .values import Number, Parts, Value, whole

_MAX_FACTORIAL = 20  # The next has more than 64 bits.
_IS_LOWEST = "{0} < -__LONG_LONG_MAX__ || {1} < -__LONG_LONG_MAX__"
_WHOLE = """\
APART i64 whole_gcd(i64 x, i64 y) {
    for (i64 rest; y; x = y, y = rest) rest = x % y;
    return x < 0 ? -x : x;
}
APART i64 whole_pow(i64 base, i64 exponent, i64 modulus) {
    i64 result = 1 % modulus;
    for (base = (base % modulus + modulus) % modulus; exponent; exponent >>= 1) {
        if (exponent & 1) result = (__int128)result * base % modulus;
        base = (__int128)base * base % modulus;
    }
    return result;
}
APART i64 whole_isqrt(i64 n) {
    const i64 root = __builtin_sqrt(n);
    return root - (root * root > n);
}
"""
# Python's `hypot` is its own, and keeps twice the digits. So it rounds as the exact value does,
# unless that is next to the middle between two doubles. The result is then negative.
_HYPOT = """\
INLINE void add_square(f64 x, f64 sign, f64 *sum, f64 *lost) {
    const f64 spread = x * 134217729, high = spread - (spread - x), low = x - high;
    const f64 square = sign * (x * x), total = *sum + square, taken = total - *sum;
    *lost += sign * (high * high - x * x + 2 * high * low + low * low);
    *lost += (*sum - (total - taken)) + (square - taken);
    *sum = total;
}
APART f64 nearest_hypot(const f64 *x, int n) {
    f64 sum = 0, lost = 0;
    for (int i = 0; i < n; i++) {
        const f64 size = __builtin_fabs(x[i]);
        if (wild64(size) || size > 1e100 || (size && size < 1e-100)) return -1;
        add_square(size, 1, &sum, &lost);
    }
    if (!sum) return 0;
    const f64 root = __builtin_sqrt(sum);
    add_square(root, -1, &sum, &lost);
    const f64 step = (sum + lost) / (2 * root), margin = root * 0x1p-80;
    return root + (step - margin) == root + (step + margin) ? root + step : -1;
}
"""


def _as(cls: type, code: Code, x: Value, /) -> Value:
    def single(y: Number) -> Number:
        return Number({cls: numbers.converted(code, y, NUMBERS[cls])})

    if cls is float and x in (word("inf"), word("-inf"), word("nan")):
        return numbers.literal(code, float(constant(x)))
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


for _name in """acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 fabs log10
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


@rule(math.log)
def _log(code: Code, x: Value, base: Value | None = None, /) -> Value:
    found = number(_libm("log", 1, code, x))
    if base is None:
        return found
    return numbers.operated(code, "divide", found, number(_libm("log", 1, code, base)))


@rule(math.hypot)
def _hypot(code: Code, x: Value, /, *others: Value) -> Value:
    code.define(_HYPOT)
    texts = [_double(code, y) for y in (x, *others)]
    found = code.let(FLOAT, f"nearest_hypot((f64[]){{{', '.join(texts)}}}, {len(texts)})")
    code.leave_if(f"{found} < 0", "only Python knows how it rounds this hypot")
    return Number({float: found})


@rule(math.isclose)
def _isclose(
    code: Code, a: Value, b: Value, *, rel_tol: Value | None = None, abs_tol: Value | None = None
) -> Value:
    given = a, b, rel_tol or numbers.literal(code, 1e-9), abs_tol or whole(0)
    x, y, relative, absolute = texts = [code.let(FLOAT, _double(code, z)) for z in given]
    tests = [*(f"wild64({text})" for text in texts), f"{relative} < 0", f"{absolute} < 0"]
    code.leave_if(" || ".join(tests), numbers.NOT_FINITE)
    limits = absolute, *(f"__builtin_fabs({relative} * {z})" for z in (x, y))
    tests = [f"(__builtin_fabs({x} - {y}) <= {limit})" for limit in limits]
    return Number({bool: code.let(numbers.BOOL, " | ".join(tests))})


def _on_integers(name: str, fails: str, code: Code, *given: Value) -> Number:
    """`fails` is the test for what is left to Python."""
    texts = [code.let("i64", numbers.index(code, x)) for x in given]
    code.leave_if(fails.format(*texts), "an integer is too small or too large")
    code.define(_WHOLE)
    return whole(code.let("i64", f"whole_{name}({', '.join(texts)})"))


rule(math.gcd)(lambda code, x, y, /: _on_integers("gcd", _IS_LOWEST, code, x, y))
rule(math.isqrt)(lambda code, n, /: _on_integers("isqrt", "(u64){0} >> 62", code, n))


def modular_power(code: Code, *given: Value) -> Number:
    if any({*number(x).forms} != {int} for x in given):
        raise UnfitError("pow with a modulus is compiled for Python's integers")
    return _on_integers("pow", "{1} < 0 || {2} <= 0 || (i64){2} >> 62", code, *given)


@rule(math.factorial)
def _factorial(code: Code, n: Value, /) -> Value:
    place, table = code.let("i64", numbers.index(code, n)), range(_MAX_FACTORIAL + 1)
    code.leave_if(f"(u64){place} > {_MAX_FACTORIAL}", numbers.TOO_LARGE)
    values = ", ".join(str(math.factorial(k)) for k in table)
    code.define(f"static const i64 factorials[] = {{{values}}};\n")
    return whole(code.let("i64", f"factorials[{place}]"))


def method(code: Code, x: Number, name: str) -> Number:
    """One with no arguments."""

    def single(y: Number) -> Number:
        if not hasattr(y.cls, name) or name not in ("item", "conj", "conjugate", "bit_length"):
            raise UnfitError(f"it calls {name} of a number")
        if name == "item":
            cls = type(y.cls(0).item())
            return Number({cls: numbers.converted(code, y, PYTHON[cls])})
        if name == "bit_length":
            size = code.let("u64", f"{y.text} < 0 ? -(u64){y.text} : {y.text}")
            return whole(code.let("i64", f"{size} ? 64 - __builtin_clzll({size}) : 0"))
        if y.dtype.kind == "b":
            raise UnfitError(f"it calls {name} of a bool")
        return Number({y.cls: code.let(y.dtype, code.formula("conj", y.dtype, (y.dtype, y.text)))})

    return numbers.each(code, single, x)


# The limits of NumPy's dtypes

LIMITS = np.finfo, np.iinfo


def _limits(cls: Any, code: Code, dtype: Value, /) -> Value:
    if (own := dtype_of(dtype, np.dtype(bool))).kind not in ("f" if cls is np.finfo else "iu"):
        raise UnfitError(f"{cls.__name__} of {own} is not compiled")
    return Parts(cls, (Fixed(own),))


for _limit in LIMITS:
    rule(_limit)(partial(_limits, _limit))


def limit(code: Code, limits: Any, name: str) -> Number:
    value: Any = getattr(limits.cls(limits.items[0].value), name, None)
    if type(value) is int:
        return numbers.literal(code, value)
    if type(value) not in (np.float32, np.float64):
        raise UnfitError(f"{name} of {limits.cls.__name__} is not compiled")
    double = numbers.literal(code, float(value))
    return Number({type(value): numbers.converted(code, double, value.dtype)})
