"""Views of reshaped views, again and again."""

import gc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prismo

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")
mx = pytest.importorskip("mlx.core")
window = pytest.importorskip("prismo.namespaces.mlx._core._window")


def drop_two_rows(xp, x):
    return xp.reshape(xp.reshape(x, (-1, 2, x.shape[1]))[1:], (-1, x.shape[1]))


STEPS = {
    "slices": drop_two_rows,
    "flips": lambda xp, x: xp.reshape(xp.flip(xp.reshape(x, (-1, 2, 3)), axis=(0, 1)), (-1, 3)),
    "transposes": lambda xp, x: xp.reshape(xp.reshape(x.T, (3, -1, 2)), (3, -1)).T,
    "new axes": lambda xp, x: xp.reshape(xp.reshape(x, (-1, 2, 3))[None], (-1, 3)),
}


def after(steps, step, xp, base):
    x = xp.reshape(base, (-1, 5))[:, 1:4]
    for _ in range(steps):
        x = step(xp, x)
    return x


def operations(function, raw):
    records = []
    mx.export_function(records.append, lambda a: prismo.native(function(xp.asarray(a))), raw)
    return sum(record["type"] == "primitive" for record in records)


@pytest.mark.parametrize("name", STEPS)
def test_a_use_costs_the_same_after_any_number_of_steps(name):
    def cost(steps):
        def use(base):
            x = after(steps, STEPS[name], xp, base)
            x[1:] = x[:-1] + x[0, 0]
            return base

        return operations(use, mx.zeros(5000))

    assert cost(200) == cost(20) < 60


@pytest.mark.parametrize("name", STEPS)
def test_a_view_does_not_hold_the_views_that_led_to_it(name):
    x = after(200, STEPS[name], xp, xp.zeros(5000))
    held, found = [x._window], 0
    while held:
        found += 1
        parts = gc.get_referents(held.pop())
        parts += [value for part in parts if type(part) is dict for value in part.values()]
        held += [part for part in parts if isinstance(part, window.Window)]
    assert found < 10


@settings(max_examples=150)
@given(st.sampled_from(["bool", "float32", "int64", "complex64"]), st.data())
def test_a_long_chain_reads_and_writes_as_in_numpy(dtype, data):
    names = data.draw(st.lists(st.sampled_from(list(STEPS)), min_size=4, max_size=12))
    keys = [..., 3, (..., 1), (2, 1, ...), (slice(None, None, -3), slice(1, None)), ([4, -1], 0)]
    key = data.draw(st.sampled_from(keys))

    def program(xp):
        base = xp.asarray(sample(200, dtype))
        x = after(0, None, xp, base)
        for name in names:
            x = STEPS[name](xp, x)
        wide = xp.reshape(xp.broadcast_to(x, (4, *x.shape)), (2, 2, *x.shape))
        x[key] = xp.asarray(sample(x[key].shape, dtype, seed=1))
        return base, x, x[key], wide

    assert_same(program(xp), program(npx))


@pytest.mark.parametrize("factor", [1.0, 1 + 2j])
def test_a_long_chain_has_a_gradient_and_can_be_mapped(factor):
    def loss(raw):
        base = xp.asarray(raw) * factor
        after(10, drop_two_rows, xp, base)[...] *= 3
        return prismo.native(xp.sum(xp.real(base)))

    weights = np.ones(200, "f4")
    after(10, drop_two_rows, npx, weights)[...] = 3
    assert_same(mx.grad(loss)(mx.ones(200)), weights)
    assert_same(mx.vmap(loss)(mx.ones((2, 200))), np.full(2, weights.sum()))
