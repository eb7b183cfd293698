"""Python's and NumPy's single numbers. Python itself is asked for the class of each result."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import Any

import numpy as np

from ..ir.maps import DType
from ..ir.operations import COMPARISONS
from . import numpy_loops, powers
from .code import WIDE, Code
from .kinds import HALF, NUMBERS, NUMPY, PYTHON, UnfitError
from .numpy_loops import WARNS
from .values import Number, Value, constant, described

BOOL, INT, FLOAT, COMPLEX = PYTHON.values()
OPERATORS: dict[str, Callable[..., Any]] = {
    name: getattr(operator, spelling)
    for name, spelling in (
        pair.split(":")
        for pair in """add:add subtract:sub multiply:mul divide:truediv floor_divide:floordiv
        remainder:mod pow:pow bitwise_left_shift:lshift bitwise_right_shift:rshift bitwise_and:and_
        bitwise_or:or_ bitwise_xor:xor negative:neg positive:pos bitwise_invert:invert abs:abs
        equal:eq not_equal:ne less:lt less_equal:le greater:gt greater_equal:ge""".split()
    )
}
TOO_LARGE = "an integer outgrows its type"
BY_ZERO = "it divides by zero"
NOT_FINITE = "a result is not finite"

_CHECKED = {"add": "add", "subtract": "sub", "multiply": "mul"}
_ALIKE = {*_CHECKED, "negative", "floor_divide", "remainder", "abs"}
_ALIKE |= {"bitwise_and", "bitwise_or", "bitwise_xor"}
_QUIET = {"<": "isless", "<=": "islessequal", ">": "isgreater", ">=": "isgreaterequal"}
_MAX_FORMS = 16
_LIBRARY = "acos asin atan atan2 cos cosh exp expm1 log log10 log1p log2 sin sinh tan".split()


def literal(code: Code, value: Any) -> Number:
    cls = type(value)
    if cls is complex:
        text = f"pair_{code.type(COMPLEX)}({_real(code, value.real)}, {_real(code, value.imag)})"
    elif cls is float:
        text = _real(code, value)
    elif -(1 << 63) < value < 1 << 63:
        text = str(int(value)) if 0 <= value < 1 << 31 else f"({value}ll)"
    elif 0 < value < 1 << 64:
        text = WIDE
    else:
        raise UnfitError("an integer has more than 64 bits")
    return Number({cls: text}, literal=value)


def _real(code: Code, x: float) -> str:
    """An operation that the compiler does itself flags no error, so extreme numbers are hidden."""
    text = f"({x!r})".replace("inf", "__builtin_inf()").replace("nan", '__builtin_nan("")')
    fraction, exponent = math.frexp(x)
    is_mild = math.isfinite(x) and abs(exponent) <= (66 if fraction == 0.5 else 30)
    return text if is_mild else code.hidden(text)


def each(code: Code, rule: Callable[..., Number], *operands: Number) -> Number:
    """Apply a rule for numbers of one class each, to all the classes that these may have."""
    if all(len(x.forms) == 1 for x in operands):
        return rule(*operands)
    if math.prod(len(x.forms) for x in operands) > _MAX_FORMS:
        raise UnfitError("its numbers may have too many types")
    operands = tuple(settled(code, x) for x in operands)
    start, tag = len(code.lines), code.name()
    names: dict[DType, str] = {}
    forms: dict[type, str] = {}
    cases = list(product(*(x.forms for x in operands)))
    for number, classes in enumerate(cases):
        pairs = list(zip(operands, classes, strict=True))
        test = " && ".join(f"{x.tag} == {code.tag(cls)}" for x, cls in pairs if len(x.forms) > 1)
        with code.block("else " * (number > 0) + f"if ({test})" * (number < len(cases) - 1)):
            singles = (Number({cls: x.forms[cls]}, literal=x.literal) for x, cls in pairs)
            result = settled(code, rule(*singles))
            for cls, text in result.forms.items():
                forms[cls] = names.setdefault(NUMBERS[cls], code.name())
                code.add(f"{forms[cls]} = {text};")
            code.add(f"{tag} = {tag_of(code, result)};")
    declared = "".join(f" {code.type(dtype)} {name} = {{0}};" for dtype, name in names.items())
    code.lines.insert(start, f"{code.lines[-1][:-1]}int {tag};{declared}")
    return Number(forms, tag)


def tag_of(code: Code, x: Number) -> str:
    return x.tag if len(x.forms) > 1 else str(code.tag(x.cls))


def is_wild(dtype: DType, text: str, prefix: str = "") -> str:
    test = f"{prefix}wild{np.finfo(dtype).bits}"
    return f"({test}({text}.re) || {test}({text}.im))" if dtype.kind == "c" else f"{test}({text})"


def settled(code: Code, x: Number) -> Number:
    """An error leaves an infinity or a NaN, which sums and products hand on to this one test."""
    if not x.is_loose:
        return x
    cls, text = next(iter(x.forms.items()))
    dtype = NUMBERS[cls]
    parts = (f"{text}.re", f"{text}.im") if dtype.kind == "c" else (text,)
    if code.batch:
        bits = np.finfo(dtype).bits
        for part in parts:
            code.add(f"MARK({bits}, {part});")
        return replace(x, is_loose=False)
    heard = " | ".join(f"IS_HEARD({part})" for part in parts)
    code.leave_if(f"RARELY({is_wild(dtype, text, 'lone_')}) && ({heard})", WARNS)
    return replace(x, is_loose=False)


def updated(code: Code, old: Number, new: Number) -> Number:
    """The same for an element's new value. A loose one has had the old one as an operand."""
    if (
        code.batch
        and new.is_loose
        and new.forms.keys() == old.forms.keys()
        and new.dtype.kind == "f"
    ):
        code.add(code.batch.accumulating(new.text, 8 * new.dtype.itemsize))
        return replace(new, is_loose=False)
    return settled(code, new)


