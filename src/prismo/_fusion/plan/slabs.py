"""Computing a large temporary a slab at a time, where only reductions read it.

Each such reduction is cut along one axis. Before each of its pieces, the kernels that write the
temporary are run for just the rows that the piece reads, into one small buffer. The pieces follow
NumPy's own order of additions, so the bits stay the same.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from .. import costs
from ..ir.maps import Access, Form, Shape, broadcast_strides, extent, in_memory_order, packed
from ..ir.nodes import Reduction
from ..ir.operations import weight
from .dispatches import copying
from .kernels import Kernel
from .regions import Memory, Region
from .storing import levels

# Before 2.3, NumPy adds a long run in pieces of its buffer's length, and not in halves.
ADDS_IN_HALVES = np.lib.NumpyVersion(np.__version__) >= "2.3.0"

_Piece: TypeAlias = list[Kernel]


class _Whole(Exception):
    """The temporary cannot be cut in this way."""


class _Cut(NamedTuple):
    """Reductions as kernels for each slab, and those that then finish the result."""

    pieces: list[_Piece]
    ending: list[Kernel]


def in_slabs(kernels: list[Kernel], memory: Memory, first_temporary: int) -> list[Kernel]:
    large = {
        space
        for space in range(first_temporary, len(memory.forms))
        if _bytes(memory.forms[space]) >= costs.SLABS_FROM
    }
    for reader in [kernel for kernel in kernels if kernel.reduction is not None]:
        read = large.intersection(region.space for region in reader.inputs)
        large -= read
        if spaces := [space for space in sorted(read) if _can_wait(kernels, space)]:
            kernels = _without(kernels, spaces, memory)
    return kernels


def _can_wait(kernels: list[Kernel], space: int) -> bool:
    """Whether the kernels that write a temporary may as well run just before each reader."""
    writers = [n for n, kernel in enumerate(kernels) if _meets(kernel.outputs, [space])]
    readers = [n for n, kernel in enumerate(kernels) if _meets(kernel.inputs, [space])]
    if not writers or writers[-1] >= readers[0]:
        return False
    if any(len(kernels[n].outputs) > 1 for n in writers):
        return False
    if any(kernels[n].reduction is None for n in readers):
        return False
    return not any(
        out.overlaps(source)
        for n in writers
        for later in kernels[n + 1 : readers[-1] + 1]
        for out in later.outputs
        for source in kernels[n].inputs
    )


def _without(kernels: list[Kernel], spaces: list[int], memory: Memory) -> list[Kernel]:
    """The same work with none of these temporaries, if that can be done and pays."""
    writers = [kernel for kernel in kernels if _meets(kernel.outputs, spaces)]
    if any(_meets(kernel.inputs, spaces) for kernel in writers):
        return kernels
    size, count = max(_bytes(memory.forms[space]) for space in spaces), len(memory.forms)
    slabs, passes = _Slabs(writers, memory, costs.slabs(size, len(writers))), 0
    found: list[Kernel] = []
    others = (kernel for kernel in kernels if not _meets(kernel.outputs, spaces))
    try:
        for reads, run in itertools.groupby(others, lambda kernel: _meets(kernel.inputs, spaces)):
            if not reads:
                found += run
                continue
            readers = list(run)
            try:
                found += slabs.of(readers)
                passes += 1
            except _Whole:
                if len(readers) == 1:
                    raise
                found += [kernel for reader in readers for kernel in slabs.of([reader])]
                passes += len(readers)
        if (passes - 1) * max(map(_work, writers)) > costs.STORING:
            raise _Whole
    except _Whole:
        memory.forget(count)
        return kernels
    return found


def _work(kernel: Kernel) -> float:
    """In plain operations, for each element that it writes."""
    share = math.prod(kernel.shape) / math.prod(kernel.outputs[0].shape)
    return share * sum(weight(step.name) for step in kernel.program.steps)


class _Slabs:
    def __init__(self, writers: list[Kernel], memory: Memory, count: int) -> None:
        self._writers, self._memory, self._count = writers, memory, count

    def of(self, readers: list[Kernel]) -> list[Kernel]:
        """Reductions that follow one another, with the work that feeds them."""
        lead = _reduction(readers[0])
        if any(_reduction(reader).selects or reader.shape != lead.shape for reader in readers):
            raise _Whole
        axes = [n for n in in_memory_order(len(lead.shape), lead.order) if lead.shape[n] > 1]
        for axis in axes:
            try:
                cut = self._cut(readers, axis, axis == axes[0])
                for space in dict.fromkeys(writer.outputs[0].space for writer in self._writers):
                    if any(_meets(reader.inputs, [space]) for reader in readers):
                        cut = cut._replace(pieces=self._fed(cut.pieces, readers, axis, space))
            except _Whole:
                continue
            return [*itertools.chain(*cut.pieces), *cut.ending]
        raise _Whole

    # Cutting the reductions

    def _cut(self, readers: list[Kernel], axis: int, is_outermost: bool) -> _Cut:
        length = readers[0].shape[axis]
        if (count := min(self._count, length // 2)) < costs.FEWEST_SLABS:
            raise _Whole
        bounds = list(itertools.pairwise(length * n // count for n in range(count + 1)))
        cuts = [self._cut_one(reader, axis, is_outermost, bounds) for reader in readers]
        for earlier, later in itertools.combinations(readers, 2):
            # A later one may read only the results that its own slab has just given.
            (out,), is_kept = earlier.outputs, axis not in _reduction(earlier).axes
            is_in_step = is_kept and not _is_halved(later)
            if any(
                r.space == out.space and not (is_in_step and r.key == out.key) for r in later.inputs
            ):
                raise _Whole
        if len({len(cut.pieces) for cut in cuts}) > 1:
            raise _Whole
        pieces = [[*itertools.chain(*own)] for own in zip(*(x.pieces for x in cuts), strict=True)]
        return _Cut(pieces, [kernel for cut in cuts for kernel in cut.ending])

    def _cut_one(
        self, kernel: Kernel, axis: int, is_outermost: bool, bounds: list[tuple[int, int]]
    ) -> _Cut:
        reduction, (out,) = _reduction(kernel), kernel.outputs
        if axis not in reduction.axes:
            return _Cut([[self._sliced(kernel, axis, *ends)] for ends in bounds], [])
        if reduction.combiner.order == "any" or out.dtype.kind not in "fc":
            return self._in_any_order(kernel, axis, bounds)
        if is_outermost and reduction.combiner.order == "pairs":
            if _is_halved(kernel) and ADDS_IN_HALVES:
                return self._in_halves(kernel, axis)
            if not levels(reduction)[3] and levels(reduction)[1] == kernel.shape[axis]:
                return self._in_sequence(kernel, axis, bounds)
        raise _Whole

    def _in_any_order(self, kernel: Kernel, axis: int, bounds: list[tuple[int, int]]) -> _Cut:
        (out,), count = kernel.outputs, len(bounds)
        if kernel.shape[axis] < count * costs.FEWEST_SLABS:  # The partial results would be large.
            raise _Whole
        shape = count, math.prod(out.shape)
        partial = self._memory.new(packed(out.dtype, shape))
        pieces = []
        for n, ends in enumerate(bounds):
            own = self._at(partial, out.shape, out.strides, n * partial.strides[0])
            pieces.append([self._sliced(kernel, axis, *ends)._replace(outputs=[own])])
        whole = self._at(out.access, (1, shape[1]), partial.strides, out.access.offset)
        return _Cut(pieces, [_reducing(kernel, self._memory.region(partial), whole, 0)])

    def _in_halves(self, kernel: Kernel, axis: int) -> _Cut:
        """NumPy halves a run until it is short. The slabs are the parts at one depth of that."""
        (out,), size = kernel.outputs, math.prod(kernel.shape)
        item, row, ends = out.dtype.itemsize, size // kernel.shape[axis], [0, size]
        while len(ends) <= self._count:
            middles = [low + _half(high - low, out) for low, high in itertools.pairwise(ends)]
            ends = sorted(ends + middles)
        runs = list(itertools.pairwise(ends))
        if min(high - low for low, high in runs) <= max(row, 64):
            raise _Whole
        values = self._values(kernel, axis, max(high - low for low, high in runs) // row + 2)
        source, partial = kernel.inputs[0], self._memory.new(packed(out.dtype, (len(runs),)))
        whole = packed(out.dtype, kernel.shape, _reduction(kernel).order)
        is_packed = (source.shape, source.strides) == (whole.shape, whole.strides)
        is_there = is_packed and kernel.program == copying(out.dtype)
        pieces = []
        for n, (low, high) in enumerate(runs):
            if is_there:
                piece, home, start = [], source.access, source.access.offset + low * item
            else:
                piece = [self._computing(kernel, axis, low // row, -(-high // row), values, 0)]
                home, start = values, low % row * item
            run = self._at(home, (high - low,), (item,), start)
            total = self._at(partial, (1,), (item,), n * item)
            pieces.append([*piece, _reducing(kernel, run, total, 0)])
        ending, count = [], len(runs)
        while count := count // 2:
            pairs = self._at(partial, (count, 2), (2 * item, item), 0)
            partial = self._memory.new(packed(out.dtype, (count,))) if count > 1 else out.access
            sums = self._at(partial, (count, 1), (item, item), partial.offset)
            ending.append(_reducing(kernel, pairs, sums, 1))
        return _Cut(pieces, ending)

    def _in_sequence(self, kernel: Kernel, axis: int, bounds: list[tuple[int, int]]) -> _Cut:
        """NumPy adds row after row. Each slab but the first is headed by the sum so far."""
        (out,), pieces = kernel.outputs, []
        values = self._values(kernel, axis, 1 + max(high - low for low, high in bounds))
        head = self._at(values, out.shape, values.strides, 0)
        carrying = Kernel(copying(out.dtype), out.shape, [out], [head], [])
        for low, high in bounds:
            start = int(low > 0)
            rows = self._at(
                values, _resized(out.shape, axis, start + high - low), values.strides, 0
            )
            computing = self._computing(kernel, axis, low, high, values, start)
            total = _reducing(kernel, rows, out, axis, _reduction(kernel).order)
            pieces.append([*[carrying] * start, computing, total])
        return _Cut(pieces, [])

    def _values(self, kernel: Kernel, axis: int, rows: int) -> Access:
        """Memory for so many rows of what a reduction takes in, in the order in which it does."""
        shape = _resized(kernel.shape, axis, rows)
        return self._memory.new(packed(kernel.outputs[0].dtype, shape, _reduction(kernel).order))

    def _computing(
        self, kernel: Kernel, axis: int, low: int, high: int, values: Access, start: int
    ) -> Kernel:
        part = self._sliced(kernel, axis, low, high)
        out = self._at(values, part.shape, values.strides, start * values.strides[axis])
        return part._replace(outputs=[out], reduction=None)

    def _sliced(self, kernel: Kernel, axis: int, low: int, high: int) -> Kernel:
        def part(region: Region) -> Region:
            own = axis - len(kernel.shape) + len(region.shape)
            if region.is_table or own < 0 or region.shape[own] == 1:
                return region
            offset = region.access.offset + low * region.strides[own]
            shape = _resized(region.shape, own, high - low)
            return self._at(region.access, shape, region.strides, offset)

        shape = _resized(kernel.shape, axis, high - low)
        return kernel._replace(
            shape=shape,
            inputs=list(map(part, kernel.inputs)),
            outputs=list(map(part, kernel.outputs)),
            reduction=kernel.reduction and kernel.reduction._replace(shape=shape),
        )

    # Computing what each piece reads

    def _fed(
        self, pieces: list[_Piece], readers: list[Kernel], along: int, space: int
    ) -> list[_Piece]:
        form = self._memory.forms[space]
        axis = _axis_of(form, readers, along, space)
        needs = []
        for piece in pieces:
            spans = [_rows(r, form, axis) for x in piece for r in x.inputs if r.space == space]
            needs.append((min(low for low, _ in spans), max(high for _, high in spans)))
        most, done = max(high - low for low, high in needs), 0
        for low, high in sorted(needs):  # Any row may have an error to report.
            done = max(done, high) if low <= done else done
        is_thin = most * form.strides[axis] < costs.SLAB_ROW
        if done < form.shape[axis] or 3 * most > done or is_thin:
            raise _Whole
        buffer = self._memory.new(
            packed(form.dtype, _resized(form.shape, axis, most), form.strides)
        )
        writers = [writer for writer in self._writers if writer.outputs[0].space == space]
        if any(writer.outputs[0].strides != form.strides for writer in writers):
            raise _Whole
        fed = []
        for piece, (low, high) in zip(pieces, needs, strict=True):
            kernels = []
            for writer in writers:
                first, end = _rows(writer.outputs[0], form, axis)
                if max(first, low) < min(end, high):
                    ends = max(first, low) - first, min(end, high) - first
                    kernels.append(self._sliced(writer, axis, *ends))
            move = self._mover(space, buffer, axis, low, high)
            fed.append([_moved(kernel, move) for kernel in kernels + piece])
            if any(x.reduction and x.shape[axis] == 1 for x in kernels):  # Its levels would change.
                raise _Whole
        return fed

    def _mover(
        self, space: int, buffer: Access, axis: int, low: int, high: int
    ) -> Callable[[Region], Region]:
        """From a region of a temporary to the same in a buffer that has only these rows, packed."""
        form = self._memory.forms[space]
        unit = form.strides[axis]
        period, new = unit * form.shape[axis], unit * (high - low)

        def move(region: Region) -> Region:
            if region.space != space:
                return region
            outer, inner = divmod(region.start, period)
            strides = tuple([n if n % period else n // period * new for n in region.strides])
            return self._at(buffer, region.shape, strides, outer * new + inner - low * unit)

        return move

    def _at(self, buffer: Access, shape: Shape, strides: Shape, offset: int) -> Region:
        return self._memory.region(Access(buffer.slot, buffer.dtype, shape, strides, offset))


def _moved(kernel: Kernel, move: Callable[[Region], Region]) -> Kernel:
    kernel = kernel._replace(
        inputs=list(map(move, kernel.inputs)), outputs=list(map(move, kernel.outputs))
    )
    out = kernel.outputs[0]
    if kernel.reduction and out.high - out.low != math.prod(out.shape) * out.dtype.itemsize:
        raise _Whole  # A reduction writes its results side by side.
    return kernel


def _axis_of(form: Form, readers: list[Kernel], along: int, space: int) -> int:
    """The axis of a temporary through which its readers go along one of their own."""
    regions = [region for kernel in readers for region in kernel.inputs if region.space == space]
    if any(region.is_table for region in regions):
        raise _Whole
    step = abs(broadcast_strides(regions[0].shape, regions[0].strides, readers[0].shape)[along])
    axes = [n for n, length in enumerate(form.shape) if length > 1 and form.strides[n] <= step]
    if not axes:
        raise _Whole
    return max(axes, key=form.strides.__getitem__)


def _rows(region: Region, form: Form, axis: int) -> tuple[int, int]:
    """Which indices along an axis of a temporary a region of it has."""
    unit = form.strides[axis]
    period = unit * form.shape[axis]
    inner = tuple([step if step % period else 0 for step in region.strides])
    low, high = (region.start % period + n for n in extent(region.shape, inner, 1))
    if low < 0 or high > period:
        raise _Whole
    return low // unit, -(-high // unit)


def _reducing(like: Kernel, values: Region, out: Region, axis: int, order: Shape = ()) -> Kernel:
    reduction = Reduction(_reduction(like).combiner, values.shape, (axis,), order)
    return Kernel(copying(out.dtype), values.shape, [values], [out], [], reduction, like.is_check)


def _is_halved(kernel: Kernel) -> bool:
    """Whether it is one sum of floats, whose slabs then end where NumPy's halves do."""
    out, reduction = kernel.outputs[0], _reduction(kernel)
    is_paired = reduction.combiner.order == "pairs" and out.dtype.kind in "fc"
    return is_paired and math.prod(out.shape) == 1


def _half(count: int, out: Region) -> int:
    """Where NumPy divides a run. It counts the parts of complex numbers."""
    return (count - count % 8) // 2 if out.dtype.kind == "c" else count // 2 - count // 2 % 8


def _reduction(kernel: Kernel) -> Reduction:
    assert kernel.reduction is not None
    return kernel.reduction


def _meets(regions: list[Region], spaces: Sequence[int]) -> bool:
    return any(region.space in spaces for region in regions)


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _bytes(form: Form) -> int:
    return math.prod(form.shape) * form.dtype.itemsize
