"""``x[a:b] = value`` as a layer that says what it does.

Dask's own has a copy of the value's whole graph in it, which it makes anew for each block.
"""

from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.highlevelgraph import HighLevelGraph

from ...ir.maps import DType
from .evaluating import Work
from .machine import is_plain
from .programs import Box, Choose, Load, Placing, Program
from .tiling import Source, Tiles

_NUMBERS = bool, int, float, complex, np.number, np.bool_


class Assignment(Tiles):
    def __init__(self, array: Any, box: Box, placing: Placing, value: Any) -> None:
        self.box, self.placing = box, placing
        whole = tuple((0, n) for n in array.shape)
        same = tuple((axis, 0) for axis in range(array.ndim))
        steps = Load(0, same, whole), Load(1, placing, box), Choose(box, (1, 0), True)
        program = Program(steps, (array.dtype, value.dtype), array.dtype)
        sources = [Source(x.name, x.chunks) for x in (array, value)]
        name = f"setitem-{tokenize('fused', sources, box, placing)}"
        super().__init__(name, array.chunks, Work(program), program, sources)


def assigns(array: Any, key: Any, value: Any) -> bool:
    """Make the assignment, unless it is one that is left to Dask."""
    if not (_is_ordinary(array) and array.ndim and all(map(all, array.chunks))):
        return False
    if not _fits(value, array.dtype) or (found := _target(key, array.shape)) is None:
        return False
    box, axes = found
    if (placing := _placing(box, axes, np.shape(value))) is None:
        return False
    if type(value) is da.Array and type(value._meta) is type(array._meta):
        value = value.astype(array.dtype)
    else:
        value = da.asanyarray(value, dtype=array.dtype, like=array)
    layer = Assignment(array, box, placing, value)
    graph = HighLevelGraph.from_collections(layer.name, layer, dependencies=[array, value])
    become(array, da.Array(graph, layer.name, array.chunks, meta=array).dask, layer.name)
    return True


def become(array: Any, graph: Any, name: str) -> None:
    """Change an array in place. Dask's message on setting `name` gives this as the way."""
    array.dask, array._name = graph, name


def _fits(value: Any, dtype: DType) -> bool:
    """Whether it is cast with no error. What follows one depends on Dask's version."""
    if type(value) is da.Array:
        return _is_ordinary(value) and (value.dtype.kind != "c" or dtype.kind == "c")
    if not (isinstance(value, _NUMBERS) or type(value) is np.ndarray):
        return False
    kind = (value := np.asarray(value)).dtype.kind
    if kind not in ("biufc" if dtype.kind == "c" else "biuf"):
        return False
    if np.can_cast(value.dtype, dtype) or dtype.kind == "b" or not value.size:
        return True
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        is_within = limits.min <= value.min().item() and value.max().item() <= limits.max
        # Whether a fraction is cut off for the declared dtype depends on the version too.
        return bool(is_within and (value.astype(dtype) == value).all())
    with np.errstate(over="ignore"):
        return bool((np.isinf(value.astype(dtype)) == np.isinf(value)).all())


def _is_ordinary(x: Any) -> bool:
    return is_plain(x._meta) and x.dtype.kind in "biufc" and not np.isnan(x.size)


def _target(key: Any, shape: tuple[int, ...]) -> tuple[Box, list[int]] | None:
    """The elements that an index names, and the axes that it keeps."""
    parts = list(key) if type(key) is tuple else [key]
    at = next((n for n, x in enumerate(parts) if x is Ellipsis), len(parts))
    del parts[at : at + 1]
    if len(parts) > len(shape):
        return None
    parts[at:at] = [slice(None)] * (len(shape) - len(parts))
    box = []
    for part, length in zip(parts, shape, strict=True):
        if _is_integer(part) and -length <= int(part) < length:
            start, stop, step = int(part) % length, int(part) % length + 1, 1
        elif type(part) is slice and all(
            x is None or _is_integer(x) for x in (part.start, part.stop, part.step)
        ):
            start, stop, step = part.indices(length) if part.step != 0 else (0, 0, 0)
        else:
            return None
        if step != 1 or start >= stop:
            return None
        box.append((start, stop))
    return tuple(box), [axis for axis, part in enumerate(parts) if type(part) is slice]


def _is_integer(x: Any) -> bool:
    return type(x) is int or isinstance(x, np.integer)


def _placing(box: Box, axes: list[int], shape: tuple[int, ...]) -> Placing | None:
    if len(shape) > len(axes):
        return None
    placing: list[tuple[int | None, int]] = []
    for axis, length in zip(axes[len(axes) - len(shape) :], shape, strict=True):
        start, stop = box[axis]
        if length not in (stop - start, 1):
            return None
        placing.append((axis, -start) if length == stop - start else (None, 0))
    return tuple(placing)
