"""Integers that float32 would round, such as times, are compared, binned and subtracted exactly."""

from fractions import Fraction

import numpy as np
import pytest

import prismo

from numpy_calls import leaves
from support import assert_same, namespace_or_skip, narrowed, statements

xp = namespace_or_skip("mlx")
START = 1_700_000_000
TIMES = START + np.cumsum(np.random.default_rng(0).integers(1, 9, 60))

ON_DEVICE = """xp.histogram(t, 7); xp.histogram(t, 4, (s + 10.5, s + 99.5), density=True)
    xp.histogram(t, [s + 0.5, s + 30.5, s + 100.0]); xp.histogram(t, t[::9], density=True)
    xp.histogram(t - t[0] + 2**24 - 99, 9); xp.histogram(xp.append(t, 0 * t[0]), 3, (s, s + 90))
    xp.histogram(t, [-xp.inf, s + 50.5, 1e30]); xp.histogram(t[:1], 2)[0]
    xp.histogramdd(t[:, None], 2); xp.histogramdd([t, y], (3, 2), density=True)
    xp.histogram2d(t, y, 3); xp.histogram2d(y, t, 4, [(-1, 1), (s, s + 101)])
    xp.histogram2d(t, t[::-1], [s + 0.5, s + 99.5, s + 200.0])
    xp.digitize(t, [s + 9.5, s + 40.0]); xp.digitize(t, [s + 99.0, s + 9.5, -1e30], True)
    xp.digitize([s + 29.5, float(t[3]), xp.nan, -xp.inf, 1e30], t); xp.digitize(s + 29.5, t[::-1])
    xp.digitize([float(t[3])], t, True); xp.digitize(t, xp.float32([s, s + 128, s + 256]))
    xp.interp(t, [s + 0.5, s + 200.5], [0, 1]); xp.interp(s + 29.5, t, y)
    xp.interp([s + 9.25, s - 1.0, xp.inf], t, y, 7, 8); xp.interp(xp.float32([s + 128]), t, y)
    xp.interp(t, xp.float32([s, s + 256]), [0, 1])
    xp.interp(t[3:9] + 1, xp.append(0, t), xp.r_[0, y])
    xp.interp(t, [0, 7, 11], [1, 5, 2], period=24); xp.interp(t, [0.5, 2.0], [1, 5], period=xp.pi)
    xp.isclose(t, s + 29.5, 0, 3); xp.isclose(t, t[::-1], 0, 40); xp.isclose(s + 0.5, t, 0, 9)
    xp.isclose(t, xp.float32([s + 128]), 0, 5); xp.isclose(t, [float(n) for n in t + 1], 0, 0.5)
    xp.isclose(t, xp.complex64([s + 128 + 1j]), 0, 5); xp.allclose(t, t.astype("f4"), 0)
    xp.array_equal(t, t.astype("f4")); xp.array_equal(t, [float(n) for n in t])
    xp.array_equiv(t[:1], float(t[0] + 1)); xp.array_equiv(t[:1], float(t[0]))
    xp.gradient(xp.append(0 * t[0], t)); xp.gradient(y, t, edge_order=2); xp.ptp(t)
    xp.gradient(y, [float(n) for n in t]); xp.trapezoid(y, [float(n) for n in t])
    xp.var(t * (y > 0), where=y > 0); xp.std(t, mean=s + 100.25); xp.nanvar(t, mean=t[:1])
    xp.mean(signed); xp.mean(signed, where=signed != 0); xp.average(signed); xp.nanmean(signed)
    xp.fmod(-t.astype(int), 7.0); xp.median(signed[:2]); xp.nanmedian(signed[:2])
    xp.float_power(-1, t)
    xp.unwrap(t.astype("i8"), period=6); xp.unwrap(xp.append(0, signed), period=360.0)"""

ON_HOST = """xp.histogram(t, "auto"); xp.setdiff1d(t, t.astype("f4"))
    xp.intersect1d(t, [float(t[3]), s + 0.5], return_indices=True)
    xp.setdiff1d(t, [float(t[3])]); xp.setxor1d(t[1:], t[:-1]); xp.union1d(t, t + 1)"""


