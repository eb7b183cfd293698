"""From the stream's words to the values of a draw. This is a published format, and cannot change.

Each class checks its arguments when it is made, and then turns blocks, of shape (n, 4), into
``n * per_block`` values.
"""

import math
import numbers
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from .._values.whole_numbers import integer
from .philox import LOW_WORD

_FLOATS = ("float32", "float64")
_INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))


class Distribution(Protocol):
    @property
    def dtype(self) -> str: ...

    @property
    def per_block(self) -> int: ...

    def values(self, xp: Any, blocks: Any) -> Any: ...


@dataclass(frozen=True)
class Bits:
    """The words themselves, or for uint64 each pair of them, low word first."""

    dtype: str

    @property
    def per_block(self) -> int:
        return 4 if self.dtype == "uint32" else 2

    def values(self, xp: Any, blocks: Any) -> Any:
        if self.dtype == "uint32":
            return xp.reshape(blocks, (-1,))
        low, high = _halves(xp, blocks)
        return low | (high << 32)


@dataclass(frozen=True)
class Integers:
    dtype: str
    low: int
    span: int
    per_block = 2

    @classmethod
    def between(cls, low: Any, high: Any, dtype: Any) -> Self:
        name = _dtype_name("int64" if dtype is None else dtype, _INTEGERS)
        low, high, limits = integer("low", low), integer("high", high), np.iinfo(name)
        if low >= high:
            raise ValueError(f"low must be less than high, and they are {low} and {high}")
        if low < limits.min or high - 1 > limits.max:
            raise ValueError(
                f"the integers from {low} to {high - 1} do not fit in {name}, which holds "
                f"{limits.min} to {limits.max}; narrow the range or pass another dtype"
            )
        return cls(name, low, high - low)

    def values(self, xp: Any, blocks: Any) -> Any:
        # The top half of the 128-bit product, by long multiplication. No sum below can overflow,
        # even for a span of 2**64.
        low, high = _halves(xp, blocks)
        span_high, span_low = divmod(self.span, 1 << 32)
        middle = (low * span_low >> 32) + high * span_low
        offset = middle >> 32
        if span_high:
            offset = offset + high * span_high + ((middle & LOW_WORD) + low * span_high >> 32)
        # Sums and casts wrap around, which gives a negative `low` its sign back.
        return xp.astype(offset + self.low % 2**64, getattr(xp, self.dtype), copy=False)


@dataclass(frozen=True)
class _Floats:
    dtype: str

    @property
    def per_block(self) -> int:
        return 4 if self.dtype == "float32" else 2

    @property
    def digits(self) -> int:
        return 24 if self.dtype == "float32" else 53

    def unit(self, xp: Any, blocks: Any) -> Any:
        """Uniform values in [0, 1). Each step is exact."""
        width = 128 // self.per_block
        leading = Bits(f"uint{width}").values(xp, blocks) >> (width - self.digits)
        return xp.astype(leading, getattr(xp, self.dtype)) * 2.0**-self.digits


@dataclass(frozen=True)
class Uniform(_Floats):
    least: float
    width: float
    greatest: float
    halved: bool
    """Whether the three are half of the true ones, because the true width would overflow."""

    @classmethod
    def between(cls, low: Any, high: Any, dtype: Any) -> Self:
        name = _dtype_name("float32" if dtype is None else dtype, _FLOATS)
        low, high = _real("low", low, name), _real("high", high, name)
        if low >= high:
            raise ValueError(f"low must be less than high, and they are {low} and {high}")
        rounded = np.dtype(name).type
        with np.errstate(over="ignore", under="ignore"):
            least, end = rounded(low), rounded(high)
            if float(least) < low:
                least = np.nextafter(least, rounded(math.inf))
            if least >= end:
                raise ValueError(
                    f"low={low!r} and high={high!r} are too close for {name} to tell apart; "
                    "widen the range or pass dtype=xp.float64"
                )
            halved = math.isinf(end - least)
            first, stop, last = (
                float(x) / (1 + halved) for x in (least, end, np.nextafter(end, least))
            )
            return cls(name, first, float(rounded(stop) - rounded(first)), last, halved)

    def values(self, xp: Any, blocks: Any) -> Any:
        values = self.unit(xp, blocks)
        if (self.least, self.width) == (0, 1):
            return values
        # Rounding can carry the sum up to `high`.
        values = xp.minimum(values * self.width + self.least, self.greatest)
        return values * 2.0 if self.halved else values


@dataclass(frozen=True)
class Normal(_Floats):
    mean: float
    std: float

    @classmethod
    def around(cls, mean: Any, std: Any, dtype: Any) -> Self:
        name = _dtype_name("float32" if dtype is None else dtype, _FLOATS)
        normal = cls(name, _real("mean", mean, name), _real("std", std, name))
        if normal.std < 0:
            raise ValueError(f"std cannot be negative, and is {normal.std}")
        # The largest radius, with room for rounding.
        reach = 1.001 * math.sqrt(2 * normal.digits * math.log(2))
        if abs(normal.mean) + reach * normal.std > float(np.finfo(name).max):
            raise ValueError(
                f"mean={normal.mean} and std={normal.std} could overflow {name}, since values "
                f"lie up to {reach:.1f} standard deviations out; scale them down"
            )
        return normal

    def values(self, xp: Any, blocks: Any) -> Any:
        unit = self.unit(xp, blocks)
        values = xp.reshape(xp.stack(self.pair(xp, unit[0::2], unit[1::2]), axis=1), (-1,))
        values = values if self.std == 1 else values * self.std
        return values + self.mean if self.mean else values

    def pair(self, xp: Any, a: Any, b: Any) -> list[Any]:
        """Two standard normal values for each two unit uniform ones."""
        # Half a turn back, the angle is half as large, and so is its rounding error.
        radius, angle = -xp.sqrt(xp.log(1.0 - a) * -2.0), (b - 0.5) * math.tau
        return [radius * xp.cos(angle), radius * xp.sin(angle)]


def _halves(xp: Any, blocks: Any) -> tuple[Any, Any]:
    """The low and the high word of each 64-bit value, as uint64."""
    words = xp.reshape(blocks, (-1,))
    return xp.astype(words[0::2], xp.uint64), xp.astype(words[1::2], xp.uint64)


def _real(name: str, value: Any, dtype: str) -> float:
    is_real_array = getattr(value, "shape", None) == () and re.search("float|int", str(value.dtype))
    if not isinstance(value, numbers.Real) and not is_real_array:
        raise TypeError(f"{name} must be one real number, not {value!r}")
    with suppress(OverflowError), np.errstate(over="ignore", under="ignore"):
        if math.isfinite(np.dtype(dtype).type(number := float(value))):
            return number
    raise ValueError(f"{name} must be finite in {dtype}, and is {value!r}")


def _dtype_name(dtype: Any, allowed: tuple[str, ...]) -> str:
    """The name of any library's dtype. Those that NumPy does not know print as `module.name`."""
    name = str(dtype).strip().lower().rpartition(".")[2]
    with suppress(TypeError, ValueError):
        name = np.dtype(dtype if isinstance(dtype, type) else name).name
    if name not in allowed:
        raise TypeError(f"dtype must be one of {', '.join(allowed)}, not {dtype!r}")
    return name
