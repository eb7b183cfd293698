"""CUDA C for the complex functions that CuPy's textbook formulas get wrong.

Those cancel near 0, lose the sign of a zero, or turn an infinity into NaN.
"""

PREAMBLE = """
template <class R> __device__ complex<R> prismo_log(complex<R> z, R scale = 1) {
    const complex<R> w = log(z);
    const R size = fabs(isinf(z.real()) ? z.real() : z.imag());
    return complex<R>(isinf(size) ? size : w.real() / scale, w.imag() / scale);
}

template <class R> __device__ complex<R> prismo_tanh(R a, R b) {
    const complex<R> w = tanh(complex<R>(a, b));
    return complex<R>(a == 0 ? a : w.real(), isinf(a) || b == 0 ? copysign(R(0), b) : w.imag());
}

// Smith's method: divide through by the larger part of the divisor.
template <class R> __device__ complex<R> prismo_divide(complex<R> z, complex<R> w) {
    const R a = z.real(), b = z.imag(), c = w.real(), d = w.imag();
    if (c == 0 && d == 0) return complex<R>(a / fabs(c), b / fabs(d));
    if (fabs(c) >= fabs(d)) {
        const R ratio = d / c, norm = c + d * ratio;
        return complex<R>((a + b * ratio) / norm, (b - a * ratio) / norm);
    }
    const R ratio = c / d, norm = d + c * ratio;
    return complex<R>((a * ratio + b) / norm, (b * ratio - a) / norm);
}
"""

# Each sets `out` from z = a + bj and, if it is binary, from w. R is the type of the parts.
BODIES = {
    "acosh": """
        out = acosh(z);
        if (a == 0 && isnan(b)) out = T(b, R(1.5707963267948966));
    """,
    "expm1": """
        if (fabs(a) < 64 && isfinite(b)) {
            const R half = sin(b / 2);
            // Adding 0 makes the real part of expm1(-0 + 0j) +0.
            out = T(expm1(a) * cos(b) - 2 * half * half + 0, exp(a) * sin(b));
        } else {
            const T far = exp(z);
            out = T(far.real() - 1, far.imag());
        }
    """,
    "log": "out = prismo_log(z);",
    "log1p": """
        out = prismo_log(T(1 + a, b));
        if (fabs(a) < R(0.5) && fabs(b) < R(0.5)) out.real(log1p(a * (2 + a) + b * b) / 2);
    """,
    "log2": "out = prismo_log(z, R(0.6931471805599453));",
    "log10": "out = prismo_log(z, R(2.302585092994046));",
    "reciprocal": "out = a == 0 && b == 0 ? T(a / b, a / b) : prismo_divide(T(1, -R(0)), z);",
    "sign": """
        const R scale = fmax(fabs(a), fabs(b)), size = hypot(a / scale, b / scale);
        out = a == 0 && b == 0 ? T(0) : prismo_divide(T(a / scale, b / scale), T(size));
    """,
    "tan": """
        const T turned = prismo_tanh(-b, a);
        out = T(turned.imag(), -turned.real());
    """,
    "tanh": "out = prismo_tanh(a, b);",
    "divide": "out = prismo_divide(z, w);",
    "pow": """
        const R n = w.real();
        if (n == 0 && w.imag() == 0) {
            out = T(1);
        } else if (a == 0 && b == 0) {
            out = n > 0 ? T(0) : T(a / b, a / b);
        } else if (w.imag() == 0 && fabs(n) < 100 && n == floor(n)) {
            // By multiplication, as in NumPy, so that 1j ** 2 is exactly -1.
            int bits = fabs(n);
            T factor = z;
            for (; bits % 2 == 0; bits /= 2) factor = factor * factor;
            T power = factor;
            while (bits /= 2) {
                factor = factor * factor;
                if (bits % 2) power = power * factor;
            }
            out = n < 0 ? prismo_divide(T(1), power) : power;
        } else {
            out = exp(w * prismo_log(z));
        }
    """,
}