def require_short(code: Code, *texts: str) -> None:
    """Of integers that a double has to hold exactly."""
    tests = [
        f"is_long({text})"
        for text in texts
        if not ((value := constant(text)) is not None and abs(value) < 1 << 53)
        and not (code.strip and code.strip.lines.is_narrow(text, 53))
    ]
    if tests:
        code.leave_if(" | ".join(tests), TOO_LARGE)


def chosen(code: Code, sign: str, x: Number, best: Number) -> str | None:
    """The text of what `min` or `max` takes, where one instruction finds it."""
    dtype, *others = {NUMBERS[cls] for y in (x, best) for cls in y.forms}
    if not others and dtype.kind == "i" and not code.batch:
        a, b = (converted(code, y, dtype) for y in (x, best))
        code.add(f"{code.type(dtype)} {(name := code.name())} = {a} {sign} {b} ? {a} : {b};")
        # GCC would move it to a vector register, where a store takes longer to reach a load.
        code.add(f'__asm__("" : "+r"({name}));')
        return name
    if others or dtype != FLOAT:
        return None
    a, b = (converted(code, y, FLOAT) for y in (x, best))
    return code.let(FLOAT, f"{'least' if sign == '<' else 'greatest'}({a}, {b})")


def result_class(function: Callable[..., Any], classes: Sequence[type]) -> type:
    if (found := _result_class(function, *classes)) not in NUMBERS:
        names = " and ".join(cls.__name__ for cls in classes)
        raise UnfitError(f"{function.__name__} of {names} is not compiled")
    return found


@cache
def _result_class(function: Callable[..., Any], *classes: type) -> type:
    try:
        return type(function(*(cls(1) for cls in classes)))
    except TypeError:
        return object


def operated(code: Code, name: str, *operands: Number) -> Number:
    """One of Python's operators. Its operands may be loose, and so may its result."""
    passes = name in (*_CHECKED, "negative", "positive", "divide")
    is_square = name == "pow" and operands[1].literal == 2 and complex not in operands[1].forms
    is_square &= operands[0].forms.keys() == {np.float64}
    operands = tuple(
        x if (passes or is_square) and (name, n) != ("divide", 1) else settled(code, x)
        for n, x in enumerate(operands)
    )
    is_either = any(x.forms.keys() == {float, np.float64} for x in operands)
    if (
        (passes or name in COMPARISONS)
        and is_either
        and (found := _on_doubles(code, name, operands))
    ):
        return found
    if any(len(x.forms) > 1 for x in operands) and (found := _on_integers(code, name, operands)):
        return found
    return each(code, partial(_operated, code, name), *operands)


