"""Hashes, mixed powers and short tables stay in C, and give what Python gives."""

import collections
import warnings

import numpy as np
import pytest

import prismo
from prismo._fusion import costs

Parameters = collections.namedtuple("Parameters", "rate floor")


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    for name in "HOT_LOOP", "TAKEOVER", "LONG_RUN":
        monkeypatch.setattr(costs, name, 0)


def outcome(function, arguments):
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments)
    shown = [x.tolist() if isinstance(x, np.ndarray) else x for x in arguments]
    return repr((result, shown)), [(str(x.message), x.lineno) for x in caught]


def exits(function, make):
    """How often a loop that gives Python's outcome has left a statement to Python."""
    fused = prismo.fuse(function)
    with warnings.catch_warnings(action="ignore"):
        explained = fused.explain(*make())
    assert explained.report.loops, explained
    assert outcome(fused, make()) == outcome(function, make())
    return sum(explained.report.breaks.values())


def test_the_low_bits_of_a_large_product_need_no_python():
    def mix(out, mask, modulus):
        h = g = 88172645463325252
        for i in range(len(out)):
            h = (h * 6364136223846793005 + 1442695040888963407 - i) & mask
            g = (g ^ (g << 13) | -i * g) % modulus
            out[i] = (h * g * 0.5) % 1000 + ((h * g + 0.5) % 7 if i == 1000 else 0)
        return h, g

    assert not exits(mix, lambda: [np.zeros(50), (1 << 31) - 1, 1 << 31])
    for mask, modulus in ((1 << 63) - 1, 1 << 62), (-2, 1 << 40), (255, (1 << 61) - 1), (7, -8):
        assert exits(mix, lambda: [np.zeros(5), mask, modulus])  # noqa: B023


def test_a_literal_may_fill_a_uint64():
    def split(out):
        with np.errstate(over="ignore"):
            for i in range(len(out)):
                z = np.uint64(i) * 0x9E3779B97F4A7C15
                out[i] = ((z ^ (z >> 30)) * np.uint64(0xBF58476D1CE4E5B9)) & 0xFFFFFFFFFFFFFFFF
                if i == 7:
                    wide = 0xFFFFFFFFFFFFFFFF
                elif i == 8:
                    wide = i + 0xFFFFFFFFFFFFFFFF
        return wide

    assert exits(split, lambda: [np.zeros(50, np.uint64)]) == 2


def test_a_numpy_integer_has_a_real_power():
    def powers(k, out):
        for i in range(len(k)):
            out[i] = k[i] ** 0.5 + 1.01 ** k[i] + k[i] ** -1.5

    exits(powers, lambda: [np.arange(-2, 3000, dtype=np.int32), np.zeros(3002)])


def test_small_powers_are_those_of_pow():
    def powers(x, out):
        for i in range(len(x)):
            y = x[i]
            out[i, 0], out[i, 1], out[i, 2], out[i, 3] = y**3, y**12, y**-1, y**-6
            y = abs(float(y)) + 1e-300
            out[i, 4], out[i, 5], out[i, 6], out[i, 7] = y**0.5, y**1.5, y**-0.5, y**1

    x = np.random.default_rng(0).normal(size=10_000) * 10
    x[:1000] = (
        np.arange(1000) * 331 + 208_000
    )  # Some of their cubes lie midway between two doubles.
    assert not exits(powers, lambda: [x, np.zeros((len(x), 8))])
    odd = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e-200, 1e200, 1e-30, 1e30, 1, -1])
    exits(powers, lambda: [odd, np.zeros((len(odd), 8))])


def test_ufuncs_of_a_double_are_numpy_s():
    def run(x, out):
        for i, y in enumerate(x):
            out[i, 0], out[i, 1], out[i, 2] = np.exp(y), np.sin(y), np.log(abs(y))
            out[i, 3], out[i, 4], out[i, 5] = np.arctan2(y, 3), np.rint(y), np.rint(np.float32(y))

    x = np.random.default_rng(0).normal(size=3000) * 30
    x[:8] = 0, np.inf, np.nan, 800, -800, 2.5, -0.5, 1e22
    assert 0 < exits(run, lambda: [x, np.zeros((len(x), 6))]) < 8


def test_every_float16_is_read_and_rounded_as_numpy_does():
    def convert(halves, doubles, wide, narrow):
        for i, x in enumerate(halves):
            wide[i], narrow[i] = x, doubles[i]

    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = np.concatenate([halves[np.isfinite(halves)], np.array([np.inf, np.nan], np.float16)])
    # Midway between two of them, and next to that.
    middles = (halves[:0x7BFF].astype(float) + halves[1:0x7C00]) / 2
    doubles = np.resize([middles, -np.nextafter(middles, 0)], len(halves))
    doubles[::3] = np.nextafter(doubles[::3], np.inf)
    assert not exits(convert, lambda: [halves, doubles, doubles * 0, np.zeros_like(halves)])


def test_float16_keeps_its_type_and_overflows():
    def run(a, small, out):
        s, t = 0, np.float32(1)
        for i in range(len(a)):
            s += a[i] * 0.1 - abs(-a[i - 1]) / 3
            t = t * 0.5 + a[i]
            out[i] = max(a[i] * small[i], np.sqrt(abs(s))) if a[i] > 0.3 else int(a[i] * 90)
        return s, t, np.float16(t), round(s)

    a, small = np.random.default_rng(0).normal(size=(2, 300)) * 20
    a, small = a.astype(np.float16), small.astype(np.int8)
    assert not exits(run, lambda: [a, small, np.zeros_like(a)])
    assert exits(run, lambda: [abs(a) * 30, small, np.zeros_like(a)])


def test_short_lists_and_named_tuples_are_read_in_c():
    def walk(grid, steps, weights, parameters):
        for i in range(1, len(grid) - 1):
            rate, floor = parameters
            for dy, dx in steps:
                grid[i, 1] += rate * grid[i + dy, 1 + dx] * weights[dx] + floor
            for n, weight in enumerate(weights):
                grid[i, n] *= weight

    def make():
        return [np.ones((9, 3)), [(0, 1), (-1, 0), (1, -1)], [0.5, 2, 0.25], Parameters(0.1, 3)]

    assert not exits(walk, make)


def test_a_list_that_grows_in_its_loop_is_python_s():
    def spread(out, queue):
        for i in range(len(out)):
            out[i] = queue[i % 2]
            if i % 4 == 0:
                for item in queue:
                    out[i] += item
                    if len(queue) < i:
                        queue.append(item + 1)

    assert exits(spread, lambda: [np.zeros(14), [1, 2]])
