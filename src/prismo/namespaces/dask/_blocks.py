"""Arrays as grids of blocks, some of which may be empty or of unknown length.

Dask writes NaN for a length that depends on the data, as that of ``x[mask]`` does. What is known
only once blocks are computed travels in a *note*: a 0-d array whose one block is any object.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from array_api_compat import is_cupy_array
from dask.highlevelgraph import HighLevelGraph
from numpy.lib.array_utils import normalize_axis_tuple

Array: TypeAlias = Any
Index: TypeAlias = tuple[int, ...]
Lengths: TypeAlias = tuple[Any, ...]
Chunks: TypeAlias = Sequence[Lengths]
Axes: TypeAlias = int | Sequence[int] | None

MEASURE = "call compute_chunk_sizes() on the array first"


def library(block: Any) -> Any:
    """The module whose arrays are of this block's kind."""
    module: ModuleType = import_module("cupy") if is_cupy_array(block) else np
    return module


def namespace(*blocks: Any) -> Any:
    """prismo's namespace for these blocks, which has the repairs that their library needs."""
    name = "cupy" if any(map(is_cupy_array, blocks)) else "numpy"
    return import_module(f"..{name}", __package__)


def meta_like(x: Array, ndim: int, dtype: Any = None) -> Any:
    """An empty block of the class that `x` has."""
    meta = da.utils.meta_from_array(x, ndim=ndim)
    # A cast would warn of imaginary parts, or of a NaN that happens to be in a 0-d block.
    return meta if dtype is None or meta.dtype == dtype else np.zeros_like(meta, dtype)


def leading(*operands: Any) -> Array:
    """The array whose class of block a result takes: CuPy's or a masked one before NumPy's."""
    arrays = (x for x in operands if isinstance(x, da.Array))
    return max(arrays, key=lambda x: getattr(x._meta, "__array_priority__", 0))


def is_known(x: Array, *axes: int) -> bool:
    """Whether the lengths of these axes are known; with none named, those of all."""
    return not any(math.isnan(x.shape[axis]) for axis in axes or range(x.ndim))


def axes_of(x: Array, axis: Axes) -> Index:
    return tuple(range(x.ndim)) if axis is None else normalize_axis_tuple(axis, x.ndim)


def replaced(items: Sequence[Any], axis: int, item: Any) -> tuple[Any, ...]:
    changed = list(items)
    changed[axis] = item
    return tuple(changed)


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """The subscript that takes `part` of an axis, which is counted from the first."""
    return (*[slice(None)] * axis, part)


def unknown(count: int) -> Lengths:
    return (np.nan,) * count


def grid(chunks: Chunks) -> Iterable[Index]:
    return itertools.product(*(range(len(lengths)) for lengths in chunks))


def key(x: Array, index: Sequence[int] = ()) -> tuple[Any, ...]:
    """The key of a block. As in broadcasting, an axis of one block serves every index."""
    return (x.name, *(i if n > 1 else 0 for i, n in zip(index, x.numblocks, strict=True)))


def name_for(label: str, *causes: Any) -> str:
    return f"{label}-{dask.base.tokenize(*causes)}"


def from_tasks(name: str, tasks: dict[Any, Any], chunks: Chunks, meta: Any, *inputs: Any) -> Array:
    graph = HighLevelGraph.from_collections(name, tasks, dependencies=inputs)
    return da.Array(graph, name, tuple(chunks), meta=meta)


def built(
    name: str, task: Callable[[Index], Any], chunks: Chunks, meta: Any, *inputs: Array
) -> Array:
    """The array whose block at each index is ``task(index)``, a task or a key of `inputs`."""
    return from_tasks(name, {(name, *at): task(at) for at in grid(chunks)}, chunks, meta, *inputs)


def common_chunks(*arrays: Array) -> Chunks:
    """The chunks that arrays broadcast to, once they are aligned."""
    columns = itertools.zip_longest(*(x.chunks[::-1] for x in arrays), fillvalue=(1,))
    return [max(column, key=lambda c: (len(c), c != (1,))) for column in columns][::-1]


