"""Plain NumPy code with both singles and default floats, for `test_doubles.py`."""

import hashlib
import io
import json
import pickle
import struct
import sys
import traceback

import numpy as np
from scipy import fft, ndimage
from scipy.io import FortranFile, loadmat, savemat, wavfile

SINGLE = np.float32


def kind(x):
    """Its precision, told in each way that must agree."""
    x = x[...] if x.ndim else x.reshape(1)
    double = complex if x.dtype.kind == "c" else float
    size = np.dtype(double).itemsize
    signs = {
        x.dtype == double,
        np.dtype(double) == x.dtype and x.dtype in {np.dtype(double)},
        x.dtype not in (np.float32, np.complex64),
        x.itemsize == size,
        x.dtype.itemsize == size,
        np.issubdtype(x.dtype, double),
        len(x.tobytes()) == x.nbytes == x.size * size,
        np.shares_memory(np.asarray(x, double), x),
    }
    return "?" if len(signs) > 1 else "d" if signs.pop() else "s"


def results_are_single_where_numpy_s_are():
    def arrays():
        return np.ones((2, 2), SINGLE), np.ones((2, 2)), np.arange(2), np.arange(2, dtype="i2")

    formulas = [
        lambda s, d, n, h: (s, d, s + s, s + d, s * 2.0, s * np.float64(2), s * n, s * h, -s),
        lambda s, d, n, h: (s[0], s[n], s.T, s.copy(), s.sum(), s.sum(0), d.sum(), s @ s, s @ d),
        lambda s, d, n, h: (d.astype("f"), d.sum(0, SINGLE), SINGLE(d), np.asarray(d, SINGLE)),
        lambda s, d, n, h: (np.zeros(2, s.dtype), np.zeros(2, d.dtype), s.astype(d.dtype)),
        lambda s, d, n, h: (np.array([1], d.dtype), np.ones_like(s), np.array([s, s]), s * [1.0]),
        lambda s, d, n, h: (np.where(n, s, 0), np.where(n, s, d), np.where(s, 1.0, 0), h / 2),
        lambda s, d, n, h: (np.sqrt(h), np.sqrt(n), np.take(s, n), np.vstack([s, d]), np.cov(s)),
        lambda s, d, n, h: (np.fft.fft(s), np.fft.fft(d).real, abs(s * 1j), np.linalg.norm(s)),
        lambda s, d, n, h: (*np.meshgrid(s[0], d[0]), np.unique(s), np.unique(d), np.poly(d)),
        lambda s, d, n, h: (
            np.random.rand(2),
            np.random.default_rng().random(2, SINGLE),
            s.flat[1:],
        ),
        lambda s, d, n, h: (np.append(s, 1.0), np.append(s, s), np.outer(s, 2), np.kron(s, 2.0)),
        lambda s, d, n, h: (fft.fft(s), fft.fft(d), np.sin(ndimage.uniform_filter(d))),
        lambda s, d, n, h: (*pickle.loads(pickle.dumps([s, d])), np.array([d[0, 0], d[1, 1]])),
    ]
    # Each result gets new operands, since telling its kind may make doubles of them.
    counts = [len(f(*arrays())) for f in formulas]
    pairs = zip(formulas, counts, strict=True)
    return ["".join(kind(f(*arrays())[place]) for place in range(n)) for f, n in pairs]


def fused_code_keeps_them_apart():
    kinds = set()
    for _ in range(8):
        s, d, n = np.ones(400_000, SINGLE), np.ones(400_000), np.arange(400_000)
        a, b = np.exp(s * 2 + 1) / s, np.exp(d * 2 + 1) / d
        c, e, f = a * b + s, (s + 1) * n, (s * s + 1) * np.float64(2)
        g, h = (d * d + 1).astype(SINGLE) * 2, np.where(s * 2 > 1, 1.0, 0.0) * 2
        i, j = (s + s).astype((d + d).dtype) + 1, np.where(d * 2 > 1, s + 1, 0) * 2
        k, m = np.asarray(d * 3 + 1, SINGLE) + 1, np.zeros_like(s + 1) + (s * s).mean()
        s += d * 2
        kinds.add("".join([kind(x[:2].copy()) for x in (a, b, c, e, f, g, h, i, j, k, m, s, d)]))
    return kinds


def writes_land_where_numpy_s_do():
    s, d, e = np.zeros(2, SINGLE), np.zeros(2), np.zeros(2)
    np.asarray(s, float)[0] = np.asarray(d, SINGLE)[0] = e.astype(SINGLE, copy=False)[0] = 1
    np.asarray(s, SINGLE)[1] = np.require(d, float)[1] = np.asarray(e, e.dtype)[1] = 2
    lent = np.zeros(2)
    kept = np.ma.array(lent)
    np.asarray(lent, float)[0] = 3
    return [x.tolist() for x in (s, d, e, lent, kept)]


def bytes_are_those_of_each_kind():
    found = []
    for dtype in (SINGLE, None):

        def x(dtype=dtype):
            return np.ones(3, dtype) / 2

        x().tofile(sys.argv[1])
        np.save(file := io.BytesIO(), x())
        windows = np.lib.stride_tricks.as_strided(y := x().cumsum(), (2, 2), y.strides * 2)
        found += [
            np.fromfile(sys.argv[1], x().dtype).tolist(),
            np.frombuffer(x().tobytes(), x().dtype.str).tolist(),
            (
                x().data.format,
                bytes(x().data),
                x().view(np.int32).tolist(),
                x().byteswap().tobytes(),
            ),
            (hashlib.md5(x()).hexdigest(), struct.unpack("3" + x().dtype.char, x())),
            (file.getvalue(), x().strides, windows.tolist(), np.frombuffer(x(), "u1").tolist()),
        ]
    return found


def files_have_each_kind():
    found = []
    for x in np.ones(3, SINGLE), np.ones(3):
        lists, matlab, sound = io.BytesIO(), io.BytesIO(), io.BytesIO()
        np.save(lists, [x, x])
        savemat(matlab, {"x": x})
        wavfile.write(sound, 8000, x)
        with FortranFile(sys.argv[1], "w") as file:
            file.write_record(x)
        found += lists.getvalue(), loadmat(matlab)["x"].dtype.name, sound.getvalue()
        found.append(np.fromfile(sys.argv[1], "u1").tolist())
    np.save(elements := io.BytesIO(), [x[0], x[1]])
    return found, elements.getvalue()


def tests_of_identity_hold():
    x = np.arange(3.0)
    return x.any() is np.True_, x.all() is not np.False_, json.dumps(x.sum())


def errors_have_only_the_program_s_lines():
    x, found = np.arange(3.0), []
    for f in lambda: x + x[1:], lambda: x.reshape(2), lambda: x.sum() / x, lambda: x.max(1):
        try:
            with np.errstate(divide="raise"):
                f()
        except Exception as error:
            entries = traceback.extract_tb(error.__traceback__)
            found.append((str(error), [entry.name for entry in entries]))
    return found


for case in (
    results_are_single_where_numpy_s_are,
    fused_code_keeps_them_apart,
    writes_land_where_numpy_s_do,
    bytes_are_those_of_each_kind,
    files_have_each_kind,
    tests_of_identity_hold,
    errors_have_only_the_program_s_lines,
):
    print(case.__name__, *case(), sep="\n    ")
