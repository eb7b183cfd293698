import doctest
import itertools
import tracemalloc

import numpy as np
import pytest

import prismo
from prismo import nn
from prismo._convolution import patches, slices

from support import assert_same, bound, namespace_or_skip, sample


def direct(x, w, upstream, stride, padding, dilation, groups):
    """The convolution and both of its gradients, by a loop over windows and taps."""
    result, grad_x, grad_w = (np.zeros(a.shape, x.dtype) for a in (upstream, x, w))
    channels, filters = w.shape[1], w.shape[0] // groups
    for g, r, c, i, j in np.ndindex(groups, *upstream.shape[2:], *w.shape[2:]):
        row = r * stride[0] + i * dilation[0] - padding[0]
        column = c * stride[1] + j * dilation[1] - padding[1]
        if 0 <= row < x.shape[2] and 0 <= column < x.shape[3]:
            ins, outs = np.s_[g * channels : (g + 1) * channels, g * filters : (g + 1) * filters]
            pixel, tap, above = x[:, ins, row, column], w[outs, :, i, j], upstream[:, outs, r, c]
            result[:, outs, r, c] += pixel @ tap.T
            grad_x[:, ins, row, column] += above @ tap.conj()
            grad_w[outs, :, i, j] += above.T @ pixel.conj()
    return result, grad_x, grad_w


def random_case(seed, dtype="float32", longest_stride=3):
    """The values are small multiples of a quarter, so that every sum is exact in any order."""
    rng = np.random.default_rng(seed)
    batch, groups, channels, filters = rng.integers(1, 4, 4).tolist()
    kernel, stride = rng.integers(1, 4, 2), rng.integers(1, longest_stride + 1, 2)
    padding = rng.integers(0, 4, 2)
    dilation = rng.integers(1, 4, 2) ** rng.integers(2)
    window = dilation * (kernel - 1) + 1
    size = np.maximum(window - 2 * padding, 1) + rng.integers(0, 6, 2)
    outputs = (size + 2 * padding - window) // stride + 1
    shapes = (
        (batch, groups * channels, *size),
        (groups * filters, channels, *kernel),
        (batch, groups * filters, *outputs),
    )
    pairs = {"stride": stride, "padding": padding, "dilation": dilation}
    options = {name: tuple(pair.tolist()) for name, pair in pairs.items()} | {"groups": groups}
    return [sample(shape, dtype, seed + i) for i, shape in enumerate(shapes)], options


def all_three(x, w, upstream, **options):
    return (
        nn.conv2d(x, w, **options),
        nn.conv2d_grad_input(upstream, w, x.shape, **options),
        nn.conv2d_grad_weight(x, upstream, w.shape, **options),
    )


def check(xp, seed, dtype="float32", longest_stride=3):
    arrays, options = random_case(seed, dtype, longest_stride)
    given = [xp.asarray(a, copy=True) for a in arrays]
    results = all_three(*given, **options)
    assert prismo.namespace_of(*results) is prismo.namespace_of(*given)
    assert_same(results, direct(*arrays, **options))
    assert_same(tuple(given), tuple(arrays))


@pytest.mark.parametrize("longest_stride", [1, 3])
def test_convolutions_match_a_direct_loop(any_xp, longest_stride):
    with prismo.no_host_fallback():
        for seed in range(40):
            check(any_xp, seed, longest_stride=longest_stride)


@pytest.mark.parametrize("dtype", ["float64", "complex64", "complex128", "int32", "uint8"])
def test_other_dtypes_match_it_too(any_xp, dtype):
    for seed, longest_stride in itertools.product(range(4), (1, 3)):
        check(any_xp, seed, dtype, longest_stride)


@pytest.mark.parametrize("tile", [1, 300, 3000])
@pytest.mark.parametrize("target", ["numpy", "strict"])
def test_the_size_of_a_tile_changes_nothing(target, tile, monkeypatch):
    monkeypatch.setattr(patches, "TILE_ON_CPU", tile)
    for seed, longest_stride in itertools.product(range(12), (1, 3)):
        check(namespace_or_skip(target), seed, longest_stride=longest_stride)


@pytest.mark.parametrize("dtype", ["float32", "complex64", "uint8"])
def test_the_method_that_writes_to_no_array_matches_it_within_the_standard(dtype, monkeypatch):
    monkeypatch.setattr(nn, "method_for", lambda xp, dtype: slices)
    for seed in range(40):
        check(namespace_or_skip("strict"), seed, dtype)


def test_numpy_results_are_in_c_order():
    arrays = [np.ones(shape) for shape in ((2, 4, 5, 5), (3, 4, 3, 3), (2, 3, 3, 3))]
    assert all(result.flags.c_contiguous for result in all_three(*arrays))


