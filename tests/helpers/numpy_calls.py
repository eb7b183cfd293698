"""Calls of each name that the MLX namespace has beyond the standard, and of each NumPy-style form.

Each takes a namespace and an array of any shape and dtype, for which NumPy may well raise. A name
ends at its first space. One that starts with a dot is the array's.
"""

from importlib import import_module
from pkgutil import iter_modules

import more_calls
import numpy as np
from more_calls import after, assign, m, other, picks, ramp, v


def leaves(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves(part)]
    return [result]


def quantiles(name, q):
    return {
        name: lambda xp, x: getattr(xp, name)(x, q),
        f"{name} several": lambda xp, x: getattr(xp, name)(x, [0, q, q / 4], -1, keepdims=True),
    }


def reducing(name):
    return {
        name: lambda xp, x: getattr(xp, name)(x, None),
        f"{name} axis": lambda xp, x: getattr(xp, name)(m(x), 0),
        f"{name} keepdims": lambda xp, x: getattr(xp, name)(a=m(x), axis=-1, keepdims=True),
    }


def method(name):
    return {
        f".{name}": lambda xp, x: getattr(x, name)(),
        f".{name} axis": lambda xp, x: getattr(m(x), name)(-1),
    }


def methods_of(name):
    def own(xp):
        return getattr(xp, name)

    return {
        f"{name}.reduce": lambda xp, x: own(xp).reduce(m(x), 1),
        f"{name}.accumulate": lambda xp, x: own(xp).accumulate(m(x)),
        f"{name}.outer": lambda xp, x: own(xp).outer(x, v(x)),
        f"{name}.at": after(lambda xp, x: own(xp).at(x, picks(x), x[picks(x)][::-1].copy())),
    }


UNARY = """absolute angle arccos arccosh arcsin arcsinh arctan arctanh around atleast_1d atleast_2d
atleast_3d bitwise_not cbrt conjugate copy deg2rad degrees diagflat ediff1d exp2 fabs fix fliplr
flipud invert iscomplex iscomplexobj isneginf isposinf isreal isrealobj isscalar modf nan_to_num
ndim rad2deg radians ravel rint rot90 shape sinc size squeeze transpose array asanyarray
ascontiguousarray diag diagonal trace""".split()
BINARY = """append arctan2 divmod dot fmax fmin fmod heaviside inner isclose kron left_shift mod
    outer right_shift true_divide vdot""".split()
SHAPES_ONLY = "diag_indices_from tril_indices_from triu_indices_from".split()
REDUCING = """all amax amin any argmax argmin average count_nonzero max mean median min nanargmax
nanargmin nanmax nanmean nanmedian nanmin nanprod nanstd nansum nanvar prod ptp std sum
var""".split()
METHODS = "all any argmax argmin cumprod cumsum max mean min prod std sum var".split()
UFUNCS = "add bitwise_xor fmax logical_and logical_or maximum minimum multiply subtract".split()
MODES = "constant edge linear_ramp maximum mean median minimum reflect symmetric wrap".split()
EINSUMS = [
    "ij->ji",
    "ii",
    "ii->i",
    "...j->...",
    "ij,kj",
    "ij,ij->",
    "ij,ik,ij->jk",
    "i...,j...->ij...",
]

