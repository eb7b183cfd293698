"""The distributions of integers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import DType, as_dtype, int64, uint64
from .._core._shapes import Shape, as_shape
from .._numpy.common import setting, xp
from . import counts
from .bit_generators import Source
from .parameters import (
    anywhere,
    drawing,
    located,
    on_device,
    probability,
    real,
    reals,
    refuse,
    shape_of,
    together,
    whole,
)
from .primitives import LARGEST, accepted, fine_exponential, rounded_down, tail


class Discrete(Source):
    def _integers(self, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool) -> Any:
        refuse(isinstance(dtype, np.dtype) and not dtype.isnative, "dtype must be in native order")
        if (dtype := as_dtype(dtype)).kind not in "biu":
            raise TypeError(f"dtype must be an integer or boolean one, not {dtype}")
        if size is not None and 0 in (shape := as_shape(size)):
            # As in NumPy, no bound is wrong where there is no value.
            return to_array(self._stream.integers(0, 1, shape), dtype)
        low, high = map(_bound, (0, low) if high is None else (low, high))
        shape, beyond = shape_of(size, low, high), int(not endpoint)
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if 0 not in shape:
            refuse(low < least, f"low is out of bounds for {dtype}")
            refuse(high > most + beyond, f"high is out of bounds for {dtype}")
        if type(low) is not int or type(high) is not int:
            return _within_arrays(self._stream, low, high, beyond, shape, dtype)
        refuse(low + beyond > high, _order_rule(beyond))
        if dtype.kind == "b":
            return self._stream.integers(low, high + 1 - beyond, shape, dtype="uint8") != 0
        values = self._stream.integers(low, high + 1 - beyond, shape, dtype=dtype)
        # A known range spares the check of an index.
        return to_array(values, copy=True)._within(low, high - beyond)

    def bytes(self, length: Any) -> Any:
        """So many random bytes."""
        (length,) = as_shape((length,))
        words = setting("bytes", self._stream.bits(-(-length // 4)))
        return words.astype("<u4").tobytes()[:length]

    @drawing
    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """The number of successes in `n` tries."""
        n, p = whole(n), real(p)
        shape = shape_of(size, n, p)
        refuse(n < 0, "n cannot be negative")
        probability("p", p)
        # The table counts in doubles.
        is_tabled = type(n) is int and type(p) is float and p < 1 and n * p < 2**53
        if is_tabled and (variance := n * p * (1 - p)) < counts.MAX_TABLED_VARIANCE:
            odds = p / (1 - p)
            return counts.tabled(
                self._stream, n * p, variance, n, lambda k: (n - k) / (k + 1) * odds, shape
            )
        _, tries, chance = together(n, p)
        if anywhere((tries * chance > counts.MAX_BY_MEDIANS * (1 - chance)) & (chance < 1)):
            return counts.binomial(self._stream, n, p, 1 - p, shape)
        return counts.binomial_by_medians(self._stream, on_device(n), on_device(p), shape)

    @drawing
    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Counts of events, of which `lam` are expected."""
        shape, lam = reals(size, lam)
        refuse(
            (lam < 0) | (lam >= counts.MAX_MEAN) | (lam != lam),
            f"lam must be from 0 up to {counts.MAX_MEAN:.4g}",
        )
        if type(lam) is float and lam < counts.MAX_TABLED_VARIANCE:
            return counts.tabled(self._stream, lam, lam, 2**62, lambda k: lam / (k + 1), shape)
        if anywhere(lam > counts.MAX_BY_MEDIANS):
            return counts.poisson(self._stream, counts.Mean.of(lam), shape)
        return counts.poisson_by_medians(self._stream, on_device(lam), shape)

    @drawing
    def negative_binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """The number of failures before `n` successes."""
        shape, n, p = reals(size, n, p)
        refuse((n <= 0) | (n != n), "n must be positive")
        refuse((p <= 0) | (p > 1) | (p != p), "p must be above 0, and at most 1")
        m, n, p = together(n, p)
        odds = (1 - p) / p
        refuse(
            odds * (n + 10 * m.sqrt(n)) > counts.MAX_MEAN,
            "n is too large or p too small: the count might not fit in int64",
        )
        return counts.negative_binomial(self._stream, n, m.where(p == 1, 0.0, n * odds), shape)

    def _hypergeometric(
        self, ngood: Any, nbad: Any, nsample: Any, size: Any, fewest: int, limit: int
    ) -> Any:
        _, good, bad, sample = together(*map(whole, (ngood, nbad, nsample)))
        shape = shape_of(size, good, bad, sample)
        for name, x in (("ngood", good), ("nbad", bad)):
            refuse((x < 0) | (x >= limit), f"{name} must be from 0 up to {limit}")
        refuse(
            (sample < fewest) | (sample > good + bad),
            f"nsample must be from {fewest} to ngood + nbad",
        )
        good, bad, sample = map(on_device, (good, bad, sample))
        return counts.hypergeometric(self._stream, good, bad, sample, shape)

    @drawing
    def geometric(self, p: Any, size: Any = None) -> Any:
        """The number of tries up to the first success, and at most the largest int64."""
        shape, p = reals(size, p)
        refuse((p <= 0) | (p > 1) | (p != p), "p must be above 0, and at most 1")
        m, p = together(p)
        return _tries(self._stream, on_device(-m.log1p(-p)), shape)

    @drawing
    def logseries(self, p: Any, size: Any = None) -> Any:
        """Integers from 1 on, with chances in proportion to ``p**k / k``."""
        shape, p = reals(size, p)
        refuse((p < 0) | (p >= 1) | (p != p), "p must be from 0 up to 1")
        m, p = together(p)
        # It is geometric, with a chance of success whose logarithm is uniform (Kemp, 1981).
        logs = on_device(m.log1p(-p)) * self._stream.uniform(shape)
        rate = -xp.where(logs < -1, xp.log1p(-xp.exp(logs)), xp.log(xp.abs(xp.expm1(logs))))
        return _tries(self._stream, rate, shape)

    @drawing
    def zipf(self, a: Any, size: Any = None) -> Any:
        """Integers from 1 to the largest int64, with chances in proportion to ``k**-a``."""
        shape, a = reals(size, a)
        refuse((a <= 1) | (a != a), "a must be greater than 1")
        stream = self._stream

        def attempt(shape: Shape, power: Any) -> tuple[Any, Any]:
            # Devroye's (1986) method, from a Pareto variable that ends where int64 does.
            end = -63 * math.log(2) * power
            span, (distance, is_far) = -xp.expm1(end), tail(stream, shape)
            passed = span * xp.where(is_far, 1 - distance, distance)
            is_small = is_far & (passed > 0.5)
            logs = xp.where(is_small, xp.log(xp.exp(end) + span * distance), xp.log1p(-passed))
            k = xp.minimum(rounded_down(stream, xp.expm1(-logs / power)), LARGEST - 1) + 1
            x = xp.astype(k, xp.float32)
            ratio = xp.expm1(-math.log(2) * power) / (x * xp.expm1(-power * xp.log1p(1 / x)))
            return k, stream.uniform(shape) <= ratio

        return accepted(attempt, 0.31, shape, xp.minimum(on_device(a - 1), 1e3))


