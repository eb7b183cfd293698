"""Ordinary lines that are easy to get silently wrong give NumPy's answer, or a clear error."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import assert_same, namespace_or_skip

xp = namespace_or_skip("mlx")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("order", [None, *"CFAK"])
@pytest.mark.parametrize(
    "source",
    [
        "xp.zeros((3, 4), dtype)",
        "xp.zeros((3, 4), dtype).T",
        "xp.zeros((3, 4), dtype)[:, ::2]",
        "xp.zeros((1, 4), dtype)",
        "xp.zeros((3, 4), dtype, 'F')",
        "xp.eye(3, 4, 1, dtype, 'F')",
        "xp.zeros((3, 4), dtype).copy('F')",
        "xp.zeros_like(xp.ones((3, 4), dtype), order='F')",
        "xp.negative(xp.zeros((3, 4), dtype), order='F')",
    ],
)
def test_an_order_copies_exactly_where_numpy_s_does(source, order, dtype):
    def written(xp):
        arrays = [eval(source, {"xp": xp, "dtype": dtype}) for _ in range(3)]
        xp.asarray(arrays[0], order=order)[0, 0] = 9
        xp.array(arrays[1], order=order, copy=None)[0, 0] = 9
        arrays[2].astype(dtype, order or "K", copy=False)[0, 0] = 9
        return xp.stack(arrays)

    assert_same(written(xp), written(np))


def test_an_order_that_needs_a_copy_is_refused_without_one():
    with pytest.raises(ValueError, match="a copy is needed"):
        xp.asarray(xp.zeros((3, 4)), order="F", copy=False)


BYTES = np.uint8([0, 255, 2, 1])


@pytest.mark.parametrize(
    "make",
    [
        lambda: xp.asarray(BYTES.view(bool)),
        lambda: xp.asarray([BYTES.view(bool)])[0],
        lambda: xp.from_dlpack(BYTES.view(bool)),
        lambda: xp.asarray(BYTES).view(bool),
    ],
)
def test_any_byte_but_zero_is_true(make):
    mask = make()
    assert (int(mask.sum()), (~mask).tolist()) == (3, [True, False, False, False])
    assert (mask == xp.asarray(BYTES != 0)).all()


def test_a_write_through_a_boolean_view_leaves_the_other_bytes():
    x = xp.asarray(BYTES)
    x.view(bool)[::3] = [True, False]
    assert x.tolist() == [1, 255, 2, 0]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "line",
    ["xp.mean(m)", "xp.nanmax(m)", "xp.ones(2) + m", "xp.asarray([m, m])", "xp.concat([m, m])"],
)
def test_a_mask_is_never_ignored(line, dtype):
    values = np.array([1, -9999], dtype)
    with pytest.raises(TypeError, match="masked"):
        eval(line, {"xp": xp, "m": np.ma.array(values, mask=[0, 1])})
    whole, plain = (eval(line, {"xp": xp, "m": m}) for m in (np.ma.array(values), values))
    assert whole.tolist() == plain.tolist()


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint32", "uint64"])
@pytest.mark.parametrize("side", ["prepend", "append"])
def test_an_integer_beside_a_difference_widens_it(dtype, side):
    x = np.array([1, 5], dtype)
    assert_same(xp.diff(xp.asarray(x), **{side: 3}), np.diff(x, **{side: 3}))


@pytest.mark.parametrize("bins", [3, 7, 10, 49])
@pytest.mark.parametrize("ends", [None, (0, 1), (np.float32(0), np.float32(1))])
def test_values_on_a_histogram_s_edges(bins, ends):
    x = np.float32(np.arange(bins + 1) / bins)
    found = xp.histogram(xp.asarray(x), bins, ends)
    for actual, expected in zip(found, np.histogram(x, bins, ends), strict=True):
        assert_same(actual, expected)


@pytest.mark.parametrize("values", [(np.inf, 7), (7, np.inf), (-np.inf, 7), (np.inf, -np.inf)])
def test_interpolation_beside_an_infinity(values):
    x = np.float32([0, 0.5, 1])
    assert_same(xp.interp(xp.asarray(x), [0, 1], values), np.float32(np.interp(x, [0, 1], values)))


@pytest.mark.parametrize("name", ["array_equal", "array_equiv"])
def test_what_mlx_cannot_hold_can_still_be_equal(name):
    for pair in [(["a"], ["a"]), (["a"], ["b"]), ([10**30], [10**30]), ([None], xp.ones(1))]:
        assert getattr(xp, name)(*pair) is getattr(np, name)(*pair)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("xp.mean([])", "Mean of empty slice"),
        ("xp.std([1.0], ddof=1)", "Degrees of freedom"),
        ("xp.isclose(1.0, 2.0, atol=xp.nan)", "tolerance"),
    ],
)
def test_warnings_that_need_no_values(line, words):
    with pytest.warns(RuntimeWarning, match=words):
        eval(line)


@pytest.mark.parametrize(
    "line",
    [
        "x[(None,) * 63]",
        "x[xp.zeros([1] * 64, int)]",
        "x.flat[[True] * 4]",
        "x.flat[()] = 1",
        "x.flat[0, 1]",
    ],
)
def test_indices_that_numpy_refuses(line):
    with pytest.raises(IndexError):
        exec(line, {"xp": xp, "x": xp.ones((2, 2))})


def test_a_boolean_is_no_length():
    with pytest.raises(TypeError, match="not booleans"):
        xp.ones(2).reshape(True, -1)


@pytest.mark.parametrize(
    "line",
    [
        "xp.linspace(t.min(), t.max(), 4)",
        "xp.arange(t[0], t[1], 20)",
        "xp.mgrid[t[0] : t[1] : 3j]",
        "xp.r_[t[0] : t[1] : 20]",
        "xp.meshgrid(t, [0.1])[1]",
        "xp.broadcast_arrays(t, 0.1)[1]",
        "xp.exp(np.float64(1e-9))",
        "np.float64(round(t[0] * 0 + 2.675, 2))",
    ],
)
def test_doubles_that_were_brought_are_not_narrowed(line):
    def run(xp):
        return eval(line, {"xp": xp, "np": np, "t": xp.asarray([1.7e9, 1.7e9 + 60], dtype="f8")})

    assert_same(run(xp), run(np))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_a_matrix_keeps_its_product():
    matrix = np.matrix([[1, 2], [3, 4]])
    assert_same(np.asarray(xp.asarray(matrix) * matrix), np.asarray(matrix * matrix))


def test_matplotlib_takes_each_column_for_a_data_set():
    cbook = pytest.importorskip("matplotlib.cbook")
    assert len(cbook.boxplot_stats(xp.ones((5, 2)))) == 2


@pytest.mark.parametrize(
    "line",
    [
        *("xp.add.at(x, (row, [n]), 1)", "xp.maximum.at(x, (slice(row, row + 1), n), 1)"),
        *("xp.putmask(x, mask, 1)", "xp.copyto(x, 1, where=mask)", "xp.place(x, mask, [1])"),
        *("xp.add(x, 1, out=x, where=mask)", "xp.put(x.T, [n * 4 + row], 1)"),
    ],
)
def test_threads_that_write_to_different_elements_lose_none(line):
    x = xp.zeros((4, 25))

    def write(row):
        for n in range(25):
            mask = np.arange(100).reshape(4, 25) == row * 25 + n
            exec(line, {"xp": xp, "x": x, "row": row, "n": n, "mask": mask})

    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(4)))
    finally:
        sys.setswitchinterval(before)
    assert xp.sum(x) == 100


@pytest.mark.parametrize("dtype", ["int64", "float32", "complex64"])
@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "maximum"])
@pytest.mark.parametrize("key", [([1, -39, 1, 5], [2, 2, -28, 0]), (3, 4), ([[7], [7]], [0, 1])])
def test_at_with_few_indices_into_a_large_array(key, name, dtype):
    def run(xp):
        x = xp.arange(1200).astype(dtype).reshape(30, 40)
        getattr(xp, name).at(x.T, key, 100)
        with pytest.raises(IndexError):
            xp.add.at(x, ([30], [0]), 1)
        return x

    assert_same(run(xp), run(np))


def test_finfo_of_a_number_is_that_of_its_array():
    assert (xp.finfo(1.0).dtype, xp.finfo(np.float64(1)).dtype) == (xp.float32, xp.float64)
