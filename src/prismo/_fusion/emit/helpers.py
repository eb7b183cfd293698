"""The C functions that formulas call, by the kind of dtype and the name."""

_POWER = """\
INLINE {T} power_{T}({U} base, {U} exponent) {{
    {U} result = 1;
    for (; exponent; exponent >>= 1, base *= base) result *= exponent & 1 ? base : 1;
    return ({T})result;
}}
"""
HELPERS = {
    ("f", "less"): "INLINE int less_{T}({T} a, {T} b) {{ return a < b; }}\n",
    ("f", "at_most"): "INLINE int at_most_{T}({T} a, {T} b) {{ return a <= b; }}\n",
    ("f", "nan"): "INLINE int nan_{T}({T} x) {{ return x != x; }}\n",
    ("f", "bits"): """\
INLINE {U} bits_{T}({T} x) {{ {U} u; __builtin_memcpy(&u, &x, sizeof x); return u; }}
INLINE {T} value_{T}({U} u) {{ {T} x; __builtin_memcpy(&x, &u, sizeof x); return x; }}
""",
    ("f", "pick"): "INLINE {T} pick_{T}(int c, {T} a, {T} b) {{ return c ? a : b; }}\n",
    ("c", "pair"): """\
typedef struct {{ {R} re, im; }} {T};
INLINE {T} pair_{T}({R} re, {R} im) {{ {T} z; z.re = re; z.im = im; return z; }}
""",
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
    const {T} x = pick_{T}(b == 0, 0, a), y = pick_{T}(b == 0, 1, b), rest = {m}fmod{f}(x, y);
    const {T} near = (x - rest) / y - (rest != 0 && less_{T}(rest, 0) != less_{T}(b, 0));
    const {T} whole = {m}floor{f}(near);
    if (b == 0) return a / b;
    return near == 0 ? {m}copysign{f}(({T})0, a / b) : whole + less_{T}(0.5f, near - whole);
}}
""",
    ("f", "modulo"): """\
INLINE {T} modulo_{T}({T} a, {T} b) {{
    {T} rest = {m}fmod{f}(a, b);
    return rest == 0 ? {m}copysign{f}(({T})0, b)
                     : rest + (less_{T}(rest, 0) != less_{T}(b, 0) ? b : 0);
}}
""",
    ("f", "clamp"): """\
INLINE {T} clamp_{T}({T} x, {T} low, {T} high) {{
    x = (less_{T}(x, low) | nan_{T}(low)) ? low : x;
    return (less_{T}(high, x) | nan_{T}(high)) ? high : x;
}}
""",
    ("f", "log_of_sum"): """\
INLINE {T} log_of_sum_{T}({T} a, {T} b) {{
    const {T} gap = pick_{T}(a == b, 0, a) - pick_{T}(a == b, 0, b);
    const {T} rest = {m}log1p{f}({m}exp{f}(-{m}fabs{f}(gap)));
    return (less_{T}(b, a) ? a : b) + pick_{T}(a == b, ({T})0.693147180559945309, rest);
}}
""",
    # Smith's method, which does not overflow early.
    ("c", "ratio"): """\
INLINE {T} ratio_{T}({T} a, {T} b) {{
    const int flat = {m}fabs{f}(b.re) >= {m}fabs{f}(b.im), zero = (b.re == 0) & (b.im == 0);
    const {R} large = pick_{R}(zero, 1, pick_{R}(flat, b.re, b.im));
    const {R} small = pick_{R}(flat, b.im, b.re), slope = small / large;
    const {R} scale = pick_{R}(zero, {infinity}, 1 / (large + small * slope));
    const {R} p = pick_{R}(flat, a.re, a.im), q = pick_{R}(flat, a.im, a.re);
    const {R} tilt = pick_{R}(zero, 0, p) * slope, lean = pick_{R}(zero, 0, q) * slope;
    const {R} im = pick_{R}(flat, q, tilt) - pick_{R}(flat, tilt, q);
    return pair_{T}(pick_{R}(zero, p, p + lean) * scale, pick_{R}(zero, q, im) * scale);
}}
""",
    ("c", "pole"): """\
INLINE int pole_{T}({T} a, {T} b) {{
    const int is_finite = (a.re != 0) & at_most_{R}({m}fabs{f}(a.re), {largest})
                        | (a.im != 0) & at_most_{R}({m}fabs{f}(a.im), {largest});
    return is_finite & (b.re == 0) & (b.im == 0);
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
    const {R} large = pick_{R}(flat, z.re, z.im), small = pick_{R}(flat, z.im, z.re);
    const {R} slope = small / large, size = large + small * slope;
    return pair_{T}(pick_{R}(flat, 1, slope) / size, -pick_{R}(flat, slope, 1) / size);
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
    for (int left = n < 0 ? -n : n;; z = times_{T}(z, z)) {{
        if (left & 1) result = times_{T}(result, z);
        if (!(left >>= 1)) break;
    }}
    return n < 0 ? ratio_{T}(pair_{T}(1, 0), result) : result;
}}
""",
    ("c", "polar"): """\