def test_the_gradients_are_the_adjoints(xp):
    for seed in range(100, 130):
        arrays, options = random_case(seed)
        x, w, upstream = map(xp.asarray, arrays)
        result, grad_x, grad_w = all_three(x, w, upstream, **options)
        assert xp.sum(result * upstream) == xp.sum(x * grad_x) == xp.sum(w * grad_w)


def test_dask_arrays_may_be_chunked_in_any_way_and_stay_lazy():
    xp, dask = namespace_or_skip("dask"), pytest.importorskip("dask")
    for seed, chunks in enumerate([2, (1, -1, -1, -1), (2, 1, -1, 3)] * 2):
        arrays, options = random_case(seed)
        with dask.config.set(scheduler=lambda *args, **options: pytest.fail("computed")):
            results = all_three(*(xp.from_array(a, chunks) for a in arrays), **options)
        assert_same(results, direct(*arrays, **options))


def test_relus_gradient_takes_dask_arrays_with_empty_chunks():
    xp, values = namespace_or_skip("dask"), np.array([[1.0, -2.0, 3.0]])
    upstream, x = (xp.from_array(values, c) for c in [((1, 0, 0), (2, 1)), ((0, 1), (0, 2, 1))])
    assert_same(nn.relu_backward(upstream, x), np.maximum(values, 0))


def test_a_dask_array_of_unknown_shape_is_refused():
    x = namespace_or_skip("dask").arange(4)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        nn.relu_backward(1.0, x[x > 1])


@pytest.mark.parametrize(
    ("first", "second", "common"),
    [
        ("float32", "float64", "float64"),
        ("uint8", "float32", "float32"),
        ("float32", "int64", "float32"),
        ("bool", "float32", "float32"),
        ("int8", "int32", "int32"),
        ("float32", "complex64", "complex64"),
    ],
)
def test_mixed_dtypes_promote_alike_everywhere(any_xp, first, second, common):
    a, b = sample((1, 1, 3, 3), first), sample((1, 1, 3, 3), second, 1)
    x, y, shape = any_xp.asarray(a), any_xp.asarray(b), a.shape
    a, b, options = a.astype(common), b.astype(common), ((1, 1), (1, 1), (1, 1), 1)
    assert_same(nn.conv2d(x, y, padding=1), direct(a, b, a, *options)[0])
    assert_same(nn.conv2d_grad_input(x, y, shape, padding=1), direct(a, b, a, *options)[1])
    assert_same(nn.conv2d_grad_weight(x, y, shape, padding=1), direct(a, b, b, *options)[2])


@pytest.mark.parametrize(("batch", "channels", "filters"), [(0, 2, 3), (2, 0, 3), (2, 2, 0)])
def test_empty_arrays_give_zeros(any_xp, batch, channels, filters):
    shapes = (batch, channels, 5, 5), (filters, channels, 3, 3), (batch, filters, 3, 3)
    results = all_three(*(any_xp.ones(shape, dtype=any_xp.float32) for shape in shapes))
    assert_same(results, tuple(np.zeros(shapes[i], "f4") for i in (2, 0, 1)))


def test_strided_arrays_and_options_of_any_class(xp):
    x, w = sample((2, 7, 9, 4), "f4"), sample((2, 3, 2, 4), "f4")
    views = [xp.permute_dims(xp.asarray(a), (0, 3, 1, 2))[:, ::-2, ::-1, :] for a in (x, w)]
    x, w = (prismo.to_numpy(view, copy=True) for view in views)
    result = nn.conv2d(
        *views, stride=np.int8(2), padding=[1, 2], dilation=np.array([2, 1]), groups=np.array(1)
    )
    assert_same(result, direct(x, w, np.zeros(result.shape), (2, 2), (1, 2), (2, 1), 1)[0])


