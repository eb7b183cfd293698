"""The `fft` extension."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import mlx.core as mx
import numpy as np

from ..._values.device import Device
from ._core import _styles
from ._core._array import Array, wrap
from ._core._convert import to_array
from ._core._dispatch import routed
from ._core._dtypes import DType, as_dtype, float16, float32, working
from ._core._on_host import on_host
from ._core._shapes import as_axis, as_shape, integers
from ._core._sizes import checked_bytes
from ._core._styles import numpy_style
from ._core._window import copied
from ._creation import arange
from ._elementwise import conj
from ._manipulation import roll

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Ints: TypeAlias = Sequence[int] | None

_OPPOSITE: dict[str, Norm] = {"backward": "forward", "ortho": "ortho", "forward": "backward"}
_MAX_POWER_OF_TWO = 2**24  # Metal pads any other length to a power of two above twice its size.


@numpy_style
@routed
def fft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform along an axis."""
    return _along("fftn", x, n, axis, norm)


@numpy_style
@routed
def ifft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `fft`."""
    return _along("ifftn", x, n, axis, norm)


@numpy_style
@routed
def fftn(x: Array, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform along several axes."""
    return _transform("fftn", x, s, axes, norm)


@numpy_style
@routed
def ifftn(x: Array, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The inverse of `fftn`."""
    return _transform("ifftn", x, s, axes, norm)


@numpy_style
@routed
def rfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The transform of real input, without the negative frequencies."""
    return _along("rfftn", x, n, axis, norm)


@numpy_style
@routed
def irfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `rfft`."""
    return _along("irfftn", x, n, axis, norm)


@numpy_style
@routed
def rfftn(x: Array, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The transform of real input along several axes, the last of them halved."""
    return _transform("rfftn", x, s, axes, norm)


@numpy_style
@routed
def irfftn(x: Array, /, *, s: Ints = None, axes: Ints = None, norm: Norm = "backward") -> Array:
    """The inverse of `rfftn`."""
    return _transform("irfftn", x, s, axes, norm)


@numpy_style
@routed
def hfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real transform of a signal with Hermitian symmetry, given by its first half."""
    return _along("irfftn", conj(x), n, axis, _OPPOSITE[_checked(norm)])


@numpy_style
@routed
def ihfft(x: Array, /, *, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return conj(_along("rfftn", x, n, axis, _OPPOSITE[_checked(norm)]))


@numpy_style
def fftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None
) -> Array:
    """The frequency of each term of `fft`, for `n` samples that are `d` apart."""
    return ifftshift(_frequencies(-(n // 2), (n + 1) // 2, n, d, dtype, device))


@numpy_style
def rfftfreq(
    n: int, /, *, d: float = 1.0, dtype: DType | None = None, device: Device | None = None
) -> Array:
    """The frequency of each term of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(0, n // 2 + 1, n, d, dtype, device)


@numpy_style
def fftshift(x: Array, /, *, axes: int | Ints = None) -> Array:
    """Move frequency 0 to the centre."""
    return _shifted(to_array(x), axes, 1)


@numpy_style
def ifftshift(x: Array, /, *, axes: int | Ints = None) -> Array:
    """The inverse of `fftshift`."""
    return _shifted(to_array(x), axes, -1)


def _frequencies(
    first: int, end: int, n: int, d: float, dtype: DType | None, device: Device | None
) -> Array:
    if operator.index(n) < 1:
        raise ValueError(f"there must be at least one sample, and n is {n}")
    dtype = float32 if dtype is None else as_dtype(dtype)
    if dtype.kind != "f":
        raise ValueError(f"frequencies have a real floating dtype, not {dtype}")
    return to_array(arange(first, end, dtype=working(dtype), device=device) / (n * float(d)), dtype)


def _shifted(x: Array, axes: int | Ints, direction: int) -> Array:
    axes = _each_axis(axes, x.ndim)
    if not axes:
        return to_array(x, copy=True)
    return roll(x, tuple(direction * (x.shape[i] // 2) for i in axes), axis=axes)


def _each_axis(axes: int | Ints, ndim: int) -> tuple[int, ...]:
    """Non-negative axes, which may repeat."""
    return tuple(range(ndim) if axes is None else (as_axis(n, ndim) for n in integers(axes)))


def _checked(norm: Norm | None) -> Norm:
    if norm is not None and norm not in _OPPOSITE:
        raise ValueError(f"norm is 'backward', 'ortho' or 'forward', not {norm!r}")
    return norm or "backward"


def _along(name: str, x: Array, n: int | None, axis: int, norm: Norm) -> Array:
    if n is not None and operator.index(n) < 1:
        raise ValueError(f"a transform needs at least one point, and n is {n}")
    return _transform(name, x, None if n is None else (n,), (axis,), norm)


def _transform(name: str, x: Array, s: Ints, axes: Ints, norm: Norm) -> Array:
    norm = _checked(norm)
    if name == "rfftn" and x._dtype.kind == "c":
        raise TypeError("a real transform needs real input; use fft or fftn for complex data")
    axes = _each_axis(range(-len(s), 0) if axes is None and s is not None else axes, x.ndim)
    sizes = _sizes(name, x, s, axes)
    if len(set(axes)) < len(axes):
        return _one_by_one(name, x, sizes, axes, norm)
    if name == "irfftn" and x._dtype is float16 and len(axes) == 1:
        return to_array(_transform(name, to_array(x, float32), sizes, axes, norm), float16)
    x = to_array(x, working(x._dtype))
    lengths = dict(zip(axes, sizes, strict=True))
    if name == "rfftn":
        lengths[axes[-1]] = sizes[-1] // 2 + 1
    shape = tuple(lengths.get(axis, n) for axis, n in enumerate(x.shape))
    dtype = mx.float32 if name == "irfftn" else mx.complex64
    checked_bytes(shape, dtype.size)  # The host would fill memory one axis at a time.
    if any(n > _MAX_POWER_OF_TWO // (2 if n & (n - 1) else 1) for n in sizes):
        result: Array = on_host("fft", getattr(np.fft, name), x, sizes, axes, norm)
        return result
    data = x._mlx()
    if not data.size:  # Metal's transform has no guard for empty input.
        return wrap(mx.zeros(shape, dtype))
    spectrum = _in_mlx(name, data, sizes, axes, norm)
    # On Metal, a transform of one point is its input's memory.
    return wrap(copied(spectrum) if math.prod(sizes) == 1 else spectrum)


def _one_by_one(
    name: str, x: Array, sizes: tuple[int, ...], axes: tuple[int, ...], norm: Norm
) -> Array:
    """For axes that repeat, which MLX refuses. The order is NumPy's, and matters to the sizes."""
    names = [name.replace("r", "")] * (len(axes) - 1) + [name]
    steps = list(zip(names, sizes, axes, strict=True))
    for each, size, axis in steps if name == "irfftn" else reversed(steps):
        x = _transform(each, x, (size,), (axis,), norm)
    return x


def _sizes(name: str, x: Array, s: Ints, axes: tuple[int, ...]) -> tuple[int, ...]:
    """The number of points along each transformed axis."""
    if not axes and "r" in name:
        raise IndexError("a real transform needs at least one axis")
    given = [None] * len(axes) if s is None else list(s)
    if len(given) != len(axes):
        raise ValueError(f"s has {len(given)} entries, but axes has {len(axes)}")
    sizes = [-1 if n is None else operator.index(n) for n in given]
    sizes = [x.shape[axis] if n == -1 else n for n, axis in zip(sizes, axes, strict=True)]
    if name == "irfftn" and given[-1] is None:
        sizes[-1] = 2 * (sizes[-1] - 1)
    if any(n < 1 for n in sizes):
        raise ValueError(f"a transform needs at least one point along each axis, not {sizes}")
    return as_shape(sizes)


def _in_mlx(
    name: str, data: mx.array, sizes: tuple[int, ...], axes: tuple[int, ...], norm: Norm
) -> mx.array:
    if not axes:
        return data.astype(mx.complex64)
    if "r" in name and sizes[-1] == 1:
        # Metal's real transform of one point passes its input on without converting it.
        first = data[(slice(None),) * axes[-1] + (slice(1),)]
        rest = _in_mlx(name.replace("r", ""), first, sizes[:-1], axes[:-1], norm)
        return mx.real(rest) if name == "irfftn" else rest
    result: mx.array = getattr(mx.fft, name)(data, sizes, axes, norm)
    return result


def __getattr__(name: str) -> Any:
    return _styles.extended(globals(), name)


def __dir__() -> list[str]:
    return _styles.names_in(globals())
