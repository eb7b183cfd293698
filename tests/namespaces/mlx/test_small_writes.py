"""A write to a small part of a large array costs that part."""

import operator

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")
mx = pytest.importorskip("mlx.core")
engine = pytest.importorskip("prismo.namespaces.mlx._core._engine")
writes = pytest.importorskip("prismo.namespaces.mlx._core._writes")

SHAPE = (512, 512)


@pytest.fixture(autouse=True)
def _same_threshold_on_every_device(monkeypatch):
    monkeypatch.setattr(writes, "LARGE", 2**17)


def settle():
    prismo.synchronize()
    mx.synchronize(engine.stream)


def check(step, dtype):
    """Run a loop on both libraries, and see that MLX never holds a second copy of the array."""
    expected = sample(SHAPE, dtype)
    x = xp.asarray(expected)
    noise = mx.array(np.random.default_rng(0).random(2**19, "f4"))
    settle()
    # A device that keeps up with Python can let go of what it has read just in time, by luck.
    busy = mx.sort(noise, stream=engine.stream)
    engine.evaluate(busy, wait=False)
    before = mx.get_active_memory()
    mx.reset_peak_memory()
    for i in range(1, 8):
        step(xp, x, i)
        step(npx, expected, i)
    settle()
    assert mx.get_peak_memory() - before < expected.nbytes / 2
    assert_same(x, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow and or xor lshift rshift matmul".split()
)
def test_every_in_place_operator(name):
    def step(xp, x, i):
        other = xp.eye(4, dtype=x.dtype) * 2 if name == "matmul" else 2
        x[i : i + 2, :4] = getattr(operator, f"__i{name}__")(x[i : i + 2, :4], other)

    check(step, "float32" if name == "truediv" else "int32")


STATEMENTS = """
x[i, :] += 1
x[:, i] += x[:, i - 1]
x[i, 3] += 1
x[np.int64(i)] += 1
x[xp.argmax(xp.arange(i))] += 1
x[i : i + 9 : 2, ::-1] *= 2
x[i] = x[i - 1]
x[i] = x[i - 1] * 2 + x[i + 1]
x[i, 0], x[0, i] = x[0, i], x[i, 0]
row = x[i]; row += 1
x.T[i] += 1
xp.reshape(x, (-1,))[i::513] += 1
xp.reshape(x[1:], (-1, 7))[i] += 1
xp.reshape(x[1:], (-1, 7))[i : i + 3, :2] += 1
xp.reshape(x[:, 2:], (512, 5, -1))[i : i + 2, 1:3] += 1
kept = xp.sum(x[i]); x[i] = 0; x[0, 0] = kept
x[i] = xp.take(x, xp.asarray([0]), axis=0)[0]
x[[i, -i]] += 1
x[:, [i, -i]] += 1
x[[i, -i], 3] = 1
x[[i, -i], [0, 1]] += 1
x[1:][xp.asarray([i, -i]), ::2] = x[0, ::2]
x[i, x[i] == 1] = 2
x[xp.asarray(i)] += 1
""".strip().splitlines()


@pytest.mark.parametrize("dtype", ["float32", "int64", "complex64"])
@pytest.mark.parametrize("statement", STATEMENTS)
def test_every_way_to_write(statement, dtype):
    check(lambda xp, x, i: exec(statement, {"np": np, "xp": xp, "x": x, "i": i}), dtype)


def test_indices_that_are_part_of_the_array():
    def step(xp, x, i):
        x[x[0, :2], i] = 3

    check(step, "int32")


def test_only_a_small_write_to_a_large_array_that_was_read_waits(monkeypatch):
    x, small, waits = xp.zeros(SHAPE), xp.zeros((64, 64)), []
    monkeypatch.setattr(mx, "synchronize", waits.append)
    x[0] = 1
    x[[1, 2]] = small[0, 0]
    small[0] += 1
    x[1:] += x[:-1]
    x[3] = 1
    assert not waits
    x[np.int64(0)] += 1
    assert len(waits) == 1


def test_what_was_read_before_a_write_keeps_its_values():
    x = xp.zeros(SHAPE)
    host, raw, copy, lazy = prismo.to_numpy(x[0]), prismo.native(x[0]), +x[0], x + 0
    x[0] += 1
    assert (x[0, 0], host[0], raw[0].item(), copy[0], lazy[0, 0]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("factor", [1.0, 1 + 2j])
def test_a_small_write_inside_a_transformation(factor):
    def part(xp, x):
        return xp.reshape(x[1:], (-1, 7))[1:4, :2]

    def loss(raw):
        x = xp.asarray(raw) * factor
        x[0] *= 2
        part(xp, x)[...] *= 3
        return prismo.native(xp.sum(xp.real(x)))

    weights = np.ones(SHAPE, "f4")
    weights[0], part(npx, weights)[...] = 2, 3
    assert_same(mx.grad(loss)(mx.ones(SHAPE)), weights)
    assert_same(mx.vmap(loss)(mx.ones((2, *SHAPE))), np.full(2, weights.sum()))
