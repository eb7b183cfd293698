"""One or more calls of each function of the standard, for tests that walk the whole namespace."""

import math

UNARY = """
abs acos acosh asin asinh atan atanh bitwise_invert ceil conj cos cosh exp expm1 floor imag
isfinite isinf isnan log log1p log2 log10 logical_not negative positive real reciprocal round sign
signbit sin sinh sqrt square tan tanh trunc
""".split()

BINARY = """
add atan2 bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor copysign
divide equal floor_divide greater greater_equal hypot less less_equal logaddexp logical_and
logical_or logical_xor maximum minimum multiply nextafter not_equal pow remainder subtract
""".split()


def assign(xp, x, key, value):
    x = xp.asarray(x, copy=True)
    x[key] = value
    return x


def flat(xp, x):
    return xp.reshape(x, (-1,))


def some(xp, x, axis=0):
    """Indices that are valid along an axis, even an empty one."""
    return xp.arange(x.shape[axis] - 1, -1, -2) - x.shape[axis]


# Each takes a stack of square matrices, and stays in MLX. A name ends at its first space.
CALLS = {
    "all": lambda xp, x: xp.all(x, axis=1),
    "any": lambda xp, x: xp.any(x, axis=(0, 2), keepdims=True),
    "arange": lambda xp, x: xp.arange(1, 9, 2, dtype=x.dtype if x.dtype != xp.bool else None),
    "argmax": lambda xp, x: xp.argmax(x, axis=1),
    "argmin": lambda xp, x: xp.argmin(x, keepdims=True),
    "argsort": lambda xp, x: xp.argsort(x, axis=1),
    "argsort descending": lambda xp, x: xp.argsort(x, descending=True),
    "asarray": lambda xp, x: xp.asarray([x, x]),
    "astype": lambda xp, x: xp.astype(x, xp.bool),
    "broadcast_arrays": lambda xp, x: tuple(xp.broadcast_arrays(x, x[:, :1, :])),
    "broadcast_to": lambda xp, x: xp.broadcast_to(x, (2, *x.shape)),
    "clip": lambda xp, x: xp.clip(x, 1, xp.flip(x)),
    "concat": lambda xp, x: xp.concat([x, x[:, :1]], axis=1),
    "concat flat": lambda xp, x: xp.concat((x, x), axis=None),
    "count_nonzero": lambda xp, x: xp.count_nonzero(x, axis=-1),
    "cumulative_prod": lambda xp, x: xp.cumulative_prod(x, axis=1),
    "cumulative_sum": lambda xp, x: xp.cumulative_sum(x, axis=-1, include_initial=True),
    "cumulative_sum dtype": lambda xp, x: xp.cumulative_sum(x, axis=0, dtype=x.dtype),
    "diff": lambda xp, x: xp.diff(x, n=2, prepend=x),
    "empty": lambda xp, x: xp.empty((0, 2), dtype=x.dtype),
    "empty_like": lambda xp, x: xp.empty_like(x[:0]),
    "expand_dims": lambda xp, x: xp.expand_dims(x, (0, -2)),
    "eye": lambda xp, x: xp.eye(3, 4, k=1, dtype=x.dtype),
    "flip": lambda xp, x: xp.flip(x, axis=(0, 2)),
    "full": lambda xp, x: xp.full((2, 2), 1, dtype=x.dtype),
    "full_like": lambda xp, x: xp.full_like(x, True),
    "isin": lambda xp, x: xp.isin(x, x[:1, :1]),
    "linspace": lambda xp, x: xp.linspace(0, 7, 5, dtype=x.dtype),
    "matmul": lambda xp, x: x @ x[:1],
    "matmul vector": lambda xp, x: xp.matmul(xp.ones(x.shape[1], dtype=x.dtype), x),
    "matrix_transpose": lambda xp, x: x.mT,
    "max": lambda xp, x: xp.max(x, axis=1),
    "mean": lambda xp, x: xp.mean(x, axis=(0, 1)),
    "meshgrid": lambda xp, x: tuple(xp.meshgrid(flat(xp, x), flat(xp, x[:1]), flat(xp, x)[:2])),
    "min": lambda xp, x: xp.min(x),
    "moveaxis": lambda xp, x: xp.moveaxis(x, (0, 1), (2, 0)),
    "ones": lambda xp, x: xp.ones(3, dtype=x.dtype),
    "ones_like": lambda xp, x: xp.ones_like(x),
    "permute_dims": lambda xp, x: xp.permute_dims(x, (1, 2, 0)),
    "prod": lambda xp, x: xp.prod(x, axis=-1),
    "repeat": lambda xp, x: xp.repeat(x, 2, axis=1),
    "reshape": lambda xp, x: xp.reshape(x.mT, (x.size,)),
    "roll": lambda xp, x: xp.roll(x, (1, -5), axis=(0, 2)),
    "roll flat": lambda xp, x: xp.roll(x, 2),
    "searchsorted": lambda xp, x: xp.searchsorted(xp.sort(flat(xp, x)), x, side="right"),
    "searchsorted sorter": lambda xp, x: xp.searchsorted(
        flat(xp, x), x, sorter=xp.argsort(flat(xp, x))
    ),
    "sort": lambda xp, x: xp.sort(x, axis=0, descending=True),
    "squeeze": lambda xp, x: xp.squeeze(x[None], 0),
    "stack": lambda xp, x: xp.stack([x, x], axis=-1),
    "std": lambda xp, x: xp.std(x, axis=1),
    "sum": lambda xp, x: xp.sum(x),
    "sum dtype": lambda xp, x: xp.sum(x, axis=1, dtype=x.dtype),
    "take": lambda xp, x: xp.take(x, some(xp, x, 1), axis=1),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.argsort(x)),
    "tensordot": lambda xp, x: xp.tensordot(x, x, axes=((1, 0), (2, 0))),
    "tile": lambda xp, x: xp.tile(x, (2, 1, 1, 2)),
    "tril": lambda xp, x: xp.tril(x, k=-1),
    "triu": lambda xp, x: xp.triu(x),
    "unstack": lambda xp, x: xp.unstack(xp.stack([x, x]), axis=0),
    "var": lambda xp, x: xp.var(x, axis=(0, 2), correction=0.5, keepdims=True),
    "vecdot": lambda xp, x: xp.vecdot(x, x[:1]),
    "where": lambda xp, x: xp.where(x == 1, x, xp.flip(x)),
    "zeros": lambda xp, x: xp.zeros((2, 0), dtype=x.dtype),
    "zeros_like": lambda xp, x: xp.zeros_like(x),
    "fft.fft": lambda xp, x: xp.fft.fft(x, n=4, norm="ortho"),
    "fft.fftfreq": lambda xp, x: xp.fft.fftfreq(5, d=0.1, dtype=xp.float32),
    "fft.fftn": lambda xp, x: xp.fft.fftn(x, s=(2, 5), axes=(2, 1)),
    "fft.fftshift": lambda xp, x: xp.fft.fftshift(x),
    "fft.hfft": lambda xp, x: xp.fft.hfft(x + 0j, n=5),
    "fft.ifft": lambda xp, x: xp.fft.ifft(x),
    "fft.ifftn": lambda xp, x: xp.fft.ifftn(x, axes=(1, 2), norm="forward"),
    "fft.ifftshift": lambda xp, x: xp.fft.ifftshift(x, axes=1),
    "fft.ihfft": lambda xp, x: xp.fft.ihfft(xp.real(x)),
    "fft.irfft": lambda xp, x: xp.fft.irfft(x + 0j, n=4),
    "fft.irfft one point": lambda xp, x: xp.fft.irfft(x + 0j, n=1),
    "fft.irfftn": lambda xp, x: xp.fft.irfftn(x + 0j, s=(3, 1), axes=(2, 1)),
    "fft.rfft": lambda xp, x: xp.fft.rfft(xp.real(x)),
    "fft.rfftfreq": lambda xp, x: xp.fft.rfftfreq(6, dtype=xp.float32),
    "fft.rfftn": lambda xp, x: xp.fft.rfftn(xp.real(x), s=(2, 1), axes=(1, 2), norm="ortho"),
    "linalg.cross": lambda xp, x: xp.linalg.cross(x, xp.flip(x)),
    "linalg.diagonal": lambda xp, x: xp.linalg.diagonal(x, offset=1),
    "linalg.matrix_norm": lambda xp, x: xp.linalg.matrix_norm(x, keepdims=True),
    "linalg.matrix_norm 1": lambda xp, x: xp.linalg.matrix_norm(x, ord=-1),
    "linalg.matrix_power": lambda xp, x: xp.linalg.matrix_power(x, 3),
    "linalg.matrix_power 0": lambda xp, x: xp.linalg.matrix_power(x, 0),
    "linalg.outer": lambda xp, x: xp.linalg.outer(flat(xp, x), flat(xp, x)[:2]),
    "linalg.trace": lambda xp, x: xp.linalg.trace(x),
    "linalg.vector_norm": lambda xp, x: xp.linalg.vector_norm(x, axis=-1),
    "linalg.vector_norm 0": lambda xp, x: xp.linalg.vector_norm(x, ord=0),
    "linalg.vector_norm 3": lambda xp, x: xp.linalg.vector_norm(x, axis=1, ord=3),
    "linalg.vector_norm -inf": lambda xp, x: xp.linalg.vector_norm(x, axis=1, ord=-math.inf),
    "__getitem__ slices": lambda xp, x: x[::-1, None, 1:],
    "__getitem__ arrays": lambda xp, x: x[:, some(xp, x, 1), some(xp, x, 2)],
    "__setitem__ slices": lambda xp, x: assign(xp, x, (..., slice(None, None, -2)), x[..., :1]),
    "__setitem__ arrays": lambda xp, x: assign(xp, x, (..., some(xp, x, 2)), 1),
    "__setitem__ mask": lambda xp, x: assign(xp, x, x == 1, 0),
}

