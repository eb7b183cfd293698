"""Views. MLX has none, so a view here is a base array and a `Window` that says which part.

A view holds no values. Reading it slices the base's current contents, which MLX does without a
copy, and writing replaces them. So a view can never be stale.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import mlx.core as mx

from ._places import Places
from ._shapes import MAX_LENGTH, Shape

# Each window of a chain costs a few operations at every use. Past this many, a gather is used.
_LONGEST_CHAIN = 4


@dataclass(eq=False)
class Window:
    """Take what `parent` shows, reshape it to `frame`, keep `ranges`, and arrange the `axes`."""

    parent: Window | Places | None
    """None for the base itself, and the frame's places where a chain would be too long."""
    frame: Shape
    ranges: tuple[range, ...]
    axes: tuple[int | None, ...]
    """For each axis of the view, its axis of the frame; None for a new or broadcast one."""
    shape: Shape
    strides: tuple[int, ...]
    offset: int
    """Where the frame would lie in a C-ordered base. It decides which reshapes are views."""
    base_size: int
    writable: bool = True

    def select(self, key: Sequence[int | slice | None]) -> Window:
        """Apply a basic index that has one checked entry for each axis, besides its Nones."""
        ranges = list(self.ranges)
        axes: list[int | None] = []
        shape = []
        old = zip(self.axes, self.shape, strict=True)
        for entry in key:
            if entry is None:
                axes.append(None)
                shape.append(1)
                continue
            axis, length = next(old)
            kept = range(length) if axis is None else ranges[axis]
            if isinstance(entry, slice):
                kept = kept[entry]
                axes.append(axis)
                shape.append(len(kept))
            else:
                kept = range(kept[entry], kept[entry] + 1)
            if axis is not None:
                ranges[axis] = kept
        place = self.strides, self.offset, self.base_size, self.writable
        return Window(self.parent, self.frame, tuple(ranges), tuple(axes), tuple(shape), *place)

    def permute(self, order: Sequence[int]) -> Window:
        return replace(
            self, axes=tuple(self.axes[i] for i in order), shape=tuple(self.shape[i] for i in order)
        )

    def broadcast(self, shape: Shape) -> Window:
        """Stretch to a shape that is known to fit. The result is read-only, as in NumPy."""
        new = len(shape) - len(self.shape)
        kept = zip(self.axes, self.shape, shape[new:], strict=True)
        axes = (None,) * new + tuple(axis if n == m else None for axis, n, m in kept)
        return replace(self, axes=axes, shape=shape, writable=False)

    def reshape(self, shape: Shape) -> Window | None:
        """The same elements in a shape of equal size, or None where NumPy would need a copy."""
        if shape == self.shape:
            return self
        if 0 in shape:
            return replace(whole(shape), writable=self.writable)
        strides = _split_runs(self.places.runs(), shape)
        if strides is None:
            return None
        offset = self.places.offset
        parent = self._shortest(Places(offset, shape, strides))
        return replace(
            whole(shape),
            parent=parent,
            strides=strides,
            offset=offset,
            base_size=self.base_size,
            writable=self.writable,
        )

    def with_axis(self, count: int) -> Window:
        """The same view of a base whose elements are each cut into so many, along a last axis."""
        parent = self.parent
        if isinstance(parent, Places):
            steps = (*(step * count for step in parent.strides), int(count > 1))
            parent = Places(parent.offset * count, (*parent.shape, count), steps)
        elif parent is not None:
            parent = parent.with_axis(count)
        return Window(
            parent,
            (*self.frame, count),
            (*self.ranges, range(count)),
            (*self.axes, len(self.frame)),
            (*self.shape, count),
            (*(step * count for step in self.strides), 1),
            self.offset * count,
            self.base_size * count,
            self.writable,
        )

    def strided(self, offset: int, shape: Shape, strides: Shape, writable: bool) -> Window:
        """Any elements of the same base, by their places in it."""
        steps = tuple(step * (n > 1) for n, step in zip(shape, strides, strict=True))
        return replace(
            whole(shape),
            parent=Places(offset, shape, steps),
            strides=steps,
            offset=offset,
            base_size=self.base_size,
            writable=writable and self.writable,
        )

    @cached_property
    def places(self) -> Places:
        """Where the elements would lie in a C-ordered base."""
        starts = (r.start * stride for r, stride in zip(self.ranges, self.strides, strict=True))
        strides = (
            0 if axis is None or n == 1 else self.strides[axis] * self.ranges[axis].step
            for axis, n in zip(self.axes, self.shape, strict=True)
        )
        return Places(self.offset + sum(starts), self.shape, tuple(strides))

    @property
    def steps(self) -> tuple[int, ...]:
        """NumPy's strides, in elements. Unlike those of `places`, an axis of length 1 has one."""
        usual = (0 if n is None else self.strides[n] * self.ranges[n].step for n in self.axes)
        return tuple(own or other for own, other in zip(self.places.strides, usual, strict=True))

    @cached_property
    def may_be_turned(self) -> bool:
        """False if its axes are sure to lie in C order."""
        if 0 in self.shape or (self.parent is None and not self._plan[1]):
            return False
        steps = [abs(step) for step in self.places.strides if step]
        return steps != sorted(steps, reverse=True)

    def shows_same_as(self, other: Window) -> bool:
        return self is other or self.places == other.places

    def shows_all_of(self, base: Shape) -> bool:
        return self.shows_same_as(whole(base))

    def _shortest(self, reshaped: Places) -> Window | Places | None:
        """The parent for a reshape of this view: the same elements by a chain of bounded length."""
        if self.parent is not None and (run := self._as_run()):
            return run
        if isinstance(self.parent, Places):
            return reshaped
        slices, order, compact = self._plan
        if not slices and not order and compact == self.shape:
            return self.parent
        is_long = len(self._chain()) >= _LONGEST_CHAIN and self.base_size <= MAX_LENGTH
        return reshaped if is_long else self

    def _as_run(self) -> Window | None:
        """The same elements as one slice of the flat base, if they are evenly spaced."""
        run = self.places.as_range() if self.base_size <= MAX_LENGTH else None
        return None if run is None else whole((self.base_size,)).select([_as_slice(run)])

    def _chain(self) -> list[Window]:
        """The windows that lead from the base to this one."""
        chain = [self]
        while isinstance(parent := chain[-1].parent, Window):
            chain.append(parent)
        return chain[::-1]

    @cached_property
    def _plan(self) -> tuple[tuple[slice, ...], tuple[int, ...], Shape]:
        """The slices and the transposition, each empty if not needed, and the unbroadcast shape."""
        ranges, axes = self.ranges, self.axes
        slices = () if tuple(map(range, self.frame)) == ranges else tuple(map(_as_slice, ranges))
        shown = [axis for axis in axes if axis is not None]
        hidden = [axis for axis in range(len(ranges)) if axis not in shown]
        order = () if shown == sorted(shown) else (*shown, *hidden)
        return slices, order, tuple(1 if axis is None else len(ranges[axis]) for axis in axes)

    def read(self, base: mx.array) -> mx.array:
        if 0 in self.shape:
            return mx.zeros(self.shape, base.dtype)
        if self.parent is None:
            return self._cut(base)
        if isinstance(self.parent, Places):
            run = self._as_run()
            return _reshaped(run._cut(base), self.shape) if run else self.places.gather(base)
        for window in self._chain():
            base = window._cut(base)
        return base

    def write(self, base: mx.array, values: mx.array, *, directly: bool = False) -> mx.array:
        """The base with `values`, which have this window's shape, put in it.

        With `directly` that is one update, even if it has to be a scatter.
        """
        if 0 in self.shape:
            return base
        if self.parent is None:
            return self._paste(base, values)
        if run := self._as_run():
            return run._paste(base, values)
        if isinstance(self.parent, Places) or (directly and self.base_size <= MAX_LENGTH):
            return self.places.scatter(base, values)
        chain, sources = self._chain(), [base]
        for window in chain[:-1]:
            sources.append(window._cut(sources[-1]))
        for window in reversed(chain):
            values = window._paste(sources.pop(), values)
        return values

    def _cut(self, data: mx.array) -> mx.array:
        slices, order, compact = self._plan
        if data.shape != self.frame:
            data = mx.reshape(data, self.frame)
        if slices:
            data = data[slices]
        if order:
            data = mx.transpose(data, order)
        if data.shape != self.shape:
            data = mx.broadcast_to(_reshaped(data, compact), self.shape)
        return data

    def _paste(self, data: mx.array, values: mx.array) -> mx.array:
        slices, order, _ = self._plan
        lengths = tuple(map(len, self.ranges))
        if order:
            values = _reshaped(values, tuple(lengths[axis] for axis in order))
            values = mx.transpose(values, [order.index(axis) for axis in range(len(order))])
        values = _reshaped(values, lengths)
        if not slices:
            return _reshaped(copied(values), data.shape)
        # Assignment changes the Python object, which other arrays may share.
        updated = copy.copy(_reshaped(data, self.frame))
        updated[slices] = values
        return _reshaped(updated, data.shape)