def _integer_classes(name: str, operands: Sequence[Number]) -> set[type]:
    """Those of the result, if all cases are the same operation on 64 bits."""
    if any(len(set(x.forms.values())) > 1 for x in operands):
        return set()
    cases = list(product(*(x.forms for x in operands)))
    if any(NUMBERS[cls].kind not in "biu" or cls is np.uint64 for some in cases for cls in some):
        return set()
    if name in COMPARISONS:
        return {bool if {*some} <= PYTHON.keys() else np.bool for some in cases}
    found = {_result_class(OPERATORS[name], *some) for some in cases} if name in _ALIKE else set()
    return found if found <= {int, np.int64} else set()


def _either(code: Code, classes: set[type], text: str, operands: Sequence[Number]) -> Number:
    """A result that is Python's if all its operands are."""
    if len(classes) == 1:
        return Number(dict.fromkeys(classes, text))
    plain, other = sorted(classes, key=NUMPY.__contains__)
    tag = code.let("int", f"{_are_plain(code, operands)} ? {code.tag(plain)} : {code.tag(other)}")
    return Number({plain: text, other: text}, tag)


def _are_plain(code: Code, operands: Sequence[Number]) -> str:
    plain = [next((cls for cls in x.forms if cls in PYTHON), None) for x in operands]
    pairs = zip(operands, plain, strict=True)
    return " & ".join(f"({tag_of(code, x)} == {code.tag(cls)})" if cls else "0" for x, cls in pairs)


def _widened(code: Code, x: Number) -> str:
    cls, text = next(iter(x.forms.items()))
    return converted(code, Number({cls: text}), INT)


def _on_integers(code: Code, name: str, operands: Sequence[Number]) -> Number | None:
    """An index that is an `int` at first and then comes from an array needs no branch for that."""
    if not (classes := _integer_classes(name, operands)):
        return None
    given = [(INT, _widened(code, x)) for x in operands]
    if name in COMPARISONS:
        text = code.let(BOOL, f"(i64){given[0][1]} {COMPARISONS[name]} {given[1][1]}")
    else:
        text = _integers(code, name, np.int64, given, _are_plain(code, operands))
    return _either(code, classes, text, operands)


def tallied(code: Code, name: str, total: Value, term: Value) -> Number | None:
    """In a batch, a sum of small integers needs no test at each turn."""
    if not (code.batch and isinstance(total, Number) and isinstance(term, Number)):
        return None
    is_sum = name in ("add", "subtract") and total.forms.keys() <= {int, np.int64}
    if not (is_sum and (classes := _integer_classes(name, (total, term)))):
        return None
    a, b = _widened(code, total), _widened(code, term)
    result = code.let(INT, f"(u64){a} {'+' if name == 'add' else '-'} {b}")
    code.add(f"doubts |= {code.batch.tally(a, b, result)};")
    return _either(code, classes, result, (total, term))


def _on_doubles(code: Code, name: str, operands: Sequence[Number]) -> Number | None:
    """A sum that begins as Python's 0.0 becomes NumPy's, and needs no branch for that."""
    tests, singles = [], []
    for x in operands:
        if x.forms.keys() == {float, np.float64}:
            tests.append(f"({x.tag} == {code.tag(float)})")
            x = Number({np.float64: x.forms[float]}, is_loose=x.is_loose)
        elif len(x.forms) > 1 or x.cls not in (int, float, np.float64):
            return None
        elif x.cls is np.float64:
            tests.append("0")
        singles.append(x)
    result = _operated(code, name, *singles, may_be_python="0" not in tests)
    if "0" in tests:
        return result
    plain = bool if name in COMPARISONS else float
    tag = code.let("int", f"{' & '.join(tests)} ? {code.tag(plain)} : {code.tag(result.cls)}")
    return Number({plain: result.text, result.cls: result.text}, tag, is_loose=result.is_loose)


