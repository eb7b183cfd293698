"""Ufuncs, mathematical functions and statistics at their edges, beside NumPy."""

import math
import pickle

import numpy as np
import pytest

import prismo

from numpy_calls import leaves
from support import INTEGERS, assert_same, namespace_or_skip, narrowed, quietly, sample, statements

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
UFUNCS = [n for n in dir(np) if isinstance(vars(np).get(n), np.ufunc) and hasattr(xp, n)]
UFUNCS = [name for name in UFUNCS if getattr(np, name).signature is None]


def floats(dtype, count=2000):
    """Of every size, with the special ones."""
    info, bits = np.finfo(dtype), np.random.default_rng(0).bytes(count * np.dtype(dtype).itemsize)
    drawn = np.frombuffer(bits, dtype)
    special = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny]
    return np.concatenate([np.array(special, dtype), drawn[np.isfinite(drawn)]])


def normal(values):
    """Metal flushes smaller numbers to 0."""
    return ~(abs(values) < np.finfo(values.dtype).tiny) | (values == 0)


@pytest.mark.parametrize("name", UFUNCS)
def test_a_ufunc_has_numpy_s_attributes(name):
    ours, theirs = getattr(xp, name), getattr(np, name)
    assert isinstance(ours, xp.ufunc)
    for key in ("identity", "nargs", "nin", "nout", "signature"):
        assert getattr(ours, key) == getattr(theirs, key)
    assert ours.types == [loop for loop in theirs.types if not set(loop) & set("gGOmM")]
    assert pickle.loads(pickle.dumps(ours.reduceat)) is ours.reduceat


def test_other_functions_are_no_ufuncs():
    assert not any(isinstance(f, xp.ufunc) for f in (xp.sum, np.add, xp.ones(1), len))


def test_resolved_dtypes_are_those_of_the_results():
    assert xp.divide.resolve_dtypes((xp.int64, int, None)) == (xp.float32,) * 3
    assert xp.add.resolve_dtypes((xp.float64, xp.int8, None)) == (xp.float64,) * 3
    assert xp.add.resolve_dtypes((None, xp.int8, None), reduction=True) == (xp.int64,) * 3


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_floats_come_apart_and_together_exactly(dtype):
    x = floats(dtype)
    x = x[normal(x)]
    assert_same(xp.frexp(xp.asarray(x)), np.frexp(x))
    powers = np.random.default_rng(1).integers(-290, 290, x.size) >> (dtype == "float16") * 3
    powers[:10] = 2**40
    for name, operands in {"ldexp": (x, powers), "spacing": (x,)}.items():
        expected = quietly(getattr(np, name), *operands)
        actual = prismo.to_numpy(getattr(xp, name)(*map(xp.asarray, operands)))
        assert_same(actual[normal(expected)], expected[normal(expected)])


def test_gradients_pass_through_frexp_and_ldexp():
    def there_and_back(raw):
        return prismo.native(xp.sum(xp.ldexp(*xp.frexp(xp.asarray(raw))) ** 2))

    assert mx.grad(there_and_back)(mx.array([3.0, -0.25])).tolist() == [6, -0.5]


def test_logaddexp2_shares_its_gradient_between_equal_operands():
    gradient = mx.grad(lambda raw: prismo.native(xp.logaddexp2(xp.asarray(raw), 1.5)))
    assert gradient(mx.array(1.5)).item() == pytest.approx(0.5)


def test_i0_and_logaddexp2_are_accurate():
    x = np.linspace(-91, 91, 4001, dtype="f4")
    assert_same(xp.i0(xp.asarray(x)), narrowed(np.i0(x.astype("f8"))), rtol=1e-6)
    y = np.float32([0, 1, -150, 300, np.inf, -np.inf, np.nan])
    expected = quietly(np.logaddexp2, y, y[:, None])
    assert_same(xp.logaddexp2(y, xp.asarray(y[:, None])), expected, rtol=1e-6, atol=1e-30)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_divisors_and_bits_over_the_whole_range(dtype):
    info, fibonacci = np.iinfo(dtype), [1, 1]
    while sum(fibonacci[-2:]) <= info.max:
        fibonacci.append(sum(fibonacci[-2:]))
    drawn = np.random.default_rng(0).integers(info.min, info.max, 20, dtype)
    x = np.concatenate([np.array([0, 1, 6, info.min, info.max, *fibonacci[-2:]], dtype), drawn])
    assert_same(xp.bitwise_count(xp.asarray(x)), np.bitwise_count(x))
    for name in ("gcd", "lcm"):
        assert_same(getattr(xp, name).outer(xp.asarray(x), x), getattr(np, name).outer(x, x))


@pytest.mark.parametrize("name", ["add", "minimum", "subtract", "floor_divide"])
def test_reduceat_takes_spans_of_any_length(name):
    rng = np.random.default_rng(0)
    x, starts = rng.integers(1, 99, (2, 131)), rng.integers(0, 131, 40)
    x[:, ::2] = 1
    with prismo.no_host_fallback():
        actual = getattr(xp, name).reduceat(xp.asarray(x), xp.asarray(starts), -1)
    assert_same(actual, getattr(np, name).reduceat(x, starts, -1))


