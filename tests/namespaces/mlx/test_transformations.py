"""Functions that are written against `xp`, under mx.grad, mx.compile and mx.vmap."""

import threading

import numpy as np
import pytest

import prismo

from calls import BINARY, CALLS, UNARY
from support import assert_same, can_compile, namespace_or_skip, quietly, sample

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")
mx = pytest.importorskip("mlx.core")

needs_compiler = pytest.mark.skipif(not can_compile(), reason="mx.compile needs g++ on the CPU")
TRANSFORMS = [mx.grad, pytest.param(mx.compile, marks=needs_compiler), mx.vmap]


def lifted(function):
    return lambda *raw: prismo.native(function(*map(xp.asarray, raw)))


def check_gradient(call, x):
    """Compare with central differences, computed by NumPy in double precision."""

    def loss(xp, x):
        result = call(xp, x)
        total = 0
        for part in result if isinstance(result, tuple) else [result]:
            part = xp.reshape(part, (-1,)) * (1 + 0.5j)
            total = total + xp.sum(xp.real(part) * xp.cos(xp.arange(part.size, dtype=x.dtype)))
        return total

    expected = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = 1e-6
        expected[index] = (loss(npx, x + step) - loss(npx, x - step)) / 2e-6
    actual = mx.grad(lifted(lambda x: loss(xp, x)))(mx.array(x.astype("f4")))
    assert_same(actual, expected.astype("f4"), rtol=2e-3, atol=2e-4 * max(1, abs(expected).max()))


def generic(shape):
    """Values in (0, 1) that lie on no tie, kink or jump."""
    return np.random.default_rng(0).uniform(0.1, 0.9, shape)


@pytest.mark.parametrize("name", [name for name in UNARY if "bitwise" not in name])
def test_gradients_of_unary_functions(name):
    check_gradient(lambda xp, x: getattr(xp, name)(x + (name == "acosh")), generic(4))


REAL_ONLY = ("bitwise_invert", "ceil", "floor", "signbit", "trunc")


@pytest.mark.parametrize("name", [name for name in UNARY if name not in REAL_ONLY])
def test_gradients_of_complex_functions(name):
    check_gradient(lambda xp, x: getattr(xp, name)(x[0] - 3j * x[1]), generic((2, 4)))


@pytest.mark.parametrize("name", [name for name in BINARY if "bitwise" not in name])
def test_gradients_of_binary_functions(name):
    check_gradient(lambda xp, x: getattr(xp, name)(x[0], x[1] - 1), generic((2, 4)))


@pytest.mark.parametrize("name", [name for name in CALLS if not name.startswith("searchsorted")])
def test_gradients_of_other_functions(name):
    check_gradient(CALLS[name], generic((2, 3, 3)))


def test_gradients_through_views_masks_and_long_sums():
    def call(xp, x):
        y = xp.asarray(x, copy=True)
        xp.reshape(y, (-1,))[::3] *= x[0, 0]
        y[y > 0.5] = 2 * y[y > 0.5]
        return xp.var(xp.repeat(y, xp.arange(10), axis=1)), xp.sin(x - x), xp.hypot(x, 0 * x)

    check_gradient(call, generic((10, 10)))


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    "call",
    [xp.linalg.det, xp.unique_values, lambda x: xp.astype(xp.astype(x, xp.float64), x.dtype)],
)
def test_the_host_route_refuses_to_cut_a_trace(transform, call):
    with pytest.raises(prismo.HostFallbackError, match="cannot follow"):
        transform(lifted(lambda x: xp.sum(call(x))))(mx.ones((2, 2, 2)))


@needs_compiler
@pytest.mark.parametrize("dtype", ["int8", "int64", "uint64"])
def test_indices_are_clamped_where_they_cannot_be_read(dtype):
    def call(x, i):
        y = xp.zeros_like(x)
        y[i] = 1
        return xp.stack([x[i], xp.take(x, i), xp.take_along_axis(x, i), y[-2:]])

    indices = mx.array(np.array([np.iinfo(dtype).max, 1], dtype))
    assert mx.compile(lifted(call))(mx.arange(5), indices).tolist() == [[4, 1]] * 3 + [[0, 1]]


def test_indices_are_checked_under_grad():
    with pytest.raises(IndexError):
        mx.grad(lifted(lambda x: xp.sum(x[xp.argsort(x) + 1])))(mx.ones(3))


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_nothing_is_computed_automatically_inside_a_trace(transform):
    def long(x):
        constant = xp.ones(2**22)
        before = mx.get_active_memory()
        for _ in range(4000):
            x = x + 1
        assert mx.get_active_memory() - before < constant.size
        return xp.sum(x * x)

    prismo.synchronize()
    result = transform(lifted(long))(mx.zeros(1))
    assert result.item() == (8000 if transform is mx.grad else 4000**2)


def test_another_threads_synchronize_leaves_a_gradient_whole():
    def loss(x):
        y = x * x
        other = threading.Thread(target=prismo.synchronize)
        other.start()
        other.join()
        return xp.sum(y * x)

    assert mx.grad(lifted(loss))(mx.array([2.0])).tolist() == [12]


@needs_compiler
def test_an_array_that_escaped_from_compile_harms_no_other():
    escaped = []
    mx.compile(lifted(lambda x: escaped.append(x + 1) or x * 2))(mx.ones(1))
    y = xp.arange(2) + 1
    prismo.synchronize()
    assert y.tolist() == [1, 2]
    with pytest.raises(RuntimeError):
        escaped[0].tolist()


@pytest.mark.parametrize("name", ["sum", "sort", "tril", "__getitem__ arrays", "__setitem__ mask"])
def test_vmap(name):
    x = sample((2, 2, 3, 3), "float32")
    expected = np.stack([quietly(CALLS[name], npx, one) for one in x])
    assert_same(mx.vmap(lifted(lambda x: CALLS[name](xp, x)))(mx.array(x)), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: xp.asarray([x, np.float64(1)]),
        lambda x: xp.asarray(prismo.native(x).astype(mx.float64, stream=mx.cpu)),
        lambda x: xp.linspace(0, x, 5),
        lambda x: x * np.sin(x),
        lambda x: x * np.asarray(x),
    ],
)
def test_no_implicit_read_cuts_a_gradient(call):
    with pytest.raises(prismo.HostFallbackError, match="cannot follow"):
        mx.grad(lifted(lambda x: xp.sum(xp.astype(call(x), xp.float32))))(mx.array(2.0))


def test_a_finished_inner_trace_does_not_end_the_outer_one():
    def outer(x):
        y = x * x
        slope = mx.grad(lifted(lambda z: xp.sum(z * z)))(mx.ones(1))
        prismo.synchronize()
        return xp.sum(y * slope)

    assert mx.grad(lifted(outer))(mx.array([3.0])).tolist() == [12]
