"""What kernels compute: the elementwise operations, and the ways to combine values with them.

A formula is C that is also CUDA C and Metal. In it, {T} is the type of the operands, {U} an
unsigned one at least as wide as `int`, in which sums wrap around, and {m} and {f} go around a name
from libm. It compares floats with `less`, `at_most` and `nan`, since C's signs flag a NaN.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np

from .maps import DType

COSTLY = 10
"""How many plain operations a call of a function is worth, to run or to compile."""

Errors: TypeAlias = int
"""Floating-point errors, as NumPy's bits."""
DIVIDE, OVERFLOW, INVALID = 1, 2, 8
EMPTY = 16
"""And a bit for the mean of no elements."""
_INEXACT, _ANY = OVERFLOW | INVALID, DIVIDE | OVERFLOW | INVALID


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    arity: int
    formulas: dict[str, str]
    """By the kind of the operands' dtype. No kernel computes it for a kind that is missing."""
    weight: int
    is_transcendental: bool
    """Whether a vector math library may have it, under this name."""
    eager: Callable[..., Any] | None
    """It as ``eager(xp, *operands)``, unless it is the namespaces' function of this name."""
    operator: str
    """The special method that spells it, without the underscores."""
    errors: dict[str, Errors]
    """By kind, what NumPy may report for it."""
    faults: dict[str, str]
    """By kind, a formula for the errors that the processor does not flag by itself."""
    harmless: tuple[float, ...]
    """Values for the first operands with which it has no error."""


OPERATIONS: dict[str, Operation] = {}


def _define(
    name: str,
    arity: int,
    weight: int = 1,
    *,
    is_transcendental: bool = False,
    eager: Callable[..., Any] | None = None,
    operator: str = "",
    errors: Errors = 0,
    faults: dict[str, str] | None = None,
    harmless: tuple[float, ...] = (),
    **formulas: str,
) -> None:
    """The name of each further keyword lists the kinds that its formula is for."""
    by_kind, own = (
        {kind: formula for kinds, formula in given.items() for kind in kinds}
        for given in (formulas, faults or {})
    )
    reported = {kind: errors for kind in by_kind if errors and (kind in "fc" or kind in own)}
    details = eager, operator, reported, own, harmless or (1,) * arity
    OPERATIONS[name] = Operation(name, arity, by_kind, weight, is_transcendental, *details)


def _libm(name: str, arity: int = 1) -> str:
    return f"{{m}}{name}{{f}}({', '.join(['{0}', '{1}'][:arity])})"


def _function(name: str, errors: Errors, arity: int = 1, **more: Any) -> None:
    _define(
        name, arity, COSTLY, is_transcendental=True, errors=errors, f=_libm(name, arity), **more
    )


def _on_singles(method: str, xp: Any, *operands: Any) -> Any:
    return getattr(operator, method)(*(x[()] for x in operands))


def _raised(exponent: float, xp: Any, x: Any) -> Any:
    return xp.pow(x, exponent)


# Arithmetic

_BY_ZERO = "{1} == 0 ? DIVIDE : 0"
_define(
    "add",
    2,
    operator="add",
    errors=_INEXACT,
    b="{0} | {1}",
    ui="({U}){0} + ({U}){1}",
    f="{0} + {1}",
    c="pair_{T}({0}.re + {1}.re, {0}.im + {1}.im)",
)
_define(
    "subtract",
    2,
    operator="sub",
    errors=_INEXACT,
    ui="({U}){0} - ({U}){1}",
    f="{0} - {1}",
    c="pair_{T}({0}.re - {1}.re, {0}.im - {1}.im)",
)
_define(
    "multiply",
    2,
    operator="mul",
    errors=_INEXACT,
    b="{0} & {1}",
    ui="({U}){0} * ({U}){1}",
    f="{0} * {1}",
    c="product_{T}({0}, {1})",
)
_define(
    "square", 1, errors=_INEXACT, ui="({U}){0} * ({U}){0}", f="{0} * {0}", c="product_{T}({0}, {0})"
)
_define(
    "divide",
    2,
    operator="truediv",
    errors=_ANY,
    faults={"c": "pole_{T}({0}, {1}) * DIVIDE"},
    f="{0} / {1}",
    c="ratio_{T}({0}, {1})",
)
_define("reciprocal", 1, errors=_ANY, f="1 / {0}", c="inverse_{T}({0})")
_define("sqrt", 1, errors=INVALID, f=_libm("sqrt"))
_define(
    "floor_divide",
    2,
    COSTLY,
    operator="floordiv",
    errors=_ANY,
    faults={
        "u": _BY_ZERO,
        "i": "{1} == -1 && {0} == ({T})(({U})1 << {bits} - 1) ? OVERFLOW : " + _BY_ZERO,
    },
    u="{1} ? {0} / {1} : 0",
    fi="quotient_{T}({0}, {1})",
)
_define(
    "remainder",
    2,
    COSTLY,
    operator="mod",
    errors=_ANY,
    faults={"ui": _BY_ZERO},
    u="{1} ? {0} % {1} : 0",
    fi="modulo_{T}({0}, {1})",
)
_define("negative", 1, operator="neg", ui="0 - ({U}){0}", f="-{0}", c="pair_{T}(-{0}.re, -{0}.im)")
_define("positive", 1, operator="pos", buifc="{0}")
_define(
    "abs",
    1,
    operator="abs",
    bu="{0}",
    i="{0} < 0 ? 0 - ({U}){0} : ({U}){0}",
    f=_libm("fabs"),
    c="modulus_{T}({0})",
)
_define(
    "sign",
    1,
    u="{0} > 0",
    i="({0} > 0) - ({0} < 0)",
    f="less_{T}(0, {0}) ? 1 : less_{T}({0}, 0) ? -1 : {0} == 0 ? 0 : {0}",
)
_define("conj", 1, buif="{0}", c="pair_{T}({0}.re, -{0}.im)")
_define("real", 1, buif="{0}", c="{0}.re")
_define("imag", 1, buif="0", c="{0}.im")

