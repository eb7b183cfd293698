"""``x[key]`` and ``x[key] = value``, with NumPy's rules."""

from __future__ import annotations

import operator
from typing import Any

import mlx.core as mx
import numpy as np

from . import _engine, _keys, _pending, _writes
from ._array import Array, wrap
from ._convert import duplicate, to_array, to_mlx, untyped
from ._dtypes import DOUBLES, TO_MLX
from ._keys import IndexArray, Key
from ._on_host import in_doubles, on_host
from ._scatter import as_the_last, gathered
from ._shapes import Shape, common_shape
from ._sizes import checked_bytes


def getitem(x: Array, key: Any) -> Array:
    if Array in map(type, key) if isinstance(key, tuple) else type(key) is Array:
        key = _keys.resolved(key, x.ndim)
    if x._dtype in DOUBLES:
        result: Array = in_doubles("indexing", operator.getitem, x, tuple(_keys.entries(key)))
        return result
    parsed, window = _keys.apply(key, x._layout())
    view = x._view(window)
    if not parsed.arrays:
        return duplicate(view) if parsed.is_scalar else view
    with _engine.lock, mx.stream(_engine.stream):
        source = _picked_axes_first(view, parsed)
        indices, picked = _indices(parsed, view.shape)
        rest = source.shape[len(indices) :]
        out = _gathered(source, indices, picked + rest)
        order = _result_order(len(picked), len(rest), parsed.position)
        return wrap(mx.transpose(out, order))._taken_from(x)


def _gathered(source: Array, indices: list[mx.array], shape: Shape) -> mx.array:
    if 0 in shape:
        return mx.zeros(shape, TO_MLX[source._dtype])
    base = source._root()
    is_lent = base._held is None and not _pending.traces
    if is_lent and base._loan.lasts(base, checked_bytes(shape, source.itemsize)):
        return base._loan.gather(source._window, indices)  # type: ignore[no-any-return]
    return gathered(source._mlx(any_size=True), indices)


def setitem(x: Array, key: Any, value: Any) -> None:
    # A list takes the array's dtype at once, so that its floats are not rounded on the way.
    value = to_array(value, x._dtype) if isinstance(value, list | tuple) else untyped(value)
    x._as_true_array()
    if x._dtype in DOUBLES:
        in_doubles("assignment", operator.setitem, x, tuple(_keys.entries(key)), value)
        return
    x._check_writable()
    parsed, window = _keys.apply(key, x._layout())
    view = x._view(window)
    if not parsed.arrays and _is_same_view(view, value):
        return  # ``x[key] += y`` has already written through the view.
    with _engine.lock, mx.stream(_engine.stream):
        values = to_mlx(value, x._dtype)
        if not parsed.arrays:
            _writes.store(view, _fitted(values, view.shape))
            return
        target = _picked_axes_first(view, parsed)
        mask = parsed.arrays[0][1]
        if len(parsed.arrays) == 1 and mask.dtype.kind == "b" and mask.size:
            _writes.store(
                target, _masked(target._mlx(), to_array(mask)._mlx(), values, parsed.position)
            )
            return
        indices, picked = _indices(parsed, view.shape)
        rest = target.shape[len(indices) :]
        checked_bytes(picked + rest, values.itemsize)
        may_clash = values.size > 1 and not _are_distinct(parsed, target.shape)
        values = _picked_first(values, picked, rest, parsed.position)
        if values.size:
            values = as_the_last(target.shape, indices, values) if may_clash else values
            _writes.scatter(target, indices, values)


def _are_distinct(key: Key, shape: Shape) -> bool:
    """Whether it is known, with no wait, that no element is picked twice."""
    arrays = [array for _, array in key.arrays]
    if all(array.dtype.kind == "b" or array.size == 1 for array in arrays):
        return True
    if len(arrays) > 1 or not isinstance(indices := arrays[0], np.ndarray):
        return False
    return np.unique(indices.astype(np.int64) % max(shape[0], 1)).size == indices.size


