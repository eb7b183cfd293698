"""`piecewise` and `vectorize`, beside NumPy's."""

import math

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, narrowed, sample, statements

xp = namespace_or_skip("mlx")
VALUES = sample((2, 3), "float32", 1)


def outcome(source, namespace):
    return eval(source, {"xp": namespace, "math": math, "x": namespace.asarray(VALUES)})


@pytest.mark.parametrize(
    "source",
    statements("""xp.piecewise(x, [x > 0], [lambda y: y - y.mean()])
    xp.piecewise(x, [x > 0, x > 99], [lambda y, k, n: y * k + n, lambda y, k, n: 1 / 0], 2, n=1)
    xp.piecewise(x[0], x[0] > 0, [1, 2]); xp.piecewise(x[0], [True, False, True], [abs])
    xp.piecewise(x[0], [[0, 1, 0], [0, 2, 2]], [5, abs, 7]); xp.piecewise(x, True, [abs, 2])
    xp.piecewise(x, False, [1, lambda y: y * y.ndim]); xp.piecewise(x, [True, False], [abs])
    xp.piecewise(3, [True, False], [lambda y: 2 * y, 1]); xp.piecewise(3.0, False, [1, 2])
    xp.piecewise(x[:0], [x[:0] > 0], [abs]); xp.piecewise(xp.arange(3), [[1, 1, 0]], [2.7])
    xp.piecewise(x, xp.stack([x > 0, x < 0]), xp.asarray([1, 2, 3]))
    xp.piecewise(x[0], [xp.asarray(False), xp.asarray(True)], [1, 2])
    xp.piecewise(x[0], list(x[0] > 0), [1, 2])"""),
)
def test_piecewise_gives_each_function_its_own_elements_on_the_device(source):
    with prismo.no_host_fallback(allow_conversion=False):
        actual = outcome(source, xp)
    assert_same(actual, narrowed(outcome(source, np)), rtol=1e-6)


@pytest.mark.parametrize(
    "source",
    statements("""xp.vectorize(lambda a, b: a - b if a > b else a + b)(x, [1, 2, 0])
    xp.vectorize(math.erf)(x); xp.vectorize(math.floor)(x); xp.vectorize(xp.sin)(x)
    xp.vectorize(lambda a: a > 0)(x); xp.vectorize(lambda a: a * 1j)(x); xp.vectorize(abs)(-2.5)
    xp.vectorize(divmod)(x, 2); xp.vectorize(lambda a: a / 3)(xp.arange(4))
    xp.vectorize(abs, [xp.int8])(x); xp.vectorize(abs, "f")(x[:0]); xp.vectorize(otypes="i")(abs)(x)
    xp.vectorize(lambda a, b=0: a + b, cache=True)(x, b=x[0])
    xp.vectorize(lambda a, p: xp.polyval(p, a), excluded=[1])(x, x[0])
    xp.vectorize(lambda a, p: a * isinstance(p, xp.ndarray), excluded=["p"])(x, p=x)
    xp.vectorize(xp.convolve, signature="(n),(m)->(k)")(x, x[0, :2])
    xp.vectorize(lambda r: (r.max(), r * isinstance(r, xp.ndarray)), signature="(n)->(),(n)")(x)
    xp.vectorize(lambda r: r / 3, signature="(n)->(n)")([[1.0, 2.0]])"""),
)
def test_vectorize_gives_the_namespace_s_arrays_and_no_doubles(source):
    actual = outcome(source, xp)
    assert isinstance(actual[0] if isinstance(actual, tuple) else actual, xp.ndarray)
    assert_same(actual, narrowed(outcome(source, np)), rtol=1e-6)


def test_vectorize_keeps_doubles_that_were_brought_or_asked_for():
    values = np.array([0.1, 0.7])
    assert_same(xp.vectorize(math.sqrt)(xp.asarray(values)), np.sqrt(values))
    assert_same(xp.vectorize(xp.sqrt)(xp.asarray(values)), np.sqrt(values))
    assert_same(xp.vectorize(math.sqrt, otypes=[float])([0.1, 0.7]), np.sqrt(values))


def test_vectorize_keeps_the_function_s_name_and_leaves_strings_to_numpy():
    names = xp.vectorize(hex)
    assert (names.__name__, names.__doc__) == ("hex", hex.__doc__)
    assert names(xp.asarray([1, 17])).tolist() == ["0x1", "0x11"]


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("xp.piecewise(x, [x > 0], [1, 2, 3])", ValueError),
        ("xp.piecewise(x, [x.T > 0], [1])", IndexError),
        ("xp.piecewise(x, [x.T > 0], [abs])", IndexError),
        ("xp.vectorize(abs)(x[:0])", ValueError),
        ("xp.vectorize(max)(x, x.T)", ValueError),
        ("xp.vectorize(3)", TypeError),
    ],
)
def test_a_bad_call_raises_as_on_numpy(source, error):
    for namespace in (np, xp):
        with pytest.raises(error):
            outcome(source, namespace)
