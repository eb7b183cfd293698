"""Convolution that writes to no array, so that it suits JAX and can be differentiated.

Each element of the kernel sees a strided slice of the padded input. The slices of one row of the
kernel make one matrix, so the input is copied KW times, and not KH * KW times, at once.
"""

import operator
from functools import reduce
from typing import Any

from .geometry import Axis, Geometry


def forward(xp: Any, geometry: Geometry, x: Any, w: Any) -> Any:
    padded = _padded(xp, geometry, x)
    terms = (
        xp.matmul(_weights(xp, geometry, w, i), _patches(xp, geometry, padded, i))
        for i in range(geometry.rows.taps)
    )
    return xp.reshape(reduce(operator.add, terms), geometry.output_shape)


def grad_input(xp: Any, geometry: Geometry, upstream: Any, w: Any) -> Any:
    rows, columns = geometry.rows, geometry.columns
    above = _by_group(xp, geometry, upstream)
    shape = (geometry.batch, geometry.channels, columns.taps, rows.outputs, columns.outputs)

    def from_row(i: int) -> Any:
        weights = xp.matrix_transpose(_weights(xp, geometry, w, i))
        patches = xp.reshape(xp.matmul(weights, above), shape)
        terms = (_put_back(xp, patches[:, :, j, :, :], 3, columns, j) for j in range(columns.taps))
        return _put_back(xp, reduce(operator.add, terms), 2, rows, i)

    padded = reduce(operator.add, map(from_row, range(rows.taps)))
    inside = (slice(axis.padding, axis.padding + axis.length) for axis in (rows, columns))
    return padded[..., *inside]


def grad_weight(xp: Any, geometry: Geometry, x: Any, upstream: Any) -> Any:
    padded, above = _padded(xp, geometry, x), _by_group(xp, geometry, upstream)
    shape = (*geometry.weight_shape[:2], geometry.columns.taps)
    parts = []
    for i in range(geometry.rows.taps):
        products = xp.matmul(above, xp.matrix_transpose(_patches(xp, geometry, padded, i)))
        parts.append(xp.reshape(xp.sum(products, axis=0, dtype=x.dtype), shape))
    return xp.stack(parts, axis=2)


def _padded(xp: Any, geometry: Geometry, x: Any) -> Any:
    for number, axis in ((2, geometry.rows), (3, geometry.columns)):
        x = _between_zeros(xp, x, number, axis.padding, axis.padding)
    return x


def _between_zeros(xp: Any, x: Any, number: int, before: int, after: int) -> Any:
    if not before and not after:
        return x
    device = getattr(x, "device", None)  # A tracer of JAX's has none.
    first, last = (
        xp.zeros((*x.shape[:number], n, *x.shape[number + 1 :]), dtype=x.dtype, device=device)
        for n in (before, after)
    )
    return xp.concat([first, x, last], axis=number)


def _seen_by(axis: Axis, tap: int) -> slice:
    """The part of the padded input that one element of the kernel passes over."""
    start = tap * axis.dilation
    return slice(start, start + (axis.outputs - 1) * axis.stride + 1, axis.stride)


def _put_back(xp: Any, values: Any, number: int, axis: Axis, tap: int) -> Any:
    """Zeros of the padded length along axis `number`, with `values` where the tap reads."""
    seen = _seen_by(axis, tap)
    if axis.stride > 1:
        spaced = xp.expand_dims(values, axis=number + 1)
        spaced = _between_zeros(xp, spaced, number + 1, 0, axis.stride - 1)
        spaced = xp.reshape(spaced, (*values.shape[:number], -1, *values.shape[number + 1 :]))
        values = spaced[*[slice(None)] * number, : seen.stop - seen.start, ...]
    after = axis.length + 2 * axis.padding - seen.stop
    return _between_zeros(xp, values, number, seen.start, after)


def _patches(xp: Any, geometry: Geometry, padded: Any, i: int) -> Any:
    """(images, groups, channels in a group * KW, positions), for row `i` of the kernel."""
    rows, columns = _seen_by(geometry.rows, i), geometry.columns
    taps = [padded[..., rows, _seen_by(columns, j)] for j in range(columns.taps)]
    return _by_group(xp, geometry, xp.stack(taps, axis=2))


def _weights(xp: Any, geometry: Geometry, w: Any, i: int) -> Any:
    """(groups, filters in a group, channels in a group * KW), for row `i` of the kernel."""
    return xp.reshape(w[:, :, i, :], (geometry.groups, geometry.filters // geometry.groups, -1))


def _by_group(xp: Any, geometry: Geometry, values: Any) -> Any:
    positions = geometry.rows.outputs * geometry.columns.outputs
    return xp.reshape(values, (geometry.batch, geometry.groups, -1, positions))
