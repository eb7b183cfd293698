"""Poisson, binomial and hypergeometric counts."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._core._shapes import Shape
from .._numpy.common import setting, xp
from . import gammas
from .parameters import on_device, together
from .primitives import accepted, rounded_down, tail

MAX_TABLED_VARIANCE = 1e9
MAX_BY_MEDIANS = 2.0**28
"""Past this mean over the chance of failure, the rounding of a median shows in the counts.

The medians are slower than `poisson` and `binomial`, but they define a seed's numbers below it.
"""
MAX_MEAN = 2.0**63 - 10 * 2.0**31.5
"""NumPy's limit, which leaves 10 standard deviations of room in int64."""
MAX_URN = 2**41
"""The limit on each colour, under which `hypergeometric` finds its mean exactly."""

_DIGIT = 2**31 - 1
_SMALL_REMAINDERS = [0.0] + [math.lgamma(x + 1) - x * math.log(x) + x for x in (1, 2, 3)]


class Mean(NamedTuple):
    """An int64 and a float32 from 0 to 1. In one float32, a large mean would be further off than
    the distribution is wide."""

    whole: Any
    fraction: Any

    @classmethod
    def of(cls, value: Any) -> Mean:
        m, value = together(value)
        floor = m.floor(value)
        return cls(on_device(m.asarray(floor).astype(m.int64)), on_device(value - floor))


def poisson(stream: Any, mean: Mean, shape: Shape) -> Any:
    variance = xp.astype(mean.whole, xp.float32) + mean.fraction
    return _in_table(stream, mean, variance, [], shape)


def binomial(stream: Any, n: Any, p: Any, q: Any, shape: Shape) -> Any:
    """`q` is ``1 - p``, from a caller who may know it better."""
    m, p, q = together(p, q)
    n, rarer = on_device(n), m.minimum(p, q)
    mean = _product(n, rarer)
    variance = xp.astype(n, xp.float32) * on_device(p * q)
    count = _in_table(stream, mean, variance, [(n, -1)], shape)
    return xp.where(on_device(p <= q), count, n - count)


def _product(n: Any, p: Any) -> Mean:
    """Long multiplication in digits of 31 bits, for a `p` of at most a half."""
    high = together(p)[0].floor(p * 2.0**31)
    low, rest = Mean.of((p * 2.0**31 - high) * 2.0**31)
    high, n_high, n_low = Mean.of(high).whole, n >> 31, n & _DIGIT
    a, b = n_high * low, n_low * high
    small = xp.astype(n_low * low, xp.float32) + xp.astype(n, xp.float32) * rest
    carry, fraction = Mean.of(
        xp.astype((a & _DIGIT) + (b & _DIGIT), xp.float32) * 2.0**-31 + small * 2.0**-62
    )
    return Mean(n_high * high + (a >> 31) + (b >> 31) + carry, fraction)


def hypergeometric(stream: Any, good: Any, bad: Any, sample: Any, shape: Shape) -> Any:
    total = good + bad
    # The rarer colour within the smaller part of the urn has the smallest count of the four.
    rare, part = xp.minimum(good, bad), xp.minimum(sample, total - sample)
    divisor = xp.maximum(total, 1)
    k, n, size = (xp.astype(x, xp.float32) for x in (rare, part, divisor))
    # Both products may wrap around, but their difference is small.
    guess = xp.astype(k * n / size, xp.int64)
    carry, rest = divmod(rare * part - guess * divisor, divisor)
    mean = Mean(guess + carry, xp.astype(rest, xp.float32) / size)
    variance = k * n / size * (1 - k / size) * (size - n) / xp.maximum(size - 1, 1.0)
    others = [(rare, -1), (part, -1), (total - rare - part, 1)]
    count = _in_table(stream, mean, variance, others, shape)
    count = xp.where(part == sample, count, rare - count)
    return xp.where(rare == good, count, sample - count)


def _in_table(
    stream: Any, mean: Mean, variance: Any, others: list[tuple[Any, int]], shape: Shape
) -> Any:
    """The smallest count `k` of a table whose other cells each hold ``start + sign * k``.

    With one, two and four cells, its chance is the product of each cell's Poisson chance, but for
    a constant. The method is Stadlober's (1990) ratio of uniforms, on the distance from the mean.
    """
    signs = [1, *(sign for _, sign in others)]
    cells = [mean.whole, *(start + sign * mean.whole for start, sign in others)]

    def cost(offset: Any, fraction: Any, cells: Any) -> Any:
        distance = xp.astype(offset, xp.float32) - fraction
        return sum(
            _poisson_cost(
                xp.astype(cell + sign * offset, xp.float32),
                xp.astype(cell, xp.float32) + sign * fraction,
                sign * distance,
            )
            for cell, sign in zip(cells, signs, strict=True)
        )

    def attempt(shape: Shape, fraction: Any, width: Any, least: Any, *cells: Any) -> Any:
        (distance, is_upper), (across, is_right) = tail(stream, shape), tail(stream, shape)
        height = xp.where(is_upper, 1 - distance, distance)
        reach = xp.where(is_right, across, -across) * width / height
        offset = rounded_down(stream, xp.minimum(fraction + 0.5 + reach, 2.0**62))
        is_taken = cost(offset, fraction, cells) - least < -2 * xp.log(height)
        return xp.where(is_taken, offset, 0), is_taken

    # The mode is one of the two integers around the mean.
    least = xp.minimum(*(cost(xp.asarray(step), mean.fraction, cells) for step in (0, 1)))
    width = math.sqrt(8 / math.e) * xp.sqrt(variance + 0.5) + (3 - 2 * math.sqrt(3 / math.e))
    # The most tries miss where the variance is near 0.
    return mean.whole + accepted(attempt, 0.77, shape, mean.fraction, width, least, *cells)


