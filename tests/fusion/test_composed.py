"""Functions that NumPy composes of simpler ones are recorded, and give what they give eagerly."""

import functools
import operator
import warnings

import numpy as np
import pytest

import prismo

from fusing import (
    assert_identical,
    breaks,
    compare,
    defined,
    edge_pairs,
    explained,
    need_compiler,
    peak_in_arrays,
)


def function(*lines):
    body = "".join(f"    {line}\n" for line in (*lines[:-1], f"return {lines[-1]}"))
    scope = {"np": np, "reduce": functools.reduce, "operator": operator}
    return defined(f"def f(x, y):\n{body}", "f", scope)


def arguments(dtype="f8"):
    return list(np.random.default_rng(0).normal(0, 9, (2, 5, 4, 3)).astype(dtype))


def whole_numbers(dtype="f8"):
    return [x.astype(dtype) for x in arguments("i8")]


def strides(result):
    parts = result if type(result) is tuple else [result]
    return [np.squeeze(x).strides for x in parts if isinstance(x, np.ndarray)]


def check(text, make):
    f = function(*text.split("; "))
    report = compare(f, make)
    assert strides(explained(f, *make())[0]) == strides(f(*make()))
    return report


RECORDED = [
    "np.gradient(x[..., 0] * 2)",
    "np.gradient(x.T[0], 0.3, np.float64(0.7), edge_order=2)",
    "np.gradient(x[:, :, 1], 3, axis=-1)",
    "np.gradient(np.gradient(x[..., 0], np.float32(0.1), axis=0), axis=(1, 0))",
    "np.gradient(x, edge_order=2, axis=2)",
    "np.meshgrid(x[:, 0, 0] * 2, y[0, 0])",
    "a, b, c = np.meshgrid(x[0, 0], y[0, :, 1], x[:, 0, 0] > 0, indexing='ij'); a * b + c",
    "np.meshgrid(x[0, 0], y[0, :, 1], x[:, 0, 0])",
    "np.array(x.T * 2, dtype=float)",
    "np.array(x, 'i4')",
    "np.roll(x * 2, tuple(np.array([1, -1])), axis=(0, 1))",
    "u = x[:, 0, 0] * 2; np.append(u[1:], u[0]), np.hstack((u[-1], u, u.max()))",
    "u = x[:, 0, 0] * 2; np.insert(u, 0, u[-1]), np.insert(u, 5, y[0, 0]), np.append(u, u)",
    "np.roll(x * 2, np.array([1, -1]), axis=(0, 1))",
    "z = x * 2; np.rot90(z)[0] = 1; z",
    "np.cross(x * 2, y)",
    "np.cross(x[0, 0], y.transpose(1, 0, 2).astype('f4'))",
    "np.linalg.cross(x, y[:, :1])",
    "np.select([x < -3, x < 4], [y * 2, 7])",
    "np.select((x.T[0] > 0,), (y.T,), default=0.5)",
    "np.isclose(x, y[0], 0.5, atol=1) if x.dtype.kind == 'f' else x + 1",
    "np.array([x * 2, y])",
    "np.array([v.T + 1 for v in (x, y)])",
    "np.asarray((x, y > 0))",
    "np.sum([x * y, x, y], axis=0)",
    "np.max([x, -y], 0)",
    "np.minimum.reduce([x, y * 2])",
    "np.logical_and.reduce([x > 0, y > 0, x])",
    "np.logical_or.reduce(x > 9, axis=1)",
    "reduce(np.minimum, [x, y, x * y])",
    "reduce(operator.mul, (x, y), 2)",
    "np.take_along_axis(x, abs(y[:, :2]).astype(int) % 4, 1)",
    "z = x + y; x.fill(3); z * x",
    "z = x + y; np.copyto(x, y[0]); z * x",
    "np.copyto(x, y * 2, where=y[0] > 0)",
    "np.copyto(x, 1, where=y > 0)",
    "np.putmask(x, y > 0, 4)",
    "np.place(x.T, y.T > 0, True)",
    "m = y > 0; np.place(x, m, np.extract(m, y) * 2)",
    "np.extract(y > 0, x + 1).sum()",
]
LEFT = [
    "np.gradient(x, np.arange(5) ** 2, axis=0)",
    "np.gradient(x[:2])",
    "np.meshgrid(x[0, 0], y[0, 0], sparse=True)",
    "np.meshgrid(x[0], [1, 2])",
    "np.around(x * 2, 1, y); y + 1",
    "np.cross(x.T, y.T, axis=0)",
    "np.array([x, y], 'f4')",
    "np.array([x[0, 0], [1, 2, 3]])",
    "np.array([x.sum(), y.sum()])",
    "reduce(lambda a, b: a - b, [x, y])",
    "np.putmask(x, y > 0, y[0, 0])",
    "np.place(x, y > 0, y)",
    "np.place(x, y > 0, np.extract(x > 0, y))",
    "np.extract(y, x * 2)",
    "np.extract(y[:, 0, 0] > 0, x * 2)",
    "z = x * 2; np.nan_to_num(x, copy=False); z",
]


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("dtype", ["f4", "i2"])
@pytest.mark.parametrize("text", RECORDED + LEFT)
def test_values_and_layout(text, dtype):
    report = check(text, lambda: arguments(dtype))
    assert text in LEFT or not breaks(report)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("dtype", ["f8", "c8"])
