"""`linalg`, `fft` and the products give NumPy's answers on random shapes, dtypes and chunks.

PRISMO_TEST_ALGEBRA="100 500" runs 500 seeds of each function, from the hundredth.
"""

import math
import os
import random
from operator import attrgetter

import numpy as np
import pytest

import prismo

from support import namespace_or_skip, quietly

xp = namespace_or_skip("dask")
dask = pytest.importorskip("dask")
FIRST, COUNT = map(int, os.environ.get("PRISMO_TEST_ALGEBRA", "0 10").split())
INEXACT = ["float64", "float64", "complex128", "float32", "complex64"]
ORDERS = [1, 2, -1, -2, math.inf, -math.inf]


class Draw(random.Random):
    def length(self):
        return self.choice([0, 1, 1, 2, 2, 3, 3, 3, 4, 4, 5, 7])

    def shape(self, least=0, most=2):
        return tuple(self.length() for _ in range(self.randint(least, most)))

    def broadcasting(self, shape):
        shape = shape[self.choice([0, 0, 0, 1]) :]
        return tuple(1 if self.random() < 0.2 else n for n in shape)

    def mostly(self, length):
        return self.length() if self.random() < 0.05 else length

    def axis(self, ndim):
        return self.randrange(-ndim, ndim)

    def array(self, *shape, dtypes=(*INEXACT, "int64", "int8", "uint8", "bool")):
        rng, dtype = np.random.default_rng(self.getrandbits(32)), np.dtype(self.choice(dtypes))
        values = rng.normal(size=shape) + 1j * rng.normal(size=shape)
        if dtype.kind not in "fc":
            return np.asarray(rng.integers(-9, 100 if dtype.kind != "b" else -7, shape) + 8).astype(
                dtype
            )
        return np.asarray(values if dtype.kind == "c" else values.real).astype(dtype)

    def matrices(self, stack=None, m=None, n=None):
        """Their singular values lie well apart, so that every factor is well conditioned."""
        stack = self.shape() if stack is None else stack
        if m is None:
            m, n = self.sample([self.length(), self.choice([self.length(), 11, 30])], 2)
        u, _, vh = np.linalg.svd(x := self.array(*stack, m, n, dtypes=INEXACT), False)
        x = (u * (2 + np.arange(min(m, n), dtype=u.real.dtype))) @ vh
        return (x.real * 1e6).astype("int64") if x.dtype == "f8" and self.random() < 0.2 else x

    def squares(self, stack=None):
        return self.matrices(stack, n := self.length(), self.mostly(n))

    def positive(self, stack=None):
        x = self.matrices(stack, n := self.length(), n)
        return x @ x.conj().mT

    def chunks(self, length):
        cuts = sorted(self.randint(0, length) for _ in range(self.choice([0, 0, 1, 1, 2, 3, 6])))
        return tuple(np.diff([0, *cuts, length]).tolist())

    def lazy(self, x, library, unknown):
        chunks = [self.chunks(n) for n in x.shape]
        while math.prod(map(len, chunks)) > 40:
            axis = self.randrange(x.ndim)
            chunks[axis] = (x.shape[axis],)
        # No length of 1 is hidden, since whether it broadcasts must be known.
        told = [
            (math.nan,) * len(some) if sum(some) != 1 and self.random() < unknown else some
            for some in chunks
        ]
        edges, name = [np.cumsum([0, *some]) for some in chunks], f"x-{self.getrandbits(64)}"
        blocks = {
            (name, *index): library.asarray(
                x[tuple(slice(*some[at : at + 2]) for some, at in zip(edges, index, strict=True))]
            )
            for index in np.ndindex(*map(len, chunks))
        }
        if library is np:
            for block in blocks.values():
                block.flags.writeable = False
        return dask.array.Array(blocks, name, told, meta=library.empty((0,) * x.ndim, x.dtype))


def matmul(draw):
    stack, k = draw.shape(), draw.length()
    left = draw.choice([(k,), *[(*draw.broadcasting(stack), draw.length(), k)] * 3])
    k = draw.mostly(k)
    right = draw.choice([(k,), *[(*draw.broadcasting(stack), k, draw.length())] * 3])
    return [draw.array(*left), draw.array(*right)], {}


def tensordot(draw):
    shared = draw.shape()
    left, right = (*draw.shape(), *shared), (*map(draw.mostly, shared), *draw.shape())
    if draw.random() < 0.4:
        return [draw.array(*left), draw.array(*right)], {"axes": len(shared)}
    axes = [
        [n - len(shape) * draw.randrange(2) for n in draw.sample(range(len(shape)), len(shared))]
        for shape in (left, right)
    ]
    x1 = np.moveaxis(draw.array(*left), range(-len(shared), 0), axes[0])
    return [x1, np.moveaxis(draw.array(*right), range(len(shared)), axes[1])], {"axes": axes}


def vecdot(draw, n=None):
    before, after, n = draw.shape(), draw.shape(0, 1), n or draw.length()
    shapes = [(*draw.broadcasting(before), draw.mostly(n), *after) for _ in range(2)]
    return [draw.array(*shape) for shape in shapes], {"axis": -1 - len(after)}