def _poisson_cost(x: Any, mean: Any, distance: Any) -> Any:
    """Minus the logarithm of the Poisson chance of `x`, in the terms of Loader (2000).

    None of them is large near the mean, so float32 will do. `distance` is ``x - mean``.
    """
    v = distance / (x + mean)
    w = v * v
    near = v * (distance + 2 * x * w * (1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w / 11)))))
    deviance = xp.where(w < 1 / 16, near, x * xp.log(x / mean) - distance)
    inverse = 1 / (x * x)
    remainder = 0.5 * xp.log(math.tau * x) + (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / x
    for small in (1, 2, 3):
        remainder = xp.where(x == small, _SMALL_REMAINDERS[small], remainder)
    return xp.where(x > 0, deviance + remainder, xp.where(x == 0, mean, xp.inf))


def negative_binomial(stream: Any, n: Any, mean: Any, shape: Shape) -> Any:
    """A Poisson count whose own mean is a gamma variable."""
    ratio = gammas.gamma(stream, on_device(n), shape).log_over_mean()
    # A narrow gamma is added to its mean, which would otherwise round it.
    m, n, mean = together(n, mean)
    base = Mean.of(m.where(n > 1e3, mean, 0.0))
    shift = on_device(mean) * xp.where(on_device(n > 1e3), xp.expm1(ratio), xp.exp(ratio))
    shift = base.fraction + xp.where(on_device(mean == 0), 0.0, shift)
    most = int(MAX_MEAN) - base.whole
    whole = base.whole + xp.minimum(rounded_down(stream, shift), most)
    return poisson(stream, Mean(whole, Mean.of(xp.minimum(shift, 2.0**24)).fraction), shape)


def binomial_by_medians(stream: Any, n: Any, p: Any, shape: Shape) -> Any:
    """How many of `n` uniform values lie below `p`. Each round draws their median, a beta."""
    count = xp.zeros(shape, dtype=xp.int64)
    for _ in range(int(setting("n", xp.max(n))).bit_length() if n.size else 0):
        rank = (n + 1) // 2
        below, above = xp.maximum(rank, 1) * 1.0, xp.maximum(n + 1 - rank, 1) * 1.0
        gap = gammas.gamma(stream, above, shape).log() - gammas.gamma(stream, below, shape).log()
        middle = 1 / (1 + xp.exp(gap))
        is_below = (middle < p) | (p >= 1)
        count = count + xp.where(is_below, rank, 0)
        n = xp.where(is_below, n - rank, xp.maximum(rank - 1, 0))
        p = xp.where(p >= 1, 1.0, xp.where(is_below, (p - middle) / (1 - middle), p / middle))
    return count


def poisson_by_medians(stream: Any, lam: Any, shape: Shape) -> Any:
    """Arrivals before a time. Given a much later one, those before it are uniform."""
    n = xp.astype(lam + 8 * xp.sqrt(lam) + 14, xp.int64)
    later = xp.exp(gammas.gamma(stream, n * 1.0, shape).log())
    return binomial_by_medians(stream, n - 1, lam / later, shape)


def tabled(
    stream: Any, mean: float, variance: float, most: int, ratio: Callable[[Any], Any], shape: Shape
) -> Any:
    """Counts up to `most`, by one search of their distribution, if all share the parameters.

    ``ratio(k)`` is the chance of k + 1 over that of k. The tails left out hold less than 2**-62.
    """
    reach = 10 * variance**0.5 + 30
    low, high = max(int(mean - reach), 0), min(int(mean + reach), most)
    logs = np.cumsum(np.r_[0, np.log(ratio(np.arange(low, high, dtype=np.float64)))])
    totals = np.cumsum(np.exp(logs - logs.max()))
    ends = xp.asarray((totals / totals[-1] * 2.0**62).astype(np.int64))
    return low + xp.searchsorted(ends, stream.integers(0, 2**62, shape), side="right")
