"""NumPy's functions on small arrays stay in C, and give NumPy's bits, layouts and writes."""

import re
import runpy
import textwrap
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs

# Each line is a statement, or a value that is kept. A group is the body of one loop.
FORMS = {
    "new arrays": """
        np.array([[1, x[i]], [0, i]])
        np.array([x, y * 2, k])
        np.array(A.T, dtype=np.float32)
        np.asarray(x)
        np.full((2, i + 2), x[i])
        np.full_like(k, 2.5)
        np.eye(i + 2) + np.identity(i + 2)
        np.diag(x)
        np.diag(A)
        np.arange(i, 9, 2)
        np.linspace(x[i], 3, 7)
        np.triu(A * 2, i - 1)
        np.tril(W)
        x + [1, 2, 3, 4, 5, i]
        P[i] = x[i], 2, i
        P[i - 1] += (1, 2, 3)
        y.fill(i); np.fill_diagonal(B, i + 3); np.copyto(B[0], x)
    """,
    "shapes": """
        W.reshape(-1, 3)
        x[::2].reshape(-1, 1)
        W.T.flatten()
        W.ravel()
        W[:, ::2].ravel()
        T.transpose(1, 0, 2)
        np.flip(A, axis=1)
        np.roll(x, i)
        np.roll(W, i)
        np.roll(W, (i, -1), axis=(0, 1))
        np.diff(W, axis=0)
        np.stack([x, y], axis=1)
        np.vstack((A, k))
        np.column_stack([x, A])
        np.append(x, i)
        np.concatenate([A, B], axis=-1)
    """,
    "indices": """
        A[[i, 0]] = A[[0, i]]
        B[:, [i, 1]] = B[:, [1, i]]
        W[:, k]
        W[k, i]
        A[k, k[::-1]]
        T[k[:2] % 3, :, i]
        T[i % 3, ..., k % 4]
        P[x > 0]
        P[x > 0, 1] *= -1
        y[k] += x
        y[k[i:]] = 0.5
        W[W > 0]
        W[W > 0] = W[W > 0] ** 1.5
        W[:, 1:][W[:, 1:] < 0] -= 1
        np.where(x > y)[0]
    """,
    "reductions": """
        W[1:4, i : i + 3].sum()
        W[1:, ::2].mean(axis=0)
        T.mean(axis=1)
        np.sum((P[:, None] - P[None]) ** 3, axis=1)
        np.mean(k) + np.sum(z) + np.trace(A)
        W.var(axis=1, ddof=1, keepdims=True)
        np.std(x) + np.max(W) + W.min() + np.count_nonzero(k)
        np.cumsum(W, axis=0)
        np.cumsum(k)
        np.searchsorted(np.cumsum(abs(x)), y)
        np.searchsorted(np.arange(9), i, side="right")
        sum(x), max(abs(x)), any(x > i), np.allclose(x, x + 10.0 ** -(3 * i))
    """,
    "products": """
        np.dot(W.T, x)
        np.dot(np.dot(x[i:], W[i:, 1::2]), A[1:, i:])
        np.dot(A[:, :1].copy(), W[:1].copy())
        np.dot(x[i:], y[i:]) + np.dot(x[:1], -0 * y[:1]) + z @ z + A[:, i] @ k
        A @ B.T @ P
        A[: i + 2, :4] @ W[:4, : i + 2]
        np.outer(z, z) @ np.outer(z, x)
        T @ A[:4, :3]
        np.cross(P, P[i])
        np.linalg.norm(P, axis=1, keepdims=True)
        np.linalg.norm(z) + np.linalg.norm(x, 1) + np.linalg.norm(x, np.inf)
        np.linalg.solve(A, x)
        np.linalg.solve(A.T, W) * np.linalg.det(A)
        np.linalg.inv(np.linalg.cholesky(A @ A.T))
        np.dot(A, x, out=y)
    """,
    "grids": """
        np.pad(x, 2)
        np.pad(W, 1, mode="edge")
        np.pad(P, 2, "wrap")
        np.gradient(x, 0.1) + np.diff(np.pad(y, 1), 2)
        np.interp(x, np.sort(y), A[i]), np.interp(y[i], np.sort(y), x)
        np.bincount(k % 5, weights=x, minlength=i + 4)
        np.add.at(P, k, x[:, None])
        np.fft.ifft(np.fft.fft(x) * z)
        np.vdot(z, z[::-1].copy()), np.inner(x, y), np.median(W[:2]), np.median(k[1:])
        np.argsort(x)
        np.round(W[:, :1].copy(), 2).squeeze()
        np.angle(z)
    """,
    "Python's": """
        sum(A[i, j] * x[j] for j in range(i) if j != 1), sum(n > 0 for n in k)
        max(abs(float(a - b)) for a, b in zip(x, y)), any(6 // n for n in k)
        np.array([row @ x for row in A])
        i in (1, 2.0), i not in range(7, 0, -2), (i, 1) == (3, 1), (k[i], i) in [(1, 3)]
        float("inf"), np.finfo(np.float32).eps, np.iinfo(k.dtype).max
        x[i].item(), k[i].item().bit_length(), z[i].conj()
        math.hypot(x[i], i, y[i]), math.log(i + 2, 3), math.isclose(x[i], x[i] + 10.0**-i / 1e8)
        math.gcd(k[i] * 6, -4), math.isqrt(i * 33), math.factorial(i + 9), pow(-i, 77, 1009)
        np.array(slope(x, *(i, 2.5)))
    """,
    "layouts": """
        W.T * 2
        np.exp(W.T - x)
        0.5 * (A + A.T)
        (W.T * x).sum(axis=0) + np.sum(W.T * x) + W.T.sum(axis=1)[:6]
        np.zeros_like(W.T)
        np.clip(x, -0.5, y)
        np.clip(i, 1, 2.5), np.round(x[i]), x**-1
        A[i + 1 :, i + 1 :] -= np.outer(A[i + 1 :, i], A[i, i + 1 :])
        B[:] = np.minimum(B, np.add.outer(B[:, i], B[i]))
        B[:, i] = B[:, i - 1] * 0.5 + B[:, i]
        B[1:, i] = B[:-1, i] + 1
        B += B.T
        y[:] = y[::-1] - y
        W.T[1:] *= x
    """,
}
HEAD = """\
import math
import numpy as np
def slope(y, *rates):
    change = [y[0] * rates[0], y[1] - rates[1]]
    return change
"""


