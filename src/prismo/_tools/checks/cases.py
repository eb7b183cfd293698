"""The programs to run, by chapter, each with the dtypes to run it in.

They are text so that a report can show them. Each ends in an expression, after any statements and
a semicolon. It may use `xp`, `dtype`, `random`, `fuse`, and the names in `inputs` and `fusion`.
They keep to what the standard promises, and so name every floating dtype that they create.
"""

from collections.abc import Iterator
from typing import NamedTuple

BOOL = ("bool",)
INTEGER = ("int32", "int64", "uint8", "uint64", "int8", "int16", "uint16", "uint32")
REAL = ("float32", "float64")
COMPLEX = ("complex64", "complex128")
FLOATING = ("float32", "complex64", "float64", "complex128")
ORDERED = ("float32", *INTEGER, "float64")
NUMERIC = (*ORDERED, *COMPLEX)
ALL = (*NUMERIC, *BOOL)


class Case(NamedTuple):
    chapter: str
    source: str
    dtype: str
    turn: int
    """0 for a program's first dtype, 1 for its second, and so on."""
    tolerance: int

    def __str__(self) -> str:
        return f"{self.chapter}, {self.dtype}: {self.source}"


def _each(form: str, names: str) -> str:
    return "\n".join(form.replace("{}", name) for name in names.split())


_TRANSCENDENTAL = (
    "acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 reciprocal sin sinh "
    "sqrt tan tanh"
)

