"""A program's steps as C that is also CUDA C and Metal. The emitters put the loops around it."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..ir.maps import DType
from ..ir.operations import COMPARISONS, OPERATIONS
from ..plan.kernels import Program

TYPES = """\
typedef unsigned char b8, u8; typedef unsigned short u16; typedef unsigned u32;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned long long u64; typedef float f32; typedef double f64;
"""

_POWER = """\
INLINE {T} power_{T}({U} base, {U} exponent) {{
    {U} result = 1;
    for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
    return ({T})result;
}}
"""
# The functions that formulas call, by the kind of dtype and the name.
_HELPERS = {
    ("u", "power"): _POWER,
    ("i", "power"): _POWER,
    # Dividing by 0, or the lowest integer by -1, would trap.
    ("i", "quotient"): """\
INLINE {T} quotient_{T}({T} a, {T} b) {{
    if (b == 0 || b == -1) return ({T})(({U})a * ({U})b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}}
""",
    ("i", "modulo"): """\
INLINE {T} modulo_{T}({T} a, {T} b) {{
    {T} rest = b == 0 || b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}}
""",
    ("f", "quotient"): """\
INLINE {T} quotient_{T}({T} a, {T} b) {{
    if (b == 0) return a / b;
    {T} rest = {m}fmod{f}(a, b), near = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));
    {T} whole = {m}floor{f}(near);
    return near == 0 ? {m}copysign{f}(({T})0, a / b) : near - whole > 0.5f ? whole + 1 : whole;
}}
""",
    ("f", "modulo"): """\
