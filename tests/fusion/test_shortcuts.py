"""Scans and scatters that take NumPy's quicker loops give its bits, warnings and exceptions."""

import threading
import warnings

import numpy as np
import pytest

import prismo

from fusing import assert_identical, compare, defined

COUNT = 17_000
pytestmark = pytest.mark.usefixtures("interpreted")


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """A runner of tests may have threads of its own."""
    monkeypatch.setattr(threading, "active_count", lambda: 1)


def function(text):
    return defined(f"def f(x, t, i, j, w):\n    return {text}", "f", {"np": np})


def arguments(dtype="f8"):
    rng = np.random.default_rng(0)
    x, t, w = (rng.normal(0, 3, s).astype(dtype) for s in ((3, 5, 4400), (7, 4), (COUNT, 4)))
    return [x, t, rng.integers(0, 7, COUNT), rng.integers(0, 4, COUNT, "i4"), w]


QUICK = [
    "x.cumsum(0)",
    "np.cumsum(x * 2, axis=-2)",
    "np.cumprod(x, 1)",
    "np.cumulative_sum(x, axis=0)",
    "np.add.at(t, i, w)",
    "np.subtract.at(t, -i, w[0] + 1)",
    "np.add.at(t.T, (j, i), w[:, 1])",
    "np.add.at(t, (i, j), 3)",
    "np.add.at(t[::-1].reshape(7, 2, 2), i, w.reshape(-1, 2, 2))",
]
PLAIN = [
    "x.cumsum()",
    "x.cumsum(2)",
    "x.T.cumsum(0)",
    "x.astype('i2').cumsum(0)",
    "np.cumsum(x, 0, 'c16')",
    "np.cumulative_sum(x, axis=0, include_initial=True)",
    "np.add.at(t, (-i, j), 1)",
    "np.add.at(t, i, w.astype('i2'))",
    "np.maximum.at(t, i, w)",
]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("text", QUICK + PLAIN)
def test_the_bits_are_numpy_s(text, dtype):
    report = compare(function(text), lambda: arguments(dtype)).report
    assert any(" went " in note for note in report.notes) == (text in QUICK)


@pytest.mark.parametrize("number", [0.1, 0.5, 2**24 + 1, True, np.float32(0.1), np.nan])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_number_is_rounded_as_numpy_does(number, dtype):
    compare(lambda x, t, i, j, w: np.add.at(t, (i, j), number), lambda: arguments(dtype))


@pytest.mark.parametrize("action", ["always", "error"])
@pytest.mark.parametrize(
    "text",
    [
        "np.cumprod(x * 1e300, 0)",
        "np.cumsum(x, 3)",
        "np.cumulative_sum(x, 0)",
        "np.add.at(t, i, np.full(4, 1e308))",
        "np.add.at(t, i + 1, w)",
        "np.add.at(t, (i, j + 1), 1)",
        "np.add.at(t, i, w[:, :3])",
    ],
)
def test_errors_are_numpy_s(text, action):
    f, outcomes, given = function(text), [], [arguments(), arguments()]
    for g, args in zip((f, prismo.fuse(f)), given, strict=True):
        with warnings.catch_warnings(record=True, action=action) as caught:
            try:
                g(*args)
                outcomes.append([(str(x.message), x.filename, x.lineno) for x in caught])
            except (IndexError, RuntimeWarning, TypeError, ValueError) as error:
                outcomes.append(repr(error))
    assert outcomes[0] == outcomes[1]
    assert_identical(*given)
