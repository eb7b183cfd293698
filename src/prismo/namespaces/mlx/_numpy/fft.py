"""NumPy's further names and forms in `fft`."""

from __future__ import annotations

from typing import Any

from .. import fft as standard
from .common import Function, stored

__all__ = """fft fft2 fftfreq fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2
    irfftn rfft rfft2 rfftfreq rfftn""".split()


def _along_one(own: Function) -> Function:
    def transform(
        a: Any, n: int | None = None, axis: int = -1, norm: str | None = None, out: Any = None
    ) -> Any:
        result = own(a, n=n, axis=axis, norm=norm)
        return result if out is None else stored(out, result, "same_kind")

    return transform


def _along_several(own: Function, usual: tuple[int, int] | None = None) -> Function:
    def transform(
        a: Any, s: Any = None, axes: Any = usual, norm: str | None = None, out: Any = None
    ) -> Any:
        result = own(a, s=s, axes=axes, norm=norm)
        return result if out is None else stored(out, result, "same_kind")

    transform.__name__ = transform.__qualname__ = own.__name__.replace("n", "2" if usual else "n")
    transform.__doc__ = f"`{own.__name__}` along the last two axes, unless others are named."
    return transform


fft, ifft, rfft, irfft, hfft, ihfft = map(
    _along_one,
    (standard.fft, standard.ifft, standard.rfft, standard.irfft, standard.hfft, standard.ihfft),
)
_SEVERAL: tuple[Function, ...] = standard.fftn, standard.ifftn, standard.rfftn, standard.irfftn
fftn, ifftn, rfftn, irfftn = map(_along_several, _SEVERAL)
fft2, ifft2, rfft2, irfft2 = (_along_several(own, (-2, -1)) for own in _SEVERAL)


def fftfreq(n: int, d: float = 1.0, device: Any = None) -> Any:
    return standard.fftfreq(n, d=d, device=device)


def rfftfreq(n: int, d: float = 1.0, device: Any = None) -> Any:
    return standard.rfftfreq(n, d=d, device=device)


def fftshift(x: Any, axes: Any = None) -> Any:
    return standard.fftshift(x, axes=axes)


def ifftshift(x: Any, axes: Any = None) -> Any:
    return standard.ifftshift(x, axes=axes)