def _tries(stream: Any, rate: Any, shape: Shape) -> Any:
    """A geometric count, whose chance of failure is ``exp(-rate)``."""
    failures = rounded_down(stream, fine_exponential(stream, shape) / rate)
    return xp.minimum(failures, LARGEST - 1) + 1


def _order_rule(beyond: int) -> str:
    return "low must be less than high" if beyond else "low cannot be greater than high"


def _bound(value: Any) -> Any:
    """A Python int or an array of integers, which on the host may be too large for any dtype."""
    if type(value) is int:
        return value
    array = located(value)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"low and high must be integers, not {array.dtype}")
    if not array.ndim:
        return int(array)
    if isinstance(array, Array):
        return array if array._dtype is uint64 else to_array(array, int64)
    if array.dtype.kind in "bi":
        return array.astype(int64)
    # NumPy reads a list with integers on both sides of 2**63 as floats.
    exact = np.array(value, object) if isinstance(value, list | tuple) else array
    return array if array.dtype.kind == "u" else np.frompyfunc(int, 1, 1)(exact)


def _wrapped(bound: Any) -> Any:
    """Modulo 2**64."""
    if isinstance(bound, Array):
        return to_array(bound, uint64)
    bound = np.asarray(bound, object if type(bound) is int else None)
    return to_array(np.asarray(bound % 2**64 if bound.dtype == object else bound).astype(uint64))


def _high_product(a: Any, b: Any) -> Any:
    """The upper half of the 128-bit product of two uint64."""
    (a1, a0), (b1, b0) = ((x >> 32, x & 0xFFFFFFFF) for x in (a, b))
    middle = (a0 * b0 >> 32) + a1 * b0
    return a1 * b1 + (middle >> 32) + ((middle & 0xFFFFFFFF) + a0 * b1 >> 32)


def _within_arrays(
    stream: Any, low: Any, high: Any, beyond: int, shape: Shape, dtype: DType
) -> Any:
    if isinstance(low, Array) != isinstance(high, Array) and int not in (type(low), type(high)):
        low, high = setting("low", low), setting("high", high)
    refuse(low >= high if beyond else low > high, _order_rule(beyond))
    low = _wrapped(low)
    span = _wrapped(high) - low + (1 - beyond)  # 0 stands for 2**64.
    words = stream.integers(0, 2**64, shape, dtype="uint64")
    # A remainder favours the start of a range, by more than a thousandth once that is so wide.
    offsets = xp.where(span > 2**53, _high_product(words, span), (words >> 1) % span)
    values = low + xp.where(span == 0, words, offsets)
    return to_array(values if dtype is uint64 else to_array(values, int64), dtype)
