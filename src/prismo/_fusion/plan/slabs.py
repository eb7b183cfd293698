"""Computing a large temporary a slab at a time, where only reductions read it.

Each such reduction is cut along one axis. Before each of its pieces, the kernels that write the
temporary are run for just the rows that the piece reads, into one small buffer. The pieces follow
NumPy's own order of additions, so the bits stay the same.
"""

import itertools
import math
from collections.abc import Callable, Collection
from functools import partial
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


def in_slabs(kernels: list[Kernel], memory: Memory, unneeded: Collection[int]) -> list[Kernel]:
    """Nobody reads the spaces that are `unneeded` once the kernels have run."""
    large = {space for space in unneeded if _bytes(memory.forms[space]) >= costs.SLABS_FROM}
    for reader in [kernel for kernel in kernels if kernel.reduction is not None]:
        if read := large.intersection(region.space for region in reader.inputs):
            families = [x for x in _families(kernels) if x & read and x <= large]
            large -= read.union(*families)
            if families := [family for family in families if _can_wait(kernels, family)]:
                kernels = _without(kernels, families, memory)
    return kernels


def _families(kernels: list[Kernel]) -> list[set[int]]:
    """The spaces that are written, with those together that share a kernel."""
    found: list[set[int]] = []
    for kernel in kernels:
        own = {region.space for region in kernel.outputs}
        found = [*(x for x in found if not x & own), own.union(*(x for x in found if x & own))]
    return found


def _can_wait(kernels: list[Kernel], family: set[int]) -> bool:
    """Whether the kernels that write some temporaries may as well run just before each reader."""
    writers = [n for n, kernel in enumerate(kernels) if _meets(kernel.outputs, family)]
    readers = [n for n, kernel in enumerate(kernels) if _meets(kernel.inputs, family)]
    if not readers or writers[-1] >= readers[0]:
        return False
    if any(kernels[n].reduction is None for n in readers):
        return False
    return not any(
        _overlap(later.outputs, kernels[n].inputs)
        for n in writers
        for later in kernels[n + 1 : readers[-1] + 1]
    )


def _without(kernels: list[Kernel], families: list[set[int]], memory: Memory) -> list[Kernel]:
    """The same work with none of these temporaries, if that can be done and pays."""
    spaces = set[int]().union(*families)
    writers = [kernel for kernel in kernels if _meets(kernel.outputs, spaces)]
    if len(families) > 1 and not _can_wait(kernels, spaces):
        return kernels
    size, count = max(_bytes(memory.forms[space]) for space in spaces), len(memory.forms)
    slabs, passes = _Slabs(writers, families, memory, costs.slabs(size, len(writers))), 0
    found: list[Kernel] = []
    others = _gathered([x for x in kernels if not _meets(x.outputs, spaces)], spaces)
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


def _gathered(kernels: list[Kernel], spaces: set[int]) -> list[Kernel]:
    """With each reader of these just after the one before, unless it needs what lies between."""
    found: list[Kernel] = []
    end = 0
    for kernel in kernels:
        if not _meets(kernel.inputs, spaces):
            found.append(kernel)
            continue
        if not end or not all(_are_apart(other, kernel) for other in found[end:]):
            end = len(found)
        found.insert(end, kernel)
        end += 1
    return found


def _are_apart(a: Kernel, b: Kernel) -> bool:
    return not (_overlap(a.outputs, b.inputs + b.outputs) or _overlap(b.outputs, a.inputs))


def _overlap(some: list[Region], others: list[Region]) -> bool:
    return any(a.overlaps(b) for a in some for b in others)


def _work(kernel: Kernel) -> float:
    """In plain operations, for each element that it writes."""
    share = math.prod(kernel.shape) / math.prod(kernel.outputs[0].shape)
    return share * sum(weight(step.name) for step in kernel.program.steps)


