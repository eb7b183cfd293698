"""A mask may stand beside integers and slices in an index, or be given as its indices."""

import numpy as np
import pytest

import prismo

from fusing import assert_identical, breaks, compare, defined, explained, quietly

pytestmark = pytest.mark.usefixtures("as_bytecode")


def function(text):
    *lines, last = text.split("; ")
    body = "".join(f"    {line}\n" for line in (*lines, f"return {last}"))
    return defined(f"def f(x, y, m):\n{body}", "f", {"np": np})


def arguments(share=0.5, side=5):
    random = np.random.default_rng(0)
    x, y = random.normal(0, 9, (2, 4, side, side))
    return [x, y, random.random((side, side)) < share]


def strides(result):
    parts = result if type(result) is tuple else [result]
    return [np.squeeze(x).strides for x in parts if isinstance(x, np.ndarray)]


RECORDED = [
    "x[1, m] = y[-2, m]; x[2, m] = x[1, m]; x[np.int64(0), m] += 1; x",
    "x[:, m] = 0; y[..., m] *= -1; x",
    "x[1:3, m] = np.sqrt(y[::2, m] ** 2) - x[:2, m]; x",
    "x[m[0, :4], 0, 1] = 2; x[m[1, :4], 2] = y[0, 0]; x",
    "x[..., 0, m[0]] += y[..., 3, m[0]]; x[0, m[1], :] = 3; x",
    "x[:, m[0], 1:] = y[0, 0, 1:]; x[:, m[1], ...] -= y[0, 0]; x",
    "z = x * 2; y[0, m] = z[3, m]; z[:, m] = 1; z",
    "x[2, m].sum(), (y[:, 0, 0][m[0, :4], ...] * 2).sum()",
    "z = x * 2; z[z > 1] = 0; z[y > 0] += y[y > 0]; z",
    "z = x.T + 1; old = z[z > 0].sum(); z[z > 0] = 7; z, old",
    "i = np.where(x > 0); x[i] = x[i] * 2 + y[i]; y[i] -= 1; x",
    "i = np.nonzero(m); np.logical_not(m, out=m); x[0][i] = y[1][i]; x",
    "x[np.where(y > 0)] = y[np.where(y > 0)]; x[np.nonzero(x.T.T < 1)] *= 2; x",
    "z = x * 2; i = np.where(m[0, :4])[0]; z[i] = y[i]; z[np.flatnonzero(m[1, :4])] = 0; z",
    "(x * 2)[np.where(x > y)].sum()",
]
OTHERS = [
    "i = np.where(x > 0); a = y[i]; x[i] = np.sort(a); a, x[i], y[i]",
    "i = np.where(x.T > 0); y.T[i] = y.T[i][::-1]; x.T[i]",
    "i = np.where(m[1:, 1:] & (y[0, 1:, 1:] > 0)); x[0][i] = 1; x[1][i]",
    "i = np.where(m)[0]; x[0][i] += 1; y[0][i]",
    "i = np.nonzero(x * (y > 0)); y[i] = 0; x[i]",
    "i = np.where(m); i[0][:] = 0; x[0][i] = 1; i",
    "i = np.where(m); x[0][i] = 1; locals()['i']",
    "i = np.where(m); x[0][i] = 1; i += (0,); x.T[i]",
    "i = np.where(m); a, x[0][i] = 1, 2; np.ma.array(y[0])[i].data",
    "x[0, y[0] > 0] = y[0, y[0] > 0]; x",
    "x[:, m], x[1, m], (x * 2)[..., m[0]], x[:, m[0], :], x[m[0, :4], 1]",
    "x[:, m] * 2, np.where(x[:, m] > 0, y[:, m], 1), x[:, m].astype('f4'), x[:, m].copy()",
    "x[:, m].sum(), x[:, m].max(axis=1), x[:, m] / y[0, m]",
    "x[0, :, m[0]], x[:, 0, ..., m[0]], x[None, 0, m], x[[0], m]",
    "x[0, :, m[0]] = 1; x[:, m] = y[:, :1, 0]; y[:, m] = x[:, m][::-1]; x",
    "x[0][m[0], :] = y[0][:, m[0]].T; y[0][m[0], :] * 2, y[1][:, m[0]] * 2",
    "n = x.astype(int); n[0, m] = y[0, m]; n[:, m] = 2.5; n",
    "x.T[:, m[0]] * 2, x.transpose(1, 2, 0)[m], x.transpose(1, 2, 0)[m, 1:]",
    "z = x * 2; part = z[0]; z[z > 0] = 1; part",
]