def solve(draw, a=None):
    stack = draw.shape() if a is None else ()
    a = draw.squares(draw.broadcasting(stack)) if a is None else a
    n = draw.mostly(a.shape[-2])
    shape = draw.choice([(n,), (*draw.broadcasting(stack), n, draw.choice([draw.length(), 12]))])
    return [a, draw.array(*shape)], {}


def solve_triangular(draw):
    a = draw.positive(())
    return solve(draw, a)[0], {"lower": draw.random() < 0.5}


def of_low_rank(draw):
    x = draw.matrices()
    if x.shape[-1] > 1 and draw.random() < 0.5:
        x[..., 0] = 0
    rtol = draw.choice([None, 0.41, np.full(draw.broadcasting(x.shape[:-2]), 0.41)])
    return [x], {"rtol": 1e-5 if rtol is None and x.dtype.kind == "i" else rtol}


def vector_norm(draw):
    x = draw.array(*draw.shape(0, 3))
    axes = tuple(n - x.ndim * draw.randrange(2) for n in range(x.ndim) if draw.random() < 0.6)
    options = {"axis": draw.choice([None, axes, *axes]), "keepdims": draw.random() < 0.5}
    return [x], options | {"ord": draw.choice([*ORDERS, 0, 3, 0.5])}


def norm(draw):
    x = draw.array(*draw.shape(1, 3), dtypes=INEXACT)
    axis = draw.choice([None, draw.axis(x.ndim), (draw.axis(x.ndim), draw.axis(x.ndim))])
    return [x, draw.choice([*ORDERS, None, "fro", "nuc", 3]), axis, draw.random() < 0.5], {}


def transform(draw):
    x = draw.array(*draw.shape(1, 3))
    options = {"n": draw.choice([None, draw.length()]), "axis": draw.axis(x.ndim)}
    return [x], options | {"norm": draw.choice(["backward", "ortho", "forward"])}


def transforms(draw):
    x = draw.array(*draw.shape(1, 3))
    axes = draw.sample(range(-x.ndim, 0), draw.randint(1, x.ndim))
    s = [draw.choice([-1, draw.length()]) for _ in axes]
    options = draw.choice([{}, {"axes": axes}, {"axes": axes, "s": s}])
    return [x], options | {"norm": draw.choice(["backward", "ortho", "forward"])}


def shift(draw):
    x = draw.array(*draw.shape(1, 3))
    return [x], {"axes": draw.choice([None, draw.axis(x.ndim), (0, -1)])}


def diagonal(draw):
    return [draw.array(*draw.shape(2, 4))], {"offset": draw.choice([0, draw.randint(-6, 6)])}


def flag(draw):
    return draw.random() < 0.5


CASES = {
    "matmul": matmul,
    "tensordot": tensordot,
    "vecdot": vecdot,
    "dot": matmul,
    "vdot": lambda draw: ([draw.array(n := draw.length()), draw.array(draw.mostly(n))], {}),
    "matrix_transpose": lambda draw: ([draw.array(*draw.shape(1, 4))], {}),
    "linalg.outer": lambda draw: ([draw.array(draw.length()) for _ in range(2)], {}),
    "linalg.cross": lambda draw: vecdot(draw, 3),
    "linalg.diagonal": diagonal,
    "linalg.trace": diagonal,
    "linalg.cholesky": lambda draw: ([draw.positive()], {"upper": flag(draw)}),
    "linalg.eigh": lambda draw: ([draw.positive()], {}),
    **{
        f"linalg.{name}": lambda draw: ([draw.squares()], {})
        for name in "det slogdet inv eig eigvals eigvalsh".split()
    },
    "linalg.matrix_power": lambda draw: ([draw.squares(), draw.randint(-2, 5)], {}),
    "linalg.solve": solve,
    "linalg.solve_triangular": solve_triangular,
    "linalg.lstsq": lambda draw: solve(draw, draw.matrices(())),
    "linalg.qr": lambda draw: (
        [draw.matrices()],
        {"mode": draw.choice(["reduced"] * 3 + ["complete"])},
    ),
    "linalg.svd": lambda draw: ([draw.matrices()], {"full_matrices": draw.random() < 0.25}),
    "linalg.svdvals": lambda draw: ([draw.matrices()], {}),
    "linalg.pinv": of_low_rank,
    "linalg.matrix_rank": of_low_rank,
    "linalg.vector_norm": vector_norm,
    "linalg.matrix_norm": lambda draw: (
        [draw.matrices()],
        {"ord": draw.choice([*ORDERS, "fro", "nuc", 3]), "keepdims": flag(draw)},
    ),
    "linalg.norm": norm,
    **{f"fft.{name}": transform for name in "fft ifft rfft irfft hfft ihfft".split()},
    **{f"fft.{name}": transforms for name in "fftn ifftn rfftn irfftn".split()},
    "fft.fftshift": shift,
    "fft.ifftshift": shift,
}


def numpys_lstsq(a, b):
    x, _, rank, values = np.linalg.lstsq(a, b if b.size else np.zeros(len(b), b.dtype))
    x = x if b.size else np.zeros((a.shape[1], *b.shape[1:]), x.dtype)
    return x, np.sum(abs(a @ x - b) ** 2, axis=0, keepdims=b.ndim == 1), np.intp(rank), values