def arguments():
    rng = np.random.default_rng(0)
    shapes = {"x": 6, "y": 6, "A": (6, 6), "B": (6, 6), "W": (6, 11), "P": (6, 3), "T": (3, 5, 4)}
    values = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return values | {"k": np.array([4, 0, -2, 1, 1, 5]), "z": np.exp(1j * values["x"])}


def seen(x):
    if isinstance(x, tuple | list):
        return list(map(seen, x))
    if not isinstance(x, np.ndarray):
        return repr(x)
    strides = [step for n, step in zip(x.shape, x.strides, strict=True) if n > 1 and x.size]
    return x.dtype, x.shape, strides, x.flags.owndata, x.flags.writeable, repr(x.tolist())


def outcome(function, given):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            results = function(**given)
        except (ArithmeticError, IndexError, ValueError) as error:
            results = [repr(error)]
    return seen([*results, *given.values()]), [str(x.message) for x in caught]


@pytest.fixture
def compared(tmp_path, monkeypatch):
    """The report on a loop of these lines, once its outcome has been that of plain Python."""
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN":
        monkeypatch.setattr(costs, name, 0)

    def run(text, make=arguments, turns=4):
        lines = textwrap.dedent(text).strip().splitlines()
        kept = {n: f"r{n}" for n, line in enumerate(lines) if not re.search(r" [-+*]?= ", line)}
        body = [f"r{n} = {line}" if n in kept else line for n, line in enumerate(lines)]
        source = [f"def program({', '.join(make())}):", f"    for i in range({turns}):"]
        source += [
            *(f"        {line}" for line in body),
            f"    return [{', '.join(kept.values())}]",
        ]
        (path := tmp_path / "program.py").write_text(HEAD + "\n".join(source))
        plain = runpy.run_path(path)["program"]
        with warnings.catch_warnings(action="ignore"):
            explained = prismo.fuse(plain).explain(**make())
        (found, heard), (expected, warned) = (
            outcome(function, make()) for function in (prismo.fuse(plain), plain)
        )
        names = [lines[n] for n in kept] + list(make())
        assert dict(zip(names, found, strict=True)) == dict(zip(names, expected, strict=True))
        assert heard == warned
        assert sum(loop.turns for loop in explained.report.loops.values()) == turns, explained
        return explained.report

    return run


@pytest.mark.parametrize("group", FORMS)
def test_common_forms_stay_in_c(compared, group):
    assert not compared(FORMS[group]).breaks


def test_an_update_in_place_is_undone_for_python_to_warn(compared):
    text = """
        W[:, i] *= 1e200 * x
        W[:, i] = W[:, i] * 1e200 + W[:, i - 1]
        y *= 1e150
    """
    assert compared(text).breaks


def test_a_formula_reads_what_was_there_whatever_it_overlaps(compared):
    def make():
        rng = np.random.default_rng(0)
        ends = rng.integers(0, 4, (400, 6)) + np.array([4, 4, 4, 4, 0, 0])
        steps = rng.choice([1, 1, 1, -1, 2], (400, 4))
        return {"M": rng.normal(size=(16, 16)), "cuts": np.hstack([ends, steps])}

    text = """
        a, b, c, d, n, m, s, t, u, v = cuts[i]
        M[a::s, b::t][:n, :m] -= 0.5 * M[c::u, d::v][:n, :m]
        M[a::s, b][:n] = M[c::u, d][:n] * 0.75 + M[a::s, b][:n] * 0.25
        M[a : a + n, b : b + m] += 0.1 * M[c : c + n, d, None] / (2 + abs(M[c, d : d + m]))
        M[a : a + n, b : b + m] = M[c : c + m, d : d + n].T
    """
    assert not compared(text, make, 400).breaks


