"""`clip` of integers, against Python's own numbers."""

import math
from functools import partial

import numpy as np
import pytest

import prismo
from prismo.namespaces import _clip

from fusing import explained, need_compiler
from support import INTEGERS, assert_same, namespace_or_skip

xp = prismo.namespace("numpy")


def edges(dtype):
    """The limits of every integer dtype, and their neighbours, as far as this one holds them."""
    limits = [limit for name in INTEGERS for limit in (np.iinfo(name).min, np.iinfo(name).max)]
    values = sorted({limit + step for limit in limits for step in (-1, 0, 1)})
    return np.array([v for v in values if np.iinfo(dtype).min <= v <= np.iinfo(dtype).max], dtype)


def expected(x, low, high):
    def one(value, low, high):
        value = min(max(value, low), high)
        return int(min(max(value, np.iinfo(x.dtype).min), np.iinfo(x.dtype).max))

    given = x, -math.inf if low is None else low, math.inf if high is None else high
    given = (np.array(v.tolist() if hasattr(v, "dtype") else v, object) for v in given)
    return np.array(np.frompyfunc(one, 3, 1)(*given), x.dtype)


def on_dask(x, low, high):
    dask = namespace_or_skip("dask")
    x, low, high = (dask.asarray(v) if type(v) is np.ndarray else v for v in (x, low, high))
    return dask.clip(x, low, high).compute(scheduler="synchronous")


def on(target, x, low, high):
    other = namespace_or_skip(target)
    # MLX has no float16, and takes such a bound from NumPy.
    x, low, high = (
        other.asarray(v) if type(v) is np.ndarray and v.dtype != "f2" else v for v in (x, low, high)
    )
    return prismo.to_numpy(other.clip(x, low, high))


@pytest.fixture(
    params=[
        pytest.param(xp.clip, id="numpy"),
        pytest.param(partial(_clip.clip, np), id="plain"),
        pytest.param(on_dask, id="dask"),
        pytest.param(partial(on, "mlx"), id="mlx"),
        pytest.param(partial(on, "cupy"), id="cupy", marks=pytest.mark.gpu),
    ]
)
def check(request):
    def check(x, low, high):
        before = repr((x, low, high))
        assert_same(np.asarray(request.param(x, low, high)), expected(x, low, high))
        assert repr((x, low, high)) == before

    return check


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bounds_of_every_integer_dtype(dtype, check):
    x = edges(dtype)
    for other in INTEGERS:
        bound = edges(other)[:, None]
        check(x, bound, None)
        check(x, None, bound)
        check(x, bound[:-2], bound[2:])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
@pytest.mark.parametrize(
    "bound",
    [
        *(3, -1, 2**63 + 1, 2**70, -(2**70), True, 2.5, -math.inf, 1e30),
        *(np.int8(-3), np.int32(300), np.uint64(2**64 - 2), np.float32(2**63), np.True_),
        *(np.array(-300, "i2"), np.array(2**63 + 1, "u8"), np.array([[True], [False]])),
        *([[1], [300]], ((-1,), (2**63 + 1,)), [[2**70], [-(2**70)]], [[0.5], [2**62 + 1]]),
        *(np.array([[-np.inf], [-2.5], [300], [6e4], [np.inf]], name) for name in ("f2", "f4")),
        np.array([[-(2.0**63)], [2.0**63 - 1024], [2.0**63], [2.0**64]]),
    ],
    ids=lambda bound: "".join(repr(bound).split()),
)
def test_every_form_of_bound(dtype, bound, check):
    check(edges(dtype), bound, None)
    check(edges(dtype), None, bound)


def test_0_d_and_empty_arrays_and_crossed_or_absent_bounds(check):
    check(np.array(7), np.array(1, "i4"), np.array(5, "u1"))
    check(np.zeros(0, "i8"), np.zeros(0, "i4"), 5)
    check(np.arange(5), np.full(5, 3, "i4"), np.int8(1))
    check(np.arange(5), None, None)


def test_numpys_out_and_read_only_bounds():
    out, low = np.empty(3, "i8"), np.broadcast_to(np.int64(1), 3)
    xp.clip(np.array([0, 2, 9]), low, np.full(3, 5, "i4"), out=out)
    assert out.tolist() == [1, 2, 5]


def test_the_plain_code_keeps_a_float_dtype_and_nans():
    x, low = np.array([0, np.nan, 9, 1], "f4"), np.array([0.5, 0, 0, np.nan])
    assert_same(_clip.clip(np, x, low, np.float64(2)), np.array([0.5, np.nan, 2, np.nan], "f4"))


def test_dask_computes_nothing_early():
    dask = namespace_or_skip("dask")
    bound = dask.arange(4).map_blocks(lambda x: pytest.fail("computed"), meta=np.empty(0, "u8"))
    assert dask.clip(dask.arange(4, dtype="i1"), bound, bound * 1.5).dtype == "i1"


@pytest.mark.parametrize(
    ("dtype", "other"), [("i8", "i4"), ("i8", "u8"), ("u8", "i1"), ("i1", "i8"), ("i4", "u1")]
)
def test_fused_calls_give_the_same(dtype, other):
    need_compiler()
    x, bound = edges(dtype), edges(other)[:, None]

    def pairs(bound):
        scalars = [(-(2**70), 2**70), (2**70, None), (None, -(2**70)), (np.dtype(other).type(1), 9)]
        return [(bound, None), (None, bound), (bound[:-2], bound[2:]), ([1], None), *scalars]

    found, _ = explained(lambda x, bound: [xp.clip(x, *pair) for pair in pairs(bound)], x, bound)
    assert_same(tuple(found), tuple(expected(x, *pair) for pair in pairs(bound)))


def test_a_complex_number_is_no_bound():
    with pytest.raises(TypeError):
        xp.clip(np.arange(3), 1 + 0j)