def _operated(code: Code, name: str, *operands: Number, may_be_python: bool = False) -> Number:
    classes = [x.cls for x in operands]
    if name == "bitwise_invert" and classes == [bool]:
        raise UnfitError("Python warns of ~ on a bool")
    cls = result_class(OPERATORS[name], classes)
    if name in COMPARISONS:
        return Number({cls: code.let(BOOL, compared(code, name, *operands))})
    dtype = NUMBERS[cls]
    if name == "abs" and operands[0].dtype.kind == "c":
        z = operands[0].text
        return called(code, "hypot", cls, f"{z}.re", f"{z}.im")
    if dtype == HALF:
        if name not in (*_CHECKED, "divide", "negative", "positive", "abs"):
            raise UnfitError(f"{name} of float16 is not compiled")
        singles = [_single(code, settled(code, x)) for x in operands]
        found = replace(_operated(code, name, *singles), is_loose=False)
        return Number({cls: converted(code, found, HALF)})
    if cls is complex:
        return _python_complex(code, name, *(settled(code, x) for x in operands))
    if cls is float and name == "divide" and float not in classes:
        require_short(code, *(x.text for x in operands))
    is_loose = any(x.is_loose for x in operands)
    given = [(dtype, converted(code, x, dtype)) for x in operands]
    if dtype.kind in "biu":
        return Number({cls: _integers(code, name, cls, given)})
    texts = [text for _, text in given]
    if name == "pow" or (name == "divide" and dtype.kind == "c"):
        if cls in NUMPY and cls not in classes:  # Its versions take several ways to a ufunc.
            if dtype == FLOAT:
                return _agreed_power(code, *texts)
            raise UnfitError(f"{name} of {classes[0].__name__} and {classes[1].__name__}")
        if dtype.kind == "c":
            return by_numpy(code, getattr(np, name), [dtype] * 3, texts)
        if dtype == FLOAT:
            return power(code, cls, texts[0], texts[1], operands[1].literal)
        return called(code, "pow", cls, *texts)
    if name in ("divide", "floor_divide", "remainder") and not operands[1].literal:
        is_heard = cls is float or may_be_python or name != "divide"
        if is_heard:
            code.doubt(f"{texts[1]} == 0", BY_ZERO)
        elif code.batch:
            code.doubt(f"({texts[1]} == 0) & !!(watched & (DIVIDE | INVALID))", BY_ZERO)
        else:
            code.leave_if(f"RARELY({texts[1]} == 0) && WATCHED & (DIVIDE | INVALID)", BY_ZERO)
    if name in ("floor_divide", "remainder"):
        return finite(code, cls, code.formula(name, dtype, *given))
    if name == "multiply" and dtype.kind == "c":
        text = _product(code, dtype, texts[0], texts[1])
    else:
        text = code.formula(name, dtype, *given)
    can_fail = cls in NUMPY and len(operands) == 2
    if code.batch and can_fail:
        for x in operands[: 1 if name == "divide" else 2]:
            code.batch.passed_on(x.text)
    return Number({cls: code.let(dtype, text)}, is_loose=is_loose or can_fail)


def _agreed_power(code: Code, x: str, y: str) -> Number:
    """One for which all those ways give the same."""
    found, other = (
        called(code, "pow", np.float64, x, y),
        by_numpy(code, np.power, [FLOAT] * 3, [x, y]),
    )
    short = f"{y} == 0.5 ? __builtin_sqrt({x}) : {y} == 2 ? {x} * {x} : {y} == -1 ? 1 / {x}"
    test = f"{found.text} != {other.text} || {found.text} != ({short} : {found.text})"
    code.leave_if(test, "NumPy has several ways to this power")
    return found


def _integers(
    code: Code, name: str, cls: type, given: list[tuple[DType, str]], is_plain: str = "0"
) -> str:
    dtype, a, b = given[0][0], given[0][1], given[-1][1]
    heard = "" if cls is int else f" && (({is_plain}) || WATCHED & OVERFLOW)"
    if dtype.kind != "b" and name in (*_CHECKED, "negative"):
        code.add(f"{code.type(dtype)} {(result := code.name())};")
        first = "0" if name == "negative" else a
        sign = {"add": "+", "multiply": "*"}.get(name, "-")
        guesses = [n for _, text in given if (n := code.guess(text)) is not None]
        if len(guesses) == len(given):
            code.guesses[result] = OPERATORS[name](*guesses)
        if code.strip and dtype == INT and code.strip.lines.is_safe(result, sign, first, b):
            code.add(f"{result} = (i64){first} {sign} {b};")
            return result
        test = f"__builtin_{_CHECKED.get(name, 'sub')}_overflow({first}, {b}, &{result})"
        code.leave_if(f"RARELY({test}){heard}", TOO_LARGE)
        return result
    if name == "abs" and dtype.kind == "i":
        code.leave_if(f"{a} < -{np.iinfo(dtype).max}ll", TOO_LARGE)
    elif name in ("floor_divide", "remainder"):
        return _divided(code, name, dtype, a, b)
    elif name == "pow":
        code.leave_if(f"power_fails({a}, {b})" if cls is int else f"{b} < 0", TOO_LARGE)
    elif cls is int and name == "bitwise_left_shift":
        code.leave_if(f"(u64){b} > 62 || (i64)((u64){a} << {b}) >> {b} != {a}", TOO_LARGE)
    elif cls is int and name == "bitwise_right_shift":
        code.leave_if(f"{b} < 0", "a shift is negative")
    return code.let(dtype, code.formula(name, dtype, *given))


