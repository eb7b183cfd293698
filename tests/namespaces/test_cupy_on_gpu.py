"""The values that the CuPy namespace computes. test_special_cases.py has the real functions."""

import itertools
from functools import partial

import numpy as np
import pytest

import prismo
from prismo.namespaces import _repairs

from calls import CALLS, DATA_DEPENDENT
from fusing import assert_identical, normal_pairs
from gpus import upload
from support import assert_same, namespace_or_skip, quietly, sample

pytestmark = pytest.mark.gpu


@pytest.fixture
def xp():
    return namespace_or_skip("cupy")


def test_negative_zero_survives_creation(xp):
    for x in (xp.asarray(-0.0), xp.full(2, -0.0), xp.full_like(xp.ones(2), -0.0)):
        assert np.signbit(prismo.to_numpy(x)).all()


def test_solve_broadcasts(xp):
    a, b = sample((2, 1, 3, 3), "f8") + 10 * np.eye(3), sample((4, 3, 2), "f8")
    assert_same(xp.linalg.solve(xp.asarray(a), xp.asarray(b)), np.linalg.solve(a, b), rtol=1e-10)


@pytest.mark.parametrize("name", ["cholesky", "inv"])
def test_a_singular_matrix_raises(xp, name):
    with pytest.raises(np.linalg.LinAlgError):
        getattr(xp.linalg, name)(xp.zeros((2, 2)))


def test_from_dlpack_uploads_and_copies(xp):
    x = xp.from_dlpack(np.arange(3))
    xp.from_dlpack(x, copy=True)[0] = 7
    xp.from_dlpack(x, copy=False)[1] = 8
    assert_same(x, np.array([0, 8, 2]))


def test_the_second_gpu_does_its_own_work():
    xp = namespace_or_skip("cuda:1")
    x = xp.arange(4.0)
    for result in (x, xp.sin(x), xp.sum(x), xp.sort(x), xp.fft.fft(x), xp.linalg.inv(xp.eye(2))):
        assert result.device.id == 1
    with prismo.use(xp):
        assert_same(x + x, np.arange(0.0, 8, 2))


COMPLEX = """acos acosh asin asinh atan atanh cos cosh exp expm1 log log1p log2 log10 reciprocal
sign sin sinh sqrt square tan tanh""".split()


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_functions_keep_their_digits_near_0(xp, name):
    parts = [1e-12, -1e-8, 3e-5, -0.01, 0.4]
    z = np.array([complex(a, b) for a, b in itertools.product(parts, [0.0, *parts])], "c8")
    wide = z.astype("c16")
    # NumPy's log1p forms 1 + z, so the reference is the series there.
    series = sum(-((-wide) ** n) / n for n in range(1, 90))
    expected = series if name == "log1p" else getattr(np, name)(wide)
    assert_same(getattr(xp, name)(xp.asarray(z)), expected.astype("c8"), rtol=2e-6)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_functions_at_the_edges(xp, dtype):
    for name, value in [("log2", 0), ("log10", 0), ("tan", np.inf), ("reciprocal", np.inf)]:
        z = np.array([value], dtype)
        found, expected = getattr(xp, name)(xp.asarray(z)).get(), quietly(getattr(np, name), z)
        assert_same((found.real, found.imag), (expected.real, expected.imag))
    z, w = np.array([[1j, 0, 0, 1e30, 2], [2, 2, 0, 1e30, -2]], dtype)
    assert_same(xp.pow(xp.asarray(z[:3]), xp.asarray(w[:3])), np.array([-1, 0, 1], dtype))
    assert_same(xp.divide(xp.asarray(z[3:]), xp.asarray(w[3:])), np.array([1, -1], dtype))