# Rounding and the representation of floats

for _name in ("ceil", "floor", "trunc"):
    _define(_name, 1, bui="{0}", f=_libm(_name))
_define("round", 1, bui="{0}", f=_libm("rint"))
_define("copysign", 2, f=_libm("copysign", 2))
_define("nextafter", 2, COSTLY, errors=OVERFLOW, f=_libm("nextafter", 2))
_define("signbit", 1, f="{m}copysign{f}(({T})1, {0}) < 0")
_define("isnan", 1, bui="0", f="nan_{T}({0})")
_define("isinf", 1, bui="0", f="less_{T}({largest}, {m}fabs{f}({0}))")
_define("isfinite", 1, bui="1", f="at_most_{T}({m}fabs{f}({0}), {largest})")

# Transcendental functions

for _names, _errors in {
    "asinh atan tanh": 0,
    "acos acosh asin cos sin tan": INVALID,
    "cosh exp expm1 sinh": OVERFLOW,
    "log log1p log2 log10": DIVIDE | INVALID,
}.items():
    for _name in _names.split():
        _function(_name, _errors)
_function("atanh", DIVIDE | INVALID, harmless=(0,))
_function("atan2", 0, 2)
_function("hypot", OVERFLOW, 2)
_function("pow", _ANY, 2, operator="pow", ui="power_{T}({0}, {1})")
_define("logaddexp", 2, COSTLY, errors=_INEXACT, f="log_of_sum_{T}({0}, {1})")

# Comparing and choosing

COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
_define("less", 2, operator="lt", bui="{0} < {1}", f="less_{T}({0}, {1})")
_define("less_equal", 2, operator="le", bui="{0} <= {1}", f="at_most_{T}({0}, {1})")
_define("greater", 2, operator="gt", bui="{0} > {1}", f="less_{T}({1}, {0})")
_define("greater_equal", 2, operator="ge", bui="{0} >= {1}", f="at_most_{T}({1}, {0})")
_define("equal", 2, operator="eq", buif="{0} == {1}", c="({0}.re == {1}.re) & ({0}.im == {1}.im)")
_define(
    "not_equal", 2, operator="ne", buif="{0} != {1}", c="({0}.re != {1}.re) | ({0}.im != {1}.im)"
)
for _name, _sign, _pair in (("maximum", ">", "{1}, {0}"), ("minimum", "<", "{0}, {1}")):
    _define(
        _name,
        2,
        bui=f"{{0}} {_sign} {{1}} ? {{0}} : {{1}}",
        f="(less_{T}(" + _pair + ") | nan_{T}({0})) ? {0} : {1}",
    )
_define(
    "where", 3, buif="{0} ? {1} : {2}", c="pair_{T}({0} ? {1}.re : {2}.re, {0} ? {1}.im : {2}.im)"
)
_define(
    "clip",
    3,
    COSTLY,
    ui="{0} > {2} || {1} > {2} ? {2} : {0} < {1} ? {1} : {0}",
    f="clamp_{T}({0}, {1}, {2})",
)

# Logic and bits

for _name, _sign in {"and": "&", "or": "|", "xor": "^"}.items():
    _define(f"logical_{_name}", 2, buif=f"({{0}} != 0) {_sign} ({{1}} != 0)")
    _define(f"bitwise_{_name}", 2, operator=_name, bui=f"{{0}} {_sign} {{1}}")
