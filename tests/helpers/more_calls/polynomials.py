"""Polynomials and functional tools, and the names that are tested in files of their own."""

from . import m, v


def series(xp):
    return xp.polynomial.polynomial


def divisor(xp, x):
    return xp.asarray([2, 1, 1], dtype=x.dtype)


CALLS = {
    "piecewise": lambda xp, x: xp.piecewise(x, [x.real > 0, x.real > 1], [1, 2, 3]),
    "polyadd": lambda xp, x: xp.polyadd(v(x), v(x)[:2]),
    "polyder": lambda xp, x: xp.polyder(v(x).real * 1.0, 2),
    "polyint": lambda xp, x: xp.polyint(v(x), 2, [1, 2]),
    "polyint one constant": lambda xp, x: xp.polyint(v(x), 3, 2),
    "polysub": lambda xp, x: xp.polysub(v(x)[:2], v(x)),
    "polynomial polyval": lambda xp, x: series(xp).polyval(v(x), m(x)[:3] * 1.0),
    "polynomial polyval pairs": lambda xp, x: series(xp).polyval(m(x)[0], m(x), tensor=False),
    "polynomial polyvalfromroots": lambda xp, x: series(xp).polyvalfromroots(x, v(x)[:3]),
    "polynomial polyvander": lambda xp, x: series(xp).polyvander(x, 3),
}

READING = {
    "piecewise functions": lambda xp, x: xp.piecewise(x, [x.real > 0], [xp.flip, lambda y: y * y]),
    "poly": lambda xp, x: xp.poly(v(x)[:4]),
    "poly1d": lambda xp, x: (xp.poly1d(v(x)) * xp.poly1d(v(x)[:2]) + v(x)[:3]).coeffs,
    "polydiv": lambda xp, x: xp.polydiv(v(x), divisor(xp, x)),
    "polymul": lambda xp, x: xp.polymul(v(x), v(x)[::-1]),
    "polynomial as_series": lambda xp, x: xp.polynomial.polyutils.as_series([v(x), v(x)[:1]]),
    "polynomial polycompanion": lambda xp, x: series(xp).polycompanion(v(x)),
    "polynomial trimcoef": lambda xp, x: xp.polynomial.polyutils.trimcoef(v(x), 2),
    "polynomial trimseq": lambda xp, x: xp.polynomial.polyutils.trimseq(v(x)),
}

FACTORISATIONS = {
    "poly of a matrix": lambda xp, x: xp.poly(x.real),
    "polyfit": lambda xp, x: xp.polyfit(x[0].real, x, 1),
    "polyfit covariance": lambda xp, x: xp.polyfit(x[0].real, x[1], 1, w=x[2].real, cov=True),
    "roots": lambda xp, x: xp.roots(x[0]),
}

TESTED_APART = {
    "vectorize",  # test_functional.py
    # test_files.py
    *"frombuffer fromfile fromstring genfromtxt load loadtxt".split(),
    *"save savetxt savez savez_compressed".split(),
    # test_helpers.py
    *"array2string array_repr array_str base_repr binary_repr".split(),
    *"format_float_positional format_float_scientific testing".split(),
    *"asnumpy common_type get_array_module min_scalar_type mintypecode show_config".split(),
    *"""AxisError ComplexWarning ModuleDeprecationWarning RankWarning TooHardError Inf Infinity NAN
    VisibleDeprecationWarning NINF NZERO NaN PINF PZERO alltrue asfarray cumproduct in1d infty msort
    product round_ sometrue trapz""".split(),
}
