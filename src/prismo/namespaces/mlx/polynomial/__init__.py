"""Part of `numpy.polynomial`. Here coefficients run from the lowest power up."""

from typing import Any as _Any

from .._core import _styles
from . import polynomial, polyutils

__all__ = ["polynomial", "polyutils"]


def __getattr__(name: str) -> _Any:
    raise _styles.missing(__name__, name)