# These build a graph, and never need a value.
CALLS = {
    **{n: lambda xp, x, n=n: getattr(xp, n)(x) for n in UNARY + SHAPES_ONLY},
    **{n: lambda xp, x, n=n: getattr(xp, n)(x, other(xp, x)) for n in BINARY},
    **{key: call for n in REDUCING for key, call in reducing(n).items()},
    **{key: call for n in METHODS for key, call in method(n).items()},
    **{key: call for n in UFUNCS for key, call in methods_of(n).items()},
    **quantiles("quantile", 0.3),
    **quantiles("percentile", 62.5),
    **quantiles("nanquantile", 0.3),
    **quantiles("nanpercentile", 62.5),
    **{
        f"quantile {n}": lambda xp, x, n=n: xp.quantile(x, [0.2, 0.5, 1], method=n)
        for n in ("lower", "nearest", "midpoint", "hazen", "inverted_cdf")
    },
    **{
        f"{n} {axis}": lambda xp, x, n=n, axis=axis: getattr(xp, n)(x, axis)
        for n in ("cumsum", "cumprod", "nancumsum", "nancumprod", "sort")
        for axis in (None, -1)
    },
    **{
        n: lambda xp, x, n=n: getattr(xp, n)((x, other(xp, x)))
        for n in ("column_stack", "concatenate", "dstack", "hstack", "vstack")
    },
    **{
        f"{n} {cuts}": lambda xp, x, n=n, cuts=cuts: getattr(xp, n)(x, cuts)
        for n in ("array_split", "dsplit", "hsplit", "split", "vsplit")
        for cuts in (2, [1, 3])
    },
    **{f"pad {n}": lambda xp, x, n=n: xp.pad(m(x), ((1, 0), (2, 9)), n) for n in MODES},
    **{
        f"einsum {s}": lambda xp, x, s=s: xp.einsum(s, *[m(x)] * (1 + s.count(",")))
        for s in EINSUMS
    },
    **{
        f"{n} {mode} {step}": lambda xp, x, n=n, mode=mode, step=step: getattr(xp, n)(
            *(v(x), v(x)[1:5])[::step], mode
        )
        for n in ("convolve", "correlate")
        for mode in ("full", "same", "valid")
        for step in (1, -1)
    },
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x.size)
        for n in "bartlett blackman diag_indices hamming hanning identity tri".split()
    },
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(3, 1, x.size) for n in ("tril_indices", "triu_indices")
    },
    **{n: lambda xp, x, n=n: getattr(xp, n)(x.shape, x.dtype) for n in ("ones", "zeros")},
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x, "int8", shape=(2, 1))
        for n in ("ones_like", "zeros_like")
    },
    **{
        f"fft.{n}": lambda xp, x, n=n: getattr(xp.fft, n)(m(x), (3, 4))
        for n in ("fft2", "ifft2", "rfft2")
    },
    **{f"fft.{n}": lambda xp, x, n=n: getattr(xp.fft, n)(x, 5, 0) for n in ("fft", "ifft", "rfft")},
    **{
        f"linalg.norm {n}": lambda xp, x, n=n: xp.linalg.norm(m(x), n)
        for n in (None, 1, "fro", -np.inf)
    },
    "add out": after(lambda xp, x: xp.add(x, other(xp, x), out=x)),
    "add where": after(lambda xp, x: xp.add(x, 1, x, where=x != other(xp, x))),
    "add dtype": lambda xp, x: xp.add(x, x, dtype="complex64"),
    "add.at two axes": after(lambda xp, x: xp.add.at(x, (picks(x), ..., [0] * 5), 2)),
    "add.reduce options": lambda xp, x: xp.add.reduce(x, None, keepdims=True, initial=1),
    "negative out": after(lambda xp, x: xp.negative(x, out=(x,))),
    "apply_along_axis": lambda xp, x: xp.apply_along_axis(lambda r: xp.outer(r, r[:2]), 0, x),
    "arange": lambda xp, x: xp.arange(1, x.size, 2, xp.int16),
    "argpartition": lambda xp, x: xp.sort(v(x)[xp.argpartition(v(x), 2)[:3]]),
    "argsort": lambda xp, x: xp.argsort(x, 0, "stable"),
    "array ndmin": lambda xp, x: xp.array([x, x], x.dtype, ndmin=4),
    "asarray": lambda xp, x: xp.asarray(x, "complex64"),
    "average weights": lambda xp, x: xp.average(m(x), 0, xp.arange(1, len(m(x)) + 1), True),
    "bincount minlength": lambda xp, x: xp.bincount(xp.arange(x.size) % 3, x.ravel(), 4),
    "block": lambda xp, x: xp.block([[x, x], [x, other(xp, x)]]),
    "c_": lambda xp, x: xp.c_[v(x), v(x)],
    "choose": lambda xp, x: xp.choose(xp.arange(x.size).reshape(x.shape), [x, 1], mode="wrap"),
    "clip": lambda xp, x: xp.clip(x.real, a_min=0.5, a_max=2),
    "concat": lambda xp, x: xp.concat([x, x], -1),
    "copyto": after(lambda xp, x: xp.copyto(x, other(xp, x), where=x != 0)),
    "corrcoef": lambda xp, x: xp.corrcoef(m(x) + ramp(xp, m(x).shape[1]) ** 2),
    "cov": lambda xp, x: xp.cov(m(x)),
    "cov options": lambda xp, x: xp.cov(
        v(x), v(x)[::-1], False, ddof=0, aweights=ramp(xp, v(x).size) + 1
    ),
    "cross": lambda xp, x: xp.cross(x, other(xp, x)),
    "delete": lambda xp, x: xp.delete(x, [0, -1], -1),
    "diag offset": lambda xp, x: (xp.diag(v(x), 2), xp.diag(v(x), -1), xp.diag(m(x), 1)),
    "diagonal axes": lambda xp, x: xp.diagonal(x, -1, -1, 0),
    "diff": lambda xp, x: xp.diff(x, 2, 0),
    "digitize": lambda xp, x: xp.digitize(x, xp.asarray([-1, 0, 2]), True),
    "einsum lists": lambda xp, x: xp.einsum(m(x), [0, 1], m(x)[:1], [0, 1], [1]),
    "eye": lambda xp, x: xp.eye(2, M=x.size, k=1, dtype=x.dtype),
    "fft.fftfreq": lambda xp, x: xp.fft.fftfreq(x.size + 1, 0.5),
    "fft.fftn": lambda xp, x: xp.fft.fftn(x, (3,), (0,)),
    "fft.fftshift": lambda xp, x: xp.fft.fftshift(x, 0),
    "fft.irfft2": lambda xp, x: xp.fft.irfft2(xp.fft.rfft2(m(x).real), m(x).shape),
    "fill_diagonal": after(lambda xp, x: xp.fill_diagonal(x, [1, 0])),
    "flip": lambda xp, x: xp.flip(m(x), 0),
    "fromfunction": lambda xp, x: xp.fromfunction(lambda i, j: i - 2 * j, m(x).shape),
    "fromiter": lambda xp, x: xp.fromiter(iter(range(9)), x.dtype, 4),
    "full": lambda xp, x: xp.full(x.shape, 1, x.dtype),
    "full_like": lambda xp, x: xp.full_like(x, 2, xp.float32),
    "geomspace": lambda xp, x: xp.geomspace(-2, -300, x.size),
    "gradient": lambda xp, x: xp.gradient(x, 0.5),
    "gradient uneven": lambda xp, x: xp.gradient(x, ramp(xp, x.shape[0]), axis=0, edge_order=2),
    "gradient times": lambda xp, x: xp.gradient(m(x), xp.arange(len(m(x))) * 3 + 10**12, axis=0),
    "histogram range": lambda xp, x: xp.histogram(x.real, 4, (-2, 2)),
    "histogram edges": lambda xp, x: xp.histogram(
        x.real, [-3, 0, 1, 2], weights=xp.ones(x.shape, "i8")
    ),
    "histogram2d": lambda xp, x: xp.histogram2d(v(x).real, v(x).real[::-1], (2, 4), [(-2, 2)] * 2),
    "indices": lambda xp, x: (xp.indices(x.shape), *xp.indices(x.shape, "int8", True)),
    "insert": lambda xp, x: xp.insert(x, [0, 1, 1], 1, 0),
    "insert one": lambda xp, x: xp.insert(x, 1, [0, 1]),
    "interp": lambda xp, x: xp.interp(ramp(xp, 40) / 9 - 3, ramp(xp, v(x).size), v(x), -7),
    "interp period": lambda xp, x: xp.interp(x.real, [0, 3, 1.5], [1, 2, 7], period=4),
    "ix_": lambda xp, x: m(x)[xp.ix_([0, 0], [-1, 0])],
    "lexsort": lambda xp, x: xp.lexsort((x.real, other(xp, x) != 0)),
    "lib": lambda xp, x: xp.lib.stride_tricks.sliding_window_view(x, 2, -1),
    "linalg.multi_dot": lambda xp, x: xp.linalg.multi_dot([m(x)[0], m(x).T, m(x)]),
    "linalg.norm axis": lambda xp, x: xp.linalg.norm(x, 3, 0, True),
    "linspace": lambda xp, x: xp.linspace(0, x.size),
    "linspace arrays": lambda xp, x: xp.linspace(xp.ones(x.shape), 3, 4, False, True, axis=-1),
    "logspace": lambda xp, x: xp.logspace(-1, 2, x.size, base=2),
    "matmul": lambda xp, x: xp.matmul(m(x), m(x).T, out=xp.empty((len(m(x)),) * 2, x.dtype)),
    "max initial": lambda xp, x: xp.max(x.real, initial=1, where=x != 2),
    "mean where": lambda xp, x: xp.mean(x, where=x != 1),
    "meshgrid": lambda xp, x: xp.meshgrid(v(x), v(x)[:2], v(x), sparse=True),
    "mgrid": lambda xp, x: (xp.mgrid[: x.size, 1:3], xp.mgrid[-1:1:5j, 0:1:0.25], xp.mgrid[:3]),
    "nan_to_num in place": after(lambda xp, x: xp.nan_to_num(x, False, 7, 8, -9)),
    "ogrid": lambda xp, x: xp.ogrid[: x.size, 0:1:3j],
    "pad options": lambda xp, x: xp.pad(x, (1, 2), constant_values=(1, 0)),
    "pad odd": lambda xp, x: xp.pad(v(x), (9, 2), "reflect", reflect_type="odd"),
    "partition": lambda xp, x: xp.partition(x, 1)[..., 1],
    "polyval": lambda xp, x: xp.polyval([2, 0, 1], x),
    "power": lambda xp, x: xp.power(x, 2),
    "promote_types": lambda xp, x: xp.promote_types(x.dtype, "int8").name,
    "put": after(lambda xp, x: xp.put(x, [0, 99], [1], "wrap")),
    "put_along_axis": after(
        lambda xp, x: xp.put_along_axis(x, xp.argsort(x, 0, "stable")[:1], 1, 0)
    ),
    "putmask": after(lambda xp, x: xp.putmask(x, x != 0, [0, 1, 1])),
    "r_": lambda xp, x: xp.r_[v(x), 1, v(x)],
    "ravel F": lambda xp, x: xp.ravel(x, "F"),
    "ravel_multi_index": lambda xp, x: xp.ravel_multi_index(
        ([0, 5], [1, -1]), (3, x.size + 1), "clip"
    ),
    "repeat": lambda xp, x: xp.repeat(m(x), 2, 0),
    "reshape": lambda xp, x: xp.reshape(x, (1, x.size), "F"),
    "resize": lambda xp, x: xp.resize(x, (3, 5)),
    "roll": lambda xp, x: xp.roll(m(x), 1, 0),
    "rollaxis": lambda xp, x: xp.rollaxis(x, -1, 1),
    "round": lambda xp, x: xp.round(x * 37, -1),
    "searchsorted": lambda xp, x: xp.searchsorted(xp.sort(v(x)), x, "right"),
    "select": lambda xp, x: xp.select([x == 1, x != 0], [x, other(xp, x)], 1),
    "stack": lambda xp, x: xp.stack([x, x], -1),
    "std ddof": lambda xp, x: xp.std(xp.append(x, x[..., None].repeat(2)), ddof=1),
    "sum options": lambda xp, x: xp.sum(m(x), 0, "complex64", None, True, 2, m(x) != 1),
    "swapaxes": lambda xp, x: xp.swapaxes(x, 0, -1),
    "take": lambda xp, x: xp.take(m(x), [-9, 9], 0, mode="wrap" if x.size else "clip"),
    "take_along_axis": lambda xp, x: xp.take_along_axis(x, xp.argsort(x, 0, "stable"), 0),
    "tensordot": lambda xp, x: xp.tensordot(x, x.T, 1),
    "trapezoid": lambda xp, x: xp.trapezoid(x, dx=0.5),
    "trapezoid x": lambda xp, x: xp.trapezoid(m(x), ramp(xp, len(m(x))), axis=0),
    "tril": lambda xp, x: xp.tril(m(x), -1),
    "triu": lambda xp, x: xp.triu(m(x), 1),
    "unravel_index": lambda xp, x: xp.unravel_index(xp.arange(m(x).size), m(x).shape, "F"),
    "unwrap": lambda xp, x: xp.unwrap(xp.nan_to_num(x.real, True, 0, 0, 0) * 2.5),
    "vander": lambda xp, x: xp.vander(v(x), 3),
    ".argpartition": lambda xp, x: v(x)[v(x).argpartition(1)[1]],
    ".argsort": lambda xp, x: x.argsort(0, "stable"),
    ".astype": lambda xp, x: x.astype("complex64", copy=False),
    ".choose": lambda xp, x: xp.arange(2).choose([v(x)[:2], 1], mode="clip"),
    ".clip": lambda xp, x: x.real.clip(0.5, max=2),
    ".conj": lambda xp, x: x.conj(),
    ".conjugate": lambda xp, x: x.conjugate(),
    ".copy": lambda xp, x: x.copy(),
    ".diagonal": lambda xp, x: x.diagonal(1),
    ".dot": lambda xp, x: x.dot(x.T),
    ".fill": after(lambda xp, x: x.fill(1)),
    ".flat": lambda xp, x: x.flat[1::2],
    ".flat assigned": after(lambda xp, x: x.flat.__setitem__(np.s_[::2], [1, 0])),
    ".flatten": lambda xp, x: x.flatten("F"),
    ".imag": lambda xp, x: x.imag,
    ".imag assigned": after(lambda xp, x: assign(x, "imag", 3)),
    ".itemsize": lambda xp, x: x.itemsize,
    ".nbytes": lambda xp, x: x.nbytes,
    ".partition": lambda xp, x: (y := v(x).copy(), y.partition(1))[0][1],
    ".put": after(lambda xp, x: x.put([0], 1, "clip")),
    ".ravel": lambda xp, x: x.ravel(),
    ".real": lambda xp, x: x.real,
    ".real assigned": after(lambda xp, x: assign(x, "real", other(xp, x).imag)),
    ".repeat": lambda xp, x: x.repeat(2),
    ".reshape": lambda xp, x: (x.reshape(1, x.size), x.reshape((x.size,))),
    ".round": lambda xp, x: (x * 1.26).round(1),
    ".searchsorted": lambda xp, x: xp.sort(v(x)).searchsorted(x),
    ".sort": after(lambda xp, x: x.sort(0)),
    ".squeeze": lambda xp, x: x.squeeze(),
    ".swapaxes": lambda xp, x: x.swapaxes(0, -1),
    ".take": lambda xp, x: x.take([0, -1]),
    ".trace": lambda xp, x: x.trace(1),
    ".transpose": lambda xp, x: (x.transpose(), m(x).transpose(1, 0), m(x).transpose((0, 1))),
    ".view": lambda xp, x: x.view(),
}