@pytest.mark.parametrize(
    "call",
    [
        "'ijk,ijk->ij', x - y, y",
        "'...k, ...k', x, y[0]",
        "'ak,ijk->aij', x[0], y",
        "'ijk,ijk->kji', x, y[:1]",
        "'ij,ijk,j->ik', x[..., 0], y, x[0, :, 0] != 0",
        "'ba,Ab', x[0], y[0].T",
        "'i...,j...->...ij', x, y",
        "'ijk,ijk->k', x * 2, y",
    ],
)
def test_einsum(call, dtype):
    assert not breaks(check(f"np.einsum({call})", lambda: whole_numbers(dtype)))


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "text",
    [
        "np.dot(y * 2, x[0].T.astype(int))",
        "x.dot(y[0, 0])",
        "np.dot(x[0, :, 0], y)",
        "np.tensordot(x[0], y.T, 1)",
        "np.tensordot(x[0, 0], y[0], axes=0)",
        "np.tensordot(x[:, :2], y[0, :2])",
        "np.tensordot(x[0, :3].T, y[:3], axes=([1, 0], [0, -1]))",
        "np.tensordot(x, y[:, 0], (0, 0))",
    ],
)
def test_products_with_a_small_matrix(text, dtype):
    assert not breaks(check(text, lambda: whole_numbers(dtype)))


@pytest.mark.usefixtures("as_bytecode")
@pytest.mark.parametrize("text", ["np.dot(x[0], y)", "y.dot(x[0])", "np.tensordot(x[0], y, 1)"])
def test_a_product_warns_if_numpy_s_does(text):
    f, found = function(text), []
    for g in f, prismo.fuse(f, min_size=0):
        with warnings.catch_warnings(record=True, action="always") as caught:
            assert np.isinf(g(*np.full((2, 3, 3, 3), 1e200))).all()
        found.append([str(warning.message).split()[0] for warning in caught])
    assert found[0] == found[1]


@pytest.mark.usefixtures("interpreted")
@pytest.mark.filterwarnings("ignore:numpy.dot received:DeprecationWarning")
def test_a_matrix_times_a_stack_of_them():
    report = check("np.dot(x[0], y.transpose(0, 2, 1) * 2)", whole_numbers)
    assert not breaks(report) or np.lib.NumpyVersion(np.__version__) >= "2.6.0.dev0"


@pytest.mark.usefixtures("as_bytecode")
@pytest.mark.filterwarnings("ignore:np.append converted:FutureWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@pytest.mark.parametrize(
    "text",
    [
        "np.r_[0, u, 1.5], np.r_[u[-1], u, u[0]], np.r_[u, 1:3], np.r_['0,2', u, u]",
        "np.concatenate(([0], u, [u[0], 2.5])), np.concatenate([u, (u[1],)])",
        "np.hstack([1, u, [2]]), np.hstack([u, []]), np.hstack((u, True)), np.hstack((u, 1j))",
        "np.append(u, 1), np.append([1.5], u), np.append(u, y), np.append(u, 2**60)",
        "np.insert(u, 0, 1.5), np.insert(u, 2, 1), np.insert(u, -1, u[0]), np.insert(u, 5, [1])",
        "np.append(u, u[u > 0]), np.append(u[:0], u), np.append(u, y[0, 0].astype('f8'))",
    ],
)
def test_vectors_and_numbers_end_to_end(text, dtype):
    check(f"u = x[:, 0, 0] * 2; {text}", lambda: arguments(dtype))