_define("logical_not", 1, buif="{0} == 0")
_define("bitwise_invert", 1, operator="invert", b="{0} ^ 1", ui="~{0}")
_define("bitwise_left_shift", 2, operator="lshift", ui="({U}){1} < {bits} ? ({U}){0} << {1} : 0")
_define(
    "bitwise_right_shift",
    2,
    operator="rshift",
    u="({U}){1} < {bits} ? {0} >> {1} : 0",
    i="{0} >> (({U}){1} < {bits} ? {1} : {bits} - 1)",
)

STANDARD = dict(OPERATIONS)
"""The libraries' functions. What follows are the forms that one library or another gives them."""

# The last operand says whether the library takes a square root for this exponent.
_define(
    "scalar_pow",
    3,
    COSTLY,
    eager=lambda xp, x, exponent, is_root: xp.sqrt(x) if is_root else xp.pow(x, exponent),
    errors=_ANY,
    harmless=(1,),
    f="{1} == 2 ? {0} * {0} : {2} ? {m}sqrt{f}({0}) : {1} == -1 ? 1 / {0} : " + _libm("pow", 2),
)
POWERS: dict[float, str] = {}
"""For the commonest exponents, a form for the CPU that needs no call, and is within 3 ulp."""
for _exponent, _name, _formula in (
    (3, "three", "{0} * {0} * {0}"),
    (4, "four", "({0} * {0}) * ({0} * {0})"),
    (-2, "minus_two", "(1 / {0}) * (1 / {0})"),
    (0.5, "half", "{m}sqrt{f}(X)"),
    (-0.5, "minus_half", "1 / {m}sqrt{f}(X)"),
    (1.5, "three_halves", "X * {m}sqrt{f}(X)"),
    (-1.5, "minus_three_halves", "(1 / X) * {m}sqrt{f}(1 / X)"),
    (2.5, "five_halves", "X * X * {m}sqrt{f}(X)"),
):
    POWERS[_exponent] = f"pow_{_name}"
    _define(
        POWERS[_exponent],
        1,
        eager=partial(_raised, _exponent),
        errors=_ANY,
        f=_formula.replace("X", "radicand_{T}({0})"),
    )