CHAPTERS: dict[str, list[tuple[tuple[str, ...], str]]] = {
    "array object": [
        (ALL, "x, x.T, x.mT, x.shape, x.ndim, x.size, x.dtype == dtype"),
        (ALL, "k == k[::-1, :], k != k[::-1, :]"),
        (NUMERIC, "x + y, x - v, 3 * x, +x, abs(x)\nx += y; x *= 2; x -= v; x"),
        (ORDERED, "x < y, k < 1, k <= 1, x > v, k > 1, k >= 1"),
        (ORDERED, "x // y, x % y\nint(x[1, 2]), float(x[2, 1])"),
        (FLOATING, "x / y, 1 / x, -x, x**2\ncomplex(x[0, 0]), bool(x[0, 0])"),
        (INTEGER + BOOL, "x & y, x | y, x ^ y, ~x"),
        (INTEGER, "x << k, x >> k"),
    ],
    "constants and inspection": [
        (("float32",), "xp.e, xp.pi, xp.inf, xp.nan != xp.nan, xp.newaxis"),
        (ALL, "dtype in xp.__array_namespace_info__().dtypes().values()"),
    ],
    "creation": [
        (
            ALL,
            """
            xp.asarray([[True, False]], dtype=dtype), xp.asarray(x, copy=True)
            xp.zeros((2, 3), dtype=dtype), xp.ones(0, dtype=dtype), xp.full(3, True, dtype=dtype)
            xp.zeros_like(x), xp.ones_like(x), xp.full_like(x, True)
            xp.zeros_like(xp.empty((2, 3), dtype=dtype)), xp.zeros_like(xp.empty_like(x))
            xp.eye(4, 5, k=1, dtype=dtype), xp.tril(x, k=-1), xp.triu(x)
            xp.from_dlpack(x)
            """,
        ),
        (ORDERED, "xp.arange(1, 100, 3, dtype=dtype)\nxp.meshgrid(v, v[:3])"),
        (FLOATING, "xp.linspace(-1, 7, 1001, dtype=dtype)"),
    ],
    "data types": [
        (ORDERED + BOOL, "xp.astype(x, xp.float32), xp.astype(k, xp.int64), xp.astype(k, xp.bool)"),
        (ALL, "xp.result_type(x, dtype) == dtype, xp.can_cast(dtype, dtype)"),
        (ALL, "xp.isdtype(dtype, 'integral'), xp.isdtype(dtype, ('bool', 'real floating'))"),
        (FLOATING, "float(xp.finfo(dtype).eps), float(xp.finfo(dtype).max)"),
        (INTEGER, "xp.iinfo(dtype).min, xp.iinfo(dtype).max"),
        (("int8", "int32", "uint32"), "x + xp.astype(y, xp.int16)"),
    ],
    "elementwise": [
        (FLOATING, _each("xp.{}(x)", _TRANSCENDENTAL)),
        (REAL, _each("xp.{}(s)", f"{_TRANSCENDENTAL} abs ceil floor round sign trunc")),
        (REAL, _each("xp.{}(s)", "isfinite isinf isnan") + "\nxp.signbit(s[:-1]), 1 / -s"),
        (NUMERIC, _each("xp.{}(x)", "abs conj negative positive real round sign square")),
        (
            ORDERED,
            _each("xp.{}(x)", "ceil floor trunc") + "\nxp.clip(x, 1, k + 1), xp.clip(x, max=1)",
        ),
        (COMPLEX, "xp.imag(x)"),
        (ALL, _each("xp.{}(k, k[::-1, :])", "equal not_equal")),
        (NUMERIC, _each("xp.{}(x, y)", "add multiply subtract")),
        (ORDERED, _each("xp.{}(x, y)", "floor_divide maximum minimum remainder")),
        (ORDERED, _each("xp.{}(k, k[::-1, :])", "greater greater_equal less less_equal pow")),
        (FLOATING, "xp.divide(x, y)\nxp.pow(x, y)"),
        (REAL, _each("xp.{}(x, y)", "atan2 copysign hypot logaddexp")),
        (REAL, "xp.nextafter(x, y) - x"),
        (REAL, _each("xp.{}(s[:, None], s)", "add atan2 divide less maximum multiply pow")),
        (INTEGER + BOOL, _each("xp.bitwise_{}(x, y)", "and or xor") + "\nxp.bitwise_invert(x)"),
        (INTEGER, _each("xp.bitwise_{}_shift(x, k)", "left right")),
        (BOOL, _each("xp.logical_{}(x, y)", "and or xor") + "\nxp.logical_not(x)"),
    ],
    "indexing": [
        (
            ALL,
            """
            x[3, 4], x[-1, ...], x[::2, None, 1:60:7], x[:0, :]
            x[::-2, None, 1:60:7]
            x[mask]
            x[i, i - 9]
            xp.take(x, i, axis=0)
            xp.take_along_axis(x, xp.astype(mask, xp.int64), axis=1)
            x[1::2, :] = y[:-1:2, :]; x
            x[1::2, ::-1] = y[:-1:2, :]; x
            x[mask] = y[0, 0]; x
            """,
        ),
        (NUMERIC, "x[1:, :] += y[:-1, :]; x"),
    ],
    "linear algebra": [
        (NUMERIC, "xp.matmul(x, y.T), x @ v\nxp.matrix_transpose(x)\nxp.vecdot(x, y)"),
        (NUMERIC, "xp.tensordot(x, y, axes=((0,), (0,)))"),
        (FLOATING, "w @ w"),
    ],
    "manipulation": [
        (("float32",), "xp.broadcast_shapes((2, 1), (3,))"),
        (
            ALL,
            """
            xp.broadcast_arrays(x, v), xp.broadcast_to(v, (2, 65))
            xp.concat([x, y], axis=1), xp.stack([x, y], axis=1), xp.unstack(x[:3, :])
            xp.expand_dims(x, axis=1), xp.squeeze(x[:1, :], axis=0), xp.reshape(x.T, (-1, 11))
            xp.flip(x, axis=0), xp.roll(x, (2, -3), axis=(0, 1))
            xp.moveaxis(x[None, ...], 0, 2), xp.permute_dims(x, (1, 0))
            xp.repeat(x, 2, axis=1), xp.tile(v, (2, 3))
            xp.repeat(v[:9], i)
            """,
        ),
    ],
    "searching": [
        (ORDERED, "xp.argmax(k, axis=1), xp.argmin(x), xp.argmax(big)"),
        (
            ORDERED,
            "xp.searchsorted(xp.sort(v), y[0, :]), xp.searchsorted(xp.sort(v), v, side='right')",
        ),
        (ALL, "xp.count_nonzero(k, axis=0)\nxp.nonzero(k)\nxp.where(mask, x, y)"),
    ],
    "sets": [
        (INTEGER, "xp.isin(x, y[0, :]), xp.isin(k, 2)"),
        (
            ORDERED,
            """
            xp.sort(xp.unique_values(k))
            r = xp.unique_counts(k); xp.take(r.counts, xp.argsort(r.values))
            r = xp.unique_inverse(k[0, :]); xp.take(r.values, r.inverse_indices)
            r = xp.unique_all(k); xp.take(r.indices, xp.argsort(r.values))
            """,
        ),
    ],
    "sorting": [
        (ORDERED, "xp.sort(x, axis=0), xp.sort(x, descending=True), xp.sort(big)"),
        (ORDERED, "xp.argsort(k), xp.argsort(k, axis=0, descending=True), xp.argsort(big)"),
    ],
    "statistics": [
        (NUMERIC, "xp.sum(x, axis=0), xp.sum(x[:0, :]), xp.sum(big)\nxp.prod(x[:4, :], axis=0)"),
        (NUMERIC, "xp.cumulative_sum(x, axis=1, include_initial=True), xp.cumulative_sum(big)"),
        (NUMERIC, "xp.cumulative_prod(x[:4, :], axis=0)"),
        (ORDERED, "xp.max(x, axis=1), xp.min(x, axis=0, keepdims=True), xp.max(big), xp.min(x)"),
        (FLOATING, "xp.mean(x, axis=1), xp.mean(big)"),
        # Equal terms round the same way again and again, so one long series is far off.
        (REAL, "t = xp.full((3, 20_011), 0.1, dtype=dtype); xp.sum(t[0, :]), xp.sum(t, axis=1)"),
        (REAL, "xp.var(x, axis=0, correction=1), xp.var(big)\nxp.std(x, axis=1)"),
        (REAL, "xp.max(s), xp.min(s), xp.max(s[:-1]), xp.min(s[:-1]), xp.sum(s)"),
    ],
    "utilities": [
        (ALL, "xp.all(k[:3, :], axis=0), xp.all(big)\nxp.any(k[:1, :], axis=0), xp.any(big)"),
        (NUMERIC, "xp.diff(x, n=2), xp.diff(x, axis=0, prepend=y)"),
    ],
    "fft": [
        (COMPLEX, _each("xp.fft.{}(x)", "fft ifft fftn ifftn irfft irfftn hfft")),
        (COMPLEX, "xp.fft.fft(big, n=2**16, norm='ortho'), xp.fft.fft(big, n=10_007)"),
        (REAL, _each("xp.fft.{}(x)", "rfft rfftn ihfft fftshift ifftshift")),
        (REAL, "xp.fft.rfft(x, n=1)"),
        (REAL, _each("xp.fft.{}(65, d=0.1, dtype=dtype)", "fftfreq rfftfreq")),
    ],
    # Vectors are unique only up to a factor, so these check what they multiply to.
    "linalg": [
        (
            FLOATING,
            _each("xp.linalg.{}(a)", "cholesky det diagonal eigvalsh inv matrix_norm matrix_rank")
            + "\n"
            + _each("xp.linalg.{}(a)", "matrix_transpose pinv slogdet svdvals trace")
            + """
            xp.linalg.cross(x[:, :3], y[:, :3]), xp.linalg.outer(v, v)
            xp.linalg.matmul(a, a), xp.linalg.tensordot(x, x.T, axes=1), xp.linalg.vecdot(x, y)
            xp.linalg.matrix_power(a, 3), xp.linalg.matrix_power(a, -1)
            xp.linalg.solve(a, x[:6, :2])
            xp.linalg.vector_norm(x, axis=1), xp.linalg.vector_norm(x, ord=1)
            xp.sort(xp.real(xp.linalg.eigvals(a[0, ...])))
            e, u = xp.linalg.eig(a[0, ...]); xp.real((u * e) @ xp.linalg.inv(u))
            e, u = xp.linalg.eigh(a); e, (u * e[:, None, :]) @ xp.conj(u.mT)
            q, r = xp.linalg.qr(a); q @ r, xp.abs(r)
            u, d, vh = xp.linalg.svd(a); d, (u * d[:, None, :]) @ vh
            """,
        ),
    ],
    "fusion": [
        (("float32", "int32", "complex64"), "fuse(polynomial)(x, v)"),
        (REAL, "fuse(wave)(x, y), fuse(wave)(big / 4, big[::-1])"),
        (("int64", "float32"), "fuse(choice)(x, y)"),
        (REAL[:1], "fuse(stencil)(x, y); x\nfuse(overlap)(x); x\nfuse(centred)(x)"),
    ],
    "random": [
        (
            ("uint32",),
            "random.bits(4, seed=0), random.bits(300_007, seed=2**64 - 3, counter=2**40)",
        ),
        (REAL, "random.uniform(100_003, seed=1, counter=2, dtype=dtype)"),
        (REAL, "random.normal(100_003, seed=3, dtype=dtype)"),
        (INTEGER, "random.integers(2, 99, 1001, seed=4, dtype=dtype)"),
        (("int64",), "random.integers(-(2**62), 2**62 + 12345, 1001, seed=5, dtype=dtype)"),
        (("int64",), "random.Generator(6).permutation(1001)"),
    ],
}


def _tolerance(chapter: str, source: str) -> int:
    """In machine epsilons. Metal's FFT uses approximate sines, and factorisations amplify.

    An addition is off by half an epsilon at most, so 100 allow 200 of them in series. Metal's
    longest series here has 192 terms in a matrix product, and fewer in any sum.
    """
    if source.startswith("random.uniform"):
        return 0
    return 1000 if chapter in ("fft", "linalg") else 100


def all_cases() -> Iterator[Case]:
    for chapter, groups in CHAPTERS.items():
        for dtypes, text in groups:
            for source in filter(None, map(str.strip, text.splitlines())):
                for turn, dtype in enumerate(dtypes):
                    yield Case(chapter, source, dtype, turn, _tolerance(chapter, source))