# These read a number or two from the device, such as the largest of the values.
READING = {
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x, other(xp, x))
        for n in ("allclose", "array_equal", "array_equiv")
    },
    **methods_of("remainder"),
    "array_equal NaN": lambda xp, x: xp.array_equal(x, x.copy(), True),
    "bincount": lambda xp, x: xp.bincount(v(x)),
    "digitize falling": lambda xp, x: xp.digitize(x, xp.asarray([2, 0, -1])),
    "histogram": lambda xp, x: xp.histogram(x.real.astype("f4"), 7, density=bool(x.size)),
    "histogram_bin_edges": lambda xp, x: xp.histogram_bin_edges(x.real * 1.0, 3),
    "histogramdd": lambda xp, x: xp.histogramdd(m(x).real[:, :2] * 1.0, 7),
    "nanquantile lower": lambda xp, x: xp.nanquantile(m(x), 0.4, 1, method="lower"),
    "negative.at": after(lambda xp, x: xp.negative.at(x, picks(x))),
    ".tobytes": lambda xp, x: x.tobytes(),
}

ON_HOST = {
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x)
        for n in ("argwhere", "flatnonzero", "unique", "where")
    },
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x, v(x)[:2])
        for n in ("intersect1d", "setdiff1d", "union1d")
    },
    "compress": lambda xp, x: xp.compress(xp.asarray([0, 1]), x, 0),
    "extract": lambda xp, x: xp.extract(x != 0, x),
    "histogram_bin_edges named": lambda xp, x: xp.histogram_bin_edges(x.real * 1.0, "sqrt"),
    "unique options": lambda xp, x: xp.unique(x, True, True, True),
    ".compress": lambda xp, x: x.compress(xp.asarray([True])),
    ".nonzero": lambda xp, x: x.nonzero(),
}

