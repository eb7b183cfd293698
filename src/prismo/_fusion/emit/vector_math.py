"""Transcendental functions that work on a whole vector register at once.

The commonest are written here, as C that any compiler vectorises: in float32 glibc's differ
from NumPy's by up to 7 ulp, and a call is slower than inline code. The rest come from the
system's vector library, where it has them and they pass a comparison with NumPy.
"""

import ctypes
import platform
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from .. import late

if TYPE_CHECKING:
    from ..._native import installed, pool, toolchain
else:
    late.bind(globals(), "..._native.installed", "..._native.pool", "..._native.toolchain")


SINE_LIMIT = 0x47C35000
"""The bits of 1e5. Above this size, and for NaN and infinity, `sin_f32` and `cos_f32` are wrong."""

# The polynomials are minimax fits of the relative error, rounded to float32 term by term.
# Special values are told by their bits, since comparing a NaN would flag an error.
FLOAT32_SOURCE = """\
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MAD(a, b, c) __builtin_fmaf(a, b, c)
#else
#define MAD(a, b, c) ((float)((double)(a) * (b) + (c)))
#endif
#define ROUNDER 12582912.0f /* Adding this leaves the nearest integer in the low bits. */
INLINE unsigned bits_of(float x) { unsigned u; __builtin_memcpy(&u, &x, 4); return u; }
INLINE float from_bits(unsigned u) { float x; __builtin_memcpy(&x, &u, 4); return x; }
INLINE float exp_f32(float given) {
    const unsigned bits = bits_of(given), size = bits & 0x7fffffff, limit = 0x42d00000; /* 104 */
    const float x = from_bits((size < limit ? size : limit) | (bits & 1u << 31));
    float shifted = MAD(x, 1.442695f, ROUNDER), n = shifted - ROUNDER;
    float r = MAD(n, 1.9046542e-9f, MAD(n, -0.6931472f, x));
    float p = MAD(MAD(MAD(0.0013820967f, r, 0.008368672f), r, 0.041668262f), r, 0.16666521f);
    p = MAD(MAD(MAD(p, r, 0.49999994f), r, 1.0f), r, 1.0f);
    p = (size >= 0x7f800000) & (bits != 0xff800000) ? given : p;
    /* 2**n in two factors, so that subnormal results and overflow come out right. */
    unsigned whole = bits_of(shifted) + 254, half = whole >> 1;
    return p * from_bits(half << 23) * from_bits((whole - half) << 23);
}
INLINE float log_f32(float x) {
    const unsigned bits = bits_of(x), tiny = bits < 0x800000;
    unsigned offset = (tiny ? bits_of((float)(int)bits) : bits) - 0x3f3504f3;
    float n = (float)(((int)offset >> 23) - (tiny ? 149 : 0));
    float f = from_bits((offset & 0x7fffff) + 0x3f3504f3) - 1.0f;
    float s = f / (2.0f + f), z = s * s, half_square = 0.5f * f * f;
    float p = MAD(MAD(MAD(0.29871053f, z, 0.39977577f), z, 0.66666776f), z, half_square);
    float y = MAD(n, 0.69314575f, f - (half_square - MAD(s, p, n * 1.4286068e-6f)));
    y = bits < 0x7f800000 ? y : x;
    y = bits - 0x80000001 < 0x7f800000 ? __builtin_nanf("") : y;
    return x == 0 ? -__builtin_inff() : y;
}
INLINE int log_faults(float x) {
    return (bits_of(x) << 1 == 0) * DIVIDE | (bits_of(x) - 0x80000001 < 0x7f800000) * INVALID;
}
/* sin(x - n pi), with its sign flipped where the top bit of `flip` is set. */
INLINE float reduced_sine(float x, float n, unsigned flip) {
    float r = MAD(n, 3.4301988e-15f, MAD(n, 8.742278e-8f, MAD(n, -3.1415927f, x))), z = r * r;
    float p = MAD(MAD(MAD(2.6051405e-6f, z, -1.980944e-4f), z, 0.0083330665f), z, -0.1666666f);
    return from_bits(bits_of(MAD(p * z, r, r)) ^ flip);
}
INLINE float sin_f32(float x) {
    float size = __builtin_fabsf(x), shifted = MAD(size, 0.31830987f, ROUNDER);
    return reduced_sine(size, shifted - ROUNDER, bits_of(shifted) << 31 ^ (bits_of(x) & 1u << 31));
}
INLINE float cos_f32(float x) {
    float shifted = MAD(x, 0.31830987f, 0.5f) + ROUNDER;
    return reduced_sine(x, shifted - ROUNDER - 0.5f, bits_of(shifted) << 31);
}
"""
"""`exp_f32`, `log_f32`, `sin_f32` and `cos_f32`, within 2 ulp. It follows the kernels' prelude."""