def _divided(code: Code, name: str, dtype: DType, a: str, b: str) -> str:
    is_rest, divisor = name == "remainder", max(constant(b) or 0, 0)
    if divisor.bit_count() == 1:
        text = f"{a} & {divisor - 1}" if is_rest else f"{a} >> {divisor.bit_length() - 1}"
    else:
        code.leave_if(f"{b} == 0", BY_ZERO)
        if dtype.kind == "i":
            code.leave_if(f"RARELY({b} == -1) && {a} < -{np.iinfo(dtype).max}ll", TOO_LARGE)
        if dtype != INT:
            return code.let(dtype, code.formula(name, dtype, (dtype, a), (dtype, b)))
        function = "floor_of" if not is_rest else "rest_of" if divisor else "ring_rest_of"
        text = f"{function}({a}, {b})"
    result, x, y = code.let(dtype, text), code.guess(a), code.guess(b)
    code.guesses[result] = OPERATORS[name](x, y) if x is not None and y else None
    return result


@cache
def _rounds_products(cls: type) -> bool:
    """Some builds of Python and of NumPy multiply complex numbers with a fused multiply-add."""
    real: Any = type(cls(0).real)
    samples = [[real(math.sqrt(n + k)) for k in (0.1, 0.2, 0.3, 0.4)] for n in range(16)]
    return all(
        cls(complex(a, b)) * cls(complex(c, d)) == cls(complex(a * c - b * d, a * d + b * c))
        for a, b, c, d in samples
    )


def _product(code: Code, dtype: DType, a: str, b: str, cls: type | None = None) -> str:
    if not _rounds_products(cls or dtype.type):
        raise UnfitError("this build rounds complex products in a way of its own")
    parts = f"{a}.re * {b}.re - {a}.im * {b}.im, {a}.re * {b}.im + {a}.im * {b}.re"
    return f"pair_{code.type(dtype)}({parts})"


def _python_complex(code: Code, name: str, *operands: Number) -> Number:
    texts = [code.let(COMPLEX, code.cast(x.text, x.dtype, COMPLEX)) for x in operands]
    a, b = texts[0], texts[-1]
    # From 3.14, a real operand has no imaginary part to take part.
    real = [x.dtype.kind != "c" and sys.version_info >= (3, 14) for x in operands]
    if name == "pow":
        if type(n := operands[1].literal) is not int or not 0 < n <= 100:
            raise UnfitError("a complex power is compiled for a small whole exponent")
        text = code.let(COMPLEX, "pair_c128(1, 0)")
        for bit in range(n.bit_length()):
            a = code.let(COMPLEX, _product(code, COMPLEX, a, a, complex)) if bit else a
            if n >> bit & 1:
                text = code.let(COMPLEX, _product(code, COMPLEX, text, a, complex))
    elif name == "multiply":
        z, x = (b, a) if real[0] else (a, b)
        text = _product(code, COMPLEX, a, b, complex)
        text = f"pair_c128({z}.re * {x}.re, {z}.im * {x}.re)" if any(real) else text
    elif name == "divide":
        _product(code, COMPLEX, a, b, complex)
        code.define(_QUOTIENT)
        code.leave_if(f"{b}.re == 0 && {b}.im == 0", BY_ZERO)
        text = f"python_quotient({a}, {b}, {int(real[0])})"
        text = f"pair_c128({a}.re / {b}.re, {a}.im / {b}.re)" if real[1] else text
    elif any(real):
        sign = "+" if name == "add" else "-"
        text = f"pair_c128({a}.re {sign} {b}.re, {f'{sign}{b}' if real[0] else a}.im)"
    else:
        text = code.formula(name, COMPLEX, *((COMPLEX, text) for text in texts))
    return finite(code, complex, text)


