"""Running kernels on the CPU: how they are shared among threads, and interleaved for the cache.

Large kernels that follow one another over the same arrays, as the updates of a time step do,
make one sweep through memory together. `pool.c` has the loops, and the records packed here.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from ..._native import pool
from ..plan.kernels import Kernel
from ..plan.layout import Layout
from ..plan.regions import Region
from .base import Launch

# Work is counted in steps of a program, for each element. Waking a thread is worth this much:
_GRAIN = 1 << 21
_PARTS_PER_THREAD = 8
# Kernels with less output than this find their arrays in the cache anyway.
_SWEEP_BYTES = 1 << 20
_TILE_BYTES = 64 << 10


class Code(NamedTuple):
    address: int
    functions: bytes
    """What follows the scalars."""
    cost: int
    library: object


class _Launch:
    def __init__(self, kernel: Kernel, code: Code, scalars: int) -> None:
        self.kernel, self.code, self.scalars = kernel, code, scalars
        self.layout = Layout(kernel)
        self.rows, self.lag = self.layout.shape[0], 0
        self.is_large = self.layout.size * kernel.outputs[0].dtype.itemsize >= _SWEEP_BYTES

    def words(self, rows: int, ahead: int) -> list[int]:
        shape, strides = self.layout.merged(least=2)
        words = [0, self.code.address, self.scalars, len(self.kernel.inputs)]
        words += [len(strides), len(shape), rows, self.layout.size // rows, self.lag, ahead, *shape]
        for region, steps in zip(self.layout.regions, strides, strict=True):
            words += [region.access.slot, region.access.offset, region.dtype.itemsize, *steps]
        words[0] = len(words)
        return words

    def next_tile(self, tile: int) -> int:
        """The bytes from where it writes to where the sweep will next read that array.

        Otherwise a tile's first kernel would wait for memory, and the rest would leave it idle.
        """
        return (tile + self.lag) * self.layout.steps[0][len(self.kernel.inputs)]

    def reach(self, earlier: _Launch) -> int | None:
        """By how many rows this must trail an earlier launch; None if no number is enough."""
        lag = 0
        for writer, other in ((self, earlier), (earlier, self)):
            for written, step, first_end in writer.first_rows[len(writer.kernel.inputs) :]:
                for region, other_step, other_end in other.first_rows:
                    if not written.overlaps(region):
                        continue
                    if step != other_step or step <= 0:
                        return None
                    span = max(first_end - region.low, other_end - written.low)
                    lag = max(lag, earlier.lag + (span - 1) // step)
        return lag

    @cached_property
    def first_rows(self) -> list[tuple[Region, int, int]]:
        """Each region, the bytes from one of its rows to the next, and where its first ends."""
        pairs = zip(self.layout.regions, self.layout.steps[0], strict=True)
        return [(region, step, region.high - (self.rows - 1) * step) for region, step in pairs]


def launcher(kernels: list[Kernel], codes: list[Code]) -> Launch:
    # Each kernel's scalars are followed by its functions, which go at the end of the list.
    order, sizes = [], []
    for n, (kernel, code) in enumerate(zip(kernels, codes, strict=True)):
        order += kernel.scalars + [n - len(codes)] * bool(code.functions)
        own = sum(dtype.itemsize for op, dtype, _ in kernel.program.steps if op == "scalar")
        sizes.append(own + len(code.functions))
    functions = [code.functions for code in codes]
    work = sum(math.prod(k.shape) * code.cost for k, code in zip(kernels, codes, strict=True))
    slots = 1 + max(region.access.slot for k in kernels for region in k.inputs + k.outputs)
    pack, run = struct.Struct(f"{slots}P").pack, pool.library().run_sweeps
    by_threads: dict[int, bytes] = {}

    def launch(arrays: list[Any], addresses: list[int], scalars: list[bytes]) -> None:
        threads = pool.thread_count() if work >= _GRAIN else 1
        if (sweeps := by_threads.get(threads)) is None:
            launches = map(_Launch, kernels, codes, accumulate(sizes, initial=0))
            parts = [_packed(sweep, threads) for sweep in _sweeps(launches, threads)]
            sweeps = by_threads[threads] = b"".join([*parts, bytes(8)])
        given = b"".join(map((scalars + functions).__getitem__, order))
        run(sweeps, pack(*addresses[:slots]), given)

    return launch


def _sweeps(launches: Iterable[_Launch], threads: int) -> list[list[_Launch]]:
    sweeps: list[list[_Launch]] = []
    for launch in launches:
        if not (sweeps and _joins(sweeps[-1], launch, threads)):
            sweeps.append([])
        sweeps[-1].append(launch)
    return sweeps


def _joins(sweep: list[_Launch], launch: _Launch, threads: int) -> bool:
    rows = sweep[0].rows
    if not (launch.is_large and sweep[0].is_large and abs(launch.rows - rows) <= rows // 8):
        return False
    lag = 0
    for earlier in sweep:
        if (reach := launch.reach(earlier)) is None:
            return False
        lag = max(lag, reach)
    # There must be rows enough for each thread to have a part that is wide beside its seams.
    if 8 * (lag + 1) * threads > rows:
        return False
    launch.lag = lag
    return True


def _packed(sweep: list[_Launch], threads: int) -> bytes:
    shares = sum(launch.layout.size * launch.code.cost for launch in sweep) // _GRAIN
    parts = min(shares, threads * _PARTS_PER_THREAD) if threads > 1 and shares else 1
    if len(sweep) == 1:
        rows = tile = sweep[0].layout.size
        lag, records = 0, sweep[0].words(rows, 0)
    else:
        rows, lag = max(x.rows for x in sweep), max(x.lag for x in sweep)
        row_bytes = max(x.layout.size // x.rows * x.kernel.outputs[0].dtype.itemsize for x in sweep)
        tile = max(_TILE_BYTES // row_bytes, 1)
        parts = max(min(parts, max(threads, rows // (32 * lag + 1)), rows // (3 * lag + 1)), 1)
        records = [word for x in sweep for word in x.words(x.rows, x.next_tile(tile))]
    if parts > threads:
        parts -= parts % threads
    words = [7 + len(records), len(sweep), rows, parts, tile, lag, threads, *records]
    return struct.pack(f"{len(words)}q", *words)
