"""A draw as a Dask array, each of whose chunks a worker makes for itself.

A chunk is at most Dask's ``array.chunk-size``, and is one unbroken run in C order.
"""

import operator
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._selection.selector import namespace
from . import on_numpy
from .draw import Draw, Shape, locate, piece_shape


def generate(xp: Any, draw: Draw, shape: Shape) -> Any:
    dtype = np.dtype(draw.distribution.dtype)
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    steps = piece_shape(shape, limit // dtype.itemsize)
    if 0 in shape:
        return da.empty(shape, dtype=dtype, chunks=-1)
    return da.map_blocks(
        partial(_chunk, draw, shape, steps),
        name=f"random-{dask.base.tokenize(repr(draw), shape, steps)}",
        chunks=da.core.normalize_chunks(steps, shape),
        meta=np.empty((0,) * len(shape), dtype),
    )


def _chunk(draw: Draw, shape: Shape, steps: Shape, block_id: Shape = ()) -> Any:
    start, extent = locate(shape, steps, tuple(map(operator.mul, block_id, steps)))
    return on_numpy.generate(namespace("numpy"), draw, extent, start)
