"""What the tables of calls leave out: `poly1d`, lists and scalars, and precision."""

import pickle

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, narrowed, statements

xp = namespace_or_skip("mlx")


def outcome(source, namespace):
    p, q = namespace.poly1d([0, 1.5, -2, 3], variable="z"), namespace.poly1d([2, 1])
    names = {"xp": namespace, "np": np, "p": p, "q": q, "x": namespace.asarray([1.0, 2.0, 4.0])}
    *steps, last = source.split(" then ")
    for step in steps:
        exec(step, names)
    return eval(last, names)


def assert_alike(actual, expected):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, np.poly1d):
        assert (type(actual), actual.variable) == (xp.poly1d, expected.variable)
        assert_alike(actual.coeffs, expected.coeffs)
    elif isinstance(expected, np.ndarray | np.number):
        assert (type(actual), xp.isscalar(actual)) == (type(xp.ones(1)), np.isscalar(expected))
        assert_same(actual, narrowed(expected), rtol=1e-6, atol=1e-6)
    else:
        assert actual == expected


@pytest.mark.parametrize(
    "source",
    statements("""p; p + q; p - p; 1 - p; p + [1, 2]; [1, 2] - p; p * q; 2 * p; p * x; p * x[1]
    p / 2; 3 / q; p / q; [1, 2, 3] / q; q / p; q**3; p**0; -p; +p; x * p; x + p; x - p; x / p
    x == p; p != x; p(2); p(x); p([1, 2]); p(q); q(p); xp.polyval([1, 2], q); xp.polyval([], x)
    p.deriv(); p.deriv(5); p.deriv(0); q.deriv(); p.integ(); q.integ(2, [1, 2]); q.integ(0)
    p / x[1]; p / xp.asarray(2); q ** xp.arange(3)[2]; xp.polyval([True], xp.poly1d([True, True]))
    xp.poly1d(x.astype('i1'))(xp.poly1d(x.astype('i1')))
    (len(p), p.order, p.o, p.c, p.coef, list(p)); (p[0], p[2], p[3], p[-1], q[9]); str(p); repr(q)
    (p == p + 0, p == q, p != q, p != p, p == 1, q == q.deriv(0)); xp.poly1d(p); xp.poly1d(0)
    xp.poly1d([]); xp.poly1d(np.poly1d([1, 2], variable="t")); xp.poly1d([1, 2], True)
    xp.poly1d([], True); xp.asarray(p); xp.polyadd(1, 2); xp.polysub(x, q); xp.polymul([0, 1], 2)
    xp.polydiv([1, 3, 2], [1, 1]); xp.polydiv([1, 0, 0, 1], [1, 0, 0]); xp.polydiv([4, 2], 2)
    xp.polydiv([1, 2], [1, 2, 3]); xp.polyder([1, 2, 3]); xp.polyder([1], 3); xp.polyint([])
    xp.poly([1j, -1j, 2]); xp.poly([1j, 2]); xp.poly([3]); xp.poly([]); p[4] = 7 then p
    p[0] = 7 then p; p.coeffs += 1 then p; r = xp.poly1d(x) then x[1] = 9 then r
    r = xp.poly1d(p) then r[0] = 9 then p; xp.polynomial.polynomial.polyval(2, [1, 2, 3])
    xp.polynomial.polynomial.polyvalfromroots(2, [1, 4]); xp.polynomial.polyutils.trimseq([1, 0])
    xp.polynomial.polyutils.as_series(x); xp.polynomial.polyutils.trimcoef([0, 0])"""),
)
def test_as_on_numpy_and_without_the_host_route(source):
    with prismo.no_host_fallback():
        actual = outcome(source, xp)
    assert_alike(actual, outcome(source, np))