def test_repaired_functions_keep_out_and_the_attributes_of_ufuncs(xp):
    z, out = xp.asarray([1e-8], dtype=xp.complex64), xp.empty(1, dtype=xp.complex128)
    assert xp.expm1(z, out=out) is out
    assert_same(out, np.array([1e-8], "c16"), rtol=1e-6)
    assert (xp.divide.nin, xp.log.nin) == (2, 1)
    assert_same(xp.divide.outer(xp.ones(2), xp.full(1, 4.0)), np.full((2, 1), 0.25))


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "sign"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_real_repairs_give_the_standard_s_values(xp, name, dtype):
    operands = normal_pairs(dtype)[: 1 if name == "sign" else 2]
    reference = partial(_repairs.floor_divide, np, fmod=np.fmod)
    expected = quietly(reference if name == "floor_divide" else getattr(np, name), *operands)
    assert_identical(getattr(xp, name)(*map(xp.asarray, operands)).get(), expected)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_clip_keeps_a_float_dtype_and_nans(xp, dtype):
    x, low = np.array([0, np.nan, 9, 1, -0.0], dtype), np.array([0.5, 0, 0, np.nan, 0])
    expected = np.array([0.5, np.nan, 2, np.nan, -0.0], dtype)
    for bound in (xp.asarray(low), low, low.tolist()):
        assert_identical(xp.clip(xp.asarray(x), bound, np.float64(2)).get(), expected)
    assert xp.clip(given := xp.asarray(x)).data.ptr != given.data.ptr


def test_an_output_may_overlap_an_operand_or_have_another_dtype(xp):
    values = np.arange(-300.0, 300)
    x = xp.asarray(values)
    xp.remainder(x[:-1], 7, out=x[1:])
    xp.clip(x[::-1], 2, 5, out=x)
    assert_same(x, np.clip(np.r_[-300, values[:-1] % 7][::-1], 2, 5))
    assert_same(
        xp.clip(x, 3, 4.5, out=xp.empty(600, dtype="f2")), np.clip(x.get(), 3, 4.5).astype("f2")
    )
    with pytest.raises(TypeError):
        xp.floor_divide(x, 2.0, out=xp.empty(600, dtype="i8"))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_pinv_drops_small_singular_values(xp, dtype):
    x = sample((2, 4, 3), dtype)
    x[0, :, 2] = x[0, :, 0]
    for rtol in (None, 0.5, np.array([1e-4, 0.6])):
        expected = prismo.namespace("numpy").linalg.pinv(x, rtol=rtol)
        assert_same(xp.linalg.pinv(xp.asarray(x), rtol=rtol), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_the_first_nan_is_the_extreme(xp, name, axis):
    x = sample((5, 700), "f4")
    x[1:4, [1, 2, 300, 699]] = np.nan
    for keepdims in (False, True):
        found = getattr(xp, name)(xp.asarray(x), axis=axis, keepdims=keepdims)
        assert_same(found, getattr(np, name)(x, axis=axis, keepdims=keepdims))


def test_eig_names_its_results(xp):
    assert xp.linalg.eig(xp.eye(2))._fields == ("eigenvalues", "eigenvectors")


@pytest.mark.parametrize("name", CALLS | DATA_DEPENDENT)
def test_every_function_gives_numpys_values_on_the_second_gpu(two_gpus, name):
    call, values = (CALLS | DATA_DEPENDENT)[name], sample((2, 3, 3), "f4")
    expected = quietly(call, prismo.namespace("numpy"), values)
    with prismo.use("cuda:1") as xp:
        found = quietly(call, xp, upload(values, 1))
    assert {x.device.id for x in (found if isinstance(found, tuple) else [found])} == {1}
    assert_same(found, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "name", ["sort", "argsort", "argsort descending", "searchsorted", "max", "min", "unique_counts"]
)
def test_nans_are_ordered_as_in_numpy(xp, name):
    call, values = (CALLS | DATA_DEPENDENT)[name], sample((2, 3, 3), "f4")
    values[0, 1, :2] = values[1, 0, 0] = np.nan
    assert_same(call(xp, xp.asarray(values)), call(prismo.namespace("numpy"), values))


def test_repairs_hold_with_out_and_under_numpys_other_names(xp):
    x, out = xp.ones(1), xp.empty(1)
    assert xp.floor_divide(x, 0.1, out=out) is out
    assert_same((out, xp.mod(x, np.inf, out=xp.empty(1))), (np.array([9.0]), np.ones(1)))
    assert_same(xp.power(xp.asarray([1j]), 2), np.array([-1 + 0j]))
    assert_same(xp.remainder(-1.0, 3), np.array(2.0))
    assert (xp.true_divide, xp.arccosh) == (xp.divide, xp.acosh)
    assert_same(xp.remainder.outer(x * 7, x * 4), np.array([[3.0]]))


@pytest.mark.parametrize("name", ["empty", "zeros", "ones", "full"])
def test_a_size_that_overflows_is_refused(xp, name):
    with pytest.raises(ValueError, match="too large"):
        getattr(xp, name)((65536,) * 4, *[1.0] * (name == "full"))