@pytest.mark.usefixtures("as_bytecode")
@pytest.mark.parametrize(
    ("indices", "is_shift"),
    [
        ("np.roll(i, 1)", True),
        ("i - 2", True),
        ("i - 20", True),
        ("np.clip(i + 1, 0, 19)", True),
        ("np.r_[19, i, 0]", True),
        ("i[::-1]", False),
    ],
)
def test_indices_that_shift_an_axis(indices, is_shift):
    def make():
        i = np.arange(20)
        return [np.arange(12_000.0).reshape(20, 30, 20), eval(indices, {"np": np, "i": i})]

    report = check("z = x * 2; z[y] + 1, z[..., y], x[y, :], x.T[:, :, y]", make)
    assert not (is_shift and breaks(report))
    check("y[:3] -= y[:3]; x[y]", make)


def test_shifts_are_read_after_the_writes_to_them():
    text = "n = y[0, 0].astype(int)[:2]; n += 1; np.roll(x, n, (0, 1))"
    check(text, whole_numbers)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("np.einsum('ij,ij->i', x, y) * 2", []),
        ("y[:, 0] += np.einsum('ij,ij->i', x, y); x[0] / 0", []),
        ("np.einsum('ij,ij->i', x, y) + np.log(y[:, 0])", ["divide"]),
        ("np.isclose(x, x), np.allclose(y, x, 0)", []),
    ],
)
def test_what_numpy_keeps_quiet_about_gives_no_warning(text, expected):
    need_compiler()
    f, results = function(*text.split("; ")), []
    for g in f, prismo.fuse(f, min_size=0):
        x, y = np.full((20, 3), np.inf), np.zeros((20, 3))
        with warnings.catch_warnings(record=True, action="always") as caught:
            results.append((g(x, y), y))
        assert [str(warning.message).split()[0] for warning in caught] == expected
    assert_identical(*results)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_special_values(dtype):
    need_compiler()
    exact = function("np.nan_to_num(x), np.nan_to_num(y, nan=2, neginf=-0.5), np.isclose(x, y)")
    assert not breaks(compare(exact, lambda: list(edge_pairs(dtype))))
    z = np.ascontiguousarray(edge_pairs(dtype).T).view(np.result_type(dtype, 1j))
    assert not breaks(compare(lambda z: np.angle(z), lambda: [z], ulps=4))


@pytest.mark.usefixtures("interpreted")
def test_allclose_gives_a_bool():
    results, report = explained(
        function("np.allclose(x, x + 1e-9), np.allclose(x, y)"), *arguments()
    )
    assert [*map(repr, results)] == ["True", "False"]
    assert not breaks(report)


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "text",
    [
        "np.gradient(x, 1, 2)",
        "np.gradient(x, axis=(0, 0))",
        "np.gradient(x[:1])",
        "np.gradient(x > 0)",
        "np.meshgrid(x[0, 0], y[0, 0], indexing='ji')",
        "np.array(x * 2, 'nonsense')",
        "np.cross(x, y[1:])",
        "np.select([x, y], [x, y])",
        "np.select([x > 0], [x, y])",
        "np.einsum('ijk,ijk->ij', x, y[1:])",
        "np.einsum('ij,ij', x, y)",
        "np.array([x, y[1:]])",
        "np.dot(y, x[0])",
        "np.concatenate((1.0, x[0, 0]))",
        "np.concatenate(((x * 2).max(), x[0, 0]))",
        "np.hstack((x[0], x[0, 0]))",
        "np.insert(x[0, 0], 4, 1.0)",
        "np.tile(x, 4)[np.roll(np.arange(5), 1) + 1]",
        "np.tile(x, 4)[np.arange(5) - 6]",
        "np.tensordot(x[0], y, 1)",
        "np.tensordot(x[0], y, ([1], [2, 0]))",
        "np.take_along_axis(x, y.astype(int), 0)",
        "np.copyto(x.astype(int), 0.5)",
        "x.astype('i1').fill(300)",
        "np.putmask(x, y[:, 0, 0] > 0, 1)",
        "reduce(np.add, [x, y[1:]])",
    ],
)
def test_mistakes_are_numpy_s(text):
    f, errors = function(text), []
    for g in f, prismo.fuse(f, min_size=0):
        with pytest.raises((IndexError, OverflowError, TypeError, ValueError)) as caught:
            g(*arguments())
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]


def test_a_loop_over_gradients_holds_no_more_than_numpy():
    def f(u):
        for _ in range(8):
            across, along = np.gradient(u)
            u = u + 0.1 * (across * across + along * along)
        return u

    need_compiler()
    assert peak_in_arrays(f, np.zeros((300, 300))) < 6.1