def test_a_long_span_does_not_drift():
    assert_same(xp.add.reduceat(xp.full(10**6, 0.1), [0, 1]), np.float32([0.1, 99999.9]), rtol=1e-6)


@pytest.mark.parametrize("kind", ["ones", "counts", "huge", "tiny", "mask"])
@pytest.mark.parametrize("name", ["quantile", "nanquantile"])
def test_weighted_quantiles_pick_numpy_s_elements_at_ties_too(name, kind):
    rng = np.random.default_rng(0)
    x, counts = np.float32(rng.normal(size=(6, 20))), rng.integers(0, 4, (6, 20))
    x[1, 3:9] = x[2] = np.nan
    weights = {
        "ones": np.ones(20, "f4"),
        "counts": counts,
        "huge": counts.astype("u8") << 62,
        "tiny": np.float32(counts * 2.0**-120),
        "mask": counts > 0,
    }[kind]
    for q in ([n / 20 for n in range(21)], np.float32(np.arange(21) / 20)):
        options = {
            "axis": 1,
            "method": "inverted_cdf",
            "weights": np.broadcast_to(weights, x.shape),
        }
        expected = quietly(getattr(np, name), x, q, **options)
        with prismo.no_host_fallback():
            assert_same(getattr(xp, name)(xp.asarray(x), q, **options), expected)


@pytest.mark.parametrize("weights", [[1, -1, 1], [0, 0, 0], [1, math.inf, 1], [1, math.nan, 1]])
def test_weights_that_make_no_distribution_are_refused(weights):
    with pytest.raises(ValueError, match="weights"):
        xp.quantile(xp.arange(3), 0.5, method="inverted_cdf", weights=weights)


def test_a_mask_is_no_place_to_partition_at():
    with pytest.raises(ValueError, match="kth"):
        xp.partition(xp.arange(3), [True])


AS_NUMPY = """xp.histogram(xp.float32(np.arange(11) / 10), 10)
    xp.histogram(x, 3, (xp.min(x), 2)); xp.histogram(x, 3, weights=x + 9j, density=True)
    xp.interp(x, [0, 1], [inf, 7]); xp.interp(x, [0, 1], [7, -inf])
    xp.interp(x, [0, 1], [inf, inf])
    xp.interp(x, [-inf, 0, inf], [1, 2, 3]); xp.interp(x, [0, 1], [complex(inf, 1), 2j])
    xp.interp([nan, inf, -inf], [0, 1], [2, 3], 4, 5); xp.interp(x, [0, 0, 1, 1], [1, 2, 3, 4])
    xp.interp(xp.float32([1e-30]), [0, 2e-30], [0, 1e30]); xp.interp([nan, 0, 1, 2], [1], [5], 3, 9)
    xp.quantile(xp.arange(11), xp.float32([0.1, 0.7]), method="higher")
    xp.nanquantile(xp.float32(np.arange(100_001) > 70_000), [0.7, 0.700005])
    xp.unwrap(xp.float32([0, 4, inf, 1])); xp.unwrap([0, 3, 0, 9, 5], 1, period=5)
    xp.nanmax(x, initial=nan); xp.nanmin(xp.float32([nan, 1]), where=[True, False], initial=nan)
    xp.sum(u, initial=0.5); xp.sum(u, initial=1000); xp.max(u, initial=np.int64(255))
    xp.hypot.reduce(-x[:1]); xp.gcd.reduce([-4])
    xp.sum(xp.float16([6e4] * 2), out=xp.ones((), "f4"))
    xp.power(u.astype(int), u.astype(int) - 2, out=xp.zeros(3, int), where=u >= 2)
    xp.add(1, 2, where=u < 999); xp.add(u, 1, out=(None,))
    xp.modf(x, out=(x * 1, None))
    xp.logical_not(m := u > 1, out=m, where=m); xp.round(xp.complex64([complex(inf, 1.26)]), 1)
    xp.corrcoef(x * 1e30); xp.corrcoef(x * 1e-30); xp.cov(x + 4e6); xp.unwrap(u > 1)
    xp.digitize(x, xp.float32([nan, nan])); xp.fmod(xp.int8([-128, 5]), 3.0)
    xp.clip(u, 2, 300, dtype="i2"); xp.clip(x, 0, 1, out=x * 0, where=x < 2)
    xp.clip(x, 0, 1, out=x.astype(int), casting="unsafe")
    xp.cumulative_sum(u, out=xp.zeros(4, "f4"), include_initial=True)
    (xp.add.at(u, [0, 0, 1], -1), u)[1]; (xp.maximum.at(u, [0], -1), u)[1]
    (xp.subtract.at(w := u.astype("u8"), u > 1, -1), w)[1]; xp.unwrap(u.astype(int), period=-6)
    xp.gradient(u, xp.uint8([9, 4, 1])); xp.gradient(u, xp.int8([-100, 100, 120]), edge_order=2)
    xp.cov(x[:, :1], x[:1, :2], rowvar=False); xp.ediff1d(u, np.uint8(9))"""


