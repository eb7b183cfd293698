"""`%` and `//` for the CPU, in a form that compilers vectorise.

The usual ones call `fmod` or divide integers, which keeps a whole loop from being vectorised. So
they get a loop of their own over a block. It divides floats, which is exact while the quotient is
*near*, and a second loop mends the other elements, if there are any.
"""

from collections.abc import Sequence

NAMES = frozenset(("floor_divide", "remainder"))

# Adding 0x1.8p52 to a whole number leaves it in the low bits, and not every CPU converts vectors.
_INTEGERS = """\
INLINE {T} near_division_{T}(int is_near, {T} a, {T} b, int is_rest) {{
    const u64 kept = -(u64)is_near, zero = bits_f64(0x1.8p52);
    const f64 x = value_f64(zero + ((i64)a & kept)) - 0x1.8p52;
    const f64 y = value_f64(zero + 1 + ((i64)b - 1ull & kept)) - 0x1.8p52;
    const f64 whole = __builtin_floor(x / y);
    return ({T})(bits_f64((is_rest ? x - whole * y : whole) + 0x1.8p52) - zero);
}}
"""
HELPERS = {
    ("i", "is_near"): """\
INLINE int is_near_{T}(i64 a, i64 b) {{ return !((a + (1ull << 49) | b - 1ull) >> 50); }}
""",
    ("u", "is_near"): "INLINE int is_near_{T}(u64 a, u64 b) {{ return !((a | b - 1) >> 50); }}\n",
    ("i", "near_division"): _INTEGERS,
    ("u", "near_division"): _INTEGERS,
    ("f", "is_near"): """\
INLINE int is_near_{T}({T} a, {T} b) {{
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    const i{bits} x = bits_{T}({m}fabs{f}(a)), y = bits_{T}({m}fabs{f}(b));
    const i{bits} far = bits_{T}({infinity}), twice = bits_{T}(2) - bits_{T}(1);
    return (x < far) & (y < far) & (y >= twice) & (x - y < 20 * twice);
#else
    return 0;
#endif
}}
""",
    # The rounded quotient may be one too large, which gives the rest the wrong sign.
    ("f", "near_division"): """\
INLINE {T} near_division_{T}(int is_near, {T} a, {T} b, int is_rest) {{
    const {T} x = pick_{T}(is_near, a, 0), y = pick_{T}(is_near, b, 1), whole = {m}floor{f}(x / y);
    const {T} rest = {m}fma{f}(-whole, y, x);
    const int is_over = (rest != 0) & ((i{bits})(bits_{T}(rest) ^ bits_{T}(y)) < 0);
    if (is_rest) return {m}copysign{f}(rest + pick_{T}(is_over, y, 0), y);
    return whole - pick_{T}(is_over, 1, 0);
}}
""",
}


def loops(
    name: str, T: str, loads: Sequence[str], operands: str, out: str, mending: Sequence[str]
) -> list[str]:
    """`loads` give the operands of element `i`, and `mending` computes it in the usual way."""
    test = f"const int is_near = is_near_{T}({operands});"
    near = f"{out}[i] = near_division_{T}(is_near, {operands}, {int(name == 'remainder')});"
    return [
        "{",
        f"    u{64 if T.endswith('64') else 32} any_far = 0;",
        "    EACH(i, n) {",
        *(f"        {line}" for line in (*loads, test, near, "any_far |= !is_near;")),
        "    }",
        "    for (i64 i = 0; any_far && i < n; i++) {",
        *(f"        {line}" for line in (*loads, test, "if (is_near) continue;", *mending)),
        "    }",
        f'    __asm__ volatile("" : : "r"({out}) : "memory"); /* Unused ones have errors too. */',
        "}",
    ]