INLINE {T} polar_{T}({T} z, {R} size, {R} factor, {R} cosine, {R} sine) {{
    const int lost = !at_most_{R}({m}fabs{f}(z.im), {largest});
    const {R} re = size * cosine * factor, im = size * pick_{R}(z.im == 0, 1, sine) * factor;
    const int vanishes = lost & less_{R}(z.re, -{largest});
    return pair_{T}(vanishes ? 0 : lost & less_{R}({largest}, z.re) ? z.re : re,
                    vanishes ? {m}copysign{f}(({R})0, z.im) : z.im == 0 ? z.im : im);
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

# Where the processor's flags are read, these take the place of the others. They work on bits, so
# that no compiler turns them into arithmetic on values that NumPy would not touch.
QUIET = {
    ("f", "rank"): """\
INLINE i{bits} rank_{T}({T} x) {{
    const i{bits} bits = bits_{T}(x), size = bits & (({U})-1 >> 1);
    return bits < 0 ? -size : size;
}}
""",
    ("f", "ordered"): """\
#ifdef __x86_64__ /* It tests for NaN quietly. So a pair with one can be replaced by 1 and 0. */
INLINE int ordered_{T}({T} a, {T} b, int may_be_equal) {{
    const {U} lost = -({U})__builtin_isunordered(a, b) ^ (u64)"" >> 63;
    const {U} x = bits_{T}(a) & ~lost;
    b = value_{T}(bits_{T}(b) & ~lost);
    return may_be_equal ? value_{T}(x | (bits_{T}(1) & lost)) <= b : value_{T}(x) < b;
}}
#else
INLINE int ordered_{T}({T} a, {T} b, int may_be_equal) {{
    const i{bits} x = rank_{T}(a), y = rank_{T}(b), far = rank_{T}({infinity});
    return (-far <= x) & (may_be_equal ? x <= y : x < y) & (y <= far);
}}
#endif
""",
    ("f", "less"): "INLINE int less_{T}({T} a, {T} b) {{ return ordered_{T}(a, b, 0); }}\n",
    ("f", "at_most"): "INLINE int at_most_{T}({T} a, {T} b) {{ return ordered_{T}(a, b, 1); }}\n",
    # On Arm, Clang tests a vector for NaN with comparisons that flag it.
    ("f", "nan"): """\
INLINE int nan_{T}({T} x) {{
    return bits_{T}(x) << 1 > (bits_{T}({infinity}) << 1 | ({U})((u64)"" >> 63));
}}
""",
}
ON_CPU = {
    ("c", "pair"): """\
#if defined(__clang__) && defined(__x86_64__) && {bits} == 64
/* It would pass two bare floats as a short vector, which keeps it from vectorising the loop. */
typedef union {{ struct {{ {R} re, im; }}; u32 words[2]; }} {T};
#else
typedef struct {{ {R} re, im; }} {T};
#endif
INLINE {T} pair_{T}({R} re, {R} im) {{ {T} z; z.re = re; z.im = im; return z; }}
""",
    ("f", "pick"): """\
INLINE {T} pick_{T}(int is_first, {T} a, {T} b) {{
    const {U} mask = -({U})is_first ^ (u64)"" >> 63; /* A 0 that the compiler cannot see. */
    return value_{T}(bits_{T}(b) ^ ((bits_{T}(a) ^ bits_{T}(b)) & mask));
}}
""",
    # NumPy reports nothing for it. So a huge size is halved, and doubled again in its exponent.
    # It has no `?:`, since GCC cannot vectorise several that depend on each other.
    ("c", "modulus"): """\
INLINE {R} modulus_{T}({T} z) {{
    typedef __typeof__(bits_{R}(0) / 2) Bits;
    const Bits far = bits_{R}({infinity}), twice = bits_{R}(2) - bits_{R}(1), top = {bits} / 2 - 1;
    const Bits x = bits_{R}({m}fabs{f}(z.re)), y = bits_{R}({m}fabs{f}(z.im));
    const Bits most = larger_{R}(x, y), least = smaller_{R}(x, y);
    const Bits large = smaller_{R}(most, far - 1), halved = -((large + 2 * twice) >> top) & twice;
    const {R} divisor = value_{R}(large | (-((large - 1) >> top) & twice));
    const {R} slope = value_{R}(smaller_{R}(least, far - 1)) / divisor;
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    const {R} root = {m}sqrt{f}({m}fma{f}(slope, slope, 1));
#else
    const {R} root = {m}sqrt{f}(slope * slope + 1);
#endif
    const Bits size = bits_{R}(root * value_{R}(large - halved)) + halved;
    return value_{R}(larger_{R}(smaller_{R}(size, far), most & -(Bits)(least != far)));
}}
""",
    ("i", "within"): """\
INLINE u64 within_{T}(i64 x, i64 length) {{
    const i64 place = (x + (length & -(i64)(x < 0))) & 0xffffffff;
    return place & -(i64)(place < length);
}}
""",
    # What `pow` takes the root of. Any negative number becomes one that is invalid and no more.
    ("f", "radicand"): """\
INLINE {T} radicand_{T}({T} x) {{
    const {U} size = bits_{T}({m}fabs{f}(x)), first = bits_{T}(-({T})0) + 1;
    return pick_{T}(bits_{T}(x) - first < bits_{T}({infinity}) - 1, -1, value_{T}(size));
}}
""",
    # Plain products give the errors and the special values. Their rounding depends on the
    # significand alone, so it is found on that, where nothing overflows, and taken out at the end.
    ("f", "short_power"): """\
INLINE {T} short_power_{T}({T} x, {T} exponent) {{
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
    const {U} one = bits_{T}(1), far = bits_{T}({infinity}), twice = bits_{T}(2) - one;
    const int n = (int){m}fabs{f}(exponent), is_inverse = bits_{T}(exponent) > far;
    const {T} given = value_{T}(bits_{T}(x) & twice - 1 | one), inverse = 1 / given;
    const {T} base = pick_{T}(is_inverse, 1 / pick_{T}(is_inverse, x, 1), x);
    const {T} part = pick_{T}(is_inverse, inverse, given);
    {T} plain = pick_{T}(n >> 3, base, 1), high = pick_{T}(n >> 3, part, 1), low = 0;
    _Pragma("GCC unroll 3") for (int bit = 2; bit >= 0; bit--) {{
        const {T} square = high * high, factor = pick_{T}(n >> bit & 1, part, 1);
        low = {m}fma{f}(high + high, low, {m}fma{f}(high, high, -square));
        high = square * factor;
        low = {m}fma{f}(low, factor, {m}fma{f}(square, factor, -high));
        plain = plain * plain * pick_{T}(n >> bit & 1, base, 1);
    }}
    const {T} lost = low / high + pick_{T}(is_inverse, n, 0) * {m}fma{f}(-inverse, given, 1);
    const int is_usual = (bits_{T}(plain) << 1) - 1 < (far << 1) - 1;
    return pick_{T}(is_usual, {m}fma{f}(pick_{T}(is_usual, plain, 0), lost, plain), plain);
#else
    return {m}pow{f}(x, exponent);
#endif
}}
""",
    # `hypot`, on sides that are scaled so that their squares neither overflow nor vanish.
    ("f", "span"): """\
INLINE {T} span_{T}({T} a, {T} b) {{
    const {U} x = bits_{T}({m}fabs{f}(a)), y = bits_{T}({m}fabs{f}(b)), far = bits_{T}({infinity});
#if {bits} == 32
    const {T} size = {m}sqrt((f64)a * a + (f64)b * b);
#else
    const {U} most = larger_{T}(x, y), shift = bits_{T}(0x1p600) - bits_{T}(1);
    const {U} up = (-({U})(most < bits_{T}(0x1p-500)) & shift)
                 - (-({U})(most > bits_{T}(0x1p500)) & shift);
    const {T} p = a * value_{T}(bits_{T}(1) + up), q = b * value_{T}(bits_{T}(1) + up);
    const {T} size = {m}sqrt(p * p + q * q) * value_{T}(bits_{T}(1) - up);
#endif
    return pick_{T}((x == far) | (y == far), {infinity}, size);
}}
""",
    # Before AVX-512, x86 has no vector form of these two casts, and one would keep its loop scalar.
    # The halves go into the mantissas of 2**84 and 2**52, and their sum rounds once.
    ("f", "from_whole"): """\
INLINE {T} from_whole_{T}(u64 n) {{
#if defined(__AVX2__) && !defined(__AVX512DQ__)
    const {T} high = value_{T}(n >> 32 ^ 0x4530000080000000) - 0x1.00000801p84;
    return high + value_{T}(n & 0xffffffff | bits_{T}(0x1p52));
#else
    return (i64)n;
#endif
}}
""",
    # Out of range, the narrower cast flags the error, and gives the top bit as the wide one would.
    ("f", "to_whole"): """\
INLINE i64 to_whole_{T}({T} x) {{
#if defined(__AVX2__) && !defined(__AVX512DQ__)
    const u64 bits = bits_{T}(x), sign = -(bits >> 63);
    const i64 shift = 1086 - (bits >> 52 & 2047);
    const int is_wild = (shift <= 0) & (bits != 0xc3e0000000000000);
    const u64 size = (bits << 11 | 1ull << 63) >> (shift & 63) & -(u64)((shift < 64) & !is_wild);
    return (size ^ sign) - sign | (u64)(u32)(i32)pick_{T}(is_wild, x, 0) << 32;
#else
    return x;
#endif
}}
""",
    ("f", "larger"): "INLINE {U} larger_{T}(i{bits} a, i{bits} b) {{ return a > b ? a : b; }}\n",
    ("f", "smaller"): "INLINE {U} smaller_{T}(i{bits} a, i{bits} b) {{ return a < b ? a : b; }}\n",
}
