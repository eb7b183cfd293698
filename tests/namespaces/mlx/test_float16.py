"""float16, which is NumPy's and not the standard's."""

import operator
import pickle

import numpy as np
import pytest

import prismo

from calls import BINARY, CALLS, UNARY
from support import DOUBLES, DTYPES, assert_same, namespace_or_skip, narrowed, quietly, sample

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")
VALUES = sample((2, 3, 3), "float16")


def compare(call, *operands):
    arrays = list(map(xp.asarray, operands))
    try:
        expected = quietly(call, npx, *operands)
    except TypeError:
        with pytest.raises(TypeError):
            call(xp, *arrays)
        return
    parts = expected if isinstance(expected, tuple | list) else (expected,)
    parts = tuple(x if x.dtype == np.float16 else narrowed(x) for x in parts)
    with prismo.no_host_fallback(allow_conversion=False):
        actual = call(xp, *arrays)
    actual = tuple(actual) if isinstance(actual, tuple | list) else (actual,)
    assert_same(actual, parts, rtol=4e-3, atol=4e-3)


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(name):
    compare(lambda xp, x: getattr(xp, name)(x), VALUES)


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions(name):
    compare(lambda xp, a, b: getattr(xp, name)(a, b), VALUES, sample(3, "float16", 1))
    compare(lambda xp, a: getattr(xp, name)(a, 1.5), VALUES)


@pytest.mark.parametrize("name", CALLS)
def test_other_functions(name):
    compare(CALLS[name], VALUES)


@pytest.mark.parametrize("other", DTYPES)
def test_it_promotes_as_on_numpy_but_brings_no_double(other):
    expected = np.result_type("float16", other)
    expected = np.dtype("f4") if expected == "f8" and other not in DOUBLES else expected
    a, b = xp.ones(2, xp.float16), xp.ones(2, other)
    assert xp.result_type(a, b) == expected
    for combine in (operator.add, operator.truediv, operator.matmul, lambda *x: xp.concat(x)):
        assert combine(a, b).dtype == combine(b, a).dtype == expected


def test_scalars_keep_it():
    x = xp.ones(1, "float16")
    assert (x * 2.5).dtype == (x + np.float64(1)).dtype == (x**2).dtype == xp.float16
    assert (x * 1j).dtype == xp.complex64
    assert (x * 1e5).tolist() == [np.inf]


def test_long_sums_accumulate_in_float32():
    x = xp.ones((3, 20_000), xp.float16)
    assert_same(x.sum(1), np.full(3, 20_000, "f2"))
    assert_same(x.T.sum(0), np.full(3, 20_000, "f2"))
    assert_same(x @ x.T, np.full((3, 3), 20_000, "f2"))
    assert_same(xp.cumsum(x[0])[-1], np.float16(20_000))
    assert_same(xp.mean(x * 100), np.float16(100))
    assert_same(xp.std(xp.asarray([-300, 300], xp.float16)), np.float16(300))
    assert_same(xp.linalg.norm(x[0, :4] * 300), np.float16(600))


def test_a_double_is_rounded_once():
    value = 1 + 2.0**-11 + 2.0**-30  # By way of float32 it would be a tie, and go down.
    for made in (xp.asarray([value], xp.float16), xp.asarray(np.array([value])).astype("f2")):
        assert_same(made, np.array([value], "f2"))


def test_it_is_moved_and_stored_unchanged():
    every = np.arange(2**16, dtype="u2").view("f2")[::-1]
    x = prismo.transfer(every, "mlx")
    for copy in (x, pickle.loads(pickle.dumps(x)), prismo.transfer(x, "numpy"), np.from_dlpack(x)):
        assert_same(copy, every)
    assert xp.asarray(prismo.native(x)).dtype == xp.from_dlpack(every.copy()).dtype == xp.float16


def test_the_inspection_api_lists_only_the_standard_s_dtypes():
    assert sorted(xp.__array_namespace_info__().dtypes()) == sorted(DTYPES)
    assert xp.isdtype(xp.float16, "real floating")
    assert (xp.finfo(xp.float16).eps, xp.finfo(xp.float16).max) == (2.0**-10, 65504)
