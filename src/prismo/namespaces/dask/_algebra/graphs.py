"""Writing a graph task by task."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph
from dask.utils import funcname

from .._blocks import Array, Lengths, grid, key, meta_like

T = TypeVar("T")
Key = tuple[Any, ...]

# A task of a tree holds this many parts at once, and a part can be as large as a chunk.
_FAN_IN = 4


def tree(join: Callable[[Sequence[T]], T], parts: Sequence[T]) -> T:
    """Join neighbours, a few at a time, until one part is left."""
    while len(parts) > 1:
        groups = (parts[at : at + _FAN_IN] for at in range(0, len(parts), _FAN_IN))
        parts = [join(group) if len(group) > 1 else group[0] for group in groups]
    return parts[0]


class Graph:
    """Tasks on the blocks of some arrays. The arrays and `parameters` must determine them all."""

    def __init__(self, name: str, arrays: Sequence[Array], *parameters: Any) -> None:
        # `compute_chunk_sizes` changes an array's chunks and leaves its name.
        described = [(x.name, repr(x.chunks)) for x in arrays]
        self._name, self._token = name, tokenize(name, described, *parameters)
        self._arrays = arrays
        self._tasks: dict[Key, Any] = {}
        self._results = 0

    def add(self, function: Callable[..., Any], /, *arguments: Key | None, **options: Any) -> Key:
        """A call with the results of other tasks, and with options that are plain values."""
        made = f"{funcname(function).strip('_')}-{self._token}", len(self._tasks)
        self._tasks[made] = partial(function, **options) if options else function, *arguments
        return made

    def item(self, several: Key, position: int) -> Key:
        return self.add(itemgetter(position), several)

    def ends(self, x: Array, axis: int) -> list[Key]:
        """Where each block along an axis ends. Each depends on the blocks up to its own."""
        ends: list[Key] = []
        for at in range(x.numblocks[axis]):
            index = [0] * x.ndim
            index[axis] = at
            length = self.add(_length, key(x, index), axis=axis)
            ends.append(self.add(_plus, ends[-1], length) if ends else length)
        return ends

    def array(
        self, blocks: Iterable[Key], chunks: Sequence[Lengths], dtype: Any, like: int = 0
    ) -> Array:
        """An array of these blocks in C order, of the class of one of the arrays' blocks.

        No task may be added afterwards.
        """
        self._results += 1
        work, name = (f"{self._name}-{part}-{self._token}" for part in ("work", self._results))
        cast = partial(_cast, dtype=np.dtype(dtype))
        places = grid(chunks)
        last = {(name, *at): (cast, block) for at, block in zip(places, blocks, strict=True)}
        below = HighLevelGraph.from_collections(work, self._tasks, dependencies=self._arrays)
        graph = HighLevelGraph({**below.layers, name: last}, {**below.dependencies, name: {work}})
        meta = meta_like(self._arrays[like], len(chunks), dtype)
        return da.Array(graph, name, tuple(chunks), meta=meta)


def _length(block: Any, axis: int) -> Any:
    return block.shape[axis]


def _plus(start: int, length: int) -> int:
    return start + length


def _cast(block: Any, dtype: Any) -> Any:
    if not hasattr(block, "dtype"):  # A sum of Python's objects.
        return np.asarray(block, dtype)
    return block if block.dtype == dtype else block.astype(dtype)
