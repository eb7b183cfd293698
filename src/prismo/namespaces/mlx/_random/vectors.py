"""The distributions of vectors, which lie along a last axis."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._values.errors import warn
from .._core._array import Array
from .._core._shapes import Shape
from .._numpy.common import xp
from . import counts, gammas
from .bit_generators import Source
from .parameters import (
    drawing,
    located,
    not_negative,
    on_device,
    positive,
    probability,
    real,
    refuse,
    shape_of,
    together,
    whole,
)

MAX_MARGINALS = 10**9
"""NumPy's limit on an urn, in the newer interface."""


class Vectors(Source):
    @drawing
    def multivariate_normal(
        self,
        mean: Any,
        cov: Any,
        size: Any = None,
        check_valid: str = "warn",
        tol: float = 1e-5,
        *,
        method: str = "svd",
    ) -> Any:
        """Normal vectors. Factorising `cov` takes the host route.

        The singular vectors of a covariance are its eigenvectors, so "svd" and "eigh" are one.
        """
        refuse(method not in ("svd", "eigh", "cholesky"), "method is 'svd', 'eigh' or 'cholesky'")
        refuse(
            check_valid not in ("warn", "raise", "ignore"),
            "check_valid is 'warn', 'raise' or 'ignore'",
        )
        mean, cov = on_device(real(mean)), on_device(real(cov))
        if mean.ndim != 1 or cov.shape != mean.shape * 2:
            raise ValueError(
                f"a covariance of shape {cov.shape} does not fit a mean of shape {mean.shape}"
            )
        shape = (*shape_of(size), mean.size)
        if method == "cholesky":
            factor = xp.linalg.cholesky(cov)
            return mean + self._stream.normal(shape) @ factor.T
        variances, directions = xp.linalg.eigh(cov)
        slack = tol * (1 + xp.max(xp.abs(cov), initial=0))
        if check_valid != "ignore" and (xp.any(variances < -slack) or xp.any(cov - cov.T > slack)):
            problem = "the covariance is not symmetric and positive-semidefinite"
            refuse(check_valid == "raise", problem)
            warn(problem, RuntimeWarning)
        noise = self._stream.normal(shape)
        return mean + (noise * xp.sqrt(xp.maximum(variances, 0))) @ directions.T

    def _dirichlet(self, alpha: Any, size: Any, may_be_zero: bool) -> Any:
        length, (_, alpha) = len(alpha), together(real(alpha))
        refuse(alpha.ndim != 1, f"alpha must be a vector, and has the shape {alpha.shape}")
        (not_negative if may_be_zero else positive)(alpha=alpha + 0.0)
        shape = (*shape_of(size), length)
        return gammas.dirichlet(self._stream, alpha, shape) if length else xp.zeros(shape)

    @drawing
    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        """How many of `n` tries have each outcome. The last one takes the chance that is left."""
        n, (m, p) = whole(n), together(real(pvals))
        refuse(not p.ndim or not p.shape[-1], "pvals needs a last axis that is not empty")
        shape = shape_of(size, n, p[..., 0])
        probability("pvals", p)
        refuse(n < 0, "n cannot be negative")
        left, last = 1 - m.sum(p[..., :-1], axis=-1, keepdims=True), p[..., -1:]
        # What would be doubles on NumPy is float32 on the device, and has been rounded.
        slack = 2e-6 if isinstance(p, Array) else 1e-12
        refuse(left < -slack, "the sum of pvals[:-1] cannot be more than 1")
        last = m.where(m.abs(left - last) <= slack, last, m.maximum(left, 0))

        def split(n: Any, first: Any, second: Any, shape: Shape) -> Any:
            both = m.where(first + second > 0, first + second, 1)
            return counts.binomial(self._stream, n, first / both, second / both, shape)

        return _dealt(split, on_device(n), m.concat([p[..., :-1], last], axis=-1), shape)

    def _multivariate_hypergeometric(
        self, colors: Any, nsample: Any, size: Any, method: str
    ) -> Any:
        refuse(method not in ("marginals", "count"), "method is 'marginals' or 'count'")
        try:
            nsample = operator.index(nsample)
        except TypeError:
            raise ValueError(f"nsample must be an integer, not {nsample!r}") from None
        m, colors = together(located(colors))
        limit = MAX_MARGINALS if method == "marginals" else counts.MAX_URN
        is_whole = colors.dtype.kind in "iu" or not colors.size
        refuse(colors.ndim != 1 or not is_whole, "colors must be a vector of integers")
        rule = f"colors cannot be negative, and must add up to less than {limit}"
        refuse((colors < 0) | (colors >= limit), rule)
        colors = colors.astype(m.int64)
        refuse(m.sum(colors.astype(m.float32)) > 2.0 * limit, rule)  # The exact sum might wrap.
        refuse(m.sum(colors) >= limit, rule)
        refuse(nsample < 0 or m.sum(colors) < nsample, "nsample must be from 0 to sum(colors)")

        def split(n: Any, first: Any, second: Any, shape: Shape) -> Any:
            return counts.hypergeometric(self._stream, first, second, n, shape)

        return _dealt(split, on_device(nsample), on_device(colors), shape_of(size))


def _dealt(split: Callable[..., Any], n: Any, weights: Any, shape: Shape) -> Any:
    """Share `n` among the entries of a last axis, by halving all groups of them at once."""
    m, weights = together(weights)
    length = weights.shape[-1]
    if length < 2:
        return xp.zeros((*shape, length), dtype=xp.int64) + n[..., np.newaxis]
    if length % 2:
        weights = m.concat([weights, m.zeros_like(weights[..., :1])], axis=-1)
    first, second = weights[..., 0::2], weights[..., 1::2]
    pairs = _dealt(split, n, first + second, shape)
    taken = split(pairs, first, second, pairs.shape)
    shares = xp.reshape(xp.stack([taken, pairs - taken], axis=-1), (*shape, weights.shape[-1]))
    return xp.asarray(shares[..., :length], copy=True)
