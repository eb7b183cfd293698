"""Convolution as a matrix product, for any namespace whose arrays can be written to.

The patch of input under each position of the kernel is copied into a column of a matrix, which
the weight then multiplies. That matrix is KH * KW times the size of the input, so it is built for
one tile of the output at a time: a few images, or a few rows of one.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

from .._selector import device_of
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
    weights = _weight_matrices(xp, geometry, w)
    for tile in _tiles(xp, geometry):
        products = xp.matmul(weights, _patches(xp, geometry, tile, x))
        shape = (len(tile.images), geometry.filters, len(tile.rows), geometry.columns.outputs)
        result[tile.in_output] = xp.reshape(products, shape)
    return result


def grad_input(xp: Any, geometry: Geometry, upstream: Any, w: Any) -> Any:
    result = xp.zeros(geometry.input_shape, dtype=w.dtype, device=w.device)
    weights = xp.matrix_transpose(_weight_matrices(xp, geometry, w))
    for tile in _tiles(xp, geometry):
        products = xp.matmul(weights, _output_matrices(xp, geometry, tile, upstream))
        patches = xp.reshape(products, _patches_shape(geometry, tile))
        for in_patches, in_input in _taps(geometry, tile):
            result[in_input] += patches[in_patches]
    return result


def grad_weight(xp: Any, geometry: Geometry, x: Any, upstream: Any) -> Any:
    result = xp.zeros(geometry.weight_shape, dtype=x.dtype, device=x.device)
    for tile in _tiles(xp, geometry):
        patches = xp.matrix_transpose(_patches(xp, geometry, tile, x))
        products = xp.matmul(_output_matrices(xp, geometry, tile, upstream), patches)
        result += xp.reshape(xp.sum(products, axis=0, dtype=x.dtype), result.shape)
    return result


def _tiles(xp: Any, geometry: Geometry) -> Iterator[_Tile]:
    budget = TILE_ON_GPU if device_of(xp).is_gpu else TILE_ON_CPU
    batch, filters, height, width = geometry.output_shape
    depth = geometry.channels * geometry.rows.taps * geometry.columns.taps
    per_row = (depth + filters) * width
    # `grad_weight` holds an array of the weight's size for each image.
    per_image = per_row * height + depth * filters // geometry.groups
    return map(
        _Tile._make, product(_split(batch, budget // per_image), _split(height, budget // per_row))
    )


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


def _patches(xp: Any, geometry: Geometry, tile: _Tile, x: Any) -> Any:
    """(images, groups, channels in a group * KH * KW, positions)"""
    patches = xp.zeros(_patches_shape(geometry, tile), dtype=x.dtype, device=x.device)
    for in_patches, in_input in _taps(geometry, tile):
        patches[in_patches] = x[in_input]
    return _by_group(xp, geometry, tile, patches)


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
