"""Making, joining, padding and multiplying arrays, where the tables of calls do not reach."""

from fractions import Fraction

import numpy as np
import pytest

import prismo

from support import assert_same, namespace_or_skip, sample

xp = namespace_or_skip("mlx")
as_strided = xp.lib.stride_tricks.as_strided
sliding_window_view = xp.lib.stride_tricks.sliding_window_view
BOTH_PRECISIONS = pytest.mark.parametrize("dtype", ["float32", "float64"])
LARGE = 1_700_000_001


def same(call, *values, **tolerances):
    assert_same(call(xp, *map(xp.asarray, values)), call(np, *map(np.copy, values)), **tolerances)


@BOTH_PRECISIONS
@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("axes", [(0, 1, 2), (2, 1, 0), (1, 0, 2), (2, 0, 1)])
def test_an_array_like_another_takes_its_order(axes, order, dtype):
    def in_memory(xp, x):
        new = xp.zeros_like(x.transpose(axes), order=order)
        new[...] = x.transpose(axes)
        return new.ravel("K")

    same(in_memory, sample((2, 3, 4), dtype))


@BOTH_PRECISIONS
def test_another_order_is_a_copy_and_the_same_order_is_not(dtype):
    x = xp.zeros((2, 3), dtype=dtype)
    xp.asarray(x, order="F")[0, 0] = 9
    xp.asfortranarray(x)[0, 1] = 9
    xp.asfortranarray(x.T)[2, 0] = 1
    assert x.tolist() == [[0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.zeros(2, order="K"),
        lambda xp: xp.eye(2, order="A"),
        lambda xp: xp.ones(4).reshape(2, 2, order="K"),
        lambda xp: xp.reshape(xp.ones(4), (2, 2), copy="False"),
        lambda xp: xp.unravel_index(1, (2, 2), order="K"),
        lambda xp: xp.unravel_index([0], ()),
        lambda xp: xp.linspace(0, 1, 3, axis=1),
        lambda xp: xp.vstack(xp.ones(2) for _ in "ab"),
        lambda xp: xp.concatenate([xp.ones(1, "i1"), xp.ones(1, "i2")], casting="no"),
        lambda xp: xp.concatenate([xp.ones(1)], out=xp.ones(1), dtype="f4"),
        lambda xp: xp.putmask(xp.ones(2, "i4"), [1, 0], xp.ones(2, "i8")),
        lambda xp: xp.place(xp.ones(2), [1, 0], []),
        lambda xp: xp.copyto(xp.ones(2), 0, where=xp.ones(2)),
        lambda xp: xp.dot(xp.ones((2, 2)), xp.ones((2, 2)), xp.ones((2, 2), "f2")),
        lambda xp: xp.dot(xp.ones((2, 2)), xp.ones((2, 2)), xp.ones((2, 2)).T),
        lambda xp: xp.outer(xp.ones(2), xp.ones(2), xp.ones((2, 2), "i4")),
        lambda xp: xp.matmul(xp.ones((2, 2)), xp.ones((2, 2)), dtype="i4"),
        lambda xp: xp.einsum("i,i->i", xp.ones(2), xp.ones(2), out=xp.ones(2, "i4")),
        lambda xp: xp.einsum("i,i", xp.ones(2), xp.ones(2), casting="any"),
        lambda xp: xp.pad(xp.ones(2), 0, "maximum", stat_length=0),
        lambda xp: xp.linalg.multi_dot([xp.ones((2, 2)), xp.ones(2), xp.ones((2, 2))]),
        lambda xp: xp.linalg.tensorsolve(xp.ones((2, 3)), xp.ones(2)),
    ],
)
def test_what_numpy_refuses_is_refused(call):
    with pytest.raises((TypeError, ValueError)) as caught:
        call(np)
    expected = TypeError if caught.errisinstance(TypeError) else ValueError
    with pytest.raises(expected):
        call(xp)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp, x: xp.vstack([x, [0.1, 0.2]]),
        lambda xp, x: xp.hstack([x, 0.1]),
        lambda xp, x: xp.column_stack([x, [0.1, 0.2]]),
        lambda xp, x: xp.block([x, 0.1]),
        lambda xp, x: xp.r_[x, [0.1], 0.2, 0:1:0.1, 0:1:4j],
        lambda xp, x: xp.concatenate([[0.1], [0.2]], dtype=x.dtype),
        lambda xp, x: xp.concatenate([[0.1], [LARGE]], out=x),
        lambda xp, x: xp.dot(x, [0.1, 0.2]),
        lambda xp, x: xp.einsum("i,i", x, [0.1, 0.2]),
        lambda xp, x: xp.linalg.multi_dot([x, [[0.1, 0], [0, 0.3]], [0.7, 0.2]]),
        lambda xp, x: (xp.copyto(x, [0.1, 0.2]), x)[1],
    ],
)
def test_python_floats_meet_a_double_unrounded(call):
    same(call, np.array([1.0, 2.0]), rtol=1e-15)


