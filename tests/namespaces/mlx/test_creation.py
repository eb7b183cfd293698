import array
import enum
import fractions

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import prismo

from support import DTYPES, INTEGERS, assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")


class Colour(enum.IntEnum):
    RED = 3


@pytest.mark.parametrize(
    ("obj", "values", "dtype"),
    [
        (True, True, "bool"),
        ([], [], "float32"),
        ([[], []], [[], []], "float32"),
        ([1, 2.5], [1, 2.5], "float32"),
        ((True, 2), [1, 2], "int64"),
        ([1, 2j], [1, 2j], "complex64"),
        (1e300, np.inf, "float32"),
        (2**63, 2**63, "uint64"),
        ([1, 2**64 - 1], [1, 2**64 - 1], "uint64"),
        (range(3), [0, 1, 2], "int64"),
        ([Colour.RED], [3], "int64"),
        ([fractions.Fraction(1, 2)], [0.5], "float32"),
        (np.float64(0.1), 0.1, "float64"),
        ([np.float64(0.1), 1], [0.1, 1], "float64"),
        ([np.int8(1), np.int16(2)], [1, 2], "int16"),
        ([np.int8(1), 300], [1, 300], "int64"),
        ([np.ones(1, "f4"), [2]], [[1], [2]], "float32"),
        ([xp.asarray(1), 2.5], [1, 2.5], "float32"),
        ([xp.arange(2), range(2)], [[0, 1], [0, 1]], "int64"),
        (array.array("h", [1, 2]), [1, 2], "int16"),
        (np.array([1, 2], ">i4"), [1, 2], "int32"),
        (np.array([0.1], ">f8"), [0.1], "float64"),
        (np.array([(1, 2), (3, 4)], "i1,f4")["f1"], [2, 4], "float32"),
        (np.broadcast_to(np.uint8(1), (2,)), [1, 1], "uint8"),
    ],
)
def test_asarray_of_what_people_pass(obj, values, dtype):
    assert_same(xp.asarray(obj), np.array(values, dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_host_data_is_copied_whatever_its_strides(dtype):
    source = sample((3, 4), dtype)
    x = xp.asarray(source[::-1, ::2].T)
    expected = source[::-1, ::2].T.copy()
    source[...] = 1
    assert_same(x, expected)
    assert xp.asarray(x) is xp.asarray(x, dtype=dtype, copy=False) is x
    with pytest.raises(ValueError, match="always copied"):
        xp.asarray(source, copy=False)


def test_a_dtype_converts_values_and_never_reinterprets_bits():
    assert_same(xp.asarray(np.arange(3, dtype="i4"), dtype=xp.float32), np.arange(3, dtype="f4"))
    assert_same(xp.asarray(np.ones(1, "f2"), dtype=xp.float32), np.ones(1, "f4"))
    assert_same(xp.asarray([0.1], dtype=xp.float64), np.array([0.1]))


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: xp.asarray("1"), TypeError),
        (lambda: xp.asarray([1, None]), TypeError),
        (lambda: xp.asarray({1, 2}), TypeError),
        (lambda: xp.asarray(np.ones(1, "M8[s]")), TypeError),
        (lambda: xp.asarray([[1], [1, 2]]), ValueError),
        (lambda: xp.asarray([xp.ones(1), xp.ones(2)]), ValueError),
        (lambda: xp.asarray(2**64), OverflowError),
        (lambda: xp.asarray([-1, 2**63]), OverflowError),
        (lambda: xp.asarray(300, dtype=xp.uint8), OverflowError),
        (lambda: xp.asarray(1j, dtype=xp.float32), TypeError),
        (lambda: xp.asarray(xp.ones(1), dtype=xp.int8, copy=False), ValueError),
        (lambda: xp.full(2, -1, dtype=xp.uint64), OverflowError),
        (lambda: xp.zeros(-1), ValueError),
        (lambda: xp.zeros(2.0), TypeError),
        (lambda: xp.zeros("3"), TypeError),
        (lambda: xp.zeros(2**31), ValueError),
        (lambda: xp.zeros((2**20, 2**20, 2**10)), MemoryError),
        (lambda: xp.zeros(1, dtype="bfloat16"), TypeError),
        (lambda: xp.arange(0, 1, 0), ZeroDivisionError),
        (lambda: xp.arange(np.nan), ValueError),
        (lambda: xp.linspace(0, 1, -1), ValueError),
    ],
)
def test_bad_input_is_refused(call, error):
    with pytest.raises(error):
        call()


def test_shapes_and_fill_values_as_people_pass_them():
    for shape in ([2, 1], np.array([2, 1]), (np.int8(2), xp.asarray(1))):
        assert_same(xp.full(shape, xp.asarray(3, dtype=xp.int8)), np.full((2, 1), 3, "i1"))
    assert_same(xp.full(1, 2**64 - 1), np.full(1, 2**64 - 1))
    assert np.signbit(prismo.to_numpy(xp.full(2, -0.0))).all()


numbers = st.floats(-1e30, 1e30, allow_subnormal=False).filter(lambda x: not 0 < abs(x) < 1e-25)


@given(numbers, numbers, st.integers(0, 300), st.booleans())
def test_linspace_is_numpys_double_precision_result_rounded(start, stop, num, endpoint):
    expected = np.linspace(start, stop, num, endpoint=endpoint).astype("f4")
    actual = xp.linspace(start, stop, num, endpoint=endpoint)
    assert_same(actual, expected, rtol=2**-23, atol=1e-15 * max(abs(start), abs(stop)))


def test_ramps_hit_their_ends_and_zero_exactly():
    assert xp.linspace(-1, 1, 11)[::5].tolist() == [-1, 0, 1]
    assert_same(xp.linspace(1e-30, 1, 3)[0], np.float32(1e-30))
    assert_same(xp.linspace(-3e38, 3e38, 5), np.linspace(-3e38, 3e38, 5, dtype="f4"))
    assert_same(xp.linspace(0, 1 + 2j, 5), np.linspace(0, 1 + 2j, 5, dtype="c8"))
    assert_same(xp.linspace(-7, 2**40, 4, dtype=xp.int64), np.linspace(-7, 2**40, 4, dtype="i8"))
    assert_same(xp.arange(1, -1, -0.25), np.arange(1, -1, -0.25, dtype="f4"))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_arange_is_exact_at_the_ends_of_each_dtype(dtype):
    info = np.iinfo(dtype)
    for span in (range(info.max - 4, info.max + 1, 2), range(info.min + 3, info.min - 1, -1)):
        assert_same(
            xp.arange(span.start, span.stop, span.step, dtype=dtype), np.array(list(span), dtype)
        )