# The same for any whole exponent from -15 to 15 but 0, and for `hypot`.
_define(
    "short_pow",
    2,
    COSTLY,
    eager=lambda xp, x, exponent: xp.pow(x, exponent),
    errors=_ANY,
    harmless=(1,),
    f="short_power_{T}({0}, {1})",
)
_define(
    "scaled_hypot",
    2,
    eager=lambda xp, a, b: xp.hypot(a, b),
    errors=OVERFLOW,
    f="span_{T}({0}, {1})",
)
# Ufuncs that NumPy has beside the standard's.
_function("exp2", OVERFLOW)
_function("cbrt", 0)
_define("deg2rad", 1, f="{0} * (({T})3.14159265358979323846 / 180)")
_define("rad2deg", 1, errors=OVERFLOW, f="{0} * (180 / ({T})3.14159265358979323846)")
_define("fmod", 2, COSTLY, errors=INVALID, f=_libm("fmod", 2))
_define("fmax", 2, f="pick_{T}(less_{T}({1}, {0}) | nan_{T}({1}), {0}, {1})")
_define("fmin", 2, f="pick_{T}(less_{T}({0}, {1}) | nan_{T}({1}), {0}, {1})")
_define("heaviside", 2, f="pick_{T}({0} == 0, {1}, pick_{T}(nan_{T}({0}), {0}, less_{T}(0, {0})))")
# CuPy's own // and %, and the standard's //, which differs from NumPy's at infinity.
_define("rounded_floor_divide", 2, eager=lambda xp, a, b: a // b, f="{m}floor{f}({0} / {1})")
_define(
    "rounded_remainder",
    2,
    eager=lambda xp, a, b: a % b,
    f="{m}fma{f}(-{m}floor{f}({0} / {1}), {1}, {0})",
)
_define(
    "standard_floor_divide",
    2,
    COSTLY,
    eager=lambda xp, a, b: xp.where(
        xp.isfinite(a / b) & xp.isfinite(b), xp.floor_divide(a, b), a / b
    ),
    f="{m}fabs{f}({0} / {1}) <= {largest} && {m}fabs{f}({1}) <= {largest} "
    "? quotient_{T}({0}, {1}) : {0} / {1}",
)
# CuPy's own / for complex numbers, and an index as CuPy takes it.
_define("scaled_divide", 2, eager=lambda xp, a, b: a / b, c="scaled_ratio_{T}({0}, {1})")
_define(
    "wrapped",
    2,
    eager=lambda xp, a, b: xp.remainder(a, b),
    i="({U}){0} < ({U}){1} ? {0} : modulo_{T}({0}, {1})",
)
# The offset of an index, for a length and a stride below 2³¹. It never leads outside the axis.
_define(
    "short_offset",
    3,
    eager=lambda xp, x, length, stride: xp.remainder(x, length) * stride,
    i="(u64)within_{T}({0}, {1}) * (u32){2}",
)
_define(
    "whole_pow",
    2,
    COSTLY,
    eager=lambda xp, z, exponent: xp.pow(z, exponent),
    errors=_ANY,
    faults={"c": "({0}.re == 0) & ({0}.im == 0) & ({1}.re < 0) ? INVALID : 0"},
    harmless=(1,),
    c="whole_power_{T}({0}, {1})",
)
# The operand is followed by two factors of the modulus, and by the cosine and the sine.
_define(
    "complex_exp",
    5,
    eager=lambda xp, z, *parts: xp.exp(z),
    errors=_INEXACT,
    c="polar_{T}({0}, {1}, {2}, {3}, {4})",
)
# From 2.6, NumPy's reciprocal of a complex zero has an infinite real part.
_define(
    "polar_reciprocal",
    1,
    eager=lambda xp, z: xp.reciprocal(z),
    errors=_ANY,
    faults={"c": "pole_{T}(pair_{T}(1, 0), {0}) * DIVIDE"},
    c="pair_{T}(({0}.re == 0) & ({0}.im == 0) ? {infinity} : inverse_{T}({0}).re, "
    "inverse_{T}({0}).im)",
)
# NumPy's operators check single integers for overflow.
for _name, _overflows in {
    "add": "__builtin_add_overflow({0}, {1}, &({T}){{0}})",
    "subtract": "__builtin_sub_overflow({0}, {1}, &({T}){{0}})",
    "multiply": "__builtin_mul_overflow({0}, {1}, &({T}){{0}})",
    "negative": "__builtin_sub_overflow(0, {0}, &({T}){{0}})",
    "abs": "{0} < 0 && __builtin_sub_overflow(0, {0}, &({T}){{0}})",
}.items():
    _plain = OPERATIONS[_name]
    _define(
        f"single_{_name}",
        _plain.arity,
        eager=partial(_on_singles, f"__{_plain.operator}__"),
        errors=OVERFLOW,
        faults={"ui": _overflows + " ? OVERFLOW : 0"},
        u=_plain.formulas["u"],
        i=_plain.formulas["i"],
    )
# `where`, in a form from which no compiler moves later arithmetic into the two sides. The last
# operand of "spare" only keeps errors from elements whose results are thrown away.
CHOICES = "where", "blend", "spare"
for _name in CHOICES[1:]:
    _define(
        _name,
        3,
        eager=lambda xp, *operands: xp.where(*operands),
        bui="{0} ? {1} : {2}",
        f="pick_{T}({0}, {1}, {2})",
        c="pair_{T}(pick_{R}({0}, {1}.re, {2}.re), pick_{R}({0}, {1}.im, {2}.im))",
    )

EVERYWHERE = frozenset(
    "add subtract multiply negative positive square conj real imag where equal not_equal".split()
)
"""The operations on complex numbers that all libraries compute alike."""
COMPLEX = EVERYWHERE | {"abs", "divide", "exp", "pow", "reciprocal"}
"""Those that kernels have."""


def is_inline(name: str, dtype: DType) -> bool:
    """Whether a kernel for the CPU computes a transcendental function within its loop."""
    return name in {"f": ("exp", "log"), "d": ("exp", "tanh")}.get(dtype.char, ())


def weight(name: str) -> int:
    """Of any step of a program. Loads, scalars and casts count as plain operations."""
    return OPERATIONS[name].weight if name in OPERATIONS else 1


def cast_errors(source: DType, target: DType) -> Errors:
    if source.kind not in "fc" or target.kind == "b":
        return 0
    return (
        INVALID if target.kind in "iu" else OVERFLOW * (source.char in "dD" and target.char in "fF")
    )


@dataclass(frozen=True, eq=False)
class Combiner:
    """A reduction that kernels do themselves. All others are written with these."""

    operation: Operation
    function: str
    """The namespaces' function that does it."""
    start: Callable[[DType], Any]
    order: Literal["pairs", "sequence", "any"] = "any"
    """In which NumPy combines a run of floats."""

    def neutral(self, dtype: DType) -> np.generic:
        return np.array([self.start(dtype)]).astype(dtype)[0]  # type: ignore[no-any-return]


def _span(dtype: DType) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


COMBINERS = {
    combiner.operation.name: combiner
    for combiner in (
        Combiner(OPERATIONS["add"], "sum", lambda dtype: 0, "pairs"),
        Combiner(OPERATIONS["multiply"], "prod", lambda dtype: 1, "sequence"),
        Combiner(OPERATIONS["minimum"], "min", lambda dtype: _span(dtype)[1]),
        Combiner(OPERATIONS["maximum"], "max", lambda dtype: _span(dtype)[0]),
    )
}