INLINE {T} modulo_{T}({T} a, {T} b) {{
    {T} rest = {m}fmod{f}(a, b);
    return rest == 0 ? {m}copysign{f}(({T})0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}}
""",
    ("f", "clamp"): """\
INLINE {T} clamp_{T}({T} x, {T} low, {T} high) {{
    x = ((x < low) | (low != low)) ? low : x;
    return ((x > high) | (high != high)) ? high : x;
}}
""",
    ("f", "log_of_sum"): """\
INLINE {T} log_of_sum_{T}({T} a, {T} b) {{
    if (a == b) return a + ({T})0.693147180559945309;
    return (a > b ? a : b) + {m}log1p{f}({m}exp{f}(-{m}fabs{f}(a - b)));
}}
""",
    # Smith's method, which does not overflow early.
    ("c", "ratio"): """\
INLINE {T} ratio_{T}({T} a, {T} b) {{
    const int flat = {m}fabs{f}(b.re) >= {m}fabs{f}(b.im), zero = (b.re == 0) & (b.im == 0);
    const {R} large = flat ? b.re : b.im, small = flat ? b.im : b.re;
    const {R} slope = small / large, scale = 1 / (zero ? 0 : large + small * slope);
    const {R} re = flat ? a.re + a.im * slope : a.re * slope + a.im;
    const {R} im = flat ? a.im - a.re * slope : a.im * slope - a.re;
    return pair_{T}((zero ? a.re : re) * scale, (zero ? a.im : im) * scale);
}}
""",
    ("c", "scaled_ratio"): """\
INLINE {T} scaled_ratio_{T}({T} a, {T} b) {{
    const {R} scale = 1 / ({m}fabs{f}(b.re) + {m}fabs{f}(b.im));
    a = pair_{T}(a.re * scale, a.im * scale), b = pair_{T}(b.re * scale, b.im * scale);
    const {R} size = 1 / (b.re * b.re + b.im * b.im);
    return pair_{T}((a.re * b.re + a.im * b.im) * size, (a.im * b.re - a.re * b.im) * size);
}}
""",
    ("c", "inverse"): """\
INLINE {T} inverse_{T}({T} z) {{
    const int flat = {m}fabs{f}(z.im) <= {m}fabs{f}(z.re);
    const {R} large = flat ? z.re : z.im, small = flat ? z.im : z.re;
    const {R} slope = small / large, size = large + small * slope;
    return pair_{T}((flat ? 1 : slope) / size, -(flat ? slope : 1) / size);
}}
""",
    ("c", "modulus"): """\
INLINE {R} modulus_{T}({T} z) {{
    const {R} x = {m}fabs{f}(z.re), y = {m}fabs{f}(z.im);
    const {R} large = x > y ? x : y, small = x > y ? y : x;
    const {R} slope = small / (large == 0 ? 1 : large);
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    const {R} size = {m}sqrt{f}({m}fma{f}(slope, slope, 1)) * large;
#else
    const {R} size = {m}sqrt{f}(slope * slope + 1) * large;
#endif
    return x > {largest} ? x : y > {largest} ? y : size;
}}
""",
    ("c", "whole_power"): """\
INLINE {T} times_{T}({T} a, {T} b) {{
    return pair_{T}(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}}
INLINE {T} whole_power_{T}({T} z, {T} exponent) {{
    const int n = (int)exponent.re;
    if (n == 0) return pair_{T}(1, 0);
    if (z.re == 0 && z.im == 0) return n > 0 ? pair_{T}(0, 0) : pair_{T}({m}nan(""), {m}nan(""));
    if (n == 1) return z;
    if (n == 2 || n == 3) return times_{T}(z, n == 2 ? z : times_{T}(z, z));
    {T} result = pair_{T}(1, 0);
    for (int left = n < 0 ? -n : n; left; left >>= 1, z = times_{T}(z, z))
        if (left & 1) result = times_{T}(result, z);
    return n < 0 ? ratio_{T}(pair_{T}(1, 0), result) : result;
}}
""",
    ("c", "polar"): """\
INLINE {T} polar_{T}({T} z, {R} size, {R} factor, {R} cosine, {R} sine) {{
    const int lost = !({m}fabs{f}(z.im) <= {largest});
    const {R} re = size * cosine * factor, im = z.im == 0 ? z.im : size * sine * factor;
    const int vanishes = lost & (z.re < -{largest});
    return pair_{T}(vanishes ? 0 : lost & (z.re > {largest}) ? z.re : re,
                    vanishes ? {m}copysign{f}(({R})0, z.im) : im);
}}
""",
    # NumPy's vector loops and CUDA's compiler both round a complex product this way.
    ("c", "product"): """\
INLINE {T} product_{T}({T} a, {T} b) {{
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__CUDACC__)
    return pair_{T}({m}fma{f}(a.re, b.re, -(a.im * b.im)), {m}fma{f}(a.re, b.im, a.im * b.re));
#else
    return pair_{T}(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
#endif
}}
""",
}
_PAIR = """\
typedef struct {{ {R} re, im; }} {T};
INLINE {T} pair_{T}({R} re, {R} im) {{ {T} z; z.re = re; z.im = im; return z; }}
"""


class Dialect(NamedTuple):
    math_prefix: str
    through_signed: bool
    """Whether floats become integers by way of int32 or int64, which is how NumPy wraps them."""
    types: str = TYPES


def c_type(dtype: DType) -> str:
    return f"{dtype.kind}{8 * dtype.itemsize}"


class Expressions:
    """The C for each step of a program, in which step `n` is the variable ``vn``."""

    def __init__(self, program: Program, dialect: Dialect) -> None:
        self._steps, self._dialect = program.steps, dialect
        self._definitions = {
            _PAIR.format(**self._fields(dtype)): None
            for _, dtype, _ in program.steps
            if dtype.kind == "c"
        }

    def definitions(self) -> list[str]:
        """The types, and the functions that the expressions so far have called."""
        return [self._dialect.types, *self._definitions]

    def scalars(self, base: str, copy: str) -> tuple[list[str], int]:
        """Statements that unpack the scalars from the bytes at `base`, and how many those are."""
        lines, offset = [], 0
        for n, (op, dtype, _) in enumerate(self._steps):
            if op == "scalar":
                size = dtype.itemsize
                lines.append(f"{c_type(dtype)} v{n}; {copy}(&v{n}, {base} + {offset}, {size});")
                offset += size
        return lines, offset

    def load(self, number: int, place: str) -> str:
        dtype = self._steps[number][1]
        # A view can put any byte in a boolean array.
        return f"const {c_type(dtype)} v{number} = {place}{' != 0' * (dtype.kind == 'b')};"

    def statement(self, number: int) -> str:
        dtype = self._steps[number][1]
        return f"const {c_type(dtype)} v{number} = {self.expression(number)};"

    def expression(self, number: int) -> str:
        op, dtype, args = self._steps[number]
        names, given = [f"v{arg}" for arg in args], [self._steps[arg][1] for arg in args]
        if op == "astype":
            return self._cast(names[0], given[0], dtype)
        if op in COMPARISONS and given[0] != given[1]:  # int64 and uint64
            sign, signed = COMPARISONS[op], given[1].kind == "i"
            known = f"{int(signed)} {sign} {int(not signed)}"
            return f"{names[signed]} < 0 ? {known} : (u64){names[0]} {sign} (u64){names[1]}"
        working = given[op == "where"]
        formula, fields = OPERATIONS[op].formulas[working.kind], self._fields(working)
        for (kind, name), helper in _HELPERS.items():
            needs = formula + "ratio_{T}" * (op == "whole_pow")
            if kind == working.kind and f"{name}_{{T}}" in needs:
                self._definitions[helper.format(**fields)] = None
        return formula.format(*names, **fields)

    def _cast(self, name: str, source: DType, target: DType) -> str:
        if source.kind == "c":
            if target.kind == "b":
                return f"({name}.re != 0) | ({name}.im != 0)"
            return f"pair_{c_type(target)}({name}.re, {name}.im)"
        if target.kind == "c":
            return f"pair_{c_type(target)}({name}, 0)"
        if target.kind == "b":
            return f"{name} != 0"
        if source.kind == "f" and target.kind in "iu" and self._dialect.through_signed:
            if target == np.uint64:
                high = f"(u64)(i64)({name} - 0x1p63f) ^ 1ull << 63"
                return f"{name} >= 0x1p63f ? {high} : (u64)(i64){name}"
            name = f"({'i32' if np.can_cast(target, np.int32) else 'i64'}){name}"
        return f"({c_type(target)}){name}"

    def _fields(self, dtype: DType) -> dict[str, object]:
        is_single = dtype.char in "fF"
        return {
            "T": c_type(dtype),
            "U": "u64" if dtype.itemsize == 8 else "u32",
            "R": "f32" if is_single else "f64",
            "bits": 8 * dtype.itemsize,
            "m": self._dialect.math_prefix,
            "f": "f" * is_single,
            "largest": "3.40282347e38f" if is_single else "1.7976931348623157e308",
        }