def test_a_few_repeats_of_a_hot_loop_are_one_call_into_c():
    @prismo.fuse
    def run(x):
        for _ in range(3):
            for i in range(20_000):
                x[i % 7] = x[i % 5] * 0.5 + 1

    run(np.ones(7))
    (loop,) = run.explain(np.ones(7)).report.loops.values()
    assert (loop.entries, loop.turns) == (1, 3)


def test_powers_are_those_of_numpy(compared):
    def make():
        x = np.exp(np.random.default_rng(0).normal(size=3000) * np.linspace(0, 12, 3000))
        x[::97], x[5::401] = 2.0 ** np.arange(-15, 16), [0, -0.0, np.inf, np.nan, -2, 1e-310, 1, -3]
        exponents = np.array([-16, -12, -7.5, -3, -2, -1.5, -0.5, 1.5, 2.5, 3, 4, 6, 15.5, 0.3])
        return {"x": x, "exponents": exponents, "out": np.zeros((14, 3000))}

    with np.errstate(all="ignore"):
        assert not compared("out[i] = x ** exponents[i]", make, 14).breaks


def test_hypot_is_python_s(compared):
    def make():
        x = np.random.default_rng(0).normal(size=(5000, 2)) ** 7
        x[:4] = (0, 0), (3, -4), (1, 0), (1, 1)
        return {"x": x, "out": np.zeros(5000)}

    assert not compared("out[i] = math.hypot(x[i, 0], x[i, 1])", make, 5000).breaks


def forces_as_vectors(pos, mass):
    d = pos[None] - pos[:, None]
    weights = (np.sum(d**2, axis=-1) + 0.01) ** -1.5
    return np.sum(d * (weights * mass)[:, :, None], axis=1)


def forces_by_columns(pos, mass):
    dx = pos[:, 0:1].T - pos[:, 0:1]
    dy = pos[:, 1:2].T - pos[:, 1:2]
    dz = pos[:, 2:3].T - pos[:, 2:3]
    weights = dx**2 + dy**2 + dz**2
    weights[weights > 0] = weights[weights > 0] ** -1.5
    mass = mass[:, None]
    return np.hstack((dx * weights @ mass, dy * weights @ mass, dz * weights @ mass))


@pytest.mark.parametrize("forces", [forces_as_vectors, forces_by_columns])
def test_a_hundred_bodies_are_one_call_into_c(forces):
    def run(pos, vel, mass):
        for _ in range(600):
            vel += 0.001 * forces(pos, mass)
            pos += 0.001 * vel

    pos, vel = np.random.default_rng(0).random((2, 100, 3))
    (loop,) = prismo.fuse(run).explain(pos, vel, np.ones(100)).report.loops.values()
    assert loop.entries == 1


@pytest.mark.parametrize("dtype", [float, complex])
def test_small_products_are_those_of_numpy(compared, dtype):
    def make():
        a, b, c, d = np.random.default_rng(0).normal(size=(4, 9, 9))
        A, B = (a + 1j * c, b + 1j * d) if dtype is complex else (a, b)
        A[1] = -0.0
        return {"A": A, "B": B, "out": np.zeros((512, 9, 9), dtype)}

    text = """
        m, n, p = i % 8 + 2, i // 8 % 8 + 2, i // 64 + 2
        out[i, :m, :p] = A[:m, :n] @ B[:n, :p] + A[:n, :m].T @ B[:p, :n].T
    """
    assert not compared(text, make, 512).breaks


def test_a_singular_matrix_raises(monkeypatch):
    def run(A, x):
        for i in range(3):
            A[0] *= 1 - i
            x[:] = np.linalg.solve(A, x)

    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    x = np.ones(2)
    with np.errstate(all="ignore"), pytest.raises(np.linalg.LinAlgError):
        prismo.fuse(run)(2 * np.eye(2), x)
    assert x.tolist() == [0.5, 0.5]


def test_a_negative_exponent_raises_before_anything_is_written(monkeypatch):
    def run(k, exponents, out):
        for i in range(3):
            out[:] = k ** (exponents - i)

    monkeypatch.setattr(costs, "HOT_LOOP", 0)
    k, out = np.arange(2, 6), np.zeros(4, int)
    with warnings.catch_warnings(action="ignore"), pytest.raises(ValueError, match="negative"):
        prismo.fuse(run)(k, np.array([2, 2, 2, 1]), out)
    assert out.tolist() == [2, 3, 4, 1]