# Each takes a positive-definite matrix.
FACTORISATIONS = {
    "linalg.cond": lambda xp, x: xp.linalg.cond(x),
    "linalg.eigh": lambda xp, x: xp.linalg.eigh(x, "U")[0],
    "linalg.eigvalsh": lambda xp, x: xp.linalg.eigvalsh(x, UPLO="U"),
    "linalg.lstsq": lambda xp, x: xp.linalg.lstsq(x[:, :2], x[:, 2], rcond=None),
    "linalg.matrix_rank": lambda xp, x: xp.linalg.matrix_rank(x, tol=5),
    "linalg.norm": lambda xp, x: xp.linalg.norm(x, 2),
    "linalg.pinv": lambda xp, x: xp.linalg.pinv(x, 1e-3),
    "linalg.qr": lambda xp, x: (xp.linalg.qr(x, "r"), xp.linalg.qr(x, mode="r")),
    "linalg.svd": lambda xp, x: (xp.linalg.svd(x, compute_uv=False), xp.linalg.svd(x, False)[1]),
}

# Names that fit no table, and have tests of their own.
TESTED_APART = set()

for found in iter_modules(more_calls.__path__):
    module = import_module(f"more_calls.{found.name}")
    for table in ("CALLS", "READING", "ON_HOST", "FACTORISATIONS", "TESTED_APART"):
        globals()[table].update(getattr(module, table, {}))
