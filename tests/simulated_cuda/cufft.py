"""cuFFT's plans, with its description of the data's layout, done by NumPy. None normalises."""

import math

import numpy as np

from .library import routine
from .memory import view

CUFFT_FORWARD, CUFFT_INVERSE = -1, 1
CUFFT_C2C, CUFFT_R2C, CUFFT_C2R = 0x29, 0x2A, 0x2C
CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D = 0x69, 0x6A, 0x6C

_FROM_REAL, _TO_REAL = (CUFFT_R2C, CUFFT_D2Z), (CUFFT_C2R, CUFFT_Z2D)


def get_current_plan():
    return None


def _get_output_shape_and_dtype(a, fft_type, last_axis, out_size):
    shape, code = list(a.shape), a.dtype.char
    if fft_type in _FROM_REAL + _TO_REAL:
        shape[last_axis], code = out_size, code.swapcase()
    return tuple(shape), np.dtype(code)


class PlanNd:
    gpus = work_area = None

    def __init__(self, shape, *layout):
        self._shape, self._given, self._made = shape, layout[:3], layout[3:6]
        self._type, self._batch = layout[6:8]
        self._last = layout[9:]  # The last axis and its length in the result, before CuPy 14.3.

    @classmethod
    def _create(cls, *args, **options):
        return cls(*args, **options)

    def get_output_array(self, a, order="C"):
        import cupy as cp

        return cp.empty(*_get_output_shape_and_dtype(a, self._type, *self._last), order=order)

    def _view(self, x, shape, step, distance):
        steps = [step * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        return view(x.data.ptr, x.dtype, (self._batch, *shape), (distance, *steps))

    @routine
    def fft(self, a, out, direction):
        given, made = self._view(a, *self._given), self._view(out, *self._made)
        options = {"s": self._shape, "axes": range(1, given.ndim)}
        if self._type in _FROM_REAL:
            made[...] = np.fft.rfftn(given, **options)
        elif self._type in _TO_REAL:
            made[...] = np.fft.irfftn(given, **options, norm="forward")
            given[...] = np.nan  # cuFFT uses this input as scratch space.
        elif direction == CUFFT_FORWARD:
            made[...] = np.fft.fftn(given, **options)
        else:
            made[...] = np.fft.ifftn(given, **options, norm="forward")


class Plan1d(PlanNd):
    def __init__(self, n, fft_type, batch, *, devices=None):
        if n < 1:
            raise ValueError(f"cuFFT has no transform of length {n}")
        given = n // 2 + 1 if fft_type in _TO_REAL else n
        made = n // 2 + 1 if fft_type in _FROM_REAL else n
        layout = (given,), 1, given, (made,), 1, made
        super().__init__((n,), *layout, fft_type, batch, "C", -1, made)
