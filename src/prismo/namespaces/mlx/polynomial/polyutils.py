"""Preparing series of coefficients."""

from __future__ import annotations

from typing import Any

from .._core import _styles
from .._core._convert import to_array
from .._core._dtypes import as_dtype
from .._numpy.common import as_array, xp
from .._numpy.dtypes import common_type
from .._numpy.polynomials import at_least_1d, together, true_span

__all__ = ["as_series", "trimcoef", "trimseq"]


def trimseq(seq: Any) -> Any:
    """A slice without the zeros at the end. The first element is always kept."""
    if not len(seq):
        return seq
    x = as_array(seq) if hasattr(seq, "dtype") else xp.asarray([bool(item != 0) for item in seq])
    if x.size != len(x):
        raise ValueError(f"trimseq takes a vector, and the shape is {x.shape}")
    length = max(true_span(xp.reshape(x != 0, (-1,))).stop, 1)
    return seq if length == len(seq) else seq[:length]


def as_series(alist: Any, trim: bool = True) -> list[Any]:
    """Each item as a new vector, all of one floating-point dtype."""
    arrays = [at_least_1d(x) for x in together(*alist)]
    for x in arrays:
        if x.ndim != 1 or not x.size or x.dtype == xp.bool:
            raise ValueError(
                f"a series is a vector of one or more numbers, not {x.dtype} of shape {x.shape}"
            )
    dtype = as_dtype(common_type(*arrays))
    return [to_array(trimseq(x) if trim else x, dtype, copy=True) for x in arrays]


def trimcoef(c: Any, tol: Any = 0) -> Any:
    """A new series without the coefficients at the end that are no larger than `tol`."""
    if tol < 0:
        raise ValueError(f"tol cannot be negative, and is {tol}")
    (series,) = as_series([c], trim=False)
    length = true_span(xp.abs(series) > tol).stop
    return series[:length] if length else series[:1] * 0


def __getattr__(name: str) -> Any:
    raise _styles.missing(__name__, name)
