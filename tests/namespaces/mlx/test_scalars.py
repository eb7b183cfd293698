"""Where NumPy gives a scalar, so does the namespace: a lazy 0-d value that never changes."""

import collections
import copy
import math
import numbers
import operator
import pickle
import statistics
from fractions import Fraction
from unittest import mock

import numpy as np
import pytest

import prismo

from calls import BINARY, CALLS, UNARY
from support import namespace_or_skip, quietly

xp = namespace_or_skip("mlx")
mx = pytest.importorskip("mlx.core")
EACH_KIND = ["bool", "uint8", "int64", "float16", "float32", "float64", "complex64", "complex128"]


def both(program, dtype="float32"):
    """What a program gives here and in NumPy, as plain Python values."""

    def plain(value):
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.tolist() if hasattr(value, "tolist") else value

    return [plain(program(own, own.asarray([1, 2, 3], dtype=dtype))) for own in (xp, np)]


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64", "complex64"])
def test_a_running_total_keeps_its_history(dtype):
    def program(xp, x):
        total, history = 0.0, []
        for n in range(3):
            total += x[n]
            history.append(total)
        return history, x

    ours, theirs = both(program, dtype)
    assert ours == theirs == [[1, 3, 6], [1, 2, 3]]


@pytest.mark.parametrize(
    "name", "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()
)
def test_an_in_place_operator_makes_a_new_scalar(name):
    def program(xp, x):
        old = x.sum()
        new, spread = (getattr(operator, f"i{name}")(old, other) for other in (4, x))
        return old, new, spread, xp.isscalar(new)

    ours, theirs = both(program, "int64")
    assert ours == theirs


SCALARS = """x[0]; x.sum(); x.mean(); x.std(); x.max(); x.argmax(); x @ x; x.dot(x); -x[0]; x[0] > 1
    xp.linalg.norm(x); xp.median(x); xp.add.reduce(x); xp.maximum.reduce(x); xp.trace(xp.diag(x))
    xp.einsum("i,i", x, x); xp.linalg.det(xp.diag(x)); xp.sum(x[:0]); x.sum(initial=1); zero + 1
    xp.sin(zero); zero[()]; s[()]; s.copy(); s.astype("int32"); s.T; s.real; s.imag; (s * 1j).real
    copy.copy(s); copy.deepcopy(s); pickle.loads(pickle.dumps(s)); xp.float32(zero); xp.int8(3)
    next(iter(x)); x.flat[1]; x.take(1); x[x.argmax()]; xp.clip(s, 0, 1); xp.round(s, 1); s // 2
    xp.searchsorted(x, 2); xp.count_nonzero(x, axis=0); xp.interp(1.5, x, x); xp.quantile(x, 0.5)
    xp.nanmax(x); xp.fmax(s, 1); xp.heaviside(s, 1); xp.expm1(s * 1j); xp.polyval(x, 2); s.conj()
    xp.unravel_index(2, (2, 2))[0]; divmod(s, 2)[1]; xp.average(x, weights=x); xp.vdot(x, x)
    xp.nan_to_num(s); xp.isclose(s, 1); xp.linalg.slogdet(xp.diag(x))[1]"""
ARRAYS = """zero; x[0, ...]; xp.asarray(s); xp.array(s); xp.asarray(1); xp.zeros_like(s); xp.copy(s)
    xp.full((), s); zero.copy(); zero.astype("int32"); zero.T; zero.real; s[...]; x[:1].reshape(())
    x[:1].squeeze(); xp.where(True, s, s); xp.tensordot(x, x, 1); copy.copy(zero)
    pickle.loads(pickle.dumps(zero)); xp.asarray(s, dtype="int8"); xp.random.random(())"""


def lines(text):
    return [line.strip() for line in text.replace("\n", ";").split(";")]


def run(line, xp, x):
    names = {"xp": xp, "x": x, "s": x.sum(), "zero": xp.zeros((), dtype=x.dtype)}
    return eval(line, names | {"copy": copy, "pickle": pickle}), names["s"]


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
@pytest.mark.parametrize("line", lines(SCALARS) + lines(ARRAYS))
def test_which_results_are_scalars(line, dtype):
    def program(xp, x):
        result, s = run(line, xp, x)
        old, is_scalar = result, xp.isscalar(result)
        result += True
        return is_scalar, result is old, s, x

    ours, theirs = both(program, dtype)
    assert ours == theirs
    assert ours[0] == (line in lines(SCALARS))


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64", "complex64", "complex128"])
def test_the_standard_s_functions_give_scalars_where_numpy_s_do(dtype):
    calls = [lambda xp, x, name=name: getattr(xp, name)(x) for name in UNARY]
    calls += [lambda xp, x, name=name: getattr(xp, name)(x, x) for name in BINARY]
    compared, reference = 0, prismo.namespace("numpy")
    for call in [*calls, *CALLS.values()]:
        for shape in [(), (3,), (3, 3)]:
            try:
                theirs = quietly(call, reference, np.ones(shape, dtype))
                ours = quietly(call, xp, xp.ones(shape, dtype=dtype))
            except (TypeError, ValueError, IndexError):
                continue
            if isinstance(theirs, np.generic):
                assert xp.isscalar(ours), (getattr(call, "__defaults__", call), shape)
                compared += 1
    assert compared > 30