def numpys_pinv(x, rtol):
    """NumPy's result for no elements has the argument's dtype, even an integer one."""
    return np.linalg.pinv(x if x.dtype.kind in "fc" else x.astype(float), rtol=rtol)


def numpys_rank(x, rtol):
    if 0 in x.shape[-2:]:
        return np.zeros(x.shape[:-2], np.intp)
    return np.linalg.matrix_rank(x, rtol=rtol)


REFERENCES = {
    "linalg.cross": np.linalg.cross,
    "linalg.lstsq": numpys_lstsq,
    "linalg.pinv": numpys_pinv,
    "linalg.matrix_rank": numpys_rank,
    "linalg.solve_triangular": lambda a, b, lower: np.linalg.solve(
        (np.tril if lower else np.triu)(a), b
    ),
}


def refusing(*args, **options):
    pytest.fail("computed")


def assembled(x, library):
    """The values, once every block has been found to be what the array declares."""
    x.dask.validate()
    assert isinstance(x._meta, library.ndarray | np.generic)

    def joined(blocks, index):
        if len(index) < x.ndim:
            parts = [joined(some, (*index, at)) for at, some in enumerate(blocks)]
            return np.concatenate(parts, len(index))
        assert blocks.dtype == x.dtype
        assert library is np or isinstance(blocks, library.ndarray)
        for length, chunks, at in zip(blocks.shape, x.chunks, index, strict=True):
            assert length == chunks[at] or math.isnan(chunks[at])
        return prismo.to_numpy(blocks)

    blocks = dask.get(dict(x.dask), x.__dask_keys__())
    return joined(blocks if x.ndim else blocks[0], ())


def invariants(name, results):
    """What does not depend on a library's choice of signs and order."""
    if name == "linalg.svd":
        u, s, vh = results
        return s, (u[..., : s.shape[-1]] * s[..., None, :]) @ vh[..., : s.shape[-1], :]
    if name in ("linalg.eig", "linalg.eigh"):
        return [(results[1] * results[0][..., None, :]) @ np.linalg.inv(results[1])]
    if name == "linalg.eigvals":
        return [np.sort(abs(results[0]))]
    return [results[0] @ results[1]] if name == "linalg.qr" else results


def compare(name, seed, library):
    draw = Draw(f"{name} {seed}")
    args, options = CASES[name](draw)
    unknown = draw.choice([0, 0, 0.3, 0.7])

    def lazy(x):
        return draw.lazy(x, library, unknown) if isinstance(x, np.ndarray) else x

    def call():
        given = list(map(lazy, args))
        small = {"array.chunk-size": draw.choice(["64 B", "128 MiB"])}
        with dask.config.set(small, scheduler=refusing):
            found = attrgetter(name)(xp)(*given, **{key: lazy(x) for key, x in options.items()})
        several = found if isinstance(found, tuple) else (found,)
        assert not any(x is y for x in several for y in given)
        return found, [quietly(assembled, x, library) for x in several]

    reference = REFERENCES.get(name) or attrgetter(name)(prismo.namespace("numpy"))
    try:
        expected = quietly(reference, *args, **options)
    except (ValueError, TypeError) as error:
        if "maximum which has no identity" in str(error):
            return  # From NumPy 2.3 on, such a norm is 0.
        # A result with no blocks to compute may never meet the unknown length that does not fit.
        if not unknown or all(map(np.size, args)):
            with pytest.raises((ValueError, TypeError)):
                call()
        return
    found, values = call()
    assert getattr(found, "_fields", None) == getattr(expected, "_fields", None)
    expected = list(map(np.asarray, expected if isinstance(expected, tuple) else [expected]))
    assert [(x.shape, x.dtype) for x in values] == [(x.shape, x.dtype) for x in expected]
    if name.startswith("fft") and not args[0].size:
        expected = [np.zeros_like(expected[0])]  # NumPy's irfft reads past an empty array.
    if library is not np:
        values, expected = invariants(name, values), invariants(name, expected)
    is_single = any(x.dtype.char in "fF" for x in args if isinstance(x, np.ndarray))
    for actual, wanted in zip(values, expected, strict=True):
        if wanted.dtype.kind in "fc":
            error = 5e-4 if is_single else 1e-9
            scale = max(1e-30, np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            scale = max(scale, 1) if name == "linalg.lstsq" else scale
            np.testing.assert_allclose(actual, wanted, rtol=error, atol=error * scale)
        else:
            np.testing.assert_array_equal(actual, wanted)


def compare_all(name, count, library):
    for seed in range(FIRST, FIRST + count):
        try:
            compare(name, seed, library)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise


@pytest.mark.parametrize("name", CASES)
def test_it_gives_numpys_answer(name):
    compare_all(name, COUNT, np)


@pytest.mark.parametrize("name", CASES)
def test_it_gives_numpys_answer_on_cupys_chunks(gpu, name):
    compare_all(name, COUNT // 10, pytest.importorskip("cupy"))