def given(library):
    x, u = library.asarray(sample((2, 5), "f4")), library.asarray(np.uint8([1, 200, 3]))
    return {"xp": library, "np": np, "x": x, "u": u, "inf": math.inf, "nan": math.nan}


@pytest.mark.parametrize("source", statements(AS_NUMPY))
def test_edges_and_options(source):
    expected = leaves(quietly(eval, source, given(np)))
    with prismo.no_host_fallback():
        actual = leaves(eval(source, given(xp)))
    assert_same(tuple(actual), narrowed(tuple(expected)), rtol=1e-6)


def test_python_floats_are_not_rounded_on_their_way_to_doubles():
    doubles = xp.zeros(1, "f8")
    assert xp.add([0.1], 0, dtype="f8").item() == xp.sum([0.1], dtype="f8").item() == 0.1
    assert (
        xp.add([0.1], doubles, out=doubles).item() == xp.add.outer([0.1], doubles * 0).item() == 0.1
    )


REFUSED = {
    TypeError: """xp.add(u, 1, where=u); xp.sum(u, where=u); xp.mean(x, where=x)
    xp.sum(u, initial=[1])
    xp.add(u, x[0, :3], casting="no"); xp.add(x, x, x, out=x); xp.divmod(x, 1, out=x)
    xp.add(x, 1, dtype="f4", signature="ff->f"); xp.equal.reduce(u); xp.divide.reduce(u, dtype=int)
    xp.modf(x, x, u[:1].astype(int) + x.astype(int)); xp.add.reduceat(u, x[0]); xp.ufunc()
    xp.add(u, 1.5, casting="equiv"); xp.add(u, 1.5, dtype="u1"); xp.unwrap(x * 1j)
    xp.nan_to_num(x, False, 1j)
    xp.cov(x, dtype=int); xp.clip(u, 0.5, 2, dtype=int); xp.packbits(u, bitorder=1)
    xp.gcd(x, 1); xp.ldexp(x, x); xp.i0(x * 1j); xp.packbits(x); xp.unpackbits(u > 1)
    xp.argmax(x, 0, x[0]); xp.nanmean(x, dtype=int); xp.nanvar(x, 1, out=u[:2])
    xp.round(x[0, :3], 1, u)
    xp.interp(x, [0, 1], [0, 1], 1j); xp.partition(u, 0.5); xp.histogramdd(x, ["auto"] * 5)""",
    ValueError: """xp.add(x, 1, casting="any"); xp.divmod(x, 1, out=(x,)); xp.sin.reduce(x)
    xp.divmod.accumulate(x); xp.divmod.at(x, [0], 1); xp.sin.outer(x, x); xp.add.reduceat(u, 0)
    xp.add.accumulate(x, None); xp.add(x, 1, out=x[0], where=x > 0)
    xp.packbits(u, bitorder="middle")
    xp.unpackbits(u, count=-25); xp.quantile(u, 0.5, weights=u); xp.quantile(u, [[[0.5]]])
    xp.sort(u, kind="stable", stable=True); xp.partition(u, 0, kind="quicksort")
    xp.isin(u, u, kind="hash"); xp.isin(x, u, kind="table"); xp.histogram_bin_edges(u, weights=x)
    xp.nanargmax(x * 1j * nan); xp.histogramdd(u, [0.5]); xp.clip(x, a_min=0, a_max=1, min=0)
    xp.bincount(x)
    xp.apply_over_axes(lambda a, axis: a.sum(), x, 0)""",
    IndexError: "xp.add.reduceat(u, [3]); xp.add.reduceat(u, xp.asarray([-1]))",
    OverflowError: "xp.max(u, initial=-1); xp.min(u, initial=inf); xp.add(u, 300, out=u)",
}


@pytest.mark.parametrize(
    ("error", "source"), [(error, s) for error, text in REFUSED.items() for s in statements(text)]
)
def test_what_numpy_refuses_is_refused_and_changes_nothing(error, source):
    for library in (np, xp):
        names = given(library)
        with pytest.raises(error):
            quietly(eval, source, names)
        assert_same((names["x"], names["u"]), (given(np)["x"], given(np)["u"]))


def test_a_share_in_float32_picks_what_the_same_in_doubles_does():
    x, percents = np.arange(100), np.arange(101)
    for method in ("inverted_cdf", "higher"):
        actual = xp.percentile(xp.asarray(x), xp.asarray(percents, "f4"), method=method)
        assert_same(actual, np.percentile(x, percents, method=method))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_running_total_takes_a_0d_array_for_a_vector(dtype):
    assert xp.cumulative_sum(xp.asarray(3, dtype), include_initial=True).tolist() == [0, 3]
