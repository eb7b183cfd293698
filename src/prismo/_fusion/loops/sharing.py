"""Running independent turns on all cores, in rounds of *shares*.

A share may leave at any statement, and the later ones must then not have happened. So each first
saves the rows that it owns.
"""

from __future__ import annotations

import ctypes
from time import perf_counter
from typing import Any

import numpy as np

from ..._native import pool
from .. import costs
from ..targets.cpu.addresses import address
from .state import ENDED, Entry

_SHARES = 4  # in a round, for each thread
_MOST_SAVED = 4 << 20  # bytes in a round
_HEAD = 3  # words of a task before its saves: the state, the exit, and how many saves there are


def may_share(entry: Entry) -> bool:
    unit = entry.unit
    if unit.owned is None or type(turns := entry.given(unit.items)) is not range:
        return False
    turns = turns[entry.given(unit.turns) :]
    if not unit.is_worth_sharing(len(turns)) or pool.thread_count() < 2 or pool.problem():
        return False
    low, high = sorted((turns[0], turns[-1]))
    return all(
        x.flags.c_contiguous and 0 <= low <= high < len(x) and not entry.overlaps(variable)
        for variable, x in zip(unit.owned, map(entry.given, unit.owned), strict=True)
    )


def run(entry: Entry) -> int | None:
    """As `Entry.run`, which is then unpacked. It may stop between two turns, and gives None."""
    unit, threads = entry.unit, pool.thread_count()
    items, done = entry.given(unit.items), entry.given(unit.turns)
    arrays = [entry.given(variable) for variable in unit.owned or ()]
    row = sum((x.nbytes // len(x)) for x in arrays) * abs(items.step)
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
        number = _round(entry, [(n, items[n : n + size]) for n in starts], arrays, room)
        last, seconds = min(starts[-1] + size, len(items)), perf_counter() - start
        if number != ENDED:
            return number
        unit.turn, done = seconds * min(len(starts), threads) / (last - done), last
        if done < len(items) and entry.is_disturbed():
            return None
    return ENDED


def _round(
    entry: Entry, shares: list[tuple[int, range]], arrays: list[np.ndarray], room: np.ndarray
) -> int:
    parts = [entry.share(first, turns.stop, len(shares) > 1) for first, turns in shares]
    width, free = _HEAD + 3 * len(arrays), address(room)
    tasks: Any = (ctypes.c_int64 * (1 + width * len(shares)))(width)
    for number, (part, (_, turns)) in enumerate(zip(parts, shares, strict=True)):
        words, (low, high) = [part.address, 0, 0], sorted((turns[0], turns[-1]))
        for x in arrays if number else ():  # The first is never undone.
            size = (high - low + 1) * (x.nbytes // len(x))
            words += free, address(x) + low * (x.nbytes // len(x)), size
            words[2], free = words[2] + 1, free + size
        tasks[1 + number * width : 1 + number * width + len(words)] = words
    try:
        if len(parts) > 1:
            pool.run_tasks(entry.unit.task, tasks, len(parts))
        else:
            tasks[2] = parts[0].run()
        found = ENDED
        for number, part in enumerate(parts):
            _, exit, _, *saves = tasks[1 + number * width : 1 + (number + 1) * width]
            if found == ENDED:
                part.unpack()
                found = exit
                if exit != ENDED:
                    entry.adopt(part)
            else:
                for n in range(0, len(saves), 3):
                    ctypes.memmove(saves[n + 1], saves[n], saves[n + 2])
        return found
    finally:
        for part in parts:
            part.release()