@pytest.mark.parametrize("name", ["conv2d", "conv2d_grad_input", "conv2d_grad_weight"])
def test_scratch_memory_does_not_grow_with_the_batch(name):
    def scratch(batch):
        x, w = np.ones((batch, 4, 64, 64), "f4"), np.ones((4, 4, 5, 5), "f4")
        arguments = {"conv2d": (x, w), "conv2d_grad_input": (x, w, x.shape)}
        tracemalloc.start()
        result = getattr(nn, name)(*arguments.get(name, (x, x, w.shape)), padding=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - result.nbytes

    assert scratch(128) < 1.1 * scratch(16) < 32 * 2**20


@pytest.mark.parametrize(
    ("x", "w", "options", "reason"),
    [
        ((3, 5, 5), (2, 3, 3, 3), {}, "N, C, H, W"),
        ((1, 3, 5, 5), (3, 3, 3), {}, "N, C, H, W"),
        ((1, 3, 5, 5), (2, 4, 3, 3), {}, "takes 4 channels, not 3"),
        ((1, 4, 5, 5), (2, 4, 3, 3), {"groups": 2}, "takes 8 channels, not 4"),
        ((1, 4, 5, 5), (3, 2, 3, 3), {"groups": 2}, "does not divide"),
        ((1, 3, 5, 5), (2, 3, 3, 6), {}, "covers"),
        ((1, 3, 5, 5), (2, 3, 3, 3), {"dilation": (3, 1)}, r"covers \(7, 3\)"),
        ((1, 3, 5, 5), (2, 3, 0, 3), {}, "empty"),
    ],
)
def test_shapes_that_do_not_fit_are_named(xp, x, w, options, reason):
    upstream = xp.ones((1, 2, 3, 3))
    for call in (
        lambda: nn.conv2d(xp.ones(x), xp.ones(w), **options),
        lambda: nn.conv2d_grad_input(upstream, xp.ones(w), x, **options),
        lambda: nn.conv2d_grad_weight(xp.ones(x), upstream, w, **options),
    ):
        with pytest.raises(ValueError, match=reason) as error:
            call()
        assert str(x) in str(error.value)
        assert str(w) in str(error.value)


def test_an_upstream_of_the_wrong_shape_is_named():
    x, w, upstream = np.ones((1, 3, 5, 5)), np.ones((2, 3, 3, 3)), np.ones((1, 2, 3, 3))
    message = r"upstream has shape \(1, 2, 3, 3\).*give \(1, 2, 2, 2\)"
    with pytest.raises(ValueError, match=message):
        nn.conv2d_grad_input(upstream, w, x.shape, stride=2)
    with pytest.raises(ValueError, match=message):
        nn.conv2d_grad_weight(x, upstream, w.shape, stride=2)


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("stride", 0, ValueError),
        ("stride", (1, 1, 1), ValueError),
        ("stride", [2], ValueError),
        ("stride", 1.0, TypeError),
        ("padding", (0, -1), ValueError),
        ("padding", "same", TypeError),
        ("padding", True, TypeError),
        ("dilation", 0, ValueError),
        ("groups", 0, ValueError),
        ("groups", None, TypeError),
    ],
)
def test_bad_options_are_named(name, value, error):
    with pytest.raises(error, match=f"{name} must"):
        nn.conv2d(np.ones((1, 1, 3, 3)), np.ones((1, 1, 1, 1)), **{name: value})


def test_operands_must_be_arrays_of_numbers_on_one_backend():
    x = np.ones((1, 1, 1, 1))
    with pytest.raises(TypeError, match="w must be an array, not 'str'"):
        nn.conv2d(x, "1")
    with pytest.raises(TypeError, match="x or w must be an array"):
        nn.conv2d(x.tolist(), x.tolist())
    with pytest.raises(TypeError, match="needs numbers"):
        nn.conv2d(x > 0, x > 0)
    with pytest.raises(TypeError, match="no order"):
        nn.relu_backward(x, x * 1j)
    with pytest.raises(TypeError, match="both"):
        nn.conv2d(x, namespace_or_skip("strict").asarray(x))


def test_a_list_beside_an_array_takes_its_backend_and_precision(xp):
    x = xp.ones((1, 1, 2, 2), dtype=xp.float32)
    w = [[[[0.5, 2]]]]
    assert prismo.namespace_of(nn.conv2d(x, w)) is bound(xp)
    assert_same(nn.conv2d(x, w), np.full((1, 1, 2, 1), 2.5, "float32"))
    assert_same(nn.relu_backward([3, 4], x[0, 0, 0, :]), np.array([3, 4], "float32"))


def test_results_stay_on_the_operands_device():
    xp = namespace_or_skip("strict")
    x = xp.ones((1, 1, 1, 1), device=xp.Device("device1"))
    results = [*all_three(x, x, x), nn.relu_backward(1.0, x), nn.max_backward(x, x, axis=1)]
    results += [nn.conv2d(x[:0, ...], x)]
    assert {result.device for result in results} == {x.device}


def test_relu_passes_the_gradient_only_where_x_is_positive(any_xp):
    x = any_xp.asarray(np.array([-1, -0.0, 0, 1e-30, np.inf, np.nan], "f4"))
    upstream = np.array([np.nan, np.inf, 3, 4, 5, 6])
    assert_same(nn.relu_backward(any_xp.asarray(upstream), x), np.array([0.0, 0, 0, 4, 5, 0]))
    for scalar in (2, 2.0, np.float64(2)):
        assert_same(nn.relu_backward(scalar, x), np.array([0, 0, 0, 2, 2, 0], "f4"))
    with pytest.raises(ValueError, match=r"\(6, 1\).*\(6,\)"):
        nn.relu_backward(x[:, None], x)


