"""Random numbers that are the same on every backend, and are made on its device.

The stream is Philox4x32-10, and never changes. A draw is a function of its `seed` and `counter`;
two draws that share both use the same words, so give each its own counter, or use a `Generator`.

>>> import prismo
>>> hex(prismo.random.bits(4, seed=0)[0])
'0x6627e8d5'
"""

import math
import threading
from typing import Any, SupportsFloat, SupportsIndex

from . import _pickles, _runtimes, _stream
from ._selection import targets as _targets
from ._selection.selector import device_of, namespace
from ._stream import distributions
from ._stream.draw import Draw
from ._values.whole_numbers import Integers, as_shape, count, integer
from .typing import Array

__all__ = ["Generator", "bits", "integers", "normal", "uniform"]


def bits(
    shape: Integers, *, seed: SupportsIndex, counter: SupportsIndex = 0, xp: object = None
) -> Array:
    """Return the stream's words, as uint32.

    Parameters
    ----------
    shape
        An integer or a sequence of them. The array is filled in C order.
    seed, counter
        Integers from 0 to 2**64 - 1. Each pair of them names an independent stream.
    xp
        Where to make the array: any target that `prismo.namespace` takes.

    Examples
    --------
    >>> [f"{word:08x}" for word in bits(4, seed=0)]
    ['6627e8d5', 'e169c58d', 'bc57ac4c', '9b00dbd8']
    """
    return _draw(distributions.Bits("uint32"), shape, seed, counter, xp)


def uniform(
    shape: Integers,
    *,
    seed: SupportsIndex,
    counter: SupportsIndex = 0,
    low: SupportsFloat = 0.0,
    high: SupportsFloat = 1.0,
    dtype: object = None,
    xp: object = None,
) -> Array:
    """Return floats that are uniform from `low` up to, and never reaching, `high`.

    Parameters
    ----------
    shape, seed, counter, xp
        As for `bits`.
    dtype
        float32, which is the default on every backend, or float64.

    Examples
    --------
    >>> uniform(3, seed=0)
    array([0.39904642, 0.88052016, 0.73571277], dtype=float32)
    """
    return _draw(distributions.Uniform.between(low, high, dtype), shape, seed, counter, xp)


def normal(
    shape: Integers,
    *,
    seed: SupportsIndex,
    counter: SupportsIndex = 0,
    mean: SupportsFloat = 0.0,
    std: SupportsFloat = 1.0,
    dtype: object = None,
    xp: object = None,
) -> Array:
    """Return normally distributed floats. They are finite, and backends agree to rounding.

    Parameters
    ----------
    shape, seed, counter, xp
        As for `bits`.
    dtype
        float32, which is the default on every backend, or float64.

    Examples
    --------
    >>> normal(3, seed=0).round(3)
    array([ 0.738, -0.688, -1.286], dtype=float32)
    """
    return _draw(distributions.Normal.around(mean, std, dtype), shape, seed, counter, xp)


def integers(
    low: SupportsIndex,
    high: SupportsIndex,
    shape: Integers,
    *,
    seed: SupportsIndex,
    counter: SupportsIndex = 0,
    dtype: object = None,
    xp: object = None,
) -> Array:
    """Return integers that are uniform from `low` up to, and without, `high`.

    Parameters
    ----------
    shape, seed, counter, xp
        As for `bits`.
    dtype
        Any integer dtype that holds the range; int64 by default. It does not change the values.
        A JAX without 64-bit dtypes gets int32 by default, if that holds the range.

    Examples
    --------
    >>> integers(1, 7, 5, seed=0)
    array([6, 4, 3, 1, 2])
    """
    home = _stream.home(xp)
    return _draw(_stream.integers(home, low, high, dtype), shape, seed, counter, home)


