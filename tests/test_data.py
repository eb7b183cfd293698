import numpy as np
import pytest

import prismo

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