class _Slabs:
    def __init__(
        self, writers: list[Kernel], families: list[set[int]], memory: Memory, count: int
    ) -> None:
        self._writers, self._families, self._memory, self._count = writers, families, memory, count

    def of(self, readers: list[Kernel]) -> list[Kernel]:
        """Reductions that follow one another, with the work that feeds them."""
        lead = _reduction(readers[0])
        if any(_reduction(reader).selects or reader.shape != lead.shape for reader in readers):
            raise _Whole
        axes = [n for n in in_memory_order(len(lead.shape), lead.order) if lead.shape[n] > 1]
        for axis in axes:
            try:
                cut = self._cut(readers, axis, axis == axes[0])
                for family in self._families:
                    if any(_meets(reader.inputs, family) for reader in readers):
                        cut = cut._replace(pieces=self._fed(cut.pieces, readers, axis, family))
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
        parts = self._memory.new(packed(out.dtype, shape))
        pieces = []
        for n, ends in enumerate(bounds):
            own = self._at(parts, out.shape, out.strides, n * parts.strides[0])
            pieces.append([self._sliced(kernel, axis, *ends)._replace(outputs=[own])])
        whole = self._at(out.access, (1, shape[1]), parts.strides, out.access.offset)
        return _Cut(pieces, [_reducing(kernel, self._memory.region(parts), whole, 0)])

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
        source, parts = kernel.inputs[0], self._memory.new(packed(out.dtype, (len(runs),)))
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
            total = self._at(parts, (1,), (item,), n * item)
            pieces.append([*piece, _reducing(kernel, run, total, 0)])
        ending, count = [], len(runs)
        while count := count // 2:
            pairs = self._at(parts, (count, 2), (2 * item, item), 0)
            parts = self._memory.new(packed(out.dtype, (count,))) if count > 1 else out.access
            sums = self._at(parts, (count, 1), (item, item), parts.offset)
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
        self, pieces: list[_Piece], readers: list[Kernel], along: int, family: set[int]
    ) -> list[_Piece]:
        forms = {space: self._memory.forms[space] for space in sorted(family)}
        writers = [writer for writer in self._writers if _meets(writer.outputs, family)]
        if len({form.shape for form in forms.values()}) > 1 or any(
            (out.dtype, out.strides) != (forms[out.space].dtype, forms[out.space].strides)
            for writer in writers
            for out in writer.outputs
        ):
            raise _Whole
        axis = _axis_of(forms, readers, along)
        needs = []
        for piece in pieces:
            read = [r for kernel in piece for r in kernel.inputs if r.space in family]
            spans = [_rows(region, forms[region.space], axis) for region in read]
            needs.append((min(low for low, _ in spans), max(high for _, high in spans)))
        most, done = max(high - low for low, high in needs), 0
        for low, high in sorted(needs):  # Any row may have an error to report.
            done = max(done, high) if low <= done else done
        buffers = {}
        for space, (dtype, shape, strides, *_) in forms.items():
            if done < shape[axis] or 3 * most > done or most * strides[axis] < costs.SLAB_ROW:
                raise _Whole
            buffers[space] = self._memory.new(packed(dtype, _resized(shape, axis, most), strides))
        written = [{_rows(r, forms[r.space], axis) for r in x.outputs} for x in writers]
        for writer, rows in zip(writers, written, strict=True):
            if [end - first for first, end in rows] != [writer.shape[axis]]:
                raise _Whole
        fed = []
        for piece, (low, high) in zip(pieces, needs, strict=True):
            kernels = [
                self._sliced(writer, axis, max(first, low) - first, min(end, high) - first)
                for writer, ((first, end),) in zip(writers, written, strict=True)
                if max(first, low) < min(end, high)
            ]
            if any(x.reduction and x.shape[axis] == 1 for x in kernels):  # Its levels would change.
                raise _Whole
            move = partial(self._in_buffer, buffers, axis, low, high)
            fed.append([_moved(kernel, move) for kernel in kernels + piece])
        return fed

    def _in_buffer(
        self, buffers: dict[int, Access], axis: int, low: int, high: int, region: Region
    ) -> Region:
        """A region of a temporary, in a buffer that has only these rows, packed."""
        if region.space not in buffers:
            return region
        form = self._memory.forms[region.space]
        unit = form.strides[axis]
        period, new = unit * form.shape[axis], unit * (high - low)
        outer, inner = divmod(region.start, period)
        strides = tuple([n if n % period else n // period * new for n in region.strides])
        slot, offset = buffers[region.space].slot, outer * new + inner - low * unit
        return self._memory.region(Access(slot, region.dtype, region.shape, strides, offset))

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


def _axis_of(forms: dict[int, Form], readers: list[Kernel], along: int) -> int:
    """The axis of some temporaries through which their readers go along one of their own."""
    regions = [region for kernel in readers for region in kernel.inputs if region.space in forms]
    if any(region.is_table for region in regions):
        raise _Whole
    first, form = regions[0], forms[regions[0].space]
    step = abs(broadcast_strides(first.shape, first.strides, readers[0].shape)[along])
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


def _meets(regions: list[Region], spaces: set[int]) -> bool:
    return any(region.space in spaces for region in regions)


def _resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def _bytes(form: Form) -> int:
    return math.prod(form.shape) * form.dtype.itemsize
