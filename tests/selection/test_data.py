import importlib

import numpy as np
import pytest

import prismo
from prismo import _runtimes

from support import DTYPES, assert_same, namespace_or_skip, sample


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 4)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES)
def test_to_numpy_keeps_dtype_shape_and_values(any_xp, dtype, shape):
    expected = sample(shape, dtype)
    values = prismo.to_numpy(any_xp.flip(any_xp.asarray(expected)))
    assert type(values) is np.ndarray
    assert_same(values, np.flip(expected))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_copy_is_writable_and_independent(any_xp, dtype):
    x = any_xp.ones(3, dtype=getattr(any_xp, dtype))
    prismo.to_numpy(x, copy=True)[0] = 5
    assert prismo.to_numpy(x).tolist() == [1, 1, 1]


@pytest.mark.parametrize("target", ["numpy", "strict", "mlx"])
def test_host_memory_is_shared_by_default(target):
    x = namespace_or_skip(target).arange(5)
    assert np.shares_memory(prismo.to_numpy(x), prismo.to_numpy(x, copy=False))


def test_copy_false_raises_where_nothing_can_be_shared():
    for x in ([1.0], namespace_or_skip("dask").ones(1)):
        with pytest.raises(ValueError, match="copy"):
            prismo.to_numpy(x, copy=False)


def test_to_numpy_takes_numbers_and_nothing_else():
    assert_same(prismo.to_numpy([[1, 2]]), np.array([[1, 2]]))
    assert_same(prismo.to_numpy(np.float32(2)), np.array(2, "f4"))
    for junk in ("1", None, {1: 2}):
        with pytest.raises(TypeError, match="takes an array or numbers"):
            prismo.to_numpy(junk)


def test_native_gives_other_libraries_arrays_back():
    x = np.ones(1)
    assert prismo.native(x) is x
    with pytest.raises(TypeError, match="takes an array"):
        prismo.native([1.0])


def test_synchronize_takes_any_target_and_leaves_values_alone(any_xp):
    x = any_xp.ones(2) + 1
    prismo.synchronize(x, any_xp, [x, (x,)], any_xp.sum(x), "cpu", prismo.Device.CPU, None)
    prismo.synchronize()
    assert prismo.to_numpy(x).tolist() == [2, 2]
    with pytest.raises(ValueError, match="unknown target"):
        prismo.synchronize("metl")


def test_synchronize_computes_a_dask_array():
    computed = []

    def note(block):
        computed.append(block.size)
        return block

    x = namespace_or_skip("dask").ones(6, chunks=2).map_blocks(note, meta=np.ones(0))
    prismo.synchronize(x)
    assert computed == [2, 2, 2]


TARGETS = ["numpy", "strict", "mlx", "dask", pytest.param("cupy", marks=pytest.mark.gpu)]


