"""Mathematical functions, the ufuncs' options and methods, statistics and sets."""

from more_calls import m, other, v

METHODS = """averaged_inverted_cdf closest_observation higher interpolated_inverted_cdf
    median_unbiased normal_unbiased weibull""".split()


def weights(xp, x):
    return (xp.arange(x.size).reshape(x.shape) * 7 + 1) % 4


def into(call, *dtypes):
    """For a call with outputs: what it returns, and they."""

    def run(xp, x):
        outs = tuple(xp.ones(x.shape, dtype or x.dtype) for dtype in dtypes)
        return call(xp, x, outs), outs

    return run


def reduceat(name):
    return lambda xp, x: getattr(xp, name).reduceat(
        xp.resize(x, (2, 11)), [0, 7, 7, 2, 3, 10, 1], 1
    )


CALLS = {
    **{
        n: lambda xp, x, n=n: getattr(xp, n)(x)
        for n in "bitwise_count frexp packbits sort_complex".split()
    },
    **{n: lambda xp, x, n=n: getattr(xp, n)(x, other(xp, x)) for n in ("gcd", "lcm", "logaddexp2")},
    **{
        f"{n}.reduceat": reduceat(n)
        for n in "add bitwise_or fmin gcd logical_and maximum multiply subtract".split()
    },
    **{
        f"{n}.reduce axes": lambda xp, x, n=n: getattr(xp, n).reduce(x, None, keepdims=True)
        for n in "bitwise_and fmin gcd hypot logaddexp2 logical_xor".split()
    },
    **{
        f"quantile {n}": lambda xp, x, n=n: xp.quantile(m(x), [0, 0.3, 0.5, 1], 1, method=n)
        for n in METHODS
    },
    **{
        f"{n} weights": lambda xp, x, n=n, q=q: getattr(xp, n)(
            x, q, method="inverted_cdf", weights=weights(xp, x) + 0.5
        )[()]
        for n, q in {"quantile": [0, 0.25, 1], "percentile": 50, "nanquantile": 0.5}.items()
    },
    "quantile weights axis": lambda xp, x: xp.quantile(
        m(x), [0, 0.5, 1], 0, method="inverted_cdf", keepdims=True, weights=weights(xp, m(x)[:, 0])
    ),
    "quantile ends": lambda xp, x: xp.quantile(x, [0, 1]),
    "add casting": lambda xp, x: xp.add(x, x.astype("f4") if x.itemsize < 2 else x, casting="no"),
    "add signature": lambda xp, x: xp.add(x, 1, signature="FF->F"),
    "add unsafe": lambda xp, x: xp.add(weights(xp, x) * 1.5, 1, dtype=x.dtype, casting="unsafe"),
    "apply_over_axes": lambda xp, x: xp.apply_over_axes(xp.sum, x[None], [0, -1]),
    "divmod out": into(lambda xp, x, o: xp.divmod(x, 2, out=o, where=x != 1), None, "f4"),
    "equal dtype": lambda xp, x: xp.equal(x, 1.0, dtype=bool),
    "equal.reduce": lambda xp, x: (xp.equal.reduce(m(x) != 0), xp.less.reduce(m(x), dtype=bool)),
    "float_power": lambda xp, x: xp.float_power(abs(x), weights(xp, x).astype("u1")),
    "frexp out": into(lambda xp, x, o: xp.frexp(x, None, o[0]), "i8"),
    "i0": lambda xp, x: xp.i0(x)[()],
    "ldexp": lambda xp, x: xp.ldexp(x, weights(xp, x) - 2),
    "mean dtype": lambda xp, x: xp.mean(xp.nan_to_num(m(x).real, True, 0) * 3, 0, "i4"),
    "modf out": into(lambda xp, x, o: xp.modf(x, *o), "f4", "c8"),
    "nanmax initial": lambda xp, x: xp.nanmax(m(x), 1, initial=1, where=m(x) != 2),
    "packbits options": lambda xp, x: xp.packbits(xp.resize(x, (11, 2)), 0, "little"),
    "remainder.reduce where": lambda xp, x: xp.remainder.reduce(m(x), initial=99, where=m(x) != 0),
    "spacing": lambda xp, x: xp.spacing(x.astype(x.dtype if x.dtype.kind in "fc" else "f4")) * 1e4,
    "subtract.reduce where": lambda xp, x: xp.subtract.reduce(m(x), initial=9, where=m(x) != 1),
    "unpackbits": lambda xp, x: xp.unpackbits(x if x.itemsize < 3 else xp.packbits(x != 0, -1)),
    "unpackbits options": lambda xp, x: [
        xp.unpackbits(xp.packbits(m(x) != 0, 1), 0, n, "little") for n in (3, -3, 99)
    ],
    "unwrap period": lambda xp, x: xp.unwrap(weights(xp, x) * 3 - 4, period=6),
    "var mean": lambda xp, x: xp.var(m(x), 1, mean=xp.mean(m(x), 1, keepdims=True)),
    "var no freedom": lambda xp, x: xp.var(v(x), ddof=9),
}

READING = {
    "nanquantile hazen": lambda xp, x: xp.nanquantile(m(x), [0.1, 0.5], 1, method="hazen"),
    "real_if_close": lambda xp, x: (xp.real_if_close(x), xp.real_if_close(x, 0.9e9)),
}

ON_HOST = {
    "intersect1d indices": lambda xp, x: xp.intersect1d(x, v(x)[::-2], return_indices=True),
    "setxor1d": lambda xp, x: xp.setxor1d(x, xp.uint8([0, 1, 9])),
}

TESTED_APART = {"ufunc"}
