"""Gamma variables, as logarithms, since for a small shape they would themselves underflow."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._core._shapes import Shape
from .._numpy.common import xp
from .parameters import on_device, together
from .primitives import exponential

# Each try succeeds more than 95 times in 100.
_TRIES = 7


class Gamma(NamedTuple):
    """The variable ``d * exp(excess - drop / k)``, whose last term is only for a `k` below 1."""

    k: Any
    d: Any
    excess: Any
    drop: Any

    def _boost(self) -> Any:
        return xp.where(self.k < 1, xp.where(self.k == 0, xp.inf, self.drop / self.k), 0.0)

    def log(self) -> Any:
        return xp.log(self.d) + self.excess - self._boost()

    def log_over_mean(self) -> Any:
        """For a large `k` this is small, and so keeps digits that `log` rounds away."""
        k = self.k
        start = xp.where(k < 1, xp.log(self.d) - xp.log(k), xp.log1p(-1 / 3 / k))
        return xp.where(k == 0, -xp.inf, start + self.excess - self._boost())


def gamma(stream: Any, k: Any, shape: Shape) -> Gamma:
    """The method of Marsaglia and Tsang (2000), with all of its tries made at once."""
    d, dtype = xp.where(k < 1, k + 1, k) - 1 / 3, k.dtype
    x = stream.normal((_TRIES, *shape), dtype=dtype)
    limits = -exponential(stream, (_TRIES, *shape), dtype)
    step = x / xp.sqrt(9 * d)
    log_v = 3 * xp.log1p(step)
    # For a large d, the terms of 1 - v + log(v) cancel against x * x / 2.
    series = -d * step**4 * (0.75 - step * (0.6 - step * 0.5))
    gap = xp.where(xp.abs(step) < 0.05, series, x * x / 2 + d * (log_v - xp.expm1(log_v)))
    chosen: Any = xp.zeros(shape, dtype=dtype)
    for is_taken, value in zip(limits < gap, log_v, strict=True):
        chosen = xp.where(is_taken, value, chosen)
    return Gamma(k, d, chosen, exponential(stream, shape, dtype))


def beta(stream: Any, a: Any, b: Any, shape: Shape) -> Any:
    other, own = gamma(stream, on_device(b), shape), gamma(stream, on_device(a), shape)
    gap = other.log() - own.log()
    # Where even both logarithms overflow, the value is 0 or 1.
    _, a, b = together(a, b)
    sign = other.drop * on_device(a / b) - own.drop
    return 1 / (1 + xp.exp(xp.where(gap == gap, gap, -xp.inf * sign)))


def dirichlet(stream: Any, alpha: Any, shape: Shape) -> Any:
    """Shares along a last axis. The logarithms are scaled, so that the largest stays finite."""
    m, alpha = together(alpha)
    scale = m.minimum(m.max(alpha), 1)
    k, relative = on_device(alpha), on_device(alpha / scale)
    parts, scale = gamma(stream, k, shape), on_device(m.maximum(scale, 1e-30))
    boost = xp.where(relative == 0, xp.inf, xp.where(k < 1, parts.drop / relative, 0.0))
    logs = (xp.log(parts.d / xp.max(parts.d)) + parts.excess) * scale - boost
    weights = xp.exp((logs - xp.max(logs, axis=-1, keepdims=True)) / scale)
    shares = weights / xp.sum(weights, axis=-1, keepdims=True)
    return xp.where(on_device(m.all(alpha == 0)), 0.0, shares)
