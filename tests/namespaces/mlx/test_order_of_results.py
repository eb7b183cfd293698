"""A result's axes lie in memory in NumPy's order, so the same reshapes of it are views."""

import itertools

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, sample, statements

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")

SOURCES = statements("""x * 2; 2 - x; -x; x > 0; x + x; x + c; c + x; x + c[0]; x * c[:, :1]; x + t
    x * host; x // 3; x[::-1, ::2] + 1; x[:, :1] * 2; x[1] ** 2; x[:0] + 1; x[None] + 1; x > 0.5
    xp.abs(x); xp.sqrt(x * x); xp.isnan(x); xp.maximum(x, t); xp.fmax(x, 1); xp.frexp(x)[1]
    xp.add(x, 1, dtype="float32"); xp.add(x, 1, order="C"); xp.add(c, 1, order="F"); x.clip(0, 1)
    xp.where(x > 0, x, 0); xp.where(x > 0, 1, 0); xp.where(c > 0, x, x); xp.select([x > 0], [x])
    xp.sum(x, axis=1); x.max(0); xp.mean(x, axis=-1, keepdims=True); xp.any(x > 0, axis=2)
    xp.count_nonzero(x, axis=1); xp.argmax(x, axis=1); xp.add.reduce(x, 1); xp.vecdot(x, x)
    xp.cumsum(x, 1); xp.cumulative_sum(x, axis=0); xp.sort(x, axis=1); xp.diff(x, axis=1)
    xp.roll(x, 1, axis=0); xp.roll(x, 1); xp.concat([x, x], axis=1); xp.concat([x, c])
    xp.stack([x, x], axis=1); xp.hstack([x, x]); xp.fft.fft(x, axis=1); xp.isclose(x, x)
    xp.broadcast_to(x[:, :1], x.shape) + 1; x[:1, :, :1] + c[:, :1].T[:, :, :1].T; (x * 2 + 1).T""")


def order(x):
    axes = sorted(range(x.ndim), key=lambda axis: -abs(x.strides[axis]))
    return [axis for axis in axes if x.shape[axis] > 1 and x.size]


def scope(library, dtype, axes):
    def laid_out(axes, seed):
        values = sample((3, 4, 5), dtype, seed).transpose(axes).copy()
        return library.asarray(values).transpose(*map(axes.index, range(3)))

    arrays = {"x": laid_out(axes, 0), "c": laid_out((0, 1, 2), 1), "t": laid_out((1, 0, 2), 2)}
    return arrays | {"xp": library, "host": np.asfortranarray(sample((3, 4, 5), dtype))}


@pytest.mark.parametrize("dtype", ["float32", "int16", "float64"])
@pytest.mark.parametrize("source", SOURCES)
def test_the_order_is_numpy_s(source, dtype):
    for axes in itertools.permutations(range(3)):
        with np.errstate(all="ignore"):
            expected = eval(source, scope(np, dtype, axes))
        actual = eval(source, scope(xp, dtype, axes))
        assert order(actual) == order(expected), axes
        np.testing.assert_allclose(prismo.to_numpy(actual), expected, rtol=1e-4, atol=1e-4)


def test_a_write_through_a_reshape_reaches_the_result_and_not_the_operand():
    def f(x):
        y = x.T * 2
        y.T.reshape(-1)[0] = 9
        y.reshape(-1)[1] = 8
        return x, y, y.ravel("K")

    values = sample((2, 3), "float32")
    for pair in zip(f(xp.asarray(values)), f(values), strict=True):
        assert_same(*pair)


def test_a_gradient_passes():
    def total(raw):
        return prismo.native(xp.sum((xp.asarray(raw).T ** 2)[1:]))

    assert mx.grad(total)(mx.ones((2, 2))).tolist() == [[0, 2], [0, 2]]
