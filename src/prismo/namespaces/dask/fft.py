"""The `fft` extension for Dask, on any chunks.

A transform takes its axes one at a time, so only single lines must fit on a worker. The arguments
may be given by position too, as to Dask's functions.
"""

from collections.abc import Sequence as _Sequence
from typing import Any as _Any

import array_api_compat.dask.array.fft as _compat
from array_api_compat.dask.array.fft import *  # noqa: F403

from ._algebra import fourier as _fourier
from ._arguments import with_dask_s_keywords as _with_dask_s_keywords
from ._blocks import Array as _Array

__all__ = sorted(set(_compat.__all__) - {"__builtins__"})

_Ints = _Sequence[int] | None


def fft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The discrete Fourier transform along an axis."""
    return _fourier.along("fft", x, n, axis, norm)


def ifft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The inverse of `fft`."""
    return _fourier.along("ifft", x, n, axis, norm)


def rfft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The transform of real values, without the negative frequencies."""
    return _fourier.along("rfft", x, n, axis, norm)


def irfft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The inverse of `rfft`, with `n` values."""
    return _fourier.along("irfft", x, n, axis, norm)


def hfft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The real transform of a signal with Hermitian symmetry, from its first half."""
    return _fourier.along("hfft", x, n, axis, norm)


def ihfft(x: _Array, /, n: int | None = None, axis: int = -1, norm: str = "backward") -> _Array:
    """The inverse of `hfft`."""
    return _fourier.along("ihfft", x, n, axis, norm)


def fftn(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """The transform along several axes, or all."""
    return _fourier.over("fft", x, s, axes, norm)


def ifftn(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """The inverse of `fftn`."""
    return _fourier.over("ifft", x, s, axes, norm)


def rfftn(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """`rfft` along the last of the axes, and `fft` along the others."""
    return _fourier.over("rfft", x, s, axes, norm)


def irfftn(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """The inverse of `rfftn`."""
    return _fourier.over("irfft", x, s, axes, norm)


def fft2(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """`fftn`, by default along the last two axes."""
    return fftn(x, s, (-2, -1) if axes is None else axes, norm)


def ifft2(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """`ifftn`, by default along the last two axes."""
    return ifftn(x, s, (-2, -1) if axes is None else axes, norm)


def rfft2(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """`rfftn`, by default along the last two axes."""
    return rfftn(x, s, (-2, -1) if axes is None else axes, norm)


def irfft2(x: _Array, /, s: _Ints = None, axes: _Ints = None, norm: str = "backward") -> _Array:
    """`irfftn`, by default along the last two axes."""
    return irfftn(x, s, (-2, -1) if axes is None else axes, norm)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: _Any = None, device: _Any = None) -> _Array:
    """The frequencies of `fft`, for `n` samples that lie `d` apart."""
    return _fourier.frequencies(n, d, dtype, device, is_half=False)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: _Any = None, device: _Any = None) -> _Array:
    """The frequencies of `rfft`, for `n` samples that lie `d` apart."""
    return _fourier.frequencies(n, d, dtype, device, is_half=True)


def fftshift(x: _Array, /, axes: int | _Ints = None) -> _Array:
    """Move the frequency 0 to the middle of these axes, or of all."""
    return _fourier.shifted("fftshift", x, axes)


def ifftshift(x: _Array, /, axes: int | _Ints = None) -> _Array:
    """The inverse of `fftshift`."""
    return _fourier.shifted("ifftshift", x, axes)


_with_dask_s_keywords(globals(), _compat)