_QUOTIENT = """\
INLINE c128 python_quotient(c128 a, c128 b, int is_real) {
    if (__builtin_fabs(b.re) >= __builtin_fabs(b.im)) {
        const f64 ratio = b.im / b.re, size = b.re + b.im * ratio;
        if (is_real) return pair_c128(a.re / size, -a.re * ratio / size);
        return pair_c128((a.re + a.im * ratio) / size, (a.im - a.re * ratio) / size);
    }
    const f64 ratio = b.re / b.im, size = b.re * ratio + b.im;
    if (is_real) return pair_c128(a.re * ratio / size, -a.re / size);
    return pair_c128((a.re * ratio + a.im) / size, (a.im * ratio - a.re) / size);
}
"""


def finite(code: Code, cls: type, text: str) -> Number:
    """A result whose special cases are all left to Python."""
    name = code.let(NUMBERS[cls], text)
    code.doubt(is_wild(NUMBERS[cls], name, "" if code.batch else "lone_"), NOT_FINITE)
    return Number({cls: name})


def power(code: Code, cls: type, x: str, y: str, exponent: Any) -> Number:
    """Of doubles. `exponent` is the second, if that is a literal."""
    if not powers.is_small(exponent):
        return called(code, "pow", cls, x, y)
    name = powers.raised(code, x, exponent, lambda z: code.doubt(f"wild64({z})", NOT_FINITE))
    return Number({cls: name})


def called(code: Code, name: str, cls: type, *texts: str) -> Number:
    """A function of the C library's."""
    name += "f" * (cls is np.float32)
    return finite(code, cls, _libm(code, name, code.type(NUMBERS[cls]), texts))


def _libm(code: Code, name: str, of: str, texts: Sequence[str]) -> str:
    if name != "pow":  # The prelude has that one.
        code.define(f"LIBM({of}, {name}, {', '.join([of] * len(texts))})\n")
    return f"libm_{name}({', '.join(texts)})"


def by_numpy(code: Code, ufunc: Any, dtypes: Sequence[DType], texts: Sequence[str]) -> Number:
    if ufunc is np.rint and dtypes[0].char in "fd":
        text = f"__builtin_rint{'f' * (dtypes[0] != FLOAT)}({texts[0]})"
        return Number({dtypes[0].type: code.let(dtypes[0], text)})
    if {*dtypes} != {FLOAT} or not (function := _in_libm(ufunc)):
        return _by_loop(code, ufunc, dtypes, texts)
    code.add(f"f64 {(name := code.name())} = {_libm(code, function, 'f64', texts)};")
    with code.block(f"if (RARELY(lone_wild64({name})))"):
        code.add(f"{name} = {_by_loop(code, ufunc, dtypes, texts).text};")
    return Number({np.float64: name})


@cache
def _in_libm(ufunc: Any) -> str:
    """The C library's function that NumPy's loop for doubles calls, if it does."""
    if (name := ufunc.__name__.replace("arc", "a")) not in _LIBRARY:
        return ""
    given = np.arange(1, 1 + 8192 * ufunc.nin).reshape(ufunc.nin, -1) * math.pi % 1
    for scale in (1, 40) if name not in ("asin", "acos") else (1,):
        x = given[:, ::scale].copy() * scale
        if ufunc(*x).tolist() != [*map(getattr(math, name), *x.tolist())]:
            return ""
    return str(name)


def _by_loop(code: Code, ufunc: Any, dtypes: Sequence[DType], texts: Sequence[str]) -> Number:
    names = [code.name() for _ in dtypes]
    for dtype, name, text in zip(dtypes, names, [*texts, None], strict=True):
        # Two elements apart, since some loops take another way for operands that touch.
        code.add(f"{code.type(dtype)} {name}[3]; {f'{name}[1] = {text};' * bool(text)}")
    data = [f"(char *)({name} + 1)" for name in names]
    steps = ["0"] * len(texts) + [str(dtypes[-1].itemsize)]  # NumPy's own, for single numbers.
    numpy_loops.call(code, ufunc, dtypes, data, ["1"], steps)
    return Number({dtypes[-1].type: code.let(dtypes[-1], f"{names[-1]}[1]")})


