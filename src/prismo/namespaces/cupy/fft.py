"""The `fft` extension for CuPy."""

from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any

import array_api_compat.cupy.fft as _compat
import cupy as _cp
from array_api_compat.cupy.fft import *  # noqa: F403

from .. import _calling, _repairs
from ._placement import placing as _placing

__all__ = sorted(set(_compat.__all__))


def _taking_whole_axes(transform: _Callable[..., _Any]) -> _Callable[..., _Any]:
    """In the standard, a length of -1 means the whole axis."""

    @_wraps(transform)
    def call(x: _Any, /, *, s: _Any = None, axes: _Any = None, **options: _Any) -> _Any:
        return transform(x, s=_repairs.fft_lengths(x.shape, s, axes), axes=axes, **options)

    return call


fftn = _taking_whole_axes(_compat.fftn)
ifftn = _taking_whole_axes(_compat.ifftn)
rfftn = _taking_whole_axes(_compat.rfftn)
irfftn = _taking_whole_axes(_compat.irfftn)
_calling.in_both_styles(globals(), _cp.fft, _calling.FFT)
fftfreq = _placing(_calling.also_called_as(_compat.fftfreq, _cp.fft.fftfreq))
rfftfreq = _placing(_calling.also_called_as(_compat.rfftfreq, _cp.fft.rfftfreq))
