"""Seeds and states, and the stream that a bit generator gives."""

from __future__ import annotations

from abc import ABC
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...._values.whole_numbers import count
from .._core._shapes import as_shape
from .._numpy.common import setting, xp

NAME = "Philox4x32"


def _new_stream(seed: int, counter: int = 0) -> Any:
    from ....random import Generator

    stream = Generator(seed, xp=xp)
    stream._counter = counter
    return stream


class BitGenerator(ABC):  # noqa: B024
    """A place in prismo's stream. NumPy's bit generators count as instances too."""

    def __init__(self, seed: Any = None) -> None:
        if isinstance(seed, int | np.integer) and 0 <= seed < 2**64:
            key, sequence = int(seed), np.random.SeedSequence(int(seed))
        else:
            sequence = seed
            if not isinstance(seed, np.random.bit_generator.ISeedSequence):
                sequence = np.random.SeedSequence(_entropy(seed))
            key = int(sequence.generate_state(1, np.uint64)[0])
        self.seed_seq, self._stream = sequence, _new_stream(key)

    @property
    def state(self) -> dict[str, Any]:
        """The seed and the counter of the next draw, as `prismo.random` takes them."""
        place = {"seed": self._stream._seed, "counter": self._stream._counter}
        return {"bit_generator": NAME, "state": place}

    @state.setter
    def state(self, state: Any) -> None:
        if not isinstance(state, Mapping):
            raise TypeError(f"a state is a dict, not {type(state).__name__!r}")
        place = state.get("state")
        is_whole = isinstance(place, Mapping) and {"seed", "counter"} <= place.keys()
        if state.get("bit_generator") != NAME or not is_whole:
            raise ValueError(f"this is not the state of a {NAME}, which has a seed and a counter")
        seed, counter = (count(name, state["state"][name]) for name in ("seed", "counter"))
        if counter >= 2**64:
            raise ValueError(f"counter must be less than 2**64, and is {counter}")
        self._stream = _new_stream(seed, counter)

    def spawn(self, n_children: int) -> list[BitGenerator]:
        """New, independent bit generators."""
        if not isinstance(self.seed_seq, np.random.bit_generator.ISpawnableSeedSequence):
            raise TypeError("the seed sequence of this bit generator cannot spawn")
        return [BitGenerator(child) for child in self.seed_seq.spawn(n_children)]

    def jumped(self, jumps: int = 1) -> BitGenerator:
        """A copy that is `jumps` times 2**40 draws further on."""
        other, seed = BitGenerator(), self._stream._seed
        laps, counter = divmod(self._stream._counter + (count("jumps", jumps) << 40), 2**64)
        other._stream = _new_stream((seed + laps) % 2**64, counter)
        return other

    def random_raw(self, size: Any = None, output: bool = True) -> Any:
        """The next draw, as uint64."""
        shape = () if size is None else as_shape(size)
        words = self._stream.integers(0, 2**64, shape, dtype="uint64")
        return (words if shape else words[()]) if output else None

    def __repr__(self) -> str:
        return f"<{NAME} of seed {self._stream._seed}, at counter {self._stream._counter}>"


BitGenerator.register(np.random.BitGenerator)


def _entropy(seed: Any) -> Any:
    # In one array, NumPy would make floats of integers on both sides of 2**63.
    if isinstance(seed, list | tuple):
        return list(map(_entropy, seed))
    return seed if seed is None else setting("seed", seed).tolist()


class Source:
    """What holds a bit generator and draws from it."""

    def __init__(self, seed: Any = None) -> None:
        if isinstance(seed, type):
            raise ValueError(f"pass an instance, as in {seed.__name__}(seed), and not the class")
        self._bit_generator: Any = seed if isinstance(seed, BitGenerator) else BitGenerator(seed)

    @property
    def _stream(self) -> Any:
        bits = self._bit_generator
        if not isinstance(bits, np.random.BitGenerator):
            return bits._stream
        # A new seed each time leaves all state in NumPy's object, to be saved, shared or jumped.
        return _new_stream(int(np.random.Generator(bits).integers(2**64, dtype=np.uint64)))

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A stored generator may hold a bare stream."""
        state = dict(state)
        if (stream := state.pop("_stream", None)) is not None:
            self._bit_generator = BitGenerator(stream._seed)
            self._bit_generator._stream = stream
        vars(self).update(state)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._bit_generator!r})"