def compared(code: Code, name: str, a: Number, b: Number) -> str:
    sign, kinds = COMPARISONS[name], {a.dtype.kind, b.dtype.kind}
    if kinds <= set("biu"):
        wide = "(__int128)" if np.uint64 in (a.cls, b.cls) else "(i64)"
        return f"{wide}{a.text} {sign} {wide}{b.text}"
    for n in (a, b):  # Python compares an integer with a float exactly.
        if n.cls is int and not (n.literal is not None and abs(n.literal) < 1 << 53):
            require_short(code, n.text)
    dtype = np.result_type(a.cls(1), b.cls(1))
    if dtype == HALF:
        return compared(code, name, _single(code, a), _single(code, b))
    x, y = converted(code, a, dtype), converted(code, b, dtype)
    if "c" in kinds:
        if sign in _QUIET:
            raise UnfitError("it orders complex numbers")
        return code.formula(name, BOOL, (dtype, x), (dtype, y))
    return f"__builtin_{_QUIET[sign]}({x}, {y})" if sign in _QUIET else f"{x} {sign} {y}"


def converted(code: Code, x: Number, dtype: DType) -> str:
    """A number as an operand or an element of this dtype. Python sees to any that does not fit."""
    if all(NUMBERS[cls] == dtype for cls in x.forms):
        return next(iter(x.forms.values()))
    if len(x.forms) > 1:
        return each(code, lambda y: Number({dtype.type: converted(code, y, dtype)}), x).text
    source, text = x.dtype, x.text
    if text == WIDE and dtype == np.uint64:
        return f"{x.literal}ull"
    if source == dtype:
        return text
    if source.kind == "c" and dtype.kind not in "cb":
        raise UnfitError("it drops an imaginary part")
    if source == HALF:
        return converted(code, _single(code, x), dtype)
    if dtype == HALF:
        wide = converted(code, x, FLOAT)
        code.leave_if(f"!fits_half({wide})", WARNS)
        return code.let(HALF, f"half_of({wide})")
    if dtype == INT and source.kind == "f":
        name = code.let(INT, f"whole_of({text})")
        code.leave_if(f"__builtin_sub_overflow({name}, 1, &(i64){{0}})", TOO_LARGE)
        return name
    if dtype.kind in "iu" and not np.can_cast(source, dtype):
        code.leave_if(misfit(source, text, dtype), TOO_LARGE)
        code.add(f"{code.type(dtype)} {(name := code.name())} = {text};")
        if source.kind == "f":  # GCC would make `trunc` of a cast and its reverse, and keep -0.0.
            code.add(f'__asm__("" : "+r"({name}));')
        return name
    is_narrow = dtype.char in "fF"
    if is_narrow and source.kind in "iu" and source.itemsize == 8:  # Some ways round twice.
        if source == INT:
            require_short(code, text)
        else:
            code.leave_if(f"{text} >> 53", TOO_LARGE)
    result = code.let(dtype, code.cast(text, source, dtype))
    if is_narrow and source.char in "dD":
        test = f"{is_wild(dtype, result)}{f' && !wild64({text})' * (source.kind == 'f')}"
        code.doubt(test, WARNS)
    return result


def _single(code: Code, x: Number) -> Number:
    """Rounded to a `float16`, as the `float32` that NumPy then works on."""
    return Number({np.float32: code.let(np.dtype("f4"), f"of_half({converted(code, x, HALF)})")})


def misfit(source: DType, text: str, dtype: DType) -> str:
    """The test that a number is outside the range of an integer dtype."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if source.kind == "f":
        text = f"of_half({text})" if source == HALF else text
        above = f"__builtin_isgreaterequal((f64){text}, {float(low)!r})"
        return f"!({above} & __builtin_isless((f64){text}, {float(high + 1)!r}))"
    return f"__builtin_add_overflow({text}, 0, &({dtype.kind}{8 * dtype.itemsize}){{0}})"


def truth(code: Code, x: Number) -> str:
    def rule(y: Number) -> Number:
        return Number({bool: code.cast(y.text, y.dtype, BOOL)})

    cls, text = next(iter(x.forms.items()))
    is_alike = all(other == text for other in x.forms.values()) and not x.is_loose
    return each(code, rule, Number({cls: text}) if is_alike else x).text


def index(code: Code, x: Value) -> str:
    """A number as an index. A bool is a mask to NumPy."""
    if not isinstance(x, Number):
        raise UnfitError(f"{described(x)} is used as an integer")
    if type(x.literal) is int and x.text != WIDE:
        return str(x.literal)
    if x.forms.keys() == {int, np.int64}:
        return x.forms[int]

    def rule(y: Number) -> Number:
        if y.dtype.kind not in "iu":
            raise UnfitError(f"a {y.cls.__name__} is used as an integer")
        return Number({int: converted(code, y, INT)})

    return each(code, rule, x).text