@lru_cache(maxsize=1024)
def whole(shape: Shape) -> Window:
    """The window that shows all of an array."""
    strides = tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))
    ranges, axes = tuple(map(range, shape)), tuple(range(len(shape)))
    return Window(None, shape, ranges, axes, shape, strides, 0, math.prod(shape))


def _as_slice(kept: range) -> slice:
    # Tight bounds, because MLX overflows on a huge step or stop.
    step = kept.step if len(kept) > 1 else 1
    stop = kept[-1] + (1 if step > 0 else -1)
    return slice(kept[0], stop if stop >= 0 else None, step)


def _split_runs(runs: list[tuple[int, int]], shape: Shape) -> tuple[int, ...] | None:
    """The strides of a shape whose axes each lie within one run, or None if they do not."""
    remaining = iter(runs)
    strides = []
    left = stride = 1
    for n in reversed(shape):
        if n > 1 and left == 1:
            left, stride = next(remaining)
        if left % n:
            return None
        strides.append(stride)
        left //= n
        stride *= n
    return tuple(reversed(strides))


def copied(data: mx.array) -> mx.array:
    """The values in memory of their own, where a slice would keep all of its source alive."""
    # `mx.export_function` cannot write `mx.contiguous`, and `mx.full` has a wrong gradient.
    return mx.asarray(data, copy=True)


def reduction_of(operand: mx.array, result: mx.array) -> mx.array:
    """The result, copied if there was nothing to combine: MLX then hands back the operand."""
    return copied(result) if result.size == operand.size else result


def _reshaped(data: mx.array, shape: Shape) -> mx.array:
    return data if data.shape == shape else mx.reshape(data, shape)
