"""A loop is compiled however it is spelled, and wherever its arrays come from."""

import ctypes
import pickle
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN":
        monkeypatch.setattr(costs, name, 0)


def turns_in_c(function, *args):
    return sum(loop.turns for loop in prismo.fuse(function).explain(*args).report.loops.values())


def accumulate(a, *ends):
    for i in reversed(range(*ends)):
        a[i] += 0.5 * a[i - 1]
        rest = a[i:]
    return i, rest, rest.dtype.metadata


@pytest.mark.parametrize("ends", [(20,), (3, 17, 4), (19, 2, -3), (7, 8)])
def test_a_reversed_range_is_compiled(ends):
    a, expected = np.arange(20.0), np.arange(20.0)
    assert turns_in_c(accumulate, a.copy(), *ends) == len(range(*ends))
    assert prismo.fuse(accumulate)(a, *ends)[0] == accumulate(expected, *ends)[0]
    assert np.array_equal(a, expected)


@pytest.mark.parametrize(
    ("make", "is_compiled"),
    [
        (lambda x: pickle.loads(pickle.dumps(x)), True),
        (lambda x: np.ctypeslib.as_array((ctypes.c_double * len(x))(*x)), True),
        (lambda x: x.astype(x.dtype.newbyteorder()), False),
        (lambda x: x.astype(np.dtype(float, metadata={"unit": "m"})), False),
    ],
    ids=["pickled", "ctypes", "swapped", "metadata"],
)
def test_a_dtype_need_only_equal_the_usual_one(make, is_compiled):
    a, expected, third = (make(np.arange(20.0)) for _ in range(3))
    assert bool(turns_in_c(accumulate, third, 20)) == is_compiled
    assert repr(prismo.fuse(accumulate)(a, 20)) == repr(accumulate(expected, 20))
    assert np.array_equal(a, expected)


def test_a_loop_follows_an_array_whose_shape_it_sets():
    def run(a):
        total = 0.0
        for x in a:
            total = total + x
            if x[0] == 2:
                a.shape = (12, 1)
        return total

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        found, expected = (f(np.arange(12.0).reshape(6, 2)) for f in (prismo.fuse(run), run))
    assert np.array_equal(found, expected)


def test_a_variable_may_be_annotated_in_a_statement_that_python_does():
    def run(a):
        for i in range(len(a)):
            a[i] += i
            if i == 3:
                with np.errstate(all="ignore"):
                    x: float = a[i]
            elif i == 5:
                try:
                    y: Unknown  # noqa: F821
                    y = x + 1
                finally:
                    match i:
                        case 5:
                            z: int = i
        return x, y, z

    assert turns_in_c(run, np.zeros(9)) == 9
    assert prismo.fuse(run)(np.zeros(9)) == (3, 4, 5)


def test_translating_a_loop_warns_of_nothing():
    def run(a):
        for i in range(len(a)):
            a[i] = -a[i]

    for dtype in np.uint8, np.uint16, np.uint32, np.uint64:
        with np.errstate(over="raise"):
            assert turns_in_c(run, np.zeros(9, dtype)) == 9


def test_a_helper_s_loop_stays_compiled_when_python_calls_it_often(monkeypatch):
    monkeypatch.undo()

    def simulate(a, rate):
        for i in range(1, len(a)):
            a[i] = a[i - 1] * 0.5 + rate
        return a[-1]

    def sweep(a, rates):
        results = {}
        for rate in rates:
            results[rate] = simulate(a, rate)
        return results

    def listed(a, rates):
        return [simulate(a, rate) for rate in rates]

    for function in sweep, listed:
        assert turns_in_c(function, np.zeros(2000), [0.5] * 300) > 250 * 1999


@pytest.mark.parametrize("length", [0, 1, 2, 3])
def test_a_negative_index_counts_from_the_end_only_once(length):
    def run(a, out, place):
        for i in range(len(out)):
            if place:
                a[place] += i
            else:
                a[-3] += i
                out[i] = a[-2]

    def outcome(function, place):
        a, out = np.zeros(length), np.zeros(40)
        try:
            function(a, out, place)
        except IndexError as error:
            return str(error), a.tolist()
        return out.tolist(), a.tolist()

    assert turns_in_c(run, np.zeros(3), np.zeros(40), 0) == 40
    for place in 0, -3:
        assert outcome(prismo.fuse(run), place) == outcome(run, place)
