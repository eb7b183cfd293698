"""Index maps, constants, masks, gathers and complex functions give what NumPy gives."""

import numpy as np
import pytest

import prismo

from fusing import breaks, compare, edge_pairs, explained, launches, need_compiler, ramp

xp = prismo.namespace("numpy")
PICKS = np.array([[2, -1], [0, 2]])


@pytest.fixture(autouse=True)
def _compiler():
    need_compiler()


MAPS = [
    lambda y: y.T,
    lambda y: y.transpose(1, 0, 2),
    lambda y: np.moveaxis(y, 0, -1)[::-1],
    lambda y: xp.expand_dims(y, axis=1).squeeze(),
    lambda y: y.reshape(12, -1),
    lambda y: y.T.reshape(-1),
    lambda y: y[:, :, ::2].ravel(),
    lambda y: y.ravel(),
    lambda y: y.flatten(),
    lambda y: np.flip(y, (0, 2)),
    lambda y: y.T.copy(),
    lambda y: np.copy(y.T),
    lambda y: np.roll(y.T, (1, -2), (0, 2)),
    lambda y: np.roll(y, 7),
    lambda y: np.copy(np.broadcast_to(y[0, 0], (4, 5))),
    lambda y: np.concatenate([y, y[:1].astype("float32")]),
    lambda y: np.concatenate((y.T, y.T), axis=-1),
    lambda y: np.stack([y[0], y[1] * 2], axis=-1),
    lambda y: np.hstack([y, y]),
    lambda y: np.vstack([y[0, 0], y[1]]),
    lambda y: np.pad(y, 1, constant_values=-2.5),
    lambda y: np.pad(y[0].T, ((1, 2), (2, 0)), "reflect"),
    lambda y: np.diff(y, 2, axis=1),
    lambda y: np.tile(y[0], (2, 1, 2)),
    lambda y: np.tile(y, (3, 4)),
    lambda y: y.repeat(3, axis=1),
    lambda y: np.outer(y[0], y[1, 1]),
    lambda y: np.maximum.outer(y[0], y[1].T),
    lambda y: y[PICKS],
    lambda y: y[:, PICKS, 1:],
    lambda y: y[PICKS, :, PICKS[0]],
    lambda y: y[..., 1, PICKS.astype("int8")],
    lambda y: np.take(y, PICKS),
    lambda y: y.take(PICKS, 1),
    lambda y: np.zeros_like(y.T) + np.ones(3, "int8") * np.full((4, 1), 2.5),
    lambda y: np.full_like(y, 7, dtype="int16"),
    lambda y: np.arange(3, 90, 7) * np.arange(0.1, 2.0, 0.3)[:, None],
    lambda y: np.linspace(-1, 0.3, 41) + np.linspace(0, 1, 41, endpoint=False, dtype="float32"),
]


@pytest.mark.parametrize("function", MAPS)
def test_values_layout_and_whether_it_is_a_view(function):
    def f(x):
        y = x * 2
        z = function(y)
        z += 1
        return y, z

    report = compare(f, lambda: [ramp(3, 4, 5)])
    assert not breaks(report)
    own, plain = explained(f, ramp(3, 4, 5))[0][1], f(ramp(3, 4, 5))[1]
    assert np.squeeze(own).strides == np.squeeze(plain).strides


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda x: x[np.array([0, 3])], IndexError),
        (lambda x: x[:, np.array([-5]) * 1], IndexError),
        (lambda x: x[PICKS, np.array([0, 1, 2])], IndexError),
        (lambda x: np.take(x, PICKS + 12), IndexError),
        (lambda x: x[x[0] > 1], IndexError),
        (lambda x: x.__setitem__(x > 1, x[0]), ValueError),
        (lambda x: (x + 1).reshape(5, -1), ValueError),
        (lambda x: (x + 1).transpose(0, 0), ValueError),
        (lambda x: np.concatenate([x + 1, x.T]), ValueError),
        (lambda x: np.stack([x + 1, x[1:]]), ValueError),
        (lambda x: np.pad(x + 1, -1), ValueError),
        (lambda x: np.zeros(4, "nonsense"), TypeError),
    ],
)
def test_errors_come_where_numpy_s_do(function, error):
    def f(x, log):
        log += 1
        function(x)
        log += 1

    log = np.zeros(2)
    with pytest.raises(error):
        prismo.fuse(f, min_size=0)(ramp(3, 4), log)
    assert log.tolist() == [1, 1]


def test_a_gather_sees_its_table_as_it_was():
    def f(x, picks):
        x[...] = x[picks] + 1
        old = x[picks[::-1]]
        x *= 2
        picks[...] = 0
        return old + x[picks]

    assert not breaks(compare(f, lambda: [ramp(40), np.arange(40) * 7 % 40]))


def test_masked_updates_are_one_kernel():
    def f(x, y):
        chosen = x > y
        y[chosen] = 0
        x[chosen] = np.sqrt(x[chosen]) + y[chosen] * 2
        x[chosen] += 1
        x[y[:, 0] == 0] = -1

    report = compare(f, lambda: [ramp(5, 6), ramp(5, 6)[::-1].copy()])
    assert not breaks(report)
    assert launches(report) <= 2


def test_a_selection_that_is_needed_whole_has_the_values_of_its_time():
    def f(x):
        chosen = x > 3
        first, second = x[chosen], x[chosen] * 2
        x[...] = 0
        return first, second + first[::-1], x[chosen][1:], x[chosen].sum(axis=())

    compare(f, lambda: [ramp(2, 4)])


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_functions(dtype):
    def f(a, b):
        return a / b, abs(a), np.exp(a), a**2, a**3, a**5, b**-2, a**0, a**-1, a**2.0

    a, b = edge_pairs(dtype)
    large = np.array([np.log(np.finfo(dtype).max) + 0.2 + 0.8j, -700 + 1j], dtype)
    a, b = np.concatenate([a, large]), np.concatenate([b, large])
    with np.errstate(all="ignore"):
        (actual, report), expected = explained(f, a, b), f(a, b)
    assert not breaks(report)
    for own, plain in zip(actual, expected, strict=True):
        assert own.dtype == plain.dtype
        for part in (np.real, np.imag):
            np.testing.assert_allclose(part(own), part(plain), rtol=8 * np.finfo(dtype).eps)
