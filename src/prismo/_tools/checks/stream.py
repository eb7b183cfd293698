"""`prismo.random`'s published format in plain NumPy, sharing no code with what it checks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_LOW = 2**32 - 1


def bits(n: int, *, seed: int, counter: int = 0) -> NDArray[Any]:
    """Philox4x32-10, for fewer than 2**32 blocks."""
    a: NDArray[Any] = np.arange(-(-n // 4), dtype=np.uint64)
    b, c, d = (np.full_like(a, word) for word in (0, counter & _LOW, counter >> 32))
    for turn in range(10):
        first, second = (seed + turn * 0x9E3779B9) & _LOW, ((seed >> 32) + turn * 0xBB67AE85) & _LOW
        p, q = a * 0xD2511F53, c * 0xCD9E8D57
        a, b, c, d = (q >> 32) ^ b ^ first, q & _LOW, (p >> 32) ^ d ^ second, p & _LOW
    return np.stack([a, b, c, d], axis=1).astype(np.uint32).ravel()[:n]


def _wide(n: int, **key: int) -> NDArray[Any]:
    words = bits(2 * n, **key).astype(np.uint64)
    return np.asarray(words[::2] | words[1::2] << 32)


def uniform(n: int, *, dtype: Any, **key: int) -> NDArray[Any]:
    unit = (bits(n, **key) >> 8) / 2**24 if dtype == np.float32 else (_wide(n, **key) >> 11) / 2**53
    return np.asarray(unit, dtype)


def normal(n: int, *, dtype: Any, **key: int) -> NDArray[Any]:
    a, b = uniform(n + n % 2, dtype=dtype, **key).astype(np.float64).reshape(-1, 2).T
    radius, angle = np.sqrt(-2 * np.log(1 - a)), 2 * np.pi * b
    pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return np.asarray(pairs.ravel()[:n], dtype)


def integers(low: int, high: int, n: int, *, dtype: Any, **key: int) -> NDArray[Any]:
    return np.array([low + (u * (high - low) >> 64) for u in _wide(n, **key).tolist()], dtype)


class Generator:
    """Only its first draw."""

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def permutation(self, n: int) -> NDArray[Any]:
        return np.argsort(_wide(n, seed=self._seed), kind="stable")