def awkward_arrays(dtype):
    values = sample((3, 4), dtype)
    frozen = values.copy()
    frozen.flags.writeable = False
    records = np.zeros(3, [("pad", "u1"), ("value", dtype)])
    records["value"] = values[:, 0]
    return [
        *(values[1, 2, ...], values[1, 2], values[:0], values[::2, 1::2], values[::-1, ::-1]),
        *(values.T, frozen, np.broadcast_to(values[0], (2, 4)), records["value"]),
        values.astype(values.dtype.newbyteorder(">"))[::-1],
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("target", TARGETS[1:])
def test_transfer_takes_any_numpy_array(target, dtype):
    xp = namespace_or_skip(target)
    for values in awkward_arrays(dtype):
        x = prismo.transfer(values, target)
        assert prismo.namespace_of(x).__name__.partition("[")[0] == xp.__name__
        assert x.dtype == getattr(xp, dtype)
        assert_same(x, np.array(values, dtype))


@pytest.mark.parametrize("target", TARGETS)
def test_transfer_between_every_pair_of_backends(any_xp, target):
    xp = namespace_or_skip(target)
    for dtype in DTYPES:
        values = sample((3, 4), dtype)
        if values.dtype.kind in "iu":
            values[0, :2] = np.iinfo(dtype).min, np.iinfo(dtype).max
        elif dtype != "bool":
            values[0] = np.nan, -np.inf, -0.0, 0.1
        whole = any_xp.asarray(values)
        for key in [(0, 2), (slice(0, 0), ...), (slice(None, None, -2), slice(1, None)), ...]:
            x = whole[key]
            moved = prismo.transfer(x, xp)
            assert (moved is x) == (xp is any_xp)
            assert prismo.device_of(moved) == prismo.device_of(xp)
            assert_same(moved, values[key])
            assert prismo.to_numpy(moved).tobytes() == values[key].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("target", TARGETS)
def test_a_transferred_array_is_writable_and_independent(any_xp, target, dtype):
    x = any_xp.asarray(np.ones(3, dtype))
    moved = prismo.transfer(x, namespace_or_skip(target))
    moved[0] = 5
    x[1] = 7
    expected = [[5, 7, 1]] * 2 if moved is x else [[1, 7, 1], [5, 1, 1]]
    assert [prismo.to_numpy(array).tolist() for array in (x, moved)] == expected


@pytest.mark.parametrize("target", TARGETS)
def test_raw_mlx_arrays_can_be_read_and_moved(target):
    mlx, xp = namespace_or_skip("mlx"), namespace_or_skip(target)
    mx = importlib.import_module("mlx.core")
    lazy = (mx.arange(6).reshape(2, 3) + 1)[:, ::-1]
    for raw, expected in [
        (lazy, np.array([[3, 2, 1], [6, 5, 4]], "i4")),
        (mx.array(np.array([0.1]), mx.float64), np.array([0.1])),
    ]:
        assert_same(raw, expected)
        assert_same(prismo.transfer(raw, xp), expected)
    assert type(prismo.transfer(lazy, "mlx")) is type(mlx.ones(1))


def test_transfer_gives_lists_the_targets_default_dtype_and_refuses_other_things(any_xp):
    for data in ([[0.5, 1]], 0.5):
        x = prismo.transfer(data, any_xp)
        assert (x.dtype, prismo.to_numpy(x).tolist()) == (any_xp.ones(1).dtype, data)
    for junk in ("1", None, ["a"]):
        with pytest.raises(TypeError, match="transfer takes an array or numbers"):
            prismo.transfer(junk, any_xp)


def test_an_array_as_the_target_gives_its_own_device():
    xp = namespace_or_skip("strict")
    like = xp.ones(2, device=xp.Device("device1"))
    for x in (np.ones(2), xp.ones(2)):
        assert_same(prismo.transfer(x, like) + like, np.full(2, 2.0))


@pytest.mark.parametrize("copy", [False, True])
def test_what_cupy_hands_over_by_dlpack_is_dense_and_what_it_takes_is_its_own(two_gpus, copy):
    values, xp = sample((3, 4), "float32"), two_gpus[1]
    for key in (np.s_[...], np.s_[::-1, ::2], np.s_[0::-1]):
        x = xp.asarray(values)[key]
        exported = _runtimes.cupy.export(x, copy)
        assert exported.flags.c_contiguous
        assert min(exported.strides) > 0
        assert not copy or exported.data.mem is not x.data.mem
        adopted = _runtimes.cupy.adopt(exported, xp, None)
        assert adopted.device.id == 1
        assert adopted.data.ptr != exported.data.ptr
        assert_same(adopted, values[key])


def test_transfer_to_and_between_gpus(activity):
    for values in awkward_arrays("float32"):
        x = prismo.transfer(values, "cuda:1")
        assert x.device.id == 1
        assert_same(x, np.array(values, "f4"))
    activity.waits.clear()
    assert prismo.transfer(x, "cuda:1") is prismo.transfer(x, x) is x
    assert activity.waits == []
    assert [prismo.transfer(x, target).device.id for target in ("cuda:0", "cupy")] == [0, 0]
    assert activity.waits == [1, 1]
