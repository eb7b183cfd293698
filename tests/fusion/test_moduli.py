"""Comparing the modulus of a complex number gives what comparing `abs` itself does."""

import warnings

import numpy as np
import pytest

from fusing import assert_identical, compare, edge_values, explained


def compared(z, bound):
    return abs(z) < bound, (abs(z) >= bound) * 1 + (bound < abs(z)) * 2


def modulus(z):
    return abs(z)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_numbers_near_the_bound_and_at_the_ends_of_the_range(dtype):
    real, rng = np.finfo(dtype), np.random.default_rng(0)
    parts = edge_values(real.dtype)
    odd = np.stack(np.meshgrid(parts, parts), axis=-1).view(dtype).ravel()
    for bound in map(float, [2, 0.3, 1e-11, 1e11, 1e-30, 1e30, 0, -1, np.inf, np.nan]):
        # Each block has one distance from the bound, in units of its last place.
        gaps = np.repeat([0, *(s * 2.0**n for n in range(9) for s in (-1, 1))], 256)
        with np.errstate(all="ignore"):
            ring = bound * (1 + gaps * real.eps) * np.exp(1j * rng.uniform(0, 7, gaps.size))
            z = np.concatenate([ring.astype(dtype), odd, np.repeat(odd, 128)[::3]])
        size = explained(modulus, z)[0]
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            actual, report = explained(compared, z, bound)
        expected = size < bound, (size >= bound) * 1 + (bound < size) * 2
        assert_identical(actual, expected, label=str(bound))
    assert "excess_c" in str(report)


def test_an_update_in_place_is_made_once_in_a_block_that_is_computed_again():
    def escape(z, c, count):
        for _ in range(2):
            inside = abs(z) <= 2
            count += inside
            z[inside] = z[inside] + c[inside]

    def made():
        z = (np.arange(-40, 41) / 8 + 1j * np.arange(-16, 17)[:, None] / 8).ravel()
        return [z, np.full(z.size, 0.5 + 0j), np.zeros(z.size, int)]

    assert "excess_c" in str(compare(escape, made))


def test_an_element_on_the_bound_that_the_mask_spares_gives_no_warning():
    def outside(z, x):
        is_outside = ~(abs(z) <= 1)
        x[is_outside] = 1 / x[is_outside]

    z = np.tile([1, 1j, 2, 3j], 100)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert "excess_c" in str(explained(outside, z, abs(z) - 1)[1])
    assert not caught


@pytest.mark.parametrize(("bound", "count"), [(2.0, 0), (1e300, 1)])
def test_only_the_selected_elements_may_overflow(bound, count):
    def squared(z, bound):
        inside = abs(z) < bound
        z[inside] = z[inside] ** 2 + np.nan_to_num(z.real)[inside]

    z = np.tile([1, 1e200j, np.nan, 0.5j, np.inf], 200)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert "excess_c" in str(explained(squared, z.copy(), bound)[1])
    assert sum("overflow" in str(x.message) for x in caught) == len(caught) == count
    compare(squared, lambda: [z.copy(), bound])
