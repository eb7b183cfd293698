"""Host data with strides that NumPy calls contiguous, because they are never used."""

import pickle

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import prismo

from support import DTYPES, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")

LAYOUTS = {
    "reversed row": lambda a: a[None][::-1],
    "reversed column": lambda a: a[:, None][:, ::-1],
    "reversed element": lambda a: a[:1][::-1],
    "reversed middle axis": lambda a: a.reshape(2, 1, 3)[:, ::-1],
    "reversed and empty": lambda a: a.reshape(2, 3)[::-1, ::-1][:0],
    "part of an item": lambda a: as_strided(a, (1, 6), (3, a.itemsize)),
    "packed record": lambda a: np.array([(a[0], 0)], [("a", a.dtype), ("b", "u1")])["a"],
    "huge stride": lambda a: as_strided(a, (1, 6), (2**50, a.itemsize)),
}


def assigned(values):
    x = xp.zeros(values.shape, dtype=values.dtype)
    x[...] = values
    return x


WAYS_IN = {
    "transfer": lambda a: prismo.transfer(a, "mlx"),
    "asarray": xp.asarray,
    "asarray of a list": lambda a: xp.asarray([xp.zeros(a.shape, dtype=a.dtype), a])[1],
    "from_dlpack": xp.from_dlpack,
    "right operand": lambda a: xp.zeros(a.shape, dtype=a.dtype) + a,
    "left operand": lambda a: a + xp.zeros(a.shape, dtype=a.dtype),
    "argument": lambda a: xp.concat([a]),
    "fill value": lambda a: xp.full(a.shape, a),
    "assignment": assigned,
    "pickle": lambda a: pickle.loads(pickle.dumps(xp.asarray(a))),
    "loader of a pickle": lambda a: xp.zeros(1).__reduce__()[0](a),
}


@pytest.mark.parametrize("way", WAYS_IN)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_unused_strides_do_not_matter(layout, way):
    for dtype in DTYPES:
        values = LAYOUTS[layout](sample(6, dtype))
        assert_same(WAYS_IN[way](values), values)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_unused_strides_of_an_index_array(layout):
    indices, expected = LAYOUTS[layout](np.arange(6)), sample(6, "float32")
    x = xp.asarray(expected)
    assert_same(x[indices], expected[indices])
    assert_same(xp.take(x, indices), expected[indices])
    mask = LAYOUTS[layout](np.arange(6) % 2 == 0)
    y = xp.zeros(mask.shape, dtype=xp.bool)
    x[indices] = expected[indices] = 9
    y[mask] = True
    assert_same((x, y), (expected, mask))


def test_unused_strides_of_a_result_from_the_host():
    doubles = xp.flip(xp.asarray(np.arange(6.0)[None]), axis=0)
    assert_same(xp.astype(doubles, xp.float32), np.arange(6, dtype="f4")[None])
    reversed_row = xp.flip(xp.asarray([[3, 1, 3]]), axis=0)
    assert_same(xp.asarray(prismo.to_numpy(reversed_row)), np.array([[3, 1, 3]]))
    assert_same(xp.unique_inverse(reversed_row).inverse_indices, np.array([[1, 0, 1]]))
