"""Views in another dtype, such as the real parts of a complex array.

Their base is a `Reinterpreted`, which holds no values. It reads and replaces those of its source.
"""

from __future__ import annotations

import mlx.core as mx

from . import _engine, _pending
from ._array import Array, blank
from ._complex import join
from ._dtypes import TO_MLX, DType, bool_, complex64, float32, uint8
from ._shapes import Shape
from ._window import whole


class Reinterpreted(Array):
    """The bytes of an array that is no view, in another dtype and shape."""

    __slots__ = ("_shape", "source")

    _is_scalar = False
    _shape: Shape
    source: Array

    def __new__(cls, source: Array, dtype: DType, shape: Shape) -> Reinterpreted:
        self = blank(cls)
        self.source = source.source if isinstance(source, Reinterpreted) else source
        self._dtype, self._shape = dtype, shape
        return self

    def _has_gradient(self) -> bool:
        """`mx.view` has none, so in a trace the parts of a complex number are copied."""
        is_parts = self.source._dtype is complex64 and self._dtype is float32
        return is_parts and bool(_pending.traces)

    def _contents(self) -> mx.array:
        data: mx.array | None = self.source._held
        return self.source._mlx() if data is None else data

    @property
    def _held(self) -> mx.array:
        with _engine.lock, mx.stream(_engine.stream):
            data = self._contents()
            if self._has_gradient():
                return mx.reshape(mx.stack([mx.real(data), mx.imag(data)], -1), self._shape)
            return _viewed(data, self._dtype, self._shape)

    @_held.setter
    def _held(self, values: mx.array) -> None:
        source = self.source
        if self._has_gradient():
            pairs = mx.reshape(values, (*source.shape, 2))
            data = join(pairs[..., 0], pairs[..., 1])
        else:
            if self._dtype is bool_:  # Where the truth stays, so does the byte.
                old = _viewed(self._contents(), uint8, self._shape)
                values = mx.where(values == (old != 0), old, values)
            data = _viewed(values, source._dtype, source.shape)
        if source._held is None and source._loan.lasts(source, data.nbytes):
            source._loan.write(source._window, data)
            return
        source._held, source._bounds = data, None
        _pending.track(data, 0)

    @property
    def _was_read(self) -> bool:
        return getattr(self.source, "_was_read", False)

    @_was_read.setter
    def _was_read(self, value: bool) -> None:
        self.source._was_read = value

    @property  # type: ignore[misc]
    def shape(self) -> Shape:
        return self._shape


def owner_of(x: Array) -> Array:
    """The array whose bytes it shows. That is not its root if it has another dtype."""
    root = x._root()
    return root.source if type(root) is Reinterpreted else root


def _viewed(data: mx.array, dtype: DType, shape: Shape) -> mx.array:
    if not data.size:
        return mx.zeros(shape, TO_MLX[dtype])
    if dtype is bool_:  # Any byte but 0 is true, and MLX computes with the byte.
        return _viewed(data, uint8, shape) != 0
    rows = mx.reshape(data, (-1, max(dtype.itemsize // data.itemsize, 1)))
    return mx.reshape(mx.view(rows, TO_MLX[dtype]), shape)


def in_pieces(x: Array, dtype: DType) -> Array:
    """A view in a dtype that is no wider, with a last axis for the pieces of each element."""
    x = x._view(x._layout())  # A scalar's is a view of a copy.
    root, count = x._root(), x._dtype.itemsize // dtype.itemsize
    return Reinterpreted(root, dtype, (*root.shape, count))._view(x._layout().with_axis(count))


def in_groups(x: Array, dtype: DType) -> Array | None:
    """A view in a wider dtype, if its elements are aligned. The last axis is contiguous."""
    root, window, count = x._root(), x._layout(), dtype.itemsize // x._dtype.itemsize
    offset, outer = window.places.offset, window.places.strides[:-1]
    if any(n % count for n in (root.size, offset, *outer)):
        return None
    flat = whole((root.size // count,))
    shape, strides = (*x.shape[:-1], x.shape[-1] // count), (*(n // count for n in outer), 1)
    groups = flat.strided(offset // count, shape, strides, window.writable)
    return Reinterpreted(root, dtype, flat.shape)._view(groups)
