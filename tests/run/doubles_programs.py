"""Plain NumPy code that counts on doubles, for `test_doubles.py`."""

import ctypes
import struct
import sys

import numpy as np
from scipy import integrate, optimize

X = np.linspace(0, 1, 20)


def show(label, *values):
    print(label, *((np.round(np.array(x, float), 3) + 0).tolist() for x in values))


def bumped(u):
    u = np.asarray(u, dtype=float)
    u += 1


def conversions_give_the_array_itself():
    a, b, c, z = np.zeros((2, 3)), np.zeros(4), np.zeros(2), np.zeros(2) * 1j
    row, column = a[0], a.T[::-1][0]
    bumped(row)
    bumped(a)
    b[1:].astype(float, copy=False)[0] = 2
    np.ascontiguousarray(c, np.float64)[0] = 3
    np.asarray(z, complex).imag[0] = 4
    copies = np.array(d := np.zeros(2), float), d.astype(float), np.asarray(d, float, copy=True)
    for copy in copies:
        copy += 1
    return a, row, column, b, c, z.imag, d


def doubles_go_safely_into_default_arrays():
    a, b, c, d, e = (np.zeros(2) for _ in range(5))
    wide = np.array([1, 2], float)
    np.place(a, wide > 1, wide)
    np.putmask(b, wide > 1, wide)
    np.copyto(c, wide, casting="safe")
    np.dot(np.diag(wide), wide, out=d)
    np.take(wide, [1, 0], out=e)
    return a, b, c, d, e, wide.astype(a.dtype, casting="safe")


def fused_code_sees_that():
    sums = []
    for _ in range(12):
        u = np.ones(600_000) * 2 + 1
        inner, before = u[1:], u * u + 1
        bumped(u)
        np.asarray(before, float)[:] += u * 2 - 1
        v, w = u.size * np.ones(u.size) / u.size, np.ones(u.size) + 1
        reader = v * 2 + w * w
        np.ascontiguousarray(v, dtype=float)[5] = 3
        w.astype(float, copy=False)[5] = 4
        z = (np.ones(u.size) * 1j + 2).view(float) * 2
        sums.append((inner * 2 + before[1:])[5] + (reader + v * w)[5] + z[1])
    return min(sums), max(sums)


def bytes_are_those_of_doubles():
    a = np.arange(4.0)
    a.tofile(sys.argv[1])
    read = np.fromfile(sys.argv[1]), np.frombuffer(a.tobytes())
    with open(sys.argv[1], "w+b") as file:
        file.write(a)
        file.seek(0)
        file.readinto(b := np.zeros(4))
    read += b, np.frombuffer(bytes(a))
    pairs, z = np.arange(4.0), np.arange(2.0) + 1j
    z.view(float)[0] = 7
    return *read, pairs.view(complex).imag, z.real, np.ones(2).view(np.int64) >> 52


def c_gets_doubles():
    a = np.zeros(3)
    last = a[2:]
    ctypes.memmove(a.ctypes.data, struct.pack("3d", 1, 2, 3), 24)
    return a, last


def solvers_leave_their_start():
    def of_floats(p, x=X):
        a, b = p.tolist()
        return ((a * x + b - x * x) ** 2).sum()

    def of_functions(p):
        a = float(p[0])
        return np.sum((np.sin(X.reshape(-1, 1)) * a - np.where(X > 2, a, X)[:, None]) ** 2)

    def of_elements(p):
        return (X[3] * float(p[0]) - X[6]) ** 2 * 100

    found = [optimize.minimize(of_floats, [0, 0], args=args).x for args in ((), (X + 1,))]
    return *found, *(optimize.minimize(f, [0]).x for f in (of_functions, of_elements))


def a_callback_s_buffers_keep_their_digits():
    def assigned(p, buffer):
        buffer[:] = p - 3
        return np.sum(buffer * buffer)

    def as_output(p, buffer):
        assert np.subtract(p, 3, out=buffer) is buffer
        return buffer @ buffer

    def updated(p, buffer):
        buffer.fill(-3)
        buffer += p
        return (buffer**2).sum()

    def by_elements(p, buffer):
        buffer[0], buffer[1] = p - 3
        return buffer[0] ** 2 + buffer[1] ** 2

    rows, results = [np.zeros((2, 2)) for _ in range(4)], []
    for f, both in zip((assigned, as_output, updated, by_elements), rows, strict=True):
        both += 9
        results += optimize.minimize(f, np.zeros(2), args=(both[0],)).x, both

    def slope(t, y, kept=np.zeros(2)):  # noqa: B008
        kept[:] = y[1], -y[0]
        return kept.copy()

    return *results, integrate.solve_ivp(slope, (0, 3), [1, 0], rtol=1e-10, atol=1e-12).nfev


for case in (
    conversions_give_the_array_itself,
    doubles_go_safely_into_default_arrays,
    fused_code_sees_that,
    bytes_are_those_of_doubles,
    c_gets_doubles,
    solvers_leave_their_start,
    a_callback_s_buffers_keep_their_digits,
):
    show(case.__name__, *case())
