"""Convolution of Dask arrays: each task takes whole images, and the whole weight."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
from dask.array.utils import meta_from_array

from .._selection.selector import namespace_of
from . import patches
from .geometry import Geometry


def forward(xp: Any, geometry: Geometry, x: Any, w: Any) -> Any:
    return _for_each_chunk(patches.forward, geometry, x, w, geometry.output_shape)


def grad_input(xp: Any, geometry: Geometry, upstream: Any, w: Any) -> Any:
    return _for_each_chunk(patches.grad_input, geometry, upstream, w, geometry.input_shape)


def grad_weight(xp: Any, geometry: Geometry, x: Any, upstream: Any) -> Any:
    x = _whole_images(x)
    upstream = upstream.rechunk((x.chunks[0], -1, -1, -1))
    filters, *rest = geometry.weight_shape
    parts = da.map_blocks(
        partial(_run, patches.grad_weight, geometry),
        x,
        upstream,
        chunks=((filters,) * x.numblocks[0], *((length,) for length in rest)),
        meta=meta_from_array(x),
    )
    return parts.reshape((x.numblocks[0], filters, *rest)).sum(axis=0, dtype=x.dtype)


def _for_each_chunk(
    function: Callable[..., Any], geometry: Geometry, images: Any, w: Any, shape: tuple[int, ...]
) -> Any:
    images = _whole_images(images)
    return da.map_blocks(
        partial(_run, function, geometry),
        images,
        w.rechunk(-1),
        chunks=(images.chunks[0], *((length,) for length in shape[1:])),
        meta=meta_from_array(w),
    )


def _whole_images(images: Any) -> Any:
    if images.numblocks[1:] == (1, 1, 1) and all(images.chunks[0]):
        return images
    return images.rechunk(("auto", -1, -1, -1))


def _run(function: Callable[..., Any], geometry: Geometry, images: Any, other: Any) -> Any:
    return function(namespace_of(images), geometry._replace(batch=images.shape[0]), images, other)
