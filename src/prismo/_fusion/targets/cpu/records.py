"""A kernel as the record that `loops.c` runs."""

from typing import NamedTuple

from ... import costs
from ...ir.maps import COUNTER
from ...ir.operations import weight
from ...plan.kernels import INPUTS, Kernel, Program, pruned
from ...plan.layout import Layout, merged
from ...plan.nests import CONTIGUOUS, LANES, PLAIN, Nest, Routine
from ...plan.regions import Region
from ...plan.storing import levels

_MEMORY, _FIXED, _COUNTER, _WALKED, _TURNED = range(5)
_ROWS, _BLOCKS, _RUNS, _COLUMNS, _SELECTED = range(5)
# A block's buffers should fit the fastest cache.
_BUFFER_BYTES, _MIN_BLOCK, _MAX_BLOCK = 24 << 10, 128, 2048
_BYTES_IN_A_STEP = 2


class Code(NamedTuple):
    address: int
    functions: bytes
    """What follows the scalars."""
    cost: int
    is_noisy: bool
    library: object
    nest: Nest = PLAIN
    heading: bytes = b""
    """What comes before the scalars."""


def cost_of(program: Program) -> int:
    """In steps, for each element."""
    return sum(weight(op) * max(dtype.itemsize, 4) // 4 for op, dtype, _ in program.steps) + 8


class Accumulator(NamedTuple):
    addresses: tuple[int, ...]
    piece: int
    """NumPy adds in pairs within pieces of this length."""
    library: object


class Rows(NamedTuple):
    """One way to see a launch as rows, with the bytes from each region's row to its next."""

    number: int
    steps: tuple[int, ...]


def computed_part(kernel: Kernel) -> tuple[Kernel, Region | None]:
    """What has to be compiled, and the array that a reduction can read its values from, if any."""
    steps, results = kernel.program
    op, dtype, _ = steps[results[0]]
    if kernel.reduction is None or op != "load" or dtype.kind == "b":
        return kernel, None
    (passed,) = pruned(kernel, [results[0]]).inputs
    return pruned(kernel, list(results[1:])), passed


def routine(kernel: Kernel) -> Routine:
    return Routine(computed_part(kernel)[0].program, Layout(kernel).nest())


class Record:
    ahead = behind = 0
    """See `wavefronts.c`."""

    def __init__(
        self, kernel: Kernel, code: Code, accumulator: Accumulator | None, scalars: int
    ) -> None:
        own, passed = computed_part(kernel)
        self.kernel, self.code, self._accumulator, self._scalars = own, code, accumulator, scalars
        self.layout = layout = Layout(own._replace(inputs=[*own.inputs, passed]) if passed else own)
        self.reads = len(layout.regions) - len(own.outputs)
        if (found := layout.known.get("rows")) is None:
            # A strided array brings in whole cache lines, which takes as long as many steps.
            strides = zip(layout.regions, layout.steps[-1], strict=True)
            unused = sum(max(min(abs(step), 64) - r.dtype.itemsize, 0) for r, step in strides)
            found = layout.known["rows"] = self._ways_to_divide(), unused
        self.ways_to_divide: list[Rows] = found[0]
        self.rows = self.ways_to_divide[0]
        self.is_selecting = kernel.reduction is not None and kernel.reduction.selects
        self.work: int = layout.size * (code.cost + found[1] // _BYTES_IN_A_STEP)

    def _ways_to_divide(self) -> list[Rows]:
        """From the finest to a single row. A row has whole results of a reduction."""
        layout, found = self.layout, []
        most = layout.size
        if (reduction := self.kernel.reduction) is not None:
            _, repeats, width, _ = levels(reduction)
            most //= repeats * width
        count = 1
        for axis, length in enumerate(layout.shape):
            follows = not axis or layout.steps[axis - 1] == tuple(
                length * n for n in layout.steps[axis]
            )
            if not follows or (count := count * length) > most:
                break
            found.append(Rows(count, layout.steps[axis]))
        return [
            *(rows for rows in reversed(found) if rows.number > 1),
            Rows(1, (0,) * len(layout.regions)),
        ]

    def alone(self) -> Rows:
        """The finest rows, which need not be evenly spaced if no other launch depends on that."""
        if (reduction := self.kernel.reduction) is None:
            return Rows(self.layout.size, ())
        _, repeats, width, _ = levels(reduction)
        return Rows(self.layout.size // (repeats * width), ())

    def inner_parts(self) -> int:
        """Into how many parts a reduction can be cut along its inner level; 0 if it must not be."""
        if (reduction := self.kernel.reduction) is None:
            return 0
        _, _, width, is_run = levels(reduction)
        return 0 if self._is_serial() and is_run else width // (16384 if is_run else 128)

    def words(self, prefetch: int) -> list[int]:
        layout, code, rows = self.layout, self.code, self.rows.number
        if (found := layout.known.get(key := (code.nest, self._accumulator))) is None:
            found = layout.known[key] = self._loops()
        loops, accumulator, arrays = found
        words = [0, code.address, code.is_noisy, self._scalars, *loops, rows, layout.size // rows]
        words += self.ahead, self.behind, 0 if code.nest.is_unrolled else prefetch, *accumulator
        for region, own in zip(layout.regions, arrays, strict=True):
            words += region.access.slot, region.access.offset, *own
        words[0] = len(words)
        return words

    def _loops(self) -> tuple[list[int], list[int], list[list[int]]]:
        """The words that like kernels share: for its loops, its accumulator and each array."""
        layout, regions = self.layout, self.layout.regions
        shape, strides = layout.merged(least=2)
        ops = [op for op, _, _ in self.kernel.program.steps if op in INPUTS]
        kinds = [
            _COUNTER if region.space == COUNTER else _MEMORY if op == "load" else _FIXED
            for region, op in zip(regions, ops + ["load"] * (len(regions) - len(ops)), strict=True)
        ]
        nest = self.code.nest
        kinds = [kind if nest.walk(k) == CONTIGUOUS else _WALKED for k, kind in enumerate(kinds)]
        for number in (turned := layout.turned()):
            kinds[number] = _TURNED
        is_direct = [
            kind in (_FIXED, _WALKED) or (kind == _MEMORY and steps[-1] == region.dtype.itemsize)
            for kind, region, steps in zip(kinds, regions, strides, strict=True)
        ]
        has_long_rows = nest != PLAIN or shape[-1] >= (LANES if all(is_direct) else costs.SHORT_ROW)
        has_long_rows &= not turned
        way = _ROWS if has_long_rows else _BLOCKS
        pairs = zip(regions, is_direct, strict=True)
        sizes = [r.dtype.itemsize for r, direct in pairs if not (direct and has_long_rows)]
        if sizes or self._accumulator:
            total = sum(sizes, regions[-1].dtype.itemsize)
            block = min(max(_BUFFER_BYTES // total // 64 * 64, _MIN_BLOCK), _MAX_BLOCK)
            if way == _BLOCKS and not self._accumulator and block >= LANES * shape[-1]:
                block -= block % (LANES * shape[-1])  # A repeated row then stays in its buffer.
        else:
            block = 2 * LANES
        accumulator = [0] * 10
        if (reduction := self.kernel.reduction) is not None and self._accumulator is not None:
            _, repeats, width, is_run = levels(reduction)
            way = _SELECTED if self.is_selecting else _RUNS if is_run else _COLUMNS
            dtype, is_serial = regions[-1].dtype, self._is_serial()
            accumulator = [
                *self._accumulator.addresses,
                dtype.itemsize,
                dtype.kind == "c",
                reduction.is_mean,
                dtype.kind == "f" and reduction.combiner.order == "any",
            ]
            accumulator += [repeats, width, block if is_serial else self._accumulator.piece]
        arrays = []
        for number, (region, kind) in enumerate(zip(regions, kinds, strict=True)):
            lengths, steps = shape, strides[number]
            if way != _ROWS:  # Each goes through its own axes, and so may have longer rows.
                lengths, (steps,) = merged(shape, [(step,) for step in steps], 2)
            arrays.append([region.dtype.itemsize, kind, len(lengths), *lengths, *steps])
        return [way, block, nest.lanes, len(ops), len(regions)], accumulator, arrays

    def _is_serial(self) -> bool:
        reduction = self.kernel.reduction
        return (
            reduction is not None
            and reduction.combiner.order == "sequence"
            and self.kernel.outputs[0].dtype.kind in "fc"
        )