@pytest.mark.parametrize("text", RECORDED + OTHERS)
def test_results_and_layouts_are_numpy_s(text):
    report = compare(f := function(text), arguments)
    assert strides(explained(f, *arguments())[0]) == strides(f(*arguments()))
    if text in RECORDED:
        assert not breaks(report)


@pytest.mark.parametrize("share", [0, 0.002, 0.5])
def test_large_masks_give_the_same_whoever_goes_through_them(share):
    for f in map(function, RECORDED + OTHERS):
        plain, given = arguments(share, 100), arguments(share, 100)
        if share or "max" not in f.__code__.co_names:
            expected, actual = quietly(f, *plain), quietly(prismo.fuse(f), *given)
            assert_identical((actual, given), (expected, plain))
            assert strides(actual) == strides(expected) or not share


def test_a_square_is_not_mixed_up_with_its_transpose():
    def f(x, m):
        x[m, :] = x[:, m]

    compare(f, lambda: [np.arange(9.0).reshape(3, 3), np.ones(3, bool)])


def test_a_loop_that_binds_its_array_anew_keeps_its_masks_in_kernels():
    def f(x, y):
        for _ in range(8):
            m = x > 0
            x[m] = x[m] * 0.9 + y[m]
            x = x * 0.5 + y
        return x

    assert not breaks(compare(f, lambda: arguments(side=140)[:2]))


@pytest.mark.parametrize("share", [0.001, 0.5])
def test_indices_serve_a_whole_loop(share):
    def f(x, y, m):
        fixed = np.where(m)
        for _ in range(150):
            high = np.nonzero(x > 10)
            x[high] -= 3 * abs(y[high])
            x += 0.5
            y[0][fixed] *= -1

    plain, given, fused = arguments(share, 100), arguments(share, 100), prismo.fuse(f)
    for _ in range(3):
        f(*plain), fused(*given)
    assert_identical(given, plain)


def test_the_indices_of_a_sparse_mask_are_left_to_numpy():
    def f(x, y, m):
        x[0][np.where(m)] = 1

    assert not prismo.fuse(f).explain(*arguments(0.01, 100)).report.kernels


def test_a_container_is_given_the_real_indices():
    class Keys:
        def __getitem__(self, key):
            return key

    compare(lambda x, y, m: (Keys()[np.where(x > 0)], Keys()[np.where(m[0])[0]]), arguments)


@pytest.mark.parametrize("side", [5, 100])
@pytest.mark.parametrize(
    "text",
    [
        "x[4, m]",
        "x[m, 0]",
        "x[0, m, 0]",
        "x[0, :2][np.where(m)]",
        "i = np.where(m); x[0][i] = y[0, 0, :2]; x",
        "[1, 2][np.nonzero(m)]",
        "x[..., m, ...]",
        "x[::0, m]",
        "(x * 2)[-5, m]",
        "x[9, m] = 0; x",
        "x[0, m[1:]] = 0; x",
        "x[0, m] = y[:, m]; x",
        "x[:, m] = y[0, 0, :2]; x",
        "x.astype('i1')[0, m] = 300; x",
        "z = x * 2; z[m] = 0; z",
        "x.flags.writeable = False; x[0, m] = 1; x",
    ],
)
def test_mistakes_are_numpy_s(text, side):
    f, errors = function(text), []
    for g in f, prismo.fuse(f, min_size=0):
        with pytest.raises((IndexError, OverflowError, TypeError, ValueError)) as caught:
            g(*arguments(side=side))
        errors.append(repr(caught.value))
    assert errors[0] == errors[1]
