"""`real` and `imag` are views, as in NumPy."""

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip

xp = namespace_or_skip("mlx")

LAYOUTS = {
    "whole": lambda z: z,
    "reversed": lambda z: z[::-1, ::-2],
    "transposed": lambda z: z.T,
    "0-d": lambda z: z[1, 2, ...],
    "empty": lambda z: z[:0],
}


def numbers(dtype):
    values = np.arange(6).reshape(2, 3) * (1 - 2j) + 1j
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("name", ["real", "imag"])
def test_writes_go_both_ways(name, dtype, layout):
    def steps(xp, z):
        part = getattr(xp, name)(layout(z))
        part[...] = 7
        part *= 2
        z += 1 + 3j
        return z, part

    assert_same(steps(xp, xp.asarray(numbers(dtype))), steps(np, numbers(dtype)))


@pytest.mark.parametrize("dtype", ["bool", "int16", "float16", "float32", "float64"])
def test_a_real_array_is_its_own_real_part_and_has_read_only_zeros_for_the_other(dtype):
    x = xp.asarray(numbers(dtype))
    xp.real(x)[0] = 1
    assert_same(x[0], np.ones(3, dtype))
    assert_same(xp.imag(x), np.zeros((2, 3), dtype))
    with pytest.raises(ValueError, match="read-only"):
        xp.imag(x)[...] = 1


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_the_parts_of_a_read_only_array_are_read_only(dtype):
    z = xp.broadcast_to(xp.asarray(numbers(dtype)), (2, 2, 3))
    with pytest.raises(ValueError, match="read-only"):
        xp.real(z)[...] = 0


def test_a_write_in_a_fused_function_reaches_the_array():
    def steps(xp, z):
        w = z * 2
        xp.real(w)[...] = 1
        xp.imag(z)[0] += xp.real(w)[1]
        return z, w + 1

    found = prismo.fuse(steps)(xp, xp.asarray(numbers("c8")))
    assert_same(found, steps(np, numbers("c8")))
