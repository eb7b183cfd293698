"""Box-Muller for NumPy, from operations that IEEE 754 rounds in one way only.

`log`, `sin` and `cos` differ in the last bit between libraries and processors. These series do
not, and `kernel.c` takes the same steps in the same order. So a draw has the same bits with and
without a compiler, and on each worker of a mixed cluster.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .distributions import Normal


class Series(NamedTuple):
    """Taylor coefficients in ``x**2``, the highest power first."""

    atanh: list[float]
    """Of ``atanh(x) / x``, up to 0.172."""
    sine: list[float]
    """Of ``sin(x) / x``, up to pi / 4."""
    cosine: list[float]


def _series(atanh_terms: int, circle_terms: int) -> Series:
    powers = range(circle_terms)[::-1]
    return Series(
        [1 / (2 * k + 1) for k in range(atanh_terms)[::-1]],
        [(-1) ** k / math.factorial(2 * k + 1) for k in powers],
        [(-1) ** k / math.factorial(2 * k) for k in powers],
    )


SERIES = {"float32": _series(5, 5), "float64": _series(10, 9)}


class SeriesNormal(Normal):
    def pair(self, xp: Any, a: Any, b: Any) -> list[Any]:
        series = SERIES[self.dtype]

        # 1 - a is m / 2**n, with m between the square roots of 1/2 and 2.
        m, exponent = np.frexp(1 - a)
        small = (m < math.sqrt(0.5)).astype(a.dtype)
        m, n = m + m * small, small - exponent.astype(a.dtype)
        s = (1 - m) / (1 + m)
        radius = np.sqrt(n * (2 * math.log(2)) + 4 * s * _horner(series.atanh, s * s))

        # Whole quarter turns come off exactly. They swap the two and change their signs.
        quarters = np.rint(4 * b)
        x, turns = (4 * b - quarters) * (math.pi / 2), quarters.astype(np.int8)
        cosine, sine = _horner(series.cosine, x * x), x * _horner(series.sine, x * x)
        return [
            radius * np.where(turns & 1, sine, cosine) * (1 - ((turns + 1) & 2)),
            radius * np.where(turns & 1, cosine, sine) * (1 - (turns & 2)),
        ]


def _horner(coefficients: list[float], z: Any) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * z + coefficient
    return total
