"""Choosing from an array, and putting it in a random order."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._values.errors import warn
from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import int64
from .._core._shapes import MAX_LENGTH, Shape, as_axis
from .._numpy.common import as_array, setting, writable, xp
from .discrete import Discrete
from .parameters import drawing, located, on_device, real, refuse, shape_of
from .primitives import exponential


class Choosing(Discrete):
    def permutation(self, x: Any, axis: int = 0) -> Any:
        """The integers below `x`, or the slices of an array, in a random order."""
        x = as_pool(x)
        if not x.ndim and x.dtype.kind in "iu":
            return self._stream.permutation(max(operator.index(x), 0))
        return _taken(x, self._stream.permutation(x.shape[as_axis(axis, x.ndim)]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Put the slices of an array, or the items of a sequence, in a random order."""
        length = len(x)
        if isinstance(x, Array | np.ndarray):
            if isinstance(x, Array):
                writable("x", x)
            else:
                refuse(not x.flags.writeable, "x is read-only")
            x[...] = _taken(x, self._stream.permutation(x.shape[as_axis(axis, x.ndim)]), axis)
            return
        if axis != 0:
            raise NotImplementedError("only an array can be shuffled along another axis than 0")
        if not hasattr(x, "__setitem__"):
            raise TypeError(f"a {type(x).__name__!r} cannot be changed; use permutation")
        if not isinstance(x, Sequence):
            warn(
                f"a {type(x).__name__!r} is no sequence: if its items are views, "
                "shuffling it will repeat some of them",
                UserWarning,
            )
        items = [x[n] for n in range(length)]
        for place, n in enumerate(self._stream.permutation(length).tolist()):
            x[place] = items[n]

    @drawing
    def choice(
        self,
        a: Any,
        size: Any = None,
        replace: bool = True,
        p: Any = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> Any:
        """Integers below `a`, or slices of an array, with the probabilities `p`.

        Their order is random even without `shuffle`, which promises none.
        """
        pool, shape = as_pool(a), shape_of(size)
        refuse(not pool.ndim and pool.dtype.kind not in "biu", "a must be an array or an integer")
        length = pool.shape[as_axis(axis, pool.ndim)] if pool.ndim else int(pool)
        places = self._places(length, shape, replace, p)
        return _taken(pool, places, axis) if pool.ndim else places

    def _places(self, length: int, shape: Shape, replace: bool, p: Any) -> Any:
        count = math.prod(shape)
        refuse(length <= 0 < count, "there is nothing to choose from")
        refuse(
            not replace and count > max(length, 0),
            f"{count} distinct choices cannot come from {length}",
        )
        if p is not None:
            p = _chances(p, length)
        if not count:
            return xp.empty(shape, dtype=int64)
        if replace and p is None:
            return self._integers(length, None, shape, int64, False)
        if replace:
            # As integers the running sums are exact, so a choice of probability 0 is never made.
            ends = xp.cumulative_sum(xp.astype(on_device(p) * 2.0**40, int64))
            spots = self._stream.integers(0, 2**63, shape) % ends[-1]
            return xp.searchsorted(ends, spots, side="right")._within(0, length - 1)
        if p is not None:
            refuse((p > 0).sum() < count, f"fewer than {count} choices are possible")
            order = _by_arrival(exponential(self._stream, (length,)), p)
        elif length > MAX_LENGTH and 8 * count <= length:
            order = self._distinct(length, count)
        else:
            order = self._stream.permutation(length)
        return to_array(xp.reshape(order[:count], shape), copy=True)

    def _distinct(self, length: int, count: int) -> Any:
        """Draws with their repeats moved to the end, and so many that `count` come before."""
        draws = self._stream.integers(0, length, count + 2 * count * count // length + 40)
        order = xp.argsort(draws, stable=True)
        ranked = xp.take(draws, order)
        is_repeat = xp.concat([xp.asarray([False]), ranked[1:] == ranked[:-1]])
        return xp.take(ranked, xp.argsort(xp.where(is_repeat, draws.size, order)))

    def _permuted(self, x: Any, axis: int | None, out: Any) -> Any:
        x = as_array(x)
        if axis is not None:
            axis = as_axis(axis, x.ndim)
        elif not x.ndim:
            raise TypeError("a 0-d array has nothing to permute")
        if out is not None:
            refuse(writable("out", out).shape != x.shape, "out must have the same shape as x")
            if not np.can_cast(np.dtype(x.dtype), np.dtype(out.dtype)):
                raise TypeError(f"cannot safely cast {x.dtype} to the {out.dtype} of out")
        order = xp.argsort(self._stream.integers(0, 2**63, x.shape), axis=axis)
        result = xp.reshape(xp.take_along_axis(x, order, axis=axis), x.shape)
        if out is None:
            return result
        out[...] = result
        return out


def as_pool(value: Any) -> Any:
    """An array of the namespace, or one of NumPy's for what that cannot hold, such as strings."""
    if isinstance(value, Array):
        return value
    array = located(value)
    return as_array(value) if array.dtype.kind in "biufc" else array


def _taken(pool: Any, places: Any, axis: int) -> Any:
    if isinstance(pool, Array):
        return xp.take(pool, places, axis=axis)
    return pool.take(setting("the choice", places), axis=axis)


def _chances(given: Any, length: int) -> Any:
    p = real(given)
    refuse(getattr(p, "shape", ()) != (length,), f"p needs an entry for each of {length} choices")
    # The square root of the precision, as in NumPy. Doubles too may have come by way of float32.
    slack = 0.032 if getattr(given, "dtype", None) == "float16" else 4e-4
    refuse(
        (p < 0).any() | ~(abs(p.sum() - 1) < slack), "p cannot be negative, and must add up to 1"
    )
    return p


def _by_arrival(times: Any, p: Any) -> Any:
    """The order of ``times / p``. Logarithms rank what overflows, which a chance of 0 follows."""
    keys = times / on_device(p)
    logs = xp.log(times + 2.0**-25) - on_device(xp.log(p) if isinstance(p, Array) else np.log(p))
    late = xp.where(xp.isinf(logs), xp.inf, (logs + 1024) * 2.0**116)
    return xp.argsort(xp.where(keys < 2.0**125, keys, late))
