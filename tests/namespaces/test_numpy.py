import pickle
from operator import attrgetter

import array_api_compat.numpy as compat
import numpy as np
import pytest

import prismo

from support import assert_same, quietly

xp = prismo.namespace("numpy")


def test_all_but_the_repairs_are_array_api_compats_own_objects():
    replaced = {name for name in compat.__all__ if getattr(xp, name) is not getattr(compat, name)}
    wrong_here = {"acosh"} if np.isnan(quietly(np.acosh, complex(0, np.nan)).imag) else set()
    widened = {n for n in replaced if vars(getattr(xp, n)).get("__wrapped__") is getattr(compat, n)}
    assert replaced - widened == {"clip", "expm1", "fft", "finfo", "linalg", "tanh"} | wrong_here
    # Only where array-api-compat has narrowed NumPy's signature.
    assert not [name for name in widened if getattr(compat, name) is getattr(np, name)]


@pytest.mark.parametrize("given", [np.float32, np.dtype("c8"), np.ones(1, "f4"), np.complex64(1)])
def test_finfo_gives_python_floats(given):
    info = xp.finfo(given)
    fields = (info.eps, info.max, info.min, info.smallest_normal)
    assert set(map(type, fields)) == {float}
    assert fields == (2.0**-23, (2 - 2.0**-23) * 2.0**127, -info.max, 2.0**-126)
    assert (info.bits, info.dtype, info.nmant) == (32, np.float32, 23)
    assert info == pickle.loads(pickle.dumps(xp.finfo(xp.float32)))


def test_clip_leaves_its_bounds_alone():
    low, high = np.array([-1000, 1]), np.broadcast_to(np.array(1000), 2)
    assert_same(xp.clip(np.array([-5, 0], "i1"), low, high), np.array([-5, 1], "i1"))
    assert low.tolist() == [-1000, 1]


@pytest.mark.parametrize("name", ["expm1", "tanh"])
def test_a_repaired_function_is_called_like_numpys(name):
    ours, theirs = getattr(xp, name), getattr(np, name)
    for x in ([0.5, 1], 0.5j, np.complex64(1 + 2j), np.arange(6).reshape(2, 3).T * (0.1 + 0.2j)):
        assert type(ours(x)) is type(theirs(x))
        assert_same(ours(x), theirs(x))
    out = np.empty(1, complex)
    assert ours([1j], out=out) is out


@pytest.mark.parametrize(
    "name",
    """sign nonzero matrix_transpose unique_all unique_inverse fft.fft fft.rfftn linalg.pinv
    linalg.matrix_rank linalg.matrix_transpose""".split(),
)
def test_a_list_does_for_an_array(name):
    function, rows = attrgetter(name)(xp), [[2.0, 0], [1, -3]]
    assert_same(function(rows), function(np.array(rows)))
