"""`clip` on every backend, against Python's own numbers and NumPy's promotion."""

import math
from functools import partial

import numpy as np
import pytest

import prismo

from fusing import explained, need_compiler
from support import INTEGERS, assert_same, namespace_or_skip

xp = prismo.namespace("numpy")


def edges(dtype):
    """The limits of every integer dtype, and their neighbours, as far as this one holds them."""
    limits = [limit for name in INTEGERS for limit in (np.iinfo(name).min, np.iinfo(name).max)]
    values = sorted({limit + step for limit in limits for step in (-1, 0, 1)})
    return np.array([v for v in values if np.iinfo(dtype).min <= v <= np.iinfo(dtype).max], dtype)


def expected(x, low, high):
    """For integer bounds. None if one of them excludes every value of the dtype."""
    given = x, -math.inf if low is None else low, math.inf if high is None else high
    values, low, high = (np.array(v.tolist() if hasattr(v, "dtype") else v, object) for v in given)
    if np.any(low > np.iinfo(x.dtype).max) or np.any(high < np.iinfo(x.dtype).min):
        return None
    return np.array(
        np.frompyfunc(lambda v, a, b: min(max(v, a), b), 3, 1)(values, low, high), x.dtype
    )


def on_dask(x, low, high):
    dask = namespace_or_skip("dask")
    x, low, high = (dask.asarray(v) if type(v) is np.ndarray else v for v in (x, low, high))
    return dask.clip(x, low, high).compute(scheduler="synchronous")


def on(target, x, low, high):
    other = namespace_or_skip(target)
    x, low, high = (other.asarray(v) if type(v) is np.ndarray else v for v in (x, low, high))
    return prismo.to_numpy(other.clip(x, low, high))


@pytest.fixture(
    params=[
        pytest.param(xp.clip, id="numpy"),
        pytest.param(on_dask, id="dask"),
        pytest.param(partial(on, "mlx"), id="mlx"),
        pytest.param(partial(on, "cupy"), id="cupy", marks=pytest.mark.gpu),
    ]
)
def clip(request):
    return lambda *given: np.asarray(request.param(*given))


@pytest.fixture
def check(clip):
    def check(x, low, high):
        before = repr((x, low, high))
        if (values := expected(x, low, high)) is None:
            with pytest.raises(OverflowError, match=f"no value of {x.dtype} meets the bound"):
                clip(x, low, high)
        else:
            assert_same(clip(x, low, high), values)
        assert repr((x, low, high)) == before

    return check


@pytest.fixture(params=["numpy", "mlx", pytest.param("cupy", marks=pytest.mark.gpu)])
def carrier(request):
    return namespace_or_skip(request.param)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bounds_of_every_integer_dtype(dtype, check):
    x, limits = edges(dtype), np.iinfo(dtype)
    for other in INTEGERS:
        bound = edges(other)
        low, high = bound[bound <= limits.max][:, None], bound[bound >= limits.min][:, None]
        check(x, low, None)
        check(x, None, high)
        check(x, low[:3], high[-3:])
        check(x, bound[:, None], None)
        check(x, None, bound[:, None])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int64", "uint64"])
