"""Every function, in every dtype, beside NumPy."""

import itertools

import numpy as np
import pytest

import prismo

from calls import BINARY, CALLS, DATA_DEPENDENT, FACTORISATIONS, UNARY
from support import (
    DOUBLES,
    DTYPES,
    INTEGERS,
    assert_same,
    namespace_or_skip,
    narrowed,
    quietly,
    sample,
)

xp = namespace_or_skip("mlx")
npx = prismo.namespace("numpy")


def compare(call, *operands):
    """The same result as NumPy, in single precision unless given a double, or the same error."""
    arrays = [xp.asarray(x) if isinstance(x, np.ndarray) else x for x in operands]
    try:
        expected = quietly(call, npx, *operands)
    except (TypeError, ValueError, IndexError, OverflowError) as error:
        kind = next(
            k for k in (TypeError, ValueError, IndexError, OverflowError) if isinstance(error, k)
        )
        with pytest.raises(kind):
            call(xp, *arrays)
        return
    dtypes = {str(x.dtype) for x in operands if isinstance(x, np.ndarray)}
    mixed_sign = "uint64" in dtypes and dtypes & set(INTEGERS[:4])
    if not (dtypes & set(DOUBLES) or mixed_sign):
        expected = narrowed(expected)
    # NumPy computes functions of bytes in float16.
    coarse = dtypes & {"bool", "int8", "uint8"}
    assert_same(call(xp, *arrays), expected, rtol=2e-3 if coarse else 2e-5, atol=1e-5)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_unary_functions(name, dtype):
    x = sample((3, 4), dtype)
    if name == "reciprocal" and x.dtype.kind in "biu":
        x[x == 0] = 1  # NumPy's result depends on the processor.
    compare(lambda xp, x: getattr(xp, name)(x), x)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "uint64"])
def test_the_reciprocal_of_an_integer_is_rounded_towards_zero(dtype):
    x = np.array([0, 1, 2, np.iinfo(dtype).max, np.iinfo(dtype).min, -1 * (dtype[0] == "i")], dtype)
    expected = np.array([0, 1, 0, 0, 0, x[-1]], dtype)
    assert_same(xp.reciprocal(xp.asarray(x)), expected)
    fused = prismo.fuse(lambda x: xp.reciprocal(x + 0) * 1, min_size=0)
    assert_same(fused(xp.asarray(x)), expected)


@pytest.mark.parametrize("name", BINARY)
def test_binary_functions_on_all_pairs_of_dtypes(name):
    for first, second in itertools.product(DTYPES, repeat=2):
        x1, x2 = sample((3, 4), first), sample(4, second, seed=1)
        if name == "nextafter" and not {first, second} <= {"float32", "float64"}:
            continue  # NumPy takes the step in another precision.
        compare(lambda xp, x1, x2: getattr(xp, name)(x1, x2), x1, x2)


@pytest.mark.parametrize("name", sorted(set(BINARY) - {"nextafter"}))
def test_binary_functions_with_scalars(name):
    scalars = [True, 0, 2, 3, -1, 0.5, -2.0, 1.5j]
    for dtype, scalar in itertools.product(DTYPES, scalars):
        if name.startswith("logical") or (dtype.startswith("uint") and scalar == -1):
            scalar = bool(scalar)
        compare(lambda xp, x, s: getattr(xp, name)(x, s), sample(6, dtype), scalar)
        compare(lambda xp, x, s: getattr(xp, name)(s, x), sample(6, dtype), scalar)


@pytest.mark.filterwarnings("ignore:Mean of empty slice", "ignore:Degrees of freedom")  # NumPy's.
@pytest.mark.parametrize("shape", [(2, 3, 3), (0, 3, 3), (2, 0, 0), (1, 1, 1)], ids=str)
@pytest.mark.parametrize("name", CALLS)
def test_other_functions(name, shape):
    for dtype in DTYPES:
        if name.startswith(("fft.irfft", "fft.hfft")) and not shape[-1]:
            # NumPy pads an empty spectrum with uninitialised memory.
            if dtype not in DOUBLES:
                assert not xp.any(CALLS[name](xp, xp.asarray(sample(shape, dtype))))
        else:
            compare(CALLS[name], sample(shape, dtype))


@pytest.mark.parametrize("dtype", ["float32", "complex64", *DOUBLES])
@pytest.mark.parametrize("name", FACTORISATIONS)
def test_factorisations(name, dtype):
    x = sample((2, 3, 3), dtype)
    compare(FACTORISATIONS[name], x @ x.conj().mT + np.eye(3, dtype=dtype))


@pytest.mark.parametrize("shape", [(2, 3, 3), (0, 3, 3), (2, 0, 0)], ids=str)
@pytest.mark.parametrize("name", DATA_DEPENDENT)
def test_functions_whose_shape_depends_on_the_data(name, shape):
    for dtype in DTYPES:
        compare(DATA_DEPENDENT[name], sample(shape, dtype))


def test_these_tests_reach_every_function():
    called = {
        name.split()[0] for name in (*UNARY, *BINARY, *CALLS, *FACTORISATIONS, *DATA_DEPENDENT)
    }
    exported = {name for name in xp.__all__ if callable(getattr(xp, name))} - set(DTYPES)
    for extension in ("fft", "linalg"):
        own = set(getattr(xp, extension).__all__) - exported
        exported |= {f"{extension}.{name}" for name in own}
    assert exported - called == {
        *("__array_namespace_info__", "broadcast_shapes", "can_cast", "finfo", "from_dlpack"),
        *("iinfo", "isdtype", "linalg.LinAlgError", "result_type"),
    }
