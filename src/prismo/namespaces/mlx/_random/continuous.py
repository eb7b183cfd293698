"""The distributions of real numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core._convert import to_array
from .._core._shapes import Shape
from .._numpy.common import xp
from . import counts, gammas
from .bit_generators import Source
from .parameters import (
    anywhere,
    drawing,
    filled,
    not_negative,
    on_device,
    operand,
    positive,
    real,
    reals,
    refuse,
    shape_of,
    together,
)
from .primitives import accepted, exponential, fine_exponential, tail

_LARGEST = float(np.finfo(np.float32).max)
_BELOW_PI = float(np.nextafter(np.float32(math.pi), np.float32(0)))


class Continuous(Source):
    @drawing
    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Uniform values from 0 up to 1."""
        return filled(lambda shape, kind: self._stream.uniform(shape, dtype=kind), size, dtype, out)

    @drawing
    def standard_normal(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Normal values of mean 0 and standard deviation 1."""
        return filled(lambda shape, kind: self._stream.normal(shape, dtype=kind), size, dtype, out)

    @drawing
    def standard_exponential(
        self, size: Any = None, dtype: Any = None, method: str = "zig", out: Any = None
    ) -> Any:
        """Exponential values of mean 1. Both of NumPy's methods are inversion here."""
        refuse(method not in ("zig", "inv"), f"method is 'zig' or 'inv', not {method!r}")
        return filled(lambda shape, kind: exponential(self._stream, shape, kind), size, dtype, out)

    @drawing
    def standard_gamma(
        self, shape: Any, size: Any = None, dtype: Any = None, out: Any = None
    ) -> Any:
        """Gamma values of scale 1."""
        not_negative(shape=(k := real(shape)))

        def draw(lengths: Shape, kind: Any) -> Any:
            return xp.exp(gammas.gamma(self._stream, to_array(k, kind.dtype), lengths).log())

        return filled(draw, size, dtype, out, k)

    def _uniform(self, low: Any, high: Any, size: Any, may_descend: bool) -> Any:
        shape, low, high = reals(size, low, high)
        m, start, stop = together(low, high)
        is_shared = type(low) is float and type(high) is float
        # The stream takes two numbers whose difference overflows.
        span = 0.0 if is_shared and low < high else abs(stop - start)
        is_endless = ~(m.maximum(m.maximum(abs(start), abs(stop)), span) <= _LARGEST)
        if anywhere(is_endless if may_descend else is_endless | (stop < start)):
            if anywhere(is_endless):
                raise OverflowError("the range from low to high must be finite in float32")
            raise ValueError("high cannot be less than low")
        if is_shared and np.float32(low) < np.nextafter(np.float32(high), np.float32(low)):
            return self._stream.uniform(shape, low=low, high=high)
        low, high = operand(low), operand(high)
        return low + (high - low) * self._stream.uniform(shape)

    @drawing
    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Normal values."""
        shape, loc, scale = reals(size, loc, scale)
        not_negative(scale=scale)
        # The stream refuses what is not finite or might overflow.
        if type(loc) is float and type(scale) is float and abs(loc) + 6 * scale < 3e38:
            return self._stream.normal(shape, mean=loc, std=scale)
        return operand(loc) + operand(scale) * self._stream.normal(shape)

    @drawing
    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """Values whose logarithms are normal."""
        return xp.exp(Continuous.normal(self, mean, sigma, size))

    @drawing
    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Exponential values of mean `scale`."""
        shape, scale = reals(size, scale)
        not_negative(scale=scale)
        return operand(scale) * exponential(self._stream, shape)

    @drawing
    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        """The lengths of normal vectors in a plane."""
        shape, scale = reals(size, scale)
        not_negative(scale=scale)
        return operand(scale) * xp.sqrt(2 * exponential(self._stream, shape))

    @drawing
    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Values that fall off exponentially on both sides."""
        shape, loc, scale = reals(size, loc, scale)
        not_negative(scale=scale)
        up, down = (operand(scale) * exponential(self._stream, shape) for _ in range(2))
        return operand(loc) + up - down

    @drawing
    def gumbel(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Values of the distribution of maxima."""
        shape, loc, scale = reals(size, loc, scale)
        not_negative(scale=scale)
        return operand(loc) - operand(scale) * xp.log(fine_exponential(self._stream, shape))

    @drawing
    def logistic(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """The logarithms of the odds of uniform values."""
        shape, loc, scale = reals(size, loc, scale)
        not_negative(scale=scale)
        distance, is_upper = tail(self._stream, shape)
        reach = xp.log1p((1 - 2 * distance) / distance)
        return operand(loc) + operand(scale) * xp.where(is_upper, reach, -reach)

    @drawing
    def standard_cauchy(self, size: Any = None) -> Any:
        """Cauchy values of median 0 and scale 1."""
        return _cauchy(self._stream, shape_of(size))

    @drawing
    def pareto(self, a: Any, size: Any = None) -> Any:
        """Lomax values, which are Pareto's less 1."""
        shape, a = reals(size, a)
        positive(a=a)
        return xp.expm1(fine_exponential(self._stream, shape) / operand(a))

    @drawing
    def power(self, a: Any, size: Any = None) -> Any:
        """Values from 0 to 1, whose density is ``a * x ** (a - 1)``."""
        shape, a = reals(size, a)
        positive(a=a)
        return xp.exp(-fine_exponential(self._stream, shape) / operand(a))

    @drawing
    def weibull(self, a: Any, size: Any = None) -> Any:
        """Weibull values of scale 1."""
        shape, a = reals(size, a)
        not_negative(a=a)
        values = fine_exponential(self._stream, shape) ** (1 / on_device(a))
        return xp.where(on_device(a == 0), 0.0, values)

    @drawing
    def triangular(self, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
        """Values whose density rises from `left` to `mode`, and falls to `right`."""
        shape, left, mode, right = reals(size, left, mode, right)
        _, left, mode, right = together(left, mode, right)
        refuse(
            (left > mode) | (mode > right) | (left == right),
            "mode must be from left to right, and those must differ",
        )
        base = right - left
        rising, falling = on_device((mode - left) / base), on_device((right - mode) / base)
        left, base, right = map(on_device, (left, base, right))
        distance, is_upper = tail(self._stream, shape)
        below = xp.where(is_upper, 1 - distance, distance)
        above = xp.where(is_upper, distance, 1 - distance)
        is_left = xp.where(is_upper, above > falling, below < rising)
        rise, fall = base * xp.sqrt(below * rising), base * xp.sqrt(above * falling)
        return xp.where(is_left, xp.minimum(left + rise, right), xp.maximum(right - fall, left))

    @drawing
    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        """Inverse Gaussian values, by the method of Michael, Schucany and Haas (1976)."""
        shape, mean, scale = reals(size, mean, scale)
        positive(mean=mean, scale=scale)
        _, mean, scale = together(mean, scale)
        w = on_device(mean / scale / 2) * xp.square(self._stream.normal(shape))
        # The two roots are the mean times and over this, and neither cancels.
        factor, mean = 1 + w + xp.sqrt(w) * xp.sqrt(w + 2), on_device(mean)
        is_larger = fine_exponential(self._stream, shape) > xp.log1p(factor)
        return xp.where(is_larger, mean * factor, mean / factor)

    @drawing
    def vonmises(self, mu: Any, kappa: Any, size: Any = None) -> Any:
        """Angles from -π to π around `mu`, by the method of Best and Fisher (1979)."""
        shape, mu, kappa = reals(size, mu, kappa)
        not_negative(kappa=kappa)
        stream = self._stream

        def attempt(shape: Shape, twice: Any, least: Any) -> tuple[Any, Any]:
            # In half angles, since for a large kappa the cosine would round to 1.
            half = xp.atan(xp.sqrt(least / (least + twice)) * _cauchy(stream, shape))
            y = least + twice * xp.square(xp.sin(half))
            return 2 * half, y - 1 - xp.log(y) <= exponential(stream, shape)

        twice = 2 * xp.minimum(on_device(kappa), 1e37)
        least = 0.5 + 0.5 / (xp.hypot(twice, 1.0) + twice)
        angles = on_device(_wrapped(mu)) + accepted(attempt, 0.35, shape, twice, least)
        return xp.clip(_wrapped(angles), -_BELOW_PI, _BELOW_PI)

    def _log_gamma(self, k: Any, shape: Shape) -> Any:
        return gammas.gamma(self._stream, on_device(k), shape).log()

    def _log_mean_square(self, df: Any, shape: Shape) -> Any:
        """The logarithm of a chi-square value over its degrees of freedom."""
        return gammas.gamma(self._stream, on_device(df / 2), shape).log_over_mean()

    @drawing
    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        """Gamma values."""
        lengths, k, scale = reals(size, shape, scale)
        not_negative(shape=k, scale=scale)
        return operand(scale) * xp.exp(self._log_gamma(k, lengths))

    @drawing
    def chisquare(self, df: Any, size: Any = None) -> Any:
        """Sums of the squares of `df` normal values."""
        shape, df = reals(size, df)
        positive(df=df)
        return 2 * xp.exp(self._log_gamma(df / 2, shape))

    @drawing
    def standard_t(self, df: Any, size: Any = None) -> Any:
        """Values of Student's distribution."""
        shape, df = reals(size, df)
        positive(df=df)
        logs, df = self._log_gamma(df / 2, shape), on_device(df)
        spread = xp.sqrt(df / (2 * xp.exp(logs)))
        # For a small df the divisor underflows long before the value overflows.
        spread = xp.where(xp.isinf(spread), xp.exp((xp.log(df / 2) - logs) / 2), spread)
        return spread * self._stream.normal(shape)

    @drawing
    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        """Beta values."""
        shape, a, b = reals(size, a, b)
        positive(a=a, b=b)
        return gammas.beta(self._stream, a, b, shape)

    @drawing
    def f(self, dfnum: Any, dfden: Any, size: Any = None) -> Any:
        """Ratios of two mean squares."""
        shape, dfnum, dfden = reals(size, dfnum, dfden)
        positive(dfnum=dfnum, dfden=dfden)
        return xp.exp(self._log_mean_square(dfnum, shape) - self._log_mean_square(dfden, shape))

    def _mixed_df(self, df: Any, nonc: Any, shape: Shape) -> Any:
        """Random degrees of freedom, with which a chi-square value is a noncentral one."""
        mean = on_device(nonc / 2)
        is_counted = mean < 2.0**60  # Past that, float32 cannot tell the count from its mean.
        count = counts.poisson(self._stream, counts.Mean.of(xp.where(is_counted, mean, 0.0)), shape)
        return on_device(df) + 2 * xp.where(is_counted, xp.astype(count, xp.float32), mean)

    @drawing
    def noncentral_chisquare(self, df: Any, nonc: Any, size: Any = None) -> Any:
        """Sums of the squares of `df` normal values, whose squared means add up to `nonc`."""
        shape, df, nonc = reals(size, df, nonc)
        positive(df=df)
        not_negative(nonc=nonc)
        mixed = self._mixed_df(df, nonc, shape)
        return mixed * xp.exp(self._log_mean_square(mixed, shape))

    @drawing
    def noncentral_f(self, dfnum: Any, dfden: Any, nonc: Any, size: Any = None) -> Any:
        """Ratios of two mean squares, of which the first is noncentral."""
        shape, dfnum, dfden, nonc = reals(size, dfnum, dfden, nonc)
        positive(dfnum=dfnum, dfden=dfden)
        not_negative(nonc=nonc)
        mixed = self._mixed_df(dfnum, nonc, shape)
        logs = self._log_mean_square(mixed, shape) - self._log_mean_square(dfden, shape)
        return mixed / on_device(dfnum) * xp.exp(logs)


def _cauchy(stream: Any, shape: Shape) -> Any:
    """A tangent is only taken of a small angle, where it keeps its digits."""
    (distance, is_far), is_negative = tail(stream, shape), stream.uniform(shape) < 0.5
    slope = xp.tan(distance * xp.where(is_negative, -math.pi / 2, math.pi / 2))
    return xp.where(is_far, 1 / slope, slope)


def _wrapped(angle: Any) -> Any:
    m, angle = together(angle)
    return m.where(m.abs(angle) <= math.pi, angle, (angle + math.pi) % math.tau - math.pi)
