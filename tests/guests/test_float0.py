"""JAX gives the gradient of an integer as a NumPy array of its dtype `float0`."""

import itertools

import numpy as np
import pytest

import prismo


@pytest.fixture
def grads(jax):
    """Those of a float array, an integer array and an integer."""
    given = jax.numpy.ones(2), jax.numpy.arange(2), 3
    return jax.grad(lambda x, k, n: (x * k).sum() * n, (0, 1, 2), allow_int=True)(*given)


def test_it_has_the_namespace_of_jax_alone_and_in_any_position(grads):
    for count in (1, 2, 3):
        for some in itertools.permutations([*grads, grads[1][0]], count):
            assert prismo.namespace_of(*some, None, 1) is prismo.namespace("jax")


def test_it_does_not_mix_with_numpys_arrays(grads):
    with pytest.raises(TypeError, match="belong to both"):
        prismo.namespace_of(grads[1], np.ones(2))
    for empty in (np.zeros(2, []), np.zeros(2, "V0"), np.zeros(2, [("other", "V0")])):
        assert prismo.namespace_of(empty) is prismo.namespace("numpy")


def test_the_functions_that_take_an_array(grads):
    x, zero, _ = grads
    with prismo.use(zero) as xp:
        assert xp is prismo.namespace(zero) is prismo.namespace("jax")
    prismo.synchronize(grads)
    assert prismo.device_of(zero) == prismo.device_info(zero).device == prismo.device_of(x)
    assert prismo.memory_info(zero).total == prismo.memory_info(x).total
    assert prismo.transfer(zero, x) is prismo.transfer(zero, "jax") is prismo.native(zero) is zero
    assert prismo.to_numpy(zero, copy=False).dtype == zero.dtype
    assert prismo.transfer(x, zero) is x
    for made in (prismo.transfer([1.0], zero), prismo.random.normal(2, seed=0, xp=zero)):
        assert prismo.namespace_of(made) is xp
    assert prismo.fuse(lambda x, k: prismo.namespace_of(k).sum(x), min_size=0)(x, zero) == 3


def test_only_numpy_can_take_it_from_jax(grads, torch):
    moved = prismo.transfer(grads[1], "numpy")
    assert (moved.shape, moved.dtype) == (grads[1].shape, grads[1].dtype)
    with pytest.raises(TypeError, match="float0, which holds no values"):
        prismo.transfer(grads[1], "torch")