class Generator:
    """Successive draws from one seed, with the counters 0, 1, 2 and so on.

    Threads may share one. A call that raises uses up no counter. A pickle holds the position, and
    on a machine that lacks the backend it goes on with the same numbers on NumPy.

    Parameters
    ----------
    seed
        An integer from 0 to 2**64 - 1.
    xp
        Where to make the arrays: any target that `prismo.namespace` takes. None means the default
        at the time that the generator is made.

    Examples
    --------
    >>> rng = Generator(7)
    >>> first, second = rng.uniform(3), rng.uniform(3)
    >>> bool((second == uniform(3, seed=7, counter=1)).all())
    True
    """

    def __init__(self, seed: SupportsIndex, *, xp: object = None) -> None:
        self._seed = _unsigned("seed", seed)
        self._home = _stream.home(xp)
        self._counter = 0
        self._lock = threading.Lock()

    def bits(self, shape: Integers) -> Array:
        """The next draw, as `prismo.random.bits` makes it."""
        return self._next(distributions.Bits("uint32"), shape)

    def uniform(
        self,
        shape: Integers,
        *,
        low: SupportsFloat = 0.0,
        high: SupportsFloat = 1.0,
        dtype: object = None,
    ) -> Array:
        """The next draw, as `prismo.random.uniform` makes it."""
        return self._next(distributions.Uniform.between(low, high, dtype), shape)

    def normal(
        self,
        shape: Integers,
        *,
        mean: SupportsFloat = 0.0,
        std: SupportsFloat = 1.0,
        dtype: object = None,
    ) -> Array:
        """The next draw, as `prismo.random.normal` makes it."""
        return self._next(distributions.Normal.around(mean, std, dtype), shape)

    def integers(
        self, low: SupportsIndex, high: SupportsIndex, shape: Integers, *, dtype: object = None
    ) -> Array:
        """The next draw, as `prismo.random.integers` makes it."""
        return self._next(_stream.integers(self._home, low, high, dtype), shape)

    def permutation(self, n: SupportsIndex) -> Array:
        """The integers from 0 to ``n - 1`` in a random order, in the dtype of `integers`.

        Examples
        --------
        >>> Generator(0).permutation(5)
        array([3, 4, 2, 1, 0])
        """
        (size,) = _shape(count("n", n))
        with self._lock:
            keys = Draw(
                distributions.Bits("uint64"), self._seed, _unsigned("counter", self._counter)
            )
            order: Array = _stream.permutation(self._home, keys, size)
            self._counter += 1
        return order

    def _next(self, distribution: distributions.Distribution, shape: Integers) -> Array:
        with self._lock:
            values = _draw(distribution, shape, self._seed, self._counter, self._home)
            self._counter += 1
        return values

    def _names(self) -> tuple[str, ...]:
        """Names for the namespace, the most exact first."""
        xp = namespace(self._home)
        backend = _runtimes.name_of(_targets.runtime_of(xp))
        return (backend,) if namespace(backend) is xp else (str(device_of(xp)), backend)

    def __reduce__(self) -> tuple[Any, ...]:
        return _pickles.load_generator, (self._seed, self._counter, self._names())

    def __repr__(self) -> str:
        target = self._names()[0]
        return f"<Generator of seed {self._seed} on {target!r}, at counter {self._counter}>"


def _draw(
    distribution: distributions.Distribution, shape: Any, seed: Any, counter: Any, xp: object
) -> Array:
    shape = _shape(shape)
    draw = Draw(distribution, _unsigned("seed", seed), _unsigned("counter", counter))
    values: Array = _stream.generate(_stream.home(xp), draw, shape)
    return values


def _shape(given: Any) -> tuple[int, ...]:
    shape = as_shape("shape", given)
    if math.prod(shape) >= 2**63:
        raise ValueError(f"a draw has fewer than 2**63 elements, and the shape is {shape}")
    return shape


def _unsigned(name: str, value: Any) -> int:
    number = integer(name, value)
    if not 0 <= number < 2**64:
        raise ValueError(f"{name} must be from 0 to 2**64 - 1, and is {number}")
    return number
