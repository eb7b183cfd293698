"""Writing to an array, at the cost of the part that changes.

An update makes a new MLX array, which takes over the old one's memory if nothing else holds that,
and otherwise copies all of it. An operation holds what it reads until the device has run it. So
before a small write to a large array that has been read, the readers are made to finish.
"""

from __future__ import annotations

import mlx.core as mx

from . import _engine, _pending
from ._array import Array
from ._scatter import scattered
from ._shapes import MAX_LENGTH
from ._window import copied

# Fewer bytes than this are copied in about the time that a wait for the device takes.
LARGE = 16 << 20 if _engine.DEVICE.is_gpu else 512 << 10
_SHARE = 8  # A part is small if this many of it fit in the array.


def store(x: Array, values: mx.array) -> None:
    """``x[...] = values``, of the same shape and dtype. The caller holds the lock and stream."""
    base = x._root()
    if base._held is None and base._loan.lasts(base, values.nbytes):
        base._loan.write(x._window, values)
        return
    if x is base:
        _replace(x, values, values.nbytes)
        return
    window = x._window
    if not _is_small_part(values, base):
        data = window.write(base._held, values)
    else:
        (values,) = _apart_from(base, values)
        # A chain of windows would read the base again, and rewrite all that each link shows.
        data = window.write(base._held, values, directly=True)
    _replace(base, data, values.nbytes)


def scatter(view: Array, indices: list[mx.array], values: mx.array) -> None:
    """``view[*indices] = values``, with checked indices and values of the full shape."""
    base, window = view._root(), view._window
    if base._held is None and base._loan.lasts(base, values.nbytes):
        base._loan.write(window, values, *indices)
        return
    is_whole = window.shows_all_of(base.shape)
    if not _is_small_part(values, base) or not (is_whole or window.base_size <= MAX_LENGTH):
        store(view, scattered(view._mlx(), indices, values))
        return
    values, *indices = _apart_from(base, values, *indices)
    if is_whole:
        data = scattered(base._held, indices, values)
    else:
        flat = scattered(mx.flatten(base._held), [window.places.numbers(indices)], values)
        data = mx.reshape(flat, base.shape)
    _replace(base, data, values.nbytes)


def _replace(base: Array, data: mx.array, nbytes: int) -> None:
    """Give new contents, which take `nbytes` of work, to an array that is no view."""
    base._held, base._bounds, base._was_read = data, None, False
    _pending.track(data, nbytes)


def _is_small_part(values: mx.array, base: Array) -> bool:
    data: mx.array = base._held
    return data.nbytes >= LARGE and 0 < values.size * _SHARE <= data.size


def _apart_from(base: Array, *operands: mx.array) -> list[mx.array]:
    """The operands of an update, after everything that reads the base has let go of its memory."""
    if not getattr(base, "_was_read", False):
        return list(operands)
    copies = [copied(operand) for operand in operands]  # A slice of the base would hold it.
    for data in copies:
        _pending.track(data, data.nbytes)
    _pending.finish()
    # Metal lets go of a command's buffers a moment after it has signalled the results.
    mx.synchronize(_engine.stream)
    return copies
