"""Where an assignment's index repeats, the last value wins, in whatever order a device writes."""

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
scatter = pytest.importorskip("prismo.namespaces.mlx._core._scatter")


@pytest.fixture(autouse=True)
def _writes_in_a_random_order(monkeypatch):
    """MLX's CPU kernel writes in order, and would hide the fault."""
    assign, rng = mx.array.__setitem__, np.random.default_rng(0)

    def shuffled(data, key, values):
        if type(key) is tuple and key and all(isinstance(part, mx.array) for part in key):
            key = mx.broadcast_arrays(*key)
            order, rest = mx.array(rng.permutation(key[0].size)), data.shape[len(key) :]
            values = mx.broadcast_to(values, key[0].shape + rest).reshape(-1, *rest)[order]
            key = tuple(part.reshape(-1)[order] for part in key)
        assign(data, key, values)

    monkeypatch.setattr(mx.array, "__setitem__", shuffled)


def test_the_stand_in_does_write_out_of_order():
    data = scatter.scattered(mx.zeros(1), [mx.zeros(99, mx.int32)], mx.arange(99.0))
    assert data.item() != 98


@pytest.mark.parametrize("length", [5, 5000])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float32", "complex64"])
@pytest.mark.parametrize(
    "line",
    [
        *("x[i, 0] = v", "x[i.tolist(), 1] = v", "x[i, j] = v", "x[i] = v[:, None]"),
        "x[i] = v[:3]",
        *("x.T[j, i] = v", "x[::-1][i, 1:] = v[:, None]", "x[i[:, None], j] = v", "x.flat[i] = v"),
        *("x[[1, 1 - len(x)], 0] = v[:2]", "x[:2, j] = v", "xp.put(x, i, v)", "x[i, j] += v"),
        "xp.put_along_axis(x, j.reshape(1, -1)[:, :9] + xp.zeros((len(x), 1), int), v[:9], 1)",
        "x[i, xp.asarray([False, True, False])] = v",
    ],
)
def test_the_last_value_wins(line, dtype, length):
    def program(xp):
        rng = np.random.default_rng(1)
        i, j, v = (xp.asarray(rng.integers(-n, n, 40)) for n in (4, 3, 2))
        x = xp.zeros((length, 3), dtype=dtype)
        exec(line, {"xp": xp, "x": x, "i": i, "j": j, "v": v.astype(dtype)})
        return x

    assert_same(program(xp), program(np))


@pytest.mark.parametrize("unit", [1.0, 1j])
def test_only_the_last_value_has_a_gradient(unit):
    def total(raw):
        x = xp.zeros(2) * unit
        x[xp.asarray([0, 1, 0])] = xp.asarray(raw) * unit
        return prismo.native(xp.sum(xp.real(x / unit) * xp.asarray([2.0, 3.0])))

    assert mx.grad(total)(mx.ones(3)).tolist() == [0, 3, 2]