def mapped(
    function: Callable[..., Any], *operands: Any, dtype: Any = None, chunks: Chunks | None = None
) -> Array:
    """Apply a function to the blocks of aligned arrays, and to any other operands as they are.

    The dtype is the first operand's unless it is given.
    """
    chunks = chunks or common_chunks(*(x for x in operands if isinstance(x, da.Array)))
    axes = tuple(range(len(chunks)))
    pairs = ((x, axes[len(axes) - x.ndim :] if isinstance(x, da.Array) else None) for x in operands)
    meta = meta_like(leading(*operands), len(axes), operands[0].dtype if dtype is None else dtype)
    return da.blockwise(
        function,
        axes,
        *itertools.chain.from_iterable(pairs),
        align_arrays=False,
        adjust_chunks=dict(enumerate(chunks)),
        meta=meta,
    )


def tidy(x: Array) -> Array:
    """Without the blocks that are known to be empty, which much of Dask mishandles."""
    if not any(len(lengths) > 1 and 0 in lengths for lengths in x.chunks):
        return x
    kept = [[i for i, n in enumerate(lengths) if n != 0] or [0] for lengths in x.chunks]
    chunks = [tuple(lengths[i] for i in some) for lengths, some in zip(x.chunks, kept, strict=True)]

    def task(index: Index) -> Any:
        return key(x, [some[i] for some, i in zip(kept, index, strict=True)])

    return built(name_for("tidy", x, kept), task, chunks, x._meta, x)


def concatenated(blocks: Sequence[Any], axis: int = 0) -> Any:
    is_masked = any(isinstance(block, np.ma.MaskedArray) for block in blocks)
    join: Any = np.ma.concatenate if is_masked else np.concatenate
    return join(blocks, axis=axis)


def joined(x: Array, *axes: int) -> Array:
    """With one block along each of these axes. Unlike `rechunk`, it takes unknown lengths."""
    for axis in axes:
        x = _joined(x, axis) if x.numblocks[axis] > 1 else x
    return x


def _joined(x: Array, axis: int) -> Array:
    join = partial(concatenated, axis=axis)

    def task(index: Index) -> Any:
        return join, [key(x, replaced(index, axis, i)) for i in range(x.numblocks[axis])]

    chunks = replaced(x.chunks, axis, (x.shape[axis],))
    return built(name_for("join", x, axis), task, chunks, x._meta, x)


def rejoined(arrays: Sequence[Array], axis: int) -> Array:
    """Arrays of one dtype end to end along an axis. Their other axes are aligned."""
    meta = leading(*arrays)._meta
    arrays = [x for x in arrays if x.shape[axis] != 0] or arrays[:1]
    sources = [(x, i) for x in arrays for i in range(x.numblocks[axis])]

    def task(index: Index) -> Any:
        x, i = sources[index[axis]]
        return key(x, replaced(index, axis, i))

    chunks = replaced(arrays[0].chunks, axis, tuple(x.chunks[axis][i] for x, i in sources))
    distinct = {x.name: x for x in arrays}.values()
    name = name_for("concat", [x.name for x in arrays], axis)
    return built(name, task, chunks, meta, *distinct)


def block_limit() -> int:
    """The bytes that Dask is set to put in a block."""
    return int(dask.utils.parse_bytes(dask.config.get("array.chunk-size")))


def fits(x: Array, axis: int) -> bool:
    """Whether joining the blocks along an axis is known to make none too large."""
    size = math.prod(replaced(x.chunksize, axis, x.shape[axis])) * x.dtype.itemsize
    return x.numblocks[axis] == 1 or (is_known(x) and size <= block_limit())


def summary(x: Array, axis: int, each: Callable[..., Any], whole: Callable[..., Any]) -> Array:
    """A note of ``whole([each(block), ...])``, for the first row of blocks along an axis."""
    name, corner = name_for("summary", x, axis, each, whole), (0,) * x.ndim
    tasks: dict[Any, Any] = {
        (f"part-{name}", i): (each, key(x, replaced(corner, axis, i)))
        for i in range(x.numblocks[axis])
    }
    tasks[name,] = (whole, list(tasks))
    return from_tasks(name, tasks, (), np.zeros((), np.intp), x)


def extent(block: Any, axis: int) -> int:
    return int(block.shape[axis])


def edges_of(lengths: Sequence[int]) -> Any:
    return np.cumsum([0, *lengths])


