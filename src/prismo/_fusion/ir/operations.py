"""The elementwise operations. Each is one record, and adding one touches only this table.

A formula is C that is also CUDA C and Metal. In it, {T} is the type of the operands, {U} an
unsigned one at least as wide as `int`, in which sums wrap around, and {m} and {f} go around a name
from libm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

COSTLY = 10
"""How many plain operations a call of a function is worth, to run or to compile."""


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
    """It as ``eager(xp, *operands)``, unless it is the standard's function of this name."""


OPERATIONS: dict[str, Operation] = {}


def _define(
    name: str,
    arity: int,
    weight: int = 1,
    *,
    is_transcendental: bool = False,
    eager: Callable[..., Any] | None = None,
    **formulas: str,
) -> None:
    """The name of each further keyword lists the kinds that its formula is for."""
    by_kind = {kind: formula for kinds, formula in formulas.items() for kind in kinds}
    OPERATIONS[name] = Operation(name, arity, by_kind, weight, is_transcendental, eager)


def _libm(name: str, arity: int = 1) -> str:
    return f"{{m}}{name}{{f}}({', '.join(['{0}', '{1}'][:arity])})"


# Arithmetic

_define(
    "add",
    2,
    b="{0} | {1}",
    ui="({U}){0} + ({U}){1}",
    f="{0} + {1}",
    c="pair_{T}({0}.re + {1}.re, {0}.im + {1}.im)",
)
_define(
    "subtract",
    2,
    ui="({U}){0} - ({U}){1}",
    f="{0} - {1}",
    c="pair_{T}({0}.re - {1}.re, {0}.im - {1}.im)",
)
_define(
    "multiply", 2, b="{0} & {1}", ui="({U}){0} * ({U}){1}", f="{0} * {1}", c="product_{T}({0}, {1})"
)
_define("square", 1, ui="({U}){0} * ({U}){0}", f="{0} * {0}", c="product_{T}({0}, {0})")
_define("divide", 2, f="{0} / {1}", c="ratio_{T}({0}, {1})")
_define("reciprocal", 1, f="1 / {0}", c="inverse_{T}({0})")
_define("sqrt", 1, f=_libm("sqrt"))
_define("floor_divide", 2, COSTLY, u="{1} ? {0} / {1} : 0", fi="quotient_{T}({0}, {1})")
_define("remainder", 2, COSTLY, u="{1} ? {0} % {1} : 0", fi="modulo_{T}({0}, {1})")
_define("negative", 1, ui="0 - ({U}){0}", f="-{0}", c="pair_{T}(-{0}.re, -{0}.im)")
_define("positive", 1, buifc="{0}")
_define(
    "abs", 1, bu="{0}", i="{0} < 0 ? 0 - ({U}){0} : ({U}){0}", f=_libm("fabs"), c="modulus_{T}({0})"
)
_define(
    "sign",
    1,
    u="{0} > 0",
    i="({0} > 0) - ({0} < 0)",
    f="{0} > 0 ? 1 : {0} < 0 ? -1 : {0} == 0 ? 0 : {0}",
)
_define("conj", 1, buif="{0}", c="pair_{T}({0}.re, -{0}.im)")
_define("real", 1, buif="{0}", c="{0}.re")
_define("imag", 1, buif="0", c="{0}.im")

# Rounding and the representation of floats

for _name in ("ceil", "floor", "trunc"):
    _define(_name, 1, bui="{0}", f=_libm(_name))
_define("round", 1, bui="{0}", f=_libm("rint"))
_define("copysign", 2, f=_libm("copysign", 2))
_define("nextafter", 2, COSTLY, f=_libm("nextafter", 2))
_define("signbit", 1, f="{m}copysign{f}(({T})1, {0}) < 0")
_define("isnan", 1, bui="0", f="{0} != {0}")
_define("isinf", 1, bui="0", f="{m}fabs{f}({0}) > {largest}")
_define("isfinite", 1, bui="1", f="{m}fabs{f}({0}) <= {largest}")

# Transcendental functions

for _name in """acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh
    tan tanh""".split():
    _define(_name, 1, COSTLY, is_transcendental=True, f=_libm(_name))
for _name in ("atan2", "hypot"):
    _define(_name, 2, COSTLY, is_transcendental=True, f=_libm(_name, 2))
_define("pow", 2, COSTLY, is_transcendental=True, ui="power_{T}({0}, {1})", f=_libm("pow", 2))
_define("logaddexp", 2, COSTLY, f="log_of_sum_{T}({0}, {1})")

# Comparing and choosing

COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
for _name in ("less", "less_equal", "greater", "greater_equal"):
    _define(_name, 2, buif=f"{{0}} {COMPARISONS[_name]} {{1}}")
_define("equal", 2, buif="{0} == {1}", c="({0}.re == {1}.re) & ({0}.im == {1}.im)")
_define("not_equal", 2, buif="{0} != {1}", c="({0}.re != {1}.re) | ({0}.im != {1}.im)")
_define("maximum", 2, bui="{0} > {1} ? {0} : {1}", f="(({0} > {1}) | ({0} != {0})) ? {0} : {1}")
_define("minimum", 2, bui="{0} < {1} ? {0} : {1}", f="(({0} < {1}) | ({0} != {0})) ? {0} : {1}")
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
    _define(f"bitwise_{_name}", 2, bui=f"{{0}} {_sign} {{1}}")
_define("logical_not", 1, buif="{0} == 0")
_define("bitwise_invert", 1, b="{0} ^ 1", ui="~{0}")
_define("bitwise_left_shift", 2, ui="({U}){1} < {bits} ? ({U}){0} << {1} : 0")
_define(
    "bitwise_right_shift",
    2,
    u="({U}){1} < {bits} ? {0} >> {1} : 0",
    i="{0} >> (({U}){1} < {bits} ? {1} : {bits} - 1)",
)

STANDARD = dict(OPERATIONS)
"""The standard's functions. What follows are the forms that one library or another gives them."""

# The last operand says whether the library takes a square root for this exponent.
_define(
    "scalar_pow",
    3,
    COSTLY,
    eager=lambda xp, x, exponent, is_root: xp.sqrt(x) if is_root else xp.pow(x, exponent),
    f="{1} == 2 ? {0} * {0} : {2} ? {m}sqrt{f}({0}) : {1} == -1 ? 1 / {0} : " + _libm("pow", 2),
)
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
    eager=lambda xp, a, b: xp.floor_divide(a, b),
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

_define(
    "whole_pow",
    2,
    COSTLY,
    eager=lambda xp, z, exponent: xp.pow(z, exponent),
    c="whole_power_{T}({0}, {1})",
)
# The operand is followed by two factors of the modulus, and by the cosine and the sine.
_define(
    "complex_exp",
    5,
    eager=lambda xp, z, *parts: xp.exp(z),
    c="polar_{T}({0}, {1}, {2}, {3}, {4})",
)

EVERYWHERE = frozenset(
    "add subtract multiply negative positive square conj real imag where equal not_equal".split()
)
"""The operations on complex numbers that all libraries compute alike."""
COMPLEX = EVERYWHERE | {"abs", "divide", "exp", "pow", "reciprocal"}
"""Those that kernels have."""


def weight(name: str) -> int:
    """Of any step of a program. Loads, scalars and casts count as plain operations."""
    return OPERATIONS[name].weight if name in OPERATIONS else 1
