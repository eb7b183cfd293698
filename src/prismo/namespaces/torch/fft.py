"""The `fft` extension for PyTorch, whose transforms refuse a stack of no signals."""

from collections.abc import Callable as _Callable
from functools import wraps as _wraps
from typing import Any as _Any

import array_api_compat.torch.fft as _compat
import torch as _torch
from array_api_compat.torch.fft import *  # noqa: F403

__all__ = list(_compat.__all__)


def _taking_empty_stacks(name: str) -> _Callable[..., _Any]:
    own = getattr(_compat, name)

    @_wraps(own, assigned=("__doc__",))
    def call(*args: _Any, **options: _Any) -> _Any:
        if not args or args[0].numel() or "out" in options:
            return own(*args, **options)
        x, *others = args
        like = own(x.to("meta"), *others, **options)  # That device works out shapes alone.
        if like.numel():  # The signals are empty, and get padded.
            return own(*args, **options)
        return (
            (x if like.is_complex() else _torch.real(x)).to(like.dtype).reshape(like.shape).clone()
        )

    call.__name__ = call.__qualname__ = name
    return call


fft = _taking_empty_stacks("fft")
fftn = _taking_empty_stacks("fftn")
hfft = _taking_empty_stacks("hfft")
ifft = _taking_empty_stacks("ifft")
ifftn = _taking_empty_stacks("ifftn")
ihfft = _taking_empty_stacks("ihfft")
irfft = _taking_empty_stacks("irfft")
irfftn = _taking_empty_stacks("irfftn")
rfft = _taking_empty_stacks("rfft")
rfftn = _taking_empty_stacks("rfftn")


def fftshift(x: _Any, /, *, axes: _Any = None, **options: _Any) -> _Any:
    """Move the zero frequency to the middle. PyTorch refuses to do so along no axes."""
    return x.clone() if axes == () or not x.ndim else _compat.fftshift(x, axes=axes, **options)


def ifftshift(x: _Any, /, *, axes: _Any = None, **options: _Any) -> _Any:
    """The inverse of `fftshift`."""
    return x.clone() if axes == () or not x.ndim else _compat.ifftshift(x, axes=axes, **options)
