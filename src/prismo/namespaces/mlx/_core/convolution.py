"""MLX's own float32 convolution and its gradients, for `prismo.nn`. MLX keeps channels last."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import mlx.core as mx

from . import _engine
from ._array import Array, wrap
from ._shapes import as_shape

if TYPE_CHECKING:
    from ...._convolution.geometry import Axis, Geometry


def forward(xp: Any, geometry: Geometry, x: Array, w: Array) -> Array:
    with _engine.lock, mx.stream(_engine.stream):
        return wrap(_convolve(geometry, x._mlx(), w._mlx()))


def grad_input(xp: Any, geometry: Geometry, upstream: Array, w: Array) -> Array:
    return _adjoint(lambda x: _convolve(geometry, x, w._mlx()), geometry.input_shape, upstream)


def grad_weight(xp: Any, geometry: Geometry, x: Array, upstream: Array) -> Array:
    return _adjoint(lambda w: _convolve(geometry, x._mlx(), w), geometry.weight_shape, upstream)


def _adjoint(
    linear: Callable[[mx.array], mx.array], shape: tuple[int, ...], upstream: Array
) -> Array:
    # The gradient of a linear function does not depend on the point, so MLX computes neither
    # these zeros nor their convolution.
    with _engine.lock, mx.stream(_engine.stream):
        _, (gradient,) = mx.vjp(linear, [mx.zeros(as_shape(shape))], [upstream._mlx()])
        return wrap(gradient)


def _convolve(geometry: Geometry, x: mx.array, w: mx.array) -> mx.array:
    rows, columns = axes = geometry.rows, geometry.columns
    x, w = mx.transpose(x, (0, 2, 3, 1)), mx.transpose(w, (0, 2, 3, 1))
    padding = (rows.padding, columns.padding)
    if not all(map(_is_regular, axes)):
        x = mx.pad(x, [(0, 0), (rows.padding,) * 2, (columns.padding,) * 2, (0, 0)])
        height, width = ((axis.outputs - 1) * axis.stride + axis.window for axis in axes)
        x, padding = x[:, :height, :width], (0, 0)
    stride, dilation = (rows.stride, columns.stride), (rows.dilation, columns.dilation)
    return mx.transpose(mx.conv2d(x, w, stride, padding, dilation, geometry.groups), (0, 3, 1, 2))


def _is_regular(axis: Axis) -> bool:
    """Whether every window meets the input, and the last one ends where the padding does.

    Otherwise MLX's gradient, or the gradient of that, needs a negative padding and gets it wrong.
    """
    return axis.padding < axis.window and axis.slack % axis.stride == 0
