"""The repairs that are plain array code, run on NumPy."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from prismo.namespaces import _complex, _repairs

from support import assert_same, quietly, sample

inf, nan = math.inf, math.nan
VALUES = [0.0, -0.0, 0.1, -0.1, 1.0, -1.0, 6.0, -7.5, 1e30, 1e-30, inf, -inf, nan]


def assert_identical(actual, expected):
    assert_same(actual, expected)
    numbers = ~np.isnan(expected)
    assert_same(np.signbit(actual)[numbers], np.signbit(expected)[numbers])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floor_divide_is_pythons(dtype):
    x1, x2 = np.array(list(itertools.product(VALUES, repeat=2)), dtype).T
    standard = quietly(lambda: np.where(np.isinf(x1) | np.isinf(x2), np.floor(x1 / x2), x1 // x2))
    assert_identical(quietly(_repairs.floor_divide, np, x1, x2, np.fmod), standard)


def test_acosh_and_tanh_mend_a_library_that_spreads_nan():
    def spreading(function):
        return lambda z: np.where(np.isnan(z), complex(nan, nan), function(z))

    xp = SimpleNamespace(**vars(np) | {"acosh": spreading(np.acosh), "tanh": spreading(np.tanh)})
    z = np.array([complex(0, nan), 1 + 1j])
    assert_same(quietly(_complex.acosh, xp, z)[1], np.array([np.pi / 2, np.acosh(z[1]).imag]))
    assert_same(quietly(_complex.tanh, xp, z)[0], np.array([0, np.tanh(z[1]).real]))


@pytest.mark.parametrize(
    ("left", "right"), [((2, 3, 3), (3,)), ((3, 3), (4, 3, 2)), ((2, 1, 3, 3), (4, 3, 1))], ids=str
)
def test_solve_broadcasts_for_a_library_that_does_not(left, right):
    def solve_equal_stacks(a, b):
        assert a.shape[:-1] == b.shape[:-1]
        return np.linalg.solve(a, b)

    xp = SimpleNamespace(
        broadcast_to=np.broadcast_to, linalg=SimpleNamespace(solve=solve_equal_stacks)
    )
    a, b = sample(left, "f8") + 10 * np.eye(3), sample(right, "f8")
    assert_same(_repairs.solve(xp, a, b), np.linalg.solve(a, b), rtol=1e-12)


def test_a_0d_array_keeps_the_sign_of_zero():
    assert_identical(_repairs.zero_d(np, -0.0, "f4"), np.array(-0.0, "f4"))


def test_a_length_of_minus_one_is_the_whole_axis():
    assert _repairs.fft_lengths((2, 3, 4), (-1, 7), (1, 0)) == (3, 7)
    assert _repairs.fft_lengths((2, 3, 4), (5, -1), None) == (5, 4)
    assert _repairs.fft_lengths((2, 3, 4), None, (1,)) is None
