"""The plain loops that stand in for NumPy's give its bits, warnings and exceptions."""

import threading
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion.targets.cpu import routines, twister

from fusing import assert_identical, breaks, compare, defined, explained, launches

COUNT = 17_000
pytestmark = pytest.mark.usefixtures("interpreted")


def function(text):
    *lines, last = text.split("; ")
    body = "".join(f"    {line}\n" for line in (*lines, f"return {last}"))
    return defined(f"def f(x, t, i, j, w):\n{body}", "f", {"np": np})


def arguments(dtype="f8"):
    rng = np.random.default_rng(0)
    x, t, w = (rng.normal(0, 3, s).astype(dtype) for s in ((3, 5, 4401), (7, 4), (COUNT, 4)))
    return [x, t, rng.integers(0, 7, COUNT), rng.integers(0, 4, COUNT, "i4"), w]


def took_a_loop(explanation):
    return any("plain loop" in note for note in explanation.report.notes)


QUICK = [
    "x.cumsum(0)",
    "np.cumsum(x * 2, axis=-2)",
    "np.cumprod(x, 1)",
    "np.cumulative_sum(w, axis=0)",
    "np.maximum.accumulate(w), np.minimum.accumulate(x, 1), np.subtract.accumulate(x, axis=1)",
    "np.add.at(t, i, w)",
    "np.subtract.at(t, -i, w[0] + 1)",
    "np.add.at(t.T, (j, i), w[:, 1])",
    "np.add.at(t, (-i, j), 3)",
    "np.add.at(t[0], j, 1), np.add.at(t, i, 1)",
    "np.add.at(t[::-1].reshape(7, 2, 2), i, w.reshape(-1, 2, 2))",
    "t[i, j] = w[:, 2]; None",
    "t[i.reshape(100, -1), -j.reshape(100, -1)] += 2; None",
    "x[j % 3, :, i] = 1; t[i - 7] = w; None",
    "m = x > 1; x[m] = np.sort(np.extract(m, x))[::-1]; None",
    "w[j > 1, :] = np.sort(w[j > 1], 0); None",
    "np.place(w[:, 1], j > 1, np.sort(w[j > 1, 0]))",
    "np.nonzero(x > 1), (x[0] > 0).nonzero(), np.where(x[1] < 0)",
]
PLAIN = [
    "x.T.cumsum()",
    "x.T.cumsum(0)",
    "x.astype('i2').cumsum(0)",
    "np.cumsum(x, 0, 'c16')",
    "np.cumulative_sum(x, axis=0, include_initial=True)",
    "np.add.at(t, i, w.astype('i2'))",
    "np.maximum.at(t, i, w)",
    "t[i[::-1], j] = w[:, 0]; None",
    "w[i] = w; None",
    "m = x > 0; x[m] = x.reshape(-1)[: np.count_nonzero(m)]; None",
    "np.place(x, x > 0, w[0])",
    "np.nonzero(x)",
]


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize("text", QUICK + PLAIN)
def test_the_bits_are_numpy_s(text, dtype):
    assert took_a_loop(compare(function(text), lambda: arguments(dtype))) == (text in QUICK)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_scans_along_rows_pass_on_a_nan(dtype):
    def make():
        (given := arguments(dtype))[0][1, 2, 99] = np.nan
        return given

    f = function("x.cumsum(), np.cumprod(x / 99, -1), np.maximum.accumulate(x, 2)")
    assert took_a_loop(compare(f, make))
    prismo.fuse(f)(*make())  # A warning would be an error.


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
def test_masks_with_runs_and_any_bytes(dtype):
    rng = np.random.default_rng(0)
    mask = np.repeat(rng.integers(0, 3, 999, "u1") * 127, rng.integers(1, 200, 999)).view(bool)
    whole = rng.integers(0, 99, (mask.size, 3)).astype(dtype)
    for x in whole, whole[::-1, 1], whole[:, 0].copy():
        assert_identical(routines.selected(x, mask), x[mask])
        expected = x.copy()
        expected[mask] = values = x[mask][::-1].copy()
        assert routines.assign(x, mask, values)
        assert_identical(x, expected)


