"""Convolution as a matrix product, for any namespace whose arrays can be written to.

The patch of input under each position of the kernel is copied into a column of a matrix, which
the weight then multiplies. That matrix is KH * KW times the size of the input, so it is built for
one tile of the output at a time: a few images, or a few rows of one.

Those copies cost about as much as the product, and on a CPU use one core. With a stride of 1 the
kernel's rows all read the same patches, some rows apart, so `_bands` copies them only once.
"""

import operator
from collections.abc import Iterator
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

from .._selection.selector import device_of
from .geometry import Axis, Geometry

# Elements in a tile's matrices. A CPU wants them in its cache, and a GPU wants few launches.
TILE_ON_CPU = 1 << 21
TILE_ON_GPU = 1 << 25

_ALL = slice(None)


class _Tile(NamedTuple):
    images: range
    rows: range

    @property
    def in_output(self) -> tuple[slice, ...]:
        return _as_slice(self.images), _ALL, _as_slice(self.rows), _ALL


def forward(xp: Any, geometry: Geometry, x: Any, w: Any) -> Any:
    result = xp.empty(geometry.output_shape, dtype=x.dtype, device=x.device)
    parts = [w[:, :, i, :] for i in range(geometry.rows.taps)] if _shares_rows(geometry) else [w]
    weights = [_weight_matrices(xp, geometry, part) for part in parts]
    for tile, bands in _bands(xp, geometry, x):
        terms = map(xp.matmul, weights, bands)
        shape = (len(tile.images), geometry.filters, len(tile.rows), geometry.columns.outputs)
        result[tile.in_output] = xp.reshape(reduce(operator.iadd, terms), shape)
    return result


def grad_input(xp: Any, geometry: Geometry, upstream: Any, w: Any) -> Any:
    if geometry.rows.stride == geometry.columns.stride == 1:
        # Copying patches out is faster than adding them back.
        reverse = _reversed(geometry)
        if _copies(reverse) <= 2 * _copies(geometry):
            return forward(xp, reverse, upstream, _reversed_weight(xp, geometry, w))
    result = xp.zeros(geometry.input_shape, dtype=w.dtype, device=w.device)
    weights = xp.matrix_transpose(_weight_matrices(xp, geometry, w))
    for tile in _tiles(xp, geometry):
        products = xp.matmul(weights, _output_matrices(xp, geometry, tile, upstream))
        patches = xp.reshape(products, _patches_shape(geometry, tile))
        for in_patches, in_input in _taps(geometry, tile):
            result[in_input] += patches[in_patches]
    return result


def grad_weight(xp: Any, geometry: Geometry, x: Any, upstream: Any) -> Any:
    totals: list[Any] = [0] * (geometry.rows.taps if _shares_rows(geometry) else 1)
    for tile, bands in _bands(xp, geometry, x):
        above = xp.matrix_transpose(_output_matrices(xp, geometry, tile, upstream))
        for i, band in enumerate(bands):
            totals[i] += xp.sum(xp.matmul(band, above), axis=0, dtype=x.dtype)
    shape = (*geometry.weight_shape[:2], -1, geometry.columns.taps)
    parts = [xp.reshape(xp.matrix_transpose(total), shape) for total in totals]
    result = xp.empty(geometry.weight_shape, dtype=x.dtype, device=x.device)  # In C order.
    result[...] = xp.concat(parts, axis=2)
    return result


def _reversed(geometry: Geometry) -> Geometry:
    """With a stride of 1, the convolution that takes the upstream to the input's gradient."""
    rows, columns = (
        axis._replace(length=axis.outputs, padding=axis.window - 1 - axis.padding)
        for axis in (geometry.rows, geometry.columns)
    )
    return geometry._replace(
        channels=geometry.filters, filters=geometry.channels, rows=rows, columns=columns
    )


def _reversed_weight(xp: Any, geometry: Geometry, w: Any) -> Any:
    by_group = xp.reshape(w[:, :, ::-1, ::-1], (geometry.groups, -1, *w.shape[1:]))
    swapped = xp.permute_dims(by_group, (0, 2, 1, 3, 4))
    return xp.reshape(swapped, (geometry.channels, -1, *w.shape[2:]))


def _copies(geometry: Geometry) -> int:
    """The size of an image's patches, for each element of the kernel."""
    return geometry.channels * geometry.rows.outputs * geometry.columns.outputs


