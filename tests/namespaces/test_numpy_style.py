"""NumPy's style of call, on each namespace that carries NumPy's names."""

import numpy as np
import pytest

import prismo

from support import assert_same, bound, namespace_or_skip, sample, statements

SOURCES = """xp.sum(x, 0); xp.mean(x, 1, xp.float32); xp.max(x, 0, None, True); xp.any(x, 1)
    xp.std(x, ddof=1); xp.std(x, 0, None, None, 1); xp.var(x, 0, ddof=1); xp.var(a=x, axis=1)
    xp.zeros((2, 2), xp.int32); xp.ones(2, "float32"); xp.ones(2, dtype=np.float32)
    xp.empty(0, int); xp.full((2,), 7, xp.int8); xp.zeros(shape=2, dtype="i2", order="C")
    xp.zeros_like(x, xp.int8); xp.ones_like(x, shape=3); xp.full_like(x, 2, "int16")
    xp.eye(2, 3, 1, xp.float32); xp.eye(N=2, M=3, dtype="f4"); xp.arange(1, 7, 2, xp.int16)
    xp.arange(start=1, stop=4); xp.linspace(0, 1).astype("f4")
    xp.linspace(0, 1, 4, False, dtype="f4")
    xp.linspace(start=0, stop=1, num=3, dtype="f4"); xp.asarray([1, 2], xp.float32)
    xp.array([[1]], "i1"); x * xp.float32(2); xp.squeeze(x[None]); xp.sort(x, 0); xp.sort(x, None)
    xp.sort(x, axis=0, kind="stable"); xp.argsort(x, 0, "stable"); xp.reshape(x, (3, 2), "F")
    xp.reshape(x, -1); xp.clip(x, a_min=0, a_max=1); xp.clip(x, 0, 1, xp.empty_like(x))
    xp.count_nonzero(x, 0); xp.searchsorted(xp.sort(x[0]), x, "right"); xp.tensordot(x, x, 2)
    xp.take_along_axis(x, xp.argsort(x, 1), 1); xp.floor(x, xp.empty_like(x)); xp.round(x / 3, 1)
    xp.sign(x, xp.empty_like(x)); xp.matmul(x, x.T, xp.empty((2, 2), "f4")); xp.cumsum(x, 1)
    xp.concatenate((x, x), 1); xp.expand_dims(x, 0); xp.roll(x, 1, 1); xp.tanh(x, out=x)
    xp.fft.fft(x, 4, 0); xp.fft.rfftn(x, (2, 2), (0, 1)); xp.fft.fftshift(x, 1)
    xp.fft.fftfreq(4, 0.5).astype("f4"); xp.linalg.norm(x, 1, 0); xp.linalg.svd(x, False)[1]
    xp.linalg.svd(x, compute_uv=False); xp.linalg.pinv(x, 1e-3); xp.linalg.pinv(x, rcond=1e-3)
    xp.linalg.matrix_rank(x, tol=99); abs(xp.linalg.qr(x, "r")); xp.linalg.eigh(x @ x.T, "U")[0]
    xp.add.reduce(x, 1); xp.add.accumulate(x, 1); xp.multiply.outer(x[0], x[1])
    xp.divide.outer(x[0], x[1] + 9); (xp.add.at(x, ([0, 0], [1, 1]), 2), x)[1]"""


@pytest.fixture(
    params=["numpy", "mlx", *(pytest.param(t, marks=pytest.mark.gpu) for t in ("cupy", "cuda:0"))]
)
def carrier(request):
    return namespace_or_skip(request.param)


@pytest.mark.parametrize("source", statements(SOURCES))
def test_it_means_what_it_does_in_numpy(carrier, source):
    values = sample((2, 3), "float32")
    actual = eval(source, {"xp": carrier, "np": np, "x": carrier.asarray(values.copy())})
    assert prismo.namespace_of(actual) is bound(carrier)
    assert_same(actual, eval(source, {"xp": np, "np": np, "x": values}), rtol=1e-5, atol=1e-5)


def test_the_standard_s_meaning_wins(carrier):
    x = carrier.asarray([3, 1, 2], dtype=carrier.int8)
    assert carrier.clip(x, 2, 1000).dtype == carrier.int8
    assert_same(carrier.sort(x, descending=True), np.int8([3, 2, 1]))
    assert float(carrier.var(x * carrier.ones(3), correction=1)) == 1


def test_ufunc_methods_run_on_the_gpu_that_a_namespace_is_bound_to(two_gpus):
    first, second = two_gpus
    x = second.zeros(3, second.float32)
    second.add.at(x, second.asarray([0, 0, 2]), 1.5)
    results = second.add.reduce(x), second.add.accumulate(x), second.multiply.outer(x, x[:1])
    assert {prismo.device_of(y) for y in (x, *results)} == {prismo.Device("cuda:1")}
    assert_same(results, (np.float32(4.5), np.float32([3, 3, 4.5]), np.float32([[9], [0], [4.5]])))
    with pytest.raises(ValueError, match="got an array on GPU 1"):
        first.add.at(x, [0], 1)