def test_numpy_scalars_keep_their_dtype_in_a_join():
    x = np.uint8([200, 100])
    same(lambda xp, x: xp.r_[x, np.int16(-1), 3], x)
    same(lambda xp, x: xp.hstack([x, np.uint8(1)]), x)
    same(lambda xp, x: xp.append(x, np.int8(-1)), x)


@pytest.mark.parametrize("mode", ["mean", "median", "linear_ramp"])
@pytest.mark.parametrize("last", [6, 7, 8, 9])
def test_large_integers_are_padded_exactly(mode, last):
    values = LARGE + np.array([0, 1, 4, last])
    same(lambda xp, x: xp.pad(x, 4, mode), values)
    same(lambda xp, x: xp.pad(x, 4, mode), -values)


@pytest.mark.parametrize(
    "call",
    [
        lambda xp: xp.pad(
            xp.asarray([LARGE, LARGE + 10]), 4, "linear_ramp", end_values=1.7e9 + 2.5
        ),
        lambda xp: xp.hstack([[1.7e9 + 1], 1.7e9 + 3], dtype=int, casting="unsafe"),
        lambda xp: (xp.copyto(x := xp.arange(2), [1.7e9 + 1, 2], "unsafe"), x)[1],
        lambda xp: xp.linspace([1.7e9 + 1], [1.7e9 + 9], 3, dtype=int),
    ],
)
def test_python_floats_become_integers_unrounded(call):
    with prismo.no_host_fallback():
        same(call)


def test_anything_has_a_shape():
    assert (xp.shape(["a", "b"]), xp.ndim(None), xp.size([10**30])) == ((2,), 0, 1)


def test_the_first_power_of_a_matrix_is_that_matrix():
    same(lambda xp, x: (xp.linalg.matrix_power(x, 1).fill(2), x)[1], np.ones((2, 2), "f4"))


def test_a_mean_of_integers_that_would_overflow_their_sum():
    values = [2**63 - 1, 2**63 - 4, 2**63 - 9]
    assert xp.pad(xp.asarray(values), (1, 0), "mean").tolist()[0] == round(Fraction(sum(values), 3))


@BOTH_PRECISIONS
def test_pad_takes_widths_by_axis(dtype):
    values = sample((2, 3, 2), dtype)
    expected = np.pad(values, ((1, 1), (0, 0), (2, 3)), "edge")
    assert_same(xp.pad(xp.asarray(values), {0: 1, -1: (2, 3)}, "edge"), expected)
    with pytest.raises(IndexError):
        xp.pad(xp.asarray(values), {3: 1})


def test_ranges_of_large_integers_are_exact():
    same(lambda xp: xp.linspace([LARGE, 0], [LARGE + 10, -7], 5, dtype=int))
    same(lambda xp: xp.logspace(0, 15, 16, dtype=int))
    same(lambda xp: xp.geomspace(3, 3**20, 7, dtype=int))
    assert float(xp.linspace(LARGE, LARGE + 1, 5, retstep=True)[1]) == 0.25


def test_ranges_in_float32():
    expected = np.geomspace(-1e-30, -1e30, 7)
    assert_same(xp.geomspace(-1e-30, -1e30, 7), expected.astype("f4"), rtol=2e-5, atol=0)
    expected = np.logspace(1, [2, 3], 4, base=[2, 3], axis=-1)
    assert_same(xp.logspace(1, [2, 3], 4, base=[2, 3], axis=-1), expected.astype("f4"), rtol=1e-5)


def test_an_index_that_picks_nothing_is_not_checked():
    same(lambda xp: xp.ravel_multi_index(([5], xp.arange(0)), (3, 2)))


def test_places_in_a_shape_that_no_array_has():
    shape = (2**40, 5)
    assert list(map(int, xp.unravel_index(2**41 + 1, shape))) == list(divmod(2**41 + 1, 5))
    assert int(xp.ravel_multi_index((2**39, 3), shape)) == 2**39 * 5 + 3