# The system's `exp` computes elements that underflow one by one, and Gaussians have many of those.
FLOAT64_SOURCE = """\
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
#define MAD64(a, b, c) __builtin_fma(a, b, c)
#else
#define MAD64(a, b, c) ((a) * (b) + (c))
#endif
INLINE i64 word_of(f64 x) { i64 u; __builtin_memcpy(&u, &x, 8); return u; }
INLINE f64 from_word(u64 u) { f64 x; __builtin_memcpy(&x, &u, 8); return x; }
/* exp(x - n log 2) - 1, where `shifted` has the nearest n in its low bits. */
INLINE f64 reduced_expm1(f64 x, f64 shifted) {
    const f64 n = shifted - 0x1.8p52;
    const f64 r = MAD64(n, -1.9082149292705877e-10, MAD64(n, -0x1.62e42feep-1, x));
    const f64 r2 = r * r, r4 = r2 * r2;
    const f64 a = MAD64(0.16666666666666669, r, 0.5000000000000001);
    const f64 b = MAD64(0.008333333333330055, r, 0.04166666666662404);
    const f64 c = MAD64(0.00019841269863088255, r, 0.0013888888917258759);
    const f64 d = MAD64(2.7557268406190795e-06, r, 2.4801521225986432e-05);
    const f64 e = MAD64(2.5100411082014903e-08, r, 2.7620121717381933e-07);
    return MAD64(MAD64(MAD64(MAD64(e, r4, MAD64(d, r2, c)), r2, b), r2, a), r2, r);
}
INLINE f64 exp_f64(f64 given) {
    const i64 bits = word_of(given), sign = bits & 1ull << 63, limit = word_of(746);
    const u64 is_far = -(u64)((bits ^ sign) > limit) ^ (u64)"" >> 63;
    const f64 x = from_word(bits ^ ((bits ^ sign ^ limit) & is_far));
    const f64 shifted = MAD64(x, 1.4426950408889634, 0x1.8p52);
    const u64 far = bits & -(u64)(bits > word_of(-__builtin_inf())); /* 0 if it is negative. */
    const u64 near = word_of(reduced_expm1(x, shifted) + 1);
    const u64 whole = word_of(shifted) + 2046, half = whole >> 1;
    const f64 p = from_word(near ^ ((near ^ far) & is_far));
    return p * from_word(half << 52) * from_word((whole - half) << 52);
}
INLINE f64 tanh_f64(f64 given) {
    const i64 bits = word_of(given), sign = bits & 1ull << 63, size = bits ^ sign;
    const u64 is_far = -(u64)(size > word_of(20)) ^ (u64)"" >> 63;
    const f64 x = 2 * from_word(size ^ ((size ^ word_of(20)) & is_far));
    const f64 shifted = MAD64(x, 1.4426950408889634, 0x1.8p52);
    const f64 scale = from_word((u64)(word_of(shifted) + 1023) << 52);
    const f64 p = reduced_expm1(x, shifted);
    const u64 y = word_of(MAD64(scale, p, scale - 1) / MAD64(scale, p, scale + 1));
    return from_word(size > word_of(__builtin_inf()) ? bits : y | sign);
}
"""
"""`exp_f64` within 1 ulp, and `tanh_f64` within 3. It follows the kernels' types."""

_PROBE_SOURCE = """\
#if defined(__AVX512F__)
#define VECTOR 64
#elif defined(__AVX2__)
#define VECTOR 32
#else
#define VECTOR 16
#endif
#define APPLY(name, T) \\
    typedef T name##_vector __attribute__((vector_size(VECTOR), aligned(1))); \\
    void name(name##_vector f(name##_vector, name##_vector), long n, name##_vector *a, \\
              name##_vector *b, name##_vector *out) { \\
        while (n--) out[n] = f(a[n], b[n]); \\
    }
APPLY(float32, float)
APPLY(float64, double)
"""


def probe() -> "installed.Library":
    return installed.of_text(_PROBE_SOURCE)


@cache
def vector_bytes() -> int:
    """The width of the registers that the compiler targets."""
    return ctypes.c_int.in_dll(pool.library(), "vector_bytes").value


@cache
def find(name: str, dtype: np.dtype[np.floating]) -> int | None:
    """The address of the system's vector form of a function, if there is one to be trusted."""
    lanes, arguments = vector_bytes() // dtype.itemsize, getattr(np, name).nin
    if platform.system() == "Darwin":
        path = "libSystem.dylib"
        symbol = f"_simd_{name}_{dtype.char}{lanes}"
    else:
        path = "libmvec.so.1"
        unit = (
            "n" if platform.machine() == "aarch64" else {16: "b", 32: "d", 64: "e"}[vector_bytes()]
        )
        symbol = f"_ZGV{unit}N{lanes}{'v' * arguments}_{name}{'f' * (dtype.itemsize == 4)}"
    with suppress(OSError, AttributeError, toolchain.CompileError):
        address = ctypes.cast(ctypes.CDLL(path)[symbol], ctypes.c_void_p).value
        if address and _agrees_with_numpy(address, name, dtype):
            return address
    return None


@cache
def _probe() -> ctypes.CDLL:
    return probe().load()


def _agrees_with_numpy(address: int, name: str, dtype: np.dtype[np.floating]) -> bool:
    """Whether special values are the same, and a sample is within 3 ulp, which leaves a margin."""
    limits = np.finfo(dtype)
    special = np.array([0, 1, 0.5, 2, 3, np.inf, np.nan, limits.smallest_subnormal], dtype)
    pairs = np.stack(np.meshgrid(*2 * [np.concatenate([special, -special])])).reshape(2, -1)
    spread = np.sin(np.arange(1, 16385)).reshape(2, 4, -1) * [[1], [3], [100], [1e6]]
    a, b = np.concatenate([pairs, spread.reshape(2, -1)], axis=1, dtype=dtype)
    found = np.empty_like(a)
    pointers = (ctypes.c_void_p(x.ctypes.data) for x in (a, b, found))
    count = ctypes.c_long(a.nbytes // vector_bytes())
    _probe()[dtype.name](ctypes.c_void_p(address), count, *pointers)
    function = getattr(np, name)
    with np.errstate(all="ignore"):
        expected = function(*(a, b)[: function.nin])
        slack = np.where(expected == 0, 0, 3 * np.spacing(np.abs(expected)))
        close = (found == expected) | (np.abs(found - expected) <= slack)
    same = close & (np.signbit(found) == np.signbit(expected))
    return bool(np.all(same | (np.isnan(found) & np.isnan(expected))))
