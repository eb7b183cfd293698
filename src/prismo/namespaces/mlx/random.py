"""NumPy's ways to ask for random numbers, on prismo's stream. The numbers are not NumPy's.

Floats are float32 unless a dtype says otherwise, and a single value is a scalar. Users' pickles
name this module.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import MT19937, PCG64, PCG64DXSM, SFC64, Philox, SeedSequence

from ..._values.errors import warn
from ._core import _styles
from ._core._dtypes import int64
from ._numpy.common import setting, xp
from ._random import bit_generators, counts
from ._random.bit_generators import BitGenerator
from ._random.choosing import Choosing, as_pool
from ._random.continuous import Continuous
from ._random.parameters import drawing, real, refuse, shape_of
from ._random.vectors import MAX_MARGINALS, Vectors

BitGenerator.__module__ = __name__


class Generator(Continuous, Choosing, Vectors):
    """What `default_rng` gives. Each call takes the stream's next draws."""

    def __init__(self, bit_generator: Any = None, *, seed: Any = None) -> None:
        super().__init__(seed if bit_generator is None else bit_generator)

    @property
    def bit_generator(self) -> Any:
        """What holds the state."""
        return self._bit_generator

    def spawn(self, n_children: int) -> list[Generator]:
        """New, independent generators."""
        return [type(self)(child) for child in self._bit_generator.spawn(n_children)]

    @drawing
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

    @drawing
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Uniform values from `low` up to `high`."""
        return self._uniform(low, high, size, may_descend=False)

    @drawing
    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        """Shares that add up to 1, along a last axis."""
        return self._dirichlet(alpha, size, may_be_zero=True)

    @drawing
    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        """The number of good items in a sample without replacement."""
        return self._hypergeometric(ngood, nbad, nsample, size, fewest=0, limit=MAX_MARGINALS)

    @drawing
    def multivariate_hypergeometric(
        self, colors: Any, nsample: Any, size: Any = None, method: str = "marginals"
    ) -> Any:
        """How many of each colour a sample without replacement has. `method` sets the limit."""
        return self._multivariate_hypergeometric(colors, nsample, size, method)

    def permuted(self, x: Any, *, axis: int | None = None, out: Any = None) -> Any:
        """A copy in which each vector along an axis has a random order of its own."""
        return self._permuted(x, axis, out)


class RandomState(Continuous, Choosing, Vectors):
    """The older interface. The module's functions are the methods of one of these."""

    def __init__(self, seed: Any = None) -> None:
        if isinstance(seed, Sequence) or hasattr(seed, "shape"):
            shape = setting("seed", seed).shape
            refuse(len(shape) > 1 or 0 in shape, "a seed is an integer, or a vector of some")
        super().__init__(seed)

    def seed(self, seed: Any = None) -> None:
        """Start the stream again."""
        if not _is_default(self._bit_generator):
            raise TypeError("only the default bit generator can be seeded again; make a new one")
        fresh = RandomState(seed)._bit_generator
        if type(fresh) is type(self._bit_generator) is BitGenerator:
            # A generator that shares the present one follows it.
            self._bit_generator.state, self._bit_generator.seed_seq = fresh.state, fresh.seed_seq
        else:
            self._bit_generator = fresh

    def get_state(self, legacy: bool = True) -> Any:
        """For `set_state`. The tuple has the seed's two words, low first, and the counter."""
        if isinstance(self._bit_generator, np.random.BitGenerator):
            return np.random.RandomState(self._bit_generator).get_state(legacy)  # type: ignore[call-overload]
        state = self._bit_generator.state
        if not legacy:
            return state | {"has_gauss": 0, "gauss": 0.0}
        words = np.array(divmod(state["state"]["seed"], 2**32)[::-1], np.uint32)
        return bit_generators.NAME, words, state["state"]["counter"], 0, 0.0

    def set_state(self, state: Any) -> None:
        """Go on from a state that `get_state` gave, here or in NumPy."""
        if not isinstance(state, Mapping | Sequence):
            raise TypeError(f"a state is a dict or a tuple, not {type(state).__name__!r}")
        name = state.get("bit_generator") if isinstance(state, Mapping) else state[0]
        bits = self._bit_generator
        if _is_default(bits):
            refuse(name not in list(_DEFAULTS), f"expected a state of {' or '.join(_DEFAULTS)}")
            bits = bits if type(bits) is _DEFAULTS[str(name)] else _DEFAULTS[str(name)]()
        if isinstance(bits, np.random.BitGenerator):
            np.random.RandomState(bits).set_state(state)  # type: ignore[arg-type]
        elif isinstance(state, Mapping):
            bits.state = state
        else:
            low, high = map(int, state[1])
            place = {"seed": high << 32 | low, "counter": state[2]}
            bits.state = {"bit_generator": name, "state": place}
        self._bit_generator = bits

    def rand(self, *shape: int) -> Any:
        """Uniform values from 0 up to 1."""
        return self.random(shape or None)

    def randn(self, *shape: int) -> Any:
        """Normal values of mean 0 and standard deviation 1."""
        return self.standard_normal(shape or None)

    def random_sample(self, size: Any = None, dtype: Any = None, out: Any = None) -> Any:
        """Uniform values from 0 up to 1."""
        return self.random(size, dtype, out)

    @drawing
    def randint(self, low: Any, high: Any = None, size: Any = None, dtype: Any = int64) -> Any:
        """Uniform integers from `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, False)

    @drawing
    def random_integers(self, low: Any, high: Any = None, size: Any = None) -> Any:
        """Uniform integers from `low` to `high`, or from 1 to `low`. NumPy deprecates it."""
        warn("random_integers is deprecated; use randint(low, high + 1)", DeprecationWarning)
        low, high = (1, low) if high is None else (low, high)
        return self._integers(low, high, size, int64, True)

    def tomaxint(self, size: Any = None) -> Any:
        """Uniform integers from 0 to the largest int64."""
        return self.randint(2**63, size=size)

    @drawing
    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        """Uniform values from `low` towards `high`."""
        return self._uniform(low, high, size, may_descend=True)

    @drawing
    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        """Shares that add up to 1, along a last axis."""
        return self._dirichlet(alpha, size, may_be_zero=False)

    @drawing
    def hypergeometric(self, ngood: Any, nbad: Any, nsample: Any, size: Any = None) -> Any:
        """The number of good items in a sample without replacement."""
        return self._hypergeometric(ngood, nbad, nsample, size, fewest=1, limit=counts.MAX_URN)

    def multinomial(self, n: Any, pvals: Any, size: Any = None) -> Any:
        """How many of `n` tries have each outcome. The last one takes the chance that is left."""
        if not len(pvals):
            return xp.zeros((*shape_of(size), 0), dtype=int64)
        refuse((pvals := real(pvals)).ndim > 1, "pvals must be a vector; Generator takes a stack")
        return super().multinomial(n, pvals, size)

    def choice(self, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:  # type: ignore[override]
        """Integers below `a`, or elements of a vector, with the probabilities `p`."""
        refuse((a := as_pool(a)).ndim > 1, "a must be a vector; Generator.choice takes any array")
        return super().choice(a, size, replace, p)


_DEFAULTS: dict[str, type] = {bit_generators.NAME: BitGenerator, "MT19937": MT19937}
"""prismo's and NumPy's. Each gives way to the other, so a state stored by either can be set."""


def _is_default(bits: Any) -> bool:
    return type(bits) in _DEFAULTS.values()


def default_rng(seed: Any = None) -> Generator:
    """A generator. With an integer seed its draws are those of `prismo.random.Generator`.

    Given a `RandomState`, a bit generator or NumPy's `Generator`, it shares that one's state.
    """
    if isinstance(seed, Generator):
        return seed
    if isinstance(seed, RandomState):
        return Generator(seed._bit_generator)
    if isinstance(seed, np.random.Generator | np.random.RandomState):
        return Generator(np.random.default_rng(seed).bit_generator)
    return Generator(seed)


_SHARED = RandomState()
_FUNCTIONS = {name: getattr(_SHARED, name) for name in dir(_SHARED) if name[0] != "_"}
_FUNCTIONS |= dict.fromkeys(("ranf", "sample"), _SHARED.random_sample)
del _FUNCTIONS["seed"], _FUNCTIONS["tomaxint"]
globals().update(_FUNCTIONS)


def seed(seed: Any = None) -> None:
    """Start the stream of the module's functions again."""
    if _is_default(bits := _SHARED._bit_generator):
        _SHARED.seed(seed)
    else:
        bits.state = type(bits)(seed).state


def get_bit_generator() -> Any:
    """That of the module's functions."""
    return _SHARED._bit_generator


def set_bit_generator(bitgen: Any) -> None:
    """Have the module's functions draw from this one."""
    if not isinstance(bitgen, BitGenerator):
        raise TypeError(f"expected a bit generator, not {type(bitgen).__name__!r}")
    _SHARED._bit_generator = bitgen


__all__ = [
    "MT19937",
    "PCG64",
    "PCG64DXSM",
    "SFC64",
    "BitGenerator",
    "Generator",
    "Philox",
    "RandomState",
    "SeedSequence",
    "default_rng",
    "get_bit_generator",
    "seed",
    "set_bit_generator",
]
__all__ += list(_FUNCTIONS)


def __getattr__(name: str) -> Any:
    raise _styles.missing(__name__, name)
