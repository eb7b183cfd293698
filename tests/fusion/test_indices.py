"""Masks of rows, masks spelled out twice, lists as indices, and some of NumPy's helpers."""

import warnings

import numpy as np
import pytest

import prismo

from fusing import breaks, compare, defined, explained, launches, need_compiler, ramp
from support import namespace_or_skip


def function(text):
    body = "".join(f"    {line}\n" for line in text.split("; "))
    return defined(f"def f(x, v, m, xp=np):\n{body}", "f", {"np": np})


def arguments():
    return [ramp(6, 4, 3) - 20, ramp(6, 4, 3)[::-1] % 5, ramp(6, 4) % 3 > 0]


FUSED = [
    "x[m] += v[m] * 0.5",
    "x[m, :] = v[m, ...] - x[m, :]",
    "x[m[:, 0], :, :] = 3",
    "x[m] = x[0, 0, ::-1]",
    "x[m] = (x[m] - v[1, 1]) * v[..., :1][m]",
    "x[v[..., 0] > 1, :] *= 2",
    "x[x > 0] = np.sqrt(x[x > 0])",
    "y = x * 2; y[y > 3] = 1 / y[y > 3] + v[y > 3]; return y",
    "x[1:][v[1:] > v.mean()] -= v[1:][v[1:] > v.mean()]",
    "v += 1; return x[..., [1, 2, 0]] * v[:, :, [-1, 0, 0]]",
    "y = x + 1; z = y[[5, 0]]; x[...] = 0; return z, y[:, [2], ...]",
    "v += 1; return x[[0, 5, -2] * 20] + 1, v[:, [0, 3] * 20]",
    "return np.triu(x + 1, 1), np.tril(x[0].T), np.triu(m, k=-2), np.tril(x.T * 2, -1)",
    "return np.dstack([x[..., 0] + 1, v]), np.dstack((x[0, 0] * 2, v[0, 0]))",
    "return np.column_stack([x[:, 0, 0] * 2, v[:, 0], m])",
    "return np.polyval(v[0, :, 0] * 0.1, x.T / 7)",
]
NEEDED_WHOLE = [
    "y = x[m] * 2; x[...] = 0; return y, v[m].sum(), v[m].mean(0)",
    "return x[m][:, [2, 0]], x.T[m.T[:3, :4]] * 2",
    "x[m] = v[m].copy()[::-1]",
    "x[m] = v[..., :1][m]",
    "return x[m] * v[..., 0][m][:, None]",
    "x[x > 50] = x[x > 51]",
    "return x[x < -18] + x[x < -16]",
    "y = x[x > 0]; x *= -1; x += 33; x[x > 0] = y; return y",
    "a = x[v > 3]; v[...] = v[::-1] + 0; return a - x[v > 3]",
    "return x[:3][v[:3] > 3] + x[:3][v[:3, ::-1] > 3]",
    "v += 1; return v[[True, False] * 3], v[[]], v[[0, 1], [1, 2]], v[0, :, [1, 2]]",
    "v += 1; v[[0, 1] * 20] = 7; return v[np.nonzero(v > 2)], np.where(x > 50)",
]


def strides(value):
    if isinstance(value, np.ndarray):
        return [step for step, n in zip(value.strides, value.shape, strict=True) if n > 1]
    return [strides(x) for x in value] if isinstance(value, tuple) else None


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize("text", FUSED + NEEDED_WHOLE)
def test_the_same_values_and_layout(text):
    f = function(text)
    report = compare(f, arguments)
    assert strides(explained(f, *arguments())[0]) == strides(f(*arguments()))
    if text in FUSED:
        assert launches(report)
        assert not breaks(report)


@pytest.mark.usefixtures("interpreted")
def test_empty_views_finish_nothing():
    f = function("x += 1; y = x[:, 4:] - x[:, :0]; x[:0] += 1; x *= 2; return y")
    assert launches(compare(f, arguments)) == 1


def test_rows_that_are_not_selected_give_no_warning():
    need_compiler()
    f = function("m = v[..., 0] > 0; x[m] = np.sqrt(x[m] * x[m]) / v[..., :1][m]")
    given, plain = arguments(), arguments()
    with warnings.catch_warnings(action="error"):
        f(*plain)
        assert not breaks(explained(f, *given)[1])
    np.testing.assert_array_equal(given[0], plain[0])


@pytest.mark.usefixtures("interpreted")
@pytest.mark.parametrize(
    "text",
    [
        "x[m, :, :]",
        "x[m, ..., ...] = 1",
        "x[m.T]",
        "x[m] = v[0, :, 0]",
        "x[m] + v[0, :, 0]",
        "x[m] * v[..., 0][m]",
        "x[..., :1][m] += v[m]",
        "x[:, [4]]",
        "x[:, :, :, [0]]",
        "x[[9] * 40]",
        "x[[2**70] * 40]",
        "np.dstack([x, x[1:]])",
        "np.triu(x, 'k')",
    ],
)
def test_mistakes_raise_what_numpy_does(text):
    f, errors = function(f"v += 1; {text}"), []
    for g in f, prismo.fuse(f, min_size=0):
        with pytest.raises((IndexError, TypeError, ValueError)) as caught:
            g(*arguments())
        errors.append((caught.type, str(caught.value)))
    assert errors[0] == errors[1]


@pytest.mark.parametrize(
    "text",
    [
        "return xp.triu(x + 1, k=1), xp.tril(x * 2), xp.dstack([x + 1, v])",
        "x[x > 0] = x[x > 0] * 2; x[m] += v[m]; x[m] = v[0, 0]; return (x + 1)[:, [1, 0]]",
    ],
)
def test_on_the_mlx_namespace(text, mlx_dtype):
    xp, f = namespace_or_skip("mlx"), function(text)

    def given():
        x, v, m = arguments()
        return [xp.asarray(x, dtype=mlx_dtype), xp.asarray(v, dtype=mlx_dtype), xp.asarray(m)]

    compare(lambda *args: f(*args, xp), given)
