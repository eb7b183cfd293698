"""Distributions that take more than a formula, in a fixed number of steps, so that none waits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core._shapes import Shape
from .common import setting, xp

# Each try succeeds more than 95 times in 100.
_TRIES = 7
MAX_TABLED_VARIANCE = 1e9


def exponential(stream: Any, shape: Shape, dtype: Any = None) -> Any:
    return -xp.log1p(-stream.uniform(shape, dtype=dtype))


def log_gamma(stream: Any, k: Any, shape: Shape) -> Any:
    """The logarithm of a gamma variable, which for a small `k` would itself underflow.

    It is the method of Marsaglia and Tsang (2000), with all of its tries made at once.
    """
    d = xp.where(k < 1, k + 1, k) - 1 / 3
    x, limits = stream.normal((_TRIES, *shape)), -exponential(stream, (_TRIES, *shape))
    step = x / xp.sqrt(9 * d)
    log_v = 3 * xp.log1p(step)
    # For a large d, the terms of 1 - v + log(v) cancel against x * x / 2.
    series = -d * step**4 * (0.75 - step * (0.6 - step * 0.5))
    gap = xp.where(xp.abs(step) < 0.05, series, x * x / 2 + d * (log_v - xp.expm1(log_v)))
    chosen: Any = xp.zeros(shape)
    for is_taken, value in zip(limits < gap, log_v, strict=True):
        chosen = xp.where(is_taken, value, chosen)
    boost = exponential(stream, shape) / k
    return xp.log(d) + chosen - xp.where(k < 1, xp.where(k == 0, xp.inf, boost), 0.0)


def beta(stream: Any, a: Any, b: Any, shape: Shape) -> Any:
    return 1 / (1 + xp.exp(log_gamma(stream, b, shape) - log_gamma(stream, a, shape)))


def binomial(stream: Any, n: Any, p: Any, shape: Shape) -> Any:
    """How many of `n` uniform values lie below `p`. Each round draws their median, a beta."""
    count = xp.zeros(shape, dtype=xp.int64)
    for _ in range(int(setting("n", xp.max(n))).bit_length() if n.size else 0):
        rank = (n + 1) // 2
        middle = beta(stream, xp.maximum(rank, 1) * 1.0, xp.maximum(n + 1 - rank, 1) * 1.0, shape)
        is_below = (middle < p) | (p >= 1)
        count = count + xp.where(is_below, rank, 0)
        n = xp.where(is_below, n - rank, xp.maximum(rank - 1, 0))
        p = xp.where(p >= 1, 1.0, xp.where(is_below, (p - middle) / (1 - middle), p / middle))
    return count


def poisson(stream: Any, lam: Any, shape: Shape) -> Any:
    """Arrivals before a time. Given a much later one, those before it are uniform."""
    n = xp.astype(lam + 8 * xp.sqrt(lam) + 14, xp.int64)
    return binomial(stream, n - 1, lam / xp.exp(log_gamma(stream, n * 1.0, shape)), shape)


def tabled(
    stream: Any, mean: float, variance: float, most: int, ratio: Callable[[Any], Any], shape: Shape
) -> Any:
    """Counts up to `most`, by one search of their distribution, if all share the parameters.

    ``ratio(k)`` is the chance of k + 1 over that of k. The tails left out hold less than 2**-62.
    """
    reach = 10 * variance**0.5 + 30
    low, high = max(int(mean - reach), 0), min(int(mean + reach), most)
    with np.errstate(divide="ignore"):
        logs = np.cumsum(np.r_[0, np.log(ratio(np.arange(low, high, dtype=np.float64)))])
    totals = np.cumsum(np.exp(logs - logs.max()))
    ends = xp.asarray((totals / totals[-1] * 2.0**62).astype(np.int64))
    return low + xp.searchsorted(ends, stream.integers(0, 2**62, shape), side="right")
