"""The real and imaginary parts of an array, which are views of it, as in NumPy."""

from __future__ import annotations

import numpy as np

from ._array import Array, hold
from ._convert import to_array
from ._dtypes import complex128, float32, float64
from ._on_host import note_base
from ._reinterpreting import in_pieces


def real(x: Array) -> Array:
    return _part(x, "real") if x._dtype.kind == "c" else x


def imag(x: Array) -> Array:
    if x._dtype.kind == "c":
        return _part(x, "imag")
    if x._dtype is float64:
        return hold(np.zeros(()) if x._is_scalar else x._held.imag, float64)._of_the_kind(x)
    zero = to_array(0, x._dtype)
    if x._is_scalar:
        return zero
    return zero._view(zero._layout().broadcast(x.shape))


def _part(x: Array, name: str) -> Array:
    if x._dtype is complex128:
        values = getattr(x._held, name)
        return note_base(hold(values.copy() if x._is_scalar else values, float64), x)
    pieces, place = in_pieces(x, float32), int(name == "imag")
    return pieces[place] if x._is_scalar else pieces[..., place]