@pytest.mark.parametrize(
    "source",
    statements("""p.roots; q.r; xp.roots([1, -3, 2]); xp.roots([0, 1, 0, 0]); xp.roots([0])
    xp.roots(p); xp.poly([[1, 2], [3, 4]]); xp.polyfit([0, 1, 2], [1, 3, 4], 1)
    xp.polyfit(x, x * x, x[0], 0.25, True)[:4]; xp.polyfit(x, x * x, 1, cov="unscaled")"""),
)
def test_what_needs_a_factorisation(source):
    assert_alike(outcome(source, xp), outcome(source, np))
    with prismo.no_host_fallback(), pytest.raises(prismo.HostFallbackError, match="factoris"):
        outcome(source, xp)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        *[(s, ValueError) for s in ("p**-1", "p**1.5", "p**x", "p[-1] = 1 then p", "p.deriv(-1)")],
        *[(s, ValueError) for s in ("p.integ(3, [1, 2])", "xp.poly1d([[1]])", "xp.poly([[1, 2]])")],
        *[
            (s, TypeError)
            for s in ("p**2.0", "hash(p)", "xp.polyval(1, x)", "xp.polyfit(x, [1], 1)")
        ],
        ("p.coeffs = x then p", AttributeError),
        ("xp.polyfit(x * xp.inf, x, 1)", np.linalg.LinAlgError),
        ("xp.polynomial.polynomial.polyvalfromroots(x, x, False)", ValueError),
        ("xp.polynomial.polynomial.polyvander(x, 2.0)", TypeError),
        ("xp.polynomial.polyutils.trimcoef(x, -1)", ValueError),
    ],
)
def test_a_bad_call_raises_as_on_numpy(source, error):
    for namespace in (np, xp):
        with np.errstate(all="ignore"), pytest.raises(error):
            outcome(source, namespace)


@pytest.mark.parametrize(
    "source",
    statements("""xp.polyval([0.1, 0.2], d); xp.polyval(d, 0.1); xp.polyadd(d, [0.1])
    xp.polymul([0.1], d); xp.polydiv(d, [0.1, 0.7])[0]; xp.polyint(d, 1, 0.1); xp.poly(d)
    xp.roots(d); xp.polyfit([0.1, 0.2, 0.7], d, 1); (xp.poly1d(d) * 0.1 + [0.1]).coeffs
    (xp.poly1d(d) / [0.1, 0.3])[1].coeffs; xp.polynomial.polynomial.polyval(0.1, d)
    xp.polynomial.polynomial.polyval(d, [0.1, 0.2])
    xp.polynomial.polyutils.as_series([d, [0.1]])[1]"""),
)
def test_beside_doubles_python_s_floats_keep_their_digits(source):
    actual, expected = (
        eval(source, {"xp": namespace, "d": namespace.asarray(np.array([0.3, 1.7, 0.9]))})
        for namespace in (xp, np)
    )
    assert_same(actual, expected, rtol=1e-14)


def test_a_fit_takes_large_integers_and_high_powers_without_rounding_them_first():
    times = 1_700_000_000 + np.arange(60)
    assert_same(xp.polyfit(xp.asarray(times), 3 * xp.arange(60), 1)[0], np.float32(3), rtol=1e-5)
    x = np.linspace(0, 1e7, 30, dtype="f4")
    assert_same(xp.polyfit(xp.asarray(x), x, 6)[-2], np.float32(1), rtol=1e-5)


def test_a_poor_fit_warns():
    with pytest.warns(xp.exceptions.RankWarning):
        xp.polyfit(xp.arange(3), xp.arange(3), 5)


def test_a_remainder_has_a_lower_degree_than_the_divisor_despite_rounding():
    u, v = [1000.1, 7.3, 11.9, 5.7], [0.7, 1.3]
    assert_same(xp.polydiv(u, v), narrowed(np.polydiv(u, v)), rtol=1e-5)


def test_a_polynomial_can_be_pickled():
    p = pickle.loads(pickle.dumps(xp.poly1d([1, 2], variable="t")))
    assert (p.coeffs.tolist(), p.variable) == ([1, 2], "t")
