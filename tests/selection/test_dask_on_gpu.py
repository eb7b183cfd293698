"""Dask arrays whose chunks are CuPy's."""

import numpy as np
import pytest

import prismo
from prismo import Device, nn

from gpus import need_cupy, upload
from support import assert_same, namespace_or_skip, sample

VALUES = sample((4, 6), "float32")


@pytest.fixture(params=[0, 1])
def number(request):
    namespace_or_skip(f"cuda:{request.param}")
    return request.param


@pytest.fixture
def x(gpu, number):
    with prismo.use(f"cuda:{number}"):
        yield namespace_or_skip("dask").from_array(upload(VALUES, number), chunks=2) + 1


def test_it_comes_to_the_host(x):
    for values in (prismo.to_numpy(x), prismo.transfer(x, "numpy"), prismo.to_numpy(x, copy=True)):
        assert type(values) is np.ndarray
        assert_same(values, VALUES + 1)
    assert_same(x.sum(), (VALUES + 1).sum())


@pytest.mark.parametrize("target", ["cuda:0", "cuda:1", "mlx", "strict"])
def test_it_goes_to_any_backend(x, target):
    moved = prismo.transfer(x, xp := namespace_or_skip(target))
    assert prismo.namespace_of(moved) is xp
    assert_same(moved, VALUES + 1)


def test_it_is_on_the_device_of_its_chunks(x, number):
    gpu = Device("gpu", "cuda", number)
    assert prismo.device_of(x) == prismo.device_info(x).device == gpu
    assert prismo.memory_info(x).total == prismo.memory_info(gpu).total
    assert prismo.namespace_of(x) is prismo.namespace("dask")
    assert prismo.device_of(x.map_blocks(need_cupy().asnumpy, meta=VALUES[:0])) == Device.CPU


def test_as_a_target_it_puts_the_chunks_on_its_gpu(x, number):
    moved = prismo.transfer(VALUES, x)
    assert moved.compute(scheduler="synchronous").device.id == number
    assert_same(moved + x, 2 * VALUES + 1)


def test_synchronize_waits_for_its_gpu(x, number, activity):
    prismo.synchronize(x)
    assert set(activity.waits) == {number}


def test_the_maximum_has_a_gradient(x):
    assert_same(nn.max_backward(1, x, axis=1), nn.max_backward(1, VALUES, axis=1))


def test_a_convolution_stays_on_its_gpu(x):
    images, w = x.reshape(2, 1, 2, 6), x[:2, :2].reshape(1, 1, 2, 2)
    found = nn.conv2d(images, w)
    assert prismo.device_of(found) == prismo.device_of(x)
    assert_same(found, nn.conv2d(*map(prismo.to_numpy, (images, w))))


def test_random_programs_keep_their_chunks_on_the_gpu(gpu):
    namespace_or_skip("dask")
    import dask_programs

    # Every further dtype would be another set of kernels to build.
    upload = need_cupy().asarray
    runs = (dask_programs.run(seed, upload=upload, dtypes=["float64"]) for seed in range(16))
    assert sum(map(len, runs)) > 50
