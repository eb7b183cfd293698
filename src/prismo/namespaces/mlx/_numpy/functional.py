"""Functions that apply the caller's functions."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy import frompyfunc, iterable

from .._core._array import Array
from .._core._convert import to_array
from .._core._dtypes import bool_, complex64, float32
from .._core._host_route import HOST_ROUTE, check_allowed
from .common import as_array, has_double, setting, xp
from .host import in_singles, taken_in, values_in
from .scalars import isscalar

__all__ = ["frompyfunc", "iterable", "piecewise", "vectorize"]


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    """Where each condition holds, a constant or a function of those elements; elsewhere 0.

    Later conditions win. One more function than conditions is for where none holds.
    """
    x, masks = as_array(x), to_array(condlist, bool_)
    # A single condition may come without a list around it.
    if not masks.ndim or (masks.ndim == 1 and x.ndim and not _holds_arrays(condlist)):
        masks = masks[None]
    conditions = list(masks)
    if len(funclist) == len(conditions) + 1:
        conditions.append(~xp.any(masks, axis=0))
    if len(funclist) != len(conditions):
        raise ValueError(
            f"with {len(masks)} condition(s), either {len(masks)} or {len(masks) + 1} functions "
            f"are expected, and there are {len(funclist)}"
        )
    result = xp.zeros_like(x)
    for mask, piece in zip(conditions, funclist, strict=True):
        if not callable(piece):
            result[mask] = piece
        elif (picked := _where_true(x, mask)).size:
            result[mask] = piece(picked, *args, **kw)
    return result


def _holds_arrays(condlist: Any) -> bool:
    """Whether these are 0-d conditions, each for all of `x`, and not one for each element."""
    first = condlist[0] if isinstance(condlist, list | tuple) else None
    return isinstance(first, Array | np.ndarray) and not isscalar(first)


def _where_true(x: Array, mask: Array) -> Any:
    """``x[mask]``, for which only the count is read."""
    if x.shape[: mask.ndim] != mask.shape:
        raise IndexError(f"a condition of shape {mask.shape} does not match the shape {x.shape}")
    rows = xp.reshape(x, (mask.size, *x.shape[mask.ndim :]))
    if not math.prod(x.shape):
        return rows
    running = xp.cumulative_sum(xp.reshape(mask, (-1,)))
    count = int(setting("the number of elements in a piece", running[-1]))
    return rows[xp.searchsorted(running, xp.arange(1, count + 1))._within(0, mask.size - 1)]


def _has_single(result: Any) -> bool:
    parts = result if isinstance(result, tuple) else (result,)
    return any(isinstance(x, Array) and x._dtype in (float32, complex64) for x in parts)


class vectorize(np.vectorize):
    """A Python function of numbers as a function of arrays, with NumPy's options.

    It is called for each element, on the host. Floats come back as float32, unless an argument or
    `otypes` has doubles.
    """

    def __call__(self, *args: Any, **options: Any) -> Any:
        if not callable(self.pyfunc):  # Made from options alone, it is now used as a decorator.
            return super().__call__(*args, **options)
        check_allowed("vectorize", HOST_ROUTE["vectorize"])
        is_double, takes_arrays = has_double((*args, options)), self.signature is not None

        def as_own(values: Any) -> Any:
            return taken_in(values if is_double else in_singles(values))

        def as_argument(part: Any) -> Any:
            return as_own(np.asarray(part) if isinstance(part, float | complex) else part)

        def each(*parts: Any, **named: Any) -> Any:
            nonlocal is_double, takes_arrays
            if takes_arrays:
                parts, named = self._crossed(as_argument, parts, named)
            result = self.pyfunc(*parts, **named)
            if type(result) in (float, int, bool):
                return result
            if is_double and not takes_arrays and _has_single(result):
                takes_arrays = True  # The namespace's functions have taken its floats as float32.
                return each(*parts, **named)
            is_double = is_double or has_double((result,))
            return values_in(result, "vectorize")

        args, options = self._crossed(lambda x: values_in(x, "vectorize"), args, options)
        loop = np.vectorize(each, self.otypes, None, self.excluded, self.cache, self.signature)
        found = loop(*args, **options)
        return as_own(found) if self.otypes is None else taken_in(found)

    def _crossed(self, convert: Any, args: Any, options: Any) -> tuple[Any, Any]:
        """The arguments, converted unless they are excluded."""
        return (
            [x if n in self.excluded else convert(x) for n, x in enumerate(args)],
            {key: x if key in self.excluded else convert(x) for key, x in options.items()},
        )