# Each takes a stack of positive-definite matrices.
FACTORISATIONS = {
    "linalg.cholesky": lambda xp, x: xp.linalg.cholesky(x, upper=True),
    "linalg.det": lambda xp, x: xp.linalg.det(x),
    "linalg.eig": lambda xp, x: xp.linalg.eig(x),
    "linalg.eigh": lambda xp, x: xp.linalg.eigh(x),
    "linalg.eigvals": lambda xp, x: xp.linalg.eigvals(x),
    "linalg.eigvalsh": lambda xp, x: xp.linalg.eigvalsh(x),
    "linalg.inv": lambda xp, x: xp.linalg.inv(x),
    "linalg.matrix_rank": lambda xp, x: xp.linalg.matrix_rank(x, rtol=0.1),
    "linalg.pinv": lambda xp, x: xp.linalg.pinv(x),
    "linalg.qr": lambda xp, x: xp.linalg.qr(x),
    "linalg.slogdet": lambda xp, x: xp.linalg.slogdet(x),
    "linalg.solve": lambda xp, x: xp.linalg.solve(x, x[0, 0]),
    "linalg.svd": lambda xp, x: xp.linalg.svd(x),
    "linalg.svdvals": lambda xp, x: xp.linalg.svdvals(x),
    "linalg.svdvals for matrix_norm": lambda xp, x: xp.linalg.matrix_norm(x, ord="nuc"),
    "linalg.inv for matrix_power": lambda xp, x: xp.linalg.matrix_power(x, -2),
}

DATA_DEPENDENT = {
    "nonzero": lambda xp, x: xp.nonzero(x),
    "unique_all": lambda xp, x: xp.unique_all(x),
    "unique_counts": lambda xp, x: xp.unique_counts(x),
    "unique_inverse": lambda xp, x: xp.unique_inverse(x),
    "unique_values": lambda xp, x: xp.sort(xp.unique_values(x)),
    "repeat(x, array)": lambda xp, x: xp.repeat(x, xp.arange(x.shape[1]), axis=1),
    "x[mask]": lambda xp, x: x[x == 1],
}