@pytest.mark.parametrize("axis", [0, 1, -1, (0, 2), (-1, 1), (), None])
@pytest.mark.parametrize("dtype", ["float32", "int64", "bool"])
def test_the_first_maximum_gets_the_gradient(any_xp, axis, dtype):
    x = (sample((3, 4, 5), "int8") // 4).astype(dtype)
    peaks = x.max(axis, keepdims=True)
    upstream = np.arange(1, peaks.size + 1, dtype="f4").reshape(peaks.shape)
    expected, unspent = np.zeros(x.shape, "f4"), upstream.copy()
    for index in np.ndindex(x.shape):
        group = tuple(np.minimum(index, np.array(peaks.shape) - 1))
        if x[index] == peaks[group]:
            expected[index], unspent[group] = unspent[group], 0
    for given in (upstream, upstream.squeeze(axis)):
        assert_same(nn.max_backward(any_xp.asarray(given), any_xp.asarray(x), axis=axis), expected)


def test_the_first_nan_is_the_maximum(any_xp):
    x = np.array([[np.inf, np.nan, np.nan], [-np.inf] * 3, [1, 2, 2]], "f4")
    upstream = np.array([1, 2, np.inf], "f4")
    expected = np.array([[0, 1, 0], [2, 0, 0], [0, np.inf, 0]], "f4")
    assert_same(nn.max_backward(any_xp.asarray(upstream), any_xp.asarray(x), axis=1), expected)


def test_the_first_maximum_is_found_across_dask_chunks():
    xp, x = namespace_or_skip("dask"), (sample((4, 6, 6), "int8") // 4).astype("f4")
    x[0, 3, 3:] = np.nan
    for chunks, axis in itertools.product([1, (3, 2, 4)], [1, (1, 2), None]):
        found = nn.max_backward(1, xp.from_array(x, chunks), axis=axis)
        assert_same(found, nn.max_backward(1, x, axis=axis))


def test_the_maximum_of_an_empty_batch_and_of_a_scalar(any_xp):
    x = any_xp.ones((0, 3), dtype=any_xp.float32)
    assert_same(nn.max_backward(x[:, 0], x, axis=1), np.zeros((0, 3), "f4"))
    x = any_xp.ones((), dtype=any_xp.float32)
    assert_same(nn.max_backward(2, x, axis=None), np.float32(2))


@pytest.mark.parametrize(
    ("upstream", "x", "axis", "message"),
    [
        ((3,), (2, 3), 1, r"\(3,\).*\(2, 3\).*\(2,\)"),
        ((2,), (2, 3), 2, "out of range"),
        ((2,), (2, 3), (1, -1), "repeated"),
        ((2,), (2, 0), 1, "empty axis"),
    ],
)
def test_a_maximum_that_does_not_fit_is_refused(upstream, x, axis, message):
    with pytest.raises(ValueError, match=message):
        nn.max_backward(np.ones(upstream), np.ones(x), axis=axis)


def test_mlx_differentiates_all_three_convolutions():
    namespace_or_skip("mlx")
    mx = pytest.importorskip("mlx.core")

    # Each function, multiplied with the third array and summed, gives the same number.
    def total(x, w, upstream, which, options):
        result = all_three(x, w, upstream, **options)[which]
        return mx.sum(prismo.native(result) * (upstream, x, w)[which])

    for seed, which in itertools.product(range(40), range(3)):
        arrays, options = random_case(seed)
        gradients = mx.grad(lambda *raw: total(*raw, which, options), argnums=(0, 1, 2))  # noqa: B023
        grad_x, grad_w, result = gradients(*map(mx.array, arrays))
        assert_same((result, grad_x, grad_w), direct(*arrays, **options))


def test_mlx_differentiates_the_other_gradients():
    namespace_or_skip("mlx")
    mx = pytest.importorskip("mlx.core")

    def total(upstream, x):
        spread = nn.max_backward(upstream, x, axis=1)
        return mx.sum(prismo.native(nn.relu_backward(spread, x)) * x)

    x = mx.array([[1.0, 3.0], [-2.0, -1.0]])
    assert mx.grad(total)(mx.ones(2), x).tolist() == [3, 0]


def test_doubles_on_mlx_take_the_host_route():
    x = namespace_or_skip("mlx").asarray(np.ones((1, 1, 2, 2)))
    with prismo.no_host_fallback(), pytest.raises(prismo.HostFallbackError):
        nn.conv2d(x, x)


def test_the_docstrings_examples():
    failed, tried = doctest.testmod(nn)
    assert (failed, tried > 5) == (0, True)