@BOTH_PRECISIONS
def test_a_strided_view_reaches_all_of_its_base_and_no_further(dtype):
    x = xp.arange(10, dtype=dtype)
    back = as_strided(x[6:7], (3,), (-3 * x.itemsize,))
    assert back.tolist() == [6, 3, 0]
    back[...] = -1
    assert x.tolist() == [-1, 1, 2, -1, 4, 5, -1, 7, 8, 9]
    assert as_strided(x[6:7], (4,), (x.itemsize,)).tolist() == [-1, 7, 8, 9]
    for shape, step in (((4,), -3), ((5,), 1)):
        with pytest.raises(ValueError, match="outside"):
            as_strided(x[6:7], shape, (step * x.itemsize,))
    with pytest.raises(ValueError, match="whole elements"):
        as_strided(x, (2,), (3,))


@BOTH_PRECISIONS
def test_views_that_refuse_a_write(dtype):
    x = xp.zeros((3, 3), dtype=dtype)
    views = [
        xp.diagonal(x),
        xp.linalg.diagonal(x),
        as_strided(x, (2, 2), (x.itemsize,) * 2),
        as_strided(x, (2,), (0,)),
        as_strided(x, writeable=False),
        sliding_window_view(x, 2, 0),
    ]
    x[0, 0] = 5
    for view in views:
        assert float(view[(0,) * view.ndim]) == 5
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 1
    with pytest.raises(ValueError, match="overlap"):
        sliding_window_view(x, 2, 0, writeable=True)
    sliding_window_view(x, 3, 0, writeable=True)[0, 1] = 7
    assert x[:, 1].tolist() == [7, 7, 7]


@pytest.mark.parametrize("dtype", ["int32", "float32", "complex64", "complex128"])
def test_products_of_stacks_of_matrices_and_vectors(dtype):
    a, columns, rows = sample((2, 3, 4), dtype), sample((5, 1, 4), dtype), sample((3,), dtype)
    x = xp.asarray(a)
    assert_same(xp.matvec(x, columns), np.einsum("...ij,...j", a, columns), rtol=1e-5)
    out = xp.empty((2, 4), dtype=dtype)
    assert xp.vecmat(rows, x, out=out) is out
    assert_same(out, np.einsum("...i,...ij", rows.conj(), a), rtol=1e-5)
    with pytest.raises(ValueError, match="matrices"):
        xp.matvec(rows, rows)


def test_products_of_matrices_and_vectors_stay_in_mlx():
    with prismo.no_host_fallback():
        assert xp.vecmat(xp.ones(2), xp.ones((2, 3))).tolist() == [2, 2, 2]
        assert xp.matvec(xp.ones((2, 3)), xp.ones(3)).tolist() == [3, 3]


def test_a_chain_of_matrices_is_multiplied_in_the_cheap_order():
    column, row = xp.ones((10**6, 1)), xp.ones((1, 10**6))  # Their product would be 4 TB.
    assert float(xp.linalg.multi_dot([column, row, column])[0, 0]) == 10**6
    swap = xp.asarray([[0, 1], [1, 0]])
    assert xp.linalg.multi_dot([[1, 2], *[swap] * 61]).tolist() == [2, 1]


def test_the_path_of_an_einsum_is_numpy_s():
    arrays = [np.ones(shape, "f4") for shape in ((9, 2), (2, 9), (9,))]
    assert xp.einsum_path("ij,jk,k", *map(xp.asarray, arrays)) == np.einsum_path("ij,jk,k", *arrays)


def test_where_takes_both_choices_or_neither():
    with pytest.raises(ValueError, match="both"):
        xp.where([True], 1)


def test_zeros_are_trimmed_along_any_axes():
    x = xp.pad(xp.ones((1, 2)), ((1, 2), (3, 1)))
    assert xp.trim_zeros(x).shape == (1, 2)
    assert xp.trim_zeros(x, "b", axis=-1).shape == (4, 5)
    assert xp.trim_zeros(0 * x, "b").shape == (0, 0)
    xp.trim_zeros(x)[...] = 3
    assert float(x.sum()) == 6
    assert xp.trim_zeros([0, 1e-300, 2, 0]) == [1e-300, 2]
    with pytest.raises(ValueError, match="trim is"):
        xp.trim_zeros(x, "x")


def test_row_stack_is_deprecated():
    with pytest.warns(DeprecationWarning, match="vstack"):
        assert xp.row_stack([[1], [2]]).tolist() == [[1], [2]]