def _is_same_view(view: Array, value: Any) -> bool:
    is_view = isinstance(value, Array) and value._held is None
    return is_view and value._base is view._base and value._window.shows_same_as(view._window)


def _width(array: IndexArray) -> int:
    """How many axes of the view an array indexes."""
    return max(array.ndim, 1) if array.dtype.kind == "b" else 1


def _picked_axes_first(view: Array, key: Key) -> Array:
    picked = [axis + i for axis, array in key.arrays for i in range(_width(array))]
    rest = [axis for axis in range(view.ndim) if axis not in picked]
    return view._view(view._window.permute(picked + rest))


def _indices(key: Key, shape: Shape) -> tuple[list[mx.array], Shape]:
    """Checked indices for each picked axis, and the shape that they broadcast to."""
    found: list[tuple[int, Any]] = []
    for axis, array in key.arrays:
        if array.dtype.kind != "b":
            found.append((axis, array))
            continue
        # Only the mask goes to the host; the data is gathered on the device.
        if isinstance(array, Array):
            found += [(axis, x._held) for x in on_host("x[mask]", _true_positions, array)]
        else:
            found += [(axis, to_array(x)._held) for x in _true_positions(array)]
    picked = common_shape(*(indices.shape for _, indices in found))
    if picked is None:
        shapes = ", ".join(str(indices.shape) for _, indices in found)
        raise IndexError(f"index arrays of the shapes {shapes} do not broadcast")
    _keys.check_count(len(picked) + len(shape) - len(found))
    # A mask's positions need no check, and nor do indices that pick nothing.
    return [
        x
        if isinstance(x, mx.array) or (0 in picked and x.ndim)
        else _keys.in_bounds(x, axis, shape[axis])
        for axis, x in found
    ], picked


def _true_positions(mask: Any) -> tuple[Any, ...]:
    return np.nonzero(np.atleast_1d(mask))


def _result_order(picked: int, rest: int, position: int) -> list[int]:
    """The transposition that moves the picked axes from the front to their place."""
    others = list(range(picked, picked + rest))
    return [*others[:position], *range(picked), *others[position:]]


def _fitted(values: mx.array, shape: Shape) -> mx.array:
    """Broadcast values to the shape that they are assigned to. Leading 1s may be dropped."""
    if values.shape == shape:
        return values
    extra = max(values.ndim - len(shape), 0)
    pairs = zip(values.shape[::-1], shape[::-1] + (1,) * extra, strict=False)
    if any(n not in (m, 1) for n, m in pairs):
        raise ValueError(f"cannot assign values of shape {values.shape} to shape {shape}")
    return mx.broadcast_to(mx.reshape(values, values.shape[extra:]), shape)


def _picked_first(values: mx.array, picked: Shape, rest: Shape, position: int) -> mx.array:
    values = _fitted(values, rest[:position] + picked + rest[position:])
    order = _result_order(len(picked), len(rest), position)
    return mx.transpose(values, [order.index(axis) for axis in range(len(order))])


def _masked(data: mx.array, mask: mx.array, values: mx.array, position: int) -> mx.array:
    """Assignment through one mask, whose result has a known shape and so needs no host."""
    rest = data.shape[max(mask.ndim, 1) :]
    axis = position - len(rest) - 1
    count = values.shape[axis] if values.ndim >= -axis else 1
    values = _picked_first(values, (count,), rest, position)
    if count != 1:
        selected = _engine.peek(mx.sum(mask.astype(mx.int64)))
        if selected is not None and selected != count:
            raise ValueError(f"cannot assign {count} values to the {selected} that the mask picks")
        if not values.size:
            return data
        slots = mx.clip(mx.cumsum(mx.flatten(mask).astype(mx.int32)) - 1, 0, count - 1)
        values = mx.reshape(mx.take(values, mx.stop_gradient(slots), axis=0), data.shape)
    return mx.where(mx.reshape(mask, (mask.shape or (1,)) + (1,) * len(rest)), values, data)