@pytest.mark.parametrize("length", [2, 3, 64, 1000])
@pytest.mark.parametrize(
    "text",
    [
        "np.searchsorted(t, x), t.searchsorted(np.sort(x), side='right')",
        "np.digitize(x, t), np.digitize(x, t, right=True)",
        "np.interp(x, t, np.cos(t * 9) + np.arange(len(t))), t.searchsorted(x)",
    ],
)
def test_searches(text, length):
    rng = np.random.default_rng(length)
    table, keys = np.sort(rng.integers(0, 300, length)) / 4, rng.integers(-9, 620, (3, 3000)) / 8
    keys[0, :2] = np.inf, -np.inf
    f = function(text)
    assert took_a_loop(compare(f, lambda: [keys, table, 0, 0, 0]))
    compare(f, lambda: [keys, table[::-1].copy(), 0, 0, 0])
    keys[1, 5] = np.nan
    compare(f, lambda: [keys, table, 0, 0, 0])


@pytest.mark.parametrize(
    "call",
    [
        "rand(3, 11_001)",
        "random(size=[33_000])",
        "uniform(-1, 2.5, 33_001)",
        "randn(33_000)",
        "standard_normal((3, 11_001))",
        "normal(0.3, scale=np.float64(2), size=33_000)",
        "randint(5, size=33_000)",
        "randint(-2**31 + 1, 2**31 - 1, (33_000, 1))",
        "randint(3, 4, 33_000)",
        "randint(0, 2, 33_000, 'i1')",
        "normal(w, 1, w.shape)",
    ],
)
@pytest.mark.parametrize("before", [0, 1])
def test_random_numbers_and_the_state_after_them(call, before, monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: 1)  # A runner may have its own.
    f = function(
        f"r = np.random.RandomState(7); r.randn({before}); r.bytes({4 * before}); "
        f"r.{call}, *map(np.asarray, r.get_state()[1:]), r.randn(3)"
    )
    report = compare(f, arguments)
    if call.startswith(("rand(", "randint(5")):  # No build rounds these in another way.
        assert took_a_loop(report)
    elif call.startswith("randn"):
        assert took_a_loop(report) == twister._agrees(twister.Kind.normal, True)


@pytest.mark.parametrize(("bits", "threads"), [("PCG64", 1), ("MT19937", 2)])
def test_numpy_draws_from_other_bits_and_beside_threads(bits, threads, monkeypatch):
    monkeypatch.setattr(threading, "active_count", lambda: threads)
    f = function(f"np.random.RandomState(np.random.{bits}(1)).rand(40_000)")
    assert not took_a_loop(compare(f, arguments))


@pytest.mark.filterwarnings("default::RuntimeWarning")
def test_drawing_leaves_other_work_pending():
    def f(x, rng):
        x *= 2
        x += rng.normal(0, 1, x.shape)
        old = x + 1
        rng.random(out=x)
        return old

    x, y = np.ones((2, 50))
    result, report = explained(f, x, np.random.default_rng(0))
    assert_identical((result, x), (f(y, np.random.default_rng(0)), y))
    assert launches(report) == 1
    assert ["random" in line for line in breaks(report)] == [True]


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
        "t[0] = np.inf; np.subtract.at(t, i, np.full(4, np.inf))",
        "np.add.at(t, i + 1, w)",
        "t[i, j - 5] = 1; None",
        "t.flags.writeable = False; t[i, j] = 1; None",
        "x[x > 0] = w[:, 0]; None",
        "np.searchsorted(np.arange(9.0), x, 'middle')",
        "np.interp(x, np.arange(9.0), np.ones(8))",
        "np.random.normal(0, -1, 33_000)",
        "np.random.randint(size=33_000)",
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


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("text", "is_quick"),
    [
        ("np.median(x)", True),
        ("np.median(w.T[1:] * 2)", True),
        ("w[:5] = np.inf; np.median(w)", True),
        ("w[5] = np.nan; np.median(w)", False),
        ("np.median(w * 0)", False),
        ("np.median(w, axis=0)", False),
    ],
)
def test_median(text, is_quick, dtype):
    assert took_a_loop(compare(function(text), lambda: arguments(dtype))) == is_quick
