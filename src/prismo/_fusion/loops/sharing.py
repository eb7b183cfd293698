"""Running independent turns on all cores, in rounds of *shares*.

A share may leave at any statement, and the later ones must then not have happened. So each first
saves the slabs that it owns.
"""

from __future__ import annotations

import ctypes
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .. import costs, late
from ..targets.cpu.addresses import address
from . import sequences
from .independence import Independence
from .inputs import Variable
from .state import ENDED, Entry

if TYPE_CHECKING:
    from ..._native import pool
else:
    late.bind(globals(), "..._native.pool")

_SHARES = 4  # in a round, for each thread
_MOST_SAVED = 4 << 20  # bytes in a round
_HEAD = 3  # words of a task before its saves: the state, the exit, and how many saves there are


class _Owned(NamedTuple):
    """An array of which turn `i` has `i + shift` along the first axis."""

    array: np.ndarray
    shift: int

    def part(self, turns: range) -> np.ndarray:
        low, high = sorted((turns[0], turns[-1]))
        return self.array[low + self.shift : high + self.shift + 1]


def _owned(entry: Entry, proof: Independence) -> list[_Owned]:
    return [
        _Owned(
            entry.given(variable).swapaxes(0, axis),
            sign * (shift if isinstance(shift, int) else entry.given(shift)),
        )
        for variable, (axis, sign, shift) in proof.slabs.items()
    ]


def _counted(entry: Entry, proof: Independence) -> range:
    items: range = entry.given(proof.counter)
    return items[: sequences.length(entry.given(entry.unit.items))]


def _is_spread(x: np.ndarray) -> bool:
    """Whether no two of its elements share memory."""
    extent = x.itemsize
    for step, length in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if length > 1 and step < extent:
            return False
        extent += step * (length - 1)
    return True


def may_share(entry: Entry) -> bool:
    if (proof := (unit := entry.unit).independence) is None:
        return False
    turns = _counted(entry, proof)[entry.given(unit.turns) :]
    if not unit.is_worth_sharing(len(turns)) or pool.thread_count() < 2 or pool.problem():
        return False
    if any(
        entry.given(x).ndim <= slab.axis or entry.overlaps(x) for x, slab in proof.slabs.items()
    ):
        return False
    low, high = sorted((turns[0], turns[-1]))
    return all(
        _is_spread(x) and 0 <= low + shift <= high + shift < len(x)
        for x, shift in _owned(entry, proof)
    )


def run(entry: Entry) -> int | None:
    """As `Entry.run`, which is then unpacked. It may stop between two turns, and gives None."""
    unit, threads = entry.unit, pool.thread_count()
    proof: Any = unit.independence
    items, done, arrays = _counted(entry, proof), entry.given(unit.turns), _owned(entry, proof)
    row = sum((x.nbytes // len(x)) for x, _ in arrays) * abs(items.step)
    room, size = np.empty(0, np.uint8), min((len(items) - done) // 64 + 1, costs.FIRST_SHARE)
    while done < len(items):
        left, count = len(items) - done, 1
        if unit.turn:
            size = int(costs.ROUND / unit.turn) + 1
            if unit.is_worth_sharing(left, row):
                count = min(_SHARES * threads, left)
                size = max(min(size // _SHARES, _MOST_SAVED // (count * row + 1)), 1)
                size = min(size, -(-left // count))
        starts = range(done, min(done + count * size, len(items)), size)
        if len(starts) > 1 and room.size < len(starts) * size * row:
            room = np.empty(len(starts) * size * row, np.uint8)
        start = perf_counter()
        shares = [(n, items[n : n + size]) for n in starts]
        number = _round(entry, proof.counter, shares, arrays, room)
        last, seconds = min(starts[-1] + size, len(items)), perf_counter() - start
        if number != ENDED:
            return number
        unit.turn, done = seconds * min(len(starts), threads) / (last - done), last
        if done < len(items) and entry.is_disturbed():
            return None
    return ENDED


def _round(
    entry: Entry,
    counter: Variable,
    shares: list[tuple[int, range]],
    arrays: list[_Owned],
    room: np.ndarray,
) -> int:
    parts = [entry.share(counter, first, turns.stop, len(shares) > 1) for first, turns in shares]
    width, free = _HEAD + 3 * len(arrays), 0
    tasks: Any = (ctypes.c_int64 * (1 + width * len(shares)))(width)
    saved: list[list[tuple[np.ndarray, np.ndarray]]] = [[] for _ in shares]
    for number, (part, (_, turns)) in enumerate(zip(parts, shares, strict=True)):
        words = [part.address, 0, 0]
        for x in (owned.part(turns) for owned in arrays if number):  # The first is never undone.
            order: Any = "F" if x.flags.f_contiguous else "C"
            old, free = np.ndarray(x.shape, x.dtype, room, free, order=order), free + x.nbytes
            saved[number].append((x, old))
            if x.flags.forc:  # The share's own thread saves it.
                words += address(old), address(x), x.nbytes
                words[2] += 1
            else:
                old[...] = x
        tasks[1 + number * width : 1 + number * width + len(words)] = words
    try:
        if len(parts) > 1:
            pool.run_tasks(entry.unit.task, tasks, len(parts))
            entry.has_all_cores = True
        else:
            tasks[2] = parts[0].run()
        found = ENDED
        for number, part in enumerate(parts):
            exit = tasks[2 + number * width]
            if found == ENDED:
                part.unpack()
                found = exit
                if exit != ENDED:
                    entry.adopt(part)
            else:
                for x, old in saved[number]:
                    x[...] = old
        return found
    finally:
        for part in parts:
            part.release()
