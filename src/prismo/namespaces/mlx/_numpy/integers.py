"""Divisors, multiples and bits of integers."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from .._core._array import Array, Operand
from .._core._convert import common_dtype, to_array
from .._core._dtypes import DType, bool_, uint8, uint32, uint64
from .._core._styles import ufunc
from .._manipulation import along
from .common import known, routed, xp

__all__ = "bitwise_count gcd lcm packbits unpackbits".split()

_ROUNDS = 4
"""How many of Euclid's rounds pass between looks at whether all the pairs are done."""


def _magnitude(x: Operand, dtype: DType) -> Any:
    """Unsigned, since the lowest integer has no opposite."""
    size = to_array(xp.abs(to_array(x, dtype)), np.dtype(f"u{dtype.itemsize}"))
    return to_array(size, uint64 if dtype.itemsize == 8 else uint32)


def _integer_dtype(name: str, x1: Operand, x2: Operand) -> DType:
    if (dtype := common_dtype(x1, x2)).kind not in "iu":
        raise TypeError(f"{name} is defined for integers, not {dtype}")
    return dtype


def _euclid(a: Any, b: Any, bits: int) -> Any:
    # A round is two divisions, and neighbouring Fibonacci numbers take the most.
    for count in range(1, math.ceil(bits / math.log2((1 + math.sqrt(5)) / 2) / 2) + 2):
        a = xp.where(b == 0, a, a % xp.maximum(b, 1))
        b = xp.where(a == 0, b, b % xp.maximum(a, 1))
        if bits > 16 and not count % _ROUNDS and known(xp.all(xp.minimum(a, b) == 0)):
            break
    return a | b


@ufunc
@routed
def gcd(x1: Operand, x2: Operand, /) -> Any:
    """The greatest common divisor."""
    dtype = _integer_dtype("gcd", x1, x2)
    divisor = _euclid(_magnitude(x1, dtype), _magnitude(x2, dtype), 8 * dtype.itemsize)
    return to_array(divisor, dtype)


@ufunc
@routed
def lcm(x1: Operand, x2: Operand, /) -> Any:
    """The least common multiple."""
    dtype = _integer_dtype("lcm", x1, x2)
    a, b = _magnitude(x1, dtype), _magnitude(x2, dtype)
    return to_array(a // xp.maximum(_euclid(a, b, 8 * dtype.itemsize), 1) * b, dtype)


@ufunc
@routed
def bitwise_count(x: Array, /) -> Any:
    """How many bits of the absolute value are 1."""
    if x._dtype.kind not in "biu":
        raise TypeError(f"bitwise_count is defined for integers, not {x.dtype}")
    bits = _magnitude(x, uint8 if x._dtype is bool_ else x._dtype)
    ones = (1 << 8 * bits.itemsize) - 1
    # Neighbouring fields of 1, 2 and 4 bits are added, and a product gathers the bytes' counts.
    for width, mask in ((1, ones // 3), (2, ones // 5), (4, ones // 17)):
        bits = (bits & mask) + (bits >> width & mask)
    return to_array(bits * (ones // 255) >> 8 * (bits.itemsize - 1), uint8)


def _shifts(bitorder: str) -> Any:
    """Where each of 8 neighbours lies in its byte."""
    if not isinstance(bitorder, str):
        raise TypeError(f"bitorder is a string, not {bitorder!r}")
    if bitorder not in ("big", "little"):
        raise ValueError(f"bitorder is 'big' or 'little', not {bitorder!r}")
    return to_array(np.arange(8, dtype=uint8)[:: -1 if bitorder == "big" else 1])


def _last(a: Array, axis: int | None) -> tuple[Any, int]:
    a, axis = along(a if a.ndim else a[None], axis)
    return xp.moveaxis(a, axis, -1), axis


def _of_length(x: Any, length: int) -> Any:
    """Cut short, or with zeros added, along the last axis."""
    spare = xp.zeros((*x.shape[:-1], max(length - x.shape[-1], 0)), dtype=x.dtype)
    return xp.concat([x[..., :length], spare], axis=-1)


@routed
def packbits(a: Array, /, axis: int | None = None, bitorder: str = "big") -> Any:
    """A byte for each 8 elements, whose bits say which of them are not 0."""
    if a._dtype.kind not in "biu":
        raise TypeError(f"packbits takes booleans or integers, not {a.dtype}")
    bits, axis = _last(to_array(to_array(a, bool_), uint8), axis)
    count = -(-bits.shape[-1] // 8)
    groups = xp.reshape(_of_length(bits, 8 * count), (*bits.shape[:-1], count, 8))
    packed = xp.sum(groups << _shifts(bitorder), axis=-1, dtype=uint8)
    return to_array(xp.moveaxis(packed, -1, axis), copy=True)


@routed
def unpackbits(
    a: Array, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> Any:
    """An element for each bit. A negative `count` leaves so many out at the end."""
    if a._dtype is not uint8:
        raise TypeError(f"unpackbits takes uint8, not {a.dtype}")
    packed, axis = _last(a, axis)
    length = 8 * packed.shape[-1]
    bits = xp.reshape(packed[..., None] >> _shifts(bitorder) & 1, (*packed.shape[:-1], length))
    if count is not None:
        if (count := operator.index(count)) < -length:
            raise ValueError(f"count={count} leaves out more than the {length} bits")
        bits = _of_length(bits, count if count >= 0 else length + count)
    return to_array(xp.moveaxis(bits, -1, axis), copy=True)
