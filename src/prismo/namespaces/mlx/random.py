"""NumPy's ways to ask for random numbers, on prismo's stream. The numbers are not NumPy's.

Floats are float32 unless a dtype says otherwise, and a single value is a 0-d array. Users' pickles
name this module.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._values.errors import warn
from ._core import _styles
from ._core._convert import to_array
from ._core._dtypes import as_dtype, float32, int64
from ._core._shapes import Shape, as_axis, as_shape, common_shape
from ._numpy import draws
from ._numpy.common import as_array, known, setting, stored, writable, xp


def _stream(seed: Any) -> Any:
    from ...random import Generator as Stream

    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
        if not isinstance(seed, np.random.SeedSequence):
            seed = np.random.SeedSequence(seed if seed is None else setting("seed", seed).tolist())
        seed = seed.generate_state(1, np.uint64)[0]
    return Stream(int(seed), xp=xp)


def _parameters(size: Any, *values: Any) -> tuple[Any, ...]:
    """The shape of a draw, and then each parameter as a number or as an array of float32."""
    given = [float(x) if np.isscalar(x) else to_array(x, float32) for x in values]  # type: ignore[arg-type]
    shapes = [getattr(x, "shape", ()) for x in given]
    shape = common_shape(*shapes) if size is None else as_shape(size)
    if shape is None or common_shape(shape, *shapes) != shape:
        raise ValueError(f"parameters of the shapes {shapes} do not broadcast to size={size}")
    return shape, *given


def _require(condition: Any, rule: str) -> None:
    """For an array of parameters, this waits for the device."""
    if not (condition if isinstance(condition, bool) else not known(xp.any(~condition))):
        raise ValueError(rule)


class _Draws:
    """What the new and the old interface have in common."""

    def __init__(self, seed: Any = None) -> None:
        self._stream = _stream(seed)

    def _filled(self, draw: Any, size: Any, dtype: Any, out: Any) -> Any:
        if out is None:
            return draw(as_shape(() if size is None else size), dtype=dtype)
        values = draw(
            out.shape if size is None else as_shape(size),
            dtype=out.dtype if dtype is None else dtype,
        )
        return stored(out, values, "no")

    def random(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Uniform values from 0 up to 1."""
        return self._filled(self._stream.uniform, size, dtype, out)

    def standard_normal(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Normal values of mean 0 and standard deviation 1."""
        return self._filled(self._stream.normal, size, dtype, out)

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Uniform values from `low` up to `high`."""
        shape, low, high = _parameters(size, low, high)
        if (
            isinstance(low, float)
            and isinstance(high, float)
            and np.float32(low) < np.nextafter(np.float32(high), np.float32(low))
        ):
            return self._stream.uniform(shape, low=low, high=high)
        return low + (high - low) * self._stream.uniform(shape)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Normal values."""
        shape, loc, scale = _parameters(size, loc, scale)
        _require(scale >= 0, "scale cannot be negative")
        if isinstance(loc, float) and isinstance(scale, float):
            return self._stream.normal(shape, mean=loc, std=scale)
        return loc + scale * self._stream.normal(shape)

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
        """Values whose logarithms are normal."""
        return xp.exp(self.normal(mean, sigma, size))

    def multivariate_normal(
        self, mean: Any, cov: Any, size: Any = None, check_valid: str = "warn", tol: float = 1e-5
    ) -> Any:
        """Normal vectors, along a last axis. Factorising `cov` takes the host route."""
        _require(
            check_valid in ("warn", "raise", "ignore"), "check_valid is 'warn', 'raise' or 'ignore'"
        )
        mean, cov = to_array(mean, float32), to_array(cov, float32)
        if mean.ndim != 1 or cov.shape != mean.shape * 2:
            raise ValueError(
                f"a covariance of shape {cov.shape} does not fit a mean of shape {mean.shape}"
            )
        variances, directions = xp.linalg.eigh(cov)
        slack = tol * (1 + xp.max(xp.abs(cov), initial=0))
        if check_valid != "ignore" and (xp.any(variances < -slack) or xp.any(cov - cov.T > slack)):
            problem = "the covariance is not symmetric and positive-semidefinite"
            _require(check_valid == "warn", problem)
            warn(problem, RuntimeWarning)
        noise = self._stream.normal((*_parameters(size)[0], mean.size))
        return mean + (noise * xp.sqrt(xp.maximum(variances, 0))) @ directions.T

    def standard_exponential(self, size: Any = None, dtype: Any = None) -> Any:
        """Exponential values of mean 1."""
        return draws.exponential(self._stream, _parameters(size)[0], dtype)

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        """Exponential values of mean `scale`."""
        shape, scale = _parameters(size, scale)
        _require(scale >= 0, "scale cannot be negative")
        return scale * draws.exponential(self._stream, shape)

    def rayleigh(self, scale: Any = 1.0, size: Any = None) -> Any:
        """The lengths of normal vectors in a plane."""
        shape, scale = _parameters(size, scale)
        _require(scale >= 0, "scale cannot be negative")
        return scale * xp.sqrt(2 * draws.exponential(self._stream, shape))

    def laplace(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        """Values that fall off exponentially on both sides."""
        shape, loc, scale = _parameters(size, loc, scale)
        return loc + self.exponential(scale, shape) - self.exponential(scale, shape)

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        """Gamma values."""
        lengths, k, scale = _parameters(size, shape, scale)
        _require((k >= 0) & (scale >= 0), "shape and scale cannot be negative")
        return scale * xp.exp(draws.log_gamma(self._stream, as_array(k), lengths))

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:
        """Gamma values of scale 1."""
        return self.gamma(shape, 1.0, size)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        """Sums of the squares of `df` normal values."""
        shape, df = _parameters(size, df)
        _require(df > 0, "df must be positive")
        return self.gamma(df / 2, 2.0, shape)

    def standard_t(self, df: Any, size: Any = None) -> Any:
        """Values of Student's distribution."""
        shape, df = _parameters(size, df)
        return xp.sqrt(df / self.chisquare(df, shape)) * self._stream.normal(shape)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        """Beta values."""
        shape, a, b = _parameters(size, a, b)
        _require((a > 0) & (b > 0), "a and b must be positive")
        return draws.beta(self._stream, as_array(a), as_array(b), shape)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        """The number of successes in `n` tries."""
        shape, tries, p = _parameters(size, n, p)
        _require((tries >= 0) & (p >= 0) & (p <= 1), "n cannot be negative, and p is from 0 to 1")
        is_shared = isinstance(tries, float) and isinstance(p, float)
        if is_shared and p < 1 and (variance := tries * p * (1 - p)) < draws.MAX_TABLED_VARIANCE:
            n, odds = int(n), p / (1 - p)
            return draws.tabled(
                self._stream, n * p, variance, n, lambda k: (n - k) / (k + 1) * odds, shape
            )
        return draws.binomial(self._stream, to_array(n, int64), as_array(p), shape)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        """Counts of events, of which `lam` are expected."""
        shape, lam = _parameters(size, lam)
        _require((lam >= 0) & (lam < 2.0**62), "lam is from 0 up to 2**62")
        if isinstance(lam, float) and lam < draws.MAX_TABLED_VARIANCE:
            return draws.tabled(self._stream, lam, lam, 2**62, lambda k: lam / (k + 1), shape)
        return draws.poisson(self._stream, as_array(lam), shape)

    def _integers(self, low: Any, high: Any, size: Any, dtype: Any, endpoint: bool) -> Any:
        low, high = (0, low) if high is None else (low, high)
        shape, dtype = _parameters(size, low, high)[0], as_dtype(dtype)
        if np.ndim(low) or np.ndim(high):
            low, high = to_array(low, int64), to_array(high, int64) + bool(endpoint)
            _require(low < high, "low must be less than high")
            return to_array(low + self._stream.integers(0, 2**63, shape) % (high - low), dtype)
        low, high = int(low), int(high) + bool(endpoint)
        if dtype.kind == "b":
            _require(low >= 0 and high <= 2, "booleans are 0 or 1")
            return self._stream.integers(low, high, shape, dtype="uint8") != 0
        # A computed 0-d array stands for a scalar, and a known range spares the check of an index.
        values = to_array(self._stream.integers(low, high, shape, dtype=dtype), copy=True)
        return values._within(low, high - 1)

    def permutation(self, x: Any, axis: int = 0) -> Any:
        """The integers below `x`, or the slices of an array, in a random order."""
        if not np.ndim(x):
            return self._stream.permutation(x)
        x = as_array(x)
        return xp.take(x, self._stream.permutation(x.shape[as_axis(axis, x.ndim)]), axis=axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of an array, or the items of a list, in a random order."""
        if isinstance(x, list):
            x[:] = [x[n] for n in self._stream.permutation(len(x)).tolist()]
        elif not writable("x", x).ndim:
            raise TypeError("a 0-d array has no slices to shuffle")
        else:
            x[...] = self.permutation(x, axis)

    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Integers below `a`, or slices of an array, with the probabilities `p`."""
        pool, (shape,) = as_array(a), _parameters(size)
        length = pool.shape[as_axis(axis, pool.ndim)] if pool.ndim else pool.__index__()
        places = self._places(length, shape, replace, None if p is None else to_array(p, float32))
        return xp.take(pool, places, axis=axis) if pool.ndim else places

    def _places(self, length: int, shape: Shape, replace: bool, p: Any) -> Any:
        count = math.prod(shape)
        _require(length > 0 or not count, "there is nothing to choose from")
        _require(replace or count <= length, f"{count} distinct choices cannot come from {length}")
        if p is not None:
            _require(p.shape == (length,), f"p needs an entry for each of the {length} choices")
            _require(
                (p >= 0) & (xp.abs(xp.sum(p) - 1) < 4e-4),
                "p cannot be negative, and must add up to 1",
            )
        if not count:
            return xp.empty(shape, dtype=int64)
        if replace and p is None:
            return self._integers(length, None, shape, int64, False)
        if replace:
            # As integers the running sums are exact, so a choice of probability 0 is never made.
            ends = xp.cumulative_sum(xp.astype(p * 2.0**40, int64))
            spots = self._stream.integers(0, 2**63, shape) % ends[-1]
            return xp.searchsorted(ends, spots, side="right")._within(0, length - 1)
        if p is None:
            order = self._stream.permutation(length)
        else:
            _require(xp.count_nonzero(p) >= count, f"fewer than {count} choices are possible")
            order = xp.argsort(draws.exponential(self._stream, (length,)) / p)
        return to_array(xp.reshape(order[:count], shape), copy=True)


class Generator(_Draws):
    """What `default_rng` gives. Each call takes the stream's next draws."""

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = int64,
        endpoint: bool = False,
    ) -> Any:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, endpoint)

    def permuted(self, x: Any, *, axis: int | None = None) -> Any:
        """A copy in which each vector along an axis has a random order of its own."""
        x = as_array(x)
        order = xp.argsort(self._stream.integers(0, 2**63, x.shape), axis=axis)
        return xp.reshape(xp.take_along_axis(x, order, axis=axis), x.shape)


class RandomState(_Draws):
    """The older interface. The module's functions are the methods of one of these."""

    def seed(self, seed: Any = None) -> None:
        """Start the stream again."""
        self._stream = _stream(seed)

    def rand(self, *shape: int) -> Any:
        """Uniform values from 0 up to 1."""
        return self.random(shape)

    def randn(self, *shape: int) -> Any:
        """Normal values of mean 0 and standard deviation 1."""
        return self.standard_normal(shape)

    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int64) -> Any:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, False)

    random_sample = _Draws.random


def default_rng(seed: Any = None) -> Generator:
    """A generator. With an integer seed its draws are those of `prismo.random.Generator`."""
    return seed if isinstance(seed, Generator) else Generator(seed)


_SHARED = RandomState()
_FUNCTIONS = {name: getattr(_SHARED, name) for name in dir(_SHARED) if name[0] != "_"}
globals().update(_FUNCTIONS)

__all__ = ["Generator", "RandomState", "default_rng"]
__all__ += list(_FUNCTIONS)


def __getattr__(name: str) -> Any:
    raise _styles.missing(__name__, name)