def given(library, dtype):
    t, y = library.asarray(TIMES.astype(dtype)), library.asarray(np.float32(np.sin(TIMES)))
    signed = library.asarray([2**40 + 1, -(2**40), 2**30 + 5, -(2**30)])
    return {"xp": library, "t": t, "s": START, "y": y, "signed": signed}


def assert_as_numpy(source, dtype):
    expected, actual = (leaves(eval(source, given(library, dtype))) for library in (np, xp))
    for ours, theirs in zip(actual, expected, strict=True):
        if isinstance(theirs, bool):
            assert ours is theirs
        else:
            assert_same(ours, narrowed(theirs), rtol=2e-6, atol=1e-6)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
@pytest.mark.parametrize("source", statements(ON_DEVICE))
def test_times_give_what_numpy_gives_in_doubles(source, dtype):
    with prismo.no_host_fallback():
        assert_as_numpy(source, dtype)


@pytest.mark.parametrize("source", statements(ON_HOST))
def test_so_they_do_where_the_shape_depends_on_them(source):
    assert_as_numpy(source, "int64")


@pytest.mark.parametrize("name", ["union1d", "setxor1d"])
def test_a_set_whose_members_float32_would_merge_is_refused(name):
    with pytest.raises(ValueError, match="cannot tell apart"):
        getattr(xp, name)(xp.asarray(TIMES), xp.asarray([0.5]))


@pytest.mark.parametrize(
    ("start", "dtype"), [(START * 10**9 + 1, "i8"), (-(2**63), "i8"), (2**64 - 250, "u8")]
)
def test_integers_too_large_even_for_doubles(start, dtype):
    t = xp.asarray([start + n for n in range(0, 250, 5)], dtype=dtype)
    assert xp.histogram(t, 2)[0].tolist() == xp.histogramdd([t], 2)[0].tolist() == [25, 25]
    assert xp.histogram(t, 2, (start + 5, start + 20))[0].tolist() == [2, 2]
    assert xp.histogram(t[:1], 2)[0].tolist() == [0, 1]
    assert xp.interp(t[:3] + 1, t, xp.arange(50) * 5).tolist() == [1, 6, 11]
    assert xp.gradient(t).tolist() == [5] * 50
    assert xp.isclose(t[:3], t[1], 0, 4).tolist() == [False, True, False]
    assert float(xp.mean(t)) == pytest.approx(start, rel=1e-6)
    phases = [float((start + n) % Fraction(2.7)) for n in (0, 5, 10)]
    expected = np.float32(np.interp(phases, [0, 1], [0, 1], period=2.7))
    assert_same(xp.interp(t[:3], [0, 1], [0, 1], period=2.7), expected, atol=1e-6)


def test_differences_span_the_whole_range():
    ends = xp.asarray([-(2**63), 2**63 - 1])
    assert xp.interp(xp.asarray([0]), ends, [0, 2]).tolist() == [1]
    assert xp.gradient(ends).tolist() == [2.0**64] * 2
    assert (xp.median(ends).item(), xp.mean(ends).item()) == (-0.5, -0.5)
    assert xp.quantile(ends, 0.75).item() == 2.0**62


@pytest.mark.parametrize("name", "mean median cumsum std nanvar divide add.reduce".split())
def test_an_output_of_doubles_gets_their_precision(name):
    found = []
    for library in (np, xp):
        t, function = library.asarray(TIMES), eval(f"xp.{name}", {"xp": library})
        operands = (t, 7) if name == "divide" else (t,)
        found.append(function(*operands, out=library.empty(function(*operands).shape, "f8")))
    assert_same(found[1], found[0], rtol=1e-14)


def test_lists_of_numpy_s_doubles_stay_doubles():
    knots = list(TIMES + 0.5)
    for call in (lambda xp, t: xp.interp(t, knots, t % 7), lambda xp, t: xp.digitize(t, knots)):
        assert_same(call(xp, xp.asarray(TIMES)), call(np, TIMES), rtol=1e-6, atol=1e-6)