@pytest.mark.parametrize("dtype", ["float32", "complex64", "float64", "complex128"])
@pytest.mark.parametrize(
    "view",
    """s[...]; s[None]; s.reshape(1); s.ravel(); xp.asarray(s); xp.atleast_2d(s); np.asarray(s)
    s[None].real; s[None].view(s.real.dtype); xp.expand_dims(s, 0)""".replace("\n", ";").split(";"),
)
def test_no_write_to_a_view_reaches_a_scalar(view, dtype):
    s = xp.ones(3, dtype=dtype).sum()
    eval(view.strip(), {"s": s, "xp": xp, "np": np})[...] = 0
    assert s == 3
    assert xp.isscalar(s)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_code_for_the_standard_may_assign_into_a_result(dtype):
    x = xp.ones(3, dtype=dtype)
    r = xp.sum(x)
    r[r > 2] = 7
    assert r == 7
    r[...] += 1
    assert r == 8
    r = xp.max(x)
    assert xp.sum(x, out=r) is r
    assert r == 3


@pytest.mark.parametrize("dtype", EACH_KIND)
def test_scalars_are_keys(dtype):
    labels = xp.asarray([1, 0, 1, 1], dtype=dtype)
    assert set(labels) == {0, 1}
    assert collections.Counter(labels) == {1: 3, 0: 1}
    assert {0: "a", 1: "b"}[labels[0]] == "b"
    for array in (labels, labels[0, ...], xp.asarray(labels[0])):
        with pytest.raises(TypeError, match="unhashable"):
            hash(array)


def test_a_nan_keeps_its_hash():
    nan = xp.asarray([math.nan])[0]
    keys, _others = {nan}, [nan.item() for _ in range(9)]
    assert nan in keys


def test_an_integer_scalar_repeats_a_sequence():
    def program(xp, x):
        n, items = xp.sum(x > 0), [0]
        same = items
        items *= n
        repeated = (2,) * n, n * [1], "a" * n, list(collections.deque([1]) * n)
        return repeated, same, xp.zeros((2,) * n).shape, [1, 2] + n, [1, 2] * xp.asarray(n)  # noqa: RUF005

    ours, theirs = both(program)
    assert ours == theirs
    with pytest.raises(TypeError):
        [1] * xp.float32(2)


@pytest.mark.parametrize("dtype", EACH_KIND)
def test_what_a_scalar_is_an_instance_of(dtype):
    def program(xp, x):
        kinds = [numbers.Number, numbers.Complex, numbers.Real, numbers.Integral]
        kinds += [xp.generic, xp.number, xp.integer, xp.floating, xp.inexact, xp.unsignedinteger]
        kinds += [xp.complexfloating, xp.signedinteger, xp.float32, xp.int64, xp.bool]
        values = x[0], x, x[0, ...], np.ones(1, dtype)[0], 1
        subclasses = [np.issubdtype(x.dtype, kind) for kind in kinds[4:]]
        return [[isinstance(value, kind) for kind in kinds] for value in values], subclasses

    ours, theirs = both(program, dtype)
    assert ours == theirs


def test_scalars_have_the_methods_of_numbers():
    n, f = xp.asarray([2**60 + 1])[0], xp.asarray([2.5])[0]
    assert (n.is_integer(), f.is_integer(), (2 * f).is_integer()) == (True, False, True)
    assert (n.bit_count(), Fraction(n), f.as_integer_ratio()) == (2, 2**60 + 1, (5, 2))
    assert (math.floor(n), math.ceil(f), math.trunc(-f)) == (2**60 + 1, 3, -2)
    assert statistics.median(xp.arange(5)) == 2
    assert not any(hasattr(x, "is_integer") for x in (xp.ones(2), xp.ones(()), f * 1j))


def test_comparing_with_any_object_gives_an_answer_for_each_element():
    ours, theirs = both(lambda xp, x: (x == None, x != None, x[0] == None, x == "a"))  # noqa: E711
    assert ours == theirs
    ours, theirs = both(lambda xp, x: (x == Fraction(2), x < Fraction(5, 2), x != mock.ANY))
    assert ours == theirs
    other = type("Other", (), {"__ne__": lambda self, value: value > 1})()
    ours, theirs = both(lambda xp, x: x != other)
    assert ours == theirs


def test_scalars_stay_lazy():
    def total(raw):
        x, s = xp.asarray(raw), 0.0
        for item in x:
            s += item * item
        assert xp.isscalar(s)
        assert isinstance(s, numbers.Real)
        return prismo.native(xp.clip(xp.full(2, s.copy()), x.min(), s))

    assert mx.compile(total)(mx.array([1.0, 2.0])).tolist() == [5, 5]
