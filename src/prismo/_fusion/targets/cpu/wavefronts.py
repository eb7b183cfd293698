"""Running kernels on the CPU: how they are shared among threads, and interleaved for the cache.

Kernels that follow one another over the same rows go through memory together, as a *wavefront*.
Those may be a time step's updates, its boundaries, or many steps. `wavefronts.c` has the loops.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ... import costs
from ...plan.regions import Region
from ...plan.storing import levels
from . import sieves
from .records import Record, Rows

# Work is counted in steps of a program, for each element. A thread's share is at least:
_GRAIN = 1 << 19
_PARTS_PER_THREAD = 8
# What the kernels take at a turn should fit the fastest cache, and what they trail by the next.
_TILE_BYTES, _TRAILING_BYTES = 24 << 10, 256 << 10
_TURN, _LEAST_TURN = 1 << 18, 1 << 16
"""The work that is worth beginning a launch for, and the least where more spills the cache."""
# Arrays past this size are in no cache when a wave begins.
_PREFETCH_BYTES = 1 << 20
_MAX_LAUNCHES, _MAX_SELECTIONS = 256, 48


def needs_threads(records: Iterable[Record]) -> bool:
    return sum(record.work for record in records) >= 4 * _GRAIN


def words(records: list[Record], threads: int) -> list[int]:
    """What `wavefronts.c` runs."""
    waves = [word for wave in _wavefronts(records, threads) for word in _packed(wave, threads)]
    if not (stretches := _stretches(records)):
        return waves
    head = [0, 0, len(stretches), 0, threads, 0, 0]
    return _record(head, [word for stretch in stretches for word in stretch]) + waves


def _stretches(records: list[Record]) -> list[tuple[int, int, int]]:
    """For `pages.c`, the first large part of each array that is written with no wide gaps."""
    found = {}
    for record in records:
        for region in record.kernel.outputs:
            span, access = region.high - region.low, region.access
            is_large = costs.POPULATED_FROM <= span < costs.LAZY_ZEROS
            if is_large and region.space not in found and span <= 128 * math.prod(region.shape):
                found[region.space] = access.slot, access.offset + region.low - region.start, span
    return [*found.values()][:_MAX_LAUNCHES]


class _Use:
    """A region as some launch of a wave goes through it."""

    __slots__ = "ahead behind first_end is_written region step".split()
    ahead: int
    behind: int

    def __init__(self, region: Region, is_written: bool, step: Any, first_end: int) -> None:
        self.region, self.is_written, self.step = region, is_written, step
        self.first_end = first_end
        """Where its first row ends."""


class _Wavefront:
    """Launches, each with its rows and with how far these reach ahead and behind."""

    def __init__(self, positions: int, threads: int) -> None:
        self.positions, self._threads = positions, threads
        self.members: list[tuple[Record, Rows, int, int]] = []
        self.before: list[Record] = []
        """Small launches that depend on none of the others, and are run first."""
        self._uses: dict[int, dict[Any, _Use]] = {}
        self._largest = 0

    def join(self, record: Record, ways: Sequence[Rows]) -> bool:
        if record.is_selecting:
            return False
        largest = self._largest if self.members else record.work
        is_small = 8 * record.work <= largest
        for rows in ways:
            if rows.number > 2 * self.positions or (
                4 * rows.number < self.positions and not is_small
            ):
                continue
            if record.work > 8 * largest and 2 * rows.number < self.positions:
                continue  # It had better begin a wave, whose positions are then its own rows.
            uses = _uses(record, rows)
            if (reach := self._reach(uses)) is None:
                continue
            if not reach and is_small:
                self.before.append(record)
                return True
            ahead, behind = reach or (0, 0)
            if self.members and not (
                self._shares(uses) and self._allows(ahead - behind, record, rows)
            ):
                continue
            self.members.append((record, rows, ahead, behind))
            self._largest = max(self._largest, record.work)
            for use in uses:
                # A later use of the same rows reaches at least as far, if it depends on this one.
                known = self._uses.setdefault(use.region.space, {})
                key = use.region.key, use.is_written, use.step
                use.ahead, use.behind = ahead, behind
                if (old := known.get(key)) is not None:
                    use.ahead, use.behind = max(ahead, old.ahead), min(behind, old.behind)
                known[key] = use
            return True
        return False

    def _shares(self, uses: list[_Use]) -> bool:
        return any(use.region.space in self._uses for use in uses) or len(self.members) < 4

    def _allows(self, width: int, record: Record, rows: Rows) -> bool:
        # Each thread must have a part that is wide beside its seams.
        if self._threads > 1 and 3 * width * self._threads > self.positions:
            return False
        first, first_rows = self.members[0][:2]
        return width <= 4 or width * _row_bytes(first, first_rows) <= 2 * _TRAILING_BYTES

    def _reach(self, uses: list[_Use]) -> tuple[int, int] | tuple[()] | None:
        """How far its rows reach; () if they depend on nothing, and None if on rows all over."""
        aheads, behinds = [], []
        for new in uses:
            for old in self._uses.get(new.region.space, {}).values():
                if not (new.is_written or old.is_written) or not new.region.overlaps(old.region):
                    continue
                # A single row has the step None, and goes with any other.
                steps = {new.step, old.step} - {None}
                step = steps.pop() if steps else 1 << 60
                if steps or step <= 0:
                    return None
                # Row r of the new meets the rows r + low to r + high of the old, at most.
                high = (new.first_end - 1 - old.region.low) // step
                low = -((old.first_end - 1 - new.region.low) // step)
                if low <= high:
                    aheads.append(old.ahead + high)
                    behinds.append(old.behind + low)
        return (max(aheads), min(behinds)) if aheads else ()


def _uses(record: Record, rows: Rows) -> list[_Use]:
    found, later = [], rows.number - 1
    for number, (region, step) in enumerate(zip(record.layout.regions, rows.steps, strict=True)):
        end = region.high - later * step if step > 0 else region.high
        found.append(_Use(region, number >= record.reads, step if later else None, end))
    return found


def _row_bytes(record: Record, rows: Rows) -> int:
    """How much of the cache a row takes in the array where that is most."""
    return max(min(max(map(abs, rows.steps)), 64 * record.layout.size // rows.number), 1)


def _wavefronts(
    records: list[Record], threads: int
) -> Iterator[_Wavefront | Record | list[Record]]:
    done = 0
    while done < len(records):
        best, count = None, 1
        first = records[done]
        if first.is_selecting:
            yield (group := _selections(records[done:]))
            done += len(group)
            continue
        # Of two ways that go equally far, the finer.
        for rows in first.ways_to_divide[:-1]:
            wave = _Wavefront(rows.number, threads if rows.number >= 2 * threads else 1)
            if rows.number < 2 * threads and first.work >= _GRAIN:
                continue
            taken = int(wave.join(first, [rows]))
            for record in records[done + 1 : done + _MAX_LAUNCHES * taken]:
                if not wave.join(record, record.ways_to_divide):
                    break
                taken += 1
            if taken > count:
                best, count = wave, taken
        if best is None:
            yield first
        else:
            yield from best.before
            yield best if len(best.members) > 1 else first
        done += count


def _selections(records: list[Record]) -> list[Record]:
    """The first, the selections that can be collected with it, and small launches in between."""
    first, count, end = records[0], 1, 1
    keys, written = {region.key for region in first.layout.regions}, list(first.kernel.outputs)
    for place, record in enumerate(records[1:], 2):
        reads = record.layout.regions[: record.reads]
        if record.is_selecting:
            is_like = record.layout.size == first.layout.size and any(r.key in keys for r in reads)
            if (
                count == _MAX_SELECTIONS
                or not is_like
                or any(a.overlaps(b) for a in reads for b in written)
            ):
                break
            count, end = count + 1, place
        elif record.work >= _GRAIN:
            break
        written += record.kernel.outputs
    return records[:end]


def _packed(wave: _Wavefront | Record | list[Record], threads: int) -> list[int]:
    if isinstance(wave, list):
        parts = min(
            _parts(sum(record.work for record in wave), threads), wave[0].layout.size // 4096
        )
        for record in wave:
            record.rows = record.alone()
        words = [word for record in wave for word in record.words(0)]
        sieve = sieves.words([record for record in wave if record.is_selecting])
        return _record([len(wave), 1, max(parts, 1), 1, threads, 0, bool(sieve)], words + sieve)
    if isinstance(wave, Record):
        return _packed_alone(wave, threads)
    records = []
    for record, *placing in wave.members:
        record.rows, record.ahead, record.behind = placing  # type: ignore[assignment]
        records.append(record)
    width = max(record.ahead - record.behind for record in records)
    # The first launch's rows are the positions. Others may lie a little beyond them.
    positions = wave.positions
    parts = _parts(sum(record.work for record in records), threads)
    parts = max(
        min(parts, max(threads, positions // (32 * width + 1)), positions // (width + 1)), 1
    )
    parts -= parts % threads if parts > threads else 0
    tile = _tile(records)
    words, seen = [], set()
    for record in records:
        # Otherwise a tile's first kernel would wait for memory, and the rest would leave it idle.
        out = record.layout.regions[record.reads]
        is_cold = out.high - out.low >= _PREFETCH_BYTES and out.space not in seen
        ahead = (tile + record.ahead) * record.rows.steps[record.reads]
        words += record.words(ahead if is_cold and len(records) <= 12 else 0)
        seen.add(out.space)
    return _record(
        [len(records), positions, parts, tile, threads, width > 0 and parts > 1, 0], words
    )


def _record(head: list[int], launches: list[int]) -> list[int]:
    return [1 + len(head) + len(launches), *head, *launches]


def _tile(records: list[Record]) -> int:
    """As many rows as the fastest cache holds, unless that is too little work for a launch."""
    by_space: dict[int, int] = {}
    for record in records:
        each = 64 * record.layout.size // record.rows.number
        for region, step in zip(record.layout.regions, record.rows.steps, strict=True):
            by_space[region.space] = max(by_space.get(region.space, 0), min(abs(step), each))
    work = sum(record.work // record.rows.number for record in records if record.rows.number > 1)
    row = max(sum(by_space.values()), 1)
    worthwhile, least = (-(-turn * len(records) // work) for turn in (_TURN, _LEAST_TURN))
    largest = max(records, key=lambda record: record.work).layout
    if max(map(abs, largest.steps[-1])) > costs.NEAR_STRIDE:
        # The processor takes a while to prefetch along so long a stride, and panels must be full.
        least = max(worthwhile, 4 * costs.TURNED_ROWS * bool(largest.turned()))
    return max(_TILE_BYTES // row, min(worthwhile, _TRAILING_BYTES // row), least)


def _packed_alone(record: Record, threads: int) -> list[int]:
    record.rows, parts = record.alone(), _parts(record.work, threads)
    reduction, inner = record.kernel.reduction, record.inner_parts()
    is_shared = record.rows.number < min(parts, 2 * threads) and inner > 1
    if is_shared and reduction and not levels(reduction)[3]:
        parts = min(parts, threads)  # Wide parts are read fastest.
    parts = max(min(parts, inner if is_shared else record.rows.number), 1)
    parts -= parts % threads if parts > threads else 0
    rows = record.rows.number
    return _record([1, rows, parts, rows, threads, 0, is_shared], record.words(0))


def _parts(work: int, threads: int) -> int:
    return min(work // _GRAIN, threads * _PARTS_PER_THREAD) if threads > 1 else 1