def edges(x: Array, axis: int) -> Array:
    """A note of where each block starts along an axis, and where the last one ends."""
    if not is_known(x, axis):
        return summary(x, axis, partial(extent, axis=axis), edges_of)
    task = (partial(edges_of, x.chunks[axis]),)
    return built(name_for("edges", x.chunks[axis]), lambda _: task, (), np.zeros((), np.intp))


def length(x: Array, axis: int) -> Any:
    """The length of an axis, as an operand for `mapped`: an int, or a note of one."""
    if is_known(x, axis):
        return x.shape[axis]
    return summary(x, axis, partial(extent, axis=axis), sum)


def _counted(like: Any, shape: Index, starts: Any, i: int) -> Any:
    return library(like).arange(int(starts[i]), int(starts[i + 1]), dtype=np.intp).reshape(shape)


def positions(x: Array, axis: int) -> Array:
    """0, 1, 2 and so on along an axis, in the chunks of `x`. The other axes have length 1."""
    starts, meta = edges(x, axis), meta_like(x, x.ndim, np.intp)
    count = partial(_counted, meta, replaced((1,) * x.ndim, axis, -1))
    chunks = replaced([(1,)] * x.ndim, axis, x.chunks[axis])
    name = name_for("positions", starts, x.ndim, axis, type(meta))
    return built(name, lambda at: (count, key(starts), at[axis]), chunks, meta, starts)


def flat_positions(x: Array) -> Array:
    """The place of each element of `x` in C's order."""
    places = [positions(x, axis) for axis in range(x.ndim)]
    return mapped(_flat, *places, *(length(x, axis) for axis in range(x.ndim)))


def _flat(*operands: Any) -> Any:
    count, found = len(operands) // 2, 0
    for places, n in zip(operands[:count], operands[count:], strict=True):
        found = found * n + places
    return found


def carried(x: Array, axis: int, each: Callable[..., Any], merge: Callable[..., Any]) -> Array:
    """For each block, what those before it along an axis come to, as an operand for `mapped`.

    That is ``each(block)`` for every one that has elements, folded by `merge`, or None.
    """
    name = name_for("carry", x, axis, each, merge)
    part, fold = partial(_unless_empty, each, axis), partial(_folded, merge)

    def task(index: Index) -> Any:
        if index[axis] == 0:
            return (nothing,)
        before = replaced(index, axis, index[axis] - 1)
        return fold, (name, *before), (f"part-{name}", *before)

    # Parts are tasks of their own, so that a block need not wait in memory for its turn.
    tasks = {(name, *at): task(at) for at in grid(x.chunks)}
    tasks |= {(f"part-{name}", *at): (part, key(x, at)) for at in grid(x.chunks)}
    return from_tasks(name, tasks, x.chunks, x._meta, x)


def nothing() -> None:
    return None


def _unless_empty(each: Callable[..., Any], axis: int, block: Any) -> Any:
    return each(block) if block.shape[axis] else None


def _folded(merge: Callable[..., Any], before: Any, part: Any) -> Any:
    return part if before is None else before if part is None else merge(before, part)


def last(block: Any, axis: int) -> Any:
    """A copy of the last slice, which does not keep the block alive."""
    return block[along(axis, slice(-1, None))].copy()


def expanded(x: Array, axes: Iterable[int]) -> Array:
    """With new axes of length 1 at these places of the result."""
    # Where Dask fuses `blockwise` layers, a new axis stays one block long though it broadcasts.
    new = sorted(axes)
    chunks = list(x.chunks)
    subscript: list[slice | None] = [slice(None)] * x.ndim
    for axis in new:
        chunks.insert(axis, (1,))
        subscript.insert(axis, None)
    expand = partial(_subscripted, tuple(subscript))

    def task(index: Index) -> Any:
        return expand, key(x, [i for axis, i in enumerate(index) if axis not in new])

    return built(name_for("expand_dims", x, new), task, chunks, meta_like(x, len(chunks)), x)


def _subscripted(subscript: Any, block: Any) -> Any:
    is_scalar = isinstance(block, np.generic) or not hasattr(block, "shape")
    return (np.asarray(block) if is_scalar else block)[subscript]


def with_ndim(x: Array, ndim: int) -> Array:
    """With leading axes of length 1, as broadcasting adds them."""
    return expanded(x, range(ndim - x.ndim)) if ndim > x.ndim else x
