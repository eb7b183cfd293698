"""Philox4x32-10, of Salmon, Moraes, Dror and Shaw (2011), written against `xp`."""

from collections.abc import Sequence
from typing import Any

ROUNDS = 10
MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
LOW_WORD = 0xFFFFFFFF


def blocks(xp: Any, seed: int, counter: int, first: int, count: int) -> Any:
    """Blocks `first` to ``first + count`` of a stream, as uint32 of shape (count, 4)."""
    numbers = xp.arange(count, dtype=xp.uint64) + first
    return xp.stack(scramble(xp, numbers, settings(seed, counter)), axis=1)


def settings(seed: int, counter: int) -> list[int]:
    """The two words of the counter, and then the two of each round's key."""
    words = [counter & LOW_WORD, counter >> 32]
    for done in range(ROUNDS):
        words += [(seed + done * KEY_STEPS[0]) & LOW_WORD]
        words += [((seed >> 32) + done * KEY_STEPS[1]) & LOW_WORD]
    return words


def scramble(xp: Any, numbers: Any, settings: Sequence[Any]) -> list[Any]:
    """The four words of each block whose number is in the uint64 array `numbers`."""

    def low(wide: Any) -> Any:
        return xp.astype(wide, xp.uint32)

    def times(word: Any, multiplier: int) -> Any:
        return xp.astype(word, xp.uint64) * multiplier

    a, b = low(numbers), low(numbers >> 32)
    c, d = xp.zeros_like(a) ^ settings[0], settings[1]
    for first_key, second_key in zip(settings[2::2], settings[3::2], strict=True):
        p, q = times(a, MULTIPLIERS[0]), times(c, MULTIPLIERS[1])
        a, b, c, d = low(q >> 32) ^ b ^ first_key, low(q), low(p >> 32) ^ d ^ second_key, low(p)
    return [a, b, c, d]