@pytest.mark.parametrize(
    "bound",
    [
        *(3, -1, 2**63 + 1, 2**70, -(2**70), True),
        *(np.int8(-3), np.int32(300), np.uint64(2**64 - 2), np.True_),
        *(np.array(-300, "i2"), np.array(2**63 + 1, "u8"), np.array([[True], [False]])),
        *([[1], [300]], ((-1,), (2**63 + 1,)), [[2**70], [5]], [[5], [-(2**70)]]),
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


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64"])
@pytest.mark.parametrize(
    ("low", "high"),
    [
        (0.5, 2.5),
        (1, 2.5),
        (None, -0.5),
        (300.5, None),
        (-1000, math.inf),
        (math.nan, 2),
        (0, math.nan),
        ([0.5, 1, math.nan], 2**70),
        (np.float32(0.5), None),
        (np.array([0.5, -1, 300], "f2"), np.array(2000, "i2")),
        (np.array([[0.25], [np.nan]], "f4"), 2),
        (None, np.array([0.1, 0.2, -1e300])),
    ],
    ids=lambda bound: "".join(repr(bound).split()),
)
def test_a_float_bound_makes_floats_of_integers(dtype, low, high, clip):
    x = np.array([0, 3, 100]).astype(dtype)
    found = clip(x, low, high)
    assert found.dtype.kind == "f"
    low, high = (v if v is None else np.asarray(v, float) for v in (low, high))
    np.testing.assert_array_equal(found, np.clip(x.astype(float), low, high))


def test_promotion_is_that_of_the_arrays(clip):
    x = np.array([0, 3], "i1")
    assert_same(clip(x, np.array(0.5, "f2"), 2), np.array([0.5, 2], "f2"))
    assert_same(clip(x, np.array(0.5, "f4"), np.array(2.1)), np.array([0.5, 2.1]))
    assert_same(clip(x > 0, np.array(-1, "i2"), 0), np.array([0, 0], "i2"))
    assert_same(clip(x > 0, 2, 300), np.array([2, 2]))
    assert_same(clip(x > 0, True, None), np.array([True, True]))
    assert_same(clip(x > 0, None, None), x > 0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_keep_their_dtype_and_nans(dtype, clip):
    x, low = np.array([0, np.nan, 9, 1], dtype), np.array([0.5, 0, 0, np.nan])
    for high in (2, np.float64(2), np.full(4, 2), [2] * 4):
        assert_same(clip(x, low, high), np.array([0.5, np.nan, 2, np.nan], dtype))
    assert_same(clip(x, None, math.nan), np.full(4, np.nan, dtype))


def test_out_takes_the_result_unless_that_would_truncate_it(carrier):
    x, out = carrier.asarray([0, 3]), carrier.zeros(2, dtype=carrier.float32)
    assert carrier.clip(x, 0.5, 2.5, out=out) is out
    assert out.tolist() == [0.5, 2.5]
    with pytest.raises(TypeError):
        carrier.clip(x, 0.5, 2.5, out=x)
    assert x.tolist() == [0, 3]
    high = carrier.asarray([2, 2])
    assert carrier.clip(x, 1, high, out=high).tolist() == [1, 2]


def test_numpys_spellings_promote_any_bound(carrier):
    x, wide = carrier.asarray([0, 3], dtype=carrier.int8), carrier.asarray([300, -300])
    assert carrier.clip(x, a_min=0.5, a_max=2.5).tolist() == x.clip(0.5, 2.5).tolist() == [0.5, 2.5]
    assert carrier.clip(x, a_min=wide, a_max=None).tolist() == [300, 3]
    assert x.clip(wide, 400).tolist() == [300, 3]
    assert_same(carrier.clip(x, a_min=-1000, a_max=1000), np.int8([0, 3]))
    assert carrier.all(carrier.isnan(carrier.clip(x, a_min=math.nan, a_max=1)))
    with pytest.raises(OverflowError):
        carrier.clip(x, a_min=1000, a_max=None)


def test_dask_computes_nothing_early():
    dask = namespace_or_skip("dask")
    bound = dask.arange(4).map_blocks(lambda x: pytest.fail("computed"), meta=np.empty(0, "u8"))
    assert dask.clip(dask.arange(4, dtype="i1"), bound, bound).dtype == "i1"
    assert dask.clip(dask.arange(4, dtype="i1"), bound, bound * 1.5).dtype == "f8"


@pytest.mark.parametrize(
    ("dtype", "other"), [("i8", "i4"), ("i8", "u8"), ("u8", "i1"), ("i1", "i8"), ("i4", "u1")]
)
def test_fused_calls_give_the_same(dtype, other):
    need_compiler()
    x, bound = edges(dtype), edges(other)
    bound = bound[(bound >= np.iinfo(dtype).min) & (bound <= np.iinfo(dtype).max)][:, None]

    def pairs(bound):
        scalars = [(-(2**70), 2**70), (np.dtype(other).type(1), 9)]
        return [(bound, None), (None, bound), (bound[:-2], bound[2:]), ([1], None), *scalars]

    found, _ = explained(lambda x, bound: [xp.clip(x, *pair) for pair in pairs(bound)], x, bound)
    assert_same(tuple(found), tuple(expected(x, *pair) for pair in pairs(bound)))
    assert_same(explained(lambda x: xp.clip(x, 0.5, 2.5), x)[0], np.clip(x, 0.5, 2.5))
    with pytest.raises(OverflowError):
        explained(lambda x: xp.clip(x, 2**70), x)


@pytest.mark.parametrize("bound", [1 + 0j, [1j], "1", [1, None, 1]], ids=repr)
def test_a_bound_is_a_real_number(bound, clip):
    with pytest.raises(TypeError):
        clip(np.arange(3), bound, None)


def test_a_bound_in_the_other_byte_order():
    bound = np.array([-5, 2], np.dtype("int64").newbyteorder())
    assert_same(xp.clip(np.uint8([1, 1]), bound), np.uint8([1, 2]))
