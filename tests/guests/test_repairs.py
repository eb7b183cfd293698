"""The repairs' values, and that they keep gradients, tracing, devices and the library's arguments.

`PRISMO_TEST_CALLS=50` makes 50 random calls of each form in place of a few.
"""

import itertools
import math
import os
import pickle

import numpy as np
import pytest

import prismo

import random_calls
from support import assert_same, namespace_or_skip, quietly

inf, nan = math.inf, math.nan
SIZES = [0.0, 1e-30, 1e-5, 0.5, 1.0, 2.0, 3.0, 30.0, 88.5, 1e10, 1e30, inf]
PAIRS = list(itertools.product([*SIZES, *(-size for size in SIZES), nan], repeat=2))
MENDED = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 sin sinh sqrt
    tan tanh""".split()
# Ordinary points, zeros of either part, and large values.
POINTS = np.array([0.3 + 0.4j, -1.5 + 2j, -2 - 0.5j, 0.5, 0.5j, 0, 25 + 1j, -70 + 2j, 1 - 30j])
SLOPES = {
    "acos": lambda z: -1 / np.sqrt(1 - z * z),
    "acosh": lambda z: 1 / (np.sqrt(z - 1) * np.sqrt(z + 1)),
    "asin": lambda z: 1 / np.sqrt(1 - z * z),
    "asinh": lambda z: 1 / np.sqrt(1 + z * z),
    "atan": lambda z: 1 / (1 + z * z),
    "atanh": lambda z: 1 / (1 - z * z),
    "cos": lambda z: -np.sin(z),
    "cosh": np.sinh,
    "exp": np.exp,
    "expm1": np.exp,
    "log": lambda z: 1 / z,
    "log1p": lambda z: 1 / (1 + z),
    "log2": lambda z: 1 / z / math.log(2),
    "log10": lambda z: 1 / z / math.log(10),
    "sin": np.cos,
    "sinh": np.cosh,
    "sqrt": lambda z: 0.5 / np.sqrt(z),
    "tan": lambda z: np.cos(z) ** -2,
    "tanh": lambda z: np.cosh(z) ** -2,
}


def assert_faithful(actual, expected, signed=True):
    """The same NaNs, infinities and signed zeros, and otherwise nearly the same number."""
    actual, info = prismo.to_numpy(actual), np.finfo(expected.dtype)
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(actual, expected, 16 * info.eps, info.tiny)
    known = signed & ~np.isnan(expected)
    assert_same(np.signbit(actual[known]), np.signbit(expected[known]))


def assert_slopes(actual, name):
    expected = quietly(SLOPES[name], POINTS)
    known = np.isfinite(expected)
    np.testing.assert_allclose(prismo.to_numpy(actual)[known], expected[known], 1e-4, 1e-6)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_functions_have_the_special_cases(guest, dtype):
    z = np.array([complex(*pair) for pair in PAIRS], dtype)
    for name in [*MENDED, "negative", "round"]:
        # NumPy's own log1p cancels where |1 + z| is near 1, and expm1 has zeros that underflow.
        is_open = name in ("log1p", "expm1") and (z != 0) & quietly(np.isclose, abs(1 + z), 1, 1e-4)
        given = z[~np.broadcast_to(is_open, z.shape)]
        exact = quietly(getattr(prismo.namespace("numpy"), name), given.astype("c16"))
        expected = quietly(exact.astype, dtype)
        actual = prismo.to_numpy(getattr(guest, name)(guest.asarray(given)))
        for part in (np.real, np.imag):
            # The standard leaves signs open beside a NaN, and many at infinity.
            both = (np.where(np.isnan(expected), abs(part(w)), part(w)) for w in (actual, expected))
            assert_faithful(*both, signed=np.isfinite(given) & ((name != "log1p") | (given != 0)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_remainder_and_floor_divide_have_the_special_cases(guest, dtype):
    x1, x2 = np.array([*PAIRS, (1, 0.1), (np.finfo(dtype).max, 0.1)] * 2, dtype).T.copy()
    whole = quietly(lambda: np.where(np.isinf(x1) | np.isinf(x2), x1 / x2, x1 // x2))
    for name, expected in (("remainder", quietly(np.remainder, x1, x2)), ("floor_divide", whole)):
        function = getattr(guest, name)
        assert_faithful(function(guest.asarray(x1), guest.asarray(x2)), expected)
        assert_faithful(function(guest.asarray(x1[x2 == -2]), -2), expected[x2 == -2])
        assert_faithful(function(-2.0, guest.asarray(x2[x1 == -2])), expected[x1 == -2])


def test_pytorch_s_compiler_is_given_no_division_that_it_would_round(torch):
    """Inductor writes both functions with ``floor(x1 / x2)``; so does this backend."""
    xp, aten = namespace_or_skip("torch"), torch.ops.aten
    rounding = {
        aten.remainder.Tensor: lambda a, b: a - (a / b).floor() * b,
        aten.div.Tensor_mode: lambda a, b, rounding_mode: (a / b).floor(),
    }

    def backend(graph, inputs):
        return torch.fx.experimental.proxy_tensor.make_fx(graph, rounding)(*inputs)

    def both(x1, x2):
        return xp.remainder(x1, x2), xp.floor_divide(x1, x2)

    x1, x2 = torch.tensor([*PAIRS, (1, 0.1), (3e38, 1e-45)] * 2).T.contiguous()
    compiled = torch.compile(both, fullgraph=True, backend=backend)(x1, x2)
    assert_faithful(compiled[0], quietly(np.remainder, x1.numpy(), x2.numpy()))
    assert_faithful(compiled[1], both(x1, x2)[1].numpy())


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")  # Forward mode calls it as it loads.
@pytest.mark.parametrize("name", ["remainder", "floor_divide"])
def test_pytorch_differentiates_divisions_in_both_modes(torch, name):
    function = getattr(namespace_or_skip("torch"), name)
    x = torch.tensor([4.3, -1.2], dtype=torch.float64, requires_grad=True)
    for operands in ((x, 2.0), (2.2, x)):
        assert torch.autograd.gradcheck(function, operands, check_forward_ad=True)
        assert torch.autograd.gradgradcheck(function, operands)


@pytest.mark.parametrize("side", ["left", "right"])
def test_searching_among_nans(guest, side):
    values = np.array([2, nan, 1, nan, -inf, nan, inf, nan], "f4")
    x, expected = guest.asarray(values), np.searchsorted(np.sort(values), values, side)
    assert_same(guest.searchsorted(guest.sort(x), x, side=side), expected)
    assert_same(guest.searchsorted(x, x, side=side, sorter=guest.argsort(x)), expected)
    for at in (0, 1, 6):
        assert guest.searchsorted(guest.sort(x), float(values[at]), side=side) == expected[at]


def test_isin_takes_any_dtype_and_any_number(guest):
    z = guest.asarray([[1j, 1, complex(nan, 0)], [1 + 1j, 0, 1j]], dtype=guest.complex64)
    assert guest.isin(z, z[0]).tolist() == [[True, True, False], [False, False, True]]
    assert guest.isin(z[1], 1j, invert=True).tolist() == [True, True, False]
    assert guest.isin(z[1] == 0, True).tolist() == [False, True, False]


def test_infinite_parts_stay_apart(guest):
    z = guest.asarray([complex(inf, 1), complex(nan, -inf)], dtype=guest.complex64)
    assert guest.add(z, z)[0] == guest.subtract(1j, guest.negative(z))[0] == complex(inf, 2)
    assert guest.abs(z).tolist() == [inf, inf]


def test_the_sign_of_any_zero_is_positive(guest):
    signs = guest.sign(guest.asarray([-0.0, nan, -3], dtype=guest.float32))
    assert_faithful(signs, np.array([0, nan, -1], "f4"))


def test_limits_are_python_numbers(guest):
    floats, integers = guest.finfo(guest.ones(1, dtype=guest.complex64)), guest.iinfo(guest.int8)
    assert {type(x) for x in (floats.eps, floats.max, floats.min, floats.smallest_normal)} == {
        float
    }
    assert (floats.dtype, floats.bits, floats.tiny) == (guest.float32, 32, 2.0**-126)
    assert (integers.dtype, integers.min, integers.max) == (guest.int8, -128, 127)
    half = guest.finfo(guest.bfloat16)
    assert (pickle.loads(pickle.dumps(half)), half.eps) == (half, 2.0**-7)


def test_pytorch_s_repairs_can_be_pickled(torch):
    xp = namespace_or_skip("torch")
    for function in (xp.expm1, xp.remainder, xp.maximum, xp.fft.fftn):
        assert pickle.loads(pickle.dumps(function)) is function


def test_pytorch_s_spread_of_many_doubles_is_accurate(torch):
    xp, values = namespace_or_skip("torch"), np.random.default_rng(0).integers(0, 9, (2, 200_000))
    x = torch.tensor(np.stack([*values, np.full(200_000, 0.1)]), requires_grad=True)
    spread = xp.std(x, axis=-1, correction=0.5)
    assert_faithful(spread, np.append(np.std(values, axis=1, ddof=0.5), 0))
    own = torch.std(x, -1, correction=0.5)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (spread, own)))


def test_random_calls_on_pytorch_agree_with_array_api_strict(torch):
    count = int(os.environ.get("PRISMO_TEST_CALLS", "12"))
    calls = list(random_calls.faults(namespace_or_skip("torch"), 0, count, is_mutable=True))
    assert len(calls) > 0.9 * count * len(random_calls.FORMS)
    assert not [call for call in calls if call[2]]


def test_random_calls_on_jax_agree_with_array_api_strict(jax):
    """Each call compiles, so by default only a sample of the forms is tried."""
    count = int(os.environ.get("PRISMO_TEST_CALLS", "0"))
    forms = random_calls.FORMS[:: 1 if count else 8]
    with jax.enable_x64(True):
        calls = list(random_calls.faults(namespace_or_skip("jax"), 0, count or 1, False, forms))
    assert len(calls) > 0.9 * len(forms)
    assert not [call for call in calls if call[2]]


@pytest.mark.parametrize(
    "source",
    [
        "xp.all(xp.asarray([1j, 1]))",
        "xp.any(xp.asarray([1j, 0]))",
        "xp.cumulative_prod(small([100, 100]))",
        "xp.fft.fftn(xp.ones((2, 3), dtype=xp.complex64), s=(-1, 2), axes=(0, 1))",
        "xp.isin(small([44]), xp.asarray(300, dtype=xp.int32))",
        "xp.linalg.matrix_rank(xp.asarray([[9.0, 0], [0, 2]]), rtol=0.5)",
        "xp.permute_dims(small([[1, 2]]), (-1, 0))",
        "xp.pow(small([100]), xp.asarray(2, dtype=xp.int32))",
        "xp.searchsorted(small([1, 50]), xp.asarray(300, dtype=xp.int32))",
        "xp.take(xp.arange(300), small([-1]))",
        "xp.take_along_axis(xp.arange(300), small([-1]))",
    ],
)
def test_calls_that_one_of_the_libraries_gets_wrong(guest, source):
    source = source.replace("small(", "(lambda v: xp.asarray(v, dtype=xp.int8))(")
    assert random_calls.fault(guest, source, {}, is_mutable=False) == ""


@pytest.mark.parametrize("name", MENDED)
def test_jax_differentiates_complex_functions(jax, name):
    function = getattr(namespace_or_skip("jax"), name)
    assert_slopes(jax.jit(jax.vmap(jax.grad(function, holomorphic=True)))(POINTS), name)


def test_jax_s_gradient_is_that_of_the_side_of_a_cut(jax):
    slope = jax.grad(namespace_or_skip("jax").sqrt, holomorphic=True)
    assert (slope(complex(-4, 0.0)), slope(complex(-4, -0.0))) == (-0.25j, 0.25j)
    assert jax.grad(slope, holomorphic=True)(4 + 0j) == -1 / 32


def test_jax_differentiates_the_real_repairs(jax):
    xp, x1, x2 = namespace_or_skip("jax"), np.float32([4, 0, -5, 1e30]), np.float32([-2, 2, 2, 3])
    for name in ("remainder", "floor_divide"):
        ours, theirs = (jax.vmap(jax.grad(getattr(m, name), (0, 1))) for m in (xp, jax.numpy))
        assert_same(jax.jit(ours)(x1, x2), theirs(x1, x2))


def test_jax_keeps_weak_types_and_32_bits(jax):
    xp = namespace_or_skip("jax")
    for name, *args in [
        *(("sinh", 1j), ("log", 2.0), ("sqrt", 4), ("abs", 1j), ("sign", 2.0), ("atan", 2j)),
        *(("remainder", 3.0, 2), ("floor_divide", 3, 2.0), ("pow", 2, xp.asarray(3))),
        ("floor_divide", xp.ones(2, dtype=xp.bfloat16), 2.0),
        ("floor_divide", xp.arange(2), xp.ones(2, dtype=xp.float16)),
        ("searchsorted", xp.arange(2), 1),
        ("cumulative_prod", xp.arange(2)),
    ]:
        ours, theirs = (jax.eval_shape(getattr(m, name), *args) for m in (xp, jax.numpy))
        assert (ours.dtype, ours.weak_type) == (theirs.dtype, theirs.weak_type), name


@pytest.mark.parametrize("name", ["acos", "expm1", "log1p", "tan", "tanh"])
def test_pytorch_differentiates_complex_functions(torch, name):
    function = getattr(namespace_or_skip("torch"), name)
    z = torch.tensor(POINTS, requires_grad=True)
    function(z).real.sum().backward()
    assert_slopes(z.grad.conj(), name)
    assert_slopes(torch.vmap(torch.func.grad(lambda z: function(z).real))(z).conj(), name)


@pytest.mark.parametrize("how", ["eagerly", "compiled", "mapped"])
def test_pytorch_keeps_values_and_gradients(torch, how):
    xp = namespace_or_skip("torch")

    def results(x, y):
        z = torch.complex(x, y - 2)
        return torch.stack(
            [
                *(xp.remainder(x, y), xp.remainder(x, -2), xp.floor_divide(x, y), xp.sign(x)),
                *(xp.expm1(z).imag, xp.sign(z).real, xp.subtract(1j, xp.negative(z)).real),
            ]
        )

    run = {
        "eagerly": results,
        "compiled": torch.compile(results, fullgraph=True, backend="aot_eager"),
        "mapped": torch.vmap(results, out_dims=1),
    }[how]
    x, y = (torch.tensor(v, requires_grad=True) for v in ([4.0, 0, -4], [-2.0, 2, 2]))
    assert_faithful(run(x, y), prismo.to_numpy(results(x, y)))
    ours = torch.autograd.grad(run(x, y).sum(), (x, y))
    z = torch.complex(x, y - 2)
    plain = x % y + x % -2 + torch.expm1(z).imag + torch.sgn(z).real + x
    torch.testing.assert_close(ours, torch.autograd.grad(plain.sum(), (x, y)))


def test_pytorch_s_own_arguments_and_devices_stay(torch):
    xp, x = namespace_or_skip("torch"), torch.tensor([[4.0, -4.0]])
    y = torch.tensor([[-2.0, 2.0]])
    assert xp.remainder(x, y, out=y) is y
    assert_faithful(y, np.array([[-0.0, 0.0]], "f4"))
    out = torch.empty(0, dtype=torch.complex64)
    assert xp.add(x, 1j, out=out).tolist() == out.tolist() == [[4 + 1j, -4 + 1j]]
    assert xp.add(out, out, alpha=-1).tolist() == [[0, 0]]
    with pytest.raises(RuntimeError, match="cannot be cast"):
        xp.expm1(out, out=y)
    assert xp.any(x, dim=1).shape == xp.std(x, dim=1).shape == (1,)
    assert xp.searchsorted(x[0, :1], 4, right=True) == 1
    assert xp.searchsorted(torch.tensor([[1, nan], [0, 1]]), x.T).tolist() == [[1], [0]]
    assert xp.conj(input=x).tolist() == xp.positive(input=x).tolist() == x.tolist()
    assert xp.can_cast(x, float)
    assert xp.var(x.double(), correction=None) == 32
    assert not xp.isin(torch.tensor(44, dtype=torch.int8), 300)
    far = x.to("meta")
    results = xp.remainder(2, far), xp.floor_divide(far, 2), xp.tanh(far * 1j), xp.maximum(far, 0)
    assert {result.device.type for result in results} == {"meta"}
    with torch.device("meta"):
        assert xp.__array_namespace_info__().default_device() == far.device
        assert xp.remainder(x, 3).device == x.device


def test_pytorch_s_set_functions_and_asarray_keep_gradients(torch):
    xp, x = namespace_or_skip("torch"), torch.tensor([3.0, 1.0, 3.0], requires_grad=True)
    (xp.unique_values(x).sum() + xp.asarray(x, dtype=xp.float64, copy=True).sum()).backward()
    assert x.grad.tolist() == [2, 2, 1]


def test_pytorch_lists_the_dtypes_that_it_computes_with(torch):
    listed = namespace_or_skip("torch").__array_namespace_info__().dtypes(kind="unsigned integer")
    assert list(listed) == ["uint8"]
