"""Evenly spaced values, as accurate as if they were computed in double precision.

MLX's own `arange` drifts on the CPU, and in float32 cannot count past 2**24. Metal has no doubles,
but it has 64-bit integers, so these ramps are counted in fixed point and rounded once.
"""

import math
from fractions import Fraction

import mlx.core as mx


def integers(first: int, step: int, length: int) -> mx.array:
    """``first + step * i`` modulo 2**64, as int64."""
    first, step = ((value + 2**63) % 2**64 - 2**63 for value in (first, step))
    count = mx.arange(length, dtype=mx.int64)
    return count if (first, step) == (0, 1) else count * step + first


def floats(first: float, step: float, length: int) -> mx.array:
    """``first + step * i`` as float32."""
    last = first + step * (length - 1)
    if length < 2 or not step:
        return mx.full((length,), _single(first))
    if not math.isfinite(last):
        return _single(first) + _single(step) * mx.arange(length).astype(mx.float32)
    # Counting from the value nearest 0 keeps the small values accurate, and a 0 exact.
    middle = round(min(max(-first / step, 0), length - 1))
    nearest = first + step * middle
    shift = 62 - math.frexp(max(abs(first), abs(last)))[1]
    origin, units = (round(math.ldexp(value, shift)) for value in (nearest, step))
    fixed = integers(origin - units * middle, units, length)
    # Two factors, because one power of 2 could be too small for float32.
    scales = (_single(math.ldexp(1.0, -part)) for part in (shift // 2, shift - shift // 2))
    values = math.prod(scales, start=fixed.astype(mx.float32))
    values[middle : middle + 1] = _single(nearest)
    values[:1] = _single(first)
    return values


def between(start: float, stop: float, length: int, endpoint: bool) -> mx.array:
    """`linspace` for real float32."""
    gaps = _gaps(length, endpoint)
    # Always with the endpoint, so that leaving it out changes none of the other values.
    values = floats(start, (stop - start) / gaps, gaps + 1)
    values[-1:] = _single(stop)
    return values[:length]


def integers_between(start: float, stop: float, length: int, endpoint: bool) -> mx.array:
    """`linspace` rounded down to int64, which float32 would be too coarse for."""
    first, step = Fraction(start), (Fraction(stop) - Fraction(start)) / _gaps(length, endpoint)
    # Whole parts and fractions are counted apart, the fractions over one denominator of 31 bits.
    scale = math.lcm(first.denominator, step.denominator)
    scale = scale if scale < 2**31 else 2**31
    fractions = integers(math.ceil(first % 1 * scale), math.ceil(step % 1 * scale), length)
    return integers(math.floor(first), math.floor(step), length) + fractions // scale


def _gaps(length: int, endpoint: bool) -> int:
    return max(length - 1 if endpoint else length, 1)


def _single(value: float) -> mx.array:
    return mx.array(float(value))