def _shares_rows(geometry: Geometry) -> bool:
    """Whether the copies that sharing saves outweigh a sum over the kernel's rows."""
    rows = geometry.rows
    return (
        rows.stride == 1
        and rows.dilation < rows.outputs
        and geometry.channels * geometry.columns.taps > 2 * geometry.filters
    )


def _bands(xp: Any, geometry: Geometry, x: Any) -> Iterator[tuple[_Tile, list[Any]]]:
    """Each tile and its patches: one matrix for the whole kernel, or a view for each of its rows.

    The matrices are (images, groups, channels in a group * taps, positions).
    """
    rows, width = geometry.rows, geometry.columns.outputs
    copied, tops = geometry, range(1)
    if _shares_rows(geometry):
        copied = geometry._replace(rows=rows._replace(taps=1))
        tops = range(0, rows.window, rows.dilation)
    for tile in _tiles(xp, geometry):
        taller = tile._replace(rows=range(tile.rows.start, tile.rows.stop + tops[-1]))
        # Writing over the last tile's is slower, where BLAS has left them in another core's cache.
        patches = xp.zeros(_patches_shape(copied, taller), dtype=x.dtype, device=x.device)
        for in_patches, in_input in _taps(copied, taller):
            patches[in_patches] = x[in_input]
        matrices = _by_group(xp, geometry, taller, patches)
        yield tile, [matrices[..., top * width : (top + len(tile.rows)) * width] for top in tops]


def _tiles(xp: Any, geometry: Geometry) -> Iterator[_Tile]:
    budget = TILE_ON_GPU if device_of(xp).is_gpu else TILE_ON_CPU
    batch, filters, height, width = geometry.output_shape
    depth = geometry.channels * geometry.rows.taps * geometry.columns.taps
    per_row = (depth + filters) * width
    # `grad_weight` holds an array of the weight's size for each image.
    per_image = per_row * height + depth * filters // geometry.groups
    for rows in _split(height, budget // per_row):
        for images in _split(batch, budget // per_image):
            yield _Tile(images, rows)


def _split(length: int, most: int) -> list[range]:
    step = max(most, 1)
    return [range(length)[start : start + step] for start in range(0, length, step)]


def _taps(geometry: Geometry, tile: _Tile) -> Iterator[tuple[tuple[Any, ...], tuple[slice, ...]]]:
    """For each element of the kernel, an index into the patches and its match in the input."""
    for (i, rows, source_rows), (j, columns, source_columns) in product(
        _overlaps(geometry.rows, tile.rows),
        _overlaps(geometry.columns, range(geometry.columns.outputs)),
    ):
        in_input = (_as_slice(tile.images), _ALL, source_rows, source_columns)
        yield (_ALL, _ALL, i, j, rows, columns), in_input


def _overlaps(axis: Axis, outputs: range) -> Iterator[tuple[int, slice, slice]]:
    """Each tap, those of the outputs for which it misses the padding, and what it reads then."""
    for tap in range(axis.taps):
        origin = outputs.start * axis.stride + tap * axis.dilation - axis.padding
        first = max(0, -(origin // axis.stride))
        last = min(len(outputs) - 1, (axis.length - 1 - origin) // axis.stride)
        if first <= last:
            start, end = origin + first * axis.stride, origin + last * axis.stride
            yield tap, slice(first, last + 1), slice(start, end + 1, axis.stride)


def _patches_shape(geometry: Geometry, tile: _Tile) -> tuple[int, ...]:
    kernel = (geometry.rows.taps, geometry.columns.taps)
    return len(tile.images), geometry.channels, *kernel, len(tile.rows), geometry.columns.outputs


def _output_matrices(xp: Any, geometry: Geometry, tile: _Tile, output: Any) -> Any:
    """(images, groups, filters in a group, positions)"""
    return _by_group(xp, geometry, tile, output[tile.in_output])


def _weight_matrices(xp: Any, geometry: Geometry, w: Any) -> Any:
    """(groups, filters in a group, channels in a group * KH * KW)"""
    return xp.reshape(w, (geometry.groups, geometry.filters // geometry.groups, -1))


def _by_group(xp: Any, geometry: Geometry, tile: _Tile, values: Any) -> Any:
    positions = len(tile.rows) * geometry.columns.outputs
    return xp.reshape(values, (len(tile.images), geometry.groups, -1, positions))


def _as_slice(span: range) -> slice:
    return slice(span.start, span.stop)
